"""The rows that models are fitted on and judged by: each distinct row once, and no mistaken y."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from .._design import Array
from .._engine.splits import Splits
from .._table.copies import Copies, find_copies
from .._table.frames import Frame
from .._table.hashing import joined, row_hashes
from .._table.ids import Ids, find_ids, rows_for_pairs
from .._table.outliers import Outliers, find_outliers
from .._table.quantities import ignored
from .._table.reader import read_weighted
from .._table.recurrence import Recurrence, are_rare
from .._table.schema import Column
from .data import Training

_LARGE = 2_000_000  # entries of X: with more, a sample is searched first, and for exact copies only
_NOTABLE_SHARE = 0.01  # of the rows, that have a copy
_DIFFERING_SHARE = 0.1  # of what chance would give
_SKEW = 10  # times the usual count of a row
_SMALL, _MANY_ROWS = 1000, 200_000
_SAFE_POWER = 100  # of two: the squares of y's larger or smaller units may leave a float's range


@dataclass(frozen=True)
class DistinctRows:
    """`data` has the rows, with y in units of `y_unit`. `given` has all that came.

    `places` has each given row's place in `data`, or −1. Rows with the same X have the same number
    in `same_x`, if they are to share a fold. `recurring` are then the given rows that show what a
    row's copies say about it.
    """

    given: Training
    data: Training
    places: Array | None = None
    same_x: Array | None = None
    copies: Copies | None = None
    recurring: Array | None = None
    outliers: Outliers | None = None
    y_unit: float = 1.0

    def as_given(self, rows: Array) -> tuple[Array, Array]:
        """The given rows that these rows stand for, after the place among these of each."""
        if self.places is None:
            return np.arange(len(rows)), rows
        return self._given_by_row[rows].nonzero()

    @cached_property
    def _given_by_row(self) -> Any:
        assert self.places is not None
        kept = np.flatnonzero(self.places >= 0)
        return sparse.csr_array((kept + 1, (self.places[kept], kept)))


def distinct_rows(given: Training, declared: Collection[Any], *, merges: bool) -> DistinctRows:
    """With `merges`, copies become one weighted row. Otherwise they only share a fold.

    The `declared` columns are those whose type the user has given.
    """
    rows = np.arange(len(given.y)) if given.weights is None else np.flatnonzero(given.weights)
    X, Y, dates, outliers, unit = given.matrix, given.y[:, None], given.layout.dates, None, 1.0
    if given.classes is None:
        outliers = _outliers(given)
        rows = np.delete(rows, np.searchsorted(rows, outliers.left_out))
        unit = 1.0 if given.objective.is_corrected else _unit(given.y[rows])
    found_ids = find_ids(X, Y, rows, dates, is_classification=given.classes is not None)
    given, ids = _without_idle(given, found_ids, declared)
    rows, copies = _searched(given, rows, ids, has_ids=bool(found_ids.columns))
    found = DistinctRows(given, given, outliers=outliers, y_unit=unit)
    sets, same_x, times = np.arange(len(rows)), None, 1
    if copies is not None and copies.recur_by_nature and merges:
        rows, sets = rows[kept := copies.unrepeated()], np.arange(len(kept))
    elif copies is not None and not copies.recur_by_nature:
        # Where one X has several y, it may recur by nature, which a repeated table must not hide.
        recurring = rows[copies.unrepeated()] if copies.n_further_targets else rows
        found = replace(found, copies=copies, recurring=recurring)
        same_x = copies.x_hashes[copies.first][copies.places]
        if merges:
            sets, times = _apart_where_told(given, rows, copies.places), copies.times
    return _gathered(found, rows, sets, same_x, times, may_reorder=merges)


def _codes(data: Training) -> dict[int, int]:
    layout = data.layout
    return layout.categories | {column: len(texts) for column, texts in layout.texts.items()}


def _outliers(data: Training) -> Outliers:
    """A count is a mistake only if its rate is too, since either may be due to its exposure."""

    def among(y: Array) -> Outliers:
        return find_outliers(data.matrix, y[:, None], data.weights, _codes(data), data.layout.dates)

    found = among(data.observed[0])
    if data.counts is None or not len(found.left_out) + len(found.doubtful):
        return found
    rates = among(data.y)
    left_out = np.intersect1d(found.left_out, rates.left_out)
    return Outliers(found.Y, left_out, np.intersect1d(found.doubtful, rates.doubtful))


def _unit(y: Array) -> float:
    """A power of two, by which dividing is exact."""
    power = math.frexp(np.abs(y).max())[1]
    return math.ldexp(1, power - 1) if abs(power) > _SAFE_POWER else 1.0


def _copies(data: Training, rows: Array, ids: list[int]) -> Copies:
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    return find_copies(
        *(data.matrix, data.y[:, None], rows, weights, _codes(data), ids),
        is_classification=data.classes is not None,
        merge_near=data.matrix.size <= _LARGE,
    )


def _searched(
    data: Training, rows: Array, ids: list[int], *, has_ids: bool
) -> tuple[Array, Copies | None]:
    """The rows to go on with, and their copies. A large table's are first sought in a sample."""
    if has_ids or (data.matrix.size <= _LARGE and len(rows) <= _MANY_ROWS):
        return rows, _copies(data, rows, ids)
    some, n_pairs = rows_for_pairs(rows)
    sampled = find_copies(
        *(data.matrix[some], data.y[some, None], np.arange(len(some)), np.ones(len(some))),
        *(_codes(data), []),
        is_classification=data.classes is not None,
        merge_near=False,
    )
    if len(some) - len(sampled.first) <= _NOTABLE_SHARE * n_pairs:
        return rows, None
    is_natural = len(some) < len(rows) and sampled.recur_by_nature
    if len(rows) <= _MANY_ROWS:
        return rows, None if is_natural else _copies(data, rows, ids)
    hashes, y = row_hashes(data.matrix)[rows], data.y[rows]
    recurrence = Recurrence.of(hashes, y)
    sizes = recurrence.sizes
    if np.mean(sizes == 1) <= _NOTABLE_SHARE:  # the whole table may have been repeated
        return rows, None if is_natural and np.gcd.reduce(sizes) == 1 else _copies(data, rows, ids)
    # Common phrases in a text are far commoner than any copying would make them.
    is_skewed = np.quantile(sizes, 0.98) > _SKEW * np.median(sizes)
    if recurrence.shows_copies and (is_natural or is_skewed):
        is_repeat = pd.Index(joined(hashes, row_hashes(y[:, None]))).duplicated()
        return rows[~(is_repeat & are_rare(hashes))], None
    if (
        is_natural
        or is_skewed
        or (_often_differ(sampled, data.y[some]) and not recurrence.shows_copies)
    ):
        return rows, None
    return rows, _copies(data, rows, ids)


