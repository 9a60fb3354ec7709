"""How each built-in family is fitted to a fold. Most can stop when their time is up."""

import math
import threading
import time
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from .._common.advice import without_advice
from .._common.extras import require
from .._design import Array, without_compiler
from .._design.threads import thread_cap
from .._kernel.classifier import EarlyStoppedKernelBoostClassifier
from .._kernel.regressor import EarlyStoppedKernelBoost
from .._linear.cv.ridge import SketchedRidgeCV
from .._linear.logistic import NewtonSketchLogistic
from .calibration import class_shares
from .fitted import forest
from .fold import FoldData

_TREES_A_BATCH, _MOST_NODES = 8, 600_000
_SMALL_KERNEL_ROWS = 300  # a kernel model of so few rows is quick enough to need no budget
_MOST_ROUNDS, _TIMED_ROUNDS = 1500, 8
_PROGRESS = 0.001  # of the loss: rounds that gain less would only make the model slower
# A booster that is short of time raises its rate so that its rates sum to this, up to a limit.
_USUAL_TRAVEL, _HIGHEST_RATE = 25.0, 0.2

_sharing_bins = threading.Lock()  # a new booster writes its settings into the datasets that it uses


@dataclass(frozen=True)
class Order:
    """What to fit: `rows` in the recipe's view, and `y`, by `deadline` on `time.perf_counter`.

    `y` has standardised numbers, or labels from 0 of which each is present. A booster is given
    `rounds` if it is to use every row, and not hold some out to stop on.
    """

    fold: FoldData
    rows: Any
    y: Array
    deadline: float
    rounds: int = 0

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.perf_counter()


@dataclass(frozen=True)
class Made:
    estimator: Any
    was_hurried: bool = False
    rounds: int = 0  # that would reach the same point at the recipe's own rate


class Recipe(BaseEstimator):
    """Its parameters are those that the search tunes."""

    #: Whether it ends by its deadline, so that it can be given any number of rows.
    keeps_time: ClassVar[bool] = True
    #: The modules of the extra that it imports.
    needs: ClassVar[tuple[str, ...]] = ()

    @property
    def view(self) -> str:
        raise NotImplementedError

    def make(self, order: Order) -> Made:
        raise NotImplementedError


class LinearRecipe(Recipe):
    """Ridge or logistic regression on splines, indicators and words."""

    keeps_time = False
    view = "splines"

    def __init__(self, alpha: float = 10.0) -> None:
        self.alpha = alpha

    def make(self, order: Order) -> Made:
        model: Any = NewtonSketchLogistic(C=1 / self.alpha, tol=1e-2, random_state=0)
        if not order.fold.n_classes:
            model = SketchedRidgeCV(self.alpha * np.logspace(-2, 1.5, 8), random_state=0)
        # The search is what judges alpha, so a warning about it would be noise.
        with without_advice(), without_compiler():
            return Made(model.fit(order.rows, order.y, sample_weight=order.fold.unit_weights))


class KernelRecipe(Recipe):
    """`effort` multiplies the time that the planner gives it."""

    view, needs = "frame", ("pandas",)

    def __init__(self, effort: int = 1) -> None:
        self.effort = effort

    def make(self, order: Order) -> Made:
        fold = order.fold
        kind = EarlyStoppedKernelBoostClassifier if fold.n_classes else EarlyStoppedKernelBoost
        budget = None if len(order.y) <= _SMALL_KERNEL_ROWS else max(order.seconds_left, 0.01)
        model = kind(budget=budget, random_state=fold.seed + self.effort)
        if (fold.groups is not None or fold.runs_forward) and fold.watched.any():
            model.set_params(cv=[(~fold.watched, fold.watched)])
        with without_advice():  # the held-out rows are what judges it
            model.fit(order.rows, order.y, sample_weight=fold.weights)
        model.set_params(cv=None)  # which is as long as the data
        return Made(model, model.n_samples_fit_ < 0.5 * len(order.y))


