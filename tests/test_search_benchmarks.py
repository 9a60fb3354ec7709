"""The search's benchmarks compute what they say, on inputs small enough to check by hand."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from benchmarks import (
    blend,
    hindsight,
    live,
    punctuality,
    replay,
    replay_tables,
    theory,
    tpe,
    untuned,
)
from benchmarks.tasks import Task
from sklearn_budget.exceptions import BudgetTooSmallError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")

# The target is always 3, so a constant's error is its distance from 3.
TASK = Task(
    lambda: (np.zeros((200, 1)), np.full(200, 3.0)),
    DummyRegressor(strategy="constant"),
    {"constant": [0.0, 1.0, 2.5, 5.0]},
    "neg_mean_absolute_error",
)


def test_replay_measures_regret_in_points_against_the_whole_budget(monkeypatch):
    """Time is linear in the rows, and the better learner gains 2 points from each doubling."""
    table = pd.DataFrame(
        [
            (2, learner, n, n * 1e-3, score, score)
            for n in 2 ** np.arange(4, 17)
            for learner, score in (("poor", 0.1), ("good", 0.5 + 0.02 * np.log2(n)))
        ],
        columns=["openmlid", "learner", "size_train", "traintime", "score_valid", "score_test"],
    )
    monkeypatch.setattr(replay, "SHARES", (0.05,))
    regret = replay.replay(table, [""], n_jobs=1).loc[2, 0.05]
    exact = ["T/K each, winner as fitted", "hindsight with T/2", "hindsight with T/4"]
    assert regret[exact].tolist() == pytest.approx([2, 2, 4], abs=0.01)
    assert regret["uniform, declared costs"] == pytest.approx(2, abs=0.01)
    assert regret.between(0, 5).all()


def test_theory_draws_fits_with_the_risk_of_least_squares():
    d, n, missed = 4, 50, np.pi**4 / 90 - sum(j**-4 for j in range(1, 5))
    risks = [theory.Regression(d, 2.0, seed).fit(d, n)[1] for seed in range(60)]
    assert np.mean(risks) == pytest.approx(missed + (1 + missed) * d / (n - d - 1), rel=0.2)
    one = np.pi**4 / 90 - 1
    assert theory.excess_risk("oracle", 1, 1002, 2.0, 0) == pytest.approx(one + (1 + one) / 1000)


def test_theory_gives_every_strategy_less_risk_for_more_budget():
    risks = theory.table({T: (8, T, 2.0) for T in (1e3, 1e7)}, seeds=1)
    assert (risks.loc[1e7] < risks.loc[1e3]).all()


def test_live_reports_the_winners_score_on_the_test_rows():
    figures = live.measure(TASK, TASK.split(), "ours", 30, 0)
    assert figures["score"] == -0.5
    assert 0 < figures["seconds"] <= 32


def test_hindsight_climbs_from_the_winner_to_the_best_candidate(monkeypatch):
    class Poor:
        best_params_, best_n_samples_ = {"constant": 0.0}, 160

    monkeypatch.setattr(hindsight, "ours", lambda n_jobs: lambda *arguments: Poor)
    assert hindsight.climb(TASK, 400, 0.25) == (-0.5, 160, {"constant": 2.5})


@pytest.mark.parametrize("guess", [60, 10_000])
def test_hindsight_finds_nearly_the_most_rows_that_an_allowance_buys(monkeypatch, guess):
    monkeypatch.setattr(hindsight, "seconds", lambda fit: len(fit.args[0]) / 1000)
    _, rows = hindsight.largest_fit(
        DummyRegressor, np.zeros((10_000, 1)), np.zeros(10_000), guess, 1
    )
    assert 750 <= rows <= 1000


def test_punctuality_counts_models_and_the_time_to_spare(monkeypatch, capsys):
    budgets = []

    class Instant(punctuality.CoarseGridSearchCV):
        def fit(self, X, y):
            budgets.append(self.budget)
            if len(budgets) == 2:
                raise ValueError("No fit finished.")
            self.best_estimator_ = self.estimator.fit(X[:100], y[:100])
            assert self.best_estimator_.score(X, y) == pytest.approx(-0.11)
            return self

    monkeypatch.setattr(punctuality, "CoarseGridSearchCV", Instant)
    punctuality.faults(3)
    summary = capsys.readouterr().out.splitlines()[-1]
    assert summary.startswith("3 runs, 2 with a model")
    assert 0.5 < float(summary.split()[-2]) <= 1.05 * min(budgets) + 0.505


def test_punctuality_counts_the_blends_that_are_late_or_refused(monkeypatch, capsys):
    clock, overruns = SimpleNamespace(now=0.0), iter([0.1, 0.75, 0.2, 0.3, 0.4])

    class Scripted(punctuality.BudgetClassifier):
        def fit(self, X, y):
            clock.now += 1.05 * self.budget + next(overruns)
            if len(X) == 100:
                raise BudgetTooSmallError("No fit finished.")
            return self

    monkeypatch.setattr(punctuality, "BudgetClassifier", Scripted)
    monkeypatch.setattr(punctuality, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    punctuality.blends(5, large_rows=100)
    assert capsys.readouterr().out.splitlines()[-5:] == [
        "blends, built-in: 2 runs, 2 with a model, 0 late; least time to spare 0.10 s",
        "blends, faults: 1 runs, 1 with a model, 1 late; least time to spare -0.25 s",
        "blends, cold: 1 runs, 1 with a model, 0 late; least time to spare 0.30 s",
        "blends, large: 1 runs, 0 with a model, 0 late; least time to spare 0.20 s",
        "blends, all: 5 runs, 4 with a model, 1 late; least time to spare -0.25 s",
    ]


def test_a_recording_gives_back_its_own_rows_and_a_replay_improves_on_the_untuned_booster():
    data = replay_tables.Recording("lightgbm-credit_data")
    row = pd.read_csv(replay_tables.RECORDINGS / "lightgbm-credit_data.csv.gz").iloc[0]
    assert data.at(0, row["n_samples"])[[0, 2]] == pytest.approx([row["fit_time"], row["error"]])
    run = replay_tables.play(data, plain_fits=20, seed=0)
    assert run["ratio"] < 1
    assert run["all rows"]


def test_runs_beside_the_untuned_estimator_are_summarised_for_each_budget():
    rows = pd.DataFrame({"budget": ["3 fits", "3 fits", "10 s"], "ratio": [0.25, 1.0, 4.0]}).assign(
        **{"learner": "lightgbm", "table": "ames", "all rows": True, "late": False}
    )
    lines = untuned.summarise(rows).xs("all", level=1)
    assert lines["geometric mean"].to_dict() == pytest.approx({"3 fits": 0.5, "10 s": 4.0})
    assert lines["over target"].to_dict() == {"3 fits": 0, "10 s": 1}


def test_optuna_searches_the_ranges_that_we_do():
    class Ranges:
        def suggest_float(self, name, low, high, log=False):
            return low, high

        suggest_int = suggest_float

    theirs = tpe._suggest(Ranges())
    assert theirs.keys() | {"n_estimators"} == tpe.SPACE.keys()
    for name, ends in theirs.items():
        assert tpe.SPACE[name].support() == pytest.approx(ends)


def test_the_blends_ratios_are_geometric_means_over_the_seeds_in_common():
    runs = [("ours", 20, 0, 1.0), ("ours", 20, 1, 4.0), ("ours", 5, 0, 3.0)]
    runs += [("lightgbm", 20, 0, 2.0), ("lightgbm", 20, 1, 32.0)]
    runs = pd.DataFrame(runs, columns=["side", "budget", "seed", "error"]).assign(table="only")
    found = blend.ratios(runs).loc["only"]
    assert found["ours 20 s / lightgbm"] == pytest.approx(1 / 4)
    assert found["ours 20 s / ours 5 s"] == pytest.approx(1 / 3)
