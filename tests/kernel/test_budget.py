"""Planning for a budget, on a clock that advances by modelled work so that no test is timed."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from sklearn_budget import EarlyStoppedKernelBoost as Regressor
from sklearn_budget import EarlyStoppedKernelBoostClassifier as Classifier
from sklearn_budget._kernel import plan, settings
from sklearn_budget._kernel.costs import WorkModel
from sklearn_budget.exceptions import BudgetTooSmallError
from tests.kernel.reference import table

NEW, TRUTH = table(500, d=6, noise=0, seed=1)


@pytest.fixture
def clock(monkeypatch):
    """A machine that is `slowness` times slower than the reference, and looks as fast at first."""
    clock, spending = SimpleNamespace(now=0.0, slowness=1.0), plan.BudgetPlan.spending

    @contextmanager
    def advancing(self, cost):
        with spending(self, cost):
            yield
            clock.now += clock.slowness * cost

    for module in plan, settings:
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(plan, "_first_pace", lambda: 1.0)
    monkeypatch.setattr(plan, "thread_cap", lambda: 2)
    monkeypatch.setattr(plan.BudgetPlan, "spending", advancing)
    return clock


def test_a_larger_budget_buys_more_rows_more_rank_and_less_error(clock):
    X, y = table(40_000, d=6)
    short, long = (Regressor(budget=budget, random_state=0).fit(X, y) for budget in (0.4, 3))
    assert short.n_samples_fit_ < long.n_samples_fit_ == 40_000
    errors = [np.mean((model.predict(NEW) - TRUTH) ** 2) for model in (short, long)]
    assert errors[1] < errors[0] / 2 < 0.05


@pytest.mark.parametrize("slowness", [0.5, 3])
def test_the_plan_follows_the_pace_that_the_fit_shows(clock, slowness):
    rng = np.random.default_rng(0)
    X, clock.slowness = rng.standard_normal((8000, 6)), slowness
    model = Regressor(budget=2, random_state=0).fit(X, np.abs(X).prod(axis=1) ** 0.3)
    rest = WorkModel(6, 1, False, 0, False).after_pivoting(
        model.n_samples_fit_, model.n_components_
    )
    assert 1 < clock.now + slowness * rest < 2.5


def test_only_a_budget_goes_past_the_usual_highest_rank(clock):
    costs = WorkModel(20, 1, False, 0)
    usual, budgeted = plan.TimePlan(costs, "auto"), plan.BudgetPlan(costs, "auto", 600, 0, 50_000)
    usual.rows = budgeted.rows = 50_000
    assert (usual.reachable(8192), budgeted.reachable(8192)) == (4096, 8192)


@pytest.mark.parametrize("given", [{"budget": 0.01}, {"budget": 1, "n_components": 3000}])
def test_a_budget_too_small_is_refused_before_any_work_with_the_time_needed(clock, given):
    with pytest.raises(BudgetTooSmallError, match=r"needs about [\d.]+ seconds"):
        Regressor(**given).fit(*table(5000))
    assert clock.now == 0


def test_the_time_that_a_refusal_asks_for_is_accepted(clock):
    with pytest.raises(BudgetTooSmallError) as refusal:
        Regressor(budget=0.01).fit(*table(5000, d=6))
    needed = float(str(refusal.value).split("about ")[1].split()[0])
    assert Regressor(budget=needed).fit(*table(5000, d=6)).score(NEW, TRUTH) > 0.5


def test_a_sample_of_the_rows_keeps_a_rare_class_and_its_share(clock):
    X, y = table(60_000, d=6)
    classes = 1 * (y > 0)
    X[:5], classes[:5] = 6 + X[:5] / 10, 2
    model = Classifier(budget=0.7, random_state=0).fit(X, classes)
    assert model.n_samples_fit_ < 30_000
    assert 0 < model.predict_proba(NEW)[:, 2].mean() < 1e-3
    assert model.predict_proba([[6] * 6])[0, 2] > 10 * model.predict_proba(NEW)[:, 2].mean()


def test_boosting_that_the_deadline_cuts_short_says_so(clock, monkeypatch):
    X, y = table(200, d=6)
    monkeypatch.setattr(plan.BudgetPlan, "seconds_left", lambda self: 0.0)
    with pytest.warns(ConvergenceWarning, match="budget=5 ran out after 1 steps"):
        model = Classifier(budget=5, stopping=None, max_iter=99).fit(X, y > 0)
    assert model.n_iter_ == 1


def test_a_sample_of_the_rows_keeps_a_small_test_side(clock):
    X, y = table(200_000, d=6)
    split = [(np.arange(199_990), np.arange(199_990, 200_000))]
    model = Regressor(budget=0.5, cv=split, random_state=0).fit(X, y)
    assert model.n_samples_fit_ < 20_000
    assert model.score(NEW, TRUTH) > 0.3


def test_a_slow_kernel_is_priced_by_timing_it(clock):
    def slow(A, B):
        clock.now += 1e-5 * len(A) * len(B)
        return A @ B.T

    with pytest.raises(BudgetTooSmallError):
        Regressor(slow, budget=2, n_components=500).fit(*table(3000))
    assert clock.now < 0.1
