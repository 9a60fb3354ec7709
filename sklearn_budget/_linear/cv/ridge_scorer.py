"""Scoring a path's predictions as `RidgeCV` does."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from ..._common.scorers import weights_for
from ..._common.stand_ins import KnownNumbers
from ..._design import Array, Design, fetched, summed, weighted_mean
from ..solution import Solution, predictions
from .scoring import check_one_metric, reads_models, repeated_rows

_ANY_REGRESSOR = KnownNumbers(np.empty(0))  # for checks of a scorer that need no predictions


def held_out(counts: Array, *vectors: Any) -> list[Any]:
    """The rows that have a count, in this process, of each vector that is not None."""
    rows = repeated_rows(counts)
    return [None if vector is None else vector[rows] for vector in vectors]


def _weighted_squares(weights: Array, values: Array) -> Array:
    held = values[weights > 0]
    return np.einsum("i,i...,i...->...", weights[weights > 0], held, held)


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

    def of_path(
        self, design: Design, path: list[Solution], y: Array, weights: Array | None, counts: Array
    ) -> Array:
        """On the rows that have a count."""
        z = predictions(design, path)
        if self.scoring is None:
            return self._r_squared(z, y.reshape(len(y), -1), counts, weights)
        return self.of_predictions(*held_out(counts, z, y, weights))

    def _r_squared(self, z: Array, y: Array, counts: Array, weights: Array | None) -> Array:
        """As `r2_score` has it, but from sums, so that the rows can stay where they are."""
        weights = 1.0 * counts if weights is None else counts * weights
        errors = np.subtract(z, y[:, :, None], out=z)
        deviations = y - weighted_mean(y, weights)
        error, spread = (summed(_weighted_squares, weights, one) for one in (errors, deviations))
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.where(spread[:, None] > 0, 1 - error / spread[:, None], error == 0)
        return self._over_targets(scores if counts.sum() > 1 else np.nan * scores)

    def _over_targets(self, scores: Array) -> Array:
        return scores if self.per_target else scores.mean(axis=0, keepdims=True)

    def of_residuals(
        self, residuals: Array, y: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        """The scores, and the residuals turned into weighted squares or a scorer's predictions."""
        if self.scoring is not None:
            found = fetched(np.subtract(y.reshape(len(y), -1, 1), residuals, out=residuals))
            return self.of_predictions(found, fetched(y), fetched(weights)), found
        squares = np.square(residuals, out=residuals)
        squares *= 1 if weights is None else weights[:, None, None]
        return self._over_targets(-squares.mean(axis=0)), squares

    def usable(self, weights: Array | None) -> Array | None:
        return weights_for(check_scoring(_ANY_REGRESSOR, self.scoring), _ANY_REGRESSOR, weights)

    def _weighing(self, weights: Array | None) -> dict[str, Array]:
        return {} if weights is None else {"sample_weight": weights}
