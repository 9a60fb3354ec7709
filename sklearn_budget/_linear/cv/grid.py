"""The penalties that a path tries when the user gives only their number."""

from numbers import Integral
from typing import Any

import numpy as np

from ..._common.checks import check_integer, check_number
from ..._design import Array, filled, weighted_mean
from ..datafit import where_counted
from ..estimators.penalised import TrainingSet
from ..estimators.ridge_base import check_alphas
from ..hessian import Hessian
from ..penalty import ElasticNet
from ..problem import LinearProblem
from ..solution import to_shifted
from ..solvers.minimise import minimise
from ..solvers.solver import Solver

USUAL_EPS = 1e-3  # as in scikit-learn
_RIDGE_MARGIN = 100  # beyond the largest curvature of a column, and short of a single row's
_STRONG = 0.5  # of the largest correlation of a column with y
_ROUNDING = 1e-13  # of a gradient, beside the curvature


def check_grid(name: str, given: Any) -> int | Array:
    """A number of alphas, or the alphas themselves."""
    if isinstance(given, Integral):
        return check_integer(name, given, at_least=1)
    return check_alphas(name, given)


def check_eps(eps: Any) -> float | None:
    if eps is None:
        return None
    if check_number("eps", eps, above=0) > 1:
        raise ValueError(f"eps must be at most 1; got {eps!r}.")
    return float(eps)


class AutomaticGrid:
    """From the model in which every penalised slope is zero, down to one that is barely held."""

    def __init__(self, training: TrainingSet, solver: Solver) -> None:
        rows, datafit, self._training = training.rows, training.datafit, training
        rows.check_finite()
        self._held = training.factors > 0
        z = where_counted(self._null_predictors(solver), rows.weights)
        slope, curvature = (datafit.derivative(order, z) for order in (1, 2))
        gradient = rows.design.backward(slope * rows.weights[:, None])[:, :-1]
        self._pull = (-gradient if training.positive else np.abs(gradient)).max(axis=0)
        if datafit.n_outputs > 1:
            curvature = curvature * (1 - curvature)
        self._curvature = weighted_mean(curvature.mean(axis=1), rows.weights) or 1.0
        self._units = datafit.penalty(ElasticNet(1.0, training.factors, 1.0), rows.weights.sum())

    def _null_predictors(self, solver: Solver) -> Array:
        rows, datafit = self._training.rows, self._training.datafit
        design, free = rows.design, np.flatnonzero(~self._held)
        if len(free) or datafit.n_outputs > 1:
            # A design needs a column, so without free ones it gets one that a penalty holds at 0.
            design = design.columns(free if len(free) else np.arange(1))
            penalty = ElasticNet(0.0 if len(free) else 1e150, np.ones(design.n_columns - 1), 0.0)
            narrow = Hessian(design, rows.weights), datafit, penalty, None, self._training.positive
            null = minimise(LinearProblem(*narrow), solver.quiet)
            z = design.forward(to_shifted(design, null.slopes, null.intercept))
        else:
            level = datafit.best_constant(rows.weights) if design.constant else 0.0
            z = filled(rows.weights, level, 1)
        return datafit.plus_offset(z)

    def alphas(self, count: int, l1_ratio: float, eps: float | None, usual_eps: float) -> Array:
        """`eps` is the user's ratio of the smallest to the largest, if one was given."""
        held, factors, rows = self._held, self._training.factors, self._training.rows
        sums, squares = rows.moments[:, :-1]
        spread = squares - rows.design.constant * sums**2 / rows.weights.sum()
        held = held & (spread > 1e-12 * squares)
        correlations = self._pull[held] / np.sqrt(spread[held] * rows.weights.sum())
        if not np.max(correlations, initial=0) > _ROUNDING * self._curvature:
            return np.ones(count)  # No penalty changes the model.
        if not l1_ratio:
            levels = self._curvature * spread[held] / factors[held] / self._units.l2
            n_rows = max(rows.weights.sum(), int((rows.weights > 0).sum()))
            ends = levels.max() * _RIDGE_MARGIN, levels.min() / n_rows / _RIDGE_MARGIN
            return np.geomspace(*ends, count)
        entries = self._pull[held] / factors[held] / self._units.l1 / l1_ratio
        if eps is not None:
            return np.geomspace(entries.max(), eps * entries.max(), count)
        # A column in small units enters late, however well it predicts y.
        latest = entries[correlations >= _STRONG * correlations.max()].min()
        is_held_back = usual_eps * entries.max() > latest / 2  # to under half of its coefficient
        start = latest if is_held_back else entries.max()
        return np.geomspace(entries.max(), usual_eps * start, count)
