"""The estimator for any smooth loss of a linear predictor."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score
from sklearn.utils import Tags, check_array

from .._checks import check_number, check_option
from .._design import Array
from .._inputs import check_weights
from .._outputs import follows_input, scored
from ..losses import _BY_NAME, Gamma, Loss, Poisson
from .base import LinearModel
from .carryover import Carryover
from .newton import SOLVERS
from .path.following import WarmPath, converges
from .proximal.region import Region
from .regression import check_derivatives, solve_regression

_TWEEDIE_POWERS = {Poisson: 1, Gamma: 2}


class NewtonSketchRegressor(RegressorMixin, LinearModel):
    """A linear model with the Poisson, gamma or Huber loss, or with your own.

    Minimises the weighted mean loss plus ``alpha / 2 · ‖w‖²``, as `PoissonRegressor` and
    `GammaRegressor` do. Gradients are exact and only the Hessian is sketched, so the answer is the
    exact one to within `tol`. Columns need no centring or scaling.

    Parameters
    ----------
    loss : {"poisson", "gamma", "huber"} or Loss, default="poisson"
        A name, or an object from `sklearn_budget.losses`, such as ``Huber(delta=2.0)``.
    alpha : float, default=1.0
        Strength of the penalty.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    solver : {"auto", "newton_sketch", "sketch_lbfgs", "newton_cg", "newton"}, default="auto"
        As in `NewtonSketchLogistic`.
    sketch : str or sketch, default="auto"
        "sparse_sign", "countsketch", "srht", "gaussian", "uniform", "leverage", or an object from
        `sklearn_budget.sketches`. A sketch that turns out poor is replaced by a better one.
    sketch_size : int or "auto", default="auto"
        Rows of the sketch. More rows cost more to factor and save passes over X.
    constraint : object, default=None
        A convex set for `coef_`, from `sklearn_budget.constraints`, or any object with a method
        ``project(coef)``.
    tol : float, default=1e-6
        Bound on the error of the linear predictor relative to its size, with rows weighted by
        the loss's curvature. A fit that misses it raises `ConvergenceWarning`.
    max_iter : int, default=100
        The most steps.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the sketches, which change the result by no more than `tol`.
    verbose : int, default=0
        If positive, show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights w, in double precision whatever the type of X.
    intercept_ : float
        The intercept, or 0.0 without one.
    n_iter_ : int
        Steps taken.
    error_history_ : ndarray
        The estimated relative error at the start, and after each step of the last solve.
    solver_ : str
        The solver that was used.
    sketch_size_ : int
        Rows of the last sketch, or 0 if there was none.
    n_features_in_ : int
        Columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(NewtonSketchRegressor("poisson", alpha=0.01).fit(X, y).score(X, y), 2)
    0.51
    """

    __module__ = "sklearn_budget"

    def __init__(
        self,
        loss: str | Loss = "poisson",
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        constraint: Any = None,
        tol: float = 1e-6,
        max_iter: int = 100,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.constraint = constraint
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def _chosen_loss(self) -> Loss:
        if isinstance(self.loss, Loss):
            return self.loss
        name = "loss, unless an instance of sklearn_budget.losses.Loss,"
        return _BY_NAME[check_option(name, self.loss, _BY_NAME)]()

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data. Float arrays and CSR matrices are read in place.
        y : array-like of shape (n_samples,)
            Targets, in the domain of the loss.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self : NewtonSketchRegressor
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any, carryover: Carryover | None = None) -> Self:
        settings, loss = self._settings(SOLVERS, self.max_iter), self._chosen_loss()
        alpha = check_number("alpha", self.alpha, at_least=0)
        X, y = self._check_data(X, y, y_numeric=True)
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        weights = check_weights(sample_weight, len(targets))
        loss.check_target(targets)
        check_derivatives(loss, targets)
        settings |= {"region": Region.build(self.constraint, (X.shape[1],)), "carryover": carryover}
        solve = partial(
            solve_regression, loss=loss, y=targets, alpha=alpha * weights.sum(), **settings
        )
        constrained = self.constraint is not None
        solution = self._solve(X, weights, 1, solve, constrained=constrained, carryover=carryover)
        self._store(solution)
        self.coef_, self.intercept_ = solution.slopes[0], float(solution.intercept[0])
        self.n_iter_, self._loss = int(solution.n_iter[0]), loss
        return self

    _path_parameters: ClassVar = {"alpha": -1}

    def _path(self, family: object, X: Any, y: Any, sample_weight: Any = None) -> WarmPath | None:
        """A loss of the user's own may have several minima, or write to y."""
        path = WarmPath(lambda model: (model.alpha, 0), X, y, sample_weight)
        return path if converges(self, 100) and isinstance(self.loss, str) else None

    @follows_input
    def predict(self, X: Any) -> Array:
        """The loss's inverse link of the linear predictor: for Poisson and gamma, the mean.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Predictions, in double precision.
        """
        z = self._linear_predictor(X)
        return self._loss.inverse_link(z)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the deviance explained, D², for Poisson and gamma; for other losses, R².

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        score : float
            1 for a perfect fit, and 0 for the best constant.
        """
        power = _TWEEDIE_POWERS.get(type(self._chosen_loss()), 0)
        return scored(partial(d2_tweedie_score, power=power), self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        named = isinstance(self.loss, str) and self.loss in ("poisson", "gamma")
        tags.target_tags.positive_only = named or type(self.loss) in _TWEEDIE_POWERS
        return tags
