"""Rows that are dated after the training range."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss, root_mean_squared_error

from sklearn_budget import EarlyStoppedKernelBoost, EarlyStoppedKernelBoostClassifier

DAYS = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400)})
IS_SUNDAY = (DAYS["day"].dt.day_of_week == 6).to_numpy()


def test_a_trend_and_the_days_of_the_week_are_carried_on():
    y = np.arange(400) / 10 + 3 * IS_SUNDAY + np.random.default_rng(0).normal(0, 0.3, 400)
    model = pickle.loads(pickle.dumps(EarlyStoppedKernelBoost().fit(DAYS[:300], y[:300])))
    predicted = model.predict(DAYS)
    assert root_mean_squared_error(y[300:], predicted[300:]) < 1  # the last level would give 6
    assert_allclose(model.predict(DAYS[305:306]), predicted[305])
    assert_allclose(next(model.staged_predict(DAYS, [model.n_iter_])), predicted)


@pytest.mark.filterwarnings("ignore:The residuals are autocorrelated")
def test_intervals_are_wider_where_the_luck_of_the_day_is_unknown():
    rng, frame = np.random.default_rng(0), DAYS[:100].loc[np.repeat(range(100), 8)]
    y = rng.normal(size=100).repeat(8) + rng.normal(0, 0.1, 800)
    model = EarlyStoppedKernelBoost().fit(frame[:560], y[:560])
    low, high = model.predict_interval(frame).T
    assert ((low <= y) & (y <= high))[560:].mean() > 0.7
    assert (high - low)[:560].mean() < (high - low)[560:].mean() / 2


def test_a_classifier_does_not_carry_on_the_luck_of_the_last_day():
    rng, frame = np.random.default_rng(0), DAYS[:80].loc[np.repeat(range(80), 15)]
    luck = np.where(np.arange(80) == 59, 4, rng.normal(size=80)).repeat(15)
    frame = frame.assign(x=rng.normal(size=1200))
    y = rng.random(1200) < expit(luck + 2 * frame["x"].to_numpy())
    model = EarlyStoppedKernelBoostClassifier(random_state=0).fit(frame[:900], y[:900])
    best = log_loss(y[900:], expit(1.7 * frame["x"][900:]))
    assert log_loss(y[900:], model.predict_proba(frame[900:])) < 1.2 * best


def test_the_gap_between_two_dates_is_kept_in_later_rows():
    gaps = np.random.default_rng(0).integers(30, size=400)
    frame = DAYS.assign(end=DAYS["day"] + pd.to_timedelta(gaps, "D"))
    model = EarlyStoppedKernelBoost().fit(frame[:300], gaps[:300])
    assert root_mean_squared_error(gaps[300:], model.predict(frame[300:])) < gaps.std() / 4


@pytest.mark.parametrize("stray", ["1970-01-01", "2091-05-01"])
def test_one_stray_date_does_not_spoil_the_forecasts(stray):
    y = np.arange(400) / 10 + np.random.default_rng(0).normal(0, 0.3, 400)
    frame = DAYS.mask(np.arange(400)[:, None] == 150, pd.Timestamp(stray))
    model = EarlyStoppedKernelBoost().fit(frame[:300], y[:300])
    assert root_mean_squared_error(y[300:], model.predict(frame[300:])) < 1.5
