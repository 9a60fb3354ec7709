"""What a worker does for one trial: fit a candidate to a fold, and predict the held-out rows."""

import copy
import sys
import time
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._common.extras import require
from .._design import Array
from .._engine.cache import Cache
from .._engine.running.job import Job, Result, Task, failure
from .._engine.trials import Outcome
from ..exceptions import BudgetTooSmallError
from .blending import mean_loss, row_terms
from .copies import MOST_OBSERVATIONS, distinct_rows
from .families import own_settings
from .fold import FoldData, FoldModel
from .recipes import Made, Order, Recipe
from .schema import MatrixLayout
from .views import make_table, make_view

_TIMED_ROWS, _CHECKED_ROWS = 800, 20
_NOT_FINITE = "Its predictions hold NaN or infinity."


def weight_parameter(estimator: Any) -> str | None:
    """The name under which the estimator's `fit` takes weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := weight_parameter(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


@dataclass(frozen=True)
class FoldProcedure:
    """A `Job`'s procedure. The model comes back pickled, since most are never used.

    `own_cache` serves where the executor has none: it is shared by the threads that share the job.
    """

    layout: MatrixLayout
    n_classes: int
    seed: int
    own_cache: Cache = field(default_factory=Cache)

    def __call__(self, job: Job, task: Task, cache: Cache | None) -> Result:
        n_modules = len(sys.modules)
        # An import would be taken for part of the fit, by whose time the search is planned.
        for module in getattr(job.estimator.estimators[task.params["family"]], "needs", ()):
            require(module, "auto")
        began = time.perf_counter()
        try:
            fold = self._fold(job, task, cache or self.own_cache)
            model, made = self._fit(job, task, fold, began)
            fitted = time.perf_counter()
            outcome = (
                Outcome("fitted") if task.test is None else self._judge(job, task, fold, model)
            )
            row_time = 0.0
            if task.predict and outcome.status != "failed":
                row_time = self._row_time(job, task, model)
            elif task.test is None:  # it has predicted nothing yet, and will be the only model
                self._check_predictions(model, job.X[np.asarray(task.train)[:_CHECKED_ROWS]])
            stored = cloudpickle.dumps(vars(model))
        except BudgetTooSmallError:  # of a kernel model, which was given too little time
            return Result(Outcome("timeout"))
        except Exception as exception:
            return failure(exception, time.perf_counter() - began)
        outcome = replace(
            outcome,
            fit_time=fitted - began,
            score_time=time.perf_counter() - fitted,
            warming=len(sys.modules) > n_modules,
            row_time=row_time,
            n_rounds=made.rounds,
            was_hurried=made.was_hurried,
        )
        return Result(outcome, None if outcome.status == "failed" else lambda: stored)

    def _training_rows(self, job: Job, task: Task) -> tuple[Array, Array | None]:
        """With their weights."""
        rows, given = np.asarray(task.train), job.fit_params
        if "sample_weight" in given:  # a row of no weight must not shape even the encodings
            rows = rows[given["sample_weight"][rows] > 0]
        if not len(rows):
            raise ValueError("sample_weight is 0 for every training row of this split.")
        weights, groups = (
            given[k][rows] if k in given else None for k in ("sample_weight", "groups")
        )
        # Levels and words are learned from how many rows have them, so their copies must stay.
        is_numeric = not (self.layout.categories or self.layout.texts)
        is_ours = isinstance(job.estimator.estimators[task.params["family"]], Recipe)
        if not (is_ours and is_numeric) or job.runs_forward or len(rows) > MOST_OBSERVATIONS:
            return rows, weights
        places, weights = distinct_rows(job.X[rows], job.y[rows], weights, groups)
        return rows[places], weights

    def _fold(self, job: Job, task: Task, cache: Cache) -> FoldData:
        key: Any = task.home  # the split, and the number of its rows
        rows, weights = cache.recall((key, "rows"), lambda: self._training_rows(job, task))
        groups = job.fit_params["groups"][rows] if "groups" in job.fit_params else None
        return FoldData(
            *(lambda: job.X[rows], self.layout, job.y[rows], self.n_classes, weights, groups),
            runs_forward=job.runs_forward,
            seed=(self.seed + key[0] + 1) % 2**30,
            cache=cache,
            key=key,
        )

    def _fit(self, job: Job, task: Task, fold: FoldData, began: float) -> tuple[FoldModel, Made]:
        estimator = clone(job.estimator.estimators[task.params["family"]])
        estimator.set_params(**clone(own_settings(task.params), safe=False))
        is_ours = isinstance(estimator, Recipe)
        view = estimator.view if is_ours else "plain"
        state, rows = fold.view(view)
        model, y = FoldModel(fold.table[0], view, state, None, self.n_classes, np.empty(0)), fold.y
        if self.n_classes:
            present, y = np.unique(y, return_inverse=True)
            model = replace(model, present=present)
        elif is_ours:
            model = replace(model, centre=float(y.mean()), scale=float(y.std()) or 1.0)
            y = (y - model.centre) / model.scale
        assert task.growth is not None
        if len(model.present) == 1:
            made = Made(None)
        elif is_ours:
            deadline, (rounds,) = began + task.growth.seconds, task.growth.stops or (0,)
            made = estimator.make(Order(fold, rows, y, deadline, rounds))
        else:
            name = None if fold.weights is None else weight_parameter(estimator)
            # The user's estimator may write to its input, which later candidates share.
            estimator.fit(copy.deepcopy(rows), y, **({name: fold.weights} if name else {}))
            made = Made(estimator)
        return replace(model, estimator=made.estimator), made

    def _judge(self, job: Job, task: Task, fold: FoldData, model: FoldModel) -> Outcome:
        def view() -> Any:
            table = fold.shared(
                "test", lambda: make_table(model.table, job.X[task.test], self.layout)
            )
            return make_view(model.view, model.view_state, table)

        predicted: Array = model.predict_view(
            copy.deepcopy(fold.shared(("test", model.view), view))
        )
        if not np.isfinite(predicted).all():
            return Outcome("failed", error=_NOT_FINITE)
        weights = job.fit_params.get("sample_weight")
        terms = row_terms(predicted, job.y[task.test])
        loss = mean_loss(terms, None if weights is None else weights[task.test], self.n_classes > 0)
        return Outcome("scored", -float(loss), predictions=predicted)

    def _check_predictions(self, model: FoldModel, rows: Any) -> None:
        if not np.isfinite(model.predict(rows, self.layout)).all():
            raise ValueError(_NOT_FINITE)

    def _row_time(self, job: Job, task: Task, model: FoldModel) -> float:
        """What one more row costs to predict, without what any call costs.

        A fit on all rows is timed, and checked, on its own. Where the call is most of the time,
        its noise would hide the rows, so more are timed.
        """

        def seconds(n_rows: int) -> float:
            rows, began = job.X[np.resize(known[:n_rows], n_rows)], time.perf_counter()
            self._check_predictions(model, rows)
            return time.perf_counter() - began

        known, n_rows = np.asarray(task.train if task.test is None else task.test), _TIMED_ROWS
        many, one = seconds(n_rows), seconds(1)  # a first call is slow, which must not go to `one`
        if many < 2 * one:
            many = seconds(n_rows := 4 * n_rows)
        return max(many - one, 0) / n_rows
