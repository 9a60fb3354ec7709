"""The ridge estimator that chooses its own penalty."""

import inspect
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv

from ..._checks import check_flag, check_option
from ..._design import Array, Elsewhere
from ..._inputs import gathered
from ...exceptions import GridEdgeWarning
from ..compress import check_sketch_size
from ..curvature import Curvature
from ..ridge import SketchedRidge
from ..ridge_base import RidgeModel, check_alphas
from ..solution import to_shifted
from .function import solve_path
from .solve import Path


class _Predicted(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def fit(self, X: Array, y: Array) -> Self:
        return self

    def predict(self, X: Array) -> Array:
        return X


class SketchedRidgeCV(RidgeModel):
    """Ridge regression that picks `alpha` by cross-validation, in place of `RidgeCV`.

    One decomposition serves every alpha. A best alpha at either end of the grid raises
    `GridEdgeWarning`.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        The strengths to try. They must be positive unless `cv` gives splits.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    scoring : str or callable, default=None
        By default the negative mean squared error, or R² if `cv` gives splits.
    cv : None, "gcv", int, splitter or iterable of splits, default=None
        None is exact leave-one-out. "gcv" gives every row the mean leverage, which costs less
        and works for any number of columns.
    gcv_mode : {"auto", "svd", "eigen"} or None, default=None
        Accepted for compatibility with `RidgeCV`. The decomposition follows the data's shape.
    store_cv_results : bool, default=False
        Whether to keep `cv_results_`. Only without splits.
    alpha_per_target : bool, default=False
        Whether each target gets its own alpha.
    solver, sketch, sketch_size, tol, max_iter, random_state, verbose
        As in `SketchedRidge`. Exact leave-one-out always uses "direct".

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The best of `alphas`; of equals, the first.
    best_score_ : float or ndarray of shape (n_targets,)
        Its score.
    scores_ : ndarray of shape (n_alphas,) or (n_targets, n_alphas)
        The score of each of `alphas`.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Each row's weighted squared error when left out or, with `scoring`, its prediction.
    coef_, intercept_, n_iter_, error_history_, solver_, sketch_size_, n_features_in_
        As in `SketchedRidge`, for the fit on all rows with `alpha_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import SketchedRidgeCV
    >>> SketchedRidgeCV([1e-3, 1e-2, 1e-1, 1]).fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    __module__ = "sklearn_budget"
    cv_results_: Array

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        solver: str = "auto",
        sketch: Any = "auto",
        sketch_size: int | str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.solver = solver
        self.sketch = sketch
        self.sketch_size = sketch_size
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score every alpha, and fit the best on all rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Weights of the rows, in the fits and in the scores. A row is left out whole.
        groups : array-like of shape (n_samples,), default=None
            For a splitter that needs them.

        Returns
        -------
        self : SketchedRidgeCV
            The fitted estimator.
        """
        settings, alphas = self._ridge_settings(), check_alphas("alphas", self.alphas)
        splitting = self._check_own_parameters(alphas, groups)
        X, y, weights = self._check_problem(X, y, sample_weight)
        check_sketch_size(settings["request"], X.shape[1], penalised=bool(alphas.all()))
        if not splitting and np.count_nonzero(weights) < 2:
            raise ValueError("Leaving a row out needs 2 rows with weight or more; got 1 sample.")
        rows, targets = self._design(X, weights), y.reshape(len(y), -1)
        given = None if sample_weight is None else weights
        if splitting:
            splits = check_cv(self.cv).split(
                y if isinstance(X, Elsewhere) else X, y, gathered(groups)
            )
            scores = [self._on_split(rows, y, given, alphas, split, settings) for split in splits]
            if not scores:
                raise ValueError(f"cv gave no splits; got {self.cv!r}.")
            chosen = np.broadcast_to(
                self._choose(alphas, np.mean(scores, axis=0)), targets.shape[1]
            )
            solution = self._solve_ridge(rows, targets, chosen, settings | {"start": None})
            self._store_ridge(solution, y.ndim)
            return self
        path = Path(rows, targets, alphas, exact=self.cv is None, **settings)
        residuals = path.residuals(generalised=self.cv is not None)
        distinct, which = np.unique(
            self._choose(alphas, self._left_out(residuals, y, given)), return_inverse=True
        )
        solutions = path.solutions(distinct)
        whole = solutions[0]
        for target, place in enumerate(which if len(distinct) > 1 else ()):
            whole.slopes[target] = solutions[place].slopes[target]
            whole.intercept[target] = solutions[place].intercept[target]
        self._store_ridge(whole, y.ndim)
        return self

    def _check_own_parameters(self, alphas: Array, groups: ArrayLike | None) -> bool:
        """Return whether there are splits."""
        check_flag("store_cv_results", self.store_cv_results)
        check_flag("alpha_per_target", self.alpha_per_target)
        check_scoring(_Predicted(), self.scoring)
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"scoring must be one metric; got {self.scoring!r}.")
        if self.gcv_mode is not None:
            check_option("gcv_mode, unless None,", self.gcv_mode, ("auto", "svd", "eigen"))
        if isinstance(self.cv, str):
            check_option("cv, unless None, a number or a splitter,", self.cv, ("gcv",))
        elif self.cv is not None:
            if self.store_cv_results:
                raise ValueError("store_cv_results=True needs cv=None or cv='gcv'.")
            return True
        for wrong, what in (
            (not alphas.all(), "An alpha of 0"),
            (groups is not None, "groups"),
            (self.solver == "sketch_and_solve", "solver='sketch_and_solve'"),
        ):
            if wrong:
                raise ValueError(f"{what} needs a cv that gives splits; got cv={self.cv!r}.")
        return False

    def _scores(self, predictions: Array, y: Array, weights: Array | None) -> Array:
        """Of predictions as (row, target, alpha). A row for each target that chooses alone."""
        scorer, extra = check_scoring(_Predicted(), self.scoring), self._weighing(weights)
        columns = y.reshape(len(y), -1)
        parts = range(columns.shape[1]) if self.alpha_per_target or y.ndim == 1 else [slice(None)]
        return np.array(
            [
                [scorer(_Predicted(), one[:, part], columns[:, part], **extra) for part in parts]
                for one in predictions.transpose(2, 0, 1)
            ]
        ).T

    def _weighing(self, weights: Array | None) -> dict[str, Array]:
        if weights is None:
            return {}
        if (
            callable(self.scoring)
            and "sample_weight" not in inspect.signature(self.scoring).parameters
        ):
            warnings.warn("scoring takes no sample_weight, so its scores ignore it.", stacklevel=4)
            return {}
        return {"sample_weight": weights}

    def _left_out(self, residuals: Array, y: Array, weights: Array | None) -> Array:
        if self.scoring is None:
            results = np.square(residuals, out=residuals)
            results *= 1 if weights is None else weights[:, None, None]
            scores = -results.mean(axis=0)
            scores = scores if self.alpha_per_target else scores.mean(axis=0, keepdims=True)
        else:
            results = np.subtract(y.reshape(len(y), -1, 1), residuals, out=residuals)
            scores = self._scores(results, y, weights)
        if hasattr(self, "cv_results_"):
            del self.cv_results_
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if y.ndim == 1 else results
        return scores

    def _on_split(
        self,
        rows: Curvature,
        y: Array,
        weights: Array | None,
        alphas: Array,
        split: tuple[Array, Array],
        settings: dict[str, Any],
    ) -> Array:
        train, test = (np.arange(len(y))[side] for side in split)
        kept = rows.weights * np.bincount(train, minlength=len(y))
        if not kept.any():
            raise ValueError("A split of cv has no training row with weight.")
        path = solve_path(rows.reweighted(kept), y.reshape(len(y), -1), alphas, settings)
        design, weights = rows.design, None if weights is None else weights[test]
        if inspect.isfunction(self.scoring) and not self.alpha_per_target:  # it may read the model
            X, scores = design.X[test], []
            for alpha, solution in zip(alphas, path, strict=True):
                model = SketchedRidge(alpha, fit_intercept=self.fit_intercept)
                model._store_ridge(solution, y.ndim)
                scores.append(self.scoring(model, X, y[test], **self._weighing(weights)))
            return np.array([scores])
        predictions = design.forward(
            np.vstack([to_shifted(design, s.slopes, s.intercept) for s in path])
        )[test]
        return self._scores(
            predictions.reshape(len(test), len(path), -1).swapaxes(1, 2), y[test], weights
        )

    def _choose(self, alphas: Array, scores: Array) -> Array:
        if np.isnan(scores).all(axis=1).any():
            raise ValueError(
                "Every alpha scored NaN. R², the default on splits, needs 2 test rows."
            )
        best, top = alphas[np.nanargmax(scores, axis=1)], np.nanmax(scores, axis=1)
        self.alpha_, self.best_score_ = (best, top) if len(best) > 1 else (best.item(), top.item())
        self.scores_ = scores if len(scores) > 1 else scores[0]
        edges = {"largest": alphas.max(), "smallest": alphas.min() or np.nan}
        for name, edge in edges.items():
            if len(np.unique(alphas)) > 1 and edge in best:
                warnings.warn(
                    f"The best alpha, {edge:g}, is at the edge of the grid: it is the {name} of "
                    "alphas. One beyond it may do better.",
                    GridEdgeWarning,
                    stacklevel=3,
                )
        return best
