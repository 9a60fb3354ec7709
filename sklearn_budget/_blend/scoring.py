"""The user's scorer, applied to predictions that have already been made."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn import config_context, get_config
from sklearn.utils import _safe_indexing

from .._common.scorers import weights_for
from .._common.stand_ins import KnownNumbers, KnownProbabilities
from .._design import Array
from .._engine.budget import Budget
from .._engine.timeouts import OutOfTimeError, within
from .distinct import DistinctRows
from .fitted.decision import Threshold, decided
from .goal import scorer_of
from .objectives import LEAST_CHANCE, NumericObjective, SquaredErrorObjective
from .resemblance import N_PROBES, closest_objective

T = TypeVar("T")

_LATEST = 0.8  # of the overtime: a call that has not returned by then is given up
_TRIED_ROWS, _PROBED_ROWS = 100, 500
_PROBING_SHARE = 0.1  # of the budget, at most


class _KnownLabels(KnownProbabilities):
    """It adds the name of each method that is called to `asked`."""

    def __init__(self, probabilities: Array, classes: Array, labels: Array, asked: set[str]):
        super().__init__(probabilities, classes)
        self.labels, self.asked = labels, asked

    def predict_proba(self, X: Any) -> Array:
        self.asked.add("predict_proba")
        return self.probabilities

    def predict(self, X: Any) -> Array:
        self.asked.add("predict")
        return self.labels


class UsersScorer:
    """It is called with distinct rows, and shows the scorer those rows as they came.

    A scorer that does not suit the problem fails when this is made, and not when the budget has
    gone.
    """

    def __init__(self, estimator: Any, distinct: DistinctRows, budget: Budget) -> None:
        self._distinct, self._given, self._budget = distinct, distinct.given, budget
        self._scorer, self._classes = scorer_of(estimator), distinct.given.classes
        self._y, weights = distinct.given.observed
        self._weights = weights_for(self._scorer, estimator, weights)
        self._asked: set[str] = set()
        self._taken: dict[int, Any] = {}  # rows of X by a hash of their numbers
        #: By which a classifier's labels are decided.
        self.threshold: Threshold | None = None
        self._counted = np.arange(len(self._y)) if weights is None else np.flatnonzero(weights)
        began = time.perf_counter()
        self._try()
        self._first_seconds = time.perf_counter() - began

    @property
    def is_weighted(self) -> bool:
        return self._weights is not None

    @property
    def judges_labels(self) -> bool:
        return "predict" in self._asked

    @property
    def judges_predictions(self) -> bool:
        """Whether it looks at numbers or probabilities, and not at labels alone."""
        return self._asked != {"predict"}

    def __call__(self, predicted: Array, rows: Array) -> float:
        turns, given = self._distinct.as_given(rows)
        predicted = predicted[turns]
        if self._classes is None:
            return self._guarded(
                partial(self._of_numbers, predicted * self._distinct.y_unit, given)
            )
        labels = decided(predicted, self.threshold)
        return self._guarded(partial(self._of_classes, predicted, given, self._y[given], labels))

    def of_labels(self, chances: Array, rows: Array, truth: Array, labels: Array) -> float:
        """With these true and predicted classes, which are counted from 0."""
        turns, given = self._distinct.as_given(rows)
        known = chances[turns], given, truth[turns], labels[turns]
        return self._guarded(partial(self._of_classes, *known))

    def closest_objective(self) -> NumericObjective:
        """The squared error, if the scorer is too slow to find out."""
        rows = self._counted[:: len(self._counted) // _PROBED_ROWS + 1]
        given = self._y[rows], None if self._weights is None else self._weights[rows]
        seconds = _PROBING_SHARE * self._budget.total

        def score(predicted: Array) -> float:
            return self._score(KnownNumbers(predicted), rows, self._y[rows])

        if N_PROBES * self._first_seconds > seconds or self._distinct.y_unit != 1:
            return SquaredErrorObjective()
        try:
            every_y = self._y[self._counted]
            return self._within(seconds, partial(closest_objective, score, *given, every_y))
        except (OutOfTimeError, ValueError):
            return SquaredErrorObjective()

    def _try(self) -> None:
        y, counted, classes = self._given.y, self._counted, self._classes
        some, constant = (
            counted[:_TRIED_ROWS],
            self._given.objective.best_constant(y[counted], None),
        )
        if classes is not None:
            some = np.union1d(some, counted[np.unique(y[counted[: 10**5]], return_index=True)[1]])
        predicted = np.repeat([constant], len(some), axis=0)
        if classes is None:
            self._in_time(partial(self._of_numbers, predicted, some))
        elif len(np.unique(y[some])) == len(classes):
            self._in_time(partial(self._of_classes, predicted, some, y[some], y[some]))
        self._taken.clear()

    def _of_numbers(self, predicted: Array, rows: Array) -> float:
        if (counts := self._given.counts) is not None:
            predicted = predicted * counts.exposure[rows]
        return self._score(KnownNumbers(predicted), rows, self._y[rows])

    def _of_classes(self, chances: Array, rows: Array, truth: Array, labels: Array) -> float:
        classes = self._classes
        assert classes is not None
        known = partial(_KnownLabels, labels=classes[labels], asked=self._asked)
        try:
            return self._score(known(chances, classes), rows, classes[truth])
        except ValueError:
            if len(present := np.unique(truth)) == len(classes):
                raise
        # Some scorers refuse a class that is in none of the rows, as a class of one row never is.
        chances = chances[:, present] + LEAST_CHANCE
        chances /= chances.sum(axis=1, keepdims=True)
        return self._score(known(chances, classes[present]), rows, classes[truth])

    def _score(self, model: Any, rows: Array, truth: Array) -> float:
        if (key := hash(rows.tobytes())) not in self._taken:
            self._taken[key] = _safe_indexing(self._given.given, rows)
        options = {} if self._weights is None else {"sample_weight": self._weights[rows]}
        return float(self._scorer(model, self._taken[key], truth, **options))

    def _within(self, seconds: float, call: Callable[[], T]) -> T:
        config = get_config()  # which another thread does not inherit

        def work() -> T:
            with config_context(**config):
                return call()

        return within(seconds, "calling the scorer", work)

    def _in_time(self, call: Callable[[], float]) -> float:
        return self._within(self._budget.left + _LATEST * self._budget.overtime, call)

    def _guarded(self, call: Callable[[], float]) -> float:
        """A scorer may refuse some predictions, such as negative ones. The blend survives it."""
        try:
            return self._in_time(call)
        except OutOfTimeError:
            warnings.warn("A score is NaN, since the budget ended before the scorer.", stacklevel=1)
        except ValueError as error:
            warnings.warn(f"A score is NaN, since the scorer failed: {error}", stacklevel=1)
        return np.nan
