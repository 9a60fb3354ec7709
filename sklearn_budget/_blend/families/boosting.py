"""LightGBM, stopped early on part of the training rows."""

import math
import threading
import time
from typing import Any

import numpy as np

from ..._common.extras import require
from ..._design import Array
from ..._design.threads import thread_cap
from ..objective import BlendObjective
from .base import Family, FitRequest, FitResult, Settings
from .pacing import StopsAtDeadline

_MOST_ROUNDS, _TIMED_ROUNDS = 1500, 8
_PROGRESS = 0.001  # of the loss: rounds that gain less would only make the model slower
# A booster that is short of time raises its rate so that its rates sum to this, up to a limit.
_TARGET_RATE_SUM, _HIGHEST_RATE = 25.0, 0.2

_sharing_bins = threading.Lock()  # a new booster writes its settings into the datasets that it uses

# "levels" names the view. The other names are LightGBM's.
_SPACE = {
    "learning_rate": [0.015, 0.025, 0.04, 0.05, 0.07, 0.1],
    "num_leaves": [3, 4, 6, 8, 12, 20, 31, 50, 100, 200, 400],
    "min_child_samples": [1, 3, 5, 10, 20, 40, 80, 160],
    "subsample": [0.5, 0.6, 0.7, 0.75, 0.9, 1.0],
    "colsample_bytree": [0.15, 0.3, 0.5, 0.7, 1.0],
    "reg_lambda": [0.0, 0.1, 1.0, 5.0, 20.0],
    "extra_trees": [False, True],
    "levels": ["codes", "target"],
}


class BoostingFamily(Family):
    name, needs, pace = "boosting", ("lightgbm",), StopsAtDeadline()
    promise, cost, share = 0.08, 2.0, 0.3

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        # The second row follows Holzmüller, Grinsztajn and Steinwart's tuned defaults.
        rows = [
            (0.1, 31, 20, 1.0, 1.0, 0.0, False, "codes"),
            (0.04, 50, 40, 0.75, 0.7, 0.0, False, "target")
            if objective.is_classification
            else (0.05, 100, 3, 0.7, 0.7, 0.0, False, "target"),
            (0.05, 6, 10, 0.75, 0.5, 1.0, False, "target"),
            (0.05, 31, 5, 1.0, 0.7, 0.1, True, "target"),
            (0.04, 20, 10, 0.9, 0.3, 1.0, False, "codes"),
        ]
        self.space, self.portfolio = _SPACE, [dict(zip(_SPACE, row, strict=True)) for row in rows]
        self.repeats = max(objective.n_outputs / 2, 1)

    def view(self, settings: Settings) -> str:
        return settings["levels"]

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        view = self.view(settings)
        training, *validation = request.fold.shared(("bins", view), lambda: _binned(view, request))
        with _sharing_bins:
            booster = require("lightgbm", "auto").Booster(self._params(settings, request), training)
            for rows in validation:
                booster.add_valid(rows, "early stopping")
        return _boost(booster, settings["learning_rate"], request, stops_early=bool(validation))

    def _params(self, settings: Settings, request: FitRequest) -> dict[str, Any]:
        return {
            **{name: value for name, value in settings.items() if name != "levels"},
            **self.objective.lightgbm_settings(request.y),
            "min_child_samples": min(settings["min_child_samples"], len(request.y) // 15 + 1),
            "subsample_freq": 1,
            "force_col_wise": True,
            "num_threads": thread_cap(),
            "seed": request.fold.seed,
            "verbose": -1,
        }


def _binned(view: str, request: FitRequest) -> list[Any]:
    """The rows to fit, and any to stop early on. Their bins are found once for all candidates."""
    lightgbm, fold = require("lightgbm", "auto"), request.fold
    categories = fold.table[1].categories if view == "codes" else []
    held = np.zeros(len(request.y), bool) if request.rounds else fold.early_stopping_rows

    def part(rows: Array, reference: Any = None) -> Any:
        return lightgbm.Dataset(
            request.rows[rows],
            request.y[rows],
            weight=None if fold.unit_weights is None else fold.unit_weights[rows],
            reference=reference,
            categorical_feature=categories,
            params={"feature_pre_filter": False, "min_data_in_bin": 1, "verbose": -1},
        ).construct()

    training = part(~held)
    return [training, part(held, training)] if held.any() else [training]


def _boost(booster: Any, own_rate: float, request: FitRequest, *, stops_early: bool) -> FitResult:
    """Grow the rounds. The sum of their learning rates says how far the fit has come."""
    rate, began = own_rate, time.perf_counter()
    goal = rate * (request.rounds or (_MOST_ROUNDS if stops_early else 100))
    rate_sum, best_loss, best_rounds, best_sum, hurried = 0.0, math.inf, 0, 0.0, False
    for rounds in range(1, _MOST_ROUNDS + 1):
        is_done = booster.update()
        rate_sum += rate
        loss = booster.eval_valid()[0][2] if stops_early else 0.0
        if loss < best_loss * (1 - _PROGRESS) or not stops_early:
            best_loss, best_rounds, best_sum = loss, rounds, rate_sum
        hurried = request.seconds_left < 0
        if is_done or hurried or rate_sum >= goal or rate_sum > 1.2 * best_sum + 2:
            break
        if rounds == _TIMED_ROUNDS:
            affordable = request.seconds_left * rounds / (time.perf_counter() - began)
            needed = (goal if request.rounds else _TARGET_RATE_SUM) / max(affordable, 1)
            if needed > rate:
                booster.reset_parameter({"learning_rate": (rate := min(needed, _HIGHEST_RATE))})
    # This leaves the datasets behind, and the rounds after the best.
    booster.model_from_string(booster.model_to_string(num_iteration=best_rounds))
    was_hurried, equivalent = hurried and rounds < 1.1 * best_rounds, round(best_sum / own_rate)
    return FitResult(booster.free_dataset(), "booster", was_hurried, max(equivalent, 1))
