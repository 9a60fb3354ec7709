"""One fit and its scoring, wherever it runs."""

import contextlib
import copy
import math
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from ..._common.offsets import is_offset, with_offset
from ..._search.fitting.curve import Growth
from ..._search.fitting.early_stopping import fit_with_eval_set, held_out, lacks_eval_set
from ..._search.fitting.growers import Grower, Validation
from ..._search.reuse.sharing import ALONE, FitLast, SharedFit, Sharing
from ..cache import Cache
from ..trials import Outcome


@dataclass(frozen=True)
class Job:
    """What all the fits of one search share."""

    estimator: Any
    X: Any
    y: Any
    fit_params: dict[str, Any]
    scorer: Callable[..., Any]
    score_params: dict[str, Any]
    metric: str | None  # which of several steers the search; None for the first
    needs_metric: bool  # whether the first of several would be an arbitrary choice
    error_score: float  # for one of several metrics that fails
    by_row: frozenset[str]  # the parameters of fit and score that have an entry for each row
    scores_predictions: bool = False  # whether the scorer reads nothing else of a model
    runs_forward: bool = False  # whether each split tests on rows later than it trains on
    disposable: bool = False  # whether the data is loaded afresh after a fit on all of it
    # What to do with a task, in place of fitting the estimator and calling the scorer.
    procedure: "Callable[[Job, Task, Cache | None], Result] | None" = None


@dataclass(frozen=True)
class Task:
    """What is particular to one fit."""

    params: dict[str, Any]
    train: np.ndarray | None  # None for X as it was given
    test: np.ndarray | None  # None for no scoring
    penalty: float | None = None  # if there is one, `test` is `train`
    train_score: bool = False
    keep_from: float = math.inf  # the model is wanted if it scores at least this
    baseline: bool = False
    predict: str | None = None
    sharing: Sharing | None = None
    home: Hashable | None = None  # a worker that has run a task with the same holds shared work
    growth: Growth | None = None


@dataclass
class Result:
    """An outcome, with what a trial does not keep."""

    outcome: Outcome
    model: Callable[[], Any] | None = None  # returns the fitted estimator
    load_time: float = 0.0  # how long that is likely to take
    exception: BaseException | None = None
    warnings: list[tuple[type[Warning], str]] = field(default_factory=list)


Finished = list[tuple[int, Result]]


class ScorerError(ValueError):
    """The scorer is unfit for this search, whichever candidate it is given."""


def run(job: Job, task: Task, cache: Cache | None = None) -> Result:
    """Fit one candidate and score it. An error of the estimator or scorer is an outcome."""
    if job.procedure is not None:
        return job.procedure(job, task, cache)
    n_modules, began, fitted = len(sys.modules), time.perf_counter(), None
    try:
        model = clone(job.estimator).set_params(**clone(task.params, safe=False))
        take = partial(_take, job, model, task.train, task.train)
        params, shared = _thin(job, job.fit_params, task.train), None
        sharing, grower = None if cache is None else task.sharing, Grower(task.growth, began)
        if job.y is not None and lacks_eval_set(model, params):
            _fit_stopping_early(job, model, task.train, grower.fit)
        elif sharing is None and task.growth is None:
            model.fit(*take(), **params)
        else:
            shared = SharedFit(cache or Cache(), sharing or ALONE, model, params)
            fit_last = partial(
                grower.fit, validation=partial(_validation, job, model, task, shared)
            )
            model = shared.fit(take, fit_last, afresh=bool(task.growth and task.growth.stops))
        fitted = time.perf_counter()
        outcome = Outcome("fitted") if task.test is None else _judge(job, model, task, shared)
    except Exception as exception:
        return failure(exception, (fitted or time.perf_counter()) - began)
    scoring, warming = time.perf_counter() - fitted, len(sys.modules) > n_modules
    outcome = replace(outcome, fit_time=fitted - began, score_time=scoring, warming=warming)
    outcome = grower.noted(outcome if shared is None else shared.with_savings(outcome))
    wanted = task.test is None or (outcome.status == "scored" and outcome.score >= task.keep_from)
    return Result(outcome, (lambda: model) if wanted else None)


def run_noting_warnings(job: Job, task: Task, cache: Cache | None = None) -> Result:
    with warnings.catch_warnings(record=True) as caught:
        result = run(job, task, cache)
    return replace(result, warnings=[(item.category, str(item.message)) for item in caught])


def share_of_rows(job: Job, task: Task) -> float:
    """How much of the data a `portion` would hold. A square X may be a kernel, and is not cut."""
    n_rows = count_rows(job.X) or 0
    if task.train is None or getattr(job.X, "shape", ()) == (n_rows, n_rows):
        return 1.0
    return (len(task.train) + (0 if task.test is None else len(task.test))) / n_rows


