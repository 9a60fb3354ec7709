"""Fit an ensemble round by round, for as long as its curve allows."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..._common.stand_ins import KnownNumbers, KnownProbabilities
from ..reuse.aliases import EffectiveParams
from ..reuse.stages import is_count, library_of, stages_of
from ..reuse.steps import Data
from ..trials import SearchOutcome
from .curve import Curve, Growth
from .libraries import way_to_grow

Validation = tuple[Any, Callable[[Any], float]]  # X as the last step sees it, and a model's score

# Classifiers' objectives under which a booster's own predictions are probabilities.
_PROBABILITIES = (None, "binary", "multiclass", "binary:logistic", "multi:softprob")


def own_rounds(model: Any) -> int | None:
    """The rounds that it is set to grow, or None if it cannot be stopped before them."""
    if (stages := stages_of(model)) is None or way_to_grow(model) is None:
        return None
    is_xgboost = library_of(model) == "xgboost"  # whose `n_estimators` may be None
    rounds = model.get_num_boosting_rounds() if is_xgboost else stages.rounds(model)
    return int(rounds) if is_count(rounds) else None


def learning_rate(model: Any) -> float | None:
    """None for a forest."""
    if not hasattr(model, "learning_rate"):
        return None
    rate = EffectiveParams(model)["learning_rate"]
    default = 0.3 if library_of(model) == "xgboost" else 0.1
    return float(rate) if isinstance(rate, Real) and float(rate) > 0 else default


def can_be_scored(model: Any, fit_params: Iterable[str]) -> bool:
    """Whether its predictions after each round are those of a plain fit of so many rounds."""
    stages = stages_of(model)
    if stages is None or own_rounds(model) is None or learning_rate(model) is None:
        return False
    objective = EffectiveParams(model)["objective"]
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
        grow, given = way_to_grow(model), stages.rounds(model)
        assert grow is not None
        grow(stages.with_rounds(model, curve.most), data, params, curve, X_test)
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
        return stages.with_rounds(model, given if kept == asked else kept)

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
