"""One fit of the user's estimator, wherever it runs."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing

from ..._engine.cache import Cache
from ..._engine.running.job import Job, Result, Task, count_rows, failure
from ..reuse.sharing import ALONE, FitLast, SharedFit, Sharing
from ..reuse.steps import flatten
from ..trials import SearchOutcome
from .curve import Growth
from .early_stopping import early_stopping_rows, fit_with_eval_set, lacks_eval_set
from .final_check import FinalCheck, fit_and_check
from .growers import Grower
from .judging import judge, validation
from .pace import TooSlowError
from .rows import own_rows, take, thin, with_own_data


@dataclass(frozen=True)
class SearchTask(Task):
    penalty: float | None = None  # if there is one, `test` is `train`
    train_score: bool = False
    keep_from: float = math.inf  # the model is wanted if it scores at least this
    baseline: bool = False
    predict: str | None = None
    sharing: Sharing | None = None
    growth: Growth | None = None
    check: FinalCheck | None = None  # of a final fit, on `test`


@dataclass(frozen=True)
class SearchJob(Job[SearchTask]):
    estimator: Any
    fit_params: dict[str, Any]
    scorer: Callable[..., Any]
    score_params: dict[str, Any]
    metric: str | None  # which of several steers the search; None for the first
    needs_metric: bool  # whether the first of several would be an arbitrary choice
    error_score: float  # for one of several metrics that fails
    by_row: frozenset[str]  # the parameters of fit and score that have an entry for each row
    scores_predictions: bool = False  # whether the scorer reads nothing else of a model
    runs_forward: bool = False  # whether each split tests on rows later than it trains on
    groups: Any = None  # only for a booster, which stops early on whole ones

    def run(
        self, task: SearchTask, cache: Cache | None = None, *, owns_data: bool = False
    ) -> Result:
        if task.check is not None:
            return fit_and_check(self, task, cache, owns_data)
        return _fit_and_score(self, task, cache, owns_data)

    def of_rows(self, rows: np.ndarray) -> Self:
        def cut(params: dict[str, Any]) -> dict[str, Any]:
            n_rows = count_rows(self.X)
            names = (name for name in self.by_row if count_rows(params.get(name)) == n_rows)
            return params | {name: _safe_indexing(params[name], rows) for name in names}

        by_row = self.X, self.y, self.groups
        X, y, groups = (None if data is None else _safe_indexing(data, rows) for data in by_row)
        job = replace(self, X=X, y=y, groups=groups)
        return replace(job, fit_params=cut(self.fit_params), score_params=cut(self.score_params))

    def portion(self, task: SearchTask) -> tuple[Self, SearchTask]:
        """The other splits' rows are left behind, so no path can serve them too."""
        sharing = task.sharing and replace(task.sharing, splits=None)
        return super().portion(replace(task, sharing=sharing))

    def without_data(self) -> Self:
        return replace(self, X=None, y=None, groups=None, fit_params={}, score_params={})

    def share_of_rows(self, task: SearchTask) -> float:
        """A square X may be a kernel, and is not cut."""
        is_square = getattr(self.X, "shape", ()) == (count_rows(self.X),) * 2
        return 1.0 if is_square else super().share_of_rows(task)


def _fit_and_score(
    job: SearchJob, task: SearchTask, cache: Cache | None, owns_data: bool
) -> Result:
    n_modules, began, fitted = len(sys.modules), time.perf_counter(), None
    try:
        if task.train is None and not owns_data:
            job = with_own_data(job)
        model = clone(job.estimator).set_params(**clone(task.params, safe=False))
        data = partial(take, job, model, task.train, task.train)
        params, shared = thin(job, job.fit_params, task.train), None
        sharing, grower = None if cache is None else task.sharing, Grower(task.growth, began)
        if job.y is not None and lacks_eval_set(model, params):
            _fit_stopping_early(job, model, task.train, grower.fit)
        elif sharing is None and task.growth is None:
            model.fit(*data(), **params)
        else:
            shared = SharedFit(cache or Cache(), sharing or ALONE, model, params)
            fit_last = partial(grower.fit, validation=partial(validation, job, model, task, shared))
            if not shared.fit_with_other_splits((job.X, job.y), job.fit_params):
                model = shared.fit(data, fit_last, afresh=bool(task.growth and task.growth.stops))
        fitted = time.perf_counter()
        outcome = SearchOutcome("fitted") if task.test is None else judge(job, model, task, shared)
    except TooSlowError as slow:
        return Result(SearchOutcome("abandoned", surplus=-slow.args[0]))
    except Exception as exception:
        return failure(exception, (fitted or time.perf_counter()) - began)
    scoring, warming = time.perf_counter() - fitted, len(sys.modules) > n_modules
    outcome = replace(outcome, fit_time=fitted - began, score_time=scoring, warming=warming)
    outcome = grower.noted(outcome if shared is None else shared.with_savings(outcome))
    wanted = task.test is None or (outcome.status == "scored" and outcome.score >= task.keep_from)
    return Result(outcome, (lambda: model) if wanted else None)


def _fit_stopping_early(
    job: SearchJob, model: Any, rows: np.ndarray | None, fit_last: FitLast
) -> None:
    rows = np.arange(count_rows(job.X) or 0) if rows is None else rows
    labels = own_rows(job.y, rows) if is_classifier(model) else None
    weights = flatten(model)[-1].own(thin(job, job.fit_params, rows)).get("sample_weight")
    groups = None if job.groups is None else own_rows(job.groups, rows)
    held = early_stopping_rows(len(rows), labels, weights, groups, latest=job.runs_forward)
    fitting, watching = (
        (take(job, model, part, rows[~held]), thin(job, job.fit_params, part))
        for part in (rows[~held], rows[held])
    )
    fit_with_eval_set(model, fit_last, *fitting, *watching)
