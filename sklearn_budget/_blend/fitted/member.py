"""One member of a fitted blend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._design import Array
from ..._table.schema import MatrixLayout
from .model import FoldModel
from .temperature import temperature_scaled


def mean_prediction(models: list[FoldModel], layout: MatrixLayout, matrix: Any) -> Array:
    total: Any = sum(model.predict(matrix, layout) for model in models)
    return total / np.float64(len(models))


class Member:
    """One candidate's models, whose predictions are averaged. It takes X as `fit` did.

    Given `class_shares`, the mean probabilities are then temperature-scaled by `power`. A
    `constant` is a prediction and the share that it takes. The models' numbers are in `y_unit`.
    """

    def __init__(
        self,
        folds: list[FoldModel],
        read: Callable[[Any], tuple[Any, MatrixLayout]],
        classes: Array | None,
        power: float,
        class_shares: Array | None,
        constant: tuple[Any, float] | None,
        y_unit: float,
    ) -> None:
        self._constant, self._y_unit = constant, y_unit
        self._power, self._class_shares = power, class_shares
        self._folds, self._read, self.classes_ = folds, read, classes

    @property
    def estimators_(self) -> list[Any]:
        """What was fitted on each fold, or on all rows. Each has its own encoding of X.

        A built-in forest is a dict of arrays.
        """
        return [fold.estimator for fold in self._folds]

    def of_matrix(self, matrix: Any, layout: MatrixLayout) -> Array:
        """Numbers in `y_unit`, or probabilities of which none is quite 0."""
        mean = mean_prediction(self._folds, layout, matrix)
        if self._class_shares is not None:
            mean = temperature_scaled(mean, self._power, self._class_shares)
        if self._constant is not None:
            prediction, share = self._constant
            mean = (1 - share) * mean + share * prediction
        return self._folds[0].objective.as_returned(mean)

    def predict(self, X: Any) -> Array:
        found = self.of_matrix(*self._read(X))
        return (
            found * self._y_unit if self.classes_ is None else self.classes_[found.argmax(axis=1)]
        )

    def predict_proba(self, X: Any) -> Array:
        if self.classes_ is None:
            raise AttributeError("A member of a BudgetRegressor has no predict_proba.")
        return self.of_matrix(*self._read(X))

    def __repr__(self) -> str:
        first = self._folds[0]
        kind = "forest" if first.form == "forest" else type(first.estimator).__name__
        return f"Member({len(self._folds)} × {kind})"
