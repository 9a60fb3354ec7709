"""LightGBM, stopped early on part of the training rows."""

import contextlib
import math
import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._common.extras import require
from ..._common.lightgbm_rounds import BoostedRound, RoundCallback
from ..._design import Array
from ..._design.threads import thread_cap
from ..._trees.ensemble import tree_seconds
from ..goal import Goal
from ..objectives import BlendObjective, QuantileObjective
from .base import Family, FitRequest, FitResult, Settings, Shape
from .pacing import StopsAtDeadline

_MOST_ROUNDS, _TIMED_ROUNDS = 1500, 8  # of the rounds that add trees
# Rounds in a row that find no split. By then each column has almost surely been drawn.
_MOST_EMPTY_ROUNDS = 50
_PROGRESS = 0.001  # of the loss: rounds that gain less would only make the model slower
# A booster that is short of time raises its rate so that its rates sum to this, up to a limit.
_TARGET_RATE_SUM, _HIGHEST_RATE = 25.0, 0.2

# Under a `predict_budget`, the trees may have this share of a row's time, or else so many rounds.
_TREES_SHARE, _LEAST_ROUNDS = 0.6, 20

_MOST_RACED_CLASSES = 32  # it grows a tree for each in every round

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
    promise, cost, share = 0.04, 2.0, 0.3
    objectives, most_losses, can_be_monotone = (BlendObjective,), 2, True
    varies_by_seed = True

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        # In the order of benchmarks/portfolio.py. The fourth row follows Holzmüller, Grinsztajn and
        # Steinwart's tuned defaults.
        rows = [
            (0.1, 31, 20, 1.0, 1.0, 0.0, False, "codes"),
            (0.05, 6, 10, 0.75, 0.5, 1.0, False, "target"),
            (0.04, 20, 10, 0.9, 0.3, 1.0, False, "codes"),
            (0.04, 50, 40, 0.75, 0.7, 0.0, False, "target")
            if objective.is_classification
            else (0.05, 100, 3, 0.7, 0.7, 0.0, False, "target"),
            (0.05, 31, 5, 1.0, 0.7, 0.1, True, "target"),
        ]
        self.space, self.portfolio = _SPACE, [dict(zip(_SPACE, row, strict=True)) for row in rows]
        self.repeats = max(objective.n_outputs / 2, 1)
        if self.has_many_classes:
            self.promise = 0.01

    def losses_for(self, goal: Goal) -> list[BlendObjective]:
        """LightGBM sets a quantile's leaves afresh after growing a tree, past any constraint."""
        losses = super().losses_for(goal)
        return [loss for loss in losses if not (goal.signs and isinstance(loss, QuantileObjective))]

    def races(self, shape: Shape) -> bool:
        return self.objective.n_outputs <= _MOST_RACED_CLASSES

    def view(self, settings: Settings) -> str:
        return settings["levels"]

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        view, fold = self.view(settings), request.fold

        def datasets() -> list[Any]:
            held = np.zeros(len(request.y), bool) if request.rounds else fold.early_stopping_rows
            categories = fold.table[1].categories if view == "codes" else []
            return binned(request.rows, request.y, fold.unit_weights, held, categories=categories)

        own = {name: value for name, value in settings.items() if name != "levels"}
        if signs := fold.signs(view, request.rows.shape[1]):
            own["monotone_constraints"] = signs
        # The bins are found once for all candidates.
        return boost(own, fold.shared(("bins", view, fold.objective), datasets), request)


def binned(
    rows: Any,
    y: Array,
    weights: Array | None,
    held: Array,
    *,
    categories: Sequence[int] = (),
    margins: Array | None = None,
    settings: Settings | None = None,
) -> list[Any]:
    """The rows to fit, and any that are `held` to stop early on. Trees add to any `margins`."""

    def part(mask: Array, reference: Any = None) -> Any:
        return (
            require("lightgbm", "auto")
            .Dataset(
                rows[mask],
                y[mask],
                weight=None if weights is None else weights[mask],
                init_score=None if margins is None else margins[mask].ravel("F"),
                reference=reference,
                categorical_feature=list(categories),
                params={"feature_pre_filter": False, "min_data_in_bin": 1, "verbose": -1}
                | (settings or {}),
            )
            .construct()
        )

    training = part(~held)
    return [training, part(held, training)] if held.any() else [training]


