"""Rows with a number beyond the training range.

One far number takes its row away from every landmark, and a kernel of distance then predicts the
intercept, whatever the other columns hold. So such a row goes only as far past the range as keeps
it about as near to the landmarks as it would be at the edge.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array, by_row, cast, like, namespace
from .._table.spreads import column_ranges, some_rows
from .sample import Sample
from .transform import NARROW

_NEARNESS = 0.98  # of the row's mean kernel with the landmarks, over what that is at the edge
_SHARES = 4.0 ** -np.arange(4)  # of the way past the range, that are tried in turn


def training_ranges(sample: Sample, landmarks: Any) -> Array:
    """Each column's least and greatest value. Of a wide table, some of the rows must do."""
    X, medians = sample.X, sample.columns.centres
    if X.shape[1] <= NARROW:
        ranges = np.array(column_ranges(X, sample.rows, medians))
    else:
        parts = some_rows(X, sample.rows), landmarks
        ends = np.vstack([column_ranges(part, np.arange(part.shape[0]), medians) for part in parts])
        ranges = np.array([ends.min(axis=0), ends.max(axis=0)])
    ranges[:, list(sample.columns.n_levels)] = [[-np.inf], [np.inf]]
    return ranges


def _are_outside(ranges: Array, tile: Any) -> Any:
    if sparse.issparse(tile):
        return np.diff((tile - _clipped(tile, ranges)).tocsr().indptr) > 0
    low, high = (like(end, tile := cast(tile, np.float64)) for end in ranges)
    return namespace(tile).any((tile < low) | (tile > high), axis=1)


def _clipped(rows: Any, ranges: Array) -> Any:
    if not sparse.issparse(rows):
        return np.clip(rows, *ranges)
    rows = sparse.csr_array(rows, dtype=np.float64, copy=True)
    rows.data = np.clip(rows.data, *ranges[:, rows.indices])
    return rows


def within_reach(
    model: Callable[[Any], Array], nearness: Callable[[Any], Array], ranges: Array, X: Any
) -> Array:
    """`nearness` gives each row's mean kernel with some landmarks, as a column."""
    outputs = model(X)
    if not len(rows := np.flatnonzero(by_row(partial(_are_outside, ranges), X))):
        return outputs
    far = X[rows].astype(np.float64)
    edge = _clipped(far, ranges)
    least, shares = _NEARNESS * nearness(edge)[:, 0], np.zeros(len(rows))
    waiting = np.arange(len(rows))
    for share in _SHARES.tolist():
        moved = edge[waiting] + share * (far[waiting] - edge[waiting])
        is_near = nearness(moved)[:, 0] >= least[waiting]
        shares[waiting[is_near]] = share
        if not len(waiting := waiting[~is_near]):
            break
    if len(held := np.flatnonzero(shares < 1)):
        excess = sparse.diags_array(shares[held]) @ (far[held] - edge[held])
        outputs[rows[held]] = model(edge[held] + excess)
    return outputs