def portion(job: Job, task: Task) -> tuple[Job, Task]:
    """The same fit, from a job that holds only its rows."""
    sides = [side for side in (task.train, task.test) if side is not None]
    rows, n_rows, n_train = np.concatenate(sides), count_rows(job.X), len(sides[0])

    def cut(params: dict[str, Any]) -> dict[str, Any]:
        names = (name for name in job.by_row if count_rows(params.get(name)) == n_rows)
        return params | {name: _safe_indexing(params[name], rows) for name in names}

    X, y = (None if data is None else _safe_indexing(data, rows) for data in (job.X, job.y))
    part = replace(
        job, X=X, y=y, fit_params=cut(job.fit_params), score_params=cut(job.score_params)
    )
    test = None if task.test is None else np.arange(n_train, len(rows))
    return part, replace(task, train=np.arange(n_train), test=test)


def is_pairwise(model: Any) -> bool:
    return get_tags(model).input_tags.pairwise


def require_square(X: Any) -> None:
    if getattr(X, "shape", ()) != (count_rows(X),) * 2:
        raise ValueError("A precomputed kernel or distance matrix X must be a square array.")


def cannot_send(cause: str) -> ValueError:
    return ValueError(
        f"The estimator, grid, scorer or data could not be loaded in a worker process: {cause}\n"
        "They must be picklable and their modules importable. Under "
        "joblib.parallel_config(backend='threading') they need not be, but a late fit cannot be "
        "stopped."
    )


def failure(exception: BaseException, fit_time: float = 0.0) -> Result:
    """The result of a fit that raised. Its first line of error is the cause."""
    cause = "".join(traceback.format_exception_only(exception)).strip()
    frames = "".join(traceback.format_tb(exception.__traceback__, limit=-4))
    error = f"{cause}\n\nRaised at:\n{frames}"
    outcome = Outcome("failed", fit_time=fit_time, error=error, raised=True)
    return Result(outcome, exception=exception)


def count_rows(value: Any) -> int | None:
    """The length of something that can be indexed by row, and None for anything else."""
    if isinstance(value, str | bytes | Mapping | set):
        return None
    if shape := getattr(value, "shape", None):
        return shape[0]
    return len(value) if hasattr(value, "__len__") and not hasattr(value, "shape") else None


def _fit_stopping_early(job: Job, model: Any, rows: np.ndarray | None, fit_last: FitLast) -> None:
    rows = np.arange(count_rows(job.X) or 0) if rows is None else rows
    labels = _safe_indexing(job.y, rows) if is_classifier(model) else None
    held = held_out(len(rows), labels, latest=job.runs_forward)
    fitting, watching = (
        (_take(job, model, part, rows[~held]), _thin(job, job.fit_params, part))
        for part in (rows[~held], rows[held])
    )
    fit_with_eval_set(model, fit_last, *fitting, *watching)


def _validation(job: Job, model: Any, task: Task, shared: SharedFit) -> Validation:
    """Once the steps before the last have been fitted."""
    rows, params = task.test, _thin(job, job.score_params, task.test)
    assert rows is not None
    X = shared.last_step((False, len(rows)), lambda: _take(job, model, rows, task.train)[0])[1]
    y = _own_rows(job, job.y, rows)

    def score(estimator: Any) -> float:
        scores = job.scorer(_with_own_offset(job, estimator, rows), X, y, **params)
        return float(scores[_steering_metric(job, scores)] if isinstance(scores, dict) else scores)

    return X, score


def _judge(job: Job, model: Any, task: Task, shared: SharedFit | None) -> Outcome:
    """Score a fitted model, and take whatever else the task asks of it."""
    test_scores, errors = _score(job, model, task.test, task.train, shared)
    metric, train_scores = _steering_metric(job, test_scores), {}
    if task.penalty is not None:
        train_scores = dict(test_scores)
        test_scores[metric] -= task.penalty
    elif task.train_score:
        train_scores = _score(job, model, task.train, task.train, shared)[0]
    score = math.nan if metric in errors else test_scores[metric]
    error = errors.get(metric) or next(iter(errors.values()), "")
    if not error and not math.isfinite(score):
        error = f"The score is {'NaN' if math.isnan(score) else score}."
    predict = getattr(model, task.predict) if task.predict else None
    return Outcome(
        "scored" if math.isfinite(score) else "failed",
        *(score, train_scores.get(metric, math.nan), test_scores, train_scores),
        error=error,
        baseline=_constant_score(job, model, task, metric) if task.baseline else math.nan,
        predictions=predict and predict(_take(job, model, task.test, task.train)[0]),
    )


