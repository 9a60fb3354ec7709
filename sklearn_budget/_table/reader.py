"""A table as one matrix of numbers and level codes, read by a schema."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._design import Array
from .cells import Cells, Spellings
from .codes import FEW_VALUES, Codes, code_places
from .date_columns import read_dates_as
from .dates import calendar
from .frames import Frame, check_distinct
from .inference import Uses, infer_schema
from .levels import Indexes, exact_codes, hash_fractions, known_codes, level_codes
from .number_columns import check_infinity_is_kept, read_numbers_as, takes_plain_numbers
from .quantities import PLACEHOLDERS, TELLING_ROWS, Quantities, explained, without_infinity
from .schema import Column, MatrixLayout, Schema, parts_of
from .verbatim import verbatim_quantities, verbatim_spellings

#: A column of the matrix, with None for numbers, the count of its level codes, or its texts.
Part = tuple[Array, int | list[str] | None]

_NOT_ONLY_LEVELS = "quantity", "words", "is_verbatim"


def learn_schema(frame: Frame, column_types: Any, uses: Uses, weights: Array | None) -> Schema:
    """Rows of no weight have no say."""
    if weights is not None and not weights.all():
        frame = frame.rows(np.flatnonzero(weights))
    return infer_schema(frame, column_types, uses)


def in_layout_of(earlier: Schema, schema: Schema) -> Schema:
    """The schema, with a column read as it was `earlier` where it would change the layout.

    The exception is a column that held only quantities, and has since held text.
    """

    def chosen(old: Column, new: Column) -> Column:
        has_changed = "quantity" in old and "levels" in new and "levels" not in old
        return new if parts_of(old) == parts_of(new) or has_changed else old

    pairs = zip(earlier["columns"], schema["columns"], strict=True)
    return schema | {"columns": [chosen(*pair) for pair in pairs]}


def read_weighted(
    frame: Frame, schema: Schema, weights: Array | None, indexes: Indexes | None = None
) -> tuple[Array, MatrixLayout]:
    """A row of no weight may hold anything, so the first row that counts is read in its place."""
    if weights is not None and not weights.all():
        frame = frame.rows(np.where(weights > 0, np.arange(len(weights)), np.argmax(weights > 0)))
    return read(frame, schema, indexes)


def read(
    frame: Frame, schema: Schema, indexes: Indexes | None = None
) -> tuple[Array, MatrixLayout]:
    """The matrix may be the user's own array, so it must not be written to."""
    layout, parts, plain = MatrixLayout(), dict[int, Array](), dict[int, int]()
    columns, spreads = schema["columns"], dict[int, float]()
    for source, place in _places(frame, schema).items():
        column, first = columns[source], len(layout.sources)
        if column.get("is_whole") and "codes" not in column:
            spreads[first] = column["range"][1] - column["range"][0]
        if takes_plain_numbers(column) and frame.is_plain[place]:
            plain[first] = place
            layout.sources.append(source)
            continue
        if (codes := _of_few_known(frame, place, column, indexes)) is not None:
            parts[first], layout.categories[first] = codes, len(column["levels"]["names"]) + 1
            layout.sources.append(source)
            continue
        with explained(column["name"]):
            for slot, (values, meaning) in enumerate(
                _parts(frame.cells(place), column, indexes), first
            ):
                parts[slot] = values
                layout.sources.append(source)
                if isinstance(meaning, int):
                    layout.categories[slot] = meaning
                elif meaning is not None:
                    layout.texts[slot] = meaning
        if column.get("calendar"):
            layout.dates.append(first)
    wide = [slot for slot, spread in spreads.items() if spread >= FEW_VALUES]
    layout.whole.extend(sorted(wide, key=lambda slot: -spreads[slot]))
    block, slots = frame.numbers(list(plain.values())), list(plain)
    for place in np.flatnonzero(np.isinf(block).any(axis=0)).tolist():
        column = columns[layout.sources[slots[place]]]
        with explained(column["name"]):
            parts[slots[place]] = without_infinity(block[:, place], column)
    if not parts:
        return np.ascontiguousarray(block) if frame.has_names else block, layout
    return _assembled(block, slots, parts, len(layout.sources)), layout


def _of_few_known(
    frame: Frame, place: int, column: Column, indexes: Indexes | None
) -> Array | None:
    """A quick way for a few rows of a plain category that are spelled just as its levels are."""
    if indexes is None or "levels" not in column or any(map(column.get, _NOT_ONLY_LEVELS)):
        return None
    if (texts := frame.few_texts(place)) is None:
        return None
    return known_codes(texts, column["levels"], indexes, is_hashed=bool(column.get("is_hashed")))


