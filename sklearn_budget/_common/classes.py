"""What the classifiers share: class weights, and predictions from a score for each class."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from .._design import Array, by_part, kept, per_row, summed
from .checks import check_number
from .outputs import Classifier, follows_input

NEVER = -800.0  # Beside scores near 0, this one has a probability of exactly 0.


def check_class_weight(class_weight: object) -> None:
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_number(f"class_weight[{label!r}]", weight, at_least=0)
    elif class_weight is not None and str(class_weight) != "balanced":
        raise ValueError(f"class_weight must be a dict, 'balanced' or None; got {class_weight!r}.")


def _classes_of(n_rows: int, y: Array) -> Array:
    # The check also warns of many classes for so few rows, which one block of several cannot judge.
    if len(y) == n_rows or type_of_target(y, input_name="y") != "multiclass":
        check_classification_targets(y)
    return np.unique(y)


def encoded(y: Array) -> tuple[Array, Array]:
    """The classes in order, and each row's number among them, in few bytes."""
    classes = np.unique(np.concatenate(by_part(partial(_classes_of, len(y)), y)))
    dtype = np.min_scalar_type(-len(classes))
    return classes, kept(per_row(lambda part: classes.searchsorted(part).astype(dtype), y))


def class_totals(labels: Array, weights: Array, n_classes: int) -> Array:
    return summed(partial(np.bincount, minlength=n_classes), labels, weights)


def class_factors(class_weight: object, classes: Array, labels: Array, weights: Array) -> Array:
    """The weight of each row's class."""
    factors = np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        factors = compute_class_weight(dict(class_weight), classes=classes, y=classes)
    totals = class_totals(labels, weights, len(classes)) * factors
    present = classes[totals > 0].tolist()
    if len(present) < 2:
        found = f"only one class: {present[0]!r}" if present else "no class"
        raise ValueError(
            f"A classifier needs at least 2 classes with positive weight, but y has {found}."
        )
    if class_weight == "balanced":
        factors = totals.sum() / len(present) / np.where(totals > 0, totals, 1)
    return per_row(factors.take, labels)


def class_scores(scores: Array) -> Array:
    """A column for each class, where two classes have only the log-odds of the second."""
    # Built class by class, since numpy is slow to reduce along a short last axis.
    return np.array([-scores[:, 0] / 2, scores[:, 0] / 2]).T if scores.shape[1] == 1 else scores


class ScoringClassifier(Classifier):
    """A classifier whose probabilities are the softmax of its scores."""

    classes_: Array

    def _scores(self, X: Any) -> Array:
        """A column for each class, or for two classes a single one."""
        raise NotImplementedError

    def _probabilities(self, X: Any) -> Array:
        return softmax(class_scores(self._scores(X)), axis=1)

    @follows_input
    def decision_function(self, X: Any) -> Array:
        """The score of each class, or for two classes the log-odds of the second.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to score.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            In double precision.
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @follows_input
    def predict(self, X: Any) -> Array:
        """The most probable class of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to classify.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        # From the probabilities, so that the two agree even where scores differ only by rounding.
        best = self._probabilities(X).argmax(axis=1)
        return self.classes_[best]

    @follows_input
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to classify.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.ascontiguousarray(self._probabilities(X))

    @follows_input
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of the probability of each class, finite even where that underflows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to classify.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.ascontiguousarray(log_softmax(class_scores(self._scores(X)), axis=1))
