"""`CoarseRandomSearchCV`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler

from .._checks import check_integer
from .base import BudgetedSearch
from .candidates import Candidates, listed_candidates


class CoarseRandomSearchCV(BudgetedSearch):
    """`CoarseGridSearchCV` over candidates drawn at random.

    Every parameter and attribute not described here is the same as there.

    Parameters
    ----------
    estimator : estimator
    param_distributions : dict or list of dicts
        As in `RandomizedSearchCV`: for each name, a list or a `scipy.stats` distribution.
    n_iter : int, default=1000
        How many candidates are drawn. The budget decides how many of them are fitted. With an
        integer `random_state` they are the ones that `RandomizedSearchCV` draws.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from sklearn_budget import CoarseRandomSearchCV
    >>> space = {"C": loguniform(0.01, 100)}
    >>> search = CoarseRandomSearchCV(SVC(), space, n_iter=10, budget=30, random_state=0)
    >>> bool(search.fit(*load_iris(return_X_y=True)).best_score_ > 0.95)
    True
    """

    __module__ = "sklearn_budget"

    def __init__(
        self,
        estimator: Any,
        param_distributions: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        n_iter: int = 1000,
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
        checkpoint: str | PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.n_iter = n_iter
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
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose

    def _candidates(self, seed: int) -> Candidates:
        sampler = ParameterSampler(
            self.param_distributions,
            check_integer("n_iter", self.n_iter, at_least=1),
            random_state=self.random_state if isinstance(self.random_state, Integral) else seed,
        )
        with warnings.catch_warnings():
            # `n_iter` is only a ceiling, so lists with fewer combinations are no mistake.
            warnings.filterwarnings("ignore", "The total space of parameters")
            params = list(sampler)
        if not params:
            raise ValueError("param_distributions is an empty list, so there is nothing to search.")
        return listed_candidates(self.estimator, params, self.complexity)

    def _space(self) -> Any:
        return self.param_distributions, self.n_iter
