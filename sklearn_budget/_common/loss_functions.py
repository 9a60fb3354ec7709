"""Losses of a linear predictor z, of shape (rows, outputs).

Each returns its value, slope and curvature, and names its compiled form, if it has one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._design import Array, Fused

Derivatives = tuple[Array, Array, Array | None]

_LARGEST_EXPONENT = 60.0  # a step that goes so far is rejected anyway, and must not overflow


@dataclass(frozen=True)
class ArrayLoss:
    """A function of the predictors and of each row's data, such as its target."""

    derivatives: Callable[[Array, Array], Derivatives]
    fused: Fused | None = None
    parameter: float = 0.0

    def __call__(self, z: Array, data: Array) -> Derivatives:
        return self.derivatives(z, data)


def _half_square(z: Array, _: Array) -> Derivatives:
    """½‖z‖². With curvatures as weights, its gradient is the product with a Hessian."""
    return np.einsum("ik,ik->i", z, z) / 2, z, None


def _squared_error(z: Array, y: Array) -> Derivatives:
    return _half_square(z - y, y)


def _logistic(z: Array, signs: Array) -> Derivatives:
    """log(1 + exp(−sign·z)), for signs of ±1."""
    margin = signs * z
    odds = np.exp(-np.abs(margin))
    likelier = 1 / (1 + odds)
    value = np.log1p(odds) + np.maximum(-margin, 0)
    return value[:, 0], -signs * likelier * np.where(margin > 0, odds, 1), odds * likelier**2


def _softmax(z: Array, labels: Array) -> Derivatives:
    """The multinomial loss. Its curvature, diag(p) − ppᵀ, is returned as the probabilities p."""
    own = np.arange(len(z)), labels[:, 0].astype(np.intp)
    slope = z - z.max(axis=1, keepdims=True)
    lead = slope[own]
    odds = np.exp(slope, out=slope)[own]
    # Summing the other classes keeps the digits that 1 − p loses on a confident row.
    slope[own] = 0
    others = slope.sum(axis=1)
    mass = others + odds
    slope *= (1 / mass)[:, None]
    probabilities = slope.copy(order="K")
    slope[own], probabilities[own] = -others / mass, odds / mass
    return np.where(lead < 0, np.log(mass) - lead, np.log1p(others)), slope, probabilities


def _softmax_quadratic(z: Array, probabilities: Array) -> Derivatives:
    """½ zᵀ(diag(p) − ppᵀ)z, whose gradient is the product with the multinomial Hessian."""
    slope = z - np.vecdot(probabilities, z)[:, None]
    slope *= probabilities
    return np.vecdot(slope, z) / 2, slope, None


def _huber(z: Array, y: Array) -> Derivatives:
    """Half the square of a residual up to 1, and linear beyond."""
    residual = z - y
    slope = np.clip(residual, -1, 1)
    return np.einsum("ik,ik->i", slope, residual - slope / 2), slope, 1.0 * (slope == residual)


def _exponential(z: Array, signs: Array) -> Derivatives:
    """exp(−sign·z), for signs of ±1."""
    value = np.exp(np.minimum(-signs * z, _LARGEST_EXPONENT))
    return value[:, 0], -signs * value, value


def _multiclass_exponential(z: Array, labels: Array) -> Derivatives:
    """exp(mean z − z[label]), with the diagonal of its curvature."""
    code = (np.arange(z.shape[1]) == labels) - 1 / z.shape[1]
    value = np.exp(np.minimum(-np.einsum("ik,ik->i", code, z), _LARGEST_EXPONENT))
    slope = -code * value[:, None]
    return value, slope, -code * slope


HALF_SQUARE = ArrayLoss(_half_square, Fused.HALF_SQUARE)
SQUARED_ERROR = ArrayLoss(_squared_error, Fused.SQUARED_ERROR)
LOGISTIC = ArrayLoss(_logistic, Fused.LOGISTIC)
SOFTMAX = ArrayLoss(_softmax, Fused.SOFTMAX)
SOFTMAX_QUADRATIC = ArrayLoss(_softmax_quadratic, Fused.SOFTMAX_QUADRATIC)
HUBER = ArrayLoss(_huber)
EXPONENTIAL = ArrayLoss(_exponential)
MULTICLASS_EXPONENTIAL = ArrayLoss(_multiclass_exponential)
