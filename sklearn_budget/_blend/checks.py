"""Two safeguards: against a final fit that diverges, and against a blend that has learned noise."""

from typing import Any

import numpy as np

from .._design import Array
from .blending import Blender
from .data import Training
from .fitted.correction import Correction, corrected
from .objectives import BlendObjective
from .trials import BlendTrial

_CHECKED_ROWS, _TYPICAL_ROWS = 300, 5000
# A final fit may have so many times the held-out loss, and this share of a constant's besides.
_WORSE, _NEGLIGIBLE = 1.25, 0.02
_BEYOND_CHANCE = 2.0  # standard errors
_SHARES = np.linspace(0, 1, 21)


def check_of_final_fit(
    blender: Blender,
    scored: dict[int, BlendTrial],
    data: Training,
    objective: BlendObjective,
    *,
    runs_forward: bool,
) -> tuple[Array, float, Correction | None]:
    """Some rows, the most loss that a candidate's final fit may have on them, and its correction.

    It has seen the rows that were held out, so a sound one does no worse there than the folds'
    models did. But if the rows run forward in time, later rows may rightly have changed it. Then it
    is tried on rows of all times, and need only do as well as a constant.
    """
    rows, predicted, correction = blender.as_scored(scored, _CHECKED_ROWS)
    predicted = corrected(predicted, correction)
    loss, error = _mean(_losses(objective, predicted, data.y[rows]), _weights(data, rows))
    if runs_forward:
        rows = np.arange(0, len(data.y), len(data.y) // _CHECKED_ROWS + 1)
    y, trivial = data.y[rows], _constants_loss(objective, data, rows)
    rounding = 0 if objective.is_classification else _losses(objective, y * (1 + 1e-6), y).mean()
    most = _WORSE * max(loss, trivial * runs_forward) + _BEYOND_CHANCE * error
    # These few rows may lack a rare class or a large amount, and so be easy for a constant.
    many = np.arange(0, len(data.y), len(data.y) // _TYPICAL_ROWS + 1)
    typical = max(trivial, _constants_loss(objective, data, many))
    return rows, most + _NEGLIGIBLE * typical + abs(rounding), correction


def _constants_loss(objective: BlendObjective, data: Training, rows: Array) -> float:
    y, weights = data.y[rows], _weights(data, rows)
    constant = np.repeat([objective.best_constant(y, weights)], len(y), axis=0)
    return _mean(_losses(objective, constant, y), weights)[0]


def constant_share(
    rows: Array, predicted: Array, constant: Any, data: Training, objective: BlendObjective
) -> float:
    """0 if the blend beats the constant beyond chance, and otherwise the share with least loss."""
    y, weights = data.y[rows], _weights(data, rows)
    constants = np.repeat([constant], len(y), axis=0)
    gain, error = _mean(
        _losses(objective, constants, y) - _losses(objective, predicted, y), weights
    )
    if gain > _BEYOND_CHANCE * error:
        return 0.0
    own, other = objective.row_terms(predicted, y), objective.row_terms(constants, y)
    losses = objective.mean_loss(own + _SHARES[:, None] * (other - own), y, weights)
    return float(_SHARES[losses.argmin()])


def _weights(data: Training, rows: Array) -> Array:
    if data.weights is None or not data.weights[rows].any():
        return np.ones(len(rows))
    return data.weights[rows]


def _losses(objective: BlendObjective, predicted: Array, y: Array) -> Array:
    return objective.row_losses(objective.row_terms(predicted, y), y)


def _mean(values: Array, weights: Array) -> tuple[float, float]:
    """With its standard error."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return mean, float(np.linalg.norm(shares * (values - mean)))
