"""What every sample must hold: the classes in y, and the levels in a frame's columns."""

from typing import Any

import numpy as np


def class_codes(y: Any) -> np.ndarray | None:
    """Number the classes of a classifier's target, or return None if it has none to stratify by.

    With several outputs, a row goes by the rarest label that it carries.
    """
    if y is None or hasattr(y, "tocsr"):
        return None
    labels = np.asarray(y)
    if labels.ndim not in (1, 2) or not labels.size:
        return None
    if labels.dtype.kind in "fc" and not np.array_equal(labels, labels.round()):
        return None
    codes = np.zeros(len(labels), dtype=np.int32)
    rarest, offset = np.full(len(labels), np.inf), 0
    for column in np.atleast_2d(labels.T):
        own = _numbered(column)
        counts = np.bincount(own)
        rarer = counts[own] < rarest
        codes[rarer], rarest[rarer] = own[rarer] + offset, counts[own[rarer]]
        offset += len(counts)
    return codes


def _numbered(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return np.unique(column).searchsorted(column)
    values = column.tolist()  # hashing strings is many times quicker than sorting them
    number = {value: k for k, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(number.__getitem__, values), dtype=np.int32, count=len(values))


def level_codes(X: Any) -> dict[str, np.ndarray]:
    """Number the levels of each string or categorical column of a pandas or polars frame."""
    if hasattr(X, "select_dtypes"):
        columns = X.select_dtypes(["object", "string", "category", "bool"]).items()
        return {str(name): codes for name, column in columns if (codes := _pandas(column)).size}
    if hasattr(X, "get_columns"):
        return {
            column.name: column.cast(str).rank("dense").fill_null(0).to_numpy().astype(np.int32)
            for column in X.get_columns()
            if str(column.dtype.base_type()) in ("String", "Categorical", "Enum", "Boolean")
        }
    return {}


def _pandas(column: Any) -> np.ndarray:
    try:
        return column.factorize()[0].astype(np.int32) + 1  # a missing value is level 0
    except TypeError:  # cells such as lists have no levels
        return np.empty(0, dtype=np.int32)
