"""Fit an ensemble round by round, in each library's own way, for as long as its curve allows."""

import itertools
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..._common.stand_ins import KnownNumbers, KnownProbabilities
from ..reuse.stages import LIGHTGBM_ROUNDS, is_count, library_of, stages_of
from ..reuse.steps import Data
from ..trials import SearchOutcome
from .curve import Curve, Growth
from .eval_set import eval_set, passing_eval_set

Validation = tuple[Any, Callable[[Any], float]]  # X as the last step sees it, and a model's score

# A booster that is warm-started first predicts the training rows. A round's prediction takes about
# this share of the time of its fit.
RESTART = 0.4
# Classifiers' objectives under which a booster's own predictions are probabilities.
_PROBABILITIES = (None, "binary", "multiclass", "binary:logistic", "multi:softprob")


def own_rounds(model: Any) -> int | None:
    """The rounds that it is set to grow, or None if it cannot be stopped before them."""
    if (stages := stages_of(model)) is None or library_of(model) not in _GROWERS:
        return None
    params, library, rounds = model.get_params(deep=False), library_of(model), stages.rounds(model)
    if library == "sklearn":  # where a warm start gives the model of a plain fit
        is_restartable = (
            params.get("warm_start") is False
            and isinstance(params["random_state"], Integral | None)
            and not params.get("oob_score")
            and not isinstance(params.get("class_weight") if "bootstrap" in params else 0, str)
            and not ("init" in params and params["n_iter_no_change"])
        )
        if not is_restartable:
            return None
    elif library == "xgboost":
        rounds = model.get_num_boosting_rounds()
    elif any(name.startswith(LIGHTGBM_ROUNDS) for name in params):
        return None
    return int(rounds) if is_count(rounds) else None


def learning_rate(model: Any) -> float | None:
    """None for a forest."""
    if not hasattr(model, "learning_rate"):
        return None
    rate = model.learning_rate
    return float(rate) if isinstance(rate, Real) and float(rate) > 0 else 0.3  # XGBoost's default


def can_be_scored(model: Any, fit_params: Iterable[str]) -> bool:
    """Whether its predictions after each round are those of a plain fit of so many rounds."""
    stages, objective = stages_of(model), getattr(model, "objective", None)
    if stages is None or own_rounds(model) is None or learning_rate(model) is None:
        return False
    is_plain = objective in _PROBABILITIES if is_classifier(model) else not callable(objective)
    return is_plain and stages.hold_for(model, fit_params)


class Grower:
    """Fits the last step of one model, whose fit began at `began`."""

    def __init__(self, growth: Growth | None, began: float) -> None:
        self._growth, self._began = growth, began
        self._notes: dict[str, Any] = {}
        self._seconds = 0.0

    def fit(
        self,
        model: Any,
        data: Data,
        params: dict[str, Any],
        validation: Callable[[], Validation] | None = None,
    ) -> Any:
        """The fitted model. Its parameters say how many rounds it kept."""
        growth, stages = self._growth, stages_of(model)
        if growth is None or stages is None or (asked := own_rounds(model)) is None:
            model.fit(*data, **params)
            return model
        X_test = score = None
        if validation and growth.rival is not None and can_be_scored(model, params):
            X_test, scorer = validation()
            classes = np.unique(data[1]) if is_classifier(model) else None
            score = partial(_score_predictions, scorer, classes)
        curve = Curve(growth, asked, learning_rate(model) or 1.0, self._began, score)
        name, given = stages.parameter, stages.rounds(model)
        model.set_params(**{name: curve.most})
        _GROWERS[library_of(model)](model, data, params, curve, X_test)
        self._seconds, kept = curve.seconds, curve.kept
        if kept < curve.grown and library_of(model) != "lightgbm":  # which has cut itself
            model = stages.cut(model, kept)
        plain = kept if kept in growth.stops else asked
        self._notes = {
            "n_rounds": 0 if kept == asked else kept,
            "was_hurried": curve.was_hurried,
            "forgone": curve.forgone,
            "surplus": self._seconds * (1 - plain / curve.grown),
        }
        return model.set_params(**{name: given if kept == asked else kept})

    def noted(self, outcome: SearchOutcome) -> SearchOutcome:
        if not self._notes:
            return outcome
        spared = -self._notes["surplus"]
        growing = (self._seconds + spared) / (outcome.fit_time + spared)
        fit_time = outcome.fit_time + min(spared, 0)  # a plain fit of the rounds that were kept
        return replace(outcome, **self._notes, growing=growing, fit_time=fit_time)


def _score_predictions(
    scorer: Callable[[Any], float], classes: np.ndarray | None, predictions: np.ndarray
) -> float:
    """The scorer reads nothing of a model but its predictions, so it is given a stand-in."""
    if classes is None:
        return scorer(KnownNumbers(predictions))
    if predictions.ndim == 1:
        predictions = np.column_stack([1 - predictions, predictions])
    return scorer(KnownProbabilities(predictions, classes))


