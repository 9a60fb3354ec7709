"""With time for one plain fit, a search does no worse than the estimator as it was given."""

import contextlib
import json
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import make_regression
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

from benchmarks.simulation import simulate
from sklearn_budget._engine.defaults import own_values
from sklearn_budget._search.fitting import pace
from sklearn_budget._search.planning.sizing import extended_time
from tests.search.toys import problem_of

N_ROWS, OWN = 20_000, 4
GRID = {"C": np.logspace(-4, 4, 9)}  # the toy's own value is in the middle


def seconds(n_rows, power=1.0):
    return 0.02 + 10 * (n_rows / N_ROWS) ** power


def search(score, plain_fits, power=1.0, *, declared=False):
    """The trial whose model is returned. `score` takes a candidate and its rows."""

    def world(trial):
        return score(trial.candidate, trial.n_samples), seconds(trial.n_samples, power), 0.0

    cost = (lambda params, n_rows: seconds(n_rows, power)) if declared else None
    problem = problem_of(GRID, plain_fits * seconds(N_ROWS), N_ROWS)
    return simulate(problem, "auto", world, cost, cold=0.05).model


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("power", [1.0, 2.0])
@pytest.mark.parametrize("plain_fits", [1.2, 1.5, 3])
def test_simpler_candidates_that_lead_only_on_samples_do_not_win(plain_fits, power, declared):
    def score(candidate, n_rows):
        return -0.04 * abs(candidate - OWN) - 0.1 - 3 * 2**candidate / n_rows**0.8

    assert max(range(9), key=lambda candidate: score(candidate, N_ROWS)) == OWN
    assert score(OWN - 1, 1000) > score(OWN, 1000)
    model = search(score, plain_fits, power, declared=declared)
    assert (model.candidate, model.n_samples) == (OWN, N_ROWS)


@pytest.mark.parametrize(("lead", "wins"), [(0.002, False), (0.2, True)])
def test_a_rival_wins_only_by_more_than_the_noise_of_the_validation_rows(lead, wins):
    model = search(lambda candidate, n_rows: lead * (candidate != OWN) - 1 - 3 / n_rows**0.5, 3)
    assert (model.candidate != OWN) == wins


@pytest.mark.parametrize("power", [1.0, 1.5, 2.0])
def test_three_timings_give_the_time_of_a_fit_that_grows_as_a_power_of_its_rows(power):
    timings = {n_rows: seconds(n_rows, power) for n_rows in (500, 1000, 2000)}
    assert extended_time(timings, N_ROWS) == pytest.approx(seconds(N_ROWS))
    assert extended_time(timings | {4000: 0.01}, N_ROWS) == np.inf


@pytest.mark.parametrize(("seconds_left", "is_abandoned"), [(70, False), (60, True)])
def test_a_booster_is_abandoned_if_its_pace_would_leave_a_third_of_its_rounds_ungrown(
    monkeypatch, seconds_left, is_abandoned
):
    clock, watch = SimpleNamespace(), pace.Pace()
    monkeypatch.setattr(pace, "time", clock)
    with pytest.raises(pace.TooSlowError) if is_abandoned else contextlib.nullcontext():
        for grown in range(1, 11):  # a second for each round
            clock.perf_counter = lambda now=grown: now
            watch.review(grown, 100, seconds_left - grown)


def test_the_defaults_that_we_take_for_xgboost_are_those_that_it_uses():
    given = XGBRegressor(n_jobs=1)
    values = own_values(make_pipeline(given))
    unset = [name for name, value in given.get_params().items() if value is None]
    ours = {n: v for n in unset if (v := values[f"xgbregressor__{n}"]) is not None}
    booster = given.fit(*make_regression(20, 2, random_state=0)).get_booster()
    learner = json.loads(booster.save_config())["learner"]
    used = learner["gradient_booster"]["tree_train_param"] | learner["objective"]["reg_loss_param"]
    assert ours.pop("n_estimators") == booster.num_boosted_rounds()
    assert ours.pop("grow_policy") == used["grow_policy"]
    assert ours == pytest.approx({name: float(used[name]) for name in ours})