def _assembled(block: Array, slots: list[int], parts: dict[int, Array], width: int) -> Array:
    """Filled a few rows at a time, since those stay in the cache while each column is written."""
    matrix, step = np.empty((len(block), width)), max(2**15 // width, 256)
    for start in range(0, len(matrix), step):
        rows = slice(start, start + step)
        matrix[rows, slots] = block[rows]
        for slot, values in parts.items():
            matrix[rows, slot] = values[rows]
    return matrix


def _places(frame: Frame, schema: Schema) -> dict[int, int]:
    """For each column of the schema that is used, its place in this table."""
    columns = schema["columns"]
    used = [source for source, column in enumerate(columns) if column["type"] != "ignored"]
    if not (schema["by_name"] and frame.has_names):
        assert frame.shape[1] == len(columns)
        return {source: source for source in used}
    # A file turns the name 0 into "0".
    places: dict[Any, int] = {str(name): place for place, name in enumerate(frame.names)}
    places |= {name: place for place, name in enumerate(frame.names)}
    names = {k: name if (name := columns[k]["name"]) in places else str(name) for k in used}
    if missing := [columns[k]["name"] for k in used if names[k] not in places]:
        raise ValueError(f"X lacks these columns, which fit had: {missing[:50]}.")
    wanted = set(names.values())
    check_distinct([name for name in frame.names if name in wanted])
    return {source: places[name] for source, name in names.items()}


def _parts(cells: Cells, column: Column, indexes: Indexes | None) -> Iterator[Part]:
    if "quantity" in column:
        yield from _quantity_parts(cells, column)
        return
    spellings = verbatim_spellings(cells) if column.get("is_verbatim") else cells.spellings
    if "levels" in column:
        levels = column["levels"]
        if column.get("is_verbatim"):
            codes = exact_codes(spellings, levels)
        else:
            codes = level_codes(
                spellings, levels, were_numbers=cells.kind == "number", indexes=indexes
            )
        _warn_if_all_unseen(spellings, codes, column)
        if column.get("is_hashed"):
            codes = codes + hash_fractions(spellings, codes, levels["names"])
        yield codes[spellings.codes], len(levels["names"]) + 1
    if column.get("words"):
        yield spellings.codes, spellings.listed


def _warn_if_all_unseen(spellings: Spellings, codes: Array, column: Column) -> None:
    """One new level is ordinary. Several, and none of the few known ones, are another spelling."""
    names, is_filled = column["levels"]["names"], ~spellings.is_blank
    is_telling = is_filled.sum() > 1 and spellings.counts[is_filled].sum() >= TELLING_ROWS
    if is_telling and len(names) <= FEW_VALUES and (codes[is_filled] == len(names)).all():
        warnings.warn(
            f"Column {column['name']!r} has none of its levels in fit, such as {names[-1]!r}. It "
            f"has others, such as {spellings.texts[is_filled].iloc[0]!r}, which count as unseen.",
            stacklevel=2,
        )


def _quantities(cells: Cells, column: Column) -> Quantities:
    if cells.kind == "complex":
        raise ValueError("Complex data not supported.")
    if column.get("is_verbatim"):
        return verbatim_quantities(cells, column)
    if cells.kind != "text" and np.isnan(cells.quantities).all():
        return Quantities(cells.quantities)
    return (read_dates_as if column["quantity"] == "date" else read_numbers_as)(cells, column)


def _quantity_parts(cells: Cells, column: Column) -> Iterator[Part]:
    found = _quantities(cells, column)
    values = without_infinity(found.by_row, column)
    if found.spellings is None:
        check_infinity_is_kept(found.values, column)
    if not column.get("is_only_code"):
        yield values, None
    if column.get("calendar"):
        yield from ((part, None) for part in calendar(values))
    is_level = np.zeros(len(found.values), bool)
    if "levels" in column:
        levels = column["levels"]
        if found.spellings is not None:
            is_level = exact_codes(found.spellings, levels) < len(levels["names"])
        labels = found.labels(is_level)
        codes = level_codes(labels, levels, were_numbers=False)[labels.codes]
        yield codes, len(levels["names"]) + 1
        if found.spellings is not None:
            is_level[found.spellings.codes] = codes < len(levels["names"])
    if "codes" in column:
        yield code_places(values, column["codes"]), len(column["codes"]) + 1
    if found.spellings is not None:
        _object_to_unread(found.spellings, np.isnan(found.values) & ~is_level, column)


def _object_to_unread(spellings: Spellings, is_unread: Array, column: Column) -> None:
    """Text that is no quantity counts as missing, with a warning, unless it is most of the rows."""
    if not (is_unread := is_unread & ~spellings.is_blank).any():
        return
    texts, rows = spellings.texts[is_unread], spellings.counts[is_unread]
    is_new = (texts != column.get("placeholder", "")).to_numpy(bool)
    if not is_new.any():
        return
    is_strange = is_new & ~texts.isin(PLACEHOLDERS).to_numpy(bool)
    n_filled = spellings.counts[~spellings.is_blank].sum()
    # One stray cell in a column that is otherwise empty does not spoil the batch.
    is_most = rows[is_strange].sum() > max(n_filled / 2, len(spellings.codes) / 20)
    held = f"{column['quantity']}s"
    if units := [unit for unit in column.get("units", ()) if unit]:
        held += f" in {' or '.join(units)}"
    if is_most and not column.get("is_lenient"):
        raise ValueError(
            f"in fit it held {held}, and now it holds text such as {texts[is_strange].iloc[0]!r}."
        )
    if column["type"] == "category" and rows.sum() < TELLING_ROWS:
        return  # these are levels that were not seen
    if is_most or not column.get("is_lenient"):
        warnings.warn(
            f"Column {column['name']!r} held {held} in fit. In {rows[is_new].sum():,} rows it now "
            f"holds text such as {texts[is_new].iloc[0]!r}, which counts as missing.",
            stacklevel=2,
        )


def with_codes(
    schema: Schema, layout: MatrixLayout, found: dict[int, Codes], *, as_levels: bool
) -> Schema:
    """Note which columns of the matrix hold codes. With `as_levels`, each gains a part."""
    columns = list(schema["columns"])
    for slot, codes in found.items():
        column = columns[layout.sources[slot]] = columns[layout.sources[slot]].copy()
        if as_levels:
            column["codes"], column["is_only_code"] = codes.values, codes.is_only_code
        column["type"], column["is_lenient"] = "category", True
    return {"columns": columns, "by_name": schema["by_name"]}