def _lightgbm(model: Any, data: Data, params: dict[str, Any], curve: Curve, X_test: Any) -> None:
    from lightgbm.callback import EarlyStopException

    def predictions(booster: Any) -> np.ndarray:
        seen = []  # LightGBM keeps them up to date, and shows them only to a metric
        booster.eval_valid(lambda values, _: seen.append(values.copy()) or ("seen", 0.0, True))  # type: ignore[func-returns-value]
        return seen[0]

    def after_round(env: Any) -> None:
        curve.observe(env.iteration + 1, partial(predictions, env.model))
        curve.weigh(env.model.model_to_string)
        if not curve.goes_on() and curve.kept < env.end_iteration:
            raise EarlyStopException(curve.kept - 1, env.evaluation_result_list or [])

    after_round.order = 40  # type: ignore[attr-defined]  # after LightGBM's own early stopping
    params = params | {"callbacks": [*(params.get("callbacks") or ()), after_round]}
    if curve.is_scored:  # the labels are not used, but must be among those of the training rows
        count = X_test.shape[0] if hasattr(X_test, "shape") else len(X_test)
        labels = np.repeat(np.asarray(data[1])[:1], count, axis=0)
        with passing_eval_set():
            model.fit(*data, **params, eval_set=eval_set(X_test, labels))
    else:
        model.fit(*data, **params)
    curve.end()


def _xgboost(model: Any, data: Data, params: dict[str, Any], curve: Curve, X_test: Any) -> None:
    from xgboost import DMatrix
    from xgboost.callback import TrainingCallback

    @cache
    def test_rows() -> Any:
        """XGBoost keeps a matrix's predictions, and adds only the new trees' to them."""
        names = "missing", "enable_categorical", "feature_types"
        return DMatrix(X_test, nthread=model.n_jobs, **{n: getattr(model, n) for n in names})

    class AfterRound(TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            curve.observe(epoch + 1, lambda: model.predict(test_rows()))
            curve.weigh(model.save_raw)
            # Stopping at once would keep early stopping, which comes later, from noting a round.
            return epoch > 0 and not curve.goes_on()

    given = model.callbacks
    model.set_params(callbacks=[*(given or ()), AfterRound()]).fit(*data, **params)
    model.set_params(callbacks=given)
    curve.end()


def _sklearn(model: Any, data: Data, params: dict[str, Any], curve: Curve, X_test: Any) -> None:
    """In a few warm starts, each of which is sized to end in time."""
    stages, rate = stages_of(model), learning_rate(model)
    assert stages is not None
    restart, done = 0.0 if rate is None else RESTART, 0
    rounds = curve.most
    if curve.is_scored or curve.seconds_left < np.inf:
        # Enough to share among a forest's threads, or to show the shape of a booster's curve.
        rounds = min(8 if rate is None else min(math.ceil(4 / rate), 50), math.ceil(rounds / 3))
    while True:
        began = time.perf_counter()
        model.set_params(warm_start=True, **{stages.parameter: rounds}).fit(*data, **params)
        each = (time.perf_counter() - began) / (rounds - done + restart * done)
        done = curve.most if _has_stopped_early(model) else rounds
        _observe_stages(model, curve, done, X_test)
        in_time = done * (1 - restart) + 0.8 * curve.seconds_left / each
        rounds = int(min(curve.most, in_time, 4 * done if curve.is_scored else 30 * done))
        if not curve.goes_on() or rounds < min(1.1 * done + 1, curve.most):
            break
    model.set_params(warm_start=False)


def _has_stopped_early(model: Any) -> bool:
    """By `HistGradientBoosting`'s own rule, which a warm start would ignore in its last round."""
    if not getattr(model, "do_early_stopping_", False):
        return False
    scores = model.validation_score_ if len(model.validation_score_) else model.train_score_
    recent = scores[-model.n_iter_no_change - 1 :]
    return len(recent) > model.n_iter_no_change and bool(max(recent[1:]) <= recent[0] + model.tol)


def _observe_stages(model: Any, curve: Curve, done: int, X_test: Any) -> None:
    if not curve.is_scored:
        curve.grown = done
        return
    stages = (model.staged_predict_proba if is_classifier(model) else model.staged_predict)(X_test)
    seen, predictions = curve.grown, None
    for rounds, stage in itertools.zip_longest(range(1, done + 1), stages):
        predictions = predictions if stage is None else stage
        if rounds > seen:
            curve.observe(rounds, partial(np.asarray, predictions), last=rounds == done)


_GROWERS = {"lightgbm": _lightgbm, "xgboost": _xgboost, "sklearn": _sklearn}
