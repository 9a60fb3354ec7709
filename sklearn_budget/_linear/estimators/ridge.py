"""The ridge estimator."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._common.checks import check_flag
from ..path.following import SolvedPath, converges, is_strength
from ..path.ridge import solve_path
from ..proximal.term import ProximalTerm
from ..solvers.compress import check_sketch_size
from .non_empty import NonEmptyColumns
from .ridge_base import RidgeModel, check_alphas


class SketchedRidge(RidgeModel):
    """Ridge regression: the same model as scikit-learn's `Ridge`, sooner on large data.

    Minimises ``‖y − Xw − b‖² + alpha·‖w‖²``. A random sketch of X only steers the solver, so the
    answer is the exact one to within `tol`. Columns need no centring or scaling.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        Strength of the penalty. With 0, the least-squares solution of least norm.
    penalty_factor : array-like of shape (n_features,), default=None
        Multiplies each column's penalty, and is not rescaled. 0 leaves a column free.
    fit_intercept : bool, default=True
        Whether to fit b, which is not penalised.
    solver : {"auto", "pcg", "ihs", "sketch_and_solve", "direct"}, default="auto"
        "pcg" runs conjugate gradients, preconditioned by a sketch, or by a diagonal where X is
        too wide for one. "direct" factors the exact Gram matrix and refines the solution. "auto"
        takes the cheaper for this shape and sparsity. "ihs" is the iterative Hessian sketch.
        "sketch_and_solve" fits the sketched rows alone: it is the only one that is not exact.
    sketch : str or sketch, default="auto"
        "sparse_sign", "countsketch", "srht", "gaussian", "uniform", "leverage", or an object from
        `sklearn_budget.sketches`. A sketch that turns out poor is replaced by a larger one.
    sketch_size : int or "auto", default="auto"
        Rows of the sketch. More rows cost more to factor and save passes over X. "auto" follows
        the effective dimension, so with a strong penalty it may be below the number of columns.
    constraint : object, default=None
        A convex set for `coef_`, from `sklearn_budget.constraints`, or any object with a method
        ``project(coef)``.
    positive : bool, default=False
        Whether the coefficients must not be negative.
    tol : float, default=1e-6
        Bound on the error of the centred predictions, relative to their size. A fit that misses
        it raises `ConvergenceWarning`.
    max_iter : int, default=None
        The most iterations, each at most a pass over X. None means 10,000.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients.
    copy_X : bool, default=True
        Accepted for compatibility with `Ridge`. X is never modified.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the sketch, which changes the result by no more than `tol`.
    verbose : int, default=0
        If positive, show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The weights w, in double precision whatever the type of X.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept b, or 0.0 without one.
    n_iter_ : ndarray of shape (n_targets,)
        Iterations for each target.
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
        penalty_factor: ArrayLike | None = None,
        fit_intercept: bool = True,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        constraint: Any = None,
        positive: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
        copy_X: bool = True,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.constraint = constraint
        self.positive = positive
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.copy_X = copy_X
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
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.
        offset : float or array-like, shaped as y, default=None
            A known part of y, which the model need not explain.

        Returns
        -------
        self : SketchedRidge
            The fitted estimator.
        """
        solver, alphas = self._ridge_solver(), check_alphas("alpha", self.alpha)
        check_flag("copy_X", self.copy_X)
        check_flag("positive", self.positive)
        X, y, weights = self._check_problem(X, y, sample_weight, offset)
        targets, d = y.reshape(len(y), -1), X.shape[1]
        n_targets = targets.shape[1]
        if len(alphas) not in (1, n_targets):
            raise ValueError(
                f"alpha must be a number, or one for each of the {n_targets} targets; "
                f"got {len(alphas)} values."
            )
        shape, factors = (d,) if n_targets == 1 else (n_targets, d), self._penalty_factors(d)
        term = ProximalTerm.build(self.constraint, shape, positive=self.positive)
        check_sketch_size(solver, d, penalised=bool(alphas.all()) or term is not None)
        part, start = NonEmptyColumns(X, every_column=term is not None), None
        if last := self._warm_start(n_targets, d):
            start = part.narrowed(last[0]), last[1]
        problem = self._design(part.X, weights), targets, np.broadcast_to(alphas, n_targets)
        factors = part.narrowed(factors[None])[0]
        solution = self._solve_ridge(*problem, solver, start=start, factors=factors, term=term)
        self._store_ridge(part.widened(solution), y.ndim)
        return self

    _path_parameters: ClassVar = {"alpha": -1}

    def _path(
        self,
        family: list[dict[str, Any]],
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> SolvedPath | None:
        """Every alpha of the family, from one sketch or one Gram matrix."""
        is_free = self.constraint is None and self.positive is False and self.copy_X is True
        is_free = is_free and self.penalty_factor is None
        is_exact = converges(self, None) and self.solver != "sketch_and_solve"
        if not (is_free and is_exact and is_strength(self.alpha)):
            return None
        given = (member.get("alpha") for member in family)
        alphas = np.unique(np.array([self.alpha, *filter(is_strength, given)], dtype=float))
        solver = self._ridge_solver()
        X, y, weights = self._check_problem(X, y, sample_weight, offset)
        check_sketch_size(solver, X.shape[1], penalised=True)
        part = NonEmptyColumns(X, every_column=False)
        path = solve_path(self._design(part.X, weights), y.reshape(len(y), -1), alphas, solver)
        models = {alpha: copy.copy(self) for alpha in alphas.tolist()}
        for model, solution in zip(models.values(), path, strict=True):
            model._store_ridge(part.widened(solution), y.ndim)
        return SolvedPath(models)