class ForestRecipe(Recipe):
    """Extremely randomised trees. A fold has few, since the folds' forests are averaged.

    They have no least size of a leaf. scikit-learn does not redraw a cut that would break one, so
    a tree of skewed columns would often end at its root.
    """

    view = "target"

    def __init__(
        self, max_features: float = 0.5, min_samples_split: int = 6, n_trees: int = 48
    ) -> None:
        self.max_features, self.min_samples_split = max_features, min_samples_split
        self.n_trees = n_trees

    def make(self, order: Order) -> Made:
        units, fold = forest.units_of(order.rows), order.fold
        rows = forest.as_single(order.rows, *units)
        rows = rows.tocsc() if sparse.issparse(rows) else rows
        batch = (ExtraTreesClassifier if fold.n_classes else ExtraTreesRegressor)(
            _TREES_A_BATCH,
            max_features=min(math.ceil(self.max_features * rows.shape[1]), 100),
            min_samples_split=max(self.min_samples_split, len(order.y) // 6000),
            n_jobs=thread_cap(),
            random_state=np.random.RandomState(fold.seed),  # so that each batch differs
        )
        trees: list[forest.Forest] = []
        hurried, n_nodes = False, 0
        while len(trees) < self.n_trees and n_nodes < _MOST_NODES and not hurried:
            began = time.perf_counter()
            trees += map(forest.flatten, batch.fit(rows, order.y, fold.weights).estimators_)
            n_nodes = sum(len(tree["columns"]) for tree in trees)
            hurried = order.seconds_left < time.perf_counter() - began
        floor: Any = 0.0
        if fold.n_classes:  # Half a vote for the average class, so that none is ruled out.
            shares = class_shares(order.y, fold.weights, order.y.max() + 1)
            floor = 0.5 * len(shares) * shares / len(trees)
        return Made(forest.joined(trees, units, floor), hurried and len(trees) < self.n_trees)


class BoostingRecipe(Recipe):
    """LightGBM, stopped early on part of the training rows. `levels` names the view."""

    needs = ("lightgbm",)

    def __init__(
        self,
        learning_rate: float = 0.1,
        num_leaves: int = 31,
        min_child_samples: int = 20,
        subsample: float = 1.0,
        colsample_bytree: float = 1.0,
        reg_lambda: float = 0.0,
        extra_trees: bool = False,
        levels: str = "codes",
    ) -> None:
        self.learning_rate, self.num_leaves = learning_rate, num_leaves
        self.min_child_samples, self.subsample = min_child_samples, subsample
        self.colsample_bytree, self.reg_lambda = colsample_bytree, reg_lambda
        self.extra_trees, self.levels = extra_trees, levels

    @property
    def view(self) -> str:
        return self.levels

    def _settings(self, order: Order) -> dict[str, Any]:
        n_classes = order.y.max() + 1 if order.fold.n_classes else 0
        settings = self.get_params() | {
            "objective": "multiclass" if n_classes > 2 else "binary" if n_classes else "l2",
            "num_class": n_classes if n_classes > 2 else 1,
            "min_child_samples": min(self.min_child_samples, len(order.y) // 15 + 1),
            "subsample_freq": 1,
            # Without a bound, a leaf of a nearly pure class can take a step that never recovers.
            "max_delta_step": 3 if n_classes else 0,
            "force_col_wise": True,
            "num_threads": thread_cap(),
            "seed": order.fold.seed,
            "verbose": -1,
        }
        del settings["levels"]
        return settings

    def _datasets(self, order: Order) -> list[Any]:
        """The rows to fit and any to watch. Their bins are found once for all candidates."""
        lightgbm, fold = require("lightgbm", "auto"), order.fold
        categories = fold.table[1].categories if self.levels == "codes" else []
        watched = np.zeros(len(order.y), bool) if order.rounds else fold.watched

        def part(rows: Array, reference: Any = None) -> Any:
            return lightgbm.Dataset(
                order.rows[rows],
                order.y[rows],
                weight=None if fold.unit_weights is None else fold.unit_weights[rows],
                reference=reference,
                categorical_feature=categories,
                params={"feature_pre_filter": False, "min_data_in_bin": 1, "verbose": -1},
            ).construct()

        fitted = part(~watched)
        return [fitted, part(watched, fitted)] if watched.any() else [fitted]

    def make(self, order: Order) -> Made:
        fitted, *watched = order.fold.shared(("bins", self.levels), lambda: self._datasets(order))
        with _sharing_bins:
            booster = require("lightgbm", "auto").Booster(self._settings(order), fitted)
            for rows in watched:
                booster.add_valid(rows, "watched")
        rate, began = self.learning_rate, time.perf_counter()
        goal = rate * (order.rounds or (_MOST_ROUNDS if watched else 100))
        # "Travel" is the sum of the rates so far, which says how far the fit has come.
        travel, best_loss, best_rounds, best_travel, hurried = 0.0, math.inf, 0, 0.0, False
        for rounds in range(1, _MOST_ROUNDS + 1):
            is_done = booster.update()
            travel += rate
            loss = booster.eval_valid()[0][2] if watched else 0.0
            if loss < best_loss * (1 - _PROGRESS) or not watched:
                best_loss, best_rounds, best_travel = loss, rounds, travel
            hurried = order.seconds_left < 0
            if is_done or hurried or travel >= goal or travel > 1.2 * best_travel + 2:
                break
            if rounds == _TIMED_ROUNDS:
                affordable = order.seconds_left * rounds / (time.perf_counter() - began)
                needed = (goal if order.rounds else _USUAL_TRAVEL) / max(affordable, 1)
                if needed > rate:
                    booster.reset_parameter({"learning_rate": (rate := min(needed, _HIGHEST_RATE))})
        # This leaves the datasets behind, and the rounds after the best.
        booster.model_from_string(booster.model_to_string(num_iteration=best_rounds))
        equivalent = max(round(best_travel / self.learning_rate), 1)
        return Made(booster.free_dataset(), hurried and rounds < 1.1 * best_rounds, equivalent)
