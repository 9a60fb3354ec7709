"""The estimators are functional gradient descent, however they get there."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from sklearn_budget import EarlyStoppedKernelBoost as Regressor
from sklearn_budget import EarlyStoppedKernelBoostClassifier as Classifier
from tests.kernel.reference import SLOPES, curve, labels, noisy_curve, plain_iterates, table

X, y = table(80)
K = rbf_kernel(X, gamma=0.5)
PLAIN = {"gamma": 0.5, "stopping": None, "fit_intercept": False, "learning_rate": 0.9}
CLASSES = [
    ("log_loss", 2, "log_loss", lambda f: expit(np.concatenate([-f, f], axis=-1))),
    ("log_loss", 3, "softmax", lambda f: softmax(f, axis=-1)),
    ("exponential", 2, "exponential", lambda f: expit(np.concatenate([-2 * f, 2 * f], axis=-1))),
    ("exponential", 3, "multiclass_exponential", lambda f: softmax(f, axis=-1)),
]


def running_mean(iterates):
    return np.cumsum(iterates, axis=0) / np.arange(1, len(iterates) + 1)[:, None, None]


@pytest.mark.parametrize("average", [False, True])
def test_the_spectral_shortcut_equals_the_plain_iteration(average):
    Y, weights = np.column_stack([y, 100 * X[:, 2]]), np.arange(80) % 3 + 0.5
    model = Regressor(**PLAIN, max_iter=700, average=average).fit(X, Y, sample_weight=weights)
    plain = plain_iterates(K, Y, SLOPES["squared_error"], 0.9, 700, 2, weights)
    plain = running_mean(plain) if average else plain
    assert model.n_iter_ == 700
    assert_allclose([*model.staged_predict(X)], plain, atol=1e-7)
    assert_allclose(model.predict(X), plain[-1], atol=1e-7)


def test_a_large_model_is_stored_small_and_still_has_every_iterate():
    X, y = table(900, d=8)
    model = Regressor(**PLAIN, max_iter=50).fit(X, y)
    plain = plain_iterates(rbf_kernel(X, gamma=0.5), y[:, None], SLOPES["squared_error"], 0.9, 2000)
    assert_allclose([*model.staged_predict(X, range(1, 2001))], plain[:, :, 0], atol=1e-7)
    assert sum(np.size(part) for part in model._path.values()) < 900**2 / 2


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize(("loss", "k", "slope", "link"), CLASSES)
def test_a_classifier_follows_the_plain_iteration(loss, k, slope, link, average):
    classes = labels(y, k)
    model = Classifier(**PLAIN, loss=loss, max_iter=3000, average=average).fit(X, classes)
    plain = plain_iterates(K, classes, SLOPES[slope], 0.9, 3000, 1 if k == 2 else k)
    plain = link(running_mean(plain) if average else plain)
    stages = np.array([*model.staged_predict_proba(X, range(1, 3001))])
    assert_allclose(stages[:64], plain[:64], atol=1e-9)
    # Long strides stand in for the later steps.
    assert np.abs(stages - plain).mean(axis=(1, 2)).max() < 0.015
    assert_allclose(stages, plain, atol=0.08)
    assert_allclose(model.predict_proba(X), stages[-1], atol=1e-9)


def test_a_million_steps_take_hundreds_of_passes(monkeypatch):
    from sklearn_budget._kernel.tiles import Tiles

    passes, sweep = [], Tiles.sweep
    monkeypatch.setattr(Tiles, "sweep", lambda *a: passes.append(1) or sweep(*a))
    assert Classifier(**PLAIN, max_iter=10**6).fit(X, y > 0).n_iter_ == 10**6
    assert 64 < len(passes) < 300


def test_the_last_stage_is_the_model():
    model = Classifier().fit(X, np.array(["low", "middle", "high"])[labels(y, 3)])
    *_, last = model.staged_predict(X)
    assert last.tolist() == model.predict(X).tolist()
    with pytest.raises(ValueError, match="stopping=None and a larger max_iter"):
        model.staged_predict(X, [10**15])


def test_huber_loss_resists_outliers():
    X, y = noisy_curve(400, noise=0.1)
    y[::12] += 50
    errors = {
        loss: np.mean((Regressor(loss=loss).fit(X, y).predict(X) - curve(X)) ** 2)
        for loss in ("huber", "squared_error")
    }
    assert errors["huber"] < 0.003
    assert errors["squared_error"] > 5


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
def test_probabilities_are_near_the_true_ones(loss):
    X, _ = noisy_curve(3000)
    truth = expit(2 * curve(X))
    model = Classifier(loss=loss, random_state=0)
    model.fit(X, np.random.default_rng(1).random(3000) < truth)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.03


def test_balanced_class_weights_move_the_boundary_to_the_middle():
    rng = np.random.default_rng(0)
    classes = np.arange(1200) < 120
    X = rng.standard_normal((1200, 1)) + 2 * classes[:, None]
    # The two densities meet at 1, where the classes' shares alone set the odds.
    plain, balanced = (Classifier(class_weight=w).fit(X, classes) for w in (None, "balanced"))
    assert plain.predict_proba([[1.0]])[0, 1] == pytest.approx(0.1, abs=0.06)
    assert balanced.predict_proba([[1.0]])[0, 1] == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_reaching_max_iter_before_the_stop_is_not_silent(kind):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert kind(max_iter=2).fit(X, labels(y, 2)).n_iter_ == 2
