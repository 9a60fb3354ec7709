"""A centre and a spread for each column, which follow it when it is shifted or rescaled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array, spans

_SAMPLED_ENTRIES = 2_000_000
_SPREAD_QUANTILE = 0.8


def row_tiles(X: Any, n_rows: int) -> list[slice]:
    """Slices of about a million stored entries of X."""
    return list(spans(0, n_rows, max(1, 2**20 * X.shape[0] // max(X.size, 1))))


def as_dense(X: Any) -> Array:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def standardised(X: Any, centres: Array, scales: Array) -> Any:
    """``(X − centres)·scales`` in double precision. Sparse X stays sparse."""
    if not sparse.issparse(X):
        return (X - centres) * scales
    Z = sparse.csr_array(X, dtype=np.float64, copy=True)
    if centres.any():  # only in columns that are at least half full
        Z = Z - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centres[None])
    Z.data *= scales[Z.indices]
    return Z


def with_short_tails(Z: Any, bends: Array) -> Any:
    """In place, make each column logarithmic beyond its bend, so that outliers have neighbours."""
    values, limits = (Z.data, bends[Z.indices]) if sparse.issparse(Z) else (Z, bends)
    if (far := np.abs(values) > limits).any():
        beyond, limits = values[far], np.broadcast_to(limits, far.shape)[far]
        values[far] = np.sign(beyond) * limits * (1 + np.log(np.abs(beyond) / limits))
    return Z


@dataclass(frozen=True)
class Columns:
    """Medians, and one over the typical distance from them of the entries that differ.

    Unlike a standard deviation, that spread ignores outliers and does not magnify a rare level.
    A constant column has a scale of 0.
    """

    centres: Array
    scales: Array


def describe_columns(X: Any, rows: Array) -> Columns:
    wanted = max(2000, _SAMPLED_ENTRIES * X.shape[0] // max(X.size, 1))
    some = X[rows[:: -(-len(rows) // wanted)]].astype(np.float64)
    centres, full = np.zeros(X.shape[1]), np.ones(X.shape[1], dtype=bool)
    if sparse.issparse(X):
        full = 2 * np.bincount(some.indices, minlength=X.shape[1]) >= some.shape[0]
    centres[full] = np.median(as_dense(some[:, full]), axis=0)
    spreads = _upper_quantiles(abs(standardised(some, centres, np.ones(X.shape[1]))))
    if some.shape[0] < len(rows) and (unseen := np.flatnonzero(spreads == 0)).size:
        for tile in row_tiles(X, len(rows)):
            rest = standardised(X[rows[tile]][:, unseen], centres[unseen], np.ones(len(unseen)))
            spreads[unseen] = np.maximum(spreads[unseen], as_dense(abs(rest).max(axis=0)).ravel())
    return Columns(centres, _reciprocal(spreads))


def _upper_quantiles(distances: Any) -> Array:
    """Of the entries of each column that are not zero."""
    if sparse.issparse(distances):
        listed = distances.tocoo()
        listed.eliminate_zeros()
        counts = np.bincount(listed.col, minlength=listed.shape[1])
        ordered = np.append(listed.data[np.lexsort((listed.data, listed.col))], 0)
        ends = np.cumsum(counts)
    else:
        counts, ordered = np.count_nonzero(distances, axis=0), np.sort(distances.T).ravel()
        ends = len(distances) * np.arange(1, len(counts) + 1)
    return np.where(
        counts > 0, ordered[ends - 1 - (counts * (1 - _SPREAD_QUANTILE)).astype(int)], 0
    )


def unit_interval(X: Any, rows: Array) -> Columns:
    """The centres and scales that take each column's range to [0, 1]."""
    tiles = (as_dense(X[rows[tile]]) for tile in spans(0, len(rows), 2**20 // X.shape[1] + 1))
    ends = np.vstack([(tile.min(axis=0), tile.max(axis=0)) for tile in tiles]).astype(np.float64)
    return Columns(ends.min(axis=0), _reciprocal(np.ptp(ends, axis=0)))


def _reciprocal(spreads: Array) -> Array:
    return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)


def entry_variance(X: Any, rows: Array, weights: Array) -> float:
    """The variance of all entries together, on which ``gamma="scale"`` is based."""
    d, tiles = X.shape[1], row_tiles(X, len(rows))
    mean = sum((weights[tile] @ X[rows[tile]]).sum() for tile in tiles) / d
    total = 0.0
    for tile in tiles:
        part = X[rows[tile]].astype(np.float64)
        if sparse.issparse(part):
            part.data = (part.data - mean) ** 2
            total += weights[tile] @ (part @ np.ones(d) + (d - np.diff(part.indptr)) * mean**2)
        else:
            total += weights[tile] @ np.square(part - mean).sum(axis=1)
    return float(total / d)
