"""`predict_interval` covers what it says, and follows the noise."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression

from sklearn_budget import BudgetRegressor
from sklearn_budget.losses import Quantile

pytestmark = pytest.mark.usefixtures("on_threads")

LINE = {"models": {"line": (LinearRegression(), {})}, "cv": 4, "random_state": 0}


def uneven(n, seed=0):
    """The noise depends on a level and on a number, neither of which moves the mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 20))).add_prefix("x")
    X["shop"] = rng.choice(list("abcd"), n)
    noise = np.exp(X["x7"]) * np.where(X["shop"] == "c", 3, 1)
    return X, 5 * X["x0"] + noise * rng.normal(size=n), noise


def covered(bounds, y):
    return np.asarray((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


@pytest.mark.parametrize("loss", ["auto", Quantile(0.9)], ids=str)
def test_an_interval_covers_quiet_and_noisy_rows_alike(loss):
    (X, y, _), (X_new, y_new, noise) = uneven(3000), uneven(10_000, 1)
    model = BudgetRegressor(loss=loss, **LINE).fit(X, y)
    for coverage in (0.5, 0.8, 0.95):
        is_in = covered(bounds := model.predict_interval(X_new, coverage), y_new)
        assert is_in.mean() == pytest.approx(coverage, abs=0.025)
    assert min(is_in[noise < 0.6].mean(), is_in[noise > 3].mean()) > 0.9
    assert np.corrcoef(np.diff(bounds)[:, 0], noise)[0, 1] > 0.9
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_interval(X_new, 0.95), bounds)
    source = pl.from_pandas(X_new).lazy()
    assert_allclose(model.predict_interval(source, 0.95), bounds)


def test_copies_and_weights_leave_the_coverage_right():
    (X, y, _), (X_new, y_new, _) = uneven(2000), uneven(10_000, 1)
    rows, is_c = np.tile(np.arange(2000), 3), (X_new["shop"] == "c").to_numpy()
    weights = np.where(X["shop"] == "c", 10.0, 1)[rows]
    model = BudgetRegressor(**LINE).fit(X.iloc[rows], y.iloc[rows], weights)
    is_in = covered(model.predict_interval(X_new, 0.8), y_new)
    assert np.average(is_in, weights=1 + 9 * is_c) == pytest.approx(0.8, abs=0.04)


def test_a_skewed_y_gets_even_tails_and_no_negative_end():
    rng = np.random.default_rng(0)
    X = sparse.csr_matrix(rng.uniform(0, 1, (12_000, 1)))
    y = (1 + 20 * X.toarray()[:, 0]) * rng.lognormal(0, 1, 12_000)
    low, high = BudgetRegressor(**LINE).fit(X[:3000], y[:3000]).predict_interval(X[3000:], 0.8).T
    assert_allclose([np.mean(y[3000:] < low), np.mean(y[3000:] > high)], 0.1, atol=0.02)
    assert low.min() >= 0


def test_an_interval_of_a_y_that_is_mostly_zero_starts_at_exactly_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = np.exp(0.6 * X[:, 0]) * rng.gamma(2, 0.5, 2000) * (rng.random(2000) < 0.2)
    assert not BudgetRegressor(**LINE).fit(X, y).predict_interval(X, 0.8)[:, 0].any()


def test_an_interval_of_counts_grows_with_their_exposure():
    rng = np.random.default_rng(0)
    X, offset = rng.uniform(1, 3, (9000, 1)), rng.uniform(2, 7, 9000)
    y = rng.poisson(X[:, 0] * np.exp(offset))
    model = BudgetRegressor(**LINE).fit(X[:3000], y[:3000], offset=offset[:3000])
    is_in = covered(model.predict_interval(X[3000:], 0.8, offset[3000:]), y[3000:])
    for rows in (offset[3000:] < 3, offset[3000:] > 6):
        assert is_in[rows].mean() == pytest.approx(0.8, abs=0.07)


def test_later_rows_get_the_wider_intervals_and_quantiles_that_they_need():
    rng = np.random.default_rng(0)
    days = np.repeat(np.arange(300), 8)
    X = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    y = rng.normal(0, 3, 300)[days] + rng.normal(size=2400)  # each day has its own luck
    model = BudgetRegressor(3, loss=Quantile(0.9), models=["forest"], cv=2, random_state=0)
    model.fit(X[:1600], y[:1600])
    assert covered(model.predict_interval(X[1600:], 0.8), y[1600:]).mean() > 0.7
    assert np.mean(y[1600:] < model.predict(X[1600:])) > 0.8


def test_a_coverage_that_cannot_be_promised_is_named():
    X, y, _ = uneven(60)
    model = BudgetRegressor(**LINE).fit(X, y)
    with pytest.raises(ValueError, match=r"below 1, such as 0\.9"):
        model.predict_interval(X, 90)
    with pytest.warns(UserWarning, match=r"Only 60 rows.*96\.7%"):
        model.predict_interval(X, 0.99)
    old = pickle.loads(
        (Path(__file__).parents[1] / "fixtures/budget_regressor_v2.pkl").read_bytes()
    )
    with pytest.raises(ValueError, match="earlier release"):
        old.predict_interval(X)
