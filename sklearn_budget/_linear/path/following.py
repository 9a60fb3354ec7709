"""Paths that a search follows, one candidate at a time, on the same rows.

An estimator offers one with `_path_parameters` and `_path(family, X, y, sample_weight)`. The first
maps each parameter to 1 or -1: whether its values are best met in rising or falling order. The
second returns None where a fit on the path might differ from a plain one. A path's `fit(model)`
fits the model in place, or returns False.
"""

import copy
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from ..._design import Array
from ..carryover import Carryover

LOOSEST_TOL = 1e-6  # above it, where a solver starts would show in the scores
_NEIGHBOURS = 3  # earlier solutions from which a start is extrapolated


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


class WarmPath:
    """Each fit starts from where the nearest earlier solutions point, and with their Hessian.

    `place` gives a model's strength of penalty, and whatever else tells its path from another.
    """

    def __init__(
        self, place: Callable[[Any], tuple[Any, Any]], X: Any, y: Any, sample_weight: Any
    ) -> None:
        self._place, self._data = place, (X, y, sample_weight)
        self._found: dict[Any, dict[float, tuple[Array, Array]]] = {}
        self._carryovers: dict[Any, Carryover] = {}

    def fit(self, model: Any) -> bool:
        strength, branch = self._place(model)
        if not is_strength(strength) or not isinstance(branch, Real):
            return False
        found, here = self._found.setdefault(branch, {}), math.log(strength)
        carryover = self._carryovers.setdefault(branch, Carryover())
        if near := sorted(found, key=lambda log: abs(log - here))[:_NEIGHBOURS]:
            shares = [math.prod((b - here) / (b - a) for b in near if b != a) for a in near]
            parts = zip(*(found[log] for log in near), strict=True)
            model.coef_, model.intercept_ = (np.tensordot(shares, part, 1) for part in parts)
            excess = np.expm1(np.array(near) - here) * shares
            carryover.imbalance = np.tensordot(excess, [found[log][0] for log in near], 1)
        model.warm_start = True
        model._fit(*self._data, carryover)
        model.warm_start = False
        found[here] = np.array(model.coef_), np.array(model.intercept_)
        return True
