"""`CoarseGridSearchCV`."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from .._engine.budget import Budget
from .._engine.space import Space, grid_space
from .base import BudgetedSearch


class CoarseGridSearchCV(BudgetedSearch):
    """A grid search that returns the best model it can within a budget.

    With budget to spare it is `GridSearchCV`, except that a tie goes to the simpler candidate.
    With less, it works outward from the estimator's own values, and reserves time for a final fit.
    A final fit that scores far below the winner's scored model gives way to it, with a warning.

    Parameters
    ----------
    estimator : estimator
    param_grid : dict or list of dicts
        As in `GridSearchCV`, with at most 1,000,000 candidates.
    budget : float or timedelta, default=60.0
        Seconds for all of `fit`, which returns within ``1.05 * budget + 0.5``. With `cost`, it
        is in that function's units and is never exceeded.
    strategy : {"auto", "uniform", "coarse", "fast_rate", "bandit"} or strategy, default="auto"
        How the budget is shared. `sklearn_budget.strategies` has the same with settings.
    complexity : dict, default=None
        Which parameters give nested classes: ``{"name": "increasing"}`` if a larger value is
        richer, and ``"decreasing"`` if it is simpler. Well-known ones need no entry.
    penalty : callable, default=None
        ``penalty(params, n_samples)``. If given, a candidate's score is its training score minus
        this, no rows are held out, `cv` is not used, and the winner is returned as fitted.
    cost : callable, default=None
        ``cost(params, n_samples)``, charged for each fit in place of its time. There is then no
        deadline, and the run is reproducible.
    scoring : str, callable, list, tuple or dict, default=None
        As in `GridSearchCV`. Of several metrics, the one that `refit` names steers the search,
        or else the first.
    cv : int, splitter or iterable, default=None
        As in `GridSearchCV`. A short budget uses only some of the splits.
    refit : bool, str or callable, default=True
        As in `GridSearchCV`. A callable is shown the rows of `cv_results_` for finalists that
        were scored on the same rows, and returns a position among them.
    refit_rows : {"affordable", "all"}, default="affordable"
        With "all", only a candidate that can be fitted on all rows within the budget may win.
    n_jobs : int, default=None
        How many fits run at once, as joblib counts them.
    pre_dispatch : int or str, default="2*n_jobs"
        A further cap on that number. No fit is dispatched before it can start.
    error_score : "raise" or float, default=np.nan
        The score recorded for a fit that fails.
    return_train_score : bool, default=False
    reuse : bool, default=True
        Do once what candidates have in common: a pipeline's leading steps, an ensemble's first
        rounds, the path of one of our linear models. It changes the time, and not the scores.
    checkpoint : path, default=None
        A directory in which to keep a journal. The same search on the same data resumes from it,
        and a larger `budget` continues it. It holds pickles, so use only one that you trust.
    random_state : int or RandomState, default=None
        Fixes the samples. On the wall clock, the schedule still varies with the machine's load.
    verbose : int, default=0
        Above 0, shows a bar of the budget and the best score so far.

    Attributes
    ----------
    cv_results_ : dict of arrays
        `GridSearchCV`'s columns, with `n_samples` and `status` ("scored", "skipped", "failed" or
        "timeout"). Scores are those on the candidate's most rows; splits not run hold NaN.
    history_ : dict of arrays
        A row for each fit: `candidate`, `n_samples`, `n_test_samples`, `split` (-1 for a final
        fit), `start`, `cost`, `saved` (by reuse), `score` and `status`. For a booster or a forest,
        this and `cv_results_` also have `n_rounds`.
    best_estimator_, best_params_, best_index_, best_score_
        The winner. Its score is the measured one in `cv_results_`. A booster or a forest that
        meets the deadline keeps the rounds that it has, with a `PartialRefitWarning`.
    best_n_samples_ : int
        How many rows `best_estimator_` was trained on. If not all, `PartialRefitWarning` says so.
    best_rows_ : ndarray of int
        Which rows.
    budget_used_ : float
    scorer_, n_splits_, refit_time_, multimetric_, classes_, n_features_in_, feature_names_in_
        As in `GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from sklearn_budget import CoarseGridSearchCV
    >>> X, y = load_iris(return_X_y=True)
    >>> search = CoarseGridSearchCV(SVC(), {"C": [0.01, 0.1, 10]}, budget=30).fit(X, y)
    >>> search.best_params_
    {'C': 10}
    """

    __module__ = "sklearn_budget"

    def __init__(
        self,
        estimator: Any,
        param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        budget: float | timedelta = 60.0,
        strategy: Any = "auto",
        complexity: Mapping[str, str] | None = None,
        penalty: Callable[[dict[str, Any], int], float] | None = None,
        cost: Callable[[dict[str, Any], int], float] | None = None,
        scoring: Any = None,
        cv: Any = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        refit_rows: str = "affordable",
        n_jobs: int | None = None,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        reuse: bool = True,
        checkpoint: str | PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.budget = budget
        self.strategy = strategy
        self.complexity = complexity
        self.penalty = penalty
        self.cost = cost
        self.scoring = scoring
        self.cv = cv
        self.refit = refit
        self.refit_rows = refit_rows
        self.n_jobs = n_jobs
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.reuse = reuse
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose

    def _space(self, seed: int, budget: Budget) -> Space:
        listing = partial(grid_space, self.estimator, self.param_grid, self.complexity)
        return budget.spend_on("listing the grid", listing)

    def _given_space(self) -> Any:
        return self.param_grid
