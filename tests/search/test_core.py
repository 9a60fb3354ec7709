"""Trials, the space and the budget."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from benchmarks.simulation import simulate
from sklearn_budget import CoarseGridSearchCV, strategies
from sklearn_budget._engine.budget import LENIENCY, Account, Clock
from sklearn_budget._engine.space import grid_space
from sklearn_budget._engine.trials import FINAL
from sklearn_budget._search.trials import SearchOutcome, SearchTrial
from tests.search.toys import Scripted, problem_of, rows_as_cost


def test_a_trials_parent_is_the_last_one_of_its_candidate_that_gave_a_model():
    def plan(problem, history):
        steps = [(0, 100), (1, 100), (1, 200), (0, 200), (1, 400), (0, 400)]
        return [problem.trial(candidate, 0, rows) for candidate, rows in steps]

    def world(trial):
        fails = (trial.candidate, trial.n_samples) == (1, 100)
        return math.nan if fails else -trial.candidate, 0.0, 0.0

    problem = problem_of({"C": [1, 2]}, 10**4, 1000)
    history = simulate(problem, partial(Scripted, plan), world, rows_as_cost).history
    assert [trial.parent for trial in history] == [None, None, None, 0, 2, 3, 5]
    assert history.trials[-1].split == FINAL


@pytest.mark.parametrize("clock", [{}, {"cost": rows_as_cost, "budget": 1e6}], ids=["wall", "cost"])
def test_held_out_predictions_come_back_when_asked_for_and_survive_a_checkpoint(
    clock, monkeypatch, tmp_path
):
    histories = []

    def plan(problem, history):
        histories.append(history)
        return [problem.trial(0, 0, np.inf, predict="predict_proba"), problem.trial(0, 1, np.inf)]

    monkeypatch.setattr(strategies, "AutoAllocator", partial(Scripted, plan))
    X, y = make_classification(90, random_state=0)
    rows = np.arange(90)
    cv = [(rows[:60], rows[60:]), (rows[30:], rows[:30])]
    search = CoarseGridSearchCV(LogisticRegression(), {}, cv=cv, checkpoint=tmp_path, **clock)
    expected = LogisticRegression().fit(X[:60], y[:60]).predict_proba(X[60:])
    for budget in (search.budget, 2 * search.budget):
        histories.clear()
        search.set_params(budget=budget).fit(X, y)
        asked, plain, final = histories[-1]
        assert_allclose(asked.outcome.predictions, expected)
        assert plain.outcome.predictions is None
        assert (plain.parent, final.parent) == (0, 1)


def test_a_space_takes_new_candidates_and_knows_those_that_it_has():
    space = grid_space(SVC(), {"C": [1.0, 4.0, 16.0], "kernel": ["linear", "rbf"]})
    listed, before = list(space.params), space.coordinates.copy()
    new = {"C": 2.0, "kernel": "rbf"}
    assert space.add([listed[3], new, dict(new), {"C": 8.0}]) == [3, 6, 6, 7]
    assert (space.params, space.n_listed, len(space)) == ([*listed, new, {"C": 8.0}], 6, 8)
    assert_allclose(space.coordinates[:6], before)
    assert space.complexity[1] < space.complexity[6] < space.complexity[3] < space.complexity[7]
    assert set(np.argsort(space.distances(6, np.arange(6)))[:2]) == {1, 3}


def trial_of(rows=100, **options):
    return SearchTrial(0, {}, 0, rows, **options)


def test_an_account_charges_declared_costs_and_admits_nothing_beyond_its_total():
    account = Account(250, rows_as_cost)
    assert account.begin(trial_of(200, limit=1)) == account.seconds_left == math.inf
    assert (account.spent, account.left, account.overtime) == (200, 50, 0)
    assert [account.admits(trial_of(rows, keep=True)) for rows in (50, 51)] == [True, False]
    ended = account.end(trial_of(200), SearchOutcome("scored", fit_time=0.3, score_time=0.1))
    assert (ended.cost, ended.outcome.fit_time, ended.outcome.score_time) == (200, 200, 0)


def test_rounding_never_carries_an_account_past_its_total():
    for total, first in np.sort(np.random.default_rng(0).random((200, 2)))[:, ::-1]:
        account = Account(total, lambda params, n: params["cost"])
        for cost in (first, total - first):
            trial = replace(trial_of(), params={"cost": cost})
            assert account.admits(trial)
            account.begin(trial)
        assert account.spent <= total


def test_a_clock_cuts_a_trial_off_at_its_limit_or_its_reserve_and_lets_a_last_model_be_late():
    times = [100.0]
    clock = Clock(10, lambda: times[-1])
    times.append(104.0)
    assert (clock.spent, clock.left, clock.seconds_left) == (4, 6, 6)
    seconds = [clock.begin(trial_of(**options)) for options in ({}, {"limit": 2}, {"reserve": 5})]
    assert seconds == pytest.approx([6 + LENIENCY, 2, 1 + LENIENCY])
    assert 6 + LENIENCY < clock.begin(trial_of(keep=True)) < 6 + 0.05 * 10 + 0.5
    assert not clock.admits(trial_of(reserve=6))
    assert clock.end(trial_of(start=1.5), SearchOutcome("scored")).cost == 2.5


@pytest.mark.parametrize(
    "make", [partial(Clock, now=lambda: 0), partial(Account, cost=rows_as_cost)]
)
def test_a_budget_counts_what_earlier_runs_spent_once(make):
    budget = make(100)
    budget.resume_at(40, 100)
    budget.recall(trial_of(start=10, cost=20))
    assert (budget.spent, budget.fresh) == (40, 60)
    budget.recall(trial_of(start=40, cost=5))
    assert budget.left == 55
