"""What a worker does for one trial: fit a candidate to a fold, and predict the held-out rows."""

import math
import sys
import time
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._common.extras import require
from .._design import Array, without_compiler
from .._engine.cache import Cache
from .._engine.running.job import Job, Result, Task, failure
from .._engine.trials import FINAL
from .._table.encodings import make_table
from .._table.schema import MatrixLayout
from .._table.timeline import N_ANCHORS, Timeline, redated
from .._trees.compiler import load_kernels
from ..exceptions import BudgetTooSmallError
from .candidates import own_settings
from .correction import best_correction
from .families.base import Family, FitRequest, FitResult, Settings, Streamed
from .fitted.correction import Correction, corrected
from .fitted.model import FoldModel
from .fold import FoldData
from .goal import Goal
from .objectives import BlendObjective, objective_from
from .recipe import RecipeMember
from .row_time import estimated, timed
from .trials import BlendOutcome

_NOT_FINITE = "Its predictions hold NaN or infinity."
_DIVERGED = "Fitted on all rows, it does worse on some of them than it did on held-out rows."


@dataclass(frozen=True, kw_only=True)
class FoldTask(Task):
    """A fit on all rows fails if its loss on the `test` rows, which it has seen, is too high."""

    train: Array
    test: Array
    split: int
    seconds: float  # that the family is asked to keep to
    rounds: int  # as in `FitRequest`
    times_prediction: bool
    most_loss: float = math.inf
    correction: Correction | None = None  # of its folds' models, for a fit on all rows
    timeline: Timeline | None = None  # of the training rows, if the test rows are later
    streamed: Streamed | None = None


