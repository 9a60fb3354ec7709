"""What the ridge estimators share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from ..._common.checks import check_number
from ..._common.inputs import check_weights
from ..._common.offsets import check_offset
from ..._design import Array
from ..hessian import Hessian
from ..solution import Solution
from ..solvers.compress import compress
from ..solvers.least_squares import SOLVERS, solve_ridge
from ..solvers.solver import Solver
from .base import LinearRegressor

_DEFAULT_MAX_ITER = 10_000


def check_alphas(name: str, given: Any) -> Array:
    listed = np.asarray(given, dtype=object).ravel()
    if not len(listed):
        raise ValueError(f"{name} must not be empty.")
    return np.array([check_number(name, alpha, at_least=0) for alpha in listed])


class RidgeModel(MultiOutputMixin, LinearRegressor):
    max_iter: int | None

    def _ridge_solver(self) -> Solver:
        return self._solver(SOLVERS, _DEFAULT_MAX_ITER if self.max_iter is None else self.max_iter)

    def _check_problem(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, offset: ArrayLike | None = None
    ) -> tuple[Any, Array, Array]:
        """X, y less the offset, and the weights."""
        X, y = self._check_targets(X, y, multi_output=True)
        if offset is not None:
            y = y - check_offset(offset, len(y), y.size // len(y), y).reshape(*y.shape)
        return X, y, check_weights(sample_weight, len(y), y)

    def _solve_ridge(
        self, rows: Hessian, y: Array, alphas: Array, solver: Solver, **options: Any
    ) -> Solution:
        if solver.name != "sketch_and_solve":
            return solve_ridge(rows, y, alphas, solver, **options)
        small = compress(rows, y, solver)
        return small.restored(solve_ridge(small.hessian, small.y, alphas, small.solver, **options))

    def _store_ridge(self, solution: Solution, y_dimensions: int) -> None:
        """In the shapes that `Ridge` gives."""
        self._store(solution)
        if len(self.coef_) == 1:
            self.coef_ = self.coef_[0]
        if not self.fit_intercept:
            self.intercept_ = 0.0
        elif y_dimensions == 1:
            self.intercept_ = self.intercept_[0]
