"""Scoring a path's predictions as `RidgeCV` does."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from ..._common.scorers import weights_for
from ..._common.stand_ins import KnownNumbers
from ..._design import Array
from .scoring import check_one_metric, reads_models

_ANY_REGRESSOR = KnownNumbers(np.empty(0))  # for checks of a scorer that need no predictions


@dataclass(frozen=True)
class PathScorer:
    """Scores have a column for each alpha, and a row for each target that chooses alone."""

    scoring: Any
    per_target: bool

    def __post_init__(self) -> None:
        check_one_metric(_ANY_REGRESSOR, self.scoring)

    @property
    def reads_models(self) -> bool:
        return reads_models(self.scoring) and not self.per_target

    def of_models(self, models: Iterable[Any], X: Any, y: Array, weights: Array | None) -> Array:
        extra = self._weighing(weights)
        return np.array([[self.scoring(model, X, y, **extra) for model in models]])

    def of_predictions(self, predictions: Array, y: Array, weights: Array | None) -> Array:
        """They are laid out as (row, target, alpha)."""
        scorer, extra = check_scoring(_ANY_REGRESSOR, self.scoring), self._weighing(weights)
        columns = y.reshape(len(y), -1)
        parts = range(columns.shape[1]) if self.per_target or y.ndim == 1 else [slice(None)]
        return np.array(
            [
                [
                    scorer(KnownNumbers(one[:, part]), one[:, part], columns[:, part], **extra)
                    for part in parts
                ]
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

    def usable(self, weights: Array | None) -> Array | None:
        return weights_for(check_scoring(_ANY_REGRESSOR, self.scoring), _ANY_REGRESSOR, weights)

    def _weighing(self, weights: Array | None) -> dict[str, Array]:
        return {} if weights is None else {"sample_weight": weights}
