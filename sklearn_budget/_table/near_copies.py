"""Finding the rows that only rounding keeps apart."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .._design import Array, by_row, like
from .spreads import Columns, with_short_tails

# With more rows than this, a fit is too far from interpolation for a near copy to mislead it.
MOST_COMPARED = 20_000
_DIRECTIONS, _NEIGHBOURS = 4, 6
_BY_CHANCE = 1e-3  # the share of independent rows that may be taken for near copies
_NEAREST_GAP = 0.05  # of the distance to the next row, and of a column's spread


def near_copies(
    X: Any, rows: Array, y: Array, columns: Columns, *, is_classification: bool
) -> Array:
    """A number for each of these distinct rows, which is the same for near copies.

    Rows are near copies if they are far closer to each other, in X and y together, than to any
    other row. That is what a trip through single precision or a rounded file leaves.
    """
    n, varying = len(rows), np.count_nonzero(columns.scales)
    if not (_NEIGHBOURS < n <= MOST_COMPARED and varying):
        return np.arange(n)
    directions = np.random.default_rng(0).standard_normal((X.shape[1], _DIRECTIONS))
    directions /= np.sqrt(varying * _DIRECTIONS)

    def project(tile: Any) -> Any:
        standard = with_short_tails(columns.standardise(tile), np.ones(tile.shape[1]))
        return standard @ like(directions, standard)

    spreads = 1e-9 if is_classification else np.abs(y - np.median(y, axis=0)).mean(axis=0) + 1e-300
    points = np.column_stack([by_row(project, X)[rows], (y / spreads)[:, :_DIRECTIONS]])
    points = np.clip(np.nan_to_num(points), -1e100, 1e100)
    distances, neighbours = KDTree(points).query(points, _NEIGHBOURS)
    gap = min(_BY_CHANCE ** (1 / (varying + (not is_classification))), _NEAREST_GAP)
    before_a_gap = distances[:, :-1] < gap * np.minimum(distances[:, 1:], 1)
    row, place = np.nonzero(np.cumsum(before_a_gap[:, ::-1], axis=1)[:, ::-1])
    links = sparse.coo_array((np.ones(len(row)), (row, neighbours[row, place])), shape=(n, n))
    return connected_components(links, directed=False)[1]
