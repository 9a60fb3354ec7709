"""Reading a pandas or polars frame as numbers: categories become codes, and gaps become NaN."""

import re
from collections.abc import Iterator, Mapping
from datetime import time, timedelta
from numbers import Real
from typing import Any

import numpy as np

from ._design import Array, is_dask

#: For each categorical column, by position, its levels in the order of their codes.
Levels = Mapping[int, list[str]]

_MOST_LEVELS = 2**16  # beyond the commonest so many, a level counts as unseen


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes") and not is_dask(X)


def columns_of(frame: Any) -> Iterator[Any]:
    if hasattr(frame, "iter_columns"):
        return frame.iter_columns()
    return (column for _, column in frame.items())


def _has_dtype(column: Any, pattern: str) -> bool:
    """By name, which is all that pandas, arrow and polars have in common."""
    return bool(re.match(pattern, str(column.dtype), re.IGNORECASE))


def is_declared_categorical(column: Any) -> bool:
    return _has_dtype(column, "categor|enum|dictionary")


def is_numeric(column: Any) -> bool:
    return _has_dtype(column, r"u?int\d|float|double|bool|sparse|complex")


def is_date(column: Any) -> bool:
    return _has_dtype(column, "date|timestamp")


def is_duration(column: Any) -> bool:
    return _has_dtype(column, "timedelta|duration")


def factorized(column: Any) -> tuple[Array, list[Any]]:
    """A number for each row, and the values that they stand for. The last is None, for a gap."""
    if hasattr(column, "factorize"):
        try:
            codes, values = column.factorize()
        except TypeError:  # cells such as lists have no hash
            codes, values = column.map(str, na_action="ignore").factorize()
        return np.where(codes < 0, len(values), codes), [*values, None]
    if _has_dtype(column, "object|list|struct|array|null"):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        column = type(column)(cells, dtype=str)
    ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
    examples = np.zeros(ranks.max(initial=-1) + 2, np.intp)
    examples[ranks] = np.arange(len(ranks))
    values = column.gather(examples[:-1]).to_list()
    return np.where(ranks < 0, len(values), ranks), [*values, None]


def as_number(value: Any) -> float:
    """Blank text is a gap. A duration is in seconds, and so is a time of day."""
    if isinstance(value, time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, timedelta):
        return value.total_seconds()
    return np.nan if isinstance(value, str) and not value.strip() else float(value)


def as_numbers(column: Any) -> Array:
    """In double precision, with dates and durations in seconds. Text must spell numbers."""
    if is_date(column) or is_duration(column):
        options: dict[str, Any] = {}
        kind = np.datetime64 if is_date(column) else np.timedelta64
        if _has_dtype(column, r"date\d\d"):  # arrow's days, whose gaps numpy cannot take
            column = column.astype("timestamp[us][pyarrow]")
        if hasattr(column, "isna"):  # which converts to UTC, if the column has a time zone
            options = {"dtype": kind(0, "us").dtype, "na_value": kind("NaT", "us")}
        return np.asarray((column.to_numpy(**options) - kind(0, "s")) / np.timedelta64(1, "s"))
    if not is_numeric(column):
        codes, values = factorized(column)
        return np.array([*map(as_number, values[:-1]), np.nan])[codes]
    if _has_dtype(column, "complex"):
        raise ValueError("Complex data not supported.")
    if hasattr(column, "isna"):
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    return np.asarray(column.cast(float).to_numpy())  # numpy has no type for polars's Int128


def label(value: Any) -> str:
    """A level's name. A gap or a file can turn 3 into 3.0 or "3", so those have the same one."""
    if isinstance(value, Real | np.bool_):
        number: Any = value
        if float(number).is_integer():
            return str(int(number))
        return "" if np.isnan(float(number)) else f"{float(number):.6g}"
    return "" if value is None else str(value)


def spell_numbers(values: list[Any]) -> bool:
    """Of the values that `factorized` gives."""
    try:
        for value in values[:-1]:
            as_number(value)
    except (TypeError, ValueError):
        return False
    return True


def commonest_levels(codes: Array, values: list[Any]) -> list[str]:
    counts = np.bincount(codes, minlength=len(values))
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_LEVELS)]
    return sorted({label(values[code]) for code in commonest})


def find_levels(frame: Any, counted: Array, *, numeric_categories: bool) -> Levels:
    """The levels in the `counted` rows, for each column that does not hold numbers.

    With `numeric_categories`, a column that is declared categorical has levels even if they are
    numbers.
    """
    levels = {}
    for place, column in enumerate(columns_of(frame)):
        if is_numeric(column) or is_date(column) or is_duration(column):
            continue
        codes, values = factorized(column)
        if (numeric_categories and is_declared_categorical(column)) or not spell_numbers(values):
            levels[place] = commonest_levels(codes[counted], values)
    return levels


def needs_coding(X: Any) -> bool:
    """Whether X is a frame that scikit-learn's own conversion to an array may fail on."""
    return is_frame(X) and not all(map(is_numeric, columns_of(X)))


def level_numbers(codes: Array, values: list[Any], levels: list[str]) -> Array:
    """Each row's place among `levels`. One that is not there gets the place after the last."""
    places = {level: place for place, level in enumerate(levels)}
    return np.array([places.get(label(value), len(levels)) for value in values])[codes]


def coded(X: Any, levels: Levels) -> Array:
    """A frame as an array, with codes for its categories. A numeric array may stand for it."""
    if not is_frame(X):
        out = np.array(X, np.float64)
        for place, known in levels.items():
            numbers, codes = np.unique(out[:, place], return_inverse=True)
            out[:, place] = level_numbers(codes, numbers.tolist(), known)
        return out
    out = np.empty(X.shape)
    for place, column in enumerate(columns_of(X)):
        try:
            if place in levels:
                out[:, place] = level_numbers(*factorized(column), levels[place])
            else:
                out[:, place] = as_numbers(column)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Column {column.name!r} must hold numbers: {error}") from error
    return out
