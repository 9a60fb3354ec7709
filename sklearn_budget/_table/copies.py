"""Finding the rows that are copies of one another.

A copy predicts its row perfectly, so it makes noise look like signal to any validation. Rows are
copies if they are equal in X and y, but for an id or for rounding.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._design import Array
from .hashing import joined, row_hashes
from .ids import ROWS_FOR_A_MULTIPLE, is_crowded, level_counts
from .near_copies import MOST_COMPARED, near_copies
from .spreads import describe_columns

FEW_ROWS = 20  # that are distinct: too few to hold any out, or to show anything by recurring

_FEW_LEVELS = 32


@dataclass(frozen=True)
class Copies:
    """Of the rows that were searched, which are counted from 0.

    `first` has the first of each set of copies, in rising order, and `places` has each row's set.
    `x_hashes` are those of each row's X without the `ids`, the columns in which copies differ.

    Where X takes few values, equal rows `recur_by_nature`: they are separate observations, and new
    rows will repeat them too. `observations` says how many each set then stands for, and is
    otherwise 1.
    """

    first: Array
    places: Array
    x_hashes: Array
    ids: list[int]
    recur_by_nature: bool
    observations: Array

    @property
    def times(self) -> int:
        """How many times the whole table has been repeated."""
        return _common_factor(np.bincount(self.places))

    @property
    def n_further_targets(self) -> int:
        """How many sets have the X of an earlier set, and so differ from it only in y."""
        return len(self.first) - len(pd.unique(self.x_hashes[self.first]))

    def unrepeated(self) -> Array:
        """The rows that are left once any repeating of the whole table is undone."""
        if (times := self.times) == 1:
            return np.arange(len(self.places))
        return np.sort(np.argsort(self.places, kind="stable")[::times])


def find_copies(
    X: Any,
    Y: Array,
    rows: Array,
    weights: Array,
    n_levels: Mapping[int, int],
    ids: list[int],
    *,
    is_classification: bool,
    merge_near: bool,
) -> Copies:
    """Among these `rows` of X and Y, whose `weights` are counts. `n_levels` names columns of codes.

    Copies may differ in the columns of `ids`, and with `merge_near` in rounding.
    """
    x_hashes = row_hashes(X, ids)[rows]
    first, places = _numbered(joined(x_hashes, row_hashes(Y)[rows]))
    copies = Copies(first, places, x_hashes, ids, False, np.ones_like(first))
    if merge_near and len(distinct := rows[copies.first]) <= MOST_COMPARED:
        columns = describe_columns(X, distinct, n_levels)
        columns.scales[copies.ids] = 0
        near = near_copies(X, distinct, Y[distinct], columns, is_classification=is_classification)
        first, places = _numbered(near[copies.places])
        copies = replace(copies, first=first, places=places, observations=np.ones_like(first))
    counts = np.clip(np.rint(np.bincount(copies.places, weights)), 1, 2**40).astype(np.int64)
    if not _recur_by_nature(X, rows, copies, counts, n_levels):
        return copies
    return replace(copies, recur_by_nature=True, observations=counts // _common_factor(counts))


def _numbered(keys: Array) -> tuple[Array, Array]:
    """Where each distinct key first occurs, and each key's number in that order."""
    places = pd.factorize(keys)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1)), places


def _common_factor(counts: Array) -> int:
    return int(np.gcd.reduce(counts)) if len(counts) >= ROWS_FOR_A_MULTIPLE else 1


def _recur_by_nature(
    X: Any, rows: Array, copies: Copies, counts: Array, n_levels: Mapping[int, int]
) -> bool:
    """The signs are that one X often has several y, or that a few combinations of levels recur."""
    same_x = pd.factorize(copies.x_hashes[copies.first])[0]
    if counts[np.bincount(same_x)[same_x] > 1].sum() > 0.2 * counts.sum():
        return True
    if counts.max() == 1 or (counts.mean() < 6 and len(counts) >= FEW_ROWS):
        return False
    some = X[rows[copies.first[:: len(copies.first) // 20_000 + 1]]]
    levels = level_counts(some, copies.ids)
    have_few = all(len(levels[j]) <= _FEW_LEVELS + 1 or j in n_levels for j in levels)
    return have_few and is_crowded(some, copies.ids)
