"""The estimator for any smooth loss of a linear predictor."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, clone
from sklearn.metrics import d2_tweedie_score, r2_score
from sklearn.utils import Tags, check_consistent_length, column_or_1d

from ..._common.checks import check_option
from ..._common.inputs import as_numbers, check_weights
from ..._common.offsets import check_offset
from ..._common.outputs import follows_input, scored
from ..._common.stand_ins import KnownNumbers
from ..._design import Array, by_part
from ...losses import _BY_NAME, Gamma, Huber, Loss, Poisson, Tweedie, _Deviance, _is_deviance
from ..datafit import Datafit
from ..path.following import FollowedPath
from ..solution import Solution
from ..solvers.newton import SOLVERS
from ..solvers.regression import check_derivatives
from .penalised import Observations, PenalisedModel, SinglePenalty


def _deviance_explained(loss: _Deviance, y: Any, mean: Array, sample_weight: Any) -> float:
    if isinstance(loss, Poisson | Gamma | Tweedie):
        power = loss.power if isinstance(loss, Tweedie) else 1 if isinstance(loss, Poisson) else 2
        return d2_tweedie_score(y, mean, sample_weight=sample_weight, power=power)
    y = column_or_1d(y, dtype=np.float64)
    check_consistent_length(y, mean)
    loss.check_target(y)
    weights = check_weights(sample_weight, len(y))

    def deviance(means: Array) -> float:
        with np.errstate(divide="ignore"):
            z = np.clip(loss._link(means), -700, 700)
        return float(weights @ loss.derivatives(z, y)[0])

    return 1 - deviance(mean) / deviance(np.full(len(y), np.average(y, weights=weights)))


def _own_metric(loss: Any) -> Callable[..., float]:
    return partial(_deviance_explained, loss) if _is_deviance(loss) else r2_score


class ResponseModel(RegressorMixin, PenalisedModel):
    """What the regressor shares with its cross-validated form."""

    loss: str | Loss
    _solvers = SOLVERS

    def _chosen_loss(self) -> Loss:
        if isinstance(self.loss, Loss):
            return self.loss
        name = "loss, unless an instance of sklearn_budget.losses.Loss,"
        return _BY_NAME[check_option(name, self.loss, _BY_NAME)]()

    def _observations(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Observations:
        loss = self._chosen_loss()
        X, y = self._check_data(X, y, y_numeric=True)
        y = as_numbers(y)
        weights, shifts = (
            check_weights(sample_weight, len(y), y),
            check_offset(offset, len(y), 1, y),
        )
        by_part(loss.check_target, y)
        if _is_deviance(loss):
            loss = clone(loss)  # or a later change of its settings would change the predictions
        else:
            check_derivatives(loss, y)
        given = None if sample_weight is None else weights
        return Observations(X, y, Datafit(loss, y, shifts), weights, given, shifts)

    def _keep(self, solution: Solution, data: Observations) -> None:
        self._store_one_output(solution)
        self._loss = data.datafit.loss

    def _stand_in(self, z: Array, data: Observations) -> Any:
        loss = data.datafit.loss
        return KnownNumbers(loss.inverse_link(z[:, 0]), _own_metric(loss))

    @follows_input
    def predict(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The loss's inverse link of the linear predictor: for a deviance, the mean of y.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.
        offset : float or array-like of shape (n_samples,), default=None
            Added to the linear predictor. Without it, a model of counts predicts their rate for
            one unit of exposure.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Predictions, in double precision.
        """
        z = self._linear_predictor(X, offset)
        return self._loss.inverse_link(z)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """The share of the deviance explained, D²; for Huber's loss or your own, R².

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        offset : float or array-like of shape (n_samples,), default=None
            As in `predict`.

        Returns
        -------
        score : float
            1 for a perfect fit, and 0 for the best constant.
        """
        loss = getattr(self, "_loss", None) or self._chosen_loss()
        return scored(_own_metric(loss), self, X, y, sample_weight, offset)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kind = _BY_NAME.get(self.loss) if isinstance(self.loss, str) else type(self.loss)
        is_bounded = kind in _BY_NAME.values() and kind is not Huber
        tags.target_tags.positive_only = is_bounded and getattr(self.loss, "power", 1) != 0
        return tags


class NewtonSketchRegressor(ResponseModel, SinglePenalty):
    """A generalised linear model, or a linear one with Huber's loss or with your own.

    Minimises the weighted mean loss plus ``alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·½‖w‖²)``, as
    `PoissonRegressor` and glum do. Gradients are exact and only the Hessian is sketched, so the
    answer is the exact one to within `tol`. Columns need no centring or scaling.

    Parameters
    ----------
    loss : str or Loss, default="poisson"
        "poisson", "gamma", "tweedie", "negative_binomial", "binomial", "huber", or an object from
        `sklearn_budget.losses`, such as ``Tweedie(power=1.3)``.
    alpha : float, default=1.0
        Strength of the penalty.
    l1_ratio : float, default=0.0
        From 0, a ridge penalty, to 1, the lasso. Above 0, it gives exact zeros.
    penalty_factor : array-like of shape (n_features,), default=None
        Multiplies each column's penalty, and is not rescaled. 0 leaves a column free.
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
        l1_ratio: float = 0.0,
        penalty_factor: ArrayLike | None = None,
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
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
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

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data. Float arrays and CSR matrices are read in place.
        y : array-like of shape (n_samples,)
            Targets, in the domain of the loss.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.
        offset : float or array-like of shape (n_samples,), default=None
            Added to the linear predictor: for a log link, the log of each row's exposure.

        Returns
        -------
        self : NewtonSketchRegressor
            The fitted estimator.
        """
        self._fit(X, y, sample_weight, offset)
        return self

    _path_parameters: ClassVar = {"alpha": -1, "l1_ratio": 1}

    def _path(
        self, family: object, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
    ) -> FollowedPath | None:
        """A loss of the user's own may have several minima, or write to y."""
        loss = self._chosen_loss()
        is_convex = type(loss) in _BY_NAME.values() and getattr(loss, "power", 0) <= 2
        return self._followed(X, y, sample_weight, offset) if is_convex else None
