"""A public loss in the form that a pass over X takes: compiled, where there is such a form."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import xlogy

from .. import losses
from .._common.loss_functions import LOGISTIC, ArrayLoss, Derivatives
from .._design import Array, Fused, kept, per_row

_BEYOND_BEND = 0.3  # the curvature that Huber's loss is given just beyond its bend


def _derivatives(loss: losses.Loss, least_curvature: float, z: Array, data: Array) -> Derivatives:
    value, slope, curvature = loss.derivatives(z[:, 0], data[:, 0])
    if type(loss) is losses.Huber:
        # Rows just beyond the bend get some curvature, or each step would trip over one.
        nearness = loss.delta / np.maximum(np.abs(z[:, 0] - data[:, 0]), loss.delta)
        curvature = np.maximum(curvature, _BEYOND_BEND * nearness**2)
    return value, slope[:, None], np.maximum(curvature, least_curvature)[:, None]


def _compiled_form(loss: losses.Loss) -> tuple[Fused, float, Callable[[Array], Array]] | None:
    """Its code, its parameter, and the part of the loss that depends on y alone."""
    power = loss.power if type(loss) is losses.Tweedie else None
    if type(loss) in (losses.Poisson, losses.Gamma) or power in (1, 2):
        code = Fused.POISSON if type(loss) is losses.Poisson or power == 1 else Fused.GAMMA
        return code, 0.0, lambda y: np.log(np.where(y > 0, y, 1))
    if power:
        return Fused.TWEEDIE, power, lambda y: y ** (2 - power) / ((1 - power) * (2 - power))
    if type(loss) is losses.NegativeBinomial:
        theta = loss.theta
        return (
            Fused.NEGATIVE_BINOMIAL,
            theta,
            lambda y: xlogy(y, y) - (y + 1 / theta) * np.log1p(theta * y),
        )
    if type(loss) is losses.Binomial:
        return Fused.BINOMIAL, 0.0, lambda y: xlogy(y, y) + xlogy(1 - y, 1 - y)
    return None


def row_loss(loss: losses.Loss, y: Array, least_curvature: float = 0.0) -> tuple[ArrayLoss, Array]:
    """The loss, and the data that it needs of each row."""
    if type(loss) is losses.Binomial and y.dtype.kind != "f":  # labels
        return LOGISTIC, kept(2.0 * y[:, None] - 1)
    derivatives = partial(_derivatives, loss, least_curvature)
    if (form := _compiled_form(loss)) is None:
        return ArrayLoss(derivatives), per_row(np.copy, y[:, None])
    code, parameter, known = form
    data = per_row(lambda part: np.column_stack([part, known(part)]), y)
    return ArrayLoss(derivatives, code, parameter), kept(data)
