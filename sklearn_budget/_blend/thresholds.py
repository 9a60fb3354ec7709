"""Choosing a classifier's threshold for a scorer of labels.

A few held-out positives would decide a threshold by their luck. So each row is scored twice: with
its own label, and with one that is dealt by its probabilities, in which there is little luck.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from .._design import Array
from .calibration import best_power, class_shares
from .fitted.decision import Threshold, as_threshold, decided
from .fitted.temperature import temperature_scaled
from .line_search import N_CALLS, smoothed_best
from .objectives import LEAST_CHANCE

_MOST_MOVED = 8  # classes whose own threshold is searched for, beside the rule for all
_END_ROWS = 5  # that a threshold leaves on each of its sides, at least
_CALIBRATING_ROUNDS = 3
_GOLDEN = (5**0.5 - 1) / 2


def n_scorer_calls(n_classes: int) -> int:
    """In calls on the held-out rows, of which `best_threshold` scores twice as many."""
    return 2 * N_CALLS * (1 if n_classes == 2 else 1 + min(n_classes, _MOST_MOVED))


def best_threshold(
    chances: Array,
    y: Array,
    score: Callable[[Array, Array], float],
    has_time: Callable[[], bool],
    weights: Array | None = None,
) -> Threshold:
    """`score` takes the true and predicted classes of these rows, twice over, by any `weights`."""
    truth, logs = (
        np.concatenate([y, _dealt_labels(_calibrated(chances, y, weights))]),
        np.log(chances + LEAST_CHANCE),
    )
    n_rows, n_classes = chances.shape

    def along(start: Array, direction: Array, low: float, high: float) -> Array:
        """`start` has the log of each class's threshold."""

        def at(step: float) -> float:
            threshold = as_threshold(softmax(start + step * direction))
            return score(truth, np.tile(decided(chances, threshold), 2))

        return start + direction * smoothed_best(at, 0.0, low, high, has_time)

    found, shares = np.zeros(n_classes), chances.mean(axis=0) + LEAST_CHANCE
    if n_classes > 2:  # A step of 0 is best for the accuracy, and 1 for the balanced accuracy.
        found = along(found, np.log(shares), -0.25, 1.5)
    for moved in np.argsort(shares)[: 1 if n_classes == 2 else _MOST_MOVED].tolist():
        margins = logs - found
        leads = np.sort(margins[:, moved] - np.delete(margins, moved, axis=1).max(axis=1))
        end = min(_END_ROWS, n_rows // 20)
        found = along(found, 1.0 * (np.arange(n_classes) == moved), leads[end], leads[-1 - end])
    return as_threshold(softmax(found))


def _calibrated(chances: Array, y: Array, weights: Array | None) -> Array:
    """An estimator of the user's own may be far too bold, or have been given weights of classes."""
    n_classes = chances.shape[1]
    weights = np.ones(len(y)) if weights is None else weights / (weights.mean() or 1)
    counts, shares = np.bincount(y, weights, n_classes) + 0.5, class_shares(y, weights, n_classes)
    for _ in range(_CALIBRATING_ROUNDS):
        for _ in range(_CALIBRATING_ROUNDS):
            chances = (chances + LEAST_CHANCE) * (counts / (weights @ chances + 0.5))
            chances /= chances.sum(axis=1, keepdims=True)
        chances = temperature_scaled(chances, best_power(chances, y, weights, shares, 0.2), shares)
    return chances


def _dealt_labels(chances: Array) -> Array:
    """Among rows with like probabilities, each class has almost exactly its expected count."""
    order = np.lexsort((chances.max(axis=1), chances.argmax(axis=1)))
    draws = np.empty(len(chances))
    draws[order] = (0.5 + _GOLDEN * np.arange(len(chances))) % 1
    return (chances.cumsum(axis=1)[:, :-1] < draws[:, None]).sum(axis=1)
