"""Proposing candidates, screening each by itself, and keeping those that a booster uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._design import Array
from ..._table.constructed import (
    Constructed,
    arithmetic,
    as_features,
    column_hashes,
    of_group_mean,
    through_stages,
)
from ..._table.encodings import FOLDS, Table, centred_targets, dealt_folds
from ..objectives import BlendObjective
from .crosses import CrossedRows, candidate_crosses
from .pairs import best_pairs, first_pairs, group_means, second_pairs
from .screening import Screen, best_places

_SCREENED_ENTRIES, _LEAST_ROWS, _MOST_ROWS, _CROSSED_ROWS = 400_000, 500, 6000, 30_000
_MOST_CLASSES = 3  # whose means a cross has
# Of each kind, those that go on to be judged together. Then the most that are kept.
_FIRST, _SECOND, _GROUPED, _CROSSED, _KEPT = 40, 15, 8, 50, 24


@dataclass(frozen=True)
class Material:
    """A fold's `table`, and its `view` for trees. Arithmetic is on `numbers` or on `dates`."""

    table: Table
    view: Array
    numbers: list[int]
    dates: list[int]
    y: Array
    weights: Array
    groups: Array | None
    early_stopping_rows: Array


def construct(given: Material, objective: BlendObjective, seed: int) -> tuple[Constructed, Array]:
    """The features, and their values for the training rows, as columns."""
    every = np.ascontiguousarray(given.table.values.T, np.float64)
    order = np.random.default_rng(seed).permutation(len(given.y))
    n_screened = np.clip(_SCREENED_ENTRIES // given.view.shape[1], _LEAST_ROWS, _MOST_ROWS)
    some, weights = order[:n_screened], given.weights / given.weights.mean()
    y = objective.encode(given.y[some], objective.learn_coding(given.y[some], rescale=True))
    screen = Screen(as_features(given.view[some].T), len(every), y, weights[some], objective, seed)
    columns, importances = every[:, some], _importances(screen, given.table)

    pairs = first_pairs(columns, given.numbers, given.dates, importances)
    first = best_pairs(pairs, columns, screen, _FIRST)
    operands = np.vstack([columns, arithmetic(first, columns)])
    pairs = second_pairs(first, len(columns), given.numbers, importances)
    second = best_pairs(pairs, operands, screen, _SECOND)

    means = group_means(every, given.numbers, given.table.categories, importances)
    of_means = _stacked([of_group_mean(each, columns) for each in means], len(some))
    best = best_places(screen.merits(of_means), _GROUPED)
    means, of_means = [means[place] for place in best], of_means[best]

    crosses = candidate_crosses(every[:, order[:_CROSSED_ROWS]], importances, seed)
    crossed = _crossed_rows(given, objective, every, crosses, weights)
    sample = crossed.at(order[:_CROSSED_ROWS])
    crosses = list(filter(sample.has_many_levels, crosses))
    of_crosses = _stacked([sample.statistics(own, len(some))[0] for own in crosses], len(some))
    best = best_places(screen.merits(of_crosses), _CROSSED)
    used = np.column_stack(np.divmod(best, len(crossed.Y) + 1))

    finalists = [through_stages([first, second], columns), of_means, of_crosses[best]]
    gains = screen.gains(np.vstack(finalists))
    is_kept = np.isin(np.arange(len(gains)), best_places(gains, _KEPT)) & (gains > 0)
    ends = np.cumsum([len(first), len(second), len(means)])
    keeps_first, keeps_second, keeps_means, keeps_crosses = np.split(is_kept, ends)
    stages = _kept_stages(first, second[keeps_second], keeps_first, len(columns))
    means = [means[place] for place in np.flatnonzero(keeps_means)]
    stored, of_rows = crossed.learned(crosses, used[keeps_crosses])
    found = [through_stages(stages, every), *(of_group_mean(m, every) for m in means), *of_rows]
    features = Constructed(stages=stages, group_means=means, crosses=stored, gains=gains[is_kept])
    return features, np.vstack(found).T


def _importances(screen: Screen, table: Table) -> Array:
    """Of the table's columns. A category also has the gains of its target means."""
    own, of_means = np.split(screen.importances, [table.values.shape[1]])
    if table.n_categories:
        own[table.categories] += of_means.reshape(table.n_categories, -1).sum(axis=1)
    return own


def _crossed_rows(
    given: Material,
    objective: BlendObjective,
    every: Array,
    crosses: list[list[int]],
    weights: Array,
) -> CrossedRows:
    members = sorted({column for cross in crosses for column in cross})
    hashes = dict(zip(members, np.ascontiguousarray(column_hashes(every, members)), strict=True))
    Y = centred_targets(objective.as_columns(given.y), weights)[:, :_MOST_CLASSES]
    units = np.arange(len(Y)) if given.groups is None else given.groups
    folds = np.where(given.early_stopping_rows, FOLDS, dealt_folds(units))
    return CrossedRows(hashes, Y.T, weights, folds, given.groups)


def _kept_stages(first: Array, second: Array, keeps_first: Array, n_columns: int) -> list[Array]:
    """The operands of the `second` are kept too, and are marked so in `keeps_first`."""
    operands = second[:, 1:]
    keeps_first[operands[operands >= n_columns] - n_columns] = True
    places = np.append(np.arange(n_columns), n_columns + np.cumsum(keeps_first) - 1)
    return [first[keeps_first], np.column_stack([second[:, 0], places[operands]])]


def _stacked(features: Sequence[Array], n_rows: int) -> Array:
    return np.vstack([np.empty((0, n_rows), np.float32), *features])
