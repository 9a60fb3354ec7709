"""What the linear estimators share: checking their settings and data, and predicting."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._common.checks import check_flag, check_generator, check_integer, check_number, check_option
from ..._common.inputs import as_numbers, check_finite, check_rows, check_training
from ..._common.offsets import check_offset
from ..._common.outputs import follows_input, scored
from ..._common.stored import Stored
from ..._design import Array, linear_predictor, make_design
from ...sketches import _BY_NAME, _Sketch
from ..hessian import Hessian
from ..problem import Start
from ..solution import Solution
from ..solvers.driver import Stopping
from ..solvers.solver import Solver

# They all find the same model, so each stands for "auto".
_SCIKIT_LEARN_SOLVERS = (
    *("cholesky", "lbfgs", "liblinear", "lsqr", "sag", "saga", "sparse_cg", "svd"),
    *("newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"),
)


class LinearModel(Stored, BaseEstimator):
    """The base of the linear estimators, which set these parameters."""

    fit_intercept: bool
    solver: str
    sketch: Any
    sketch_size: int | str
    tol: float
    warm_start: bool
    random_state: Any
    verbose: int

    n_features_in_: int
    coef_: Array
    intercept_: Any
    n_iter_: Any

    def _solver(self, solvers: Collection[str], max_iter: object) -> Solver:
        """Check the shared parameters, and return them as a solver takes them."""
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("warm_start", getattr(self, "warm_start", False))
        name = "auto"
        if not (isinstance(self.solver, str) and self.solver in _SCIKIT_LEARN_SOLVERS):
            name = check_option("solver", self.solver, ("auto", *solvers))
        sketch = self.sketch
        if isinstance(sketch, _Sketch):
            sketch._check()
        else:
            kind = check_option("sketch", sketch, ("auto", *_BY_NAME))
            sketch = None if kind == "auto" else _BY_NAME[kind]()
        size = None
        if not (isinstance(self.sketch_size, str) and self.sketch_size == "auto"):
            size = check_integer("sketch_size, unless 'auto',", self.sketch_size, at_least=1)
        tol = check_number("tol", self.tol, at_least=0)
        limit = check_integer("max_iter", max_iter, at_least=1)
        verbose = check_integer("verbose", self.verbose, at_least=0)
        stopping = Stopping(tol, limit, verbose, type(self).__name__)
        return Solver(name, sketch, size, stopping, check_generator(self.random_state))

    def _penalty_factors(self, n_features: int) -> Array:
        if (given := getattr(self, "penalty_factor", None)) is None:
            return np.ones(n_features)
        wanted = f"penalty_factor must have a number for each of the {n_features} columns"
        if hasattr(given, "keys") and any(isinstance(key, str) for key in given.keys()):  # noqa: SIM118
            names = list(getattr(self, "feature_names_in_", []))
            if strays := set(given.keys()) ^ set(names):
                raise ValueError(
                    "penalty_factor must name exactly the columns of a frame X; these names are in "
                    f"only one of the two: {', '.join(sorted(map(str, strays)))}."
                )
            given = [given[name] for name in names]
        try:
            factors = np.array(given, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{wanted}; got {given!r}.") from error
        if factors.shape != (n_features,):
            raise ValueError(f"{wanted}; got shape {factors.shape}.")
        if not (is_valid := (factors >= 0) & (factors < np.inf)).all():
            raise ValueError(
                "penalty_factor must be finite and not negative; got "
                f"{factors[is_valid.argmin()]} for column {is_valid.argmin()}."
            )
        return factors

    def _check_data(self, X: Any, y: Any, **options: bool) -> tuple[Any, Array]:
        # X's values are checked with its moments, in a pass that has to be made anyway.
        return check_training(self, X, y, finite=False, gather=False, **options)

    def _design(self, X: Any, weights: Array, outputs: int = 1) -> Hessian:
        """The weighted design. Its moments, a solver's first pass, show whether X is finite."""

        def refuse() -> None:
            check_finite(self, X)
            raise ValueError(
                "X or sample_weight has values so large that the sum of a column's squares "
                "overflows. Rescale them."
            )

        design = make_design(X, weights, intercept=self.fit_intercept, outputs=outputs)
        return Hessian(design, weights, refuse)

    def _slopes(self) -> Array:
        """`coef_` as an array, also after `sparsify`."""
        coef: Any = self.coef_
        return coef.toarray() if issparse(coef) else coef

    def _warm_start(self, outputs: int, n_features: int) -> Start | None:
        """The last fit, if a warm start is asked for and its shape suits."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        slopes = np.atleast_2d(self._slopes())
        suits = slopes.shape == (outputs, n_features)
        return (slopes, np.broadcast_to(self.intercept_, outputs)) if suits else None

    def _store(self, solution: Solution) -> None:
        self.coef_ = solution.slopes
        self.intercept_ = solution.intercept
        self.n_iter_ = solution.n_iter
        self.error_history_ = solution.history
        self.solver_ = solution.solver
        self.sketch_size_ = solution.sketch_size

    def _linear_predictor(self, X: Any, offset: Any) -> Array:
        check_is_fitted(self, "coef_")
        slopes = self._slopes()
        # Where no slope is 0, a NaN or an infinity in X shows in the product, which saves a pass.
        shows = type(X) is np.ndarray and X.dtype.kind == "f" and bool(np.all(slopes))
        with config_context(assume_finite=shows or None), np.errstate(invalid="ignore"):
            X = check_rows(self, X, ("csr", "csc"))
            z = linear_predictor(X, slopes, self.intercept_)
        if shows and not np.isfinite(z).all():
            check_finite(self, X)
        if offset is not None:
            z += check_offset(offset, len(z), z.size // len(z)).reshape(z.shape)
        return z

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(RegressorMixin, LinearModel):
    """A model that predicts its linear predictor, for one target or several."""

    def _check_targets(self, X: Any, y: Any, *, multi_output: bool) -> tuple[Any, Array]:
        if issparse(y):
            raise TypeError("y must be dense; convert it with y.toarray().")
        X, y = self._check_data(X, y, multi_output=multi_output, y_numeric=True)
        return X, as_numbers(y)

    @follows_input
    def predict(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.
        offset : float or array-like, shaped as the predictions, default=None
            Added to the predictions.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            Predictions, in double precision.
        """
        return self._linear_predictor(X, offset)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """The share of the variance explained, R².

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        offset : float or array-like, shaped as y, default=None
            As in `predict`.

        Returns
        -------
        score : float
            1 for a perfect fit, and 0 for the best constant.
        """
        return scored(r2_score, self, X, y, sample_weight, offset)
