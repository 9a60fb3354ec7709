"""Tweedie's deviances, for counts and amounts. Models of them have a log link."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from ..._design import Array
from ...losses import Loss, Tweedie
from .base import BlendObjective, Coding, NumericObjective
from .squared import SquaredAsinhObjective, SquaredErrorObjective

_LEAST_MEAN, _LARGEST_LINK = 1e-50, 50.0  # the first is a share of the largest y
_LEAST_SHARE = 1e-6  # of the least positive y, or of the mean: no prediction is lower
_NAMES = {1.0: "poisson", 2.0: "gamma"}


@dataclass(frozen=True)
class TweedieObjective(NumericObjective):
    """The `power` is 1 for Poisson's deviance and 2 for the gamma deviance, and never under 1."""

    power: float

    name = "tweedie"

    @property
    def label(self) -> str:
        return _NAMES.get(self.power, f"tweedie({self.power:g})")

    @property
    def alternatives(self) -> list[BlendObjective]:
        """Each deviance estimates the mean. Above a power of 2, it is not convex in the link."""
        own, poisson = TweedieObjective(min(self.power, 2.0)), TweedieObjective(1.0)
        return list(dict.fromkeys([own, SquaredAsinhObjective(), poisson, SquaredErrorObjective()]))

    @property
    def exposure_power(self) -> float:
        return 2 - self.power

    def target_rule(self, y: Array) -> tuple[Array, str]:
        return (y <= 0, "be positive") if self.power >= 2 else (y < 0, "not be negative")

    def check_target(self, y: Array, weights: Array | None) -> None:
        super().check_target(y, weights)
        if not (y if weights is None else y * weights).any():
            raise ValueError(
                f"For the loss {self.label}, y must be positive in some rows; all are 0."
            )

    def least_prediction(self, y: Array) -> float:
        return _LEAST_SHARE * float(y[y > 0].min(initial=y.mean() or 1))

    def row_terms(self, predicted: Array, y: Array) -> Array:
        """The predictions, of which a residual would lose the small ones' digits."""
        return predicted

    def row_losses(self, terms: Array, y: Array) -> Array:
        means, power = np.maximum(terms, _LEAST_MEAN * (y.max() or 1)), self.power
        if power == 1:
            return 2 * (xlogy(y, y) - y * np.log(means) - y + means)
        if power == 2:
            return 2 * (np.log(means / y) + y / means - 1)
        low, high = 1 - power, 2 - power
        return 2 * (y**high / (low * high) + means**low * (means / high - y / low))

    def working_weights(self, predicted: Array, y: Array, least_residual: float) -> Array:
        return (predicted / predicted.max()) ** -self.power

    def best_constant(self, y: Array, weights: Array | None) -> Any:
        return np.average(y, weights=weights)

    def inverse_link(self, raw: Array) -> Array:
        return np.exp(np.minimum(raw, _LARGEST_LINK))

    def raw_losses(self, raw: Array, y: Array) -> Array:
        return self.row_losses(self.inverse_link(raw[:, 0]), y) / 2

    def raw_slopes(self, raw: Array, y: Array) -> Array:
        means = self.inverse_link(np.maximum(raw, -_LARGEST_LINK))
        return means ** (1 - self.power) * (means - y[:, None])

    def raw_start(self, y: Array, weights: Array) -> tuple[Array, float]:
        return np.log([np.average(y, weights=weights) or _LEAST_SHARE]), 1.0

    def learn_coding(self, y: Array, *, rescale: bool) -> Coding:
        return {"centre": 0.0, "scale": float(y.mean()) or 1.0}

    def lightgbm_settings(self, y: Array) -> dict[str, Any]:
        """Its own metrics lack the deviance's constant, so a gain as a share would mean nothing."""
        settings = {"objective": _NAMES.get(self.power, "tweedie"), "max_delta_step": 3}
        power = {} if self.power in _NAMES else {"tweedie_variance_power": self.power}
        return settings | power | {"metric": "None"}

    def linear_loss(self) -> Loss:
        return Tweedie(self.power)
