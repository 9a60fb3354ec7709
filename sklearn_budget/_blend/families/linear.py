"""A linear model of splines, indicators and words."""

from typing import Any

import numpy as np

from ..._common.advice import without_advice
from ..._design import without_compiler
from ..._linear.cv.ridge import SketchedRidgeCV
from ..._linear.estimators.logistic import NewtonSketchLogistic
from ..._linear.estimators.regressor import NewtonSketchRegressor
from ..fitted.conversion import linear_form
from ..goal import Goal
from ..objectives import BlendObjective, NumericObjective
from .base import Family, FitRequest, FitResult, Settings, Shape


class LinearFamily(Family):
    name, promise, cost, share = "linear", 0.006, 0.7, 0.15
    objectives, most_losses = (BlendObjective,), 2

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        self.repeats = max(objective.n_outputs / 2, 1)
        if objective.is_classification:
            self.space = {"alpha": [0.03, 0.3, 3.0, 10.0, 30.0, 100.0, 300.0]}
            self.portfolio = [{"alpha": alpha} for alpha in (30.0, 3.0, 300.0)]
        else:  # a ridge fit chooses its own penalty, so it has only one candidate
            self.space, self.portfolio = {"alpha": [10.0]}, [{"alpha": 10.0}]

    def aim_at(self, goal: Goal) -> bool:
        if len(goal.losses) > 1:
            self.space = {"alpha": [1.0, 10.0, 100.0, 1000.0]}
            self.portfolio = [{"alpha": alpha} for alpha in (10.0, 100.0)]
        return super().aim_at(goal)

    def races(self, shape: Shape) -> bool:
        return shape.is_sparse

    def view(self, settings: Settings) -> str:
        return "splines"

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        objective, alpha = request.fold.objective, settings["alpha"]
        model: Any = NewtonSketchLogistic(C=1 / alpha, tol=1e-2, random_state=0)
        if isinstance(objective, NumericObjective):
            model = SketchedRidgeCV(alpha * np.logspace(-2, 1.5, 8), random_state=0)
            if (loss := objective.linear_loss()) is not None:
                alpha /= len(request.y)
                model = NewtonSketchRegressor(loss, alpha=alpha, tol=1e-2, random_state=0)
        # The blend is what judges alpha, so a warning about it would be noise.
        with without_advice(), without_compiler():
            model.fit(request.rows, request.y, sample_weight=request.fold.unit_weights)
        states = request.fold.table[0], request.fold.view("splines")[0]
        return FitResult(linear_form(model, *states), "linear")
