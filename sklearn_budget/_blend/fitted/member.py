"""One member of a fitted blend."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._design import Array
from ..._table.schema import MatrixLayout
from .correction import Correction, corrected
from .model import FoldModel
from .predictor import Predictor
from .temperature import temperature_scaled


@dataclass(frozen=True)
class Finish:
    """What is done to the mean prediction of a member's models, in this order.

    Given `class_shares`, probabilities are temperature-scaled by `power`. Numbers get the
    `correction`, and are raised to `least`. A `constant` is a prediction and the share that it
    takes. `rescaling` is a factor and a shift. All numbers are in `y_unit`.
    """

    power: float
    correction: Correction | None
    class_shares: Array | None
    constant: tuple[Any, float] | None
    rescaling: tuple[float, float]
    least: float
    y_unit: float

    def __call__(self, mean: Array) -> Array:
        if self.class_shares is not None:
            mean = temperature_scaled(mean, self.power, self.class_shares)
        mean = np.maximum(corrected(mean, self.correction), self.least)
        if self.constant is not None:
            prediction, share = self.constant
            mean = (1 - share) * mean + share * prediction
        return self.rescaling[0] * mean + self.rescaling[1]


class Member:
    """One candidate's models, whose predictions are averaged. It takes X as `fit` did."""

    def __init__(
        self,
        folds: list[FoldModel],
        lead: float,
        read: Callable[[Any], tuple[Any, MatrixLayout]],
        classes: Array | None,
        finish: Finish,
    ) -> None:
        self._folds, self._read, self.classes_, self._finish = folds, read, classes, finish
        self._lead = lead

    @property
    def estimators_(self) -> list[Any]:
        """What was fitted on each fold, or on all rows. Each has its own encoding of X.

        That of a built-in family is a dict of arrays.
        """
        return [fold.estimator for fold in self._folds]

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor([self._folds], [self._lead])

    def of_matrix(self, matrix: Any, layout: MatrixLayout) -> Array:
        """Numbers in `y_unit`, or probabilities of which none is quite 0."""
        mean = self._finish(self._predictor.means(matrix, layout)[0])
        return self._folds[0].objective.as_returned(mean)

    def predict(self, X: Any) -> Array:
        found, finish = self.of_matrix(*self._read(X)), self._finish
        if self.classes_ is None:
            return np.maximum(found, finish.least) * finish.y_unit
        return self.classes_[found.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array:
        if self.classes_ is None:
            raise AttributeError("A member of a BudgetRegressor has no predict_proba.")
        return self.of_matrix(*self._read(X))

    def __repr__(self) -> str:
        first = self._folds[0]
        kind = first.form if isinstance(first.estimator, dict) else type(first.estimator).__name__
        return f"Member({len(self._folds)} × {kind})"
