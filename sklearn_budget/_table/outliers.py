"""Finding the values of y that are mistakes, such as a typing slip or a placeholder.

Under the squared loss, one such value decides the whole model. A heavy tail has far values too,
but they are what there is to learn, so it is kept whole.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binom

from .._common.advice import advise
from .._design import Array
from .copies import find_copies
from .spreads import as_dense, some_rows

_GAP = 10.0  # times as far from the median as the next value
_MOST_FAR, _FAR_SHARE = 1000, 0.05  # of the rows: more are a part of the data
_FEW, _FEW_SHARE = 3, 0.005  # of the rows, that may be slips
_TAIL = 20  # values inside a gap, which show how heavy the tail is
_CHANCE = 1e-3  # of taking a tail's gap, or a column's likeness, for more than it is
_NINES = re.compile(r"-?9{2,}(\.9+|\.0)?")


@dataclass(frozen=True)
class Outliers:
    """Rows that are `left_out` as mistakes, and far rows that are too many to be slips."""

    Y: Array
    left_out: Array
    doubtful: Array

    def warn(self, *, stacklevel: int) -> None:
        if len(self.left_out):
            text = f"{self._named(self.left_out)} was left out as a mistake. Correct or drop it."
            advise(text, stacklevel=stacklevel + 1)
        if len(self.doubtful):
            text = f"{self._named(self.doubtful)} was kept, since so many may be real. Check them."
            advise(text, stacklevel=stacklevel + 1)

    def _named(self, rows: Array) -> str:
        value = self.Y[rows[0], np.abs(self.Y[rows[0]]).argmax()]
        others = ", ".join(map(str, rows[1:6].tolist())) + ", ..." * (len(rows) > 6)
        others = f", as in {len(rows) - 1:,} other rows ({others})" if others else ""
        return (
            f"y is {value:g} in row {rows[0]} (counted from 0), which lies far beyond the "
            f"rest{others}. It"
        )


def find_outliers(X: Any, Y: Array, weights: Array | None, n_levels: Mapping[int, int]) -> Outliers:
    """Y has a column for each target. `n_levels` names the columns of X that hold codes."""
    rows = np.arange(len(Y)) if weights is None else np.flatnonzero(weights)
    left_out, doubtful = np.empty(0, np.intp), np.empty(0, np.intp)
    for y in Y.T:
        if not len(far := rows[_beyond_a_gap(y[rows])]):
            continue
        # Copies of a row count once, so that repeating a table changes nothing.
        settings = {"is_classification": False, "merge_near": False, "heed_ids": True}
        copies = find_copies(X, Y, rows, np.ones(len(rows)), n_levels, **settings)
        counted = copies.unrepeated() if copies.recur_by_nature else copies.first
        distinct = np.intersect1d(far, rows[counted])
        values, counts = np.unique(y[distinct], return_counts=True)
        if len(distinct) > _FEW and _is_explained(X, rows, distinct, n_levels):
            continue
        are_slips = len(far) <= _FEW_SHARE * len(rows) and counts.max() <= _FEW
        are_placeholders = all(_NINES.fullmatch(str(value)) for value in values.tolist())
        if len(distinct) <= _FEW or are_slips or are_placeholders:
            left_out = np.union1d(left_out, far)
        else:
            doubtful = np.union1d(doubtful, far)
    return Outliers(Y, left_out, doubtful)


def _beyond_a_gap(y: Array) -> Array:
    """The places of the values that lie beyond a gap which the tail inside it does not explain."""
    most = min(int(_FAR_SHARE * len(y)), _MOST_FAR)
    if not most:
        return np.empty(0, np.intp)
    distances = np.abs(y - np.median(y))
    count = min(most + _TAIL * (len(y) // 100 + 1), len(y) // 2, 20 * _MOST_FAR)
    far = np.argpartition(-distances, count)[:count]
    logs, n_beyond = np.unique(-np.log(distances[far][distances[far] > 0]), return_counts=True)
    n_beyond, gaps = n_beyond.cumsum(), np.diff(logs)
    for place in np.flatnonzero((gaps > np.log(_GAP)) & (n_beyond[:-1] <= most))[::-1]:
        # In a tail that falls as a power, the k-th gap in the logarithm, times k, is exponential.
        # Hill's estimate of its mean is their average.
        inner = gaps[place + 1 :][:_TAIL]
        usual = inner @ np.arange(1, len(inner) + 1) / max(len(inner), 1)
        is_sparse_tail = np.count_nonzero(distances) < 2 * n_beyond[place] + _FEW
        if (place + 1) * gaps[place] > -np.log(_CHANCE) * usual and not is_sparse_tail:
            return np.flatnonzero(distances > np.exp(-logs[place] - gaps[place] / 2))
    return np.empty(0, np.intp)


def _is_explained(X: Any, rows: Array, far: Array, levels: Collection[int]) -> bool:
    """Whether most far rows share a level, or lie in a stretch of one column, beyond chance."""
    own, usual = (as_dense(part[:, :_MOST_FAR]) for part in (X[far], some_rows(X, rows)))
    own, usual = (np.nan_to_num(part.astype(np.float64), nan=np.inf) for part in (own, usual))
    for column, (values, others) in enumerate(zip(own.T, usual.T, strict=True)):
        if column in levels:
            low = high = (found := np.unique(values, return_counts=True))[0][found[1].argmax()]
        else:
            low, high = np.sort(values)[[len(far) // 10, -1 - len(far) // 10]]
        share = (np.count_nonzero((low <= others) & (others <= high)) + 1) / (len(others) + 1)
        n_inside = np.count_nonzero((low <= values) & (values <= high))
        # The two rows that set the ends are inside by choice.
        if binom.sf(n_inside - 3, len(far) - 2, share) < _CHANCE / own.shape[1]:
            return True
    return False
