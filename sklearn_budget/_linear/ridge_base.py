"""What the ridge estimators share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import MultiOutputMixin
from sklearn.utils import check_array

from .._checks import check_number
from .._design import Array
from .._inputs import check_weights
from .._outputs import Regressor, follows_input
from .base import LinearModel
from .compress import compress
from .curvature import Curvature
from .least_squares import SOLVERS, solve_ridge
from .solution import Solution

_DEFAULT_MAX_ITER = 10_000


def check_alphas(name: str, given: Any) -> Array:
    listed = np.asarray(given, dtype=object).ravel()
    if not len(listed):
        raise ValueError(f"{name} must not be empty.")
    return np.array([check_number(name, alpha, at_least=0) for alpha in listed])


class RidgeModel(MultiOutputMixin, Regressor, LinearModel):
    max_iter: int | None

    def _ridge_settings(self) -> dict[str, Any]:
        return self._settings(
            SOLVERS, _DEFAULT_MAX_ITER if self.max_iter is None else self.max_iter
        )

    def _check_problem(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Any, Array, Array]:
        if issparse(y):
            raise TypeError("y must be dense; convert it with y.toarray().")
        X, y = self._check_data(X, y, multi_output=True, y_numeric=True)
        given = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return X, given, check_weights(sample_weight, len(given))

    def _solve_ridge(self, rows: Curvature, y: Array, alphas: Array, **settings: Any) -> Solution:
        if settings["request"].solver != "sketch_and_solve":
            return solve_ridge(rows, y, alphas, **settings)
        small = compress(rows, y, settings)
        return small.restored(solve_ridge(small.curvature, small.y, alphas, **small.settings))

    def _store_ridge(self, solution: Solution, y_dimensions: int) -> None:
        """In the shapes that `Ridge` gives."""
        self._store(solution)
        if len(self.coef_) == 1:
            self.coef_ = self.coef_[0]
        if not self.fit_intercept:
            self.intercept_ = 0.0
        elif y_dimensions == 1:
            self.intercept_ = self.intercept_[0]

    @follows_input
    def predict(self, X: Any) -> Array:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            Predictions, in double precision.
        """
        return self._linear_predictor(X)
