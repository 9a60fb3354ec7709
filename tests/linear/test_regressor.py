import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import GammaRegressor, PoissonRegressor

from benchmarks.synthetic import regression
from sklearn_budget import NewtonSketchRegressor
from sklearn_budget._linear.solvers.newton import SOLVERS
from sklearn_budget.losses import Huber, Loss, Poisson

X, SIGNAL = regression(1500, 12, 0.95)
RNG = np.random.default_rng(0)
WEIGHTS = RNG.integers(4, size=1500)
TARGETS = {"poisson": RNG.poisson(np.exp(SIGNAL)), "gamma": RNG.gamma(2, np.exp(SIGNAL))}
PEERS = {"poisson": PoissonRegressor, "gamma": GammaRegressor}


class Expectile(Loss):
    def __init__(self, level=0.5):
        self.level = level

    def derivatives(self, z, y):
        side = np.where(y > z, self.level, 1 - self.level)
        return side * (z - y) ** 2 / 2 - 7, side * (z - y), side


@pytest.mark.parametrize("solver", ["auto", *SOLVERS])
@pytest.mark.parametrize(("alpha", "intercept"), [(0, True), (0.1, True), (0.1, False)])
@pytest.mark.parametrize("loss", TARGETS)
def test_the_model_and_its_score_are_scikit_learns(loss, alpha, intercept, solver):
    y, shared = TARGETS[loss], {"alpha": alpha, "fit_intercept": intercept}
    peer = PEERS[loss](solver="newton-cholesky", tol=1e-12, **shared).fit(X, y, WEIGHTS)
    for rows in (X, sparse.csr_array(X)):
        model = NewtonSketchRegressor(loss, solver=solver, random_state=0, **shared)
        assert_allclose(model.fit(rows, y, WEIGHTS).predict(X), peer.predict(X), rtol=2e-5)
        assert model.score(X, y) == pytest.approx(peer.score(X, y), abs=1e-5)


@pytest.mark.parametrize("loss", TARGETS)
def test_the_compiled_losses_give_the_same_model(loss, monkeypatch):
    expected = NewtonSketchRegressor(loss).fit(X, TARGETS[loss], WEIGHTS).coef_
    monkeypatch.setattr("sklearn_budget._design.COMPILED_ENTRIES", 0)
    model = NewtonSketchRegressor(loss).fit(X, TARGETS[loss], WEIGHTS)
    assert_allclose(model.coef_, expected, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-12, 1e9])
@pytest.mark.parametrize("loss", TARGETS)
def test_the_units_of_y_change_only_the_intercept(loss, scale):
    plain, scaled = (
        NewtonSketchRegressor(loss, alpha=0).fit(X, TARGETS[loss] * s) for s in (1, scale)
    )
    assert_allclose(scaled.predict(X), scale * plain.predict(X), rtol=1e-5)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "huber"])
def test_noiseless_and_constant_targets_are_fitted_exactly(loss):
    z = 20 + X[:, 0] - X[:, 5]
    for y in (z if loss == "huber" else np.exp(z), np.full(1500, 3.3)):
        assert_allclose(NewtonSketchRegressor(loss, alpha=0).fit(X, y).predict(X), y, rtol=1e-5)


@pytest.mark.parametrize("solver", ["auto", *SOLVERS])
@pytest.mark.parametrize("delta", [1e-4, 0.05, 1.0, 1e3])
def test_huber_agrees_with_cvxpy_however_narrow(delta, solver):
    y, alpha = 1e4 + SIGNAL + 50 * (np.arange(1500) % 20 == 0), 0.01 * min(delta, 1)
    w, b = cp.Variable(12), cp.Variable()
    mean = cp.sum(cp.huber(X @ w + b - (y - 1e4), delta)) / 3000
    cp.Problem(cp.Minimize((mean + alpha / 2 * cp.sum_squares(w)) / min(delta, 1))).solve(
        "CLARABEL"
    )
    model = NewtonSketchRegressor(Huber(delta), alpha=alpha, solver=solver, random_state=0)
    assert_allclose(model.fit(X, y).predict(X), X @ w.value + b.value + 1e4, rtol=0, atol=1e-3)


def test_a_users_own_loss_is_minimised_and_its_settings_can_be_searched():
    model = NewtonSketchRegressor(Expectile(), alpha=0.1).set_params(loss__level=0.9).fit(X, SIGNAL)

    def objective(v):
        return model.loss.derivatives(X @ v[:-1] + v[-1], SIGNAL)[0].mean() + 0.05 * v[:-1] @ v[:-1]

    expected = minimize(objective, np.zeros(13), tol=1e-9).x
    assert_allclose([*model.coef_, model.intercept_], expected, atol=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_a_level_with_only_zero_counts_and_no_penalty_is_not_silent():
    y = TARGETS["poisson"]
    with pytest.warns(ConvergenceWarning):
        NewtonSketchRegressor(alpha=0).fit(np.column_stack([X, (y == 0) & (X[:, 0] > 0)]), y)


def altered(change):
    class Altered(Loss):
        def derivatives(self, z, y):
            return change(*Poisson().derivatives(z, y))

    return Altered()


@pytest.mark.parametrize(
    ("loss", "y", "cause"),
    [
        ("poisson", SIGNAL, "must not be negative"),
        ("poisson", 0 * SIGNAL, "zero in every row"),
        ("gamma", TARGETS["poisson"], "must be positive"),
        ("tweedie", SIGNAL, "loss"),
        (Huber(0), SIGNAL, "delta"),
        (altered(lambda *parts: parts[:2]), TARGETS["gamma"], "value, slope and curvature"),
        (altered(lambda a, b, c: (a, -b, c)), TARGETS["gamma"], "slope .* does not match"),
        (altered(lambda a, b, c: (a, b, 2 * c)), TARGETS["gamma"], "curvature .* does not match"),
        (altered(lambda a, b, c: (-a, -b, -c)), TARGETS["gamma"], "convex"),
        (altered(lambda *parts: parts), -TARGETS["gamma"], "no finite minimum"),
    ],
)
def test_a_bad_loss_or_a_target_outside_its_domain_is_named(loss, y, cause):
    with pytest.raises(ValueError, match=cause):
        NewtonSketchRegressor(loss).fit(X, y)
