"""A blend is judged on rows that are as new as those that it will be asked about."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget._blend.splits import dealt_splits
from sklearn_budget.exceptions import PartialRefitWarning

QUICK = {"models": ["linear", "forest"], "cv": 3, "random_state": 0}


@pytest.fixture(autouse=True, scope="module")
def on_threads():
    with parallel_config(backend="threading"):
        yield


def noisy(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    X["shop"], X["units"] = rng.choice(list("pqr"), n), rng.integers(60, size=n)
    return X, rng.random(n) < expit(2 * X["a"].to_numpy())


X, LABELS = noisy(280, seed=2)
NEW, NEW_LABELS = noisy(2000, seed=1)


@pytest.fixture(scope="module")
def plain(on_threads):
    return BudgetClassifier(**QUICK).fit(X, LABELS)


@pytest.mark.parametrize("is_numbered", [False, True])
def test_repeating_a_table_changes_neither_its_score_nor_its_new_rows(plain, is_numbered):
    rows = np.repeat(np.arange(280), 5)
    repeated = X.iloc[rows].assign(**{"row": np.arange(1400)} if is_numbered else {})
    model = BudgetClassifier(**QUICK).fit(repeated, LABELS[rows])
    assert model.best_score_ == pytest.approx(plain.best_score_, abs=0.005)
    assert_allclose(model.predict_proba(NEW), plain.predict_proba(NEW), atol=0.05)
    assert model.column_types_ == plain.column_types_ | ({"row": "ignored"} if is_numbered else {})


def test_a_row_that_was_seen_is_remembered_and_a_new_one_is_not_harmed(plain, tmp_path):
    rng = np.random.default_rng(0)
    rows, notes = rng.integers(280, size=900), [f"note {k} of {k % 7}" for k in range(2000)]
    frame = X.assign(note=notes[:280])
    model = BudgetClassifier(scoring="neg_brier_score", **QUICK).fit(frame.iloc[rows], LABELS[rows])
    model, seen = pickle.loads(pickle.dumps(model)), np.unique(rows)[::-3]
    frame.iloc[seen].to_json(tmp_path / "rows.json")
    assert log_loss(LABELS[seen], model.predict_proba(pd.read_json(tmp_path / "rows.json"))) < 0.05
    ours = log_loss(NEW_LABELS, model.predict_proba(NEW.assign(note=notes)))
    assert ours < 1.1 * log_loss(NEW_LABELS, plain.predict_proba(NEW))
    assert -model.best_score_ > 0.1  # the true probabilities have a Brier score of 0.15
    assert "knowing the copies" in model.report()


def test_the_users_own_model_is_never_judged_on_a_copy():
    rng = np.random.default_rng(0)
    rows, y = np.tile(rng.normal(size=(200, 2)), (3, 1)), np.tile(rng.normal(size=200), 3)
    model = BudgetRegressor(models={"nearest": (KNeighborsRegressor(1), {})}, random_state=0)
    assert model.fit(rows, y).leaderboard_["score"][0] < -1.5  # twice the variance


def days(n_days, n_shops=1):
    dates = pd.date_range("2020-01-01", periods=n_days)
    return pd.DataFrame({"day": dates.repeat(n_shops), "shop": np.tile(range(n_shops), n_days)})


@pytest.mark.parametrize("options", [{}, {"cv": TimeSeriesSplit(3)}, {"ensemble": False}], ids=str)
def test_a_trend_in_time_is_carried_on(options):
    frame, rng = days(400), np.random.default_rng(0)
    y = np.arange(400) / 10 + 3 * (frame["day"].dt.day_of_week == 6) + rng.normal(0, 0.3, 400)
    model = BudgetRegressor(**QUICK | options).fit(frame[:290], y[:290])
    # A model that stays at the last level has an error of 6.
    assert root_mean_squared_error(y[290:], model.predict(frame[290:])) < 1.2
    assert "of the latest rows" in model.report()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(frame), model.predict(frame))


def test_a_falling_count_stops_at_zero_and_a_rising_one_stops_too():
    frame, counts = days(280), np.random.default_rng(0).poisson(np.linspace(60, 5, 280))
    far = pd.DataFrame({"day": pd.to_datetime(["2022-01-01", "2203-01-01"])})
    assert 0 <= BudgetRegressor(**QUICK).fit(frame, counts).predict(far).max() < 5
    assert BudgetRegressor(**QUICK).fit(frame, counts[::-1]).predict(far).max() < 150


def test_the_luck_of_the_last_day_is_kept_for_that_day_and_not_for_later_ones():
    frame, rng = days(58, n_shops=6), np.random.default_rng(0)
    luck = np.append(rng.normal(size=47), [3, *rng.normal(size=10)])
    y = luck.repeat(6) + frame["shop"] + rng.normal(0, 0.1, len(frame))
    model = BudgetRegressor(**QUICK).fit(frame[:288], y[:288])
    found = model.predict(frame) - frame["shop"]
    assert found[282:288].mean() > 2
    assert abs(found[288:].mean()) < 1


@pytest.mark.parametrize("family", ["linear", "forest", "boosting"])
def test_a_straight_effect_goes_on_past_the_range_and_a_rare_flag_does_not(family):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.uniform(0, 10, (280, 2)), np.arange(280) < 3])
    y = 3 * rows[:, 0] + rows[:, 1] + rng.normal(0, 0.3, 280)
    model = BudgetRegressor(**QUICK | {"models": [family]}).fit(rows, y)
    far, flagged, usual = model.predict([[15, 5, 0], [5, 5, 50], [5, 5, 1]])
    assert far == pytest.approx(50, abs=0.7 if family == "linear" else 4)
    assert flagged == usual


def test_a_step_near_the_edge_is_not_taken_for_a_trend():
    rng = np.random.default_rng(0)
    rows = rng.uniform(0, 10, (280, 2))
    model = BudgetRegressor(**QUICK).fit(rows, 5 * (rows[:, 0] > 8.5) + rng.normal(0, 0.3, 280))
    assert model.predict([[20, 5]]) == pytest.approx(5, abs=0.7)


def test_a_mistyped_target_is_named_and_not_learned():
    y = 14 + X["a"].to_numpy()
    y[17] = 99999
    with pytest.warns(UserWarning, match="y is 99999 in row 17 .*left out"):
        model = BudgetRegressor(scoring="r2", **QUICK).fit(X.assign(a=X["a"].round()), y)
    assert (
        root_mean_squared_error(14 + NEW["a"], model.predict(NEW.assign(a=NEW["a"].round()))) < 0.35
    )
    assert model.best_score_ > 0.85


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_the_unit_of_y_does_not_matter(unit):
    y = (X["a"] + X["b"] ** 2).to_numpy()
    usual, scaled = (BudgetRegressor(**QUICK).fit(X, y * u) for u in (1, unit))
    assert_allclose(scaled.predict(NEW[:50]) / unit, usual.predict(NEW[:50]), atol=0.1)
    members = [member.predict(X) for member in scaled.estimators_]
    assert_allclose(scaled.weights_ @ members, scaled.predict(X))


@pytest.mark.parametrize("ensemble", [True, False])
def test_a_blend_is_never_worse_than_a_constant(ensemble):
    y, models = np.random.default_rng(0).normal(size=280), {"nearest": (KNeighborsRegressor(1), {})}
    model = BudgetRegressor(models=models, ensemble=ensemble, random_state=0).fit(X, y)
    assert -model.best_score_ <= y.var()
    assert model.predict(NEW).std() < 0.2
    assert "constant" in model.report()


class DivergesOnAllRows(LinearRegression):
    def fit(self, X, y):
        return super().fit(X, y * (10 if len(y) == 280 else 1))


@pytest.mark.parametrize("ensemble", [True, False])
def test_a_final_fit_that_diverges_is_left_out(ensemble):
    models, y = {"line": (DivergesOnAllRows(), {})}, X["a"] + X["b"] + LABELS
    with pytest.warns((FitFailedWarning, PartialRefitWarning)) as caught:
        model = BudgetRegressor(models=models, ensemble=ensemble, random_state=0).fit(X, y)
    assert "worse on some of them" in str(caught[0].message)
    assert model.score(NEW, NEW["a"] + NEW["b"] + NEW_LABELS) > 0.9


@pytest.mark.parametrize("groups", [None, np.arange(1000) // 5], ids=["rows", "groups"])
@pytest.mark.parametrize("seed", range(3))
def test_the_first_split_holds_out_a_rare_class(groups, seed):
    y = (np.arange(1000) % 500 == 0).astype(int)
    splits = dealt_splits(None, y, groups, None, seed, is_classification=True)
    assert y[splits.side(splits.order[0], False)].any()
    assert sum(splits.test_sizes) == 1000
