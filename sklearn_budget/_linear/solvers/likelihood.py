"""Logistic regression over arrays, binary and multinomial."""

import numpy as np

from ..._common.classes import NEVER, class_totals
from ..._common.loss_functions import LOGISTIC, SOFTMAX
from ..._design import kept, per_row, weighted_mean
from ..datafit import LogLoss
from ..hessian import contrasts
from ..problem import LinearProblem, Start
from ..solution import Solution, to_shifted
from .descent import Descent
from .driver import warn
from .objective import Classification, Point
from .separation import partly_separated, separated
from .solver import Solver


def solve_logistic(
    problem: LinearProblem, datafit: LogLoss, solver: Solver, start: Start | None
) -> Solution:
    design, weights, term = problem.rows.design, problem.rows.weights, problem.proximal_term()
    labels, n_classes, binary = datafit.y, datafit.n_classes, datafit.n_classes == 2
    totals = class_totals(labels, weights, n_classes)
    # A class without weight has its optimum at an intercept of −∞, so it is left out of the fit.
    fitted = totals > 0 if design.constant else np.full(n_classes, True)
    numbers = np.maximum(np.cumsum(fitted) - 1.0, 0)
    outputs = np.array([True]) if binary else fitted
    coef, k = np.zeros((len(outputs), design.n_columns)), int(outputs.sum())
    if term is not None:
        coef, term = term.prox(coef, 0.0), term.of_outputs(outputs)
    descent = Descent(problem.rows, k, problem.penalty, term, solver)

    baseline = np.zeros((k, design.n_columns))
    offset = datafit.offset
    if offset.size:
        offset = per_row(lambda part: part.compress(outputs, axis=1), offset)
    if design.constant:
        baseline[:, -1] = np.diff(np.log(totals)) if binary else np.log(totals[fitted])
        if offset.size:
            baseline[:, -1] -= weighted_mean(offset, weights)
    loss, codes = (LOGISTIC, 2 * numbers - 1) if binary else (SOFTMAX, numbers)
    data = kept(per_row(codes.take, labels[:, None]))
    basis = contrasts(k) if k > 1 and term is None else None
    objective = Classification(
        design, loss, data, weights, descent.quadratic, baseline, basis, offset=offset
    )
    separable = False

    def has_no_minimum(point: Point, close: bool) -> bool:
        nonlocal separable
        separable = (not problem.penalty.l2 and separated(objective, point)) or (
            close and partly_separated(objective, point, descent.schedule)
        )
        return separable

    warm = None if start is None else to_shifted(design, *start)[outputs]
    watched = descent.unbounded and term is None
    outcome = descent.run(objective, warm, has_no_minimum if watched else None)
    if separable:
        cure = "Penalise the free columns" if problem.penalty.l2 else "Use a finite C"
        warn(
            "The classes are separable, wholly or in part, so without a penalty there is no finite "
            f"solution, and the size of the coefficients is arbitrary. {cure}."
        )
    else:
        endless = "classes are separable" if descent.unbounded else ""
        outcome.warn_unless_converged(descent.name, endless)
    coef[outputs] = objective.by_output(outcome.coef)
    n_iter = np.array([outcome.n_iter], dtype=np.int32)
    solution = Solution.of(
        design, coef, n_iter, descent.name, descent.schedule.sketch_size, outcome.history
    )
    if not binary:
        solution.intercept[outputs] -= solution.intercept[outputs].mean()
    solution.intercept[~outputs] = NEVER
    return solution
