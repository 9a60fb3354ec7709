"""Finding the values of y that are mistakes, such as a typing slip or a placeholder.

Under the squared loss, one such value decides the whole model. A heavy tail has far values too,
but they are what there is to learn, so it is kept whole.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binom

from .._common.advice import advise
from .._design import Array
from .copies import find_copies
from .hashing import row_hashes
from .ids import find_ids
from .spreads import as_dense, some_rows

_GAP = 10.0  # times as far from the median as the next value
_MOST_FAR, _FAR_SHARE = 1000, 0.05  # of the rows: more are a part of the data
_MOST_SLIPS = 5  # more far values may be a rare kind of row, such as large claims
_SAMPLED_ROWS, _FEW_LEVELS = 5000, 32
_TAIL = 20  # values inside a gap, which show how heavy the tail is
_CHANCE = 1e-3  # of taking a tail's gap, or a column's likeness, for more than it is
_NARROW_SHARE = 1 / 3  # of the rows: a level or a stretch with more explains little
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
        value = max(self.Y[rows[:1]][0], key=abs)
        others = ", ".join(map(str, rows[1:6].tolist())) + ", ..." * (len(rows) > 6)
        others = f", as in {len(rows) - 1:,} other rows ({others})" if others else ""
        return (
            f"y is {value:g} in row {rows[0]} (counted from 0), which lies far beyond the "
            f"rest{others}. It"
        )


def find_outliers(
    X: Any, Y: Array, weights: Array | None, n_levels: Mapping[int, int], dates: Sequence[int] = ()
) -> Outliers:
    """Y has a column for each target. `n_levels` names the columns of X that hold codes."""
    rows = np.arange(len(Y)) if weights is None else np.flatnonzero(weights)
    left_out, doubtful = np.empty(0, np.intp), np.empty(0, np.intp)
    for y in Y.T:
        if not len(far := rows[_beyond_a_gap(y[rows])]):
            continue
        distinct = _without_copies(X, Y, rows, far, n_levels, dates) if len(far) > 1 else far
        if _is_explained(X, rows, distinct, len(far) / len(rows), n_levels):
            continue
        values = np.unique(y[far])
        are_placeholders = all(_NINES.fullmatch(str(value)) for value in values.tolist())
        if len(values) == 1 and values[0] < 0:
            are_placeholders |= np.count_nonzero(y[rows] < 0) == len(far)
        if len(distinct) <= _MOST_SLIPS or are_placeholders:
            left_out = np.union1d(left_out, far)
        else:
            doubtful = np.union1d(doubtful, far)
    return Outliers(Y, left_out, doubtful)


def _without_copies(
    X: Any, Y: Array, rows: Array, far: Array, n_levels: Mapping[int, int], dates: Sequence[int]
) -> Array:
    """Of the far rows. The others are sampled by their y, which keeps copies together."""
    is_sampled = row_hashes(Y[rows]) % np.uint64(len(rows) // _SAMPLED_ROWS + 1) == 0
    some = np.union1d(rows[is_sampled][: 4 * _SAMPLED_ROWS], far)
    given = X[some], Y[some], np.arange(len(some))
    ids = find_ids(*given, dates, is_classification=False).columns
    copies = find_copies(
        *given, np.ones(len(some)), n_levels, ids, is_classification=False, merge_near=False
    )
    return np.intersect1d(
        far, some[copies.unrepeated() if copies.recur_by_nature else copies.first]
    )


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
        is_sparse_tail = np.count_nonzero(distances) < 2 * n_beyond[place] + 3
        if (place + 1) * gaps[place] > -np.log(_CHANCE) * usual and not is_sparse_tail:
            return np.flatnonzero(distances > np.exp(-logs[place] - gaps[place] / 2))
    return np.empty(0, np.intp)


def _is_explained(
    X: Any, rows: Array, far: Array, far_share: float, levels: Collection[int]
) -> bool:
    """Whether a flag marks the far rows, or most share a level or a stretch of a column."""
    own, usual = (as_dense(part[:, :_MOST_FAR]) for part in (X[far], some_rows(X, rows)))
    own, usual = (np.nan_to_num(part.astype(np.float64), nan=np.inf) for part in (own, usual))
    for column, (values, others) in enumerate(zip(own.T, usual.T, strict=True)):
        share = np.mean(others == values[0])
        is_marked = (values == values[0]).all() and share <= 2 * far_share + 1 / len(others)
        if is_marked and len(np.unique(others)) <= (_FEW_LEVELS if len(far) > 1 else 2):
            return True
        if len(far) <= 3:
            continue
        if column in levels:
            low = high = (found := np.unique(values, return_counts=True))[0][found[1].argmax()]
        else:
            low, high = np.sort(values)[[len(far) // 10, -1 - len(far) // 10]]
        share = (np.count_nonzero((low <= others) & (others <= high)) + 1) / (len(others) + 1)
        n_inside = np.count_nonzero((low <= values) & (values <= high))
        # The two rows that set the ends are inside by choice.
        chance = binom.sf(n_inside - 3, len(far) - 2, share)
        if share < _NARROW_SHARE and chance < _CHANCE / own.shape[1]:
            return True
    return False
