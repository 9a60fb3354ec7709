import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from sklearn_budget import EarlyStoppedKernelBoost as Regressor
from tests.kernel.reference import table


def covered(bounds, y):
    return np.mean((bounds[..., 0] <= y) & (y <= bounds[..., 1]), axis=0)


@pytest.mark.parametrize(
    ("n", "loss"), [(700, "squared_error"), (700, "huber"), (6000, "squared_error")]
)
def test_intervals_cover_as_asked_and_follow_a_noise_that_only_an_idle_column_shows(n, loss):
    X, truth = table(n + 4000, noise=0)
    deviation = np.where(X[:, 2] > 0, 0.6, 0.2)
    y = truth + deviation * np.random.default_rng(1).standard_normal(len(X))
    model = Regressor(loss=loss, random_state=0).fit(X[:n], y[:n])
    for coverage in (0.5, 0.9):
        bounds = model.predict_interval(X[n:], coverage)
        assert covered(bounds, y[n:]) == pytest.approx(coverage, abs=0.035)
    widths, noisy = np.diff(bounds)[:, 0], X[n:, 2] > 0
    assert np.median(widths[noisy]) == pytest.approx(2 * 0.6 * norm.ppf(0.95), rel=0.15)
    assert np.median(widths[~noisy]) < 0.5 * np.median(widths[noisy])


def test_skewed_noise_gets_a_lopsided_interval_and_each_target_its_own():
    X, truth = table(3000, noise=0)
    noise = np.random.default_rng(1).exponential(size=3000) - 1
    Y = np.column_stack([truth + noise, 100 * (truth - noise)])
    model = Regressor(gamma=0.2).fit(X[:1000], Y[:1000])
    bounds = model.predict_interval(X[1000:])
    assert_allclose(covered(bounds, Y[1000:]), 0.9, atol=0.035)
    below, above = np.abs(bounds - model.predict(X[1000:])[:, :, None]).mean(axis=0).T
    assert above[0] > 1.5 * below[0]
    assert below[1] > 1.5 * above[1] > 100


def test_with_groups_intervals_are_for_new_groups():
    rng = np.random.default_rng(0)
    centres, y = table(1100, d=2, noise=0.5)
    groups = rng.permutation(np.repeat(np.arange(100), 5))
    X, shared = (
        centres[groups] + rng.normal(0, 0.01, (500, 2)),
        y[groups] + rng.normal(0, 0.01, 500),
    )
    assert covered(Regressor().fit(X, shared).predict_interval(centres[100:]), y[100:]) < 0.5
    model = Regressor().fit(X, shared, groups=groups)
    assert covered(model.predict_interval(centres[100:]), y[100:]) > 0.82


def test_a_precomputed_kernel_has_intervals():
    X, y = table(2000)
    K = rbf_kernel(X, X[:500], gamma=0.3)
    bounds = Regressor("precomputed").fit(K[:500], y[:500]).predict_interval(K[500:])
    assert covered(bounds, y[500:]) == pytest.approx(0.9, abs=0.04)


def test_a_constant_target_has_intervals_of_no_width():
    X, _ = table(30)
    assert Regressor().fit(X, np.full(30, 2.0)).predict_interval(X[:1]).tolist() == [[2, 2]]


@pytest.mark.parametrize("coverage", [0, 1, 90, "0.9"])
def test_a_coverage_that_is_no_probability_is_refused(coverage):
    X, y = table(30)
    with pytest.raises(NotFittedError):
        Regressor().predict_interval(X)
    with pytest.raises(ValueError, match="coverage must be"):
        Regressor(gamma=1).fit(X, y).predict_interval(X, coverage)


@pytest.mark.parametrize("n_levels", [30, 300])
def test_the_effects_of_levels_do_not_flatter_the_residuals(n_levels):
    rng = np.random.default_rng(0)
    x, level = rng.standard_normal(4000), rng.integers(n_levels, size=4000)
    y = x + rng.standard_normal(n_levels)[level] + 0.3 * rng.standard_normal(4000)
    X = pd.DataFrame({"x": x, "level": pd.Categorical(level)})
    bounds = Regressor().fit(X[:1000], y[:1000]).predict_interval(X[1000:])
    assert 0.87 < covered(bounds, y[1000:]) < 0.95
