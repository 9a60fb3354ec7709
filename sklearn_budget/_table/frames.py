"""A pandas, polars or Arrow table, or an array, behind one interface.

No other module knows which library a table came from.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from datetime import date, time, timedelta
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe, is_polars_lazyframe
from scipy import sparse

from .._design import Array
from .cells import Cells

# The types that every library hands over as one block. Any other is converted column by column.
_PLAIN_NUMBERS = {nw.Float64, nw.Float32, nw.Boolean, nw.Int64, nw.Int32, nw.Int16, nw.Int8}
_PLAIN_NUMBERS |= {nw.UInt32, nw.UInt16, nw.UInt8}
_PLAIN_DTYPES = set(map(np.dtype, ["f8", "f4", "?", "i8", "i4", "i2", "i1", "u4", "u2", "u1"]))
_FEW_ROWS = 16
_NO_NUMBERS = str, date, time, timedelta, pd.Period, type(pd.NA)


def is_frame(X: Any) -> bool:
    if is_polars_lazyframe(X):
        raise ValueError("X is a polars LazyFrame, which holds no rows yet. Pass X.collect().")
    return is_into_dataframe(X) or _is_record_batch(X)


def holds_text(X: Any) -> bool:
    """Whether X is an array, or a list of rows, that has strings, times or pandas's NA in it."""
    if not isinstance(X, np.ndarray | list | tuple) or (cells := np.asarray(X)).ndim != 2:
        return False
    if cells.dtype.kind == "O":
        return any(issubclass(kind, _NO_NUMBERS) for kind in set(map(type, cells.flat)))
    return cells.dtype.kind in "UT"


def check_distinct(names: list[Any]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Two columns are named {twice[0]!r}. Give each a name of its own.")


def _names(X: Any) -> list[Any]:
    return X.column_names if hasattr(X, "column_names") else list(X.columns)


def wrapped(X: Any) -> nw.DataFrame[Any]:
    check_distinct(_names(X))
    if _is_record_batch(X):
        X = sys.modules["pyarrow"].Table.from_batches([X])
    return nw.from_native(X, eager_only=True)


def sliced(X: Any, rows: slice) -> Any:
    return (
        X.iloc[rows] if isinstance(X, pd.DataFrame) else X.slice(rows.start, rows.stop - rows.start)
    )


def _is_record_batch(X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get("pyarrow"), "RecordBatch", ()))


class Frame:
    """A table whose columns are reached by position. An array's are named by their positions."""

    def __init__(self, X: Any, *, allow_same_names: bool = False) -> None:
        self.has_names = is_frame(X)
        if not self.has_names:
            X = X.toarray() if sparse.issparse(X) else X
            X = X if isinstance(X, np.ndarray) else np.array(X, object)
            X = X if X.dtype.kind in "biuf" else pd.DataFrame(X)
        self.shape: tuple[int, int] = X.shape
        self.names = _names(X) if self.has_names else list(range(X.shape[1]))
        if allow_same_names and isinstance(X, pd.DataFrame) and not X.columns.is_unique:
            X = X.set_axis(range(X.shape[1]), axis=1)
        self._array: Array | None = X if isinstance(X, np.ndarray) else None
        if self._array is None:
            check_distinct(_names(X))
        self._native, self._cells = X, dict[int, Cells]()

    @cached_property
    def _table(self) -> Any:
        return wrapped(self._native)

    @cached_property
    def _few_rows(self) -> Array | None:
        """Their cells as objects. Fetching one column of a frame takes as long as fetching all."""
        if self._array is not None or self.shape[0] > _FEW_ROWS:
            return None
        X = self._native
        return X.to_numpy(object) if isinstance(X, pd.DataFrame) else None

    def few_texts(self, place: int) -> list[str] | None:
        """A column's cells, if they are few and all are strings."""
        cells = None if self._few_rows is None else self._few_rows[:, place].tolist()
        return cells if cells and all(type(cell) is str for cell in cells) else None

    @cached_property
    def _dtypes(self) -> list[Any]:
        if self._array is not None:
            return [nw.Float64] * self.shape[1]
        if not self._table.implementation.is_pandas():
            return [type(dtype) for dtype in self._table.schema.values()]
        # narwhals would make a series of each column, which takes long if there are thousands.
        known: dict[Any, Any] = {}
        dtypes = self._table.to_native().dtypes.tolist()
        keys = [place if dtype.kind == "O" else dtype for place, dtype in enumerate(dtypes)]
        for place, key in enumerate(keys):
            if key not in known:
                known[key] = type(self._table[:, place].dtype)
        return [known[key] for key in keys]

    def holds_levels(self, place: int) -> bool:
        """Whether the column is stored as strings, booleans, categories or objects, not lists."""
        if self._dtypes[place] == nw.Object:
            return not self.cells(place).container
        return self._dtypes[place] in (nw.String, nw.Boolean, nw.Categorical, nw.Enum)

    @cached_property
    def is_plain(self) -> list[bool]:
        """For each column, whether it holds ordinary numbers, which `numbers` can fetch."""
        if isinstance(self._native, pd.DataFrame):
            dtypes = self._native.dtypes.tolist()
            if all(dtype.kind in "OMm" or isinstance(dtype, np.dtype) for dtype in dtypes):
                return [dtype.kind != "O" and dtype in _PLAIN_DTYPES for dtype in dtypes]
        return [dtype in _PLAIN_NUMBERS for dtype in self._dtypes]

    def numbers(self, places: Sequence[int]) -> Array:
        """Plain columns as one matrix, with NaN where a value is missing. It may be X itself."""
        if not places:
            return np.empty((self.shape[0], 0))
        is_all = list(places) == list(range(self.shape[1]))
        if self._array is not None:
            block = self._array if is_all else self._array[:, places]
            return block if block.dtype == np.float32 else block.astype(np.float64, copy=False)
        if self._few_rows is not None:
            cells = self._few_rows[:, places]
            return np.where(pd.isna(cells), np.nan, cells).astype(np.float64)
        table = self._table if is_all else self._table[:, list(places)]
        if table.implementation.is_pandas():  # whose nullable columns would come as objects
            return table.to_native().to_numpy(np.float64, na_value=np.nan)
        return table.to_numpy().astype(np.float64, copy=False)

    def cells(self, place: int) -> Cells:
        """One column. It is kept, so that what has been parsed of it is not parsed again."""
        if place not in self._cells:
            if self._array is not None:
                self._cells[place] = Cells(pd.Series(self._array[:, place]))
            else:
                column = self._table[:, place]
                is_declared = column.dtype in (nw.Categorical, nw.Enum)
                self._cells[place] = Cells(_as_pandas(column), is_declared=is_declared)
        return self._cells[place]

    def rows(self, places: Array) -> "Frame":
        part = Frame(
            self._table[places].to_native() if self._array is None else self._array[places]
        )
        part.has_names = self.has_names
        return part


