"""Choosing the power of temperature scaling: as bold as the held-out rows show that it may be.

A forest's votes, and a booster that ran out of time, stay too near the classes' overall shares. The
power is usually kept from going under 1, since averaging over folds and members already makes
probabilities more timid.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from .._design import Array
from .fitted.temperature import log_ratios

_MOST_POWER = 6.0
# Added to each class's count. Beside the share of a class of one row, a few stray votes would look
# like proof.
_ADDED_ROWS = 20
_DOUBT = 0.5  # the spread of powers about 1 that is expected before any row is seen


def _as_counts(weights: Array | None, n_rows: int) -> Array:
    """Weights are counts, unless they are too small to be."""
    if weights is None:
        return np.ones(n_rows)
    return weights * max(np.count_nonzero(weights) / (weights.sum() or 1), 1)


def class_shares(y: Array, weights: Array | None, n_classes: int) -> Array:
    totals = np.bincount(y, _as_counts(weights, len(y)), n_classes) + _ADDED_ROWS
    return totals / totals.sum()


def best_power(
    chances: Array, y: Array, weights: Array | None, shares: Array, least: float = 1.0
) -> float:
    """The power that gives these rows the least log loss, held near 1 if the rows are few."""
    rows = np.arange(len(y))
    # A true class with no chance at all is a class of which the model had no row.
    counts = _as_counts(weights, len(y)) * (chances[rows, y] > 0)
    evidence, start = log_ratios(chances, shares), np.log(shares)[:, None]
    for_truth = evidence[y, rows] @ counts

    def slope(power: float) -> float:
        expected = (softmax(power * evidence + start, axis=0) * evidence).sum(axis=0) @ counts
        return float(expected - for_truth + (power - 1) / _DOUBT**2)

    if slope(least) >= 0:
        return least
    if slope(_MOST_POWER) <= 0:
        return _MOST_POWER
    return round(brentq(slope, least, _MOST_POWER, xtol=2e-3), 2)
