"""Paths that a search follows, one candidate at a time, on the same rows.

An estimator offers one with `_path_parameters` and `_path(family, X, y, **params)`. The first
maps each parameter to 1 or -1: whether its values are best met in rising or falling order. The
second returns None where a fit on the path might differ from a plain one. A path's `fit(model)`
fits the model in place, or returns False.
"""

import copy
import math
from numbers import Real
from typing import TYPE_CHECKING, Any

from .routes import PathSolver

if TYPE_CHECKING:
    from ..estimators.penalised import TrainingSet

LOOSEST_TOL = 1e-6  # above it, where a solver starts would show in the scores


def is_strength(value: Any) -> bool:
    """Whether a penalty gives one solution, wherever the solver starts."""
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


def converges(model: Any, max_iter: int | None) -> bool:
    """Whether its settings are at least as strict as the defaults."""
    is_strict = isinstance(model.tol, Real) and float(model.tol) <= LOOSEST_TOL
    return is_strict and model.max_iter == max_iter and not model.warm_start and not model.verbose


class SolvedPath:
    """Models that were all fitted at once, by their `alpha`."""

    def __init__(self, models: dict[float, Any]) -> None:
        self._models = models

    def fit(self, model: Any) -> bool:
        if not is_strength(model.alpha) or model.alpha not in self._models:
            return False
        fitted = vars(self._models[model.alpha]).items()
        vars(model).update(copy.deepcopy({k: v for k, v in fitted if k.endswith("_")}))
        return True


class FollowedPath:
    """Each fit continues the path of the earlier ones, with their Hessian."""

    def __init__(self, training: "TrainingSet", path: PathSolver) -> None:
        self._training, self._path = training, path
        self._columns_seen: dict[str, Any] | None = None

    def fit(self, model: Any) -> bool:
        if self._columns_seen is None:  # This is the model that checked the data.
            self._columns_seen = {k: v for k, v in vars(model).items() if k.endswith("_in_")}
        alpha, l1_ratio = model._strength()
        if not is_strength(alpha):
            return False
        ((solution,),) = self._path.follow([self._training.penalty(alpha, l1_ratio)])
        vars(model).update(self._columns_seen)
        model._keep(self._training.restored(solution), self._training.data)
        return True
