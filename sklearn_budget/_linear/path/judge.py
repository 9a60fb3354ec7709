"""Scoring a path's predictions as `RidgeCV` does."""

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from ..._design import Array


class _Predicted(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def fit(self, X: Array, y: Array) -> Self:
        return self

    def predict(self, X: Array) -> Array:
        return X


@dataclass(frozen=True)
class Judge:
    """Scores have a column for each alpha, and a row for each target that chooses alone."""

    scoring: Any
    per_target: bool

    def __post_init__(self) -> None:
        check_scoring(_Predicted(), self.scoring)
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"scoring must be one metric; got {self.scoring!r}.")

    @property
    def reads_models(self) -> bool:
        """The user's own function may look at more of a model than its predictions."""
        return inspect.isfunction(self.scoring) and not self.per_target

    def of_models(self, models: Iterable[Any], X: Any, y: Array, weights: Array | None) -> Array:
        extra = self._weighing(weights)
        return np.array([[self.scoring(model, X, y, **extra) for model in models]])

    def of_predictions(self, predictions: Array, y: Array, weights: Array | None) -> Array:
        """They are laid out as (row, target, alpha)."""
        scorer, extra = check_scoring(_Predicted(), self.scoring), self._weighing(weights)
        columns = y.reshape(len(y), -1)
        parts = range(columns.shape[1]) if self.per_target or y.ndim == 1 else [slice(None)]
        return np.array(
            [
                [scorer(_Predicted(), one[:, part], columns[:, part], **extra) for part in parts]
                for one in predictions.transpose(2, 0, 1)
            ]
        ).T

    def of_residuals(self, residuals: Array, y: Array, weights: Array | None) -> Array:
        """Turns them, in place, into weighted squares or, with `scoring`, into predictions."""
        if self.scoring is not None:
            np.subtract(y.reshape(len(y), -1, 1), residuals, out=residuals)
            return self.of_predictions(residuals, y, weights)
        np.square(residuals, out=residuals)
        residuals *= 1 if weights is None else weights[:, None, None]
        scores = -residuals.mean(axis=0)
        return scores if self.per_target else scores.mean(axis=0, keepdims=True)

    def _weighing(self, weights: Array | None) -> dict[str, Array]:
        if weights is None:
            return {}
        if (
            callable(self.scoring)
            and "sample_weight" not in inspect.signature(self.scoring).parameters
        ):
            warnings.warn("scoring takes no sample_weight, so its scores ignore it.", stacklevel=2)
            return {}
        return {"sample_weight": weights}
