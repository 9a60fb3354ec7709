"""The ridge estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array

from .._checks import check_flag, check_number, check_weights
from .._design import Array
from .base import LinearModel
from .least_squares import SOLVERS, solve_ridge

_DEFAULT_MAX_ITER = 10_000


class SketchedRidge(MultiOutputMixin, RegressorMixin, LinearModel):
    """Ridge regression: the same model as scikit-learn's `Ridge`, sooner on large data.

    Minimises ``‖y − Xw − b‖² + alpha·‖w‖²``. A random sketch of X only steers the solver, so the
    answer is the exact one to within `tol`. Columns need no centring or scaling.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        Strength of the penalty. With 0, the least-squares solution of least norm.
    fit_intercept : bool, default=True
        Whether to fit b, which is not penalised.
    solver : {"auto", "pcg", "direct"}, default="auto"
        "pcg" runs conjugate gradients, preconditioned by a sketch, or by a diagonal where X is
        too wide for one. "direct" factors the exact Gram matrix and refines the solution. "auto"
        takes the cheaper for this shape and sparsity.
    sketch : str or sketch, default="auto"
        "sparse_sign", "countsketch", "srht", "gaussian", or an object from
        `sklearn_budget.sketches`. A sketch that turns out poor is replaced by a larger one.
    sketch_size : int or "auto", default="auto"
        Rows of the sketch. More rows cost more to factor and save passes over X.
    tol : float, default=1e-6
        Bound on the error of the centred predictions, relative to their size. A fit that misses
        it raises `ConvergenceWarning`.
    max_iter : int, default=None
        The most iterations, each one pass over X. None means 10,000.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients.
    copy_X : bool, default=True
        Accepted for compatibility with `Ridge`. X is never modified.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the sketch, which changes the result by no more than `tol`.
    verbose : int, default=0
        If positive, print the error at each iteration.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The weights w, in double precision whatever the type of X.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept b, or 0.0 without one.
    n_iter_ : ndarray of shape (n_targets,)
        Iterations for each target.
    solver_ : str
        The solver that was used.
    sketch_size_ : int
        Rows of the last sketch, or 0 if there was none.
    n_features_in_ : int
        Columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import SketchedRidge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(SketchedRidge(alpha=0.1).fit(X, y).score(X, y), 4)
    0.5126
    """

    __module__ = "sklearn_budget"

    def __init__(
        self,
        alpha: float | ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
        copy_X: bool = True,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.copy_X = copy_X
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data. Float arrays and CSR matrices are read in place.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self : SketchedRidge
            The fitted estimator.
        """
        settings = self._settings(
            SOLVERS, _DEFAULT_MAX_ITER if self.max_iter is None else self.max_iter
        )
        check_flag("copy_X", self.copy_X)
        listed = np.asarray(self.alpha, dtype=object).ravel()
        alphas = np.array([check_number("alpha", alpha, at_least=0) for alpha in listed])
        if issparse(y):
            raise TypeError("y must be dense; convert it with y.toarray().")
        X, y = self._check_data(X, y, multi_output=True, y_numeric=True)
        given = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        targets = given.reshape(len(given), -1)
        n_targets = targets.shape[1]
        if len(alphas) not in (1, n_targets):
            raise ValueError(
                f"alpha must be a number, or one for each of the {n_targets} targets; "
                f"got {len(alphas)} values."
            )
        weights = check_weights(sample_weight, len(targets))
        design, moments = self._design(X, weights)
        start = self._start((n_targets, X.shape[1]))
        alphas = np.broadcast_to(alphas, n_targets)
        self._store(solve_ridge(design, moments, targets, weights, alphas, start=start, **settings))
        # The shapes that `Ridge` gives.
        if n_targets == 1:
            self.coef_ = self.coef_[0]
        if not self.fit_intercept:
            self.intercept_ = 0.0
        elif given.ndim == 1:
            self.intercept_ = self.intercept_[0]
        return self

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
