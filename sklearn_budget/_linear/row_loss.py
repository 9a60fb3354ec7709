"""A public loss in the form that a pass over X takes: compiled, where there is such a form."""

from functools import partial

import numpy as np
from scipy.special import xlogy

from .. import losses
from .._common.loss_functions import LOGISTIC, ArrayLoss, Derivatives
from .._design import Array, Fused

_BEYOND_BEND = 0.3  # the curvature that Huber's loss is given just beyond its bend


def _derivatives(loss: losses.Loss, least_curvature: float, z: Array, data: Array) -> Derivatives:
    value, slope, curvature = loss.derivatives(z[:, 0], data[:, 0])
    if type(loss) is losses.Huber:
        # Rows just beyond the bend get some curvature, or each step would trip over one.
        nearness = loss.delta / np.maximum(np.abs(z[:, 0] - data[:, 0]), loss.delta)
        curvature = np.maximum(curvature, _BEYOND_BEND * nearness**2)
    return value, slope[:, None], np.maximum(curvature, least_curvature)[:, None]


def _compiled_form(loss: losses.Loss, y: Array) -> tuple[Fused, float, Array] | None:
    """Its code, its parameter, and for each row the part of the loss that depends on y alone."""
    power = loss.power if type(loss) is losses.Tweedie else None
    if type(loss) in (losses.Poisson, losses.Gamma) or power in (1, 2):
        code = Fused.POISSON if type(loss) is losses.Poisson or power == 1 else Fused.GAMMA
        return code, 0.0, np.log(np.where(y > 0, y, 1))
    if power:
        return Fused.TWEEDIE, power, y ** (2 - power) / ((1 - power) * (2 - power))
    if type(loss) is losses.NegativeBinomial:
        known = xlogy(y, y) - (y + 1 / loss.theta) * np.log1p(loss.theta * y)
        return Fused.NEGATIVE_BINOMIAL, loss.theta, known
    if type(loss) is losses.Binomial:
        return Fused.BINOMIAL, 0.0, xlogy(y, y) + xlogy(1 - y, 1 - y)
    return None


def row_loss(loss: losses.Loss, y: Array, least_curvature: float = 0.0) -> tuple[ArrayLoss, Array]:
    """The loss, and the data that it needs of each row."""
    if type(loss) is losses.Binomial and y.dtype.kind != "f":  # labels
        return LOGISTIC, 2.0 * y[:, None] - 1
    derivatives = partial(_derivatives, loss, least_curvature)
    if (form := _compiled_form(loss, y)) is None:
        return ArrayLoss(derivatives), y[:, None].copy()
    return ArrayLoss(derivatives, *form[:2]), np.column_stack([y, form[2]])
