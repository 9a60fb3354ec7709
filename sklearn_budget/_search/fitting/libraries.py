"""Each library's own way to follow an ensemble as it grows, and to stop it."""

import contextlib
import copy
import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..._common.lightgbm_rounds import BoostedRound, RoundCallback
from ..._common.sklearn_private import BinnedOnce
from ..reuse.aliases import EffectiveParams
from ..reuse.stages import library_of, stages_of
from ..reuse.steps import Data
from .curve import Curve
from .eval_set import eval_set, passing_eval_set

# Fits a model that is set to grow `curve.most` rounds. The last argument is the validation X.
Grow = Callable[[Any, Data, dict[str, Any], Curve, Any], None]

# A booster that is warm-started first predicts the training rows. A round's prediction takes about
# this share of the time of its fit.
RESTART = 0.4


def way_to_grow(model: Any) -> Grow | None:
    """None if the model, stopped at some round, might differ from a plain fit of so many."""
    library, settings = library_of(model), EffectiveParams(model)
    if library == "lightgbm":
        return _lightgbm if settings["num_iterations"] is None else None
    if library == "xgboost":
        return _xgboost
    if type(model).__name__.startswith("GradientBoosting"):
        return _gradient_boosting
    is_restartable = (
        settings["warm_start"] is False
        and not isinstance(settings["random_state"], np.random.RandomState)
        and not settings["oob_score"]
        # A forest warns against warm starts with class weights that it computes.
        and not (hasattr(model, "bootstrap") and isinstance(settings["class_weight"], str))
    )
    return _by_warm_starts if is_restartable else None


def _lightgbm(model: Any, data: Data, params: dict[str, Any], curve: Curve, X_test: Any) -> None:
    """This one leaves only the rounds that the curve keeps."""
    given, is_watched = list(params.get("callbacks") or ()), curve.is_scored
    stoppers = _early_stoppers(model, given)

    def predictions(booster: Any) -> np.ndarray:
        seen = []  # LightGBM keeps them up to date, and shows them only to a metric
        booster.eval_valid(lambda values, _: seen.append(values.copy()) or ("seen", 0.0, True))  # type: ignore[func-returns-value]
        return seen[0]

    def review(done: BoostedRound) -> int | None:
        env = done.env
        curve.observe(done.number, partial(predictions, env.model))
        curve.weigh(env.model.model_to_string)
        if not (goes_on := curve.goes_on()):
            env = dataclasses.replace(env, end_iteration=env.iteration + 1)
        for stopper in stoppers:  # in what it takes for the last round, it keeps the best so far
            stopper(env)
        return None if goes_on else curve.kept

    params = params | {"callbacks": [*given, RoundCallback(review)]}
    if is_watched:  # the labels are not used, but must be among those of the training rows
        count = X_test.shape[0] if hasattr(X_test, "shape") else len(X_test)
        labels = np.repeat(np.asarray(data[1])[:1], count, axis=0)
        with passing_eval_set():
            model.fit(*data, **params, eval_set=eval_set(X_test, labels))
        # A plain fit has no record of validation.
        model.best_score_.clear()
        model.evals_result_.clear()
        model.booster_.best_iteration = model._best_iteration = 0
    else:
        model.fit(*data, **params)
    curve.end()
    model.booster_.params["num_iterations"] = curve.kept


def _early_stoppers(model: Any, callbacks: list[Any]) -> list[Any]:
    """Silent copies of the callbacks by which this LightGBM fit stops itself."""
    from lightgbm import early_stopping

    settings, kind = EffectiveParams(model), type(early_stopping(1))
    stoppers = [copy.deepcopy(callback) for callback in callbacks if isinstance(callback, kind)]
    if (patience := settings["early_stopping_round"] or 0) > 0:
        least_gain = settings["early_stopping_min_delta"] or 0.0
        stoppers.append(early_stopping(patience, settings["first_metric_only"], False, least_gain))
    for stopper in stoppers:
        stopper.verbose = False
    return stoppers


