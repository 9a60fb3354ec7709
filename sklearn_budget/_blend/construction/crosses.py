"""Candidate features of sets of columns with repeated values: their levels' means and counts."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..._design import Array
from ..._table.constructed import Crosses
from ..._table.encodings import FOLDS, PRIOR_ROWS

_MOST_COLUMNS, _MOST_PAIRS, _RANDOM_SETS = 40, 80, 30
_LEAST_REPEATS = 3  # of a column's values, on average
_FEW_LEVELS = 200
_MOST_SINGLES = 30_000  # with more rows, a level of one row is not worth storing


def candidate_crosses(columns: Array, importances: Array, seed: int) -> list[list[int]]:
    """Single columns, pairs, random sets of three to five, and all of them."""
    ranked = np.argsort(-importances[: len(columns)], kind="stable")[: 2 * _MOST_COLUMNS].tolist()
    repeated = [
        j for j in ranked if _LEAST_REPEATS * len(pd.unique(columns[j])) <= columns.shape[1]
    ]
    repeated, rng = repeated[:_MOST_COLUMNS], np.random.default_rng(seed)
    pairs = ([a, b] for place, b in enumerate(repeated) for a in repeated[:place])
    sets = [[j] for j in repeated] + list(itertools.islice(pairs, _MOST_PAIRS))
    if len(repeated) > 2:
        chances = 1 / (3 + np.arange(len(repeated)))
        for size in rng.integers(3, min(len(repeated), 5) + 1, _RANDOM_SETS):
            sets.append(rng.choice(repeated, size, False, chances / chances.sum()).tolist())
        sets.append(repeated)
    return [list(own) for own in dict.fromkeys(tuple(sorted(own)) for own in sets)]


@dataclass(frozen=True)
class CrossedRows:
    """`hashes` has those of each column that is in a cross. `Y` has centred targets, as rows.

    A row's means come from the other `folds`, and its count is of the other `units`. So no
    feature of a training row knows that row's y. The rows on which a model stops early are in a
    further fold, which no other row's means know of.
    """

    hashes: dict[int, Array]
    Y: Array
    weights: Array
    folds: Array
    units: Array | None

    def at(self, rows: Array) -> Self:
        hashes = {column: own[rows] for column, own in self.hashes.items()}
        units = None if self.units is None else self.units[rows]
        return type(self)(hashes, self.Y[:, rows], self.weights[rows], self.folds[rows], units)

    @cached_property
    def _weighted(self) -> Array:
        return np.vstack([self.Y * self.weights, self.weights])

    def has_many_levels(self, cross: list[int]) -> bool:
        """Trees can learn a few levels for themselves.

        They could also tell those levels by their means, and then a fold's y by what a mean lacks.
        """
        return len(pd.unique(sum(self.hashes[column] for column in cross))) > _FEW_LEVELS

    def statistics(self, cross: list[int], n_rows: int | None = None) -> tuple[Array, Array, Array]:
        """The means and the count for each of the first rows, each level's key, and its own."""
        levels, keys = pd.factorize(sum(self.hashes[column] for column in cross))
        cells, counts = self.folds * len(keys) + levels, np.bincount(levels)
        sums = np.array(
            [np.bincount(cells, own, (FOLDS + 1) * len(keys)) for own in self._weighted]
        )
        fitted = (by_fold := sums.reshape(len(sums), FOLDS + 1, -1))[:, :-1].sum(axis=1)
        totals, by_fold[:, -1] = fitted + by_fold[:, -1], 0
        others = fitted.take(levels[:n_rows], axis=1) - sums.take(cells[:n_rows], axis=1)
        n_own: Array | int = 1
        if self.units is not None:
            places = pd.factorize(self.units.astype(np.int64) * len(keys) + levels)[0]
            n_own = np.bincount(places)[places[:n_rows]]
        of_rows = [others[:-1] / (others[-1] + PRIOR_ROWS), counts[levels[:n_rows]] - n_own]
        of_levels = np.vstack([totals[:-1] / (totals[-1] + PRIOR_ROWS), counts])
        # A sum less its own part leaves a trace of that part in the rounding.
        of_rows[0][:, others[-1] < 1e-9] = 0
        return np.vstack(of_rows, dtype=np.float32), keys, of_levels

    def learned(self, crosses: list[list[int]], used: Array) -> tuple[Crosses, list[Array]]:
        """With these rows' features. A row of `used` has a place in `crosses` and a statistic."""
        needed, places = np.unique(used[:, 0], return_inverse=True)
        found = [self.statistics(crosses[place]) for place in needed]
        keys = np.concatenate([np.empty(0, np.uint64), *(keys for _, keys, _ in found)])
        nothing = np.zeros((len(self.Y) + 1, 1))
        statistics = np.hstack([*(own for *_, own in found), nothing], dtype=np.float32)
        order = np.argsort(keys)
        if len(self.weights) > _MOST_SINGLES:
            order = order[statistics[-1, order] > 1]
        stored = Crosses(
            columns=[crosses[place] for place in needed],
            keys=keys[order],
            statistics=statistics.take(np.append(order, len(keys)), axis=1),
            used=np.column_stack([places, used[:, 1]]),
        )
        return stored, [found[place][0][statistic] for place, statistic in stored["used"]]
