"""The benchmarks compute what they say, at sizes that take a moment."""

import numpy as np
import pytest

from benchmarks import linear, path, published, shapes, synthetic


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


def test_the_sweep_times_a_peer_that_is_accurate_or_has_lost():
    table = shapes.sweep([(100, 10, "correlated"), (200, 50, "sparse")])
    assert ((table["accurate"] == 1) | (table["peer, ms"] > 2 * table["ours, ms"])).all()


def test_ihs_tracks_least_squares_and_sketch_and_solve_does_not():
    table = published.ihs([6400], seeds=3)
    assert (table["IHS, four rounds"] < 1.5 * table["least squares"]).all()
    assert (table["sketch and solve"] > 2 * table["least squares"]).all()


def test_every_solver_in_the_race_heads_for_the_same_minimum():
    race = published.Race(*synthetic.classification(500, 5, 0.0), limit=0.05)
    for gap in race.gaps().values():
        assert gap.min() < max(gap.iloc[0] / 2, 1e-7) or len(gap) == 1


def test_hashed_clicks_are_predicted_better_than_by_a_constant():
    figures = published.one_fit(*synthetic.clicks(12_000, 2**8), held=2000)
    assert np.isfinite(figures).all()
    assert figures["test log loss"] < figures["of a constant"]
