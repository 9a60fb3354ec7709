"""The training rows as boosting sees them: each distinct row once, with its weight.

Merging copies is what makes a weight equal to repeated rows. It also keeps a row's copy from
vouching for it, which would make noise look like signal to every stopping rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._design import Array, by_row, cast, like, namespace
from .columns import Columns, describe_columns, standardised

_VALIDATION_ROWS = 1500  # default folds are added until they hold out this many
_FEW_LEVELS = 32


class Split(NamedTuple):
    """Each distinct row's weight on the two sides."""

    train: Array
    test: Array


@dataclass(frozen=True)
class Sample:
    """`weights` sum to 1. `counts` are the independent observations that each row stands for."""

    X: Any
    rows: Array
    y: Array
    strata: Array
    weights: Array
    counts: Array
    columns: Columns
    splits: list[Split]

    @property
    def size(self) -> float:
        """The number of equally weighted observations that would be as informative."""
        return float(1 / np.sum(self.weights**2 / self.counts))

    def folds(self) -> list[Split]:
        """The user's splits, or else stratified folds, of which a large sample needs only some."""
        if self.splits:
            return self.splits
        n, rng = len(self.rows), np.random.default_rng(0)
        n_folds = 5 if n < 10 * _VALIDATION_ROWS else 10
        dealt = rng.permuted(np.tile(np.arange(n_folds), (n // n_folds + 1, 1)), axis=1).ravel()[:n]
        folds, left = [], self.counts - 1
        for fold in range(min(n_folds, n, -(-_VALIDATION_ROWS * n_folds // n))):
            drawn = rng.binomial(left, 1 / (n_folds - fold))
            share, left = ((dealt == fold) + drawn) / self.counts, left - drawn
            folds.append(Split(self.weights * (1 - share), self.weights * share))
        usable = [fold for fold in folds if fold.train.any() and fold.test.any()]
        return usable or [Split(self.weights, self.weights)]


def make_sample(
    X: Any,
    y: Array,
    weights: Array,
    factors: Array,
    splits: Sequence[tuple[Array, Array]],
    *,
    labelled: bool,
    reorder: bool,
) -> Sample:
    """Merge rows with equal X and y. `weights` are counts, and `factors` weigh without counting.

    With `reorder`, rows are sorted by a key that no shift or scale of a column changes, so that
    whatever is drawn from them does not depend on the order in which they came.
    """
    kept = np.flatnonzero(weights * factors)
    places = _hashes(X)[kept]
    whole = places * np.uint64(3) + _hashes(y)[kept] * np.uint64(0x9E3779B97F4A7C15)
    _, first, merged = np.unique(whole, return_index=True, return_inverse=True)
    order = np.argsort(first)
    rows = kept[first[order]]
    columns = describe_columns(X, rows)
    strata = y[rows, 0].astype(np.intp) if labelled else np.zeros(len(rows), np.intp)
    keys = (y[rows, 0], _remoteness(X, rows, columns), strata) if reorder else (strata,)
    sorting = np.lexsort(keys)
    order, rows = order[sorting], rows[sorting]

    def total(per_row: Array) -> Array:
        return np.bincount(merged, per_row[kept])[order]

    counts = np.clip(np.rint(total(weights)), 1, 2**40).astype(np.int64)
    if counts.max() > 1 and not _recur_by_nature(X, rows, places[first[order]], counts):
        counts = np.ones_like(counts)
    weights = weights * factors
    mass = total(weights).sum()
    sides = [
        Split(*(total(weights * np.bincount(side, minlength=len(y))) / mass for side in split))
        for split in splits
    ]
    usable = [split for split in sides if split.train.any() and split.test.any()]
    if splits and not usable:
        raise ValueError("No split of cv has rows of positive weight on both of its sides.")
    weights = total(weights) / mass
    return Sample(X, rows, y[rows], strata[sorting], weights, counts, columns, usable)


def _recur_by_nature(X: Any, rows: Array, places: Array, counts: Array) -> bool:
    """Whether equal rows are separate observations, as they are where X takes few values.

    The signs are that one X often has several y, or that columns of few levels recur many times.
    """
    _, place, outcomes = np.unique(places, return_inverse=True, return_counts=True)
    if counts[outcomes[place] > 1].sum() > 0.2 * counts.sum():
        return True
    if counts.mean() < 6:
        return False
    some = sparse.csc_array(X[rows[:: len(rows) // 1000 + 1]])
    return all(len(np.unique(v)) <= _FEW_LEVELS for v in np.split(some.data, some.indptr[1:-1]))


def _hashes(X: Any) -> Array:
    """64 bits for each row, which are the same only for equal rows."""
    odd = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1

    def scrambled(values: Any, multipliers: Array) -> Any:
        # Signed, since not every array library has unsigned sums. Adding 0 turns -0 into 0.
        bits = (cast(values, np.float64) + 0.0).view(namespace(values).int64)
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


def _remoteness(X: Any, rows: Array, columns: Columns) -> Array:
    """A distance from the centre, rounded so that a tie stays one when the units change."""
    scales = columns.scales * np.random.default_rng(0).uniform(1, 2, X.shape[1])
    distances = by_row(lambda tile: abs(standardised(tile, columns.centres, scales)).sum(axis=1), X)
    return np.log1p(distances[rows]).astype(np.float32)
