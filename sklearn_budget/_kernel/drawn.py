"""A sample that stands for dask's rows, where those are too many for their vectors to be fetched.

The kernel, its landmarks and the intervals are made from the sample, and boosting then passes over
all rows. A row's hash decides whether it is drawn and its fold, so copies always stay together.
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
_USUAL_ROWS, _FAR_ROWS = 20_000, 2000  # among which mistakes in y are looked for


def _distinct(is_drawn: Array, hashes: Array, y: Array, *vectors: Any) -> list[Array]:
    """Of one block's rows that are drawn: the first of each set of copies, with their weight."""
    weights, factors, rows = vectors
    places = np.flatnonzero(is_drawn)
    _, first, copy_of = np.unique(joined(hashes[places], row_hashes(y[places])), True, True)
    order = np.argsort(first)
    own, totals = places[first[order]], np.bincount(copy_of, weights[places], len(first))
    return [own + rows.start, hashes[own], y[own], totals[order], factors[own]]


def draw_sample(data: Observed, make_sample: Callable[[Observed], Sample]) -> Sample | None:
    """None if most rows are copies. Only the merging of all of them can then tell their number."""
    size = int(np.clip(_ENTRIES * len(data.y) // max(data.X.size, 1), *DRAWN_ROWS))
    hashes = data.X.stored(lambda block: row_hashes(block).view(np.float64), ())
    hashes = per_row(lambda part: part.view(np.uint64), hashes)
    weights = kept(data.weights * data.factors)
    strata = per_row(partial(_strata, data.labelled), data.y, weights)
    n_strata = int(strata.max()) + 1
    counts, totals = (class_totals(strata, own, n_strata) for own in (weights > 0, weights))
    chances = chances_by_stratum(counts, size)
    is_drawn = (hashes < per_row((2.0**64 * chances).take, strata)) & (weights > 0)
    vectors = is_drawn, hashes, data.y, data.weights, data.factors, row_range(weights)
    parts = zip(*by_part(_distinct, *vectors), strict=True)
    rows, keys, y, own, factors = map(np.concatenate, parts)
    labels = _strata(data.labelled, y, own)
    seen = np.bincount(labels, own * factors, n_strata)
    if not seen.all() or 2 * len(rows) < counts @ chances:
        return None
    factors = factors * (totals / seen)[labels]
    sample = make_sample(replace(data, X=data.X[rows], y=y, weights=own, factors=factors))
    if 2 * len(sample.rows) < counts @ chances:
        return None
    whole = Population(
        data.X,
        data.y,
        weights / totals.sum(),
        per_row(lambda part, mass: np.where(mass > 0, _folds(part), -1), hashes, weights),
        is_held_out=hashes % np.uint64(2 * N_FOLDS) == 0,
        times=float(counts.sum() / (counts @ chances)),
    )
    return replace(sample, folds=_folds(keys[sample.rows]), population=whole)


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
    """As `find_outliers`, from the rows that lie farthest out and an even sample of the others."""
    has_weight = weights > 0
    usual = np.unique(rows_reaching(has_weight, np.linspace(1, has_weight.sum(), _USUAL_ROWS)))
    found = by_part(partial(_farthest, np.median(Y[usual], axis=0)), Y, weights, row_range(Y))
    distances, rows = map(np.concatenate, zip(*found, strict=True))
    rows = np.union1d(usual, np.take_along_axis(rows, np.argsort(-distances, 0)[:_FAR_ROWS], 0))
    some = find_outliers(X[rows], Y[rows], weights[rows], {})
    return Outliers(Y, rows[some.left_out], rows[some.doubtful])
