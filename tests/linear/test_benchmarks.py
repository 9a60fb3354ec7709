"""The benchmarks compute what they say, at sizes that take a moment."""

import itertools
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from benchmarks import linear, path, paths, published, shapes, synthetic


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark forks, to stop a slow peer")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", ["ridge-1000", "logistic-1000", "poisson"])
def test_the_benchmark_compares_at_equal_accuracy(name):
    row = linear.ROWS[name]
    result = linear.measure(row, quick=True)
    assert max(result.ours.error, result.peer.error) <= row.family.accuracy
    assert linear.line(name, result).count("|") == linear.HEADER.split("\n")[0].count("|")


def test_a_hundred_alphas_give_the_peers_choice():
    alphas = path.hundred_alphas((500, 20), quick=True)["alpha"]
    assert alphas["ours"] == alphas["RidgeCV"]


def test_the_exact_ratings_path_beats_the_mean_and_the_sketch():
    errors = {k: v[1].min() for k, v in path.ratings_path(*synthetic.ratings(6000, 150)).items()}
    assert errors["exact"] < min(errors["sketch"], 0.98 * errors["the mean"])


@pytest.mark.parametrize(("peer_seconds", "accurate"), [(1, [1, 1]), (3, [0, 0])])
def test_the_sweep_tightens_a_peer_until_it_is_accurate_or_has_lost(
    monkeypatch, peer_seconds, accurate
):
    def declared_seconds(model, X, y):
        model.fit(X, y)
        return 1 if type(model).__module__.startswith("sklearn_budget") else peer_seconds

    monkeypatch.setattr(shapes, "_seconds", declared_seconds)
    assert shapes.sweep([(200, 50, "sparse")])["accurate"].tolist() == accurate


def test_ihs_tracks_least_squares_and_sketch_and_solve_does_not():
    table = published.ihs([6400], seeds=3)
    assert (table["IHS, four rounds"] < 1.5 * table["least squares"]).all()
    assert (table["sketch and solve"] > 2 * table["least squares"]).all()


def test_every_solver_in_the_race_reaches_the_same_minimum(monkeypatch):
    # This clock ticks once a step, so the limit is a number of steps.
    monkeypatch.setattr(published, "time", SimpleNamespace(perf_counter=itertools.count().__next__))
    X, y = synthetic.classification(500, 5, 0.0)
    exact = LogisticRegression(solver="newton-cholesky", tol=1e-12, fit_intercept=False).fit(X, y)
    least = log_loss(y, exact.predict_proba(X), normalize=False) + np.sum(exact.coef_**2) / 2
    race = published.Race(X, y, limit=300)
    assert race.least == pytest.approx(least, rel=1e-9)
    gaps = race.gaps().values()
    assert [gap.min() < 1e-7 < gap.max() for gap in gaps] == [True] * 6


def test_hashed_clicks_are_predicted_better_than_by_a_constant():
    figures = published.one_fit(*synthetic.clicks(12_000, 2**8), held=2000)
    assert np.isfinite(figures).all()
    assert figures["test log loss"] < figures["of a constant"]


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark forks, to stop a slow peer")
def test_a_peer_that_is_stopped_on_the_clicks_has_no_time():
    table = published.beside_peers(*synthetic.clicks(2000, 2**8), lead=1e-3)
    assert list(table["seconds"].notna()) == [True, False, False, False, False]
    assert "ours" in table.to_string(float_format="%.4g")


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark forks, to stop a slow peer")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")
@pytest.mark.parametrize(
    ("name", "peer"),
    [("lasso", "cd"), ("logistic-l2", "newton-cholesky"), ("tweedie-l2", "newton-cholesky")],
)
def test_a_path_and_its_peer_reach_the_same_objectives(name, peer):
    result = paths.measure(replace(paths.ROWS[name], solvers=peer, n_alphas=4), quick=True)
    assert abs(result.error) < 1e-10
    assert abs(result.peer.error) < 1e-7
    assert f"`{peer}`" in paths.line(name, result)
