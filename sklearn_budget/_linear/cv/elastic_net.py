"""The elastic net that chooses its own penalty."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..datafit import SquaredError
from ..estimators.elastic_net import SquaredErrorModel
from ..estimators.penalised import TrainingSet
from .base import CrossValidated, check_l1_ratios, stacked
from .grid import USUAL_EPS, check_eps, check_grid


class SketchedElasticNetCV(SquaredErrorModel, CrossValidated):
    """The elastic net with its penalty cross-validated, in place of `ElasticNetCV` and `LassoCV`.

    On tall data, one reading of X gives every fold's Gram matrix, from which every path is solved
    exactly. A best alpha at the edge of a grid that you set raises `GridEdgeWarning`.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
        The ratios to try. 1 is the lasso.
    alphas : int or array-like, default=100
        The strengths to try, or how many. A number of them starts at the weakest that makes every
        penalised coefficient zero.
    eps : float, default=None
        For a number of alphas, the smallest over the largest. None is 1e-3, or less if the columns'
        units or the scores call for it. It does not apply to a ratio of 0, whose grid spans the
        curvatures of the columns.
    cv : int, splitter or iterable of splits, default=None
        By default, five folds.
    selection_rule : {"best", "one_standard_error"}, default="best"
        The second takes the strongest alpha whose mean score is within one standard error of the
        best, at the best ratio. It gives a simpler model.
    penalty_factor, fit_intercept, positive, solver, sketch, sketch_size, tol, max_iter
        As in `SketchedElasticNet`.
    random_state, verbose
        The same.
    precompute, copy_X, selection, n_jobs
        Accepted for compatibility with `ElasticNetCV`, and not used. Threads follow
        threadpoolctl's limits and ``OMP_NUM_THREADS``.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The chosen penalty.
    alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
        The strengths tried, largest first. Each ratio has its own if they were given as a number.
    mse_path_ : ndarray of shape (n_alphas, n_splits) or (n_l1_ratios, n_alphas, n_splits)
        The mean squared error on each split's test rows.
    coef_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_features)
        The coefficients on all rows, for every penalty.
    intercept_path_ : ndarray of shape (n_l1_ratios, n_alphas)
        Their intercepts.
    coef_, intercept_, n_iter_, error_history_, solver_, sketch_size_, n_features_in_
        As in `SketchedElasticNet`, for the fit on all rows with the chosen penalty.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import SketchedElasticNetCV
    >>> lasso = SketchedElasticNetCV(l1_ratio=1, selection_rule="one_standard_error")
    >>> lasso.fit(*load_diabetes(return_X_y=True)).coef_.nonzero()[0]
    array([1, 2, 3, 6, 8, 9])
    """

    __module__ = "sklearn_budget"

    def __init__(
        self,
        *,
        l1_ratio: float | ArrayLike = 0.5,
        alphas: int | ArrayLike = 100,
        eps: float | None = None,
        cv: Any = None,
        selection_rule: str = "best",
        penalty_factor: ArrayLike | None = None,
        fit_intercept: bool = True,
        positive: bool = False,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        tol: float = 1e-6,
        max_iter: int = 1000,
        precompute: Any = "auto",
        copy_X: bool = True,
        selection: str = "cyclic",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.selection_rule = selection_rule
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.tol = tol
        self.max_iter = max_iter
        self.precompute = precompute
        self.copy_X = copy_X
        self.selection = selection
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score every penalty, and keep the chosen one's fit on all rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data. Float arrays and CSR matrices are read in place.
        y : array-like of shape (n_samples,)
            Targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Weights of the rows, in the fits and in the scores.
        offset : float or array-like of shape (n_samples,), default=None
            A known part of y, which the model need not explain.
        groups : array-like of shape (n_samples,), default=None
            For a splitter that needs them.

        Returns
        -------
        self : SketchedElasticNetCV
            The fitted estimator.
        """
        solver, eps = self._check_parameters(), check_eps(self.eps)
        alphas, l1_ratios = (
            check_grid("alphas", self.alphas),
            check_l1_ratios("l1_ratio", self.l1_ratio),
        )
        if isinstance(self.cv, str):
            raise ValueError(
                f"cv must be None, a number or a splitter; got {self.cv!r}. For 'alo', use "
                "NewtonSketchRegressorCV with the loss Tweedie(0), which is the squared error."
            )
        alphas = alphas if isinstance(alphas, int) else np.sort(alphas)[::-1]
        training = TrainingSet(self, self._observations(X, y, sample_weight, offset))
        grid = self._grid(training, solver, alphas, l1_ratios, eps, USUAL_EPS)
        found = self._validate(training, solver, grid, None, groups)
        self._choose(training, solver, found)
        grid = found.grid
        self.alphas_ = grid.alphas if grid.is_automatic and len(l1_ratios) > 1 else grid.alphas[0]
        assert isinstance(training.datafit, SquaredError)
        with np.errstate(over="ignore"):
            errors = -2 * found.scores * training.datafit.unit * training.datafit.unit
        self.mse_path_ = np.squeeze(np.moveaxis(errors, 0, -1))
        slopes, intercepts = stacked(found.whole, training)
        self.coef_path_, self.intercept_path_ = slopes[:, :, 0], intercepts[:, :, 0]
        return self