@dataclass(frozen=True, kw_only=True)
class FoldJob(Job[FoldTask]):
    """X is the matrix. A model comes back pickled, since most are never used.

    `own_cache` serves where the executor has none: it is shared by the threads that share the job.
    """

    weights: Array | None
    groups: Array | None
    layout: MatrixLayout
    goal: Goal
    families: dict[str, Family]
    runs_forward: bool  # whether each split tests on rows later than it trains on
    seed: int
    most_numbers: int  # as in `FoldData`
    row_seconds: float = math.inf  # that a `predict_budget` leaves for the models
    own_cache: Cache = field(default_factory=Cache)

    def run(self, task: FoldTask, cache: Cache | None = None, *, owns_data: bool = False) -> Result:
        n_modules, family = len(sys.modules), self.families[task.params["family"]]
        # An import would be taken for part of the fit, by whose time the search is planned.
        for module in family.needs:
            require(module, "auto")
        if self.row_seconds < math.inf:
            load_kernels()
        began = time.perf_counter()
        try:
            settings = own_settings(task.params)
            objective = family.take_loss(settings)
            objective = objective if task.streamed is None else task.streamed.objective
            fold = self._fold(task.train, task.split, objective, cache or self.own_cache)
            request = FitRequest(
                *(fold, None, fold.y, began + task.seconds, task.rounds, task.streamed),
                row_seconds=self.row_seconds,
            )
            model, result = _fit(family, settings, request)
            fitted = time.perf_counter()
            with without_compiler():
                outcome = self._judge(task, fold, model)
                model = model if task.timeline else model.plain()
            row_time = 0.0
            if task.times_prediction and outcome.status != "failed":
                row_time = self._row_time(task, model)
            is_wanted = outcome.status != "failed" and task.timeline is None
            stored = model.dumps() if is_wanted else None
        except BudgetTooSmallError:  # the family was given too little time
            return Result(BlendOutcome("timeout"))
        except Exception as exception:
            return failure(exception, time.perf_counter() - began)
        outcome = replace(
            outcome,
            fit_time=fitted - began,
            score_time=time.perf_counter() - fitted,
            warming=len(sys.modules) > n_modules,
            row_time=row_time,
            was_hurried=result.was_hurried,
            equivalent_rounds=result.equivalent_rounds,
            n_seen=result.n_seen,
            size=result.size,
        )
        return Result(outcome, None if stored is None else lambda: stored)

    def fixed_model(
        self, family: Family, member: RecipeMember, rows: Array, turn: int
    ) -> FoldModel:
        """With no clock. Each `turn` has a seed of its own."""
        fold = self._fold(rows, FINAL, objective_from(member["objective"]), self.own_cache)
        fold = replace(fold, seed=fold.seed + turn)
        request = FitRequest(
            *(fold, None, fold.y, math.inf, member["rounds"]),
            size=member["size"],
            seconds=member["seconds"],
        )
        return _fit(family, member["settings"], request)[0]

    def of_rows(self, rows: Array) -> Self:
        weights, groups = _at(self.weights, rows), _at(self.groups, rows)
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights, groups=groups)

    def without_data(self) -> Self:
        return replace(self, X=None, y=None, weights=None, groups=None)

    def _fold(self, rows: Array, split: int, objective: BlendObjective, cache: Cache) -> FoldData:
        key = split, len(rows)
        if self.weights is not None:  # a row of no weight must not shape even the encodings
            rows = rows[self.weights[rows] > 0]
        if not len(rows):
            raise ValueError("sample_weight is 0 for every training row of this split.")
        y, weights = self.y[rows], _at(self.weights, rows)
        if (factors := objective.fitting_weights(y)) is not None:
            weights = factors if weights is None else factors * weights
        return FoldData(
            *(lambda places: _rows_of(self.X, rows[places]), self.layout, y, objective, self.goal),
            weights=weights,
            groups=_at(self.groups, rows),
            runs_forward=self.runs_forward,
            seed=(self.seed + split + 1) % 2**30,
            most_numbers=self.most_numbers,
            cache=cache,
            key=key,
        )

    def _judge(self, task: FoldTask, fold: FoldData, model: FoldModel) -> BlendOutcome:
        def view() -> Any:
            table = fold.shared(
                "test", lambda: make_table(model.table, self.X[task.test], self.layout)
            )
            return model.viewed(table)

        if (timeline := task.timeline) is not None:
            rows = [redated(self.X[task.test], timeline, anchor) for anchor in range(N_ANCHORS)]
            predicted = model.predict(np.vstack(rows), self.layout)
        elif task.split == FINAL or model.view == "matrix":
            predicted = model.predict(self.X[task.test], self.layout)
        else:
            shared = fold.shared(("test", fold.view_key(model.view)), view)
            predicted = model.predict_view(shared)
        if not np.isfinite(predicted).all():
            return BlendOutcome("failed", error=_NOT_FINITE)
        y, weights = self.y[task.test], _at(self.weights, task.test)
        objective, correction, own = self.goal.objective, task.correction, predicted[: len(y)]
        if task.split != FINAL:  # so that candidates of different losses compare
            correction = best_correction(objective, own, y, weights)
        terms = objective.row_terms(corrected(own, correction), y)
        loss = float(objective.mean_loss(terms, y, weights))
        if task.split != FINAL:
            return BlendOutcome("scored", -loss, predictions=predicted)
        if loss > task.most_loss:
            return BlendOutcome("failed", error=_DIVERGED)
        return BlendOutcome("fitted")

    def _row_time(self, task: FoldTask, model: FoldModel) -> float:
        is_promised, rows = (
            self.row_seconds < math.inf,
            task.train if task.split == FINAL else task.test,
        )
        seconds = None if is_promised else estimated(model, self.X, self.layout)
        return seconds or timed(model, self.X, rows, self.layout, closely=is_promised)


def _fit(family: Family, settings: Settings, request: FitRequest) -> tuple[FoldModel, FitResult]:
    """The request gets its rows here, and its y is encoded."""
    fold, view = request.fold, family.view(settings)
    state, rows = ({}, None) if view == "matrix" else fold.view(view)
    objective, trends = fold.objective, fold.trends if family.is_flat_outside else None
    coding = objective.learn_coding(fold.y, rescale=family.rescales_y)
    if request.streamed is not None:
        coding = request.streamed.coding
    y = objective.encode(fold.y, coding)
    if objective.is_classification and not y.any():
        result = FitResult(None, "one class")
    else:
        result = family.fit(settings, replace(request, rows=rows, y=y))
    encodings = {} if view == "matrix" else fold.table[0], view, state
    return FoldModel(*encodings, result.form, result.estimator, objective, coding, trends), result


def _rows_of(X: Any, rows: Array) -> Any:
    """`take` is several times as fast as indexing, for short rows."""
    return X.take(rows, axis=0) if isinstance(X, np.ndarray) and X.flags.c_contiguous else X[rows]


def _at(by_row: Array | None, rows: Any) -> Array | None:
    return None if by_row is None else by_row[rows]
