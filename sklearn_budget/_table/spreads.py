"""A centre and a spread for each column, which follow it when it is shifted or rescaled."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array, cast, like, namespace, on_device, over_tiles

_SAMPLED_ENTRIES = 500_000
_SPREAD_QUANTILE = 0.8


def as_dense(X: Any) -> Array:
    return X.toarray() if sparse.issparse(X) else X if on_device(X) else np.asarray(X)


def filled(X: Any, values: Array) -> Any:
    """X in double precision, with each gap replaced by its column's value."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.float64, copy=True)
        gaps = np.isnan(X.data)
        X.data[gaps] = values[X.indices[gaps]]
        return X
    X, xp = cast(X, np.float64), namespace(X)
    return xp.where(gaps, like(values, X), X) if (gaps := xp.isnan(X)).any() else X


def standardised(X: Any, centres: Array, scales: Array) -> Any:
    """``(X − centres)·scales`` in double precision. Sparse X stays sparse."""
    if not sparse.issparse(X):
        return (cast(X, np.float64) - like(centres, X)) * like(scales, X)
    Z = sparse.csr_array(X, dtype=np.float64, copy=True)
    if centres.any():  # only in columns that are at least half full
        Z = Z - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centres[None])
    Z.data *= scales[Z.indices]
    return Z


def with_short_tails(Z: Any, bends: Array) -> Any:
    """In place, make each column logarithmic beyond its bend, so that outliers have neighbours."""
    values, limits = (Z.data, bends[Z.indices]) if sparse.issparse(Z) else (Z, like(bends, Z))
    if (far := abs(values) > limits).any():
        xp = namespace(values)
        beyond, limits = values[far], xp.broadcast_to(limits, far.shape)[far]
        values[far] = xp.sign(beyond) * limits * (1 + xp.log(abs(beyond) / limits))
    return Z


@dataclass(frozen=True)
class Columns:
    """Medians, and one over the typical distance from them of the entries that differ.

    Unlike a standard deviation, that spread ignores outliers and does not magnify a rare level.
    A constant column has a scale of 0. `gapped` lists the columns in which gaps were seen, and
    `n_levels` says how many codes each categorical column has.
    """

    centres: Array
    scales: Array
    gapped: Array
    n_levels: Mapping[int, int]

    def standardise(self, X: Any) -> Any:
        return standardised(filled(X, self.centres), self.centres, self.scales)


def some_rows(X: Any, rows: Array) -> Any:
    """Enough of these rows to describe the columns by, fetched in double precision."""
    wanted = max(2000, _SAMPLED_ENTRIES * X.shape[0] // max(X.size, 1))
    return X[rows[:: -(-len(rows) // wanted)]].astype(np.float64)


def describe_columns(X: Any, rows: Array, n_levels: Mapping[int, int]) -> Columns:
    d, some = X.shape[1], some_rows(X, rows)
    if sparse.issparse(some):
        gaps = np.bincount(some.indices[np.isnan(some.data)], minlength=d)
        full = 2 * np.bincount(some.indices, minlength=d) >= some.shape[0]
    else:
        gaps, full = np.isnan(some).sum(axis=0), np.ones(d, dtype=bool)
    centres, known = np.zeros(d), full & (gaps < some.shape[0])
    centres[known] = (np.nanmedian if gaps.any() else np.median)(as_dense(some[:, known]), axis=0)
    spreads = _upper_quantiles(abs(standardised(filled(some, centres), centres, np.ones(d))))
    if some.shape[0] < len(rows) and (unseen := np.flatnonzero(spreads == 0)).size:
        low, high = _ranges(X, rows, unseen, centres)
        spreads[unseen] = np.maximum(high - centres[unseen], centres[unseen] - low)
    gapped = np.flatnonzero((gaps > 0) & (gaps < some.shape[0]))
    return Columns(centres, _reciprocal(spreads), gapped, n_levels)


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


def _ends(columns: Array, medians: Array, tile: Any, counted: Array) -> Any:
    if not counted.any():
        return None
    part = filled(tile[counted][:, like(columns, tile)], medians[columns])
    xp = namespace(part)
    return xp.stack([as_dense(end(part, axis=0)).reshape(-1) for end in (xp.min, xp.max)])


def _ranges(X: Any, rows: Array, columns: Array, medians: Array) -> tuple[Array, Array]:
    """The least and greatest value of each of these columns, in these rows."""
    counted = np.bincount(rows, minlength=X.shape[0]) > 0
    found = over_tiles(partial(_ends, columns, medians), X, counted)
    ends = np.vstack([pair for pair in found if pair is not None])
    return ends.min(axis=0), ends.max(axis=0)


def column_ranges(X: Any, rows: Array, medians: Array) -> tuple[Array, Array]:
    return _ranges(X, rows, np.arange(X.shape[1]), medians)


def unit_interval(X: Any, rows: Array, medians: Array) -> tuple[Array, Array]:
    """The centres and scales that take each column's range to [0, 1]."""
    low, high = column_ranges(X, rows, medians)
    return low, _reciprocal(high - low)


def _reciprocal(spreads: Array) -> Array:
    return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)
