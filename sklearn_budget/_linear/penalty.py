"""Penalties on the slopes, and the quadratic part of one as a solver sees it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._design import Array

# A penalty under this share of a typical column's sum of squares is weak.
_WEAK = 1e-8


@dataclass(frozen=True)
class Penalty(ABC):
    """``l2 / 2 · Σ factorⱼ wⱼ²``, plus a convex part that is not smooth, which a subclass defines.

    That part is reached only through `terms` and `prox`, so a new penalty is one subclass. Slopes
    have a row for each output.
    """

    l2: float
    factors: Array

    @property
    @abstractmethod
    def is_smooth(self) -> bool:
        """Whether the quadratic part is all that there is."""

    @abstractmethod
    def terms(self, slopes: Array) -> Array:
        """Numbers that add up to the other part. Their changes keep more digits than the sum's."""

    @abstractmethod
    def prox(self, slopes: Array, step: Any) -> Array:
        """The w that minimises that part plus ``‖w − slopes‖² / (2 · step)``."""


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """Its part that is not smooth is ``l1 · Σ factorⱼ |wⱼ|``. Each slope may have its own step."""

    l1: float

    @classmethod
    def mixed(cls, alpha: float, l1_ratio: float, factors: Array) -> Self:
        return cls(alpha * (1 - l1_ratio), factors, alpha * l1_ratio)

    @property
    def is_smooth(self) -> bool:
        return not (self.l1 and self.factors.any())

    @property
    def thresholds(self) -> Array:
        """The gradient that each slope needs to leave zero."""
        return self.l1 * self.factors

    def terms(self, slopes: Array) -> Array:
        return self.thresholds * np.abs(slopes)

    def prox(self, slopes: Array, step: Any) -> Array:
        return np.sign(slopes) * np.maximum(np.abs(slopes) - self.thresholds * step, 0)

    def value(self, slopes: Array) -> float:
        """The whole penalty."""
        sizes = np.abs(slopes)
        return float(np.sum(self.factors * sizes * (self.l1 + self.l2 / 2 * sizes)))

    def on(self, columns: Array) -> Self:
        return replace(self, factors=self.factors[columns])


@dataclass(frozen=True)
class QuadraticPenalty:
    """``strength / 2 · Σ factorⱼ wⱼ²`` over a design's columns, whose Hessian is `diagonal`.

    `least_norm` marks a penalty too weak for a solver to feel. Of the many coefficients that fit
    alike, the solver must then find the shortest by never leaving the span of the rows.
    """

    strength: float
    diagonal: Array
    factors: Array  # 0 for the intercept
    is_slope: Array
    is_uniform: bool  # whether all slopes are penalised alike
    least_norm: bool

    @classmethod
    def build(
        cls,
        strength: float,
        moments: Array,
        factors: Array | None = None,
        *,
        least_norm: bool,
        tied: bool = False,
    ) -> Self:
        """`tied` says that a constraint may need the coefficient of an empty column."""
        is_slope = np.arange(moments.shape[1]) < moments.shape[1] - 1
        is_uniform = factors is None or not strength or bool(np.all(factors == 1))
        padded = 1.0 * is_slope if factors is None else np.append(factors, 0.0)
        # A column of zeros has no curvature. Any penalty keeps it at zero and the Hessian regular.
        diagonal = np.where(
            moments.any(axis=0) | (is_slope & tied), strength * padded, strength or 1.0
        )
        if least_norm := least_norm and is_uniform:
            squares = moments[1, :-1][moments[1, :-1] > 0]
            least_norm = not len(squares) or bool(strength <= _WEAK * np.median(squares))
        return cls(strength, diagonal, padded, is_slope, is_uniform, least_norm)

    def varied(self, strengths: Array) -> Self:
        """A row for each strength."""
        extra = np.outer(strengths - self.strength, self.factors)
        return replace(self, diagonal=self.diagonal + extra)

    def repeated(self, times: int) -> Self:
        """The penalty on several sets of coefficients, laid end to end."""
        if times == 1:
            return self
        diagonal, factors, is_slope = (
            np.tile(part, times) for part in (self.diagonal, self.factors, self.is_slope)
        )
        return replace(self, diagonal=diagonal, factors=factors, is_slope=is_slope)
