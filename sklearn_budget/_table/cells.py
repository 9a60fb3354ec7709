"""One column's cells, however they are stored: as numbers, as times, or as distinct texts."""

import math
import unicodedata
from dataclasses import dataclass
from datetime import time, timedelta
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .._design import Array
from .dates import DateReadings, as_seconds, read_dates
from .numbers import NumberReadings, read_numbers
from .schema import Zone

Kind = Literal["number", "duration", "date", "text", "complex"]

_KINDS_OF_DTYPES: dict[str, Kind] = {"m": "duration", "M": "date", "c": "complex"}
_KINDS_OF_DTYPES |= dict.fromkeys("biuf", "number")
_KINDS_OF_OBJECTS: dict[str, Kind] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "boolean"], "number"),
    **dict.fromkeys(["time", "timedelta"], "duration"),
    "period": "date",
    "complex": "complex",
}
EXACT_FLOATS = 2**53  # beyond it, a float cannot hold every whole number

_FEW_TEXTS = 2000
_LONG_COLUMN = 200_000  # rows, from which a sample can save the time of finding equal cells


@dataclass(frozen=True)
class Spellings:
    """Row i holds ``texts[codes[i]]``. A missing or blank cell is "".

    No text is listed twice, unless `is_nearly_unique`: then every row has an entry of its own.
    """

    codes: Array
    texts: pd.Series
    is_nearly_unique: bool = False

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def is_blank(self) -> Array:
        texts = self.texts.to_numpy() if self.texts.dtype == object else self.texts
        return np.asarray(texts == "", bool)

    @cached_property
    def listed(self) -> list[str]:
        return self.texts.tolist()

    @cached_property
    def numbers(self) -> NumberReadings:
        return read_numbers(self.texts)

    @cached_property
    def dates(self) -> DateReadings:
        return read_dates(self.texts)

    def relabelled(self, labels: Array | pd.Series) -> "Spellings":
        """With a label in place of each text. Texts that get the same label become one."""
        merged, texts = pd.factorize(labels)
        return Spellings(merged[self.codes], as_texts(texts))

    def sample(self, size: int) -> "Spellings":
        """Some of the texts, each as one row."""
        places = np.random.default_rng(0).choice(len(self.texts), size, replace=False)
        return Spellings(np.arange(size), as_texts(self.texts.take(places).tolist()))


def as_texts(texts: Any) -> pd.Series:
    """Arrow's strings are quicker for many texts, but each operation on them starts slowly."""
    return pd.Series(texts, dtype=object if len(texts) <= _FEW_TEXTS else str)


