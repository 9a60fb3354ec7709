"""The splits of a cross-validated estimator. A row with no weight counts as absent."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import _safe_indexing, check_consistent_length

from ..._common.inputs import beside, gathered
from ..._design import Array, RemoteRows, RowVector, fetched, per_row
from .folds import folds_in_order

Split = tuple[Array, Array]  # how many times each row is trained on, and tested on


def weighted_splits(
    splitter: Any, X: Any, y: Array, groups: Any, weights: Array | None
) -> Iterator[Split]:
    """Each split's counts, which are kept where y is.

    Most of scikit-learn's splitters can divide the rows that have weight. Any other may be tied to
    the rows' positions, so it is given them all, and a split is skipped if it tests no such row.
    """
    if isinstance(y, RowVector) and (folds := folds_in_order(splitter, y, weights)) is not None:
        for fold in range(splitter.n_splits):
            sides = (folds != fold) & (folds >= 0), folds == fold
            train, test = (per_row(np.uint8, side) for side in sides)
            yield train, test
        return
    for sides in _row_numbers(splitter, X, fetched(y), gathered(groups), fetched(weights)):
        train, test = (beside(y, _counts(side, len(y)), np.asarray) for side in sides)
        yield train, test


def _counts(rows: Array, n_rows: int) -> Array:
    counts = np.bincount(rows, minlength=n_rows)
    return counts.astype(np.min_scalar_type(counts.max()))


def _row_numbers(
    splitter: Any, X: Any, y: Array, groups: Any, weights: Array | None
) -> Iterator[tuple[Array, Array]]:
    rows = np.arange(len(y))
    X = y if isinstance(X, RemoteRows) else X
    if weights is not None and not weights.all() and _divides_any_rows(splitter):
        check_consistent_length(y, groups)
        rows = np.flatnonzero(weights)
        X, y, groups = rows, y[rows], None if groups is None else _safe_indexing(groups, rows)
    n_given = n_kept = 0
    for sides in splitter.split(X, y, groups):
        train, test = (rows[s if isinstance(s, slice) or len(s) else slice(0)] for s in sides)
        n_given += 1
        if len(test) and (weights is None or weights[test].any()):
            n_kept += 1
            yield train, test
    if not n_kept:
        which = " that have a test row with weight" if n_given else ""
        raise ValueError(f"cv gave no splits{which}.")


def _divides_any_rows(splitter: Any) -> bool:
    kind = type(splitter)
    return kind is getattr(model_selection, kind.__name__, None) and kind is not PredefinedSplit
