"""The logistic regression estimator."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from ..._common.checks import check_number
from ..path.following import FollowedPath
from .log_loss_model import LogLossModel
from .penalised import SinglePenalty, check_l1_ratio


class NewtonSketchLogistic(LogLossModel, SinglePenalty):
    """Logistic regression: the same model as scikit-learn's `LogisticRegression`, sooner.

    Minimises ``C·Σ log loss + ½‖w‖²``, with the multinomial loss for three classes or more.
    Gradients are exact and only the Hessian is sketched, so the answer is the exact one to within
    `tol`. Columns need no centring or scaling.

    Parameters
    ----------
    C : float, default=1.0
        Inverse strength of the penalty. With ``np.inf`` there is none, and separable classes
        raise `ConvergenceWarning`.
    alpha : float, default=None
        Strength of the penalty, in place of C: it is ``1 / C``, as in scikit-learn 1.10.
    l1_ratio : float, default=0.0
        The penalty is ``l1_ratio·‖w‖₁ + (1 − l1_ratio)·½‖w‖²``. Above 0, it gives exact zeros.
    penalty_factor : array-like of shape (n_features,), default=None
        Multiplies each column's penalty, and is not rescaled. 0 leaves a column free.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" gives every class
        the same total.
    solver : {"auto", "newton_sketch", "sketch_lbfgs", "newton_cg", "newton"}, default="auto"
        "newton_sketch" sketches the Hessian afresh at each step. "sketch_lbfgs" reuses a sketch
        as the seed of L-BFGS. "newton_cg" finds each step by conjugate gradients, and suits wide
        data. "newton" factors the exact Hessian. "auto" takes the cheapest for this shape and
        sparsity. With an L1 penalty or a constraint, it only chooses how the Hessian is found.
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
    penalty : {"l1", "l2", "elasticnet", None}, default="deprecated"
        scikit-learn's older spelling. "l1" and "l2" override `l1_ratio`, and None overrides C.
    dual, intercept_scaling
        Accepted for compatibility with `LogisticRegression`, and not used.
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
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        penalty_factor: ArrayLike | None = None,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        constraint: Any = None,
        tol: float = 1e-6,
        max_iter: int = 100,
        warm_start: bool = False,
        penalty: str | None = "deprecated",
        dual: bool = False,
        intercept_scaling: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.constraint = constraint
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.penalty = penalty
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.n_jobs = n_jobs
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
            Labels.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.
        offset : float or array-like of shape (n_samples,), default=None
            Added to the log-odds. For three classes or more it has a column for each.

        Returns
        -------
        self : NewtonSketchLogistic
            The fitted estimator.
        """
        self._fit(X, y, sample_weight, offset)
        return self

    def _strength(self) -> tuple[float, float]:
        is_unset = isinstance(self.C, str) and self.C == "deprecated"
        alpha = 1.0 if is_unset else 1 / check_number("C", self.C, above=0, infinite=True)
        if self.alpha is not None:
            if alpha != 1:
                raise ValueError(
                    f"Give either C or alpha, but not both; got C={self.C!r}, alpha={self.alpha!r}."
                )
            alpha = check_number("alpha", self.alpha, at_least=0)
        l1_ratio = 0.0 if self.l1_ratio is None else check_l1_ratio("l1_ratio", self.l1_ratio)
        if self.penalty is None:
            return 0.0, 0.0
        return alpha, l1_ratio if (named := self._named_ratio()) is None else named

    _path_parameters: ClassVar = {"C": 1, "alpha": -1, "l1_ratio": 1}

    def _path(
        self, family: object, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
    ) -> FollowedPath | None:
        return self._followed(X, y, sample_weight, offset)
