"""The blend on real workers and on a cluster, where fits may hang or crash."""

import os
import time

import numpy as np
import pytest
from distributed import Client
from joblib import parallel_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge

from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget.exceptions import BudgetTooSmallError

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).normal(size=(400, 3))
Y = X.sum(axis=1)
RIDGE = {"ridge": (Ridge(), {"alpha": [0.1, 1.0]})}


class Unruly(RegressorMixin, BaseEstimator):
    def __init__(self, crashes=False):
        self.crashes = crashes

    def fit(self, X, y):
        if self.crashes:
            os._exit(3)
        time.sleep(600)


def test_a_family_that_hangs_and_one_that_crashes_do_not_keep_the_others_from_a_model():
    models = {"crash": (Unruly(True), {})} | RIDGE | {"hang": (Unruly(), {})}
    with pytest.warns(FitFailedWarning, match="crash: Its process died"):
        model = BudgetRegressor(12, models=models, cv=2, n_jobs=2, random_state=0).fit(X, Y)
    assert set(model.history_["status"][model.history_["family"] == "hang"]) == {"timeout"}
    assert model.score(X, Y) > 0.99


def test_a_budget_in_which_nothing_ends_is_refused_with_advice():
    with pytest.raises(BudgetTooSmallError, match="Try budget=10"):
        BudgetRegressor(1, models={"hang": (Unruly(), {})}).fit(X, Y)


def test_a_long_table_is_sampled_first_and_then_given_more_rows():
    rows = np.random.default_rng(0).normal(size=(300_000, 10))
    model = BudgetRegressor(30, models={"ridge": (Ridge(), {})}, random_state=0)
    first, *_, last = model.fit(rows, rows.sum(axis=1)).history_["n_samples"]
    assert first <= 100_000 < 250_000 < last


def test_the_built_in_families_run_on_a_dask_cluster():
    local = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "dashboard_address": None}
    with Client(**local), parallel_config(backend="dask"):
        model = BudgetClassifier(cv=2, random_state=0).fit(X[:200], Y[:200] > 0)
    assert set(model.leaderboard_["status"]) == {"scored"}
    assert model.score(X[200:], Y[200:] > 0) > 0.9
