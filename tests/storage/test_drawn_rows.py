"""Kernel boosting on more of dask's rows than it will fetch, with that limit made small."""

import dask
import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

from sklearn_budget import EarlyStoppedKernelBoost, EarlyStoppedKernelBoostClassifier
from sklearn_budget._kernel import drawn

N = 24_000
RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-2, 2, (N, 3)), RNG.uniform(-2, 2, (3000, 3))
NOISE = RNG.standard_normal(N)
stays = pytest.mark.usefixtures("nothing_fetched")


def truth(rows):
    return np.sin(2 * rows[:, 0]) * rows[:, 1]


def error(model):
    return np.mean((model.predict(NEW) - truth(NEW)) ** 2) ** 0.5


def fitted(model, *arrays):
    cuts = ((9000, 1, 14_999), 7000, 3100)
    blocks = [da.from_array(a, (n, -1)[: a.ndim]) for a, n in zip(arrays, cuts, strict=False)]
    with dask.config.set(scheduler="synchronous"):
        return clone(model).set_params(random_state=0).fit(*blocks)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(drawn, "MOST_FETCHED", 4000)
    monkeypatch.setattr(drawn, "DRAWN_ROWS", (1600, 1600))
    monkeypatch.setattr(drawn, "_USUAL_ROWS", 3000)


@stays
@pytest.mark.parametrize("settings", [{}, {"stopping": "validation"}, {"loss": "huber"}], ids=str)
def test_a_regression_learns_from_every_row(settings):
    y, model = (
        truth(X) + NOISE,
        EarlyStoppedKernelBoost("rbf", gamma=0.4, n_components=150, **settings),
    )
    found = fitted(model, X, y)
    assert error(found) < 1.15 * error(clone(found).fit(X, y))
    assert error(found) < 0.5 * error(clone(found).fit(X[:1600], y[:1600]))
    assert found.n_samples_fit_ == pytest.approx(N, rel=0.1)
    low, high = found.predict_interval(X).T
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.9, abs=0.025)


@stays
@pytest.mark.parametrize("edges", [[0], [-1, 1, 4.6]], ids=["two", "with a rare class"])
def test_a_classifier_learns_from_every_row_and_knows_every_class(edges):
    labels = np.array(list("abcd"))[np.digitize(truth(X) + NOISE, edges)]
    found = fitted(EarlyStoppedKernelBoostClassifier(n_components=60), X, labels)
    expected = clone(found).fit(X, labels).predict_proba(X)
    assert list(found.classes_) == sorted(set(labels))
    assert log_loss(labels, found.predict_proba(X)) < log_loss(labels, expected) + 0.003


@stays
def test_weights_count_and_rows_without_any_are_ignored():
    weights = np.arange(N) % 3 * 1.0
    y = np.choose(np.arange(N) % 3, [1e30, truth(X) + 2, truth(X) - 1]) + NOISE / 3
    found = fitted(EarlyStoppedKernelBoost(n_components=80), X, y, weights)
    assert abs(np.mean(found.predict(NEW) - truth(NEW))) < 0.05  # Unweighted, it would be 0.5.


@stays
def test_a_mistake_in_y_is_left_out_though_the_sample_would_miss_it():
    y = np.where(np.arange(N) == 17_123, 1e9, truth(X) + NOISE)
    with pytest.warns(UserWarning, match=r"y is 1e\+09 in row 17123"):
        assert error(fitted(EarlyStoppedKernelBoost(n_components=80), X, y)) < 0.1


@stays
def test_every_cell_of_a_table_of_few_values_is_learned():
    cell, means = np.arange(N) % 40, np.random.default_rng(1).standard_normal(40)
    cells = np.column_stack([cell % 2, cell // 2 % 4, cell // 8]) * 1.0
    found = fitted(EarlyStoppedKernelBoost(), cells, means[cell] + NOISE / 3)
    assert np.abs(found.predict(cells[:40]) - means).max() < 0.06


@stays
def test_a_frequent_row_is_both_trained_and_validated_on():
    is_blank = np.arange(N) < 0.3 * N
    rows, labels = np.where(is_blank[:, None], 0, X), ~is_blank & (truth(X) + NOISE / 3 > 0)
    found = fitted(EarlyStoppedKernelBoostClassifier("rbf", gamma=1, n_components=60), rows, labels)
    assert found.score(NEW, truth(NEW) > 0) > 0.85


@stays
@pytest.mark.filterwarnings("ignore:y is")
def test_rare_large_targets_count_towards_the_mean_though_the_sample_misses_most():
    y = 1e6 * (np.arange(N) % 1000 == 0)
    found = fitted(EarlyStoppedKernelBoost("rbf", gamma=2, n_components=60), X, y)
    assert found.predict(X).mean() == pytest.approx(y.mean(), rel=0.03)


@pytest.mark.parametrize("distinct", [30, 600])
def test_a_table_of_copies_gives_the_model_that_it_gives_in_memory(distinct):
    rows = np.arange(N) % distinct
    found = fitted(EarlyStoppedKernelBoost(), X[rows], (y := truth(X) + NOISE)[rows])
    assert found.n_samples_fit_ == distinct
    assert error(found) == pytest.approx(error(clone(found).fit(X[rows], y[rows])), rel=0.02)


def test_copies_that_lie_far_apart_do_not_make_noise_look_like_signal():
    rows = np.arange(N) % 1500
    found = fitted(EarlyStoppedKernelBoost(n_components=300), X[rows], NOISE[rows])
    assert found.predict(NEW).std() < 0.1
