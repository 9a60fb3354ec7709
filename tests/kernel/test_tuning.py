"""The tuning loop finds what a plain kernel misses, by gradients that are right."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import TimeSeriesSplit

from sklearn_budget import EarlyStoppedKernelBoost as Regressor
from sklearn_budget import EarlyStoppedKernelBoostClassifier as Classifier
from sklearn_budget._kernel.kernels import Kernel
from sklearn_budget._kernel.sample import Observed, make_sample
from sklearn_budget._kernel.tuning.validator import MetricValidator
from tests.kernel.reference import labels, table


def validator_and_parameters(case):
    X, y = table(150)
    Y = np.eye(3)[labels(y, 3)] if case == "classes" else np.column_stack([y, X[:, 2]])
    target = labels(y, 3)[:, None] * 1.0 if case == "classes" else Y
    splits = list(TimeSeriesSplit(3).split(X)) if case == "splits" else []
    data = Observed(X, target, np.ones(150), 1 + X[:, 0] ** 2, splits, {}, case == "classes")
    sample = make_sample(data, reorder=True, merge_near=False, heed_ids=False)
    validator = MetricValidator(Kernel("rbf", 1, 3, 1, 1), sample, Y[sample.rows], flexible=True)
    rng, start = np.random.default_rng(0), validator.space.start()
    parameters = start | {"ridge": np.log([0.05]), "nu": np.log([0.7])}
    return validator, {k: v + 0.1 * rng.standard_normal(v.shape) for k, v in parameters.items()}


@pytest.mark.parametrize("case", ["numbers", "classes", "splits"])
def test_the_gradient_is_that_of_the_validation_loss(case):
    validator, parameters = validator_and_parameters(case)
    batch, rng = validator.pool.whole(150), np.random.default_rng(1)

    def nats(at):
        return validator.score(batch, validator.on(at, batch, 40).fit(np.exp(at["ridge"][0]))).nats

    gradient = validator.gradient(parameters, batch, 40)
    assert set(gradient) == set(parameters) - {"details"}
    for name, slopes in gradient.items():
        step = 1e-4 * rng.standard_normal(slopes.shape)
        up, down = (nats(parameters | {name: parameters[name] + s * step}) for s in (1, -1))
        # The calibration of classes is taken as exact, though a small ridge stops it short.
        tolerance = 0.05 if case == "classes" else 1e-3
        assert (up - down) / 2 == pytest.approx(np.sum(slopes * step), rel=tolerance), name


def test_the_stored_transform_gives_the_points_that_were_tuned():
    validator, parameters = validator_and_parameters("classes")
    pool, sample = validator.pool, validator.sample
    kernel = Kernel.restore(validator.kernel(parameters).state())
    found = kernel.points(sample.X[sample.rows[pool.places]], pool.folds)
    assert_allclose(found, validator.space.points(parameters, np.arange(len(pool))), atol=1e-12)


TARGETS = {
    "a jump": lambda X: (X[:, 0] > 0.3) * 2.0 + X[:, 1],
    "a skewed column": lambda X: np.sin(np.log(X[:, 5]) / 2),
    "a slanted direction": lambda X: np.sin(X[:, :5].sum(axis=1)),
    "a different effect each day": lambda X: np.sin(1e3 * X[:, 6] ** 2) * (2 + np.tanh(X[:, 0])),
}


@pytest.mark.parametrize("name", TARGETS)
def test_auto_finds_what_the_rbf_kernel_with_column_scales_misses(name):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3500, 7))
    X[:, 5], X[:, 6] = np.exp(4 * X[:, 5]), rng.integers(80, size=3500)
    truth = TARGETS[name](X)
    y = truth[:2500] + 0.2 * rng.standard_normal(2500)
    models = (Regressor(kernel, random_state=0).fit(X[:2500], y) for kernel in ("auto", "rbf"))
    auto, rbf = (np.mean((model.predict(X[2500:]) - truth[2500:]) ** 2) for model in models)
    assert auto < 0.6 * rbf


def test_the_kernel_is_as_smooth_as_the_target():
    X, y = table(300, noise=0)
    smooth = Regressor().fit(X, y)
    walk = np.cumsum(np.random.default_rng(0).standard_normal(300))
    rough = Regressor().fit(X[:, :1], walk[X[:, 0].argsort().argsort()])
    assert rough.kernel_ == "hyperbolic"
    assert rough.nu_ < 1 < smooth.nu_


@pytest.mark.parametrize("gamma", [0.3, "scale"])
def test_a_given_gamma_without_a_name_is_the_rbf_kernel(gamma):
    X, y = table(80)
    unnamed, named = Regressor(gamma=gamma).fit(X, y), Regressor("rbf", gamma=gamma).fit(X, y)
    assert unnamed.kernel_ == "rbf"
    assert_allclose(unnamed.predict(X), named.predict(X))


def test_an_adaptive_rbf_kernel_is_the_formula_of_its_attributes():
    X, y = table(80)
    X = np.tanh(X)  # so that no tail is compressed
    model = Regressor("rbf").fit(X, y)
    squares = np.square((X[:, None] - model.landmarks_) * model.feature_scales_).sum(axis=2)
    expected = np.exp(-model.gamma_ * squares) @ model.dual_coef_ + model.intercept_
    assert_allclose(model.predict(X), expected[:, 0], atol=1e-6)


@pytest.mark.parametrize("kernel", ["auto", "linear"])
def test_importances_are_the_shares_of_an_additive_targets_variance(kernel):
    X = np.random.default_rng(0).standard_normal((400, 3)) * [1, 100, 1]
    model = Regressor(kernel).fit(X, X @ [2, 0.01, 0])
    assert_allclose(model.feature_importances_, [0.8, 0.2, 0], atol=0.05)


def test_importances_are_for_classes_too_but_not_for_a_precomputed_kernel():
    X, y = table(300)
    assert Classifier().fit(X, labels(y, 3)).feature_importances_.argsort().tolist() == [2, 1, 0]
    assert not hasattr(Regressor("precomputed").fit(X @ X.T, y), "feature_importances_")
