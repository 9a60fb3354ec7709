"""Reading a pandas or polars frame as numbers: categories become codes, and gaps become NaN."""

from collections import Counter
from collections.abc import Iterator, Mapping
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


def gaps_of(column: Any) -> Array:
    return (column.isna() if hasattr(column, "isna") else column.is_null()).to_numpy()


def is_declared_categorical(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("categor", "enum"))


def is_numeric(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("int", "uint", "float", "bool", "sparse"))


def _is_temporal(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("date", "time", "duration"))


def as_numbers(column: Any) -> Array:
    """In double precision, with dates and durations in seconds. Text must spell numbers."""
    if not hasattr(column, "isna"):
        values = column.to_numpy()
    elif _is_temporal(column):
        values = column.values  # which is in UTC, if the column has a time zone
    else:
        plain = column.astype(object) if is_declared_categorical(column) else column
        return plain.to_numpy(np.float64, na_value=np.nan)
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    return np.asarray(values, np.float64)


def _label(value: Any) -> str:
    """The same for 3, 3.0 and "3", since a gap or a file can turn one into another."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_labels(column: Any) -> Array:
    """Each value as text, and a gap as the empty string."""
    values = column.to_list()
    labels = np.array([v if type(v) is str else _label(v) for v in values], dtype=object)
    labels[gaps_of(column)] = ""
    return labels


def holds_numbers(column: Any) -> bool:
    try:
        as_numbers(column)
    except (TypeError, ValueError):
        return False
    return True


def find_levels(frame: Any, counted: Array, *, numbered: bool) -> Levels:
    """The levels in the `counted` rows, for each column that does not hold numbers.

    With `numbered`, a column that is declared categorical is so even if its levels are numbers.
    """
    levels = {}
    for place, column in enumerate(columns_of(frame)):
        if is_numeric(column):
            continue
        if (numbered and is_declared_categorical(column)) or not holds_numbers(column):
            counts = Counter(as_labels(column)[counted].tolist())
            levels[place] = sorted(label for label, _ in counts.most_common(_MOST_LEVELS))
    return levels


def needs_coding(X: Any, levels: Levels) -> bool:
    """Whether scikit-learn's own conversion to an array would fail, or miss a category."""
    return is_frame(X) and (bool(levels) or not all(map(is_numeric, columns_of(X))))


def coded(frame: Any, levels: Levels) -> Array:
    """The frame as an array. A level that is not in `levels` gets the code after the last."""
    out = np.empty(frame.shape)
    for place, column in enumerate(columns_of(frame)):
        if place in levels:
            codes = {label: code for code, label in enumerate(levels[place])}
            out[:, place] = [codes.get(label, len(codes)) for label in as_labels(column)]
            continue
        try:
            out[:, place] = as_numbers(column)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Column {column.name!r} must hold numbers: {error}") from error
    return out