class Cells:
    """`is_declared` says whether its owner has stored the column as a category."""

    def __init__(self, series: pd.Series, *, is_declared: bool = False) -> None:
        self.is_declared = is_declared or isinstance(series.dtype, pd.CategoricalDtype)
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        elif isinstance(series.dtype, pd.ArrowDtype):
            series = _from_arrow(series)
        self.series = series

    @cached_property
    def _values(self) -> pd.Series:
        """With a category's values in place of its codes."""
        if isinstance(self.series.dtype, pd.CategoricalDtype):
            levels = pd.Series(self.series.cat.categories)
            return levels.reindex(self.series.cat.codes)
        return self.series

    @cached_property
    def _stored_type(self) -> str:
        return infer_dtype(self.series)

    @cached_property
    def kind(self) -> Kind:
        dtype = self.series.dtype
        levels = dtype.categories if isinstance(dtype, pd.CategoricalDtype) else None
        dtype = dtype if levels is None else levels.dtype
        if isinstance(dtype, pd.PeriodDtype):
            return "date"
        if dtype != np.dtype(object):
            return _KINDS_OF_DTYPES.get(dtype.kind, "text")
        stored = self._stored_type if levels is None else infer_dtype(levels)
        return _KINDS_OF_OBJECTS.get(stored, "text")

    @cached_property
    def container(self) -> str | None:
        """Either "list" or "dict", if some cells hold several values."""
        if self.series.dtype != object or self._stored_type == "string":
            return None
        kinds = set(map(type, self.series.tolist()))
        if any(issubclass(kind, dict) for kind in kinds):
            return "dict"
        return "list" if any(issubclass(kind, list | set | np.ndarray) for kind in kinds) else None

    @cached_property
    def quantities(self) -> Array:
        """Of cells that are not text. A duration is in seconds, and so is a date, from 1970."""
        values = self._values
        if self.kind == "number":
            if values.dtype == object:
                values = values.where(values.notna(), np.nan)
            return values.to_numpy(np.float64, na_value=np.nan)
        if self.kind == "duration" and values.dtype == object:
            codes, distinct = values.factorize()
            return np.array([*map(_seconds, distinct), np.nan])[codes]
        if self.kind == "duration":
            return values.to_numpy() / np.timedelta64(1, "s")
        if values.dtype.kind != "M":  # periods, each of which stands for its start
            values = pd.Series(pd.PeriodIndex(values).to_timestamp())
        return as_seconds(values)

    @property
    def zone(self) -> Zone:
        """Of cells that are dates."""
        if (zone := getattr(self._values.dtype, "tz", None)) is None:
            return "none"
        return "UTC" if zone.utcoffset(None) == timedelta(0) else "local"

    def factorized(self, *, sort: bool = False) -> tuple[Array, Any]:
        """A code for each row, and the values. A missing cell has the code after the last."""
        is_unordered = not getattr(self.series.dtype, "ordered", True)
        try:
            codes, values = (self._values if sort and is_unordered else self.series).factorize(sort)
        except TypeError:  # cells such as lists have no hash
            codes, values = self.series.map(_listed, na_action="ignore").factorize(sort=sort)
        return np.where(codes < 0, len(values), codes), values

    @cached_property
    def spellings(self) -> Spellings:
        """The cells as text, without the spaces around them, and in one Unicode form."""
        if self._is_nearly_unique():
            texts = self.series.astype("string").fillna("").astype(str)
            texts = _tidied(texts.reset_index(drop=True))
            return Spellings(np.arange(len(texts)), texts, is_nearly_unique=True)
        is_category = isinstance(self.series.dtype, pd.CategoricalDtype)
        codes, values = _used_levels(self.series.array) if is_category else self.factorized()
        blank = [""] * bool((codes == len(values)).any())
        if len(values) > _FEW_TEXTS and (
            values.dtype.kind in "iu" or infer_dtype(values) == "string"
        ):
            texts = _tidied(pd.Series(values.astype(str).append(pd.Index(blank, str))))
        else:
            cells = values.to_numpy() if values.dtype.kind == "f" else values.tolist()
            texts = np.array([*map(_spelling, cells), *blank], object)
        merged, distinct = pd.factorize(texts)
        return Spellings(
            codes if len(distinct) == len(texts) else merged[codes], as_texts(distinct)
        )

    def _is_nearly_unique(self) -> bool:
        """Whether a sample proves that under a tenth of a long column of text repeats a cell.

        If a tenth did, 100 rows of the sample would be expected to repeat another.
        """
        if len(self.series) < _LONG_COLUMN or self._stored_type != "string":
            return False
        rng, n_rows = np.random.default_rng(0), len(self.series)
        rows = np.sort(rng.choice(n_rows, math.isqrt(1000 * n_rows), replace=False))
        return bool(_tidied(self.series.take(rows).dropna().astype(str)).duplicated().sum() < 50)


def _used_levels(column: pd.Categorical) -> tuple[Array, pd.Index]:
    """As `Cells.factorized`, but with no hashing."""
    is_used = np.zeros(len(column.categories) + 1, bool)  # a missing cell has the code -1
    is_used[codes := column.codes.astype(np.intp)] = True
    return (is_used.cumsum() - 1).take(codes), column.categories[is_used[:-1]]


def _from_arrow(series: pd.Series) -> pd.Series:
    """A pandas column that Arrow stores, in pandas's own types."""
    import pyarrow

    values = pyarrow.chunked_array(pyarrow.array(series))
    if pyarrow.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    return values.to_pandas(integer_object_nulls=True, date_as_object=False)


def _tidied(texts: pd.Series) -> pd.Series:
    # Before pandas 3, text is Python's own strings and has no `isascii`.
    is_ascii = "".join(texts).isascii() if texts.dtype == object else texts.str.isascii().all()
    return (texts if is_ascii else texts.str.normalize("NFKC")).str.strip()


def _seconds(value: time | timedelta) -> float:
    if isinstance(value, time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    return pd.Timedelta(value) / pd.Timedelta(1, "s")


def _listed(cell: Any) -> str:
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


def _spelling(value: Any) -> str:
    """One cell as tidied text. A missing value in a column turns 3 into 3.0, so both are "3"."""
    is_float = isinstance(value, float | np.floating)
    if is_float and abs(float(value)) <= EXACT_FLOATS and value % 1 == 0:
        return str(int(value))
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    text = str(pd.Timedelta(value) if isinstance(value, timedelta) else value)
    return unicodedata.normalize("NFKC", text).strip()
