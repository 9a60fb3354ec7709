"""The ridge estimator that chooses its own penalty."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from ..._common.advice import advise
from ..._common.checks import check_flag, check_option
from ..._common.progress import Bar
from ..._design import Array, fetched
from ...exceptions import GridEdgeWarning
from ..estimators.non_empty import NonEmptyColumns
from ..estimators.ridge import SketchedRidge
from ..estimators.ridge_base import RidgeModel, check_alphas
from ..hessian import Hessian
from ..path.ridge import RidgePath, solve_path
from ..solution import Solution
from ..solvers.compress import check_sketch_size
from ..solvers.solver import Solver
from .ridge_scorer import PathScorer, held_out
from .splits import Split, weighted_splits

_LARGEST_UNASKED = 8192
_COPIES = 4  # of the matrix, while it is decomposed


def _check_affordable(X: Any) -> None:
    """Sparse X can be tiny beside the dense decomposition that exact leave-one-out needs."""
    side = min(X.shape)
    if side > _LARGEST_UNASKED and side**2 > _COPIES * X.size:
        raise ValueError(
            f"Exact leave-one-out would decompose a {side:,} × {side:,} matrix, which takes about "
            f"{8e-9 * _COPIES * side**2:.1f} GB. Use cv='gcv' or a number of folds, which need no "
            "such matrix. To decompose it all the same, pass gcv_mode='eigen'."
        )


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
        The decomposition follows the data's shape. Of sparse X, one of over 8,192 a side is
        refused for its memory, unless this is "svd" or "eigen".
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
        offset: ArrayLike | None = None,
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
        offset : float or array-like, shaped as y, default=None
            A known part of y. It is subtracted first, so the scores are of what is left.

        Returns
        -------
        self : SketchedRidgeCV
            The fitted estimator.
        """
        solver, alphas = self._ridge_solver(), check_alphas("alphas", self.alphas)
        splitting = self._check_own_parameters(alphas, groups)
        scorer = PathScorer(self.scoring, self.alpha_per_target)
        X, y, weights = self._check_problem(X, y, sample_weight, offset)
        check_sketch_size(solver, X.shape[1], penalised=bool(alphas.all()))
        if not splitting and (weights > 0).sum() < 2:
            raise ValueError("Leaving a row out needs 2 rows with weight or more; got 1 sample.")
        part = NonEmptyColumns(X, every_column=splitting and scorer.reads_models)
        if self.cv is None and self.gcv_mode in (None, "auto"):
            _check_affordable(part.X)
        rows, given = self._design(part.X, weights), None if sample_weight is None else weights
        given = scorer.usable(given)
        if splitting:
            splits = weighted_splits(check_cv(self.cv), X, y, groups, weights)
            solution = self._by_splits(rows, y, given, alphas, splits, scorer, solver)
        else:
            solution = self._by_leaving_out(rows, y, given, alphas, scorer, solver)
        self._store_ridge(part.widened(solution), y.ndim)
        return self

    def _check_own_parameters(self, alphas: Array, groups: ArrayLike | None) -> bool:
        """Return whether there are splits."""
        check_flag("store_cv_results", self.store_cv_results)
        check_flag("alpha_per_target", self.alpha_per_target)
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

    def _by_leaving_out(
        self,
        rows: Hessian,
        y: Array,
        weights: Array | None,
        alphas: Array,
        scorer: PathScorer,
        solver: Solver,
    ) -> Solution:
        path = RidgePath(rows, y.reshape(len(y), -1), alphas, solver, exact=self.cv is None)
        results = path.residuals(generalised=self.cv is not None)
        scores, results = scorer.of_residuals(results, y, weights)
        chosen = self._choose(alphas, scores)
        if hasattr(self, "cv_results_"):
            del self.cv_results_
        if self.store_cv_results:
            self.cv_results_ = fetched(results[:, 0] if y.ndim == 1 else results)
        distinct, which = np.unique(chosen, return_inverse=True)
        whole, *_ = solutions = path.solutions(distinct)
        for target, place in enumerate(which if len(distinct) > 1 else ()):
            whole.slopes[target] = solutions[place].slopes[target]
            whole.intercept[target] = solutions[place].intercept[target]
        return whole

    def _by_splits(
        self,
        rows: Hessian,
        y: Array,
        weights: Array | None,
        alphas: Array,
        splits: Iterable[Split],
        scorer: PathScorer,
        solver: Solver,
    ) -> Solution:
        stopping, targets, scores = solver.stopping, y.reshape(len(y), -1), []
        with Bar.of(stopping.name, stopping.verbose) as bar:
            for train, test in splits:
                kept = rows.weights * train
                if not kept.any():
                    raise ValueError("A split of cv has no training row with weight.")
                path = solve_path(rows.reweighted(kept), targets, alphas, solver.quiet)
                if scorer.reads_models:
                    models = (self._model(*pair, y.ndim) for pair in zip(alphas, path, strict=True))
                    scores.append(
                        scorer.of_models(models, *held_out(test, rows.design.X, y, weights))
                    )
                else:
                    scores.append(scorer.of_path(rows.design, path, y, weights, test))
                bar.approach(1, 0.25, f"split {len(scores)}")
            chosen = np.broadcast_to(self._choose(alphas, np.mean(scores, 0)), targets.shape[1])
            solution = self._solve_ridge(rows, targets, chosen, solver.quiet)
            bar.show(1, f"{len(scores)} splits")
        return solution

    def _model(self, alpha: float, solution: Solution, y_dimensions: int) -> SketchedRidge:
        model = SketchedRidge(alpha, fit_intercept=self.fit_intercept)
        model._store_ridge(solution, y_dimensions)
        return model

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
                advise(
                    f"The best alpha, {edge:g}, is at the edge of the grid: it is the {name} of "
                    "alphas. One beyond it may do better.",
                    GridEdgeWarning,
                    stacklevel=4,
                )
        return best
