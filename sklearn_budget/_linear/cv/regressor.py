"""The estimator for any smooth loss that chooses its own penalty."""

from typing import Any, Self

from numpy.typing import ArrayLike

from ...losses import Loss
from ..estimators.penalised import TrainingSet
from ..estimators.regressor import ResponseModel
from .base import CrossValidated, check_l1_ratios, stacked
from .grid import check_eps, check_grid


class NewtonSketchRegressorCV(ResponseModel, CrossValidated):
    """A generalised linear model with its penalty cross-validated, as glmnet and glum fit one.

    For the deviances of `sklearn_budget.losses`, the folds share each pass over X and each Hessian.
    A best alpha at the edge of a grid that you set raises `GridEdgeWarning`.

    Parameters
    ----------
    loss : str or Loss, default="poisson"
        As in `NewtonSketchRegressor`.
    alphas : int or array-like, default=30
        The strengths to try, or how many. A number of them starts at the weakest that makes every
        penalised coefficient zero. For a ratio of 0 it spans the curvatures of the columns.
    l1_ratios : float or array-like, default=(0.0,)
        The ratios to try: 0 is a ridge penalty, and 1 the lasso.
    l1_ratio : float or array-like, default=None
        The same, as `ElasticNetCV` and glum spell it.
    eps : float, default=None
        For a number of alphas and a ratio above 0, the smallest alpha over the largest. None is
        1e-4, or less if the columns' units or the scores call for it.
    cv : int, splitter, iterable of splits or "alo", default=None
        By default, five folds. "alo" is approximate leave-one-out, from the path on
        all rows alone.
    scoring : str or callable, default=None
        The metric of the held-out rows. By default, minus the mean of the loss, which for a
        deviance is half of it.
    selection_rule : {"best", "one_standard_error"}, default="best"
        The second takes the strongest alpha whose mean score is within one standard error of the
        best, at the best ratio. It gives a simpler model.
    penalty_factor, fit_intercept, solver, sketch, sketch_size, constraint, tol, max_iter
        As in `NewtonSketchRegressor`.
    random_state, verbose
        The same.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The chosen penalty.
    alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
        The strengths tried. Each ratio has its own if they were given as a number.
    l1_ratios_ : ndarray of shape (n_l1_ratios,)
        The ratios tried.
    scores_ : ndarray of shape (n_splits, n_l1_ratios, n_alphas)
        The score on each split's test rows. With ``cv="alo"`` there is one split.
    coef_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_features)
        The coefficients on all rows, for every penalty.
    intercept_path_ : ndarray of shape (n_l1_ratios, n_alphas)
        Their intercepts.
    coef_, intercept_, n_iter_, error_history_, solver_, sketch_size_, n_features_in_
        As in `NewtonSketchRegressor`, for the fit on all rows with the chosen penalty.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import NewtonSketchRegressorCV
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(NewtonSketchRegressorCV("poisson", l1_ratios=[1]).fit(X, y).score(X, y), 2)
    0.51
    """

    __module__ = "sklearn_budget"

    def __init__(
        self,
        loss: str | Loss = "poisson",
        *,
        alphas: int | ArrayLike = 30,
        l1_ratios: ArrayLike = (0.0,),
        l1_ratio: ArrayLike | None = None,
        eps: float | None = None,
        cv: Any = None,
        scoring: Any = None,
        selection_rule: str = "best",
        penalty_factor: ArrayLike | None = None,
        fit_intercept: bool = True,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        constraint: Any = None,
        tol: float = 1e-6,
        max_iter: int = 100,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.cv = cv
        self.scoring = scoring
        self.selection_rule = selection_rule
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.constraint = constraint
        self.tol = tol
        self.max_iter = max_iter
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
            Targets, in the domain of the loss.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Weights of the rows, in the fits and in the scores.
        offset : float or array-like of shape (n_samples,), default=None
            Added to the linear predictor: for a log link, the log of each row's exposure.
        groups : array-like of shape (n_samples,), default=None
            For a splitter that needs them.

        Returns
        -------
        self : NewtonSketchRegressorCV
            The fitted estimator.
        """
        solver, eps = self._check_parameters(), check_eps(self.eps)
        alphas, ratios = (
            check_grid("alphas", self.alphas),
            check_l1_ratios("l1_ratios", self.l1_ratios),
        )
        if self.l1_ratio is not None:
            if ratios.tolist() != [0]:
                raise ValueError("Give either l1_ratios or l1_ratio, but not both.")
            ratios = check_l1_ratios("l1_ratio", self.l1_ratio)
        training = TrainingSet(self, self._observations(X, y, sample_weight, offset))
        grid = self._grid(training, solver, alphas, ratios, eps, usual_eps=1e-4)
        found = self._validate(training, solver, grid, self.scoring, groups)
        self._choose(training, solver, found)
        grid = found.grid
        self.alphas_ = grid.alphas if grid.is_automatic and len(ratios) > 1 else grid.alphas[0]
        self.l1_ratios_, self.scores_ = ratios, found.scores
        slopes, intercepts = stacked(found.whole, training)
        self.coef_path_, self.intercept_path_ = slopes[:, :, 0], intercepts[:, :, 0]
        return self