def boost(settings: Settings, datasets: list[Any], request: FitRequest) -> FitResult:
    """The `settings` are LightGBM's own, and the `datasets` are from `binned`."""
    training, *validation = datasets
    objective, ranking = request.fold.objective, request.fold.goal.ranking
    n_outputs = objective.lightgbm_settings(request.y).get("num_class", 1)
    each = n_outputs * tree_seconds(settings["num_leaves"], training.num_feature())
    most = int(np.clip(_TREES_SHARE * request.row_seconds / each, _LEAST_ROUNDS, _MOST_ROUNDS))
    descent = _Descent(settings["learning_rate"], request, most, stops_early=bool(validation))
    params = {
        **settings,
        "learning_rate": descent.rate,
        **objective.lightgbm_settings(request.y),
        "min_child_samples": min(settings["min_child_samples"], len(request.y) // 15 + 1),
        "subsample_freq": 1,
        "force_col_wise": True,
        "num_threads": thread_cap(),
        "seed": request.fold.seed,
        "verbose": -1,
    }
    if ranking and validation:
        params["metric"] = ["binary_logloss", ranking]
        descent.follow_ranking(validation[0].get_label())

    def loss(predicted: Array, rows: Any) -> tuple[str, float, bool]:
        y = rows.get_label().astype(np.float64)
        terms = objective.row_terms(predicted, y)
        return "loss", objective.mean_loss(terms, y, rows.get_weight()), False

    with contextlib.ExitStack() as starting:

        def unlock(env: Any) -> None:
            starting.close()

        unlock.before_iteration = True  # type: ignore[attr-defined]
        starting.enter_context(_sharing_bins)
        booster = require("lightgbm", "auto").train(
            params,
            training,
            num_boost_round=_MOST_ROUNDS * _MOST_EMPTY_ROUNDS,  # `descent` ends it sooner
            valid_sets=validation,
            feval=loss if params.get("metric") == "None" else None,
            callbacks=[unlock, RoundCallback(descent.review)],
        )
    return FitResult(
        booster,
        "booster",
        descent.was_hurried,
        descent.equivalent_rounds,
        size=booster.current_iteration(),
    )


class _Descent:
    """When a booster stops. The sum of its trees' learning rates says how far it has come."""

    def __init__(
        self, own_rate: float, request: FitRequest, most_rounds: int, *, stops_early: bool
    ) -> None:
        self._own_rate, self._most_rounds = own_rate, request.size or most_rounds
        self._request, self._stops_early = request, stops_early
        self._goal = own_rate * (request.rounds or (_MOST_ROUNDS if stops_early else 100))
        self._wanted, self.rate = self._goal if request.rounds else _TARGET_RATE_SUM, own_rate
        if self._most_rounds < _MOST_ROUNDS:
            self.rate = max(own_rate, min(self._wanted / self._most_rounds, _HIGHEST_RATE))
        self._rate_sum, self._best_sum, self._best_loss = 0.0, 0.0, math.inf
        self._best_round, self._full_rounds, self._empty_rounds = 1, 0, 0
        self._least_rank_gain, self._best_rank_error = 0.0, math.inf
        self.was_hurried = False

    def follow_ranking(self, labels: Array) -> None:
        """A round is then also kept if it ranks these rows better, by more than chance would."""
        self._least_rank_gain = 0.5 / math.sqrt(min(labels.sum(), (1 - labels).sum()) + 0.25)

    @property
    def equivalent_rounds(self) -> int:
        return max(round(self._best_sum / self._own_rate), 1)

    def review(self, done: BoostedRound) -> int | None:
        self._empty_rounds = 0 if done.added_trees else self._empty_rounds + 1
        if done.added_trees:
            self._note_trees(done)
        is_late = self._request.seconds_left < 0
        self.was_hurried = is_late and done.number < 1.1 * self._best_round
        is_spent = (
            self._full_rounds >= self._most_rounds or self._empty_rounds >= _MOST_EMPTY_ROUNDS
        )
        has_arrived = self._rate_sum >= self._goal or self._rate_sum > 1.2 * self._best_sum + 2
        return self._best_round if is_late or is_spent or has_arrived else None

    def _note_trees(self, done: BoostedRound) -> None:
        self._full_rounds += 1
        self._rate_sum += self.rate
        metrics = [result[2] for result in done.env.evaluation_result_list] or [0.0]
        loss, rank_error = metrics[0], 1 - metrics[-1] if self._least_rank_gain else math.inf
        ranks_better = rank_error < self._best_rank_error * (1 - self._least_rank_gain)
        if loss < self._best_loss * (1 - _PROGRESS) or ranks_better or not self._stops_early:
            self._best_loss, self._best_rank_error = min(loss, self._best_loss), rank_error
            self._best_round, self._best_sum = done.number, self._rate_sum
        if self._full_rounds == 1:  # the time before this includes setting the booster up
            self._began = time.perf_counter()
        elif self._full_rounds == _TIMED_ROUNDS:
            seconds = (time.perf_counter() - self._began) / (_TIMED_ROUNDS - 1)
            if (needed := self._wanted / max(self._request.seconds_left / seconds, 1)) > self.rate:
                self.rate = min(needed, _HIGHEST_RATE)
                done.env.model.reset_parameter({"learning_rate": self.rate})
