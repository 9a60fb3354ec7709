"""The lasso and the elastic net."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import MultiOutputMixin
from sklearn.utils.metadata_routing import UNUSED

from ..._common.checks import check_flag, check_option
from ..._common.inputs import check_weights
from ..._common.offsets import check_offset
from ..._design import Array
from ..datafit import SquaredError
from ..path.following import FollowedPath
from ..solution import Solution
from ..solvers.least_squares import EXACT_SOLVERS
from ..solvers.solver import Solver
from .base import LinearRegressor
from .penalised import Observations, PenalisedModel, SinglePenalty


class SquaredErrorModel(LinearRegressor, PenalisedModel):
    """What the elastic net shares with its cross-validated form."""

    positive: bool
    copy_X: bool
    selection: str
    _solvers = EXACT_SOLVERS

    def _check_parameters(self) -> Solver:
        check_flag("positive", self.positive)
        check_flag("copy_X", self.copy_X)
        check_option("selection", self.selection, ("cyclic", "random"))
        return super()._check_parameters()

    def _observations(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Observations:
        return self._of_target(
            *self._check_targets(X, y, multi_output=False), sample_weight, offset
        )

    def _of_target(self, X: Any, y: Array, sample_weight: Any, offset: Any) -> Observations:
        weights, shifts = (
            check_weights(sample_weight, len(y), y),
            check_offset(offset, len(y), 1, y),
        )
        datafit = SquaredError.of(y, shifts, weights, intercept=self.fit_intercept)
        return Observations(
            X, y, datafit, weights, None if sample_weight is None else weights, shifts
        )

    def _keep(self, solution: Solution, data: Observations) -> None:
        self._store_one_output(solution)

    @property
    def sparse_coef_(self) -> sparse.csr_array:
        """`coef_` as a sparse matrix, with a row for each target."""
        return sparse.csr_array(np.atleast_2d(self.coef_))


class SketchedElasticNet(MultiOutputMixin, SquaredErrorModel, SinglePenalty):
    """The elastic net and the lasso: the same models as scikit-learn's `ElasticNet` and `Lasso`.

    Minimises ``‖y − Xw − b‖² / (2n) + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·½‖w‖²)``. The answer is
    the exact one to within `tol`, with exact zeros, however correlated the columns are.

    Parameters
    ----------
    alpha : float, default=1.0
        Strength of the penalty.
    l1_ratio : float, default=0.5
        From 0, which is ridge regression, to 1, which is the lasso.
    penalty_factor : array-like of shape (n_features,), default=None
        Multiplies each column's penalty, and is not rescaled. 0 leaves a column free.
    fit_intercept : bool, default=True
        Whether to fit b, which is not penalised.
    positive : bool, default=False
        Whether the coefficients must not be negative.
    solver : {"auto", "pcg", "ihs", "direct"}, default="auto"
        As in `SketchedRidge`. With an L1 penalty it chooses only between a sketched and an exact
        Hessian, and `solver_` names the method that ran.
    sketch, sketch_size, tol, warm_start, random_state, verbose
        As in `SketchedRidge`.
    max_iter : int, default=1000
        The most steps.
    precompute, copy_X, selection
        Accepted for compatibility with `ElasticNet`, and not used. X is never modified.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The weights w, in double precision whatever the type of X. Targets are fitted apart.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept b, or 0.0 without one.
    n_iter_ : int or list of int
        Steps taken, for each target.
    error_history_, solver_, sketch_size_, n_features_in_, feature_names_in_
        As in `SketchedRidge`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import SketchedElasticNet
    >>> lasso = SketchedElasticNet(alpha=1.0, l1_ratio=1).fit(*load_diabetes(return_X_y=True))
    >>> lasso.coef_.nonzero()[0]
    array([2, 3, 8])
    """

    __module__ = "sklearn_budget"

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        penalty_factor: ArrayLike | None = None,
        fit_intercept: bool = True,
        positive: bool = False,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        tol: float = 1e-6,
        max_iter: int = 1000,
        warm_start: bool = False,
        precompute: Any = False,
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.precompute = precompute
        self.copy_X = copy_X
        self.selection = selection
        self.random_state = random_state
        self.verbose = verbose

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data. Float arrays and CSR matrices are read in place.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.
        offset : float or array-like, shaped as y, default=None
            A known part of y, which the model need not explain.
        check_input : bool, default=True
            Accepted for compatibility with `ElasticNet`. The input is always checked.

        Returns
        -------
        self : SketchedElasticNet
            The fitted estimator.
        """
        solver, strength = self._check_parameters(), self._strength()
        X, y = self._check_targets(X, y, multi_output=True)
        columns = y.reshape(len(y), -1)
        targets = [columns[:, t] for t in range(columns.shape[1])]
        shifts = check_offset(offset, len(y), len(targets), y)
        last, solutions = self._warm_start(len(targets), X.shape[1]), []
        for t, target in enumerate(targets):
            own = None if offset is None else shifts[:, t]
            data = self._of_target(X, target, sample_weight, own)
            start = last and (last[0][t : t + 1], last[1][t : t + 1])
            solutions.append(self._solved(data, strength, solver, start))
        self._keep(solutions[-1], data)
        if y.ndim == 2 and self.fit_intercept:
            self.intercept_ = np.concatenate([one.intercept for one in solutions])
        if len(targets) > 1:
            self.coef_ = np.vstack([one.slopes for one in solutions])
            self.n_iter_ = [int(one.n_iter[0]) for one in solutions]
        return self

    _path_parameters: ClassVar = {"alpha": -1, "l1_ratio": 1}

    def _path(
        self,
        family: object,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        **others: Any,
    ) -> FollowedPath | None:
        is_plain = np.ndim(y) == 1 and not others
        return self._followed(X, y, sample_weight, offset) if is_plain else None
