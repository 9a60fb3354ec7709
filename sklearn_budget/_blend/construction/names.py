"""The constructed features that mattered most to a blend, in terms of the user's own columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from ..._table.constructed import SIGNS, Constructed
from ..._table.encodings import State
from ..._table.schema import MatrixLayout
from ..._table.timeline import DATE_WIDTH
from ..fitted.model import FoldModel

_SHOWN, _LEAST_SHARE = 5, 0.1  # the second is of the leading feature's gain
_MOST_NAMED = 6  # columns of a cross
_CALENDAR = "day of the year", "day of the month", "day of the week", "time of day"


def leading_features(
    models: Iterable[tuple[float, FoldModel]], layout: MatrixLayout, names: list[object]
) -> list[str]:
    """Each model comes with its weight in the blend. A feature counts by its gain in screening."""
    parts = {date + k: _CALENDAR[k - 1] for date in layout.dates for k in range(1, DATE_WIDTH)}

    def name_of(column: int) -> str:
        place = layout.sources[column] if layout.sources else column
        name = repr(names[place]) if isinstance(names[place], str) else f"column {names[place]}"
        return f"the {parts[column]} of {name}" if column in parts else name

    totals: Counter[str] = Counter()
    for weight, model in models:
        if (features := model.view_state.get("constructed")) is not None:
            described = _described(features, _column_names(model.table, name_of))
            for text, gain in zip(described, features["gains"].tolist(), strict=True):
                totals[text] += weight * gain
    leading = totals.most_common(_SHOWN)
    return [text for text, gain in leading if gain > _LEAST_SHARE * leading[0][1]]


def _column_names(table: State, name_of: Callable[[int], str]) -> list[str]:
    coordinates = [
        f"the words of {name_of(column)}"
        for column, (_, directions) in table["texts"].items()
        for _ in directions.T
    ]
    return [*map(name_of, table["numbers"]), *coordinates, *map(name_of, table["levels"])]


def _described(features: Constructed, columns: list[str]) -> Iterator[str]:
    operands = list(columns)
    for pairs in features["stages"]:
        for operation, left, right in pairs.tolist():
            yield (text := f"{operands[left]} {SIGNS[operation]} {operands[right]}")
            operands.append(f"({text})")
    for each in features["group_means"]:
        number, category = columns[each["number"]], columns[each["category"]]
        mean = f"{number} less its mean" if each["is_deviation"] else f"the mean of {number}"
        yield f"{mean} within {category}"
    crosses = features["crosses"]
    for cross, statistic in crosses["used"].tolist():
        named = [columns[column] for column in crosses["columns"][cross]]
        listed = " and ".join(named) if len(named) <= _MOST_NAMED else f"{len(named)} columns"
        is_count = statistic == len(crosses["statistics"]) - 1
        yield f"{'the number' if is_count else 'the mean target'} of rows that agree in {listed}"
