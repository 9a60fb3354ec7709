import warnings

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from sklearn.model_selection import KFold

from benchmarks import stopping as study
from sklearn_budget import EarlyStoppedKernelBoost as Regressor
from sklearn_budget import EarlyStoppedKernelBoostClassifier as Classifier
from sklearn_budget import critical_radius, localized_complexity
from sklearn_budget._kernel.stopping import RULES
from tests.kernel.reference import curve, labels, noisy_curve, table

SPLINE = 1 / np.arange(1.0, 201) ** 2


@pytest.mark.parametrize("radius", [0.01, 0.1, 0.5, 2.0])
def test_localized_complexity_tracks_a_monte_carlo_gaussian_complexity(radius):
    def supremum(w):
        """Of ⟨w, a⟩ over Σa²/μ ≤ 1 and Σa² ≤ radius², through the dual problem."""
        bound = lambda s: np.sum(w**2 / (s / SPLINE + (1 - s) / radius**2))  # noqa: E731
        return minimize_scalar(bound, bounds=(0, 1), method="bounded").fun ** 0.5

    noise = np.random.default_rng(0).standard_normal((200, len(SPLINE))) / len(SPLINE) ** 0.5
    ratio = np.mean([supremum(w) for w in noise]) / localized_complexity(SPLINE, radius)
    assert 0.8 < ratio < 2**0.5


@pytest.mark.parametrize("noise", [1e-6, 0.5, 1e4])
def test_the_critical_radius_solves_its_equation(noise):
    radius = critical_radius(SPLINE, noise, 3.0)
    left = np.sqrt(np.mean(np.minimum(1, SPLINE / radius**2)))
    assert left == pytest.approx(radius * 3 / noise, rel=1e-9)


@pytest.mark.parametrize(("decay", "exponent"), [(2, -2 / 3), (4, -4 / 5)])
def test_the_critical_radius_shrinks_at_the_rate_of_its_eigenvalues(decay, exponent):
    values = np.arange(1.0, 10**5) ** -decay
    small, large = (critical_radius(values, 1.0, n_samples=n) ** 2 for n in (1e6, 1e9))
    assert np.log(large / small) / np.log(1000) == pytest.approx(exponent, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(([1, -1], 1), "negative"), (([[1]], 1), "one-dimensional"), (([1], -1), "noise|radius")],
)
@pytest.mark.parametrize("function", [critical_radius, localized_complexity])
def test_nonsense_is_refused(function, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        function(*arguments)


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_stops_near_the_best_iterate(rule):
    ratio = study.over_the_best(study.wave, 300, 6, kernel="sobolev1", stopping=rule)
    assert 1 <= ratio < {"discrepancy": 3, "critical_radius": 2}.get(rule, 1.6)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "model",
    [Regressor(loss="huber"), Classifier(loss="log_loss"), Classifier(loss="exponential")],
    ids=lambda model: model.loss,
)
def test_each_rule_works_with_each_loss(model, rule):
    X, y = noisy_curve(500)
    model.set_params(stopping=rule)
    if model.loss == "huber":
        assert np.mean((model.fit(X, y).predict(X) - curve(X)) ** 2) < 0.01
    else:
        assert model.fit(X, y > 0).score(X, curve(X) > 0) > 0.95


def test_the_critical_radius_rule_stops_where_the_steps_sum_to_its_inverse_square():
    model = Regressor("sobolev1", stopping="critical_radius").fit(*noisy_curve(400))
    assert model.n_iter_ == round(1 / model.critical_radius_**2 / model.learning_rate_)
    assert model.noise_std_ == pytest.approx(0.3, rel=0.1)


def test_the_discrepancy_rule_stops_when_the_residuals_reach_the_given_noise():
    X, y = noisy_curve(300)
    model = Regressor("sobolev1", stopping="discrepancy", noise_std=0.4).fit(X, y)
    assert model.noise_std_ == pytest.approx(0.4)
    assert 0.385 < np.sqrt(np.mean((y - model.predict(X)) ** 2)) <= 0.4


@pytest.mark.parametrize("n", [300, 2500])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_pure_noise_stops_almost_at_once(kind, seed, n):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((n, 4)), rng.standard_normal(n)
    model = kind(random_state=0).fit(X, y if kind is Regressor else y > 0)
    fitted = model.predict(X) if kind is Regressor else 2 * model.predict_proba(X)[:, 1]
    assert model.n_iter_ <= 20
    assert fitted.std() < 0.1


def test_a_constant_target_is_predicted_after_one_step():
    X, _ = table(50)
    model = Regressor().fit(X, np.full(50, 7.3))
    assert model.n_iter_ == 1
    assert model.predict(X + 1).tolist() == [7.3] * 50


@pytest.mark.parametrize("n", [200, 3000])
def test_a_noiseless_target_is_fitted_closely(n):
    model = Regressor(random_state=0).fit(*table(n, noise=0))
    X, y = table(300, noise=0, seed=1)
    assert np.median(abs(model.predict(X) - y)) < 2e-3


def test_blocked_splits_keep_autocorrelated_noise_from_being_fitted():
    settings = {"memory": 0.7, "kernel": "sobolev1"}
    with pytest.warns(UserWarning, match="autocorrelated in row order"):
        assert study.over_the_best(study.wave, 500, 4, **settings) > 4
    assert study.over_the_best(study.wave, 500, 4, cv=KFold(20), **settings) < 2


def test_groups_keep_shared_noise_from_being_fitted():
    rng = np.random.default_rng(0)
    centres, y = table(60, d=2, noise=1)
    groups = rng.permutation(np.repeat(np.arange(60), 8))
    X, y = centres[groups] + 0.01 * rng.standard_normal((480, 2)), y[groups]
    y += 0.01 * rng.standard_normal(480)
    assert Regressor().fit(X, y).score(X, y) > 0.99
    assert Regressor().fit(X, y, groups=groups).score(X, y) < 0.8


@pytest.mark.parametrize("order", ["x", "y", "label"])
def test_sorted_rows_with_independent_noise_raise_no_alarm(order):
    X, y = noisy_curve(600)
    rows = np.argsort(X[:, 0] if order == "x" else y)
    model, y = (Classifier(), labels(y, 3)) if order == "label" else (Regressor(), y)
    with warnings.catch_warnings(action="error"):
        assert model.fit(X[rows], y[rows]).score(X, y) > 0.6


def test_with_a_finite_rank_the_critical_radius_takes_steps_in_proportion_to_the_rows():
    def steps(n):
        rng = np.random.default_rng(0)
        x = rng.random((n, 1))
        y = 6 * x[:, 0] * (1 - x[:, 0]) + 0.5 * rng.standard_normal(n)
        model = Regressor("polynomial", degree=2, gamma=3, stopping="critical_radius")
        return model.fit(x, y).n_iter_

    assert 6 < steps(8000) / steps(800) < 16
