"""What is done to a source's frames, whichever library they come from."""

import re
import sys
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._design import Array
from .._table.frames import Frame, as_series, is_frame, wrapped

_PANDAS_INDEX = re.compile(r"__index_level_[0-9]+__|__null_dask_index__")  # as files store it
_LETTERS_AN_ENTRY, _MEASURED_ROWS, _CHECKED_ROWS = 16, 100, 16


class BatchError(ValueError):
    """The batches are no table. Unlike a failure to read them, this ends `fit`."""


@dataclass(frozen=True)
class Roles:
    """The names of the columns that are no part of X."""

    y: Any = None
    sample_weight: Any = None
    groups: Any = None

    def check(self, names: list[Any]) -> None:
        for role, name in vars(self).items():
            if name is not None and name not in names:
                raise BatchError(
                    f"{role} is the name {name!r}, but X has only the columns {names[:50]}."
                )

    def split(self, frame: Any) -> tuple[Any, Any, Any, Any]:
        """X, and then y, the weights and the groups, each of which is a pandas Series or None."""
        y, weights, groups = (
            None if name is None else column(frame, name) for name in vars(self).values()
        )
        return without(frame, vars(self).values()), y, weights, groups


class Uniformity:
    """Checks each batch against the first, and puts its columns in the same order."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._first: tuple[type, list[Any]] | None = None

    def __call__(self, batch: Any) -> Any:
        if not is_frame(batch):
            raise BatchError(
                "An iterator must give pandas, polars or Arrow tables, with y as one of their "
                f"columns; got a {type(batch).__name__}."
            )
        table = wrapped(batch)
        names = [name for name in table.columns if not _PANDAS_INDEX.fullmatch(str(name))]
        if self._first is None:
            self._roles.check(names)
            self._first = type(table.to_native()), names
        kind, wanted = self._first
        if not isinstance(table.to_native(), kind):
            raise BatchError(f"The first batch was a {kind}, and a later one is a {type(batch)}.")
        if set(names) != set(wanted):
            lacks, adds = (
                [n for n in wanted if n not in names],
                [n for n in names if n not in wanted],
            )
            faults = [f"lacks {lacks[:50]}"] * bool(lacks) + [f"has {adds[:50]} too"] * bool(adds)
            raise BatchError(
                f"A batch's columns differ from the first's: it {' and '.join(faults)}."
            )
        if table.columns != wanted:
            table = table[:, [table.columns.index(name) for name in wanted]]
        return table.to_native()


def column(frame: Any, name: Any) -> pd.Series:
    return as_series(wrapped(frame).get_column(name).to_native())


def without(frame: Any, names: Iterable[Any]) -> Any:
    """The frame without any of these columns that it has."""
    table = wrapped(frame)
    return table.drop({*names} & {*table.columns}).to_native()


def rows_of(frame: Any, rows: Array | slice) -> Any:
    """A slice is a view. Places or a mask give a copy, which holds on to nothing of the frame."""
    is_mask = not isinstance(rows, slice) and rows.dtype == bool
    if not _is_arrow(frame):
        return wrapped(frame)[np.flatnonzero(rows) if is_mask else rows].to_native()  # type: ignore[arg-type]
    if isinstance(rows, slice):
        return frame[rows]
    part = frame.filter(rows).combine_chunks() if is_mask else frame.take(rows)
    for place, field in enumerate(part.schema):  # or each copy would keep a whole dictionary
        if sys.modules["pyarrow"].types.is_dictionary(field.type):
            levels = part[place].cast(field.type.value_type).dictionary_encode()
            part = part.set_column(place, field.name, levels)
    return part


def stacked(frames: Sequence[Any]) -> Any:
    """A column's type may differ between them, as it does between the chunks of a CSV file."""
    if len(frames) == 1:
        return frames[0]
    if _is_arrow(frames[0]):
        return sys.modules["pyarrow"].concat_tables(
            _with_text_alike(frames), promote_options="permissive"
        )
    if not isinstance(frames[0], pd.DataFrame):
        return sys.modules["polars"].concat(frames, how="vertical_relaxed")
    whole = pd.concat(frames, ignore_index=True)
    lost = [name for name in frames[0].select_dtypes("category") if whole[name].dtype != "category"]
    return whole.astype(dict.fromkeys(lost, "category")) if lost else whole


def _with_text_alike(tables: Sequence[Any]) -> Sequence[Any]:
    """Arrow will not join a column of text to one of any other type."""
    first = tables[0].schema
    if all(table.schema == first for table in tables):
        return tables
    schemas = [wrapped(table).schema for table in tables]
    for place, name in enumerate(first.names):
        if len(kinds := {type(schema[name]) for schema in schemas}) > 1 and nw.String in kinds:
            tables = [t.set_column(place, name, t[place].cast("large_string")) for t in tables]
    return tables


def for_estimators(frame: Any) -> Any:
    """Few of them take an Arrow table."""
    return frame.to_pandas(ignore_metadata=True) if _is_arrow(frame) else frame


def _is_arrow(frame: Any) -> bool:
    return isinstance(frame, getattr(sys.modules.get("pyarrow"), "Table", ()))


def row_width(frame: Any) -> int:
    """How many numbers would take as much room and work as a row. A long text counts as several."""
    head = wrapped(frame).head(_MEASURED_ROWS)
    texts = [name for name, dtype in head.schema.items() if dtype in (nw.String, nw.Object)]
    letters = sum(len(str(cell)) for name in texts for cell in head.get_column(name).to_list())
    return head.shape[1] + letters // (_LETTERS_AN_ENTRY * len(head))


def spot_check(frame: Any) -> int:
    """Of a few rows, which shows whether a second reading gives the rows in the same order."""
    rows = np.linspace(0, len(frame) - 1, _CHECKED_ROWS).astype(int)
    return zlib.crc32(repr(wrapped(frame)[rows].rows()).encode())


def checksum(frame: Any) -> int:
    """Of every cell."""
    table, total = Frame(frame), 0
    for place in range(table.shape[1]):
        if (cells := table.cells(place)).kind in ("text", "complex"):
            codes, values = cells.factorized()
            hashes = pd.util.hash_array(np.asarray(values.astype(str), object), categorize=False)
            entries = np.append(hashes, np.uint64(0))[codes]
        else:
            entries = np.nan_to_num(cells.quantities, nan=-np.pi)
        total = zlib.crc32(entries.tobytes(), total)
    return total
