"""Finding the columns that only tell copies apart: a row number, an id, a time of loading, a batch.

Such a column is known by what happens without it. Rows then coincide, and they agree in y as copies
do. If a column that matters is left out, the rows that coincide often differ in y.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import fdtrc

from .._design import Array
from .codes import as_targets
from .hashing import entry_hashes, joined, row_hashes
from .spreads import as_dense
from .timeline import DATE_WIDTH

_SAMPLED_PAIRS, _LEAST_SAMPLED = 800, 10_000
_MOST_COLUMNS, _MOST_UNIQUE = 128, 4
_UNIQUE_SHARE = 0.9  # ids that are drawn at random may collide
_NOTABLE_SHARE, _LARGE_SHARE = 0.01, 0.2  # of the rows, that are copies
_CHANCE = 1e-3
ROWS_FOR_A_MULTIPLE = 50  # with fewer distinct rows, their counts may share a factor by design

Group = tuple[int, ...]  # the matrix's columns that come from one of the user's


@dataclass(frozen=True)
class Ids:
    """The `idle` ones say nothing of y, in a table that is made mostly of copies."""

    columns: list[int] = field(default_factory=list)
    idle: list[int] = field(default_factory=list)


def rows_for_pairs(rows: Array) -> tuple[Array, float]:
    """A sample, and the pairs of copies that it would hold if half of all rows were copies."""
    size = min(max(math.isqrt(2 * _SAMPLED_PAIRS * len(rows)), _LEAST_SAMPLED), len(rows))
    some = np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
    return some, size**2 / (2 * len(rows))


def is_crowded(X: Any, skipped: Collection[int]) -> bool:
    """Whether a row whose columns were drawn independently would often equal one of these."""
    shares = (counts / counts.sum() for counts in level_counts(X, skipped).values())
    return bool(X.shape[0] * np.prod([share @ share for share in shares]) > 0.1)


def level_counts(X: Any, skipped: Collection[int]) -> dict[int, Array]:
    """For up to 1,000 columns that are not all 0, how often 1,000 of the rows have each value."""
    some, counts = sparse.csc_array(X[:: X.shape[0] // 1000 + 1]), {}
    for column in np.setdiff1d(np.flatnonzero(np.diff(some.indptr)), list(skipped))[:1000]:
        values = some.data[some.indptr[column] : some.indptr[column + 1]]
        zeros = some.shape[0] - len(values)
        counts[column] = np.append(np.unique(values, return_counts=True)[1], zeros)
    return counts


def find_ids(
    X: Any, Y: Array, rows: Array, dates: Sequence[int], *, is_classification: bool
) -> Ids:
    """Among these rows. It tries the columns that differ in nearly every row, and any one other."""
    some, n_pairs = rows_for_pairs(rows)
    trial = _Trial(X[some], Y[some], dates, is_classification)
    unique = trial.unique_groups()
    options = [unique, *([group] for group in trial.groups)]
    options += [[*unique, group] for group in trial.groups if unique and group not in unique]
    n_distinct, counts = trial.n_distinct([]), [trial.n_distinct(option) for option in options]
    for place in np.argsort(counts, kind="stable").tolist():
        option, share = options[place], (n_distinct - counts[place]) / n_pairs
        others = [group for group in option if group not in unique]
        if share < _NOTABLE_SHARE:
            continue
        before = counts[0] if len(option) > 1 else n_distinct
        if others and before - counts[place] < _LARGE_SHARE * n_pairs:
            continue
        telling = [group for group in option if trial.is_telling(group, option)]
        if set(telling) & set(others) or (telling and trial.may_coincide(option)):
            continue
        if trial.agree_in_y(option) or (share > 0.8 and _is_repeated(X, Y, rows, _flat(option))):
            idle = [group for group in option if group not in telling and share > 0.5]
            return Ids(_flat(option), _flat(idle))
    return Ids()


def _is_repeated(X: Any, Y: Array, rows: Array, left_out: list[int]) -> bool:
    """Whether the whole table is there several times."""
    sizes = np.bincount(pd.factorize(joined(row_hashes(X, left_out), row_hashes(Y))[rows])[0])
    return len(sizes) >= ROWS_FOR_A_MULTIPLE and np.gcd.reduce(sizes) > 1


def _flat(groups: Sequence[Group]) -> list[int]:
    return [column for group in groups for column in group]


def _groups(X: Any, dates: Sequence[int]) -> list[Group]:
    """Of a wide table, those at its two ends, where ids are put."""
    columns = np.arange(X.shape[1])
    if sparse.issparse(X):
        columns = np.flatnonzero(3 * np.bincount(X.indices) >= X.shape[0])
    if len(columns) > _MOST_COLUMNS:
        columns = np.append(columns[: _MOST_COLUMNS // 2], columns[-_MOST_COLUMNS // 2 :])
    of_dates = [tuple(range(first, first + DATE_WIDTH)) for first in dates]
    return of_dates + [(j,) for j in np.setdiff1d(columns, _flat(of_dates)).tolist()]


class _Trial:
    """A sample of the rows, from which groups of columns are left out in turn."""

    def __init__(self, X: Any, Y: Array, dates: Sequence[int], is_classification: bool) -> None:
        self._X, self._Y, self._is_classification = X, Y, is_classification
        self.groups, self._y_hashes, self._x_hashes = (
            _groups(X, dates),
            row_hashes(Y),
            row_hashes(X),
        )
        columns = _flat(self.groups)
        values = as_dense(X[:, columns]).astype(np.float64)
        self._values = dict(zip(columns, values.T, strict=True))
        parts = dict(zip(columns, entry_hashes(values, columns).T.copy(), strict=True))
        self._parts = {group: np.sum([parts[j] for j in group], axis=0) for group in self.groups}

    def _hashes(self, left_out: Sequence[Group]) -> Array:
        return self._x_hashes - np.sum([self._parts[g] for g in left_out], axis=0, dtype=np.uint64)

    def n_distinct(self, left_out: Sequence[Group]) -> int:
        return len(pd.unique(joined(self._hashes(left_out), self._y_hashes)))

    def unique_groups(self) -> list[Group]:
        """Measurements differ in every row too, so of many such groups only whole numbers count."""
        least = _UNIQUE_SHARE * self.n_distinct([])
        unique = [group for group in self.groups if len(pd.unique(self._parts[group])) >= least]
        if len(unique) > _MOST_UNIQUE or (
            self.n_distinct(unique) < least / 2 and is_crowded(self._X, _flat(unique))
        ):
            unique = [g for g in unique if not np.nanmax(self._values[g[0]] % 1, initial=0)]
        return unique[:_MOST_UNIQUE]

    def _sets(self, left_out: Sequence[Group]) -> Array:
        return pd.factorize(joined(self._hashes(left_out), self._y_hashes))[0]

    def is_telling(self, group: Group, left_out: Sequence[Group]) -> bool:
        """Whether y depends on it, by an analysis of variance of one random row of each set."""
        order = np.random.default_rng(0).permutation(len(self._Y))
        rows = order[np.unique(self._sets(left_out)[order], return_index=True)[1]]
        y, values = self._Y[rows, 0], self._values[group[0]][rows]
        y = np.unique(y, return_inverse=True)[1]
        targets = as_targets(y, is_classification=self._is_classification).astype(np.float64)
        ranks = np.searchsorted(np.sort(values), values)
        return any(
            _differs_by_bin(np.unique(ranks * n_bins // len(rows), return_inverse=True)[1], target)
            for n_bins in (3, math.isqrt(len(rows)) + 1)
            for target in targets.T
        )

    def may_coincide(self, left_out: Sequence[Group]) -> bool:
        """Whether the other columns take so few values that rows are equal by chance."""
        firsts = np.unique(self._sets(left_out), return_index=True)[1]
        return is_crowded(self._X[firsts], _flat(left_out))

    def agree_in_y(self, left_out: Sequence[Group]) -> bool:
        """Whether rows that coincide differ in y far less often than chance would have it."""
        hashes = self._hashes(left_out)
        n_x, shuffled = len(pd.unique(hashes)), np.random.default_rng(0).permutation(self._y_hashes)
        by_chance = len(pd.unique(joined(hashes, shuffled))) - n_x
        most = 0 if self.may_coincide(left_out) else by_chance // 10
        return by_chance >= 3 and self.n_distinct(left_out) - n_x <= most


def _differs_by_bin(bins: Array, y: Array) -> bool:
    counts, y = np.bincount(bins), y - y.mean()
    between = np.sum(np.bincount(bins, y) ** 2 / counts)
    freedom, within = (len(counts) - 1, len(y) - len(counts)), max(y @ y - between, 1e-12)
    return (
        min(freedom) > 0 and fdtrc(*freedom, between * freedom[1] / (within * freedom[0])) < _CHANCE
    )
