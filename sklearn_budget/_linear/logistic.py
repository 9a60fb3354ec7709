"""The logistic regression estimator."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from .._checks import check_integer, check_number
from .._classes import ScoringClassifier, check_class_weight, class_factors, encoded
from .._design import Array
from .._inputs import check_weights
from .base import LinearModel
from .carryover import Carryover
from .curvature import Curvature
from .likelihood import solve_logistic
from .newton import SOLVERS
from .path.following import WarmPath, converges, is_strength
from .proximal.region import Region
from .solution import Solution


class NewtonSketchLogistic(ScoringClassifier, LinearModel):
    """Logistic regression: the same model as scikit-learn's `LogisticRegression`, sooner.

    Minimises ``C·Σ log loss + ½‖w‖²``, with the multinomial loss for three classes or more.
    Gradients are exact and only the Hessian is sketched, so the answer is the exact one to within
    `tol`. Columns need no centring or scaling.

    Parameters
    ----------
    C : float, default=1.0
        Inverse strength of the penalty. With ``np.inf`` there is none, and separable classes
        raise `ConvergenceWarning`.
    l1_ratio : float, default=0.0
        The penalty is ``l1_ratio·‖w‖₁ + (1 − l1_ratio)·½‖w‖²``. Above 0, it gives exact zeros.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" gives every class
        the same total.
    solver : {"auto", "newton_sketch", "sketch_lbfgs", "newton_cg", "newton"}, default="auto"
        "newton_sketch" sketches the Hessian afresh at each step. "sketch_lbfgs" reuses a sketch
        as the seed of L-BFGS. "newton_cg" finds each step by conjugate gradients, and suits wide
        data. "newton" factors the exact Hessian. "auto" takes the cheapest for this shape and
        sparsity.
    sketch : str or sketch, default="auto"
        "sparse_sign", "countsketch", "srht", "gaussian", "uniform", "leverage", or an object from
        `sklearn_budget.sketches`. A sketch that turns out poor is replaced by a better one.
    sketch_size : int or "auto", default="auto"
        Rows of the sketch. More rows cost more to factor and save passes over X.
    constraint : object, default=None
        A convex set for `coef_`, from `sklearn_budget.constraints`, or any object with a method
        ``project(coef)``.
    tol : float, default=1e-6
        Bound on the error of the decision function relative to its size, with rows weighted by
        the loss's curvature. A fit that misses it raises `ConvergenceWarning`.
    max_iter : int, default=100
        The most steps.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients.
    n_jobs : int, default=None
        Accepted for compatibility with `LogisticRegression`, and not used. Threads follow
        threadpoolctl's limits and ``OMP_NUM_THREADS``.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the sketches, which change the result by no more than `tol`.
    verbose : int, default=0
        If positive, show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights w, with one row for two classes, in double precision whatever the type of X.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts, or zeros without them.
    n_iter_ : ndarray of shape (1,)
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
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn_budget import NewtonSketchLogistic
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(NewtonSketchLogistic().fit(X, y).score(X, y), 3)
    0.958
    """

    __module__ = "sklearn_budget"

    def __init__(
        self,
        C: float = 1.0,
        *,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        constraint: Any = None,
        tol: float = 1e-6,
        max_iter: int = 100,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.constraint = constraint
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data. Float arrays and CSR matrices are read in place.
        y : array-like of shape (n_samples,)
            Labels.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self : NewtonSketchLogistic
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any, carryover: Carryover | None = None) -> Self:
        settings = self._settings(SOLVERS, self.max_iter)
        settings["carryover"] = carryover
        alpha = 1 / check_number("C", self.C, above=0, infinite=True)
        self._check_own_parameters()
        X, y = self._check_data(X, y)
        classes, labels = encoded(y)
        weights = check_weights(sample_weight, len(labels))
        weights *= class_factors(self.class_weight, classes, labels, weights)
        k = 1 if len(classes) == 2 else len(classes)

        def solve(rows: Curvature, start: tuple[Array, Array] | None) -> Solution:
            shape, l1 = (k, rows.design.n_columns - 1), alpha * self.l1_ratio
            region = Region.build(self.constraint, shape, l1=l1)
            problem = rows, labels, len(classes), alpha * (1 - self.l1_ratio)
            return solve_logistic(*problem, start=start, region=region, **settings)

        constrained = self.constraint is not None
        self._store(self._solve(X, weights, k, solve, constrained=constrained, carryover=carryover))
        self.classes_ = classes
        return self

    _path_parameters: ClassVar = {"C": 1, "l1_ratio": 1}

    def _path(self, family: object, X: Any, y: Any, sample_weight: Any = None) -> WarmPath | None:
        path = WarmPath(
            lambda model: (is_strength(model.C) and 1 / model.C, model.l1_ratio),
            X,
            y,
            sample_weight,
        )
        return path if converges(self, 100) else None

    def _check_own_parameters(self) -> None:
        if check_number("l1_ratio", self.l1_ratio, at_least=0) > 1:
            raise ValueError(f"l1_ratio must be from 0 to 1; got {self.l1_ratio!r}.")
        if self.n_jobs is not None:
            check_integer("n_jobs", self.n_jobs, at_least=-(2**31))
        check_class_weight(self.class_weight)

    def _scores(self, X: Any) -> Array:
        return self._linear_predictor(X)