def _often_differ(copies: Copies, y: Array) -> bool:
    """Whether rows with the same X differ in y too often to be copies."""
    shuffled = row_hashes(np.random.default_rng(0).permutation(y)[:, None])
    by_chance = len(pd.unique(joined(copies.x_hashes, shuffled))) - len(pd.unique(copies.x_hashes))
    return copies.n_further_targets > _DIFFERING_SHARE * by_chance


def _without_idle(
    data: Training, ids: Ids, declared: Collection[Any]
) -> tuple[Training, list[int]]:
    """The data, and the ids that are left in its matrix."""
    if not ids.idle:
        return data, ids.columns
    if data.schema is None:
        matrix = data.matrix.copy()
        matrix.data[np.isin(matrix.indices, ids.idle)] = 0
        matrix.eliminate_zeros()
        return replace(data, matrix=matrix), ids.columns
    columns, sources = list(data.schema["columns"]), np.array(data.layout.sources)
    for source in set(sources[ids.idle].tolist()):
        name = columns[source]["name"]
        if name not in declared and source not in declared and source not in data.monotone:
            columns[source] = cast(Column, {"name": name} | ignored("id"))
    schema = data.schema | {"columns": columns}
    matrix, layout = read_weighted(Frame(data.given), schema, data.weights)
    left = np.flatnonzero(np.isin(layout.sources, sources[ids.columns])).tolist()
    return replace(data, matrix=matrix, layout=layout, schema=schema), left


def _apart_where_told(data: Training, rows: Array, sets: Array) -> Array:
    """Copies stay apart if the user's groups or splits part them."""
    if data.groups is None and data.splits is None:
        return sets
    keys = row_hashes(sets[:, None])
    if data.groups is not None:
        keys = joined(keys, row_hashes(data.groups[rows, None]))
    for sides in data.splits.listed() if data.splits else []:
        for side in sides:
            keys = joined(keys, np.bincount(side, minlength=len(data.y))[rows].astype(np.uint64))
    return pd.factorize(keys)[0]


def _gathered(
    found: DistinctRows,
    rows: Array,
    sets: Array,
    same_x: Array | None,
    times: int,
    *,
    may_reorder: bool,
) -> DistinctRows:
    """One row for each of the `sets`, which are numbered in order of first appearance."""
    given = found.given
    first = np.flatnonzero(np.diff(np.maximum.accumulate(sets), prepend=-1))
    weights = None if given.weights is None else given.weights[rows]
    if len(first) < len(rows):
        weights = np.bincount(sets, weights) / times
        weights = None if given.weights is None and not np.ptp(weights) else weights
    runs_forward = given.splits is not None and given.splits.run_forward
    if may_reorder and weights is not None and len(first) <= _SMALL and not runs_forward:
        # In an order that their values decide, weighted and repeated rows give the same model.
        order = np.lexsort((given.y[rows[first]], row_hashes(given.matrix[rows[first]])))
        first, weights, sets = first[order], weights[order], np.argsort(order)[sets]
    if same_x is not None:
        same_x = pd.factorize(same_x[first])[0]
        found = replace(found, same_x=same_x if same_x.max() + 1 < len(first) else None)
    data, kept = (
        replace(given, y=given.y / found.y_unit) if found.y_unit != 1 else given,
        rows[first],
    )
    if len(kept) < 2 or np.array_equal(kept, np.arange(len(given.y))):
        return replace(found, data=data, same_x=None if len(kept) < 2 else found.same_x)
    places = np.full(len(given.y), -1)
    places[rows] = sets
    data = replace(
        data,
        matrix=given.matrix[kept],
        y=data.y[kept],
        weights=weights,
        groups=None
        if given.groups is None
        else np.unique(given.groups[kept], return_inverse=True)[1],
        splits=given.splits and _renumbered(given.splits, kept, len(given.y)),
    )
    return replace(found, data=data, places=places)


def _renumbered(splits: Splits, kept: Array, n_given: int) -> Splits:
    places = np.full(n_given, -1)
    places[kept] = np.arange(len(kept))
    sides = ([np.sort(at[at >= 0]) for at in (places[a], places[b])] for a, b in splits.listed())
    if not (pairs := [(train, test) for train, test in sides if len(train) and len(test)]):
        raise ValueError("No split of cv has rows of positive sample_weight on both of its sides.")
    return Splits(len(kept), pairs)
