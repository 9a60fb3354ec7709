"""Telling whole numbers that are codes, such as zip codes, from those that are quantities.

A quantity's rows are predicted by the rows of the next value as well as by the other rows of their
own value. A code's are not. This sees y, so it is given training rows only.
"""

from dataclasses import dataclass

import numpy as np

from .._design import Array

FEW_VALUES = 30  # with no more, a model of the number can give each value its own prediction

_MOST_ROWS, _MOST_COLUMNS, _MOST_CLASSES = 300_000, 64, 8  # that are examined
_LEAST_SHARE = 0.005  # of y's variance, that levels must explain beyond their neighbours
_BEYOND_NOISE, _BEYOND_OUTLIERS, _BEYOND_CHANCE = 4.0, 1.5, 2.5  # standard errors


@dataclass(frozen=True)
class Codes:
    """A column whose values say something about y that their size does not.

    `values` are the ones that recur. It `is_mostly_code` if they say more than their size does,
    and `is_only_code` if neighbouring values are no more alike than any others.
    """

    values: Array
    is_mostly_code: bool
    is_only_code: bool


def as_targets(y: Array, *, is_classification: bool) -> Array:
    """A column for each numeric target, or for each of the commonest classes, numbered from 0."""
    if not is_classification:
        return y.reshape(len(y), -1)
    counts = np.bincount(y)
    return y[:, None] == np.argsort(-counts, kind="stable")[: min(len(counts) - 1, _MOST_CLASSES)]


def find_codes(X: Array, whole: list[int], Y: Array) -> dict[int, Codes]:
    """Among the columns `whole` of X. Y is from `as_targets`."""
    if not whole or not Y.size:
        return {}
    step = len(X) // _MOST_ROWS + 1
    some = Y[::step].astype(np.float64)
    # Clipping keeps a few wild targets from making their own levels look special.
    some = np.clip(some, *np.quantile(some, [0.001, 0.999], axis=0))
    some = (some - some.mean(axis=0)) / (np.ptp(some, axis=0) + 1e-300)
    found = {}
    for column in whole[:_MOST_COLUMNS]:
        values = X[::step, column]
        if verdict := _judge(values[known := ~np.isnan(values)], some[known]):
            distinct, counts = np.unique(X[:, column], return_counts=True, equal_nan=False)
            found[column] = Codes(distinct[counts > 1], *verdict)
    return found


def _judge(values: Array, Y: Array) -> tuple[bool, bool] | None:
    """None for a quantity, and otherwise whether the column is mostly, and only, a code."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    if not FEW_VALUES < len(counts) <= len(values) / 2:
        return None
    sizes = counts[:, None]
    means = np.column_stack([np.bincount(level, y) for y in Y.T]) / sizes
    squares = np.column_stack([np.bincount(level, y**2) for y in (Y - means[level]).T])
    noise = squares / np.maximum(sizes - 1, 1) / sizes  # the variance of each level's mean
    # One row's lead over the level below, times another row's lead over the level above. Its mean
    # is the variance of the levels' own effects, and at most 0 where y rises or falls smoothly.
    leads = (means[1:-1] - means[:-2]) * (means[1:-1] - means[2:]) - noise[1:-1]
    doubt = (1 / counts[1:-1] + 1 / counts[:-2]) * (1 / counts[1:-1] + 1 / counts[2:])
    weights = (counts[1:-1] > 1) / np.sqrt(doubt)
    terms = weights * leads.sum(axis=1)
    within = squares.sum(axis=0) / (len(values) - len(counts))
    chance = np.sqrt(2 * np.sum(weights**2 * doubt) * (within @ within))
    if terms.sum() <= max(_BEYOND_NOISE * chance, _BEYOND_OUTLIERS * np.sqrt(terms @ terms)):
        return None
    own, total = terms.sum() / weights.sum(), Y.var(axis=0).sum()
    if own < _LEAST_SHARE * total:
        return None
    effects = means - means.mean(axis=0)
    likeness = (effects[1:] * effects[:-1]).sum(axis=1)
    is_only_code = likeness.sum() < _BEYOND_CHANCE * np.sqrt(likeness @ likeness)
    return bool(is_only_code or own > (total - within.sum()) / 2), bool(is_only_code)


def code_places(numbers: Array, values: Array) -> Array:
    """Each number's place among the sorted `values`, or the place after the last."""
    places = np.searchsorted(values, numbers)
    return np.where(np.append(values, np.nan)[places] == numbers, places, len(values))
