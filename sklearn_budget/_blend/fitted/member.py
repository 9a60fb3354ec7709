"""One member of a fitted blend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._design import Array
from ..calibration import LEAST_CHANCE, sharpened
from ..fold import FoldModel
from ..schema import MatrixLayout


class Member:
    """One candidate's models, whose predictions are averaged. It takes X as `fit` did.

    A classifier's mean probabilities are then sharpened, by `power` about `class_shares`.
    """

    def __init__(
        self,
        folds: list[FoldModel],
        read: Callable[[Any], tuple[Any, MatrixLayout]],
        classes: Array | None,
        power: float,
        class_shares: Any,
    ) -> None:
        self._power, self._class_shares = power, class_shares
        self._folds, self._read, self.classes_ = folds, read, classes

    @property
    def estimators_(self) -> list[Any]:
        """What was fitted on each fold, or on all rows. Each has its own encoding of X.

        A built-in forest is a dict of arrays.
        """
        return [fold.estimator for fold in self._folds]

    def of_matrix(self, matrix: Any, layout: MatrixLayout) -> Array:
        """Numbers, or probabilities of which none is quite 0."""
        mean: Any = sum(fold.predict(matrix, layout) for fold in self._folds) / np.float64(
            len(self._folds)
        )
        if self.classes_ is None:
            return mean
        mean = sharpened(mean, self._power, self._class_shares)
        return (mean + LEAST_CHANCE) / (mean + LEAST_CHANCE).sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        found = self.of_matrix(*self._read(X))
        return found if self.classes_ is None else self.classes_[found.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array:
        if self.classes_ is None:
            raise AttributeError("A member of a BudgetRegressor has no predict_proba.")
        return self.of_matrix(*self._read(X))

    def __repr__(self) -> str:
        first = self._folds[0].estimator
        kind = "forest" if isinstance(first, dict) else type(first).__name__
        return f"Member({len(self._folds)} × {kind})"
