"""`CoarseRandomSearchCV`."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from .._common.checks import check_integer, check_option
from .._engine.budget import Budget
from .._engine.draws import allowing_fewer_draws, draws
from .._engine.space import MAX_CANDIDATES, Space, listed_space
from .._engine.support import Support
from ..exceptions import BudgetTooSmallError
from .base import BudgetedSearch

DRAWING = 0.05  # the share of the budget after which no more candidates are drawn
LEAST_DRAWS = 50  # enough to show the range of each parameter


class CoarseRandomSearchCV(BudgetedSearch):
    """`CoarseGridSearchCV` over candidates drawn at random.

    Every parameter and attribute not described here is the same as there.

    Parameters
    ----------
    estimator : estimator
    param_distributions : dict or list of dicts
        As in `RandomizedSearchCV`: for each name, a list or a `scipy.stats` distribution.
    n_iter : int, default=1000
        How many candidates are drawn, at most 1,000,000. The budget decides how many are fitted.
        With no `checkpoint`, drawing stops once it has taken a twentieth of a budget in seconds.
        With an integer `random_state` they are the ones that `RandomizedSearchCV` draws.
    proposals : {"auto", "random"}, default="auto"
        With "auto", if the budget cannot cover the draws, the default strategy also tries the
        estimator's own values, and values near the best so far, all inside the distributions.
        Their rows follow the draws in `cv_results_`. With "random", it tries the draws alone.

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
        proposals: str = "auto",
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
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.proposals = proposals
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
        n_iter = check_integer("n_iter", self.n_iter, at_least=1)
        if n_iter > MAX_CANDIDATES:
            raise ValueError(f"n_iter must be at most {MAX_CANDIDATES:,}; got {n_iter:,}.")
        state = self.random_state if isinstance(self.random_state, Integral) else seed
        # A checkpoint names candidates by their place among the draws, so it needs them all.
        may_stop, params = self.checkpoint is None and not budget.in_order, []
        with allowing_fewer_draws():
            for candidate in draws(self.param_distributions, n_iter, int(state)):
                params.append(candidate)
                if (
                    may_stop
                    and len(params) >= LEAST_DRAWS
                    and budget.spent > DRAWING * budget.total
                ):
                    break
                if budget.seconds_left < 0 and len(params) < n_iter and not may_stop:
                    raise BudgetTooSmallError(
                        f"The budget ran out after {len(params):,} of n_iter={n_iter:,} candidates "
                        "were drawn. Lower n_iter, or raise budget."
                    )
        if not params:
            raise ValueError("param_distributions is an empty list, so there is nothing to search.")
        listing = partial(listed_space, self.estimator, params, self.complexity)
        space = budget.spend_on("listing the candidates", listing)
        if check_option("proposals", self.proposals, ("auto", "random")) == "auto":
            space.support = Support(self.param_distributions, space.axes)
        return space

    def _given_space(self) -> Any:
        given = self.param_distributions, self.n_iter
        return given if self.proposals == "auto" else (*given, self.proposals)
