"""The blend's deadline on real worker processes, timed from outside."""

import importlib
import os
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

from benchmarks.synthetic import orders
from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget.exceptions import BudgetTooSmallError
from tests.search.processes import eventually, is_gone, output, python

pytestmark = [
    pytest.mark.processes,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning"),
]

N_ROWS = 50_000  # no machine runs out of candidates for this many in the budgets below
NUMBERS = np.random.default_rng(0).normal(size=(200, 3))
SUMS = NUMBERS.sum(axis=1)


class Unruly(RegressorMixin, BaseEstimator):
    """Leaves a file named for its process in `notes`, and never finishes a fit."""

    def __init__(self, notes=None, trouble=None):
        self.notes = notes
        self.trouble = trouble

    def fit(self, X, y):
        Path(self.notes, str(os.getpid())).touch()
        if self.trouble == "crash":
            os._exit(7)
        if self.trouble == "spin":
            sum(range(10**15))  # never lets go of the GIL
        time.sleep(10**6)


class Meeting(RegressorMixin, BaseEstimator):
    """Loads LightGBM as an earlier blend would have, and waits for `n_workers` to do the same."""

    def __init__(self, notes=None, n_workers=1):
        self.notes = notes
        self.n_workers = n_workers

    def fit(self, X, y):
        importlib.import_module("lightgbm")
        Path(self.notes, str(os.getpid())).touch()
        self.has_met_ = eventually(lambda: len(os.listdir(self.notes)) >= self.n_workers)
        return self

    def predict(self, X):
        return np.zeros(len(X))


def deadline(budget):
    return 1.05 * budget + 0.5


def seconds_to_fit(model, X, y):
    began = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - began


@pytest.fixture
def warm(tmp_path_factory):
    """A function that returns once this many workers have each made a fit."""

    def start(n_jobs):
        notes = tmp_path_factory.mktemp("workers")
        models = {f"meeting {job}": (Meeting(notes, n_jobs), {}) for job in range(n_jobs)}
        BudgetRegressor(300, models=models, cv=2, n_jobs=n_jobs, random_state=0).fit(NUMBERS, SUMS)
        assert len(os.listdir(notes)) == n_jobs

    return start


def test_a_programs_first_blend_starts_its_worker_within_the_budget():
    # A worker takes about as long to start as the imports do, so a slow machine gets more time.
    process = python(
        f"""
        import time
        began = time.perf_counter()
        from benchmarks.synthetic import orders
        from sklearn_budget import BudgetRegressor
        budget = 4 + 2 * (time.perf_counter() - began)

        X, y = orders({N_ROWS})
        began = time.perf_counter()
        model = BudgetRegressor(budget, random_state=0).fit(X, y)
        print(budget, time.perf_counter() - began, model.score(X[:2000], y[:2000]))
        """
    )
    budget, seconds, score = map(float, output(process))
    assert budget / 2 < seconds <= deadline(budget)
    assert score > 0  # better than the mean; by how much depends on the machine


@pytest.mark.parametrize(("estimator", "n_jobs"), [(BudgetClassifier, 1), (BudgetRegressor, 2)])
def test_the_built_in_families_spend_the_budget_and_no_more(warm, estimator, n_jobs):
    X, y = orders(N_ROWS)
    if estimator is BudgetClassifier:
        y = np.where(y > np.median(y), "dear", "cheap")
    warm(n_jobs)
    model = estimator(6, n_jobs=n_jobs, random_state=0)
    assert 3 < seconds_to_fit(model, X, y) <= deadline(6)
    chance = 0.5 if estimator is BudgetClassifier else 0
    assert model.score(X[:2000], y[:2000]) > chance + 0.05


@pytest.mark.parametrize(
    ("trouble", "status"), [("sleep", "timeout"), ("spin", "timeout"), ("crash", "failed")]
)
def test_a_family_that_hangs_or_crashes_is_lost_alone(warm, tmp_path, trouble, status):
    models = {"ridge": (Ridge(), {}), "unruly": (Unruly(tmp_path, trouble), {})}
    warm(1)
    model = BudgetRegressor(3, models=models, cv=2, random_state=0)
    assert seconds_to_fit(model, NUMBERS, SUMS) <= deadline(3)
    assert model.history_["status"][model.history_["family"] == "unruly"][0] == status
    assert model.score(NUMBERS, SUMS) > 0.99
    assert eventually(lambda: all(is_gone(int(pid)) for pid in os.listdir(tmp_path)))


def test_a_blend_in_which_nothing_finishes_is_refused_on_time(tmp_path):
    model = BudgetRegressor(1, models={"unruly": (Unruly(tmp_path, "spin"), {})}, random_state=0)
    began = time.perf_counter()
    with pytest.raises(BudgetTooSmallError):
        model.fit(NUMBERS, SUMS)
    assert time.perf_counter() - began <= deadline(1)
