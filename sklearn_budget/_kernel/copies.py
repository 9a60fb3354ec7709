"""Finding the rows that are copies of one another, exactly or to within rounding."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .._design import Array, by_row, cast, like, namespace
from .columns import Columns, with_short_tails

_FEW_LEVELS = 32
# With more rows than this, a fit is too far from interpolation for a near copy to mislead it.
_MOST_COMPARED = 20_000
_DIRECTIONS, _NEIGHBOURS = 4, 6
_BY_CHANCE = 1e-3  # the share of independent rows that may be taken for near copies
_NEAREST_GAP = 0.05  # of the distance to the next row, and of a column's spread


def row_hashes(X: Any) -> Array:
    """64 bits for each row, which are the same only for equal rows."""
    odd = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1

    def scrambled(values: Any, multipliers: Array) -> Any:
        # Adding 0 turns -0 into 0. NaN has many forms, so infinity stands for all of them.
        xp, values = namespace(values), cast(values, np.float64) + 0.0
        values[xp.isnan(values)] = np.inf
        bits = values.view(xp.int64)  # signed, since not every array library has unsigned sums
        for _ in range(2):
            bits ^= (bits >> 32) & 0xFFFFFFFF
            bits *= like(multipliers.view(np.int64), bits)
        return bits ^ ((bits >> 32) & 0xFFFFFFFF)

    def of(tile: Any) -> Any:
        if not sparse.issparse(tile):
            return scrambled(tile, odd).sum(axis=1)
        running = np.zeros(tile.nnz + 1, np.int64)
        np.cumsum(scrambled(tile.data, odd[tile.indices]), out=running[1:])
        return np.diff(running[tile.indptr])

    return by_row(of, X).view(np.uint64)


def near_copies(X: Any, rows: Array, y: Array, columns: Columns, *, labelled: bool) -> Array:
    """A number for each of these distinct rows, which is the same for near copies.

    Rows are near copies if they are far closer to each other, in X and y together, than to any
    other row. That is what a trip through single precision or a rounded file leaves.
    """
    n, varying = len(rows), np.count_nonzero(columns.scales)
    if not (_NEIGHBOURS < n <= _MOST_COMPARED and varying):
        return np.arange(n)
    directions = np.random.default_rng(0).standard_normal((X.shape[1], _DIRECTIONS))
    directions /= np.sqrt(varying * _DIRECTIONS)

    def project(tile: Any) -> Any:
        standard = with_short_tails(columns.standardise(tile), np.ones(tile.shape[1]))
        return standard @ like(directions, standard)

    spreads = 1e-9 if labelled else np.abs(y - np.median(y, axis=0)).mean(axis=0) + 1e-300
    points = np.column_stack([by_row(project, X)[rows], (y / spreads)[:, :_DIRECTIONS]])
    points = np.clip(np.nan_to_num(points), -1e100, 1e100)
    distances, neighbours = KDTree(points).query(points, _NEIGHBOURS)
    gap = min(_BY_CHANCE ** (1 / (varying + (not labelled))), _NEAREST_GAP)
    before_a_gap = distances[:, :-1] < gap * np.minimum(distances[:, 1:], 1)
    row, place = np.nonzero(np.cumsum(before_a_gap[:, ::-1], axis=1)[:, ::-1])
    links = sparse.coo_array((np.ones(len(row)), (row, neighbours[row, place])), shape=(n, n))
    return connected_components(links, directed=False)[1]


def recur_by_nature(X: Any, rows: Array, hashes: Array, counts: Array) -> bool:
    """Whether equal rows are separate observations, as they are where X takes few values.

    The signs are that one X often has several y, or that columns of few levels recur many times.
    """
    _, place, outcomes = np.unique(hashes, return_inverse=True, return_counts=True)
    if counts[outcomes[place] > 1].sum() > 0.2 * counts.sum():
        return True
    if counts.mean() < 6:
        return False
    some = sparse.csc_array(X[rows[:: len(rows) // 1000 + 1]])
    return all(len(np.unique(v)) <= _FEW_LEVELS for v in np.split(some.data, some.indptr[1:-1]))
