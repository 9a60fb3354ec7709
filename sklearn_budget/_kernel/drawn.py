"""A sample that stands for dask's rows, where those are too many for their vectors to be fetched.

The kernel, its landmarks and the intervals are made from the sample, and boosting then passes over
all rows. A row's hash decides whether it is drawn and its fold, so that copies stay together.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._common.classes import class_totals
from .._design import Array, by_part, kept, per_row, row_range, rows_reaching
from .._table.hashing import joined, row_hashes
from .._table.outliers import Outliers, find_outliers
from .sample import N_FOLDS, Observed, Population, Sample, chances_by_stratum

#: Up to so many rows, the vectors are fetched, and the model is the one that memory would give.
MOST_FETCHED = 2**18
#: A sample has so many entries, but between these numbers of rows.
_ENTRIES, DRAWN_ROWS = 2**24, (2**15, 2**17)
_USUAL_ROWS, _FAR_ROWS = 20_000, 2000  # that show the frequent rows, and the mistakes in y
_FREQUENT = 3  # times among the usual rows


def _hashes(block: Any, y: Array) -> Array:
    return joined(row_hashes(block), row_hashes(y))


def _keys(frequent: Array, hashes: Array, rows: range) -> Array:
    """A row that makes up a share of the table is no accident, so each time it has another key."""
    numbers = np.arange(rows.start + 1, rows.stop + 1)[:, None]
    return np.where(np.isin(hashes, frequent), row_hashes(numbers), hashes)


def _distinct(is_drawn: Array, hashes: Array, weights: Array, *vectors: Any) -> list[Array]:
    """Of a block's drawn rows, each set of copies: its weight, and its first in each vector."""
    places = np.flatnonzero(is_drawn)
    _, first, copy_of = np.unique(hashes[places], True, True)
    order, totals = np.argsort(first), np.bincount(copy_of, weights[places], len(first))
    return [totals[order], *(np.asarray(vector)[places[first[order]]] for vector in vectors)]


def _spread_rows(weights: Array) -> Array:
    """Some rows that have weight, from all over the table."""
    has_weight = weights > 0
    marks = np.random.default_rng(0).integers(has_weight.sum(), size=_USUAL_ROWS) + 1
    return np.unique(rows_reaching(has_weight, marks))


def draw_sample(data: Observed, make_sample: Callable[[Observed], Sample]) -> Sample | None:
    """None if most rows are copies. Only the merging of all of them can then tell their number."""
    size = int(np.clip(_ENTRIES * len(data.y) // max(data.X.size, 1), *DRAWN_ROWS))
    hashes = per_row(partial(np.asarray, dtype=np.uint64), data.X.stored(_hashes, (), data.y))
    weights = kept(data.weights * data.factors)
    seen, times_seen = np.unique(hashes[_spread_rows(weights)], return_counts=True)
    keys = kept(per_row(partial(_keys, seen[times_seen >= _FREQUENT]), hashes, row_range(weights)))
    strata = per_row(partial(_strata, data.labelled), data.y, weights)
    n_strata = int(strata.max()) + 1
    counts, totals = (class_totals(strata, own, n_strata) for own in (weights > 0, weights))
    chances = chances_by_stratum(counts, size)
    is_drawn = (keys < per_row((2.0**64 * chances).take, strata)) & (weights > 0)
    folds = per_row(lambda part, mass: np.where(mass > 0, _folds(part), -1), keys, weights)
    vectors = is_drawn, hashes, data.weights, row_range(weights), data.y, data.factors, folds
    parts = zip(*by_part(_distinct, *vectors), strict=True)
    own, rows, y, factors, own_folds = map(np.concatenate, parts)
    labels = _strata(data.labelled, y, own)
    drawn_totals, expected = np.bincount(labels, own * factors, n_strata), counts @ chances
    if not drawn_totals.all() or 2 * len(rows) < expected:
        return None
    factors = factors * (totals / drawn_totals)[labels]
    sample = make_sample(replace(data, X=data.X[rows], y=y, weights=own, factors=factors))
    if 2 * len(sample.rows) < expected:
        return None
    whole = Population(
        data.X,
        per_row(partial(_tamed, y[0]), data.y, weights),
        weights / totals.sum(),
        folds,
        is_held_out=keys % np.uint64(2 * N_FOLDS) == 0,
        times=float(counts.sum() / expected),
    )
    return replace(sample, folds=own_folds[sample.rows], population=whole)


def _tamed(usual: Array, y: Array, weights: Array) -> Array:
    """A row without weight may have a wild y."""
    return np.where(weights[:, None] > 0, y, usual)


def _strata(labelled: bool, y: Array, weights: Array) -> Array:
    return np.where(labelled & (weights > 0), y[:, 0], 0).astype(np.intp)


def _folds(hashes: Array) -> Array:
    return (hashes % np.uint64(N_FOLDS)).astype(np.int8)


def _farthest(centre: Array, Y: Array, weights: Array, rows: range) -> tuple[Array, Array]:
    """For each target, a column of the greatest distances from its centre, and their rows."""
    distances = np.abs(Y - centre) * (weights[:, None] > 0)
    places = np.argpartition(-distances, min(_FAR_ROWS, len(Y) - 1), axis=0)[:_FAR_ROWS]
    return np.take_along_axis(distances, places, axis=0), places + rows.start


def outliers_among(X: Any, Y: Any, weights: Any) -> Outliers:
    """As `find_outliers`, from the rows that lie farthest out and a sample of the others."""
    usual = _spread_rows(weights)
    found = by_part(partial(_farthest, np.median(Y[usual], axis=0)), Y, weights, row_range(Y))
    distances, rows = map(np.concatenate, zip(*found, strict=True))
    rows = np.union1d(usual, np.take_along_axis(rows, np.argsort(-distances, 0)[:_FAR_ROWS], 0))
    some = find_outliers(X[rows], Y[rows], weights[rows], {})
    return Outliers(Y, rows[some.left_out], rows[some.doubtful])
