"""Fitting a candidate's correction to its held-out predictions.

It makes a quantile of a predicted mean, or a mean of a predicted median. It also mends a model of
the right loss: a booster that stops early, say, has not reached the quantile that it was fitted to.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from .._design import Array
from .fitted.correction import Correction
from .objectives import BlendObjective, NumericObjective, QuantileObjective, TweedieObjective

_MOST_ROWS, _MOST_KNOTS = 20_000, 6
_TELLING_ROWS = 10  # with a positive y, that vouch for the lowest mean
# Of the mean residual. A corner of the loss is first rounded over this much, and then ever less.
_ROUNDINGS = np.geomspace(1, 1e-4, 24)


def best_correction(
    objective: BlendObjective,
    predicted: Array,
    y: Array,
    weights: Array | None,
    mean: float | None = None,
) -> Correction | None:
    """By iteratively reweighted least squares. None if the objective needs no correction.

    The total of a few large claims is mostly luck. So under a deviance, the level is then moved
    toward the `mean` of y over all rows, as far as the residuals' share of y's variance.
    """
    if not (objective.is_corrected and isinstance(objective, NumericObjective)):
        return None
    step = len(y) // _MOST_ROWS + 1
    rows = (np.arange(len(y)) if weights is None else np.flatnonzero(weights))[::step]
    predicted, y = predicted[rows], y[rows]
    weights = np.ones(len(y)) if weights is None else weights[rows]
    if not len(y) or not (spread := np.abs(predicted - y).mean()):
        return None
    least = _least(objective, predicted, y, weights)
    levels = np.linspace(0, 1, _n_knots(objective, y))
    knots = np.unique(np.quantile(predicted, levels, method="nearest"))
    hats = np.array([np.interp(predicted, knots, own) for own in np.eye(len(knots))])
    values = best = np.maximum(knots, least)
    least_loss, fitted = np.inf, values @ hats
    for rounding in (*_ROUNDINGS, 0):
        loss = objective.mean_loss(objective.row_terms(fitted, y), y, weights)
        if abs(loss - least_loss) < 1e-7 * loss:
            break
        if loss < least_loss:
            best, least_loss = values, loss
        if rounding:
            weighted = hats * (weights * objective.working_weights(fitted, y, rounding * spread))
            masses = weighted.sum(axis=1)
            # Each equation is divided by its mass, since those may differ by many powers of ten.
            steps = np.linalg.lstsq(
                weighted @ hats.T / masses[:, None], weighted @ (y - fitted) / masses
            )[0]
            values = np.maximum(isotonic_regression(values + steps, weights=masses).x, least)
            fitted = values @ hats
    if mean and isinstance(objective, TweedieObjective):
        fitted = best @ hats / mean
        level = np.average(fitted, weights=weights)
        noise, signal = (weights @ np.square(each) for each in (y / mean - fitted, fitted - level))
        factor = float(level ** (-noise / (noise + signal + 1e-300)))
        best, least = factor * best, factor * least
    return {"knots": knots, "values": best, "least": least}


def _n_knots(objective: NumericObjective, y: Array) -> int:
    """As the cube root of the rows that say where the best prediction lies."""
    n_rows = float(len(y))
    if isinstance(objective, QuantileObjective):
        n_rows *= 2 * min(objective.quantile, 1 - objective.quantile)
    elif isinstance(objective, TweedieObjective):
        n_rows = float(np.count_nonzero(y))
    return int(np.clip(n_rows ** (1 / 3) / 3, 2, _MOST_KNOTS))


def _least(objective: NumericObjective, predicted: Array, y: Array, weights: Array) -> float:
    """A deviance has no bound near 0, where a few rows without a claim would put a prediction."""
    if not isinstance(objective, TweedieObjective):
        return -np.inf
    order = np.argsort(predicted, kind="stable")
    lowest = order[: np.searchsorted(np.cumsum(y[order] > 0), _TELLING_ROWS) + 1]
    mean = np.average(y[lowest], weights=weights[lowest])
    return float(mean or np.abs(predicted).mean()) / 2
