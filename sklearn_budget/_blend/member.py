"""One member of a fitted blend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._design import Array
from .blending import LEAST_CHANCE
from .fold import FoldModel
from .schema import MatrixLayout


class Member:
    """One candidate's fold models, whose predictions are averaged. It takes X as `fit` did."""

    def __init__(
        self,
        folds: list[FoldModel],
        read: Callable[[Any], tuple[Any, MatrixLayout]],
        classes: Array | None,
    ) -> None:
        self._folds, self._read, self.classes_ = folds, read, classes

    @property
    def estimators_(self) -> list[Any]:
        """What was fitted on each fold, to that fold's own encoding of X."""
        return [fold.estimator for fold in self._folds]

    def of_matrix(self, matrix: Any, layout: MatrixLayout) -> Array:
        """Numbers, or probabilities of which none is quite 0."""
        mean: Any = sum(fold.predict(matrix, layout) for fold in self._folds) / np.float64(
            len(self._folds)
        )
        if self.classes_ is None:
            return mean
        return (mean + LEAST_CHANCE) / (mean + LEAST_CHANCE).sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        found = self.of_matrix(*self._read(X))
        return found if self.classes_ is None else self.classes_[found.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array:
        if self.classes_ is None:
            raise AttributeError("A member of a BudgetRegressor has no predict_proba.")
        return self.of_matrix(*self._read(X))

    def __repr__(self) -> str:
        return f"Member({len(self._folds)} × {type(self._folds[0].estimator).__name__})"
