"""Finding the rows that are copies of one another.

A copy predicts its row perfectly, so it makes noise look like signal to any validation. Rows are
copies if they are equal in X and y, but for an id or for rounding.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._design import Array, by_row, like
from .hashing import joined, row_hashes
from .near_copies import MOST_COMPARED, near_copies
from .spreads import describe_columns

FEW_ROWS = 20  # that are distinct: too few to hold any out, or to show anything by recurring

_FEW_LEVELS, _SAMPLED_ROWS = 32, 1000
_DISTINCT_SHARE, _MOST_IDS = 0.95, 8  # ids that are drawn at random may collide
_ROWS_FOR_A_MULTIPLE = 50  # with fewer distinct rows, their counts may share a factor by design


@dataclass(frozen=True)
class Copies:
    """Of the rows that were searched, which are counted from 0.

    `first` has the first of each set of copies, in rising order, and `places` has each row's set.
    `x_hashes` are those of each row's X without the `ids`, the columns in which copies differ.
    `row_numbers` are those of the ids that only number the rows of a table made mostly of copies.

    Where X takes few values, equal rows `recur_by_nature`: they are separate observations, and new
    rows will repeat them too. `observations` says how many each set then stands for, and is
    otherwise 1.
    """

    first: Array
    places: Array
    x_hashes: Array
    ids: list[int]
    row_numbers: list[int]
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
    *,
    is_classification: bool,
    merge_near: bool,
    heed_ids: bool,
) -> Copies:
    """Among these `rows` of X and Y, whose `weights` are counts. `n_levels` names columns of codes.

    With `merge_near`, rows that only rounding keeps apart are copies too. With `heed_ids`, so are
    rows that differ only in an id.
    """
    y_hashes = row_hashes(Y)[rows]
    copies = _but_for_ids(X, rows, y_hashes, n_levels) if heed_ids else None
    copies = copies or _equal_rows(row_hashes(X)[rows], y_hashes)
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


def _equal_rows(x_hashes: Array, y_hashes: Array) -> Copies:
    first, places = _numbered(joined(x_hashes, y_hashes))
    return Copies(first, places, x_hashes, [], [], False, np.ones_like(first))


def _common_factor(counts: Array) -> int:
    return int(np.gcd.reduce(counts)) if len(counts) >= _ROWS_FOR_A_MULTIPLE else 1


def _columns_of(columns: Array, tile: Any) -> Any:
    return tile[:, like(columns, tile)]


def _id_columns(X: Any, rows: Array, n_levels: Mapping[int, int]) -> dict[int, bool]:
    """The columns of whole numbers that tell the rows apart, and whether each counts upwards."""

    def are_ids(values: Array) -> Array:
        steps = np.diff(np.sort(values, axis=0), axis=0)
        are_distinct = np.count_nonzero(steps, axis=0) + 1 >= _DISTINCT_SHARE * len(values)
        return are_distinct & (values == np.rint(values)).all(axis=0)

    if sparse.issparse(X[rows[:1]]):
        return {}
    some = X[rows[:: len(rows) // 50 + 1]].astype(np.float64)
    likely = np.setdiff1d(np.flatnonzero(are_ids(some)), list(n_levels))
    if len(likely):
        some = X[rows[:: len(rows) // _SAMPLED_ROWS + 1]][:, likely].astype(np.float64)
        likely = likely[are_ids(some)][:_MOST_IDS]
    if not len(likely):
        return {}
    values = by_row(partial(_columns_of, likely), X)[rows].astype(np.float64)
    is_id, is_dense = are_ids(values), np.ptp(values, axis=0) < 2 * X.shape[0]
    return dict(zip(likely[is_id].tolist(), is_dense[is_id].tolist(), strict=True))


def _but_for_ids(
    X: Any, rows: Array, y_hashes: Array, n_levels: Mapping[int, int]
) -> Copies | None:
    """None unless the rows that differ only in ids agree in y as copies do.

    A column that looks like an id may be a time or an amount on which y depends. Rows that are
    equal in the other columns then often differ in y.
    """
    if not (ids := _id_columns(X, rows, n_levels)):
        return None
    x_hashes = row_hashes(X, list(ids))[rows]
    copies = replace(_equal_rows(x_hashes, y_hashes), ids=list(ids))
    if len(copies.first) == len(rows):
        return None
    if copies.times == 1:
        shuffled = np.random.default_rng(0).permutation(y_hashes)
        by_chance = _equal_rows(x_hashes, shuffled).n_further_targets
        may_differ = 0 if _is_crowded(X, rows, copies) else by_chance // 10
        if by_chance < 3 or copies.n_further_targets > may_differ:
            return None
    if 2 * np.count_nonzero(np.bincount(copies.places) == 1) > len(rows):
        return copies
    return replace(copies, row_numbers=[column for column, counts_up in ids.items() if counts_up])


def _level_counts(X: Any, rows: Array, copies: Copies) -> dict[int, Array]:
    """For each column that is no id and not all 0, how often some distinct rows have each value."""
    some = sparse.csc_array(X[rows[copies.first[:: len(copies.first) // _SAMPLED_ROWS + 1]]])
    counts = {}
    for column in np.setdiff1d(np.flatnonzero(np.diff(some.indptr)), copies.ids)[:_SAMPLED_ROWS]:
        values = some.data[some.indptr[column] : some.indptr[column + 1]]
        zeros = some.shape[0] - len(values)
        counts[column] = np.append(np.unique(values, return_counts=True)[1], zeros)
    return counts


def _is_crowded(X: Any, rows: Array, copies: Copies) -> bool:
    """Whether a row whose columns were drawn independently would often equal one of these."""
    shares = (counts / counts.sum() for counts in _level_counts(X, rows, copies).values())
    return bool(len(copies.first) * np.prod([share @ share for share in shares]) > 0.1)


def _recur_by_nature(
    X: Any, rows: Array, copies: Copies, counts: Array, n_levels: Mapping[int, int]
) -> bool:
    """The signs are that one X often has several y, or that a few combinations of levels recur."""
    same_x = pd.factorize(copies.x_hashes[copies.first])[0]
    if counts[np.bincount(same_x)[same_x] > 1].sum() > 0.2 * counts.sum():
        return True
    if counts.max() == 1 or (counts.mean() < 6 and len(counts) >= FEW_ROWS):
        return False
    levels = _level_counts(X, rows, copies)
    have_few = all(len(levels[j]) <= _FEW_LEVELS + 1 or j in n_levels for j in levels)
    return have_few and _is_crowded(X, rows, copies)
