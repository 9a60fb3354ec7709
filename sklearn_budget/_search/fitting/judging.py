"""Scoring a fitted model by the user's scorer."""

import contextlib
import math
import warnings
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from ..._common.offsets import is_offset, with_offset
from ..._engine.running.job import JobError
from ..reuse.sharing import SharedFit
from ..trials import SearchOutcome
from .growers import Validation
from .rows import own_rows, take, thin

if TYPE_CHECKING:
    from .job import SearchJob, SearchTask


class ScorerError(JobError):
    """The scorer is unfit for this search, whichever candidate it is given."""


def validation(job: "SearchJob", model: Any, task: "SearchTask", shared: SharedFit) -> Validation:
    """Once the steps before the last have been fitted."""
    rows, params = task.test, thin(job, job.score_params, task.test)
    assert rows is not None
    X = shared.last_step((False, len(rows)), lambda: take(job, model, rows, task.train)[0])[1]
    y = own_rows(job.y, rows)

    def score(estimator: Any) -> float:
        scores = job.scorer(_with_own_offset(job, estimator, rows), X, y, **params)
        return float(scores[_steering_metric(job, scores)] if isinstance(scores, dict) else scores)

    return X, score


def judge(
    job: "SearchJob", model: Any, task: "SearchTask", shared: SharedFit | None
) -> SearchOutcome:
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
    return SearchOutcome(
        "scored" if math.isfinite(score) else "failed",
        score,
        train_score=train_scores.get(metric, math.nan),
        test_scores=test_scores,
        train_scores=train_scores,
        error=error,
        baseline=_constant_score(job, model, task, metric) if task.baseline else math.nan,
        predictions=predict and predict(take(job, model, task.test, task.train)[0]),
    )


def _constant_score(job: "SearchJob", model: Any, task: "SearchTask", metric: str) -> float:
    """What predicting the mean, or the classes' shares, scores; NaN if the scorer cannot say."""
    last = model
    while isinstance(last, Pipeline):
        last = last[-1]
    constant = DummyClassifier() if is_classifier(model) else DummyRegressor()
    if getattr(type(last), "score", None) not in (ClassifierMixin.score, RegressorMixin.score):
        constant.score = None  # its own `score` would be another metric than the model's
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
        constant.fit(task.train, own_rows(job.y, task.train))
        scores, errors = _score(job, constant, task.test, task.train)
        return math.nan if metric in errors else scores[metric]
    return math.nan


def _score(
    job: "SearchJob",
    model: Any,
    rows: np.ndarray | None,
    train: np.ndarray | None,
    shared: SharedFit | None = None,
) -> tuple[dict[str, float], dict[str, str]]:
    """Return the scores by metric, and the errors of those among several that failed."""
    if shared is not None and rows is not None and job.scores_predictions:
        side = rows is train, len(rows)
        scored, X = shared.last_step(side, lambda: take(job, model, rows, train)[0])
        data: tuple[Any, ...] = (X,) if job.y is None else (X, own_rows(job.y, rows))
    else:
        scored, data = model, take(job, model, rows, train)
    scores = job.scorer(
        _with_own_offset(job, scored, rows), *data, **thin(job, job.score_params, rows)
    )
    if not isinstance(scores, dict):
        return {"score": _number(scores)}, {}
    errors = {name: text for name, text in scores.items() if isinstance(text, str)}
    scores = scores | dict.fromkeys(errors, job.error_score)
    return {name: _number(score) for name, score in scores.items()}, errors


def _with_own_offset(job: "SearchJob", model: Any, rows: np.ndarray | None) -> Any:
    """A model that was fitted with an offset must be scored with that of these rows."""
    given = {
        name: value for name, value in job.fit_params.items() if is_offset(name, job.estimator)
    }
    return with_offset(model, next(reversed(thin(job, given, rows).values()), None))


def _number(score: Any) -> float:
    if getattr(score, "size", None) == 1:
        score = score.item()
    if not isinstance(score, Real):
        raise ScorerError(f"scoring must return a number; got {score!r}.")
    return float(score)


def _steering_metric(job: "SearchJob", scores: dict[str, float]) -> str:
    if len(scores) == 1 or not job.needs_metric:
        return next(iter(scores))
    if job.metric is None or job.metric not in scores:
        raise ScorerError(
            f"With several metrics, refit must be one of their names ({', '.join(scores)}), a "
            "callable or False, and penalty must be None."
        )
    return job.metric
