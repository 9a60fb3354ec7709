"""What every sample must hold: the classes in y, and the levels in a frame's columns."""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np

from .._table.frames import Frame, is_frame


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
    columns = map(numbered, np.atleast_2d(labels.T))
    codes = next(columns)
    for column in columns:
        own = column.astype(int) + (offset := int(codes.max()) + 1)
        counts = np.append(np.bincount(codes), np.bincount(own)[offset:])
        codes = np.where(counts[own] < counts[codes], own, codes)
    return codes.astype(np.min_scalar_type(codes.max()))  # narrow integers sort in linear time


def numbered(column: np.ndarray) -> np.ndarray:
    """Numbers are numbered in rising order, and other values in order of first appearance."""
    if column.dtype.kind in "biuf":
        return _ranked(column)
    # Hashing strings is many times quicker than sorting them. Between parts, other threads run.
    number, codes = defaultdict[Any, int](itertools.count().__next__), []
    for part in np.array_split(column, len(column) // 100_000 + 1):
        codes.append(np.fromiter(map(number.__getitem__, part.tolist()), np.int32, len(part)))
    return np.concatenate(codes)


def _ranked(column: np.ndarray) -> np.ndarray:
    """Small whole numbers, as labels mostly are, need no sort."""
    if column.size and column.min() >= 0 and column.max() < 256:
        small = column.astype(np.uint8)
        if column.dtype.kind != "f" or np.array_equal(small, column):
            is_present = np.zeros(256, dtype=bool)
            is_present[small] = True
            return (is_present.cumsum(dtype=np.int16) - 1)[small]
    return np.unique(column).searchsorted(column)


def level_codes(X: Any, *, numbers: bool) -> dict[str, np.ndarray]:
    """Number the levels of each string, boolean or categorical column of a frame, from 1.

    A missing value is level 0. With `numbers`, do the same for columns of whole numbers, and for
    the columns of an array.
    """
    levels, others = {}, {}
    if is_frame(X):
        frame = Frame(X, allow_same_names=True)
        for place, name in enumerate(map(str, frame.names)):
            if frame.holds_levels(place):
                codes, values = frame.cells(place).factorized()
                levels[name] = ((codes + 1) % (len(values) + 1)).astype(np.int32)
            elif numbers and frame.cells(place).kind == "number":
                others[name] = frame.cells(place).quantities
    elif numbers and isinstance(X, np.ndarray) and X.ndim == 2:
        others = {f"x{k}": column for k, column in enumerate(X.T)}
    return levels | {n: numbered(c) for n, c in others.items() if not _has_fractions(c[:1000])}


def _has_fractions(column: np.ndarray) -> bool:
    if column.dtype.kind == "O":
        return any(isinstance(value, float) and value % 1 != 0 for value in column)
    return column.dtype.kind == "f" and bool((column > np.floor(column)).any())
