"""The training rows as boosting sees them: each distinct row once, with its weight.

Merging copies is what makes a weight equal to repeated rows. It also keeps a row's copy from
vouching for it, which would make noise look like signal to every stopping rule.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._design import Array, by_row, fetched, kept
from .._table.copies import find_copies
from .._table.ids import Ids, find_ids
from .._table.spreads import Columns, describe_columns
from .._table.timeline import least_forecast

N_FOLDS = 5  # on which effects are cross-fitted, and the kernel is tuned
_VALIDATION_ROWS = 1500  # default splits are added until they hold out this many
_ROWS_A_CLASS = 30  # that thinning leaves, if the class has them


class Split(NamedTuple):
    """Each distinct row's weight on the two sides."""

    train: Array
    test: Array


@dataclass(frozen=True)
class Observed:
    """What `fit` was given, once checked.

    `y` has a column for each target, or one of labels counted from 0. `weights` are counts, and
    `factors` weigh a row without counting it. `n_levels` says how many codes each categorical
    column has, and `dates` lists the columns of dates.
    """

    X: Any
    y: Array
    weights: Array
    factors: Array
    splits: Sequence[tuple[Array, Array]]
    n_levels: Mapping[int, int]
    labelled: bool
    dates: Sequence[int] = ()

    @property
    def least(self) -> Array:
        """That a forecast of each output may be."""
        return np.array(-np.inf) if self.labelled else least_forecast(self.y)

    @property
    def n_outputs(self) -> int:
        """Of the model: one for each target or class, except that two classes need only one."""
        n_classes = int(self.y.max()) + 1 if self.labelled else 0
        return n_classes if n_classes > 2 else self.y.shape[1]

    def fetched(self) -> Self:
        """With every row vector in this process."""
        return replace(self, **{name: fetched(value) for name, value in vars(self).items()})

    def counted(self) -> Self:
        """Without the rows of no weight, and without splits."""
        rows = slice(None) if (has_weight := self.weights * self.factors > 0).all() else has_weight
        X, y, weights, factors = (a[rows] for a in (self.X, self.y, self.weights, self.factors))
        return replace(self, X=X, y=y, weights=weights, factors=factors, splits=[])

    def thinned(self, size: int) -> Self:
        """About so many of the rows, fetched into memory."""
        counted = np.flatnonzero(self.weights * self.factors)
        if len(counted) <= size:
            return self
        strata = self.y[counted, 0].astype(np.intp) * self.labelled
        if self.splits:  # one of which must keep rows on both of its sides
            strata = 2 * strata + np.isin(counted, self.splits[-1][1])
        places, stands_for = thin(strata, size)
        rows, numbers = counted[places], np.full(len(self.y), -1)
        numbers[rows] = np.arange(len(rows))

        def left(side: Array) -> Array:
            return (found := numbers[side])[found >= 0]

        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weights=self.weights[rows],
            factors=self.factors[rows] * stands_for,
            splits=[(left(train), left(test)) for train, test in self.splits],
        )


