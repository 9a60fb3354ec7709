"""Kernel boosting. A candidate's `effort` multiplies the time that it is given."""

import math

from ..._common.advice import without_advice
from ..._kernel.classifier import EarlyStoppedKernelBoostClassifier
from ..._kernel.regressor import EarlyStoppedKernelBoost
from ..fitted.conversion import kernel_form
from ..objectives import BlendObjective
from .base import Family, FitRequest, FitResult, Settings, Shape
from .pacing import FillsItsTime

_EFFORTS = [1, 2, 4]
_FEW_ROWS = 300  # a kernel model of so few rows is quick enough to need no budget


class KernelFamily(Family):
    name, pace, cost = "kernel", FillsItsTime(), 100.0

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        self.space = {"effort": _EFFORTS}
        self.portfolio = [{"effort": effort} for effort in _EFFORTS]
        self.promise, self.share = (0.3, 0.3) if self.has_many_classes else (0.05, 0.24)

    def races(self, shape: Shape) -> bool:
        return not (shape.is_sparse or shape.has_words)

    def view(self, settings: Settings) -> str:
        return "frame"

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        fold, is_classification = request.fold, self.objective.is_classification
        kind = EarlyStoppedKernelBoostClassifier if is_classification else EarlyStoppedKernelBoost
        has_clock = len(request.y) > _FEW_ROWS and request.deadline < math.inf
        budget = max(request.seconds_left, 0.01) if has_clock else None
        model = kind(budget=budget, random_state=fold.seed + settings["effort"])
        if request.size and len(request.y) > _FEW_ROWS:
            model.set_params(n_components=request.size)
        if categories := (table := fold.table[1]).categories:
            types = dict.fromkeys(range(table.values.shape[1]), "number")
            model.set_params(column_types=types | dict.fromkeys(categories, "category"))
        if (fold.groups is not None or fold.runs_forward) and fold.early_stopping_rows.any():
            model.set_params(cv=[(~fold.early_stopping_rows, fold.early_stopping_rows)])
        with without_advice():  # the held-out rows are what judges it
            model.fit(request.rows, request.y, sample_weight=fold.weights)
        n_seen = model.n_samples_fit_
        form, was_hurried = kernel_form(model, fold.table[0]), n_seen < 0.5 * len(request.y)
        return FitResult(form, "kernel", was_hurried, n_seen=n_seen, size=model.n_components_)
