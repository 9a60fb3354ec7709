"""The planner's choices when several workers finish in an awkward order. No model is fitted."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import KFold

from sklearn_budget._blend.blending import Blender
from sklearn_budget._blend.candidates import Candidates
from sklearn_budget._blend.families import Models
from sklearn_budget._blend.goal import Goal
from sklearn_budget._blend.held import FoldModels
from sklearn_budget._blend.objectives import SquaredErrorObjective
from sklearn_budget._blend.planner import BlendPlanner
from sklearn_budget._blend.sizing import Sizing
from sklearn_budget._blend.trials import BlendHistory, BlendOutcome, BlendTrial
from sklearn_budget._engine.models import Held
from sklearn_budget._engine.samples import Samples
from sklearn_budget._engine.splits import Splits


class Bench:
    """A planner of a 20 s search, whose trials end when and as the test says."""

    def __init__(self, models="auto", n_rows=4000, slots=2, budget=20):
        X, y = np.zeros((n_rows, 1)), np.zeros(n_rows)
        self.splits = splits = Splits(n_rows, KFold(8, shuffle=True, random_state=0).split(X))
        samples, objective = Samples(X, splits, None, 0, None), SquaredErrorObjective()
        candidates = Candidates(families := Models.of(models).families(Goal(objective)), n_rows)
        self.space, self.portfolios = candidates.space, candidates.portfolios
        blender = Blender(
            *(y, None, lambda split: splits.side(split, False), splits.order, None),
            objective=objective,
            single=False,
            class_shares=None,
        )
        self.sizing = Sizing(families, budget, slots, splits.train_sizes, splits.test_sizes, 1)
        self.planner = BlendPlanner(
            *(candidates, samples, splits.test_sizes, self.sizing),
            *(blender, FoldModels(refits=False)),
            slots=slots,
        )
        self.history, self.running = BlendHistory(splits.train_sizes, splits.order), []

    def begin(self):
        trials = self.planner.next(self.history, self.running, 15.0, lambda trial: True)
        self.running += trials
        return trials[0] if trials else None

    def first_of(self, family, place):
        """A trial of the family's first candidate, on the split at this place in the order."""
        candidate, split = self.portfolios[family][0], self.splits.order[place]
        rows = self.splits.train_sizes[split]
        return BlendTrial(candidate, self.space.params[candidate], split, rows, seconds=2.0)

    def end(self, trial, seconds=0.1, start=0.0, predicted=1.0):
        predictions = np.full(self.splits.test_sizes[trial.split], predicted)
        outcome = BlendOutcome("scored", -1.0, fit_time=seconds, predictions=predictions)
        self.running = [other for other in self.running if other != trial]
        self.history += [trial := replace(trial, start=start, cost=seconds, outcome=outcome)]
        self.planner.models.add(Held(trial, bytes, 0.0))


def test_spare_workers_open_with_other_splits_of_the_first_candidate():
    bench = Bench(slots=3)
    trials = [bench.begin() for _ in range(3)]
    assert {trial.candidate for trial in trials} == {bench.portfolios["boosting"][0]}
    assert [trial.split for trial in trials] == list(bench.splits.order[:3])


def test_opening_splits_that_are_late_together_count_as_one_attempt():
    bench = Bench(["boosting"], slots=5)
    late = [replace(bench.begin(), outcome=BlendOutcome("timeout")) for _ in range(5)]
    bench.history += late
    bench.running = []
    retry = bench.begin()
    assert retry.n_samples == late[0].n_samples // 4
    bench.end(retry, seconds=0.01)
    assert bench.begin().split == bench.splits.order[1]


def test_a_first_family_that_cannot_stop_itself_has_another_beside_it():
    bench = Bench(["linear", "forest"])
    assert [bench.begin().params["family"] for _ in range(2)] == ["linear", "forest"]


@pytest.mark.parametrize(("predicted", "is_finished"), [(-1.1, True), (1.1, False)])
def test_a_candidate_that_is_overtaken_gets_its_splits_if_it_adds_to_the_blend(
    predicted, is_finished
):
    bench = Bench()
    bench.end(bench.first_of("boosting", 0), predicted=predicted)
    bench.end(bench.first_of("linear", 0))
    bench.begin()
    bench.running = []
    for place in range(1, bench.sizing.n_splits_compared):
        bench.end(bench.first_of("linear", place))
    assert (bench.begin().candidate == bench.portfolios["boosting"][0]) == is_finished


def test_fits_are_sized_by_the_one_that_began_first_and_not_by_a_quicker_one():
    alone, overtaken = Bench(), Bench()
    overtaken.end(overtaken.first_of("linear", 0), seconds=0.01, start=0.1)
    for bench in alone, overtaken:
        bench.end(bench.first_of("boosting", 0), seconds=3.0)
        bench.sizing.learn(bench.history)
    assert alone.sizing.n_splits_compared == overtaken.sizing.n_splits_compared == 1


def test_more_workers_give_each_fit_of_a_candidate_more_time():
    seconds = []
    for slots in 1, 4:
        bench = Bench(slots=slots)
        bench.end(bench.first_of("boosting", 0), seconds=0.5)
        bench.sizing.learn(bench.history)
        kernel = bench.planner.candidates.families["kernel"]
        seconds.append(
            bench.sizing.allowance(kernel, 1, bench.sizing.n_splits_compared, bench.history).seconds
        )
    assert seconds[1] > 1.25 * seconds[0]


@pytest.mark.parametrize(("seconds", "expected"), [(0.3, 1), (1.9, 2)])
def test_a_kernel_model_is_tried_with_more_time_only_if_it_used_what_it_had(seconds, expected):
    bench = Bench(["kernel"])
    for place in range(8):
        bench.end(bench.first_of("kernel", place), seconds)
    candidates = {trial.candidate for _ in range(2) if (trial := bench.begin())}
    assert len(candidates) == expected


def test_weights_are_spread_over_candidates_that_the_rows_cannot_tell_apart():
    rng, weights = np.random.default_rng(0), {"plain": [], "steadier": []}
    for _ in range(20):
        y, signal = rng.normal(size=(2, 500))
        rows = np.arange(500)
        blender = Blender(
            *(y, None, lambda split, rows=rows: rows, [0], None),
            objective=SquaredErrorObjective(),
            single=False,
            class_shares=None,
        )
        predictions = 0.02 * signal, -0.02 * signal, rng.normal(3, 1, 500)
        outcomes = [BlendOutcome("scored", predictions=own) for own in predictions]
        trials = {c: {0: BlendTrial(c, {}, 0, 500, outcome=own)} for c, own in enumerate(outcomes)}
        blend = blender.blend(trials, 1)
        weights["plain"].append(blend.weights.get(0, 0))
        weights["steadier"].append((steadier := blender.steadier(trials, blend)).get(0, 0))
        assert sum(steadier.values()) == pytest.approx(1) and 2 not in steadier
    assert np.std(weights["steadier"]) < 0.9 * np.std(weights["plain"])  # equal ones are best
