"""Learning curves replayed through the planner, which reads no clock and no data."""

from dataclasses import replace

import numpy as np
import pytest

from sklearn_budget._blend.blending import Blender
from sklearn_budget._blend.candidates import Candidates
from sklearn_budget._blend.families import Models
from sklearn_budget._blend.families.base import Shape
from sklearn_budget._blend.goal import Goal
from sklearn_budget._blend.held import FoldModels
from sklearn_budget._blend.objectives import SquaredErrorObjective
from sklearn_budget._blend.planner import BlendPlanner
from sklearn_budget._blend.race import Race
from sklearn_budget._blend.sizing import Sizing
from sklearn_budget._blend.trials import BlendHistory, BlendOutcome
from sklearn_budget._engine.models import Held
from sklearn_budget._engine.samples import Samples
from sklearn_budget._engine.splits import Splits
from sklearn_budget._engine.timing import LearnedCosts

N_ROWS, N_TEST = 2_000_000, 100
SECONDS = [0.3, 1, 3, 10, 100]
# Errors over a constant's, after so many seconds, rounded from benchmarks/large_blend.py.
CURVES = {
    "the": {
        "boosting": [0.62, 0.55, 0.5, 0.47, 0.44],
        "kernel": [0.9, 0.75, 0.68, 0.62, 0.58],
        "one pass": [0.5, 0.39, 0.34, 0.335, 0.335],
    },
    "surface": {
        "boosting": [0.9, 0.85, 0.81, 0.76, 0.66],
        "kernel": [0.92, 0.84, 0.77, 0.62, 0.48],
        "one pass": [0.94, 0.91, 0.87, 0.84, 0.82],
    },
}


def replay(curves, budget, *, times_out=lambda trial: False, may_stream=False):
    y, objective = np.resize([1.0, -1.0], N_ROWS), SquaredErrorObjective()
    splits = Splits(N_ROWS, [(np.arange(N_TEST, N_ROWS), np.arange(N_TEST))])
    candidates = Candidates(families := Models.of(list(curves)).families(Goal(objective)), N_ROWS)
    blender = Blender(
        *(y, None, lambda split: np.arange(N_TEST), splits.order, None),
        objective=objective,
        single=False,
        class_shares=None,
    )
    shape = Shape(
        N_ROWS, 10, 10, 0, is_sparse=False, has_words=False, has_prose=False, is_heavy=True
    )
    sizing = Sizing(families, budget, 1, splits.train_sizes, [N_TEST], 10, race=shape)
    history, models = BlendHistory(splits.train_sizes, splits.order), FoldModels(refits=False)
    costs = LearnedCosts(candidates.space, history, 100, N_ROWS)
    race = Race(sizing, costs, blender.trial_error, 1.0, may_stream=may_stream)
    given = candidates, Samples(y, splits, None, 0), [N_TEST], sizing, blender, models
    planner, spent = BlendPlanner(*given, slots=1, race=race), 0.0
    while (
        trials := planner.next(history, [], budget - spent, lambda _: True)
    ) and not race.is_over:
        (trial,) = trials
        error = np.interp(np.log(trial.seconds), np.log(SECONDS), curves[trial.family])
        predictions = (1 - error) * y[:N_TEST]
        outcome = BlendOutcome("scored", -(error**2), trial.seconds, 0.02, predictions=predictions)
        outcome = BlendOutcome("timeout") if times_out(trial) else outcome
        history += [
            trial := replace(trial, start=spent, cost=trial.seconds + 0.02, outcome=outcome)
        ]
        if outcome.status == "scored":
            models.add(Held(trial, bytes, 0.0))
        spent += trial.cost
    assert spent <= budget
    return history.trials


@pytest.mark.parametrize("budget", [10, 30, 120, 3600])
@pytest.mark.parametrize(("table", "best"), [("the", "one pass"), ("surface", "kernel")])
def test_the_family_that_ends_lowest_gets_most_of_the_time(table, best, budget):
    trials = replay(CURVES[table], budget)
    longest = max(trials, key=lambda trial: trial.seconds)
    assert {trial.family for trial in trials} == CURVES[table].keys()
    assert longest.family == best and longest.seconds > 0.6 * budget


def test_a_family_that_times_out_is_tried_again_smaller():
    def times_out(trial):
        return trial.family == "kernel" and 20_000 < trial.n_samples < 100_000

    trials = replay(CURVES["surface"], 30, times_out=times_out)
    late, again, *_ = (trial for trial in trials if trial.family == "kernel")
    assert (late.outcome.status, again.outcome.status) == ("timeout", "scored")
    assert again.n_samples <= late.n_samples / 4


def test_a_pass_over_a_source_is_made_only_if_its_family_is_in_touch():
    far_behind = CURVES["surface"] | {"one pass": [0.99] * 5}
    for curves, n_passes in (CURVES["the"], 1), (far_behind, 0):
        assert sum(t.streaming > 0 for t in replay(curves, 30, may_stream=True)) == n_passes
