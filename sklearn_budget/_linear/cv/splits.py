"""The splits of a cross-validated estimator. A row with no weight counts as absent."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import _safe_indexing, check_consistent_length

from ..._common.inputs import gathered
from ..._design import Array, RemoteRows


def weighted_splits(
    splitter: Any, X: Any, y: Array, groups: Any, weights: Array | None
) -> Iterator[tuple[Array, Array]]:
    """The numbers of each split's training and test rows.

    Most of scikit-learn's splitters can divide the rows that have weight. Any other may be tied to
    the rows' positions, so it is given them all, and a split is skipped if it tests no such row.
    """
    rows, groups = np.arange(len(y)), gathered(groups)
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
