"""One fit by Newton's method or a relative, for any datafit, penalty and constraint."""

import numpy as np

from ..datafit import LogLoss, SquaredError
from ..problem import LinearProblem, Start
from ..solution import Solution
from .least_squares import solve_ridge
from .likelihood import solve_logistic
from .regression import solve_regression
from .solver import Solver


def minimise(problem: LinearProblem, solver: Solver, start: Start | None = None) -> Solution:
    datafit, penalty = problem.datafit, problem.penalty
    if isinstance(datafit, LogLoss):
        return solve_logistic(problem, datafit, solver, start)
    if not isinstance(datafit, SquaredError):
        return solve_regression(problem, solver, start)
    y, alphas, term = datafit.y[:, None], np.array([penalty.l2]), problem.proximal_term()
    return solve_ridge(problem.rows, y, alphas, solver, start, factors=penalty.factors, term=term)