def _xgboost(model: Any, data: Data, params: dict[str, Any], curve: Curve, X_test: Any) -> None:
    from xgboost import DMatrix
    from xgboost.callback import TrainingCallback

    @cache
    def test_rows() -> Any:
        """XGBoost keeps a matrix's predictions, and adds only the new trees' to them."""
        names = "missing", "enable_categorical", "feature_types"
        return DMatrix(X_test, nthread=model.n_jobs, **{n: getattr(model, n) for n in names})

    class BetweenRounds(TrainingCallback):
        """It stops before a round. To stop after one would hide that round from other callbacks."""

        def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            return epoch > 0 and not curve.goes_on()

        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            curve.observe(epoch + 1, lambda: model.predict(test_rows()))
            curve.weigh(model.save_raw)
            return False

    given = model.callbacks
    model.callbacks = [BetweenRounds(), *(given or ())]
    model.fit(*data, **params)
    model.callbacks = given
    curve.end()


def _gradient_boosting(
    model: Any, data: Data, params: dict[str, Any], curve: Curve, X_test: Any
) -> None:
    given, staged = params.get("monitor"), _StagedPredictions(model, X_test)

    def monitor(index: int, *state: Any) -> bool:
        curve.observe(index + 1, partial(staged.after, index + 1))
        return bool(given and given(index, *state)) or not curve.goes_on()

    model.fit(*data, **params | {"monitor": monitor})
    curve.end(partial(staged.after, model.n_estimators_))


def _by_warm_starts(
    model: Any, data: Data, params: dict[str, Any], curve: Curve, X_test: Any
) -> None:
    """A forest or histogram boosting, in a few fits, each of which is sized to end in time."""
    stages, rate = stages_of(model), getattr(model, "learning_rate", None)
    assert stages is not None
    restart, done, rounds = 0.0 if rate is None else RESTART, 0, curve.most
    if curve.is_scored or curve.seconds_left < np.inf:
        # Enough to share among a forest's threads, or to show the shape of a booster's curve.
        rounds = min(8 if rate is None else min(math.ceil(4 / rate), 50), math.ceil(rounds / 3))
    with _warm_starting(model) as bins:
        while True:
            began = time.perf_counter() - bins.seconds
            model.set_params(**{stages.parameter: rounds}).fit(*data, **params)
            each = (time.perf_counter() - bins.seconds - began) / (rounds - done + restart * done)
            staged, seen = _StagedPredictions(model, X_test), done
            done = getattr(model, "n_iter_", rounds)
            for k in range(seen + 1, done + 1):
                curve.observe(k, partial(staged.after, k), last=k == done)
            if done < rounds or _would_stop_early(model):
                return curve.end(partial(staged.after, done))
            in_time = done * (1 - restart) + 0.8 * curve.seconds_left / each
            rounds = int(min(curve.most, in_time, 4 * done if curve.is_scored else 30 * done))
            if not curve.goes_on() or rounds < min(1.1 * done + 1, curve.most):
                return None


@contextlib.contextmanager
def _warm_starting(model: Any) -> Iterator[BinnedOnce]:
    with BinnedOnce(model.set_params(warm_start=True)) as bins:
        yield bins
    model.set_params(warm_start=False)


def _would_stop_early(model: Any) -> bool:
    """By `HistGradientBoosting`'s own rule, which a warm start would ignore in its last round."""
    if not getattr(model, "do_early_stopping_", False):
        return False
    scores = model.validation_score_ if len(model.validation_score_) else model.train_score_
    recent = scores[-model.n_iter_no_change - 1 :]
    return len(recent) > model.n_iter_no_change and not any(recent[1:] > recent[0] + model.tol)


class _StagedPredictions:
    """Of a scikit-learn booster, which may still be growing. Ask for them in rising order."""

    def __init__(self, model: Any, X: Any) -> None:
        self._model, self._X, self._rounds = model, X, 0

    def after(self, rounds: int) -> np.ndarray:
        if not self._rounds:
            name = "staged_predict_proba" if is_classifier(self._model) else "staged_predict"
            self._stages = getattr(self._model, name)(self._X)
        for stage in itertools.islice(self._stages, rounds - self._rounds):
            self._last = stage
        self._rounds = rounds
        return self._last
