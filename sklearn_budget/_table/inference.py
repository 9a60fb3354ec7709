"""Deciding what each column holds. No decision depends on the order of the rows, or sees y."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from .._design import Array, spans
from .cells import Cells, Spellings
from .codes import FEW_VALUES
from .dates import DATE_HINT, order_of, parsed
from .frames import Frame
from .levels import CSV_MISSING, learn_levels
from .notation import matches
from .numbers import DURATION, NUMBER_HINT
from .quantities import explained, labels_beside, with_compact_dates
from .schema import ColumnType, Schema

_SAMPLED = 1000  # texts, which show whether it is worth parsing all the others
_LEAST_NUMBERS = 8  # distinct ones, for a column that also has other text to be one of numbers
_MOST_UNITS = 5
_UNIQUE_SHARE = 0.9  # of the rows: a column with more distinct texts is an id, or free text
_EXACT_FLOATS = 2**53
PLACEHOLDERS = CSV_MISSING | {"na", "Na", "NAN", "Null", "none", "NaT", "-", "--", "—", "?", "."}


@dataclass(frozen=True)
class Uses:
    """What a model can use: a date's calendar, a text's words, and a constant column."""

    calendar: bool
    words: bool
    constants: bool = False


def infer_schema(frame: Frame, column_types: Any, uses: Uses) -> Schema:
    declared = _check_column_types(column_types, frame.names)
    plain = [
        place
        for place, name in enumerate(frame.names)
        if frame.is_plain[place] and declared.get(name, "number") == "number"
    ]
    facts = dict(zip(plain, _number_facts(frame.numbers(plain)), strict=True))
    columns = []
    for place, name in enumerate(frame.names):
        wanted = declared.get(name)
        if place in facts and not _is_huge(facts[place]):
            found = facts[place]
        else:
            with explained(name):
                found = _infer(frame.cells(place), wanted, uses)
        if wanted == "number":
            found["is_whole"] = False  # so that it is never taken for a code
        columns.append({"name": name, **found})
    has_varying = any(c["type"] != "ignored" and not c.get("is_constant") for c in columns)
    for column in columns:
        if column.pop("is_constant", False) and has_varying and not uses.constants:
            name = column["name"]
            column.clear()
            column.update(name=name, **_ignored("constant"))
    if all(column["type"] == "ignored" for column in columns):
        raise ValueError(
            f"X has no column to learn from: {frame.names[:20]} are empty or ignored, or only tell "
            "rows apart. column_types can say how to read them."
        )
    typed: Any = columns
    return {"columns": typed, "by_name": frame.has_names}


def _check_column_types(column_types: Any, names: Sequence[Any]) -> Mapping[Any, str]:
    if column_types is None:
        return {}
    allowed = f"one of {list(get_args(ColumnType))}, or a date format such as '%d/%m/%Y'"
    if not isinstance(column_types, Mapping):
        raise ValueError(
            f"column_types must be None, or a dict from a column's name to {allowed}; got "
            f"{column_types!r}."
        )
    present = set(names)
    for name, wanted in column_types.items():
        if name not in present:
            raise ValueError(f"column_types names {name!r}, but X's columns are {names[:50]}.")
        if not (isinstance(wanted, str) and (wanted in get_args(ColumnType) or "%" in wanted)):
            raise ValueError(f"column_types[{name!r}] must be {allowed}; got {wanted!r}.")
    return column_types


def check_only_numbers(column_types: Any, names: Sequence[Any], where: str) -> None:
    """For an X whose columns cannot be read in any other way."""
    if set(_check_column_types(column_types, names).values()) - {"number"}:
        raise ValueError(f"column_types can only say 'number' {where}; got {column_types!r}.")


def _ignored(why: str) -> dict[str, Any]:
    return {"type": "ignored", "why_ignored": why}


def _number_facts(block: Array) -> list[dict[str, Any]]:
    """For each column of a matrix. A table may have tens of thousands, so all are done at once."""
    ends = np.array([end.reduce(block, axis=0) for end in (np.fmin, np.fmax)], np.float64)
    is_constant = ends[0] == ends[1]
    is_constant[is_constant] = ~np.isnan(block[:, is_constant]).any(axis=0)
    for column in np.flatnonzero(np.isinf(ends).any(axis=0)):
        finite = block[np.isfinite(block[:, column]), column]
        ends[:, column] = (finite.min(), finite.max()) if len(finite) else 0
    is_whole = np.ones(block.shape[1], bool)
    for rows in spans(0, len(block), 2**18 // (block.shape[1] + 1) + 1):
        some = block[rows, is_whole]
        is_whole[is_whole] = ~(some > np.floor(some)).any(axis=0)
    known = {"type": "number", "quantity": "number"}
    return [
        _ignored("empty")
        if low != low
        else known | {"range": (low, high), "is_whole": whole, "is_constant": constant}
        for low, high, whole, constant in zip(
            *ends.tolist(), is_whole.tolist(), is_constant.tolist(), strict=True
        )
    ]


def _quantity_facts(values: Array, quantity: str, uses: Uses) -> dict[str, Any]:
    (facts,) = _number_facts(values[:, None])
    if quantity == "number" or facts["type"] == "ignored":
        return facts
    facts |= {"quantity": quantity, "is_whole": False}
    return facts | {"type": "date", "calendar": uses.calendar} if quantity == "date" else facts


def _is_huge(facts: dict[str, Any]) -> bool:
    return facts.get("is_whole", False) and max(map(abs, facts["range"])) >= _EXACT_FLOATS


def _infer(cells: Cells, wanted: str | None, uses: Uses) -> dict[str, Any]:
    if wanted == "ignored":
        return _ignored("declared")
    if wanted in ("category", "text"):
        return _as_text(cells, wanted, uses)
    if cells.kind == "complex":
        raise ValueError("Complex data not supported. Give its two parts a column each.")
    if cells.container:
        raise ValueError(
            f"its cells hold a {cells.container}. Spread it over columns of numbers or text, or "
            "make it 'category' or 'ignored' in column_types."
        )
    found = None
    if wanted not in (None, "number") or (wanted is None and cells.kind in ("date", "text")):
        found = _as_dates(cells, wanted, uses)
    if found is None and (wanted == "number" or not cells.is_declared):
        found = _as_numbers(cells, wanted is not None, uses)
    if found is not None and wanted is None and _is_huge(found) and _are_long_ids(cells.spellings):
        found = None
    return found or _as_text(cells, None, uses)


def _are_long_ids(spellings: Spellings) -> bool:
    """Whether values recur whose digits a float would not keep."""
    if _is_unique(spellings):
        return False
    long = spellings.texts[matches(spellings.texts, "-?[0-9]{16,100}")].tolist()
    return any(int(float(text)) != int(text) for text in long)


def _is_unique(spellings: Spellings) -> bool:
    rows = spellings.counts[~spellings.is_blank]
    return spellings.is_nearly_unique or len(rows) > _UNIQUE_SHARE * rows.sum()


def _is_promising(spellings: Spellings, hint: str, is_read: Callable[[Spellings], Array]) -> bool:
    """False only if it is certain that under half of the texts can be read.

    Every text that can be read has the pattern `hint` in it, which is quick to look for.
    """
    some = spellings if len(spellings.texts) <= _SAMPLED else spellings.sample(_SAMPLED)
    if not any(map(re.compile(hint, re.IGNORECASE).search, some.listed)):
        return False
    return some is spellings or is_read(some).mean() > 0.3


def _leftovers(spellings: Spellings, is_read: Array) -> pd.Series:
    """The texts that are neither read, nor a way to say that the value is missing."""
    texts = spellings.texts[~is_read & ~spellings.is_blank]
    return texts[~texts.isin(PLACEHOLDERS)]


def _as_dates(cells: Cells, wanted: str | None, uses: Uses) -> dict[str, Any] | None:
    if cells.kind == "date":
        return _quantity_facts(cells.quantities, "date", uses) | {"zone": cells.zone}
    spellings, found = cells.spellings, dict[str, Any]()
    if wanted is not None and "%" in wanted:
        seconds = parsed(spellings.texts, wanted)
        found = {"format": wanted, "zone": "local" if "%z" in wanted.lower() else "none"}
        notation = order_of(wanted)
    elif wanted is None and not _is_promising(
        spellings, DATE_HINT, lambda some: some.dates.is_date
    ):
        return None
    else:
        readings = spellings.dates
        n_dates = np.count_nonzero(readings.is_date)
        if wanted is None and n_dates <= len(_leftovers(spellings, readings.is_date)):
            return None
        if readings.doubt:
            raise ValueError(
                f"{readings.doubt}. Convert the column to dates, or give its format in "
                "column_types, such as '%d/%m/%y'."
            )
        notation, seconds = readings.settled(None)
        found = {"zone": readings.zone}
        seconds = seconds if wanted is None else with_compact_dates(spellings, seconds)
    unread = _leftovers(spellings, ~np.isnan(seconds))
    if len(unread) > np.count_nonzero(~np.isnan(seconds)):
        raise ValueError(
            f"column_types says {wanted!r}, but most of its values are not such dates, such as "
            f"{unread.min()!r}. Give the right format, or convert the column to dates."
        )
    found |= {} if notation is None else {"notation": notation}
    return _with_other_text(_quantity_facts(seconds, "date", uses), found, spellings, seconds, None)


def _as_numbers(cells: Cells, is_wanted: bool, uses: Uses) -> dict[str, Any] | None:
    if cells.kind in ("number", "duration"):
        return _quantity_facts(cells.quantities, cells.kind, uses)
    if cells.kind == "date":
        raise ValueError("column_types says 'number', but it holds dates.")
    spellings = cells.spellings
    if not (
        is_wanted or _is_promising(spellings, NUMBER_HINT, lambda some: some.numbers.is_number)
    ):
        return None
    readings = spellings.numbers
    is_number, unread = readings.is_number, _leftovers(spellings, readings.is_number)
    units = sorted(set(readings.units[is_number].tolist()))
    if "%" not in units and DURATION not in units:  # a bare number has the unit of the others
        units = [unit for unit in units if unit] or units
    n_numbers = np.count_nonzero(is_number)
    if is_wanted and len(unread) and not n_numbers:
        raise ValueError(f"column_types says 'number', but it holds text such as {unread.min()!r}.")
    if not is_wanted:
        least = _LEAST_NUMBERS if len(unread) or len(units) > 1 else 1
        if n_numbers < max(least, len(unread) + 1) or _has_many_units(readings.units[is_number]):
            return None
    likely = readings.likely_notation
    notation, values = readings.settled(likely)
    if not is_wanted and _are_padded_codes(spellings, values):
        return None
    found: dict[str, Any] = {"units": units, "notation": notation or likely}
    if units == ["%"]:
        found["doubtful_scale"] = 100.0
    elif notation is None and readings.is_disputed[is_number].all():
        is_grouped = (np.abs(values) > np.abs(readings.values["comma"])).any()
        found |= {"doubtful_scale": 1000.0} if is_grouped else {}
    facts = _quantity_facts(values, "duration" if units == [DURATION] else "number", uses)
    return _with_other_text(facts, found, spellings, values, readings.units * (len(units) > 1))


def _has_many_units(units: Array) -> bool:
    """As the streets do in "12 Elm" and "3 Oak". A few rare ones do not count."""
    counts = sorted(Counter(units.tolist()).values(), reverse=True)
    return sum(counts[_MOST_UNITS:]) > 0.05 * len(units)


def _are_padded_codes(spellings: Spellings, values: Array) -> bool:
    """Whether digits differ only in their leading zeros, as "07" and "7" do."""
    if not matches(spellings.texts, "0[0-9]+").any():
        return False
    is_digits = matches(spellings.texts, "[0-9]{1,15}")
    is_fraction = values > np.floor(values)
    return not is_fraction.any() and bool(pd.Series(values[is_digits]).duplicated().any())


def _with_other_text(
    facts: dict[str, Any],
    found: dict[str, Any],
    spellings: Spellings,
    values: Array,
    units: Array | None,
) -> dict[str, Any]:
    """Add levels for the text that is no quantity, unless there is only one way to be missing."""
    if facts["type"] == "ignored":
        return facts
    is_read = ~np.isnan(values)
    others = spellings.texts[~is_read].unique().tolist()
    has_units = units is not None and units[is_read].any()
    if has_units or len(others) > 1 or not PLACEHOLDERS.issuperset(filter(None, others)):
        levels = learn_levels(labels_beside(spellings, is_read, units))
        return facts | found | {"levels": levels, "is_constant": False}
    return facts | found | ({"placeholder": others[0]} if others else {})


def _as_text(cells: Cells, wanted: str | None, uses: Uses) -> dict[str, Any]:
    spellings = cells.spellings
    n_texts = np.count_nonzero(~spellings.is_blank)
    if not n_texts and wanted != "category":
        return _ignored("empty")
    n_rows = spellings.counts[~spellings.is_blank].sum()
    is_short_list = n_texts <= FEW_VALUES and (n_texts < len(spellings.codes) or cells.is_declared)
    has_levels = wanted == "category" or is_short_list or not _is_unique(spellings)
    has_words = wanted == "text"
    if wanted is None and not is_short_list and cells.kind == "text":
        has_words = spellings.texts.str.contains(" ", regex=False).sum() >= n_texts / 2
    has_words &= uses.words
    if not (has_levels or has_words):
        return _ignored("id")
    found: dict[str, Any] = {"is_constant": n_texts == 1 and n_rows == len(spellings.codes)}
    if has_levels:
        found["levels"] = learn_levels(spellings)
    # Names such as "New York" are a category, though their words are used too.
    is_text = has_words and (wanted == "text" or n_texts > n_rows / 2)
    return found | {"type": "text" if is_text else "category", "words": bool(has_words)}
