"""The losses that grow only linearly with a large residual."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from ..._design import Array
from ...losses import Huber, Loss, Quantile
from .base import BlendObjective, Coding, NumericObjective
from .squared import AsinhCoded, SquaredAsinhObjective, SquaredErrorObjective

_SMOOTHING = 0.1  # of the standardised y, over which a linear model rounds the loss's corner


@dataclass(frozen=True)
class QuantileObjective(AsinhCoded):
    """The pinball loss. A quantile of the encoded y decodes to the same quantile of y."""

    quantile: float

    name = "quantile"

    @property
    def label(self) -> str:
        return f"quantile({self.quantile:g})"

    @property
    def alternatives(self) -> list[BlendObjective]:
        return [SquaredAsinhObjective(), self, SquaredErrorObjective()]

    def row_losses(self, terms: Array, y: Array) -> Array:
        return np.maximum(terms, 0) - self.quantile * terms

    def working_weights(self, predicted: Array, y: Array, least_residual: float) -> Array:
        slopes = np.where(predicted < y, self.quantile, 1 - self.quantile)
        return slopes / np.maximum(np.abs(predicted - y), least_residual)

    def raw_losses(self, raw: Array, y: Array) -> Array:
        return (raw[:, 0] - y) * self.raw_slopes(raw, y)[:, 0]

    def raw_slopes(self, raw: Array, y: Array) -> Array:
        return (raw > y[:, None]) - self.quantile

    def best_constant(self, y: Array, weights: Array | None) -> Any:
        return np.quantile(y, self.quantile, weights=weights, method="inverted_cdf")

    def lightgbm_settings(self, y: Array) -> dict[str, Any]:
        return {"objective": "quantile", "alpha": self.quantile}

    def linear_loss(self) -> Loss:
        return Quantile(self.quantile, _SMOOTHING)

    @property
    def exposure_power(self) -> float:
        return 1.0


@dataclass(frozen=True)
class AbsoluteErrorObjective(QuantileObjective):
    quantile: float = 0.5

    name, scorer_name = "absolute_error", "neg_mean_absolute_error"

    @property
    def label(self) -> str:
        return self.name

    def row_losses(self, terms: Array, y: Array) -> Array:
        return np.abs(terms)


@dataclass(frozen=True)
class PercentageErrorObjective(AbsoluteErrorObjective):
    """The absolute error over ``abs(y)``."""

    name, scorer_name = "absolute_percentage_error", "neg_mean_absolute_percentage_error"

    @property
    def exposure_power(self) -> float:
        return 0.0

    def target_rule(self, y: Array) -> tuple[Array, str]:
        return y == 0, "not be 0, since errors are divided by it"

    def fitting_weights(self, y: Array) -> Array:
        return 1 / np.abs(y)

    def row_losses(self, terms: Array, y: Array) -> Array:
        return np.abs(terms / y)

    def working_weights(self, predicted: Array, y: Array, least_residual: float) -> Array:
        return super().working_weights(predicted, y, least_residual) / np.abs(y)

    def best_constant(self, y: Array, weights: Array | None) -> Any:
        return super().best_constant(y, (1 if weights is None else weights) / np.abs(y))


@dataclass(frozen=True)
class HuberObjective(NumericObjective):
    """Models are fitted to y in units of `delta`."""

    delta: float

    name = "huber"

    @property
    def label(self) -> str:
        return f"huber({self.delta:g})"

    @property
    def alternatives(self) -> list[BlendObjective]:
        return [SquaredAsinhObjective(), self, SquaredErrorObjective()]

    def row_losses(self, terms: Array, y: Array) -> Array:
        slopes = np.clip(terms, -self.delta, self.delta)
        return slopes * (terms - slopes / 2)

    def working_weights(self, predicted: Array, y: Array, least_residual: float) -> Array:
        return 1 / np.maximum(np.abs(predicted - y), max(self.delta, least_residual))

    def raw_losses(self, raw: Array, y: Array) -> Array:
        return HuberObjective(1.0).row_losses(raw[:, 0] - y, y)

    def raw_slopes(self, raw: Array, y: Array) -> Array:
        return np.clip(raw - y[:, None], -1, 1)

    def best_constant(self, y: Array, weights: Array | None) -> Any:
        def slope(constant: float) -> float:
            return np.average(np.clip(constant - y, -self.delta, self.delta), weights=weights)

        tolerance = 1e-9 * min(self.delta, np.ptp(y))
        return brentq(slope, y.min(), y.max(), xtol=tolerance, disp=False) if tolerance else y[0]

    def learn_coding(self, y: Array, *, rescale: bool) -> Coding:
        return {"centre": float(np.median(y)), "scale": self.delta}

    def lightgbm_settings(self, y: Array) -> dict[str, Any]:
        return {"objective": "huber", "alpha": 1.0, "boost_from_average": False}

    def linear_loss(self) -> Loss:
        return Huber(1.0)
