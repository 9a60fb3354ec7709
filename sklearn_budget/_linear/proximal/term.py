"""The part of an objective that is not smooth: a convex set, and a penalty with kinks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._design import Array
from ...constraints import Box, L1Ball, L2Ball, Simplex
from ..penalty import ElasticNet, Penalty
from .weighted import into_l1_ball, into_l2_ball, onto_sum

_KEEP_SIGNS = (Box, L1Ball, L2Ball)  # with these, a set can follow a shrinkage towards zero


@dataclass(frozen=True)
class ProximalTerm:
    """For slopes with a row for each output. `kind` is the set's class, if it is one of ours.

    A set of ours is also described by the bounds, and by `radius` if it is a ball.
    """

    project: Callable[[Array], Array]
    kind: type | None
    lower: Array
    upper: Array
    radius: float
    penalty: Penalty | None  # unless it is smooth
    positive: bool

    @classmethod
    def build(
        cls,
        constraint: Any,
        shape: tuple[int, ...],
        penalty: Penalty | None = None,
        *,
        positive: bool = False,
    ) -> Self | None:
        """For a `coef_` of this shape. None if there is nothing to it."""
        penalty = None if penalty is None or penalty.is_smooth else penalty
        if constraint is None and penalty is None and not positive:
            return None
        constraint = Box() if constraint is None else constraint
        if isinstance(constraint, type) or not callable(getattr(constraint, "project", None)):
            raise ValueError(
                "constraint must be None or an object with a project(coef) method, such as "
                f"sklearn_budget.constraints.L1Ball(1.0); got {constraint!r}."
            )
        kind = type(constraint) if type(constraint) in (*_KEEP_SIGNS, Simplex) else None
        if kind is None and (penalty or positive):
            raise ValueError(
                f"{'positive=True' if positive else 'l1_ratio above 0'} can be combined with Box, "
                f"L1Ball, L2Ball or Simplex, but not with the constraint {constraint!r}."
            )
        radius = constraint._radius() if kind in (L1Ball, L2Ball) else np.inf
        if radius == 0:
            constraint, kind, radius = Box(0, 0), Box, np.inf
        lower, upper = (constraint if kind is Box else Box())._bounds(shape)
        if positive and upper.min() < 0:
            raise ValueError(f"With positive=True, the constraint {constraint!r} is empty.")
        lower = np.maximum(lower, 0 if positive or kind is Simplex else -np.inf)
        project = _checked(constraint, shape)
        _check_idempotent(project, shape)
        if kind is Simplex:
            if penalty is not None and np.ptp(penalty.factors):
                raise ValueError(
                    "Simplex cannot be combined with both l1_ratio and penalty_factor."
                )
            penalty, positive = None, False  # they add nothing
        return cls(
            project, kind, np.atleast_2d(lower), np.atleast_2d(upper), radius, penalty, positive
        )

    @property
    def ties_columns(self) -> bool:
        """Whether the coefficient of an empty column may matter to the others, as in a sum."""
        return self.kind in (Simplex, None)

    @property
    def confines(self) -> bool:
        """Whether it is known to keep the coefficients finite."""
        bounded = np.isfinite(self.lower).all() and np.isfinite(self.upper).all()
        held = isinstance(self.penalty, ElasticNet) and self.penalty.factors.all()
        return bool(held or self.kind is Simplex or self.radius < np.inf or bounded)

    @property
    def is_orthant(self) -> bool:
        """Whether all it asks is that no slope is negative."""
        is_box = self.kind is Box and self.penalty is None
        return is_box and not self.lower.any() and bool(np.all(self.upper == np.inf))

    @property
    def is_separable(self) -> bool:
        """Whether the penalty, if any, is a weighted L1 norm."""
        return self.penalty is None or isinstance(self.penalty, ElasticNet)

    @property
    def takes_uneven_steps(self) -> bool:
        """Whether `prox` is right with a step for each coefficient."""
        return self.kind is not None and self.is_separable

    @property
    def thresholds(self) -> Array:
        """The weights of that L1 norm, with a row for each output and 0 for the intercepts."""
        out = np.zeros((len(self.lower), self.lower.shape[1] + 1))
        if isinstance(self.penalty, ElasticNet):
            out[:, :-1] = self.penalty.thresholds
        return out

    def terms(self, coef: Array) -> Array:
        """They add up to the penalty's value. `coef` includes intercepts, in any layout."""
        slopes = coef.reshape(len(self.lower), -1)[:, :-1]
        return np.zeros(1) if self.penalty is None else self.penalty.terms(slopes)

    def of_outputs(self, kept: Array) -> Self:
        """The term for these outputs' slopes, where the others' are as near zero as can be."""

        def project(slopes: Array) -> Array:
            whole = np.zeros(self.lower.shape)
            whole[kept] = slopes
            return self.project(whole)[kept]

        return replace(self, project=project, lower=self.lower[kept], upper=self.upper[kept])

    def prox(self, coef: Array, steps: Array | float) -> Array:
        """The nearest point, after the penalty has pulled for a step of this length.

        `coef` includes intercepts, in any layout.
        """
        out = coef.reshape(len(self.lower), -1).copy()
        steps = steps.reshape(out.shape)[:, :-1] if isinstance(steps, np.ndarray) else steps
        slopes = out[:, :-1] if self.penalty is None else self.penalty.prox(out[:, :-1], steps)
        slopes = np.maximum(slopes, 0) if self.positive else slopes
        if isinstance(steps, np.ndarray) and self.kind in (L1Ball, L2Ball, Simplex):
            out[:, :-1] = self._weighted(slopes, steps)
        else:
            out[:, :-1] = self.project(slopes)
        return out.reshape(coef.shape)

    def _weighted(self, slopes: Array, steps: Array) -> Array:
        if self.kind is Simplex:
            return np.array([onto_sum(*row, 1.0) for row in zip(slopes, steps, strict=True)])
        return (into_l1_ball if self.kind is L1Ball else into_l2_ball)(slopes, steps, self.radius)


def _checked(constraint: Any, shape: tuple[int, ...]) -> Callable[[Array], Array]:
    def project(slopes: Array) -> Array:
        nearest = np.asarray(constraint.project(slopes.reshape(shape).copy()), dtype=np.float64)
        if nearest.shape != shape or not np.isfinite(nearest).all():
            found = "NaN or infinity" if nearest.shape == shape else f"shape {nearest.shape}"
            raise ValueError(
                f"constraint.project must return finite numbers of shape {shape}; got {found}."
            )
        return nearest.reshape(slopes.shape)

    return project


def _check_idempotent(project: Callable[[Array], Array], shape: tuple[int, ...]) -> None:
    once = project(np.random.default_rng(0).standard_normal(shape))
    if np.abs(project(once) - once).max() > 1e-6 * (1 + np.abs(once).max()):
        raise ValueError(
            "constraint.project is no projection: it moves a point that it has itself returned."
        )
