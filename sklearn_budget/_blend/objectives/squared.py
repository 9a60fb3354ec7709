"""The squared error, of y or of a transform of it. Every family can minimise these."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri

from ..._design import Array
from .base import BlendObjective, Coding, NumericObjective

_SAMPLED_ROWS = 2000
_BENDS = 2.0 ** np.arange(-8, 6)  # times y's mean distance from its origin


@dataclass(frozen=True)
class SquaredErrorObjective(NumericObjective):
    name, is_corrected, error_power = "squared_error", False, 0.5
    scorer_name: ClassVar[str | None] = "neg_mean_squared_error"

    def row_losses(self, terms: Array, y: Array) -> Array:
        return np.square(terms)

    def working_weights(self, predicted: Array, y: Array, least_residual: float) -> Array:
        return np.ones(len(y))

    def raw_losses(self, raw: Array, y: Array) -> Array:
        return np.square(raw[:, 0] - y) / 2

    def raw_slopes(self, raw: Array, y: Array) -> Array:
        return raw - y[:, None]

    def best_constant(self, y: Array, weights: Array | None) -> Any:
        return np.average(y, weights=weights)

    def lightgbm_settings(self, y: Array) -> dict[str, Any]:
        return {"objective": "l2"}


def best_bend(y: Array) -> tuple[float, float]:
    """The origin and the width with which an asinh makes y most nearly normal.

    A skewed y is then all but logged, and a symmetric one is left as it is.
    """
    some = np.sort(y[:: len(y) // _SAMPLED_ROWS + 1])
    origin = 0.0 if y.min() >= 0 else float(np.median(some))
    widths = _BENDS * (np.abs(some - origin).mean() or np.abs(y - origin).mean() or 1)
    tried = np.arcsinh((some - origin) / widths[:, None])
    normal = ndtri((np.arange(len(some)) + 0.5) / len(some))
    return origin, float(widths[np.argmax(tried @ normal / (tried.std(axis=1) + 1e-300))])


@dataclass(frozen=True)
class AsinhCoded(NumericObjective):
    """Models are fitted to ``asinh((y - origin) / width)``, standardised.

    That is linear near the origin and logarithmic far from it. Models that are to share a
    correction must be given the same `bend`, which is the origin and the width.
    """

    bend: tuple[float, float] | None = field(default=None, kw_only=True)

    def learn_coding(self, y: Array, *, rescale: bool) -> Coding:
        origin, bend = self.bend or best_bend(y)
        bent = np.arcsinh((y - origin) / bend)
        coding = super().learn_coding(bent, rescale=True)
        ends = float(bent.min() - coding["scale"]), float(bent.max() + coding["scale"])
        return coding | {"origin": origin, "bend": bend, "ends": ends}

    def encode(self, y: Array, coding: Coding) -> Array:
        return super().encode(np.arcsinh((y - coding["origin"]) / coding["bend"]), coding)

    def decode(self, outputs: Array, coding: Coding) -> Array:
        bent = super().decode(outputs, coding).clip(*coding["ends"])  # or a stray would explode
        return coding["origin"] + coding["bend"] * np.sinh(bent)

    def as_columns(self, y: Array) -> Array:
        return self.encode(y, self.learn_coding(y, rescale=True))[:, None]


@dataclass(frozen=True)
class SquaredAsinhObjective(AsinhCoded, SquaredErrorObjective):
    """It only stands in for other objectives.

    It wastes less of the rows than their own losses do, so once corrected it often beats them.
    """

    name, scorer_name = "squared_error_of_asinh", None


@dataclass(frozen=True)
class SquaredLogObjective(SquaredErrorObjective):
    """The squared error of ``log(1 + y)``."""

    name, scorer_name, is_corrected = "squared_log_error", "neg_mean_squared_log_error", True

    @property
    def alternatives(self) -> list[BlendObjective]:
        return [self, SquaredAsinhObjective(), SquaredErrorObjective()]

    def target_rule(self, y: Array) -> tuple[Array, str]:
        return y <= -1, "be above -1"

    def least_prediction(self, y: Array) -> float:
        return min(float(y.min()), 0.0)

    def row_losses(self, terms: Array, y: Array) -> Array:
        return np.square(np.log1p(np.maximum(terms / (1 + y), -1 + 1e-12)))

    def working_weights(self, predicted: Array, y: Array, least_residual: float) -> Array:
        excess = np.maximum((predicted - y) / (1 + y), -1 + 1e-12)
        excess[excess == 0] = 1e-12
        return np.log1p(excess) / excess / (1 + excess) / np.square(1 + y)

    def best_constant(self, y: Array, weights: Array | None) -> Any:
        return np.expm1(np.average(np.log1p(y), weights=weights))

    def as_columns(self, y: Array) -> Array:
        return np.log1p(y)[:, None]

    def learn_coding(self, y: Array, *, rescale: bool) -> Coding:
        coding, logs = super().learn_coding(np.log1p(y), rescale=True), np.log1p(y.max())
        return coding | {"most": float(logs + coding["scale"])}

    def encode(self, y: Array, coding: Coding) -> Array:
        return super().encode(np.log1p(y), coding)

    def decode(self, outputs: Array, coding: Coding) -> Array:
        return np.expm1(np.minimum(super().decode(outputs, coding), coding["most"]))
