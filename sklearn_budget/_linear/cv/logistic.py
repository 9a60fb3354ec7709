"""The logistic estimator that chooses its own penalty."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._common.checks import check_flag, check_number
from ..._design import Array
from ..estimators.log_loss_model import LogLossModel
from ..estimators.penalised import TrainingSet
from .base import CrossValidated, Grid, Validation, check_l1_ratios, stacked
from .grid import check_grid


class NewtonSketchLogisticCV(LogLossModel, CrossValidated):
    """Logistic regression with its penalty cross-validated, in place of `LogisticRegressionCV`.

    For two classes, the folds share each pass over X and each Hessian. A best alpha at the edge of
    a grid that you list raises `GridEdgeWarning`.

    Parameters
    ----------
    alphas : int or array-like, default=10
        The strengths to try, each one over a C. A number of them is spread from 1e4 to 1e-4,
        or further if that scores better.
    Cs : int or array-like, default=None
        The values of C to try, in place of `alphas`.
    l1_ratios : array-like, default=(0.0,)
        The ratios to try, as in `NewtonSketchLogistic`.
    cv : int, splitter, iterable of splits or "alo", default=None
        By default, five stratified folds. "alo" is approximate leave-one-out, from the path on
        all rows alone.
    scoring : str, callable or None, default="neg_log_loss"
        The metric of the held-out rows. None is the default's, which is weighted by `class_weight`
        as the fit is. `score` is always the accuracy.
    selection_rule : {"best", "one_standard_error"}, default="best"
        The second takes the strongest alpha whose mean score is within one standard error of the
        best, at the best ratio. It gives a simpler model.
    refit : bool, default=True
        Whether the model is the fit on all rows. If not, it is the mean of each split's best.
    penalty_factor, fit_intercept, class_weight, solver, sketch, sketch_size, constraint, tol
        As in `NewtonSketchLogistic`.
    max_iter, penalty, dual, intercept_scaling, n_jobs, random_state, verbose
        The same.
    use_legacy_attributes : False
        Accepted for compatibility with `LogisticRegressionCV`.

    Attributes
    ----------
    alpha_, C_, l1_ratio_ : float
        The chosen penalty.
    alphas_, Cs_ : ndarray of shape (n_alphas,)
        The strengths tried, in the order given.
    l1_ratios_ : ndarray of shape (n_l1_ratios,)
        The ratios tried.
    scores_ : ndarray of shape (n_splits, n_l1_ratios, n_alphas)
        The score on each split's test rows. With ``cv="alo"`` there is one split.
    n_iter_ : ndarray of shape (n_splits, n_l1_ratios, n_alphas)
        Steps taken.
    coefs_paths_ : ndarray of shape (n_splits, n_l1_ratios, n_alphas, n_outputs, n_features + 1)
        Each split's coefficients, followed by the intercept if there is one. Two classes have one
        output.
    coef_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_outputs, n_features)
        The coefficients on all rows, for every penalty.
    intercept_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_outputs)
        Their intercepts.
    classes_, coef_, intercept_, error_history_, solver_, sketch_size_, n_features_in_
        As in `NewtonSketchLogistic`, for the chosen penalty.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.preprocessing import scale
    >>> from sklearn_budget import NewtonSketchLogisticCV
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> NewtonSketchLogisticCV(alphas=[100, 10, 1, 0.1], cv="alo").fit(scale(X), y).alpha_
    1.0
    """

    __module__ = "sklearn_budget"

    def __init__(
        self,
        *,
        alphas: int | ArrayLike = 10,
        Cs: int | ArrayLike | None = None,
        l1_ratios: ArrayLike | None = (0.0,),
        cv: Any = None,
        scoring: Any = "neg_log_loss",
        selection_rule: str = "best",
        refit: bool = True,
        penalty_factor: ArrayLike | None = None,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        constraint: Any = None,
        tol: float = 1e-6,
        max_iter: int = 100,
        penalty: str = "deprecated",
        dual: bool = False,
        intercept_scaling: float = 1.0,
        use_legacy_attributes: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.alphas = alphas
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.cv = cv
        self.scoring = scoring
        self.selection_rule = selection_rule
        self.refit = refit
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.constraint = constraint
        self.tol = tol
        self.max_iter = max_iter
        self.penalty = penalty
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.use_legacy_attributes = use_legacy_attributes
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
            Labels.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Weights of the rows, in the fits and in the scores.
        offset : float or array-like of shape (n_samples,), default=None
            Added to the log-odds. For three classes or more it has a column for each.
        groups : array-like of shape (n_samples,), default=None
            For a splitter that needs them.

        Returns
        -------
        self : NewtonSketchLogisticCV
            The fitted estimator.
        """
        solver, grid = self._check_parameters(), self._given_grid()
        check_flag("refit", self.refit)
        if self.use_legacy_attributes is True:
            raise ValueError(
                "use_legacy_attributes must be False: C_ is a number, and scores_ is an array."
            )
        training = TrainingSet(self, self._observations(X, y, sample_weight, offset))
        found = self._validate(training, solver, grid, self.scoring, groups, keep_splits=True)
        self._choose(training, solver, found)
        grid = found.grid
        assert found.by_split is not None
        slopes, intercepts = stacked(found.by_split, training)
        self.alphas_, self.l1_ratios_, self.scores_ = grid.alphas[0], grid.l1_ratios, found.scores
        with np.errstate(divide="ignore"):
            self.Cs_, self.C_ = 1 / self.alphas_, float(np.divide(1, self.alpha_))
        if not (self.refit or isinstance(self.cv, str)):
            self._average_splits(found, slopes, intercepts)
        self.n_iter_ = np.vectorize(lambda solution: solution.n_iter[0])(found.by_split)
        self.coefs_paths_ = (
            np.concatenate([slopes, intercepts[..., None]], -1) if self.fit_intercept else slopes
        )
        self.coef_path_, self.intercept_path_ = stacked(found.whole, training)
        return self

    def _given_grid(self) -> Grid:
        alphas = check_grid("alphas", self.alphas)
        if self.Cs is not None and str(self.Cs) != "deprecated":
            if not (isinstance(alphas, int) and alphas == 10):
                raise ValueError("Give either alphas or Cs, but not both.")
            if np.ndim(self.Cs) == 0:
                alphas = check_grid("Cs", self.Cs)
            if np.ndim(self.Cs) or not isinstance(alphas, int):
                Cs = [check_number("Cs", C, above=0, infinite=True) for C in np.ravel(self.Cs)]
                alphas = check_grid("Cs", 1 / np.array(Cs))
        named = self._named_ratio()
        ratios = check_l1_ratios("l1_ratios", 0 if self.l1_ratios is None else self.l1_ratios)
        ratios = ratios if named is None else np.array([named])
        values = np.logspace(4, -4, alphas) if isinstance(alphas, int) else alphas
        is_automatic = isinstance(alphas, int)
        return Grid(ratios, np.tile(values, (len(ratios), 1)), is_automatic, is_automatic)

    def _average_splits(self, found: Validation, slopes: Array, intercepts: Array) -> None:
        scores = np.nan_to_num(found.scores, nan=-np.inf)
        rows, columns = np.array([found.best(own) for own in scores]).T
        best = np.arange(len(rows)), rows, columns
        self.coef_, self.intercept_ = slopes[best].mean(axis=0), intercepts[best].mean(axis=0)
        self.alpha_ = float(found.grid.alphas[rows, columns].mean())
        self.C_ = float(self.Cs_[columns].mean())
        self.l1_ratio_ = float(found.grid.l1_ratios[rows].mean())
