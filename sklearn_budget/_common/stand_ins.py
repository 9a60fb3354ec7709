"""Stand-ins for a fitted model, by which a scorer judges predictions that are already made."""

from collections.abc import Callable
from typing import Any, Self

from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from .._design import Array
from .classes import class_scores


class KnownNumbers(RegressorMixin, BaseEstimator):
    """A regressor that gives these predictions, whatever X it is asked about.

    `metric` is that of the `score` method of the model that it stands for.
    """

    def __init__(self, predictions: Array, metric: Callable[..., float] = r2_score) -> None:
        self.predictions, self.metric = predictions, metric

    def fit(self, X: Any, y: Any) -> Self:
        """`check_scoring` refuses an estimator without this method."""
        return self

    def predict(self, X: Any) -> Array:
        return self.predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self.metric(y, self.predictions, sample_weight=sample_weight)


class KnownProbabilities(ClassifierMixin, BaseEstimator):
    """A classifier that gives these probabilities, which have a column for each class."""

    def __init__(self, probabilities: Array, classes: Array) -> None:
        self.probabilities = probabilities
        self.classes = self.classes_ = classes

    def predict_proba(self, X: Any) -> Array:
        return self.probabilities

    def predict(self, X: Any) -> Array:
        return self.classes_[self.probabilities.argmax(axis=1)]


class KnownLogits(KnownProbabilities):
    """The same from a logistic model's linear predictors, which have one column for two classes."""

    def __init__(self, logits: Array, classes: Array) -> None:
        super().__init__(softmax(class_scores(logits), axis=1), classes)
        self.logits = logits

    def decision_function(self, X: Any) -> Array:
        return self.logits[:, 0] if self.logits.shape[1] == 1 else self.logits

    def predict_log_proba(self, X: Any) -> Array:
        return log_softmax(class_scores(self.logits), axis=1)