def chances_by_stratum(totals: Array, size: int) -> Array:
    """Of a row's being drawn, if about `size` are to be, with some of every stratum."""
    least = min(_ROWS_A_CLASS, size // (2 * len(totals)) + 1)
    return np.clip(least / np.maximum(totals, 1), size / totals.sum(), 1)


def thin(strata: Array, size: int) -> tuple[Array, Array]:
    """About `size` random places, with some of every stratum, and how many each stands for."""
    totals = np.bincount(strata)
    chances = chances_by_stratum(totals, size)[strata]
    drawn = np.random.default_rng(0).random(len(strata)) < chances
    places = np.flatnonzero(drawn)
    missed = np.flatnonzero((totals > 0) & (np.bincount(strata[places], None, len(totals)) == 0))
    places = np.union1d(places, np.array([np.argmax(strata == s) for s in missed], np.intp))
    return places, 1 / chances[places]


def _dealt(n: int, n_folds: int, rng: np.random.Generator) -> Array:
    """A fold for each row, such that every `n_folds` rows in turn have one of each."""
    hands = np.tile(np.arange(n_folds, dtype=np.int8), (n // n_folds + 1, 1))
    return rng.permuted(hands, axis=1).ravel()[:n]


@dataclass(frozen=True)
class Population:
    """All of dask's rows, which are so many `times` as many as those of the sample.

    Its vectors stay with the blocks. `weights` sum to 1, and a row without any has the fold −1.
    """

    X: Any
    y: Array
    weights: Array
    folds: Array
    is_held_out: Array
    times: float

    def validation_splits(self) -> list[Split]:
        test = kept(self.weights * self.is_held_out)
        return _usable([Split(self.weights - test, test)]) or [Split(self.weights, self.weights)]


@dataclass(frozen=True)
class Sample:
    """`weights` sum to 1. `counts` are the independent observations that each row stands for.

    `splits` are the user's own. `folds` follow them where they can, and are otherwise stratified.
    If the rows were drawn from a `population`, that is what boosting fits.
    """

    X: Any
    rows: Array
    y: Array
    strata: Array
    weights: Array
    counts: Array
    columns: Columns
    splits: list[Split]
    folds: Array
    labelled: bool
    population: Population | None = None

    @property
    def trained(self) -> "Sample | Population":
        """The rows over which boosting passes."""
        return self.population or self

    @property
    def times(self) -> float:
        """How many of those there are for each of these."""
        return 1.0 if self.population is None else self.population.times

    @property
    def n_trained(self) -> int:
        """How many distinct rows boosting passes over. For a population, it is an estimate."""
        return round(len(self.rows) * self.times)

    @cached_property
    def observation_weights(self) -> Array:
        """For each row, the share that one of its observations has in the fit."""
        return self.weights / self.counts / self.times

    @cached_property
    def size(self) -> float:
        """The number of equally weighted observations that would be as informative."""
        return float(self.times / np.sum(self.weights**2 / self.counts))

    def fold_shares(self) -> Array:
        """The share of each row's observations in each fold.

        A row's first observation is in the row's own fold, its second in the next, and so on.
        """
        counts = self.counts[:, None]
        turn = (np.arange(N_FOLDS) - self.folds[:, None]) % N_FOLDS
        if self.splits:
            return (turn == 0).astype(np.float32)
        return ((counts - turn + N_FOLDS - 1) // N_FOLDS / counts).astype(np.float32)

    def validation_splits(self) -> list[Split]:
        """The user's splits, or else stratified folds, of which a large sample needs only some."""
        if self.splits:
            return self.splits
        n, rng = len(self.rows), np.random.default_rng(0)
        n_folds = N_FOLDS if n < 10 * _VALIDATION_ROWS else 2 * N_FOLDS
        # Each lies within a fold, so that no effect has seen the rows that it is validated on.
        dealt = self.folds + N_FOLDS * (np.arange(n) // N_FOLDS % (n_folds // N_FOLDS))
        splits, left = [], self.counts - 1
        for fold in range(min(n_folds, -(-_VALIDATION_ROWS * n_folds // n))):
            drawn = rng.binomial(left, 1 / (n_folds - fold))
            share, left = ((dealt == fold) + drawn) / self.counts, left - drawn
            splits.append(Split(self.weights * (1 - share), self.weights * share))
        return _usable(splits) or [Split(self.weights, self.weights)]

    def thinned(self, size: int) -> tuple[Self, Array]:
        """About so many of the rows, and their places in this sample."""
        if len(self.rows) <= size:
            return self, np.arange(len(self.rows))
        strata = 2 * self.strata + (self.splits[-1].test > 0) if self.splits else self.strata
        places, stands_for = thin(strata, size)
        return self.at(places, stands_for), places

    def at(self, places: Array, stands_for: Array) -> Self:
        """These rows alone, with weights multiplied by `stands_for` and summing to 1 again."""
        factors = stands_for / (stands_for @ self.weights[places])
        splits = [Split(*(factors * side[places] for side in split)) for split in self.splits]
        parts = {n: getattr(self, n)[places] for n in ("rows", "y", "strata", "counts", "folds")}
        weights = factors * self.weights[places]
        return replace(self, weights=weights, splits=_usable(splits), population=None, **parts)

    def fetched(self, places: Array) -> Self:
        """These rows alone, with their part of X in memory."""
        some = self.at(places, np.ones(len(places)))
        return replace(some, X=self.X[some.rows], rows=np.arange(len(places)))


def _usable(splits: list[Split]) -> list[Split]:
    return [split for split in splits if split.train.any() and split.test.any()]


def make_sample(data: Observed, *, reorder: bool, merge_near: bool, heed_ids: bool) -> Sample:
    """Merge copies, which may differ in rounding with `merge_near`, and in ids with `heed_ids`.

    With `reorder`, rows are sorted by a key that no shift or scale of a column changes, so that
    whatever is drawn from them does not depend on the order in which they came.
    """
    X, y, weights = data.X, data.y, data.weights
    counted = np.flatnonzero(weights * data.factors)
    ids = (
        find_ids(X, y, counted, data.dates, is_classification=data.labelled) if heed_ids else Ids()
    )
    copies = find_copies(
        *(X, y, counted, weights[counted], data.n_levels, ids.columns),
        is_classification=data.labelled,
        merge_near=merge_near,
    )
    rows = counted[copies.first]
    columns = describe_columns(X, rows, data.n_levels)
    columns.scales[ids.idle] = 0
    strata = y[rows, 0].astype(np.intp) if data.labelled else np.zeros(len(rows), np.intp)
    keys = (y[rows, 0], _remoteness(X, rows, columns), strata) if reorder else (strata,)
    order = np.lexsort(keys)
    rows, counts = rows[order], copies.observations[order]

    def total(per_row: Array) -> Array:
        return np.bincount(copies.places, per_row[counted])[order]

    weights = weights * data.factors
    mass = total(weights).sum()
    splits = _usable(
        [
            Split(*(total(weights * np.bincount(side, minlength=len(y))) / mass for side in split))
            for split in data.splits
        ]
    )
    if data.splits and not splits:
        raise ValueError("No split of cv has rows of positive weight on both of its sides.")
    folds = _dealt(len(rows), N_FOLDS, np.random.default_rng(0))
    # A row's fold shifts its point. Rows that recur in every fold and differ only in y must share
    # one, or a narrow kernel would tell them apart, and validation would reward that.
    recurring = np.flatnonzero(counts >= N_FOLDS)
    _, first, same_x = np.unique(copies.x_hashes[copies.first][order][recurring], True, True)
    folds[recurring] = folds[recurring[first]][same_x]
    for number, split in enumerate(splits):
        folds[split.test > 0] = number % N_FOLDS
    weights, strata = total(weights) / mass, strata[order]
    return Sample(X, rows, y[rows], strata, weights, counts, columns, splits, folds, data.labelled)


def _remoteness(X: Any, rows: Array, columns: Columns) -> Array:
    """A distance from the centre, rounded so that a tie stays one when the units change."""
    uneven = columns.scales * np.random.default_rng(0).uniform(1, 2, X.shape[1])
    columns = replace(columns, scales=uneven)
    distances = by_row(lambda tile: abs(columns.standardise(tile)).sum(axis=1), X)
    return np.log1p(distances[rows]).astype(np.float32)