def _take(
    job: Job, model: Any, rows: np.ndarray | None, train: np.ndarray | None
) -> tuple[Any, ...]:
    X = _own_rows(job, job.X, rows)
    if is_pairwise(model):  # which a value in the grid can decide
        require_square(job.X)
        X = X if train is None else _safe_indexing(X, train, axis=1)
    return (X,) if job.y is None else (X, _own_rows(job, job.y, rows))


def _own_rows(job: Job, data: Any, rows: np.ndarray | None) -> Any:
    """The rows, as a copy that an estimator may overwrite: no later fit will see it."""
    if rows is None:
        return data if job.disposable else copy.deepcopy(data)
    taken = _safe_indexing(data, rows)
    # Indexing a list of arrays or dicts copies the list, but not its items.
    holds_objects = isinstance(taken, list) or getattr(taken, "dtype", None) == np.dtype(object)
    if holds_objects and isinstance(next(iter(taken), None), np.ndarray | list | dict):
        return taken.map(copy.deepcopy) if hasattr(taken, "iloc") else copy.deepcopy(taken)
    return taken


def _thin(job: Job, params: dict[str, Any], rows: np.ndarray | None) -> dict[str, Any]:
    """Callbacks keep state, and arrays such as an `eval_set` can be changed, so both are copied."""

    def own(name: str, value: Any) -> Any:
        if name in job.by_row and count_rows(value) == count_rows(job.X):
            return _own_rows(job, value, rows)
        return copy.deepcopy(value) if "callback" in name or _holds_arrays(value) else value

    return {name: own(name, value) for name, value in params.items()}


def _holds_arrays(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(map(_holds_arrays, value.values() if isinstance(value, dict) else value))
    return hasattr(value, "shape")


def _constant_score(job: Job, model: Any, task: Task, metric: str) -> float:
    """What predicting the mean, or the classes' shares, scores; NaN if the scorer cannot say."""
    last = model
    while isinstance(last, Pipeline):
        last = last[-1]
    constant = DummyClassifier() if is_classifier(model) else DummyRegressor()
    if getattr(type(last), "score", None) not in (ClassifierMixin.score, RegressorMixin.score):
        constant.score = None  # its own `score` would be another metric than the model's
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
        constant.fit(task.train, _own_rows(job, job.y, task.train))
        scores, errors = _score(job, constant, task.test, task.train)
        return math.nan if metric in errors else scores[metric]
    return math.nan


def _score(
    job: Job,
    model: Any,
    rows: np.ndarray | None,
    train: np.ndarray | None,
    shared: SharedFit | None = None,
) -> tuple[dict[str, float], dict[str, str]]:
    """Return the scores by metric, and the errors of those among several that failed."""
    if shared is not None and rows is not None and job.scores_predictions:
        side = rows is train, len(rows)
        scored, X = shared.last_step(side, lambda: _take(job, model, rows, train)[0])
        data: tuple[Any, ...] = (X,) if job.y is None else (X, _own_rows(job, job.y, rows))
    else:
        scored, data = model, _take(job, model, rows, train)
    scores = job.scorer(
        _with_own_offset(job, scored, rows), *data, **_thin(job, job.score_params, rows)
    )
    if not isinstance(scores, dict):
        return {"score": _number(scores)}, {}
    errors = {name: text for name, text in scores.items() if isinstance(text, str)}
    scores = scores | dict.fromkeys(errors, job.error_score)
    return {name: _number(score) for name, score in scores.items()}, errors


def _with_own_offset(job: Job, model: Any, rows: np.ndarray | None) -> Any:
    """A model that was fitted with an offset must be scored with that of these rows."""
    given = {
        name: value for name, value in job.fit_params.items() if is_offset(name, job.estimator)
    }
    return with_offset(model, next(reversed(_thin(job, given, rows).values()), None))


def _number(score: Any) -> float:
    if getattr(score, "size", None) == 1:
        score = score.item()
    if not isinstance(score, Real):
        raise ScorerError(f"scoring must return a number; got {score!r}.")
    return float(score)


def _steering_metric(job: Job, scores: dict[str, float]) -> str:
    if len(scores) == 1 or not job.needs_metric:
        return next(iter(scores))
    if job.metric is None or job.metric not in scores:
        raise ScorerError(
            f"With several metrics, refit must be one of their names ({', '.join(scores)}), a "
            "callable or False, and penalty must be None."
        )
    return job.metric
