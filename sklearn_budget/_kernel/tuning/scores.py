"""How good the ridge fit's held-out predictions are, as a negative log-likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._common import loss_functions
from ..._design import Array

# Errors count to this power. Under 2, so that the metric is not tuned to a few wild rows.
_POWER = 1.5
_CALIBRATED_ROWS, _NEWTON_STEPS, _TOLERANCE = 1024, 12, 1e-4


@dataclass(frozen=True)
class Score:
    """`nats` is the mean over the observations, and `terms` are what each adds to it.

    `error` is in the units that users compare: it grows as the RMSE or the log loss does.
    `slopes` are the derivatives of `nats` by the predictions.
    """

    nats: float
    error: float
    terms: Array
    slopes: Array


def regression_score(predicted: Array, Y: Array, weights: Array) -> Score:
    """Under noise whose size is fitted too."""
    errors, weights = predicted - Y, weights / weights.sum()
    sizes = np.sqrt(np.square(errors).sum(axis=1) + 1e-24)
    mean, outputs = weights @ sizes**_POWER, Y.shape[1] ** 0.5
    slopes = errors * (outputs / mean * weights * sizes ** (_POWER - 2))[:, None]
    terms = outputs / _POWER / mean * weights * sizes**_POWER
    return Score(outputs * np.log(mean) / _POWER, mean ** (1 / _POWER), terms, slopes)


def _calibrate(features: Array, labels: Array, weights: Array) -> Array:
    """The factors of two features that minimise the log loss, by damped Newton steps."""

    def at(factors: Array) -> tuple[float, Array, Any]:
        losses, slope, chances = loss_functions.SOFTMAX(
            np.tensordot(factors, features, 1).T, labels
        )
        return float(weights @ losses), slope, chances

    factors = useless = np.array([0.0, 1.0])
    loss, slope, chances = at(factors)
    for _ in range(_NEWTON_STEPS):
        centred = (features - (features * chances.T).sum(axis=1, keepdims=True)).reshape(2, -1)
        hessian = (centred * (chances.T * weights).ravel()) @ centred.T + np.eye(2) / len(weights)
        gradient = features.reshape(2, -1) @ (slope.T * weights).ravel()
        step = np.linalg.solve(hessian, gradient)
        if not step @ gradient > _TOLERANCE * loss:
            break
        while (found := at(factors - step))[0] > loss:
            step /= 2
        factors, (loss, slope, chances) = factors - step, found
    # Predictions that point the wrong way are worth no more than none.
    return factors if factors[0] > 0 else useless


def class_score(predicted: Array, labels: Array, weights: Array, shares: Array) -> Score:
    """The log loss of ``softmax(a·predicted + b·log shares)``, for the best a and b.

    A fit to indicators by least squares ranks the classes well, but needs that calibration.
    """
    binary, weights = predicted.shape[1] == 1, weights / weights.sum()
    scores = np.hstack([-predicted, predicted]) if binary else predicted
    # Laid out class by class, since numpy is slow along a short last axis.
    features = np.array([scores.T, np.broadcast_to(np.log(shares)[:, None], scores.T.shape)])
    some = slice(None, None, len(labels) // _CALIBRATED_ROWS + 1)
    few = np.ascontiguousarray(features[:, :, some])
    factors = _calibrate(few, labels[some, None], weights[some] / weights[some].sum())
    losses, slope, _ = loss_functions.SOFTMAX(np.tensordot(factors, features, 1).T, labels[:, None])
    slopes = factors[0] * weights[:, None] * (np.diff(slope) if binary else slope)
    return Score(weights @ losses, weights @ losses, weights * losses, slopes)


def standard_gain(before: Score, after: Score) -> float:
    """The fall in the mean nats, in standard errors of that paired difference."""
    if len(before.terms) < 2:
        return 0.0
    error = np.std(before.terms - after.terms) * len(before.terms) ** 0.5
    return float((before.nats - after.nats) / (error + 1e-9))
