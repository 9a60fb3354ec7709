"""Telling whole numbers that are codes, such as zip codes, from those that are quantities.

A quantity's rows are predicted by the rows of the next value as well as by the other rows of their
own value. A code's are not. This sees y, so it is given training rows only.
"""

from dataclasses import dataclass

import numpy as np

from .._design import Array
from .schema import MatrixLayout

FEW_VALUES = 30  # with no more, a model of the number can give each value its own prediction

_MOST_ROWS, _MOST_COLUMNS, _MOST_CLASSES = 100_000, 64, 8  # that are examined
_BINS, _PRIOR_ROWS = 32, 10  # of a number, and toward which a small level's effect is shrunk
# Of the variance that the other columns leave, which is 1% of the error. Levels slow every fit, and
# with less they cost more than they gain on flights in benchmarks/blend.py.
_LEAST_SHARE = 0.02
_BEYOND_NOISE, _BEYOND_OUTLIERS, _BEYOND_CHANCE = 4.0, 1.5, 2.5  # standard errors


@dataclass(frozen=True)
class Codes:
    """A column whose values say more about y as levels than they do by their size.

    `values` are the ones that recur. It `is_only_code` if neighbouring values are no more alike
    than any others.
    """

    values: Array
    is_only_code: bool


def as_targets(y: Array, *, is_classification: bool) -> Array:
    """A column for each numeric target, or for each of the commonest classes, numbered from 0."""
    if not is_classification:
        return y.reshape(len(y), -1)
    counts = np.bincount(y)
    return y[:, None] == np.argsort(-counts, kind="stable")[: min(len(counts) - 1, _MOST_CLASSES)]


def find_codes(X: Array, layout: MatrixLayout, Y: Array) -> dict[int, Codes]:
    """Among the matrix's columns of whole numbers. Y is from `as_targets`.

    A column that passes on its own is tested again on what the other columns leave unexplained.
    A flight's distance, say, only stands in for its airports.
    """
    if not layout.whole or not Y.size:
        return {}
    step = len(X) // _MOST_ROWS + 1
    some, targets = X[::step], Y[::step].astype(np.float64)
    # Clipping keeps a few wild targets from making their own levels look special.
    targets = np.clip(targets, *np.quantile(targets, [0.001, 0.999], axis=0))
    targets = (targets - targets.mean(axis=0)) / (np.ptp(targets, axis=0) + 1e-300)
    verdicts = {j: _judge(some[:, j], targets, 0.0) for j in layout.whole[:_MOST_COLUMNS]}
    if not (passed := [j for j, verdict in verdicts.items() if verdict is not None]):
        return {}
    left, found = _unexplained(some, layout, passed, targets), {}
    for column in passed:
        if _judge(some[:, column], left, _LEAST_SHARE) is not None:
            distinct, counts = np.unique(X[:, column], return_counts=True, equal_nan=False)
            found[column] = Codes(distinct[counts > 1], bool(verdicts[column]))
    return found


def _unexplained(X: Array, layout: MatrixLayout, skipped: list[int], Y: Array) -> Array:
    """What is left of Y once each other column in turn has had its mean effects taken out."""
    others = [j for j in range(X.shape[1]) if j not in skipped and j not in layout.texts]
    for column in sorted(others, key=lambda j: j not in layout.categories)[:_MOST_COLUMNS]:
        values = X[:, column]
        if column not in layout.categories:
            edges = np.sort(values[:: len(values) // _BINS + 1])
            values = np.searchsorted(edges, values, side="right")
        level = values.astype(np.intp)
        sums = np.column_stack([np.bincount(level, y) for y in Y.T])
        Y = Y - (sums / (np.bincount(level) + _PRIOR_ROWS)[:, None])[level]
    return Y


def _judge(values: Array, Y: Array, least_share: float) -> bool | None:
    """None for a quantity, and otherwise whether the column is only a code."""
    values, Y = values[is_known := ~np.isnan(values)], Y[is_known]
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
    if own < least_share * total:
        return None
    effects = means - means.mean(axis=0)
    likeness = (effects[1:] * effects[:-1]).sum(axis=1)
    is_only_code = likeness.sum() < _BEYOND_CHANCE * np.sqrt(likeness @ likeness)
    return bool(is_only_code) if is_only_code or own > (total - within.sum()) / 2 else None


def code_places(numbers: Array, values: Array) -> Array:
    """Each number's place among the sorted `values`, or the place after the last."""
    places = np.searchsorted(values, numbers)
    return np.where(np.append(values, np.nan)[places] == numbers, places, len(values))


def code_slots(codes: Array) -> Array:
    """Each code's place in a lookup that starts with the rare or unseen level, which is NaN."""
    return np.fmax(codes + 1, 0).astype(np.intp)