def _as_pandas(column: nw.Series[Any]) -> pd.Series:
    if column.implementation.is_pandas():
        return column.to_native()
    if column.dtype in (nw.Int128, nw.UInt128) or (
        column.dtype.is_integer() and column.null_count()
    ):
        return pd.Series(column.to_list(), dtype=object)  # floats would lose digits
    if column.dtype == nw.Time:  # whose nanoseconds Python's times cannot hold
        return pd.Series(column.to_list(), dtype=object)
    if column.dtype in (nw.Categorical, nw.Enum) and column.implementation.is_pyarrow():
        native = column.to_native()  # whose dictionary may hold a null, or a value twice
        return _as_pandas(nw.from_native(native.cast(native.type.value_type), series_only=True))
    if str(getattr(column.to_native(), "type", "")) == "month_day_nano_interval":
        return _as_durations(column.to_native().combine_chunks())
    if find_spec("pyarrow"):
        return column.to_native().to_pandas()  # narwhals would go by way of Python's strings
    values = pd.Series(column.to_numpy())
    zone = getattr(column.dtype, "time_zone", None)
    return values if zone is None else values.dt.tz_localize("UTC").dt.tz_convert(zone)


def _as_durations(intervals: Any) -> pd.Series:
    """Of Arrow's intervals, which DuckDB gives. A month has 30 days, as it has there."""
    fields = np.frombuffer(
        intervals.buffers()[1], "i4,i4,i8", len(intervals), 16 * intervals.offset
    )
    micros = (30 * fields["f0"].astype(np.int64) + fields["f1"]) * 86_400_000_000 + fields[
        "f2"
    ] // 1000
    return pd.Series(micros.astype("m8[us]")).mask(np.asarray(intervals.is_null()))


def as_series(values: Any) -> pd.Series:
    """A column of any library, or a list."""
    column = nw.from_native(values, series_only=True, pass_through=True)
    return _as_pandas(column) if isinstance(column, nw.Series) else pd.Series(values)


def split_off(X: Any, name: Any) -> tuple[Any, pd.Series]:
    """The frame without the column of this name, and that column."""
    if not is_frame(X):
        raise ValueError(
            f"y is the name {name!r}, so X must be a frame that has such a column; got "
            f"{type(X).__name__}."
        )
    table = wrapped(X)
    if name not in table.columns:
        raise ValueError(f"y is the name {name!r}, but X has only the columns {table.columns}.")
    place = table.columns.index(name)
    others = table[:, [k for k in range(table.shape[1]) if k != place]]
    return others.to_native(), _as_pandas(table[:, place])
