"""Logistic regression over arrays, binary and multinomial."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._design import Array, Design
from .._losses import LOGISTIC, SOFTMAX
from .curvature import Penalty
from .driver import Iterate, Stopping, run, warn
from .ladder import Ladder
from .newton import SOLVERS, Solver
from .objective import Objective, Point
from .plan import Request, plan_logistic
from .separation import partly_separated, separated
from .solution import Solution, to_shifted

# The other classes' scores sum to zero, so this intercept gives a probability of exactly zero.
_NEVER = -800.0


def _objective(
    design: Design, labels: Array, weights: Array, totals: Array, penalty: Penalty, *, binary: bool
) -> Objective:
    baseline = np.zeros((1 if binary else len(totals), design.n_columns))
    if design.constant:
        baseline[:, -1] = np.diff(np.log(totals)) if binary else np.log(totals)
    loss, data = (LOGISTIC, 2.0 * labels - 1) if binary else (SOFTMAX, labels.astype(np.float64))
    return Objective(design, loss, data[:, None], weights, penalty, baseline)


@dataclass
class _Descent:
    """A solver's iterates, cut short where they show that there is no minimum to reach."""

    objective: Objective
    ladder: Ladder
    tol: float
    separable: bool = False

    def iterates(self, solver: Solver, start: Point) -> Iterator[Iterate]:
        objective, before = self.objective, start
        for point, iterate in solver(objective, start, self.ladder, self.tol):
            close = iterate.relative_error <= self.tol
            if objective.penalty.strength == 0:
                self.separable = separated(objective, point) or (
                    close and partly_separated(objective, point, self.ladder)
                )
            yield replace(iterate, provisional=close and objective.sliding(before, point))
            if self.separable:
                return
            before = point


def solve_logistic(
    design: Design,
    moments: Array,
    labels: Array,
    weights: Array,
    n_classes: int,
    alpha: float,
    *,
    start: tuple[Array, Array] | None,
    request: Request,
    stopping: Stopping,
    rng: np.random.Generator,
) -> Solution:
    """Minimise ``Σ weight·loss + alpha / 2 · ‖w‖²``, for labels numbered from zero."""
    binary = n_classes == 2
    totals = np.bincount(labels, weights, n_classes)
    # A class without weight has its optimum at an intercept of −∞, so it is left out of the fit.
    fitted = totals > 0 if design.constant else np.full(n_classes, True)
    labels = np.maximum(np.cumsum(fitted) - 1, 0)[labels]
    outputs = np.array([True]) if binary else fitted
    plan = plan_logistic(design, int(outputs.sum()), request, unpenalised=alpha == 0)
    ladder = Ladder(plan.rungs, rng, moments, single=plan.single_precision)
    penalty = Penalty.build(alpha, moments, least_norm=False)
    objective = _objective(design, labels, weights, totals[fitted], penalty, binary=binary)

    first = objective.baseline
    if start is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            warm = objective.at(objective.flatten(to_shifted(design, *start)[outputs]))
        first = warm if warm.value < first.value else first

    descent = _Descent(objective, ladder, stopping.tol)
    outcome = run(descent.iterates(SOLVERS[plan.solver], first), stopping)
    if descent.separable:
        warn(
            "The classes are separable, wholly or in part, so without a penalty there is no finite "
            "solution, and the size of the coefficients is arbitrary. Use a finite C."
        )
    else:
        outcome.warn_unless_converged(plan.solver)
    coef = np.zeros((len(outputs), design.n_columns))
    coef[outputs] = objective.by_output(outcome.coef)
    n_iter = np.array([outcome.n_iter], dtype=np.int32)
    solution = Solution.of(design, coef, n_iter, plan.solver, ladder.sketch_size)
    solution.intercept[~outputs] = _NEVER
    return solution
