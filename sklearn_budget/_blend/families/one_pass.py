"""A linear model on hashed terms that sees every row, and boosted trees on those terms."""

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from ..._table.encodings import MOST_LEVELS
from ..fitted.stack import Stack, n_tree_columns, tree_columns
from ..goal import Goal
from ..objectives import BlendObjective, TweedieObjective
from .base import Family, FitRequest, FitResult, Settings, Shape
from .boosting import binned, boost
from .pacing import SeesEveryRow

if TYPE_CHECKING:
    from ..._hashed.passes import Pass

MOST_CLASSES = 32
TUNING_SHARE = 0.15  # of the time for a pass

_MANY_ROWS = 50_000
_LEAST_TREE_ROWS, _LEAST_TREE_SECONDS = 100, 0.3
_PASS_SHARE = 0.85  # of the time, at most
_RECORDED_ENTRIES, _IN_MEMORY_FACTOR = 20_000_000, 3  # a source is promised a small footprint
_TREE_ENTRIES_A_SECOND = 1.2e6  # of the trees' rows, that leave time for about a hundred rounds
_MOST_EARLY_STOPPING_ROWS = 40_000
_TREES = {"learning_rate": 0.1, "min_child_samples": 100, "reg_lambda": 10.0, "max_bin": 63}
_TREES |= {"colsample_bytree": 0.7}


def objective_of_pass(goal: Goal) -> BlendObjective:
    """Poisson's deviance estimates the same mean as any other."""
    if isinstance(goal.objective, TweedieObjective):
        return TweedieObjective(1.0)
    return next(loss for loss in goal.losses if isinstance(loss, Family.objectives))


class OnePassFamily(Family):
    """The trees get whatever time the pass leaves."""

    name, needs, pace = "one pass", ("lightgbm", "sklearn_budget._hashed.start"), SeesEveryRow()
    promise, cost, share, streams, start_seconds = 0.1, 0.03, 0.25, True, 8.0
    may_diverge = False  # its steps are bounded, and its trees always stop early on held-out rows

    def __init__(self, objective: BlendObjective) -> None:
        super().__init__(objective)
        self.space, self.portfolio = {"num_leaves": [63]}, [{"num_leaves": 63}]
        self.repeats = max(objective.n_outputs / 2, 1)

    def losses_for(self, goal: Goal) -> list[BlendObjective]:
        return [objective_of_pass(goal)]

    def suits(self, shape: Shape) -> bool:
        is_large = shape.n_rows >= _MANY_ROWS or shape.is_heavy or shape.most_levels > MOST_LEVELS
        return is_large and self.objective.n_outputs <= MOST_CLASSES

    def opens(self, shape: Shape) -> bool:
        return shape.is_sparse or shape.has_words

    def view(self, settings: Settings) -> str:
        return "matrix"

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        """Threads that learn at once lose a step now and then, so a fixed blend has only one."""
        with threadpool_limits(1) if request.seconds else contextlib.nullcontext():
            return self._fit(settings, request)

    def _fit(self, settings: Settings, request: FitRequest) -> FitResult:
        from ..._hashed.learner import Learner, Targets
        from ..._hashed.passes import one_pass, shuffled
        from ..._hashed.start import choose_recipe, compiled_batch

        fold, y, seconds = request.fold, request.y, request.seconds or request.seconds_left
        weights = np.broadcast_to(1.0, len(y)) if fold.unit_weights is None else fold.unit_weights
        n_present = n_classes = int(y.max()) + 1 if self.objective.is_classification else 0
        if n_present and request.streamed is not None:
            n_classes = self.objective.n_outputs
        targets = Targets(y, weights, n_classes, isinstance(fold.objective, TweedieObjective))
        order, n_rows = shuffled(len(y), np.random.default_rng(fold.seed)), 0
        if (streamed := request.streamed) is None:
            given = fold.take, fold.layout, targets, order, TUNING_SHARE * seconds, len(y)
            recipe, numbers = choose_recipe(*given, has_clock=not request.seconds)
            learner = Learner(recipe)
        else:
            learner, numbers, n_rows = (
                Learner.resumed(streamed.model),
                streamed.numbers,
                streamed.n_rows,
            )
        most = _RECORDED_ENTRIES * (1 if streamed else _IN_MEMORY_FACTOR)
        fields, entries = learner.recipe["fields"], min(most, seconds * _TREE_ENTRIES_A_SECOND)
        done = one_pass(
            learner,
            lambda rows: compiled_batch(fields, fold.take(rows), fold.layout),
            targets,
            np.arange(len(y)) if fold.runs_forward else order,
            request.deadline - (1 - _PASS_SHARE) * seconds * (seconds > 4 * _LEAST_TREE_SECONDS),
            int(entries / learner.empty_parts(1).size),
        )
        stack = Stack(hashed=learner.model(), trees=None, numbers=numbers)
        del learner  # whose table is large
        was_hurried, size = done.n_rows < len(y), 0
        has_rows = len(done.rows) >= _LEAST_TREE_ROWS and n_present == n_classes
        if has_rows and request.seconds_left > _LEAST_TREE_SECONDS:
            trees = self._trees(_TREES | settings, done, numbers, request)
            stack["trees"], was_hurried = trees.estimator, was_hurried or trees.was_hurried
            size = trees.size
        elif has_rows:  # a longer fit would have trees, however quick this pass was
            was_hurried = True
        return FitResult(stack, "stack", was_hurried, n_seen=n_rows + done.n_rows, size=size)

    def _trees(
        self, settings: Settings, done: "Pass", numbers: list[int], request: FitRequest
    ) -> FitResult:
        """On the last rows of the pass, whose weights were nearest to the final ones."""
        fold, n_outputs = request.fold, done.margins.shape[1]
        width = n_tree_columns(done.parts.shape[1] - 1, n_outputs, len(numbers)) * n_outputs
        seconds = request.seconds / 2 or request.seconds_left
        last = slice(-max(int(seconds * _TREE_ENTRIES_A_SECOND / width), 2000), None)
        rows, margins = done.rows[last], done.margins[last]
        X = fold.take(rows) if numbers else None
        held = np.arange(len(rows))[::-1] < min(len(rows) // 8, _MOST_EARLY_STOPPING_ROWS)
        datasets = binned(
            tree_columns(margins, done.parts[last], X, numbers),
            request.y[rows],
            None if fold.unit_weights is None else fold.unit_weights[rows],
            held,
            margins=margins,
            settings={"max_bin": settings["max_bin"], "bin_construct_sample_cnt": 20_000},
        )
        return boost(settings, datasets, replace(request, rounds=0))
