"""From the checked data to the planner, the runner and the workers' job."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from .._design import Array
from .._engine.budget import Budget
from .._engine.journal import Journal
from .._engine.running.executors import Executor
from .._engine.running.job import Job, Task
from .._engine.running.runner import Runner
from .._engine.samples import Samples
from .._engine.trials import FINAL, History, Trial
from .._search.fitting.curve import Growth
from .blending import Blender
from .calibration import class_shares
from .data import Training
from .families import choose_families, joint_space, rename_old_settings
from .held import FoldModels
from .job import FoldProcedure
from .planner import BlendPlanner
from .recipes import Recipe
from .scoring import make_scorer
from .sizing import Sizing
from .splits import dealt_splits

_MOST_PREDICTED, _MOST_TEST_ROWS = 300_000, 40_000  # numbers, and rows, that one trial sends back
_MORE_ROUNDS = 1.1  # on all rows, than on a fold


def _no_scorer(*_: Any) -> float:
    raise AssertionError("A fold's procedure scores its own predictions.")


def assemble(
    estimator: Any,
    data: Training,
    seed: int,
    budget: Budget,
    executor: Executor,
    journal: Journal | None,
    on_tick: Callable[[History], None],
) -> tuple[BlendPlanner, Runner, Job]:
    y, n_classes = data.y, 0 if data.classes is None else len(data.classes)
    families = choose_families(estimator.models, n_classes)
    catalogue, space, portfolios = joint_space(families)
    total, depth = budget.total, 0
    is_built_in = isinstance(families[0].estimator, Recipe)
    if journal is not None:
        seed = journal.seed
        if is_built_in:
            rename_old_settings(journal.entries)
        journal.resume(space, budget)
        total = journal.finished.budget if journal.finished else total
        depth = journal.ending.preference[0] if journal.ending else 0
    splits = data.splits or budget.spend_on(
        "splitting",
        lambda: dealt_splits(estimator.cv, y, data.groups, seed, labelled=n_classes > 0),
    )
    # Dealt folds that happen to follow the rows' order say nothing about time.
    forward = data.splits is not None and splits.run_forward
    samples = Samples(data.matrix, splits, y if n_classes else None, seed, data.groups)
    most = min(_MOST_TEST_ROWS, _MOST_PREDICTED // max(n_classes, 1))
    test_sizes = [min(size, most) for size in splits.test_sizes]

    @cache
    def test_rows(split: int) -> Array:
        return samples.test(split, test_sizes[split])

    scorer = make_scorer(estimator, data.given, y, data.classes, data.weights, budget)
    single = not estimator.ensemble
    models = FoldModels(refits=single or forward)
    # Sharpening is for the built-in families, and a checkpoint's blend stays as it was made.
    sharpens = is_built_in and (not journal or journal.format >= 4)
    # The scores of early rows must not depend on the labels of later ones.
    known = splits.side(splits.order[-1], True) if forward else slice(None)
    weights = None if data.weights is None else data.weights[known]
    blender = Blender(
        *(y, data.weights, test_rows, splits.order, scorer),
        labelled=n_classes > 0,
        single=single,
        class_shares=class_shares(y[known], weights, n_classes) if n_classes and sharpens else None,
    )
    width = data.matrix.size / len(y) * max(n_classes / 2, 1)
    planner = BlendPlanner(
        *(families, space, portfolios, samples, test_sizes),
        Sizing(families, total, executor.slots, splits.train_sizes, test_sizes, width, depth),
        *(blender, models),
        slots=executor.slots,
    )
    history = History(splits.train_sizes, splits.order, n_listed=0)

    def task(trial: Trial, keep_from: float) -> Task:
        def draw() -> tuple[Array, Array | None]:
            train = samples.train(trial.split, trial.n_samples)
            return train, None if trial.split == FINAL else test_rows(trial.split)

        stops: tuple[int, ...] = ()
        if trial.split == FINAL:
            stops = (math.ceil(_MORE_ROUNDS * models.usual_rounds(trial.candidate)),)
        # A fit on all rows that the search cannot do without must not be made late by timing it.
        is_timed = not models.refits if trial.split == FINAL else trial.split == splits.order[0]
        return Task(
            trial.params,
            *budget.spend_on("drawing a sample", draw),
            keep_from=keep_from,
            predict="predict" if is_timed else None,
            home=(trial.split, trial.n_samples),
            growth=Growth(trial.patience, None, 0.0, stops),
        )

    by_row = {"sample_weight": data.weights, "groups": data.groups}
    by_row = {name: values for name, values in by_row.items() if values is not None}
    job = Job(
        *(catalogue, data.matrix, y, by_row, _no_scorer, {}),
        metric=None,
        needs_metric=False,
        error_score=math.nan,
        by_row=frozenset(by_row),
        runs_forward=forward,
        procedure=FoldProcedure(data.layout, n_classes, seed),
    )
    runner = Runner(history, models, budget, executor, task, journal=journal, on_tick=on_tick)
    return planner, runner, job
