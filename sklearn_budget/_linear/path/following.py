"""Paths that a search follows, one candidate at a time, on the same rows.

An estimator offers one with `_path_parameters` and `_path(family, X, y, **params)`. The first
maps each parameter to 1 or -1: whether its values are best met in rising or falling order. The
second returns None where a fit on the path might differ from a plain one. A path's `fit(model)`
fits the model in place, or returns False. An estimator with `_follows_splits` has a `FollowedPath`.
"""

import copy
import math
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._common.classes import class_totals
from ..._design import Array
from ..solution import Solution
from ..solvers.solver import Solver
from .routes import PathSolver, route, shares_passes

if TYPE_CHECKING:
    from ..estimators.penalised import TrainingSet

LOOSEST_TOL = 1e-6  # above it, where a solver starts would show in the scores
_DWARFED = 1e6  # a ratio of sums of squares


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


def _keeps_digits(training: "TrainingSet", counts: Array) -> bool:
    """Whether no split's own variation is dwarfed by all rows, by which X and y are centred."""
    rows, y = training.rows, training.datafit.y.astype(np.float64)

    def sums(moments: Array, weights: Array) -> Array:
        """Of each column of X and of y, and of their squares."""
        of_y = [weights @ y, weights @ y**2]
        return np.column_stack([moments[:, :-1], of_y])

    with np.errstate(all="ignore"):
        whole = sums(rows.moments, rows.weights)[1]
        for weights in (rows.weights * own for own in counts.T):
            totals, squares = sums(rows.design.moments(weights), weights)
            spread = squares - totals**2 / weights.sum()
            if not np.all((whole < _DWARFED * spread) | (squares == 0)):
                return False
    return True


class FollowedPath:
    """Each fit continues the path of the earlier ones, with their Hessian.

    `counts` has a column for each split. A penalty is solved for all of them at once, and kept.
    """

    def __init__(self, training: "TrainingSet", counts: Array, solver: Solver) -> None:
        self._training, self._solver = training, solver
        self._path = PathSolver(training.path_problem(counts), solver)
        self._columns_seen: dict[str, Any] | None = None
        self._solved: dict[tuple[float, float], list[Solution]] = {}

    def on_splits(self, model: Any, counts: Array) -> Self | None:
        """For these splits of its rows. None if their fits would differ, or share no pass."""
        training, data = self._training, self._training.data
        if data.classes is not None:
            weights = (data.weights * own for own in counts.T)
            totals = [class_totals(data.datafit.y, own, len(data.classes)) for own in weights]
            if model.class_weight == "balanced" or not np.all(totals):
                return None
        penalty = training.penalty(*model._strength())
        is_shared = shares_passes(route(training.path_problem(counts), penalty, self._solver))
        if is_shared and _keeps_digits(training, counts):
            return type(self)(training, counts, self._solver)
        return None

    def fit(self, model: Any, split: int = 0) -> bool:
        if self._columns_seen is None:  # This is the model that checked the data.
            self._columns_seen = {k: v for k, v in vars(model).items() if k.endswith("_in_")}
        if not is_strength((strength := model._strength())[0]):
            return False
        if (solutions := self._solved.get(strength)) is None:
            (solutions,) = self._path.follow([self._training.penalty(*strength)])
            if len(solutions) > 1:
                self._solved[strength] = solutions
        vars(model).update(self._columns_seen)
        model._keep(self._training.restored(copy.deepcopy(solutions[split])), self._training.data)
        return True
