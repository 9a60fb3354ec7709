"""Ridge or logistic regression on splines, indicators and words."""

from typing import Any

import numpy as np

from ..._common.advice import without_advice
from ..._design import without_compiler
from ..._linear.cv.ridge import SketchedRidgeCV
from ..._linear.logistic import NewtonSketchLogistic
from ..objective import BlendObjective
from .base import Family, FitRequest, FitResult, Settings, Shape


class LinearFamily(Family):
    name, promise, cost, share = "linear", 0.01, 0.7, 0.15

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        self.repeats = max(objective.n_outputs / 2, 1)
        if objective.is_classification:
            self.space = {"alpha": [0.03, 0.3, 3.0, 10.0, 30.0, 100.0, 300.0]}
            self.portfolio = [{"alpha": alpha} for alpha in (30.0, 3.0, 300.0)]
        else:  # a ridge fit chooses its own penalty, so it has only one candidate
            self.space, self.portfolio = {"alpha": [10.0]}, [{"alpha": 10.0}]

    def races(self, shape: Shape) -> bool:
        return shape.is_sparse

    def view(self, settings: Settings) -> str:
        return "splines"

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        model: Any = NewtonSketchLogistic(C=1 / settings["alpha"], tol=1e-2, random_state=0)
        if not self.objective.is_classification:
            model = SketchedRidgeCV(settings["alpha"] * np.logspace(-2, 1.5, 8), random_state=0)
        # The blend is what judges alpha, so a warning about it would be noise.
        with without_advice(), without_compiler():
            model.fit(request.rows, request.y, sample_weight=request.fold.unit_weights)
        return FitResult(model)
