"""Telling copies of rows from rows that are equal by nature, in a table that may have both.

A very common X is common by nature, so its rows show how often equal rows should differ in y. If
the two rows of a rare X differ far less often than that, many such rows are copies.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._design import Array

_COMMON, _EXAMINED_ROWS = 10, 300_000  # rows with the same X; and in all
_NOTABLE_SHARE = 0.02  # of the rows, that are equal to another
_FAR_LESS, _USUAL_RATE = 0.6, 0.5  # and the rate that is assumed if no X is common
_LEAST_BY_CHANCE = 100  # pairs that would differ by chance, for a rate to be known


@dataclass(frozen=True)
class Recurrence:
    """`sizes` has, for some of the rows, how many have the same X."""

    sizes: Array
    shows_copies: bool

    @classmethod
    def of(cls, x_hashes: Array, y: Array) -> Self:
        rng = np.random.default_rng(0)
        # Rows are chosen by their hash, so that all those with one X come together.
        step = np.uint64(len(y) // _EXAMINED_ROWS + 1)
        rows = rng.permutation(np.flatnonzero((x_hashes >> np.uint64(20)) % step == 0))
        sets = pd.factorize(x_hashes[rows])[0]
        order = np.argsort(sets, kind="stable")
        sets, y = sets[order], y[rows[order]]
        sizes = np.bincount(sets)[sets]

        def rate(is_chosen: Array) -> float | None:
            """Of differing in y between neighbours with one X, over that by chance."""
            firsts = np.flatnonzero(is_chosen[1:] & (sets[1:] == sets[:-1]))
            by_chance = np.count_nonzero(y[firsts] != rng.permutation(y[firsts + 1]))
            differing = np.count_nonzero(y[firsts] != y[firsts + 1])
            return float(differing / by_chance) if by_chance >= _LEAST_BY_CHANCE else None

        of_rare, of_common = rate(sizes < _COMMON), rate(sizes >= _COMMON)
        usual = _USUAL_RATE if of_common is None else of_common
        return cls(sizes, of_rare is not None and of_rare < _FAR_LESS * usual)

    @property
    def allows_copies(self) -> bool:
        """Whether a row of the same source that equals a rare one of these is likely a copy."""
        return self.shows_copies or bool(np.sum(self.sizes > 1) <= _NOTABLE_SHARE * len(self.sizes))


def are_rare(x_hashes: Array) -> Array:
    sets = pd.factorize(x_hashes)[0]
    return np.bincount(sets)[sets] < _COMMON
