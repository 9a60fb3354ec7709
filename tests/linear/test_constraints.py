"""Constrained and L1 fits beside cvxpy's, and the sets' projections."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import nnls
from scipy.special import expit, softmax
from sklearn.base import clone

from benchmarks.synthetic import classification, columns, regression
from sklearn_budget import NewtonSketchLogistic, NewtonSketchRegressor, SketchedRidge
from sklearn_budget._linear.solvers import plan
from sklearn_budget.constraints import Box, L1Ball, L2Ball, NuclearBall, Simplex


class Increasing:
    """A user's own set: each row of coefficients rises."""

    def project(self, coef):
        from scipy.optimize import isotonic_regression

        return np.apply_along_axis(lambda row: isotonic_regression(row).x, -1, coef)


UPPER = np.linspace(0, 0.3, 12)
SETS = {
    "l2": (L2Ball(0.4), lambda W: [cp.norm(W, "fro") <= 0.4]),
    "l1": (L1Ball(0.8), lambda W: [cp.sum(cp.abs(W)) <= 0.8]),
    "box": (Box(-0.1, UPPER), lambda W: [W >= -0.1, np.broadcast_to(UPPER, W.shape) >= W]),
    "simplex": (Simplex(), lambda W: [W >= 0, cp.sum(W, axis=1) == 1]),
    "nuclear": (NuclearBall(0.5), lambda W: [cp.normNuc(W) <= 0.5]),
    "own": (Increasing(), lambda W: [W[:, 1:] >= W[:, :-1]]),
}
RNG = np.random.default_rng(0)
X = columns(400, 12, 0.9) * np.geomspace(0.3, 3, 12) + 1
SIGNAL = X @ RNG.standard_normal((12, 3)) / 3
SIGNAL -= SIGNAL.mean(axis=0)
Y = SIGNAL + RNG.standard_normal((400, 3))
LABELS = {2: 1 * (Y[:, 0] > 0), 3: Y.argmax(axis=1)}
WEIGHTS = RNG.uniform(0.5, 2, 400)


def by_cvxpy(loss, outputs, constraints=lambda W: [], l2=0.0, l1=0.0):
    """The linear predictor on X at the optimum."""
    W, b = cp.Variable((outputs, X.shape[1])), cp.Variable((1, outputs))
    Z = X @ W.T + np.ones((len(X), 1)) @ b
    total = WEIGHTS @ loss(Z) + cp.sum(cp.multiply(np.reshape(l2, (-1, 1)), W**2)) / 2
    problem = cp.Problem(cp.Minimize(total + l1 * cp.sum(cp.abs(W))), constraints(W))
    problem.solve(solver="CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    return Z.value


def squares(targets):
    return lambda Z: cp.sum((Z - targets) ** 2, axis=1) / 2


def log_loss(k):
    if k == 2:
        return lambda Z: cp.logistic(cp.multiply(1 - 2 * LABELS[2], Z[:, 0]))
    own = np.eye(k)[LABELS[k]]
    return lambda Z: cp.log_sum_exp(Z, axis=1) - cp.sum(cp.multiply(own, Z), axis=1)


def chances(Z):
    return expit(np.hstack([-Z, Z])) if Z.shape[1] == 1 else softmax(Z, axis=1)


def each_way(model, solvers, y, monkeypatch):
    """Fits by each solver, on sparse X, and with no matrix, as for very many columns."""
    for solver in solvers:
        size = "auto" if solver == "auto" else 250
        yield clone(model).set_params(solver=solver, sketch_size=size).fit(X, y, WEIGHTS)
    yield clone(model).fit(sparse.csr_array(X), y, WEIGHTS)
    monkeypatch.setattr(plan, "_LARGEST_METRIC", 0)
    yield clone(model).fit(X, y, WEIGHTS)


def assert_feasible(model):
    assert_allclose(model.constraint.project(model.coef_), model.coef_, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("name", SETS)
class TestEachSet:
    @pytest.mark.parametrize("alphas", [[2.0], [0.0, 3.0, 50.0]])
    def test_least_squares_agrees_with_cvxpy(self, name, alphas, monkeypatch):
        y = Y[:, : len(alphas)]
        expected = by_cvxpy(squares(y), len(alphas), SETS[name][1], l2=alphas)
        ridge = SketchedRidge(alphas, constraint=SETS[name][0], random_state=0)
        for model in each_way(ridge, ("auto", "pcg", "ihs"), y.squeeze(), monkeypatch):
            assert_allclose(model.predict(X), expected.squeeze(), atol=2e-4)
            assert_feasible(model)

    @pytest.mark.parametrize("k", [2, 3])
    def test_logistic_regression_agrees_with_cvxpy(self, name, k, monkeypatch):
        expected = chances(by_cvxpy(log_loss(k), 1 if k == 2 else k, SETS[name][1], l2=1.0))
        logistic = NewtonSketchLogistic(constraint=SETS[name][0], random_state=0)
        solvers = ("auto", "newton_sketch", "sketch_lbfgs")
        for model in each_way(logistic, solvers, LABELS[k], monkeypatch):
            assert_allclose(model.predict_proba(X), expected, atol=2e-4)
            assert_feasible(model)

    def test_poisson_regression_agrees_with_cvxpy(self, name):
        y = np.random.default_rng(0).poisson(np.exp(SIGNAL[:, 0] / 3))
        loss = lambda Z: cp.exp(Z[:, 0]) - cp.multiply(y, Z[:, 0])  # noqa: E731
        expected = by_cvxpy(loss, 1, SETS[name][1], l2=0.01 * WEIGHTS.sum())
        model = NewtonSketchRegressor(alpha=0.01, constraint=SETS[name][0]).fit(X, y, WEIGHTS)
        assert_allclose(np.log(model.predict(X)), expected[:, 0], atol=3e-4)

    @given(seed=st.integers(0, 1000), size=st.floats(-3, 3))
    def test_a_projection_is_idempotent_and_no_farther_than_any_feasible_point(
        self, name, seed, size
    ):
        project, rng = SETS[name][0].project, np.random.default_rng(seed)
        point, other = 10**size * rng.standard_normal((2, 3, 12))
        nearest = project(point)
        assert_allclose(project(nearest), nearest, atol=1e-9)
        assert np.sum((point - nearest) * (project(other) - nearest)) <= 1e-9 * (1 + 100**size)
        assert all(np.max(rule.violation()) < 1e-9 for rule in SETS[name][1](cp.Constant(nearest)))


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize(
    ("ratio", "name"), [(1, None), (0.5, None), (1, "box"), (0.5, "l2"), (1, "l1")]
)
@pytest.mark.parametrize("k", [2, 3])
def test_l1_ratio_agrees_with_cvxpy_and_gives_exact_zeros(k, ratio, name, monkeypatch):
    constraint, rules = SETS.get(name, (None, lambda W: []))
    Z = by_cvxpy(log_loss(k), 1 if k == 2 else k, rules, l2=40 * (1 - ratio), l1=40 * ratio)
    logistic = NewtonSketchLogistic(1 / 40, l1_ratio=ratio, constraint=constraint, random_state=0)
    for model in each_way(logistic, ("auto", "sketch_lbfgs"), LABELS[k], monkeypatch):
        assert_allclose(model.predict_proba(X), chances(Z), atol=2e-4)
        assert 0 < np.count_nonzero(model.coef_) < model.coef_.size
        assert not np.any((abs(model.coef_) > 0) & (abs(model.coef_) < 1e-6))


def test_a_strong_l1_penalty_leaves_the_classes_shares():
    model = NewtonSketchLogistic(1e-5, l1_ratio=1).fit(X, LABELS[3])
    assert not model.coef_.any()
    assert_allclose(model.predict_proba(X[:1])[0], np.bincount(LABELS[3]) / 400)


@pytest.mark.parametrize("shape", [(300, 40), (30, 80), (40, 1200)])
@pytest.mark.parametrize("spread", [0, 9])
def test_positive_is_non_negative_least_squares_in_any_units(shape, spread):
    X, y = regression(*shape, 0.99)
    expected = X @ nnls(X, y, maxiter=10**5)[0]
    X = np.column_stack([X, X[:, :3], np.zeros(len(X))]) * np.logspace(0, spread, shape[1] + 4)
    model = SketchedRidge(0, positive=True, fit_intercept=False).fit(X, y)
    assert model.coef_.min() == 0
    assert_allclose(model.predict(X), expected, atol=2e-5)


@pytest.mark.parametrize("name", ["l1", "l2", "box", "simplex"])
def test_positive_narrows_a_constraint(name):
    expected = by_cvxpy(squares(Y[:, :1]), 1, lambda W: [*SETS[name][1](W), W >= 0], l2=1.0)
    model = SketchedRidge(constraint=SETS[name][0], positive=True).fit(X, Y[:, 0], WEIGHTS)
    assert_allclose(model.predict(X), expected[:, 0], atol=2e-4)


@pytest.mark.parametrize("constraint", [L1Ball(1e6), L2Ball(np.inf), Box(), NuclearBall(1e6)])
def test_a_constraint_that_does_not_bind_changes_nothing(constraint):
    model = SketchedRidge(constraint=constraint).fit(X, Y[:, 0] + 1e6)
    assert_allclose(model.coef_, SketchedRidge().fit(X, Y[:, 0]).coef_, atol=1e-7)


@pytest.mark.parametrize("correlation", [0, 0.99, 0.99999])
@pytest.mark.parametrize("constraint", [L1Ball(1.0), L2Ball(0.3), Box(0, 0.1), Simplex()])
def test_passes_stay_few_on_ill_conditioned_data(constraint, correlation):
    settings = {"constraint": constraint, "sketch_size": 400, "random_state": 0}
    ridge = SketchedRidge(0, solver="ihs", **settings).fit(*regression(4000, 40, correlation))
    logistic = NewtonSketchLogistic(100, solver="sketch_lbfgs", **settings)
    logistic.fit(*classification(4000, 40, correlation))
    assert ridge.sketch_size_ == logistic.sketch_size_ == 400
    assert max(ridge.n_iter_[0], logistic.n_iter_[0]) <= 25


def test_a_warm_start_outside_the_new_set_is_brought_in():
    model = SketchedRidge(constraint=L1Ball(3.0), warm_start=True).fit(X, Y[:, 0])
    model.set_params(constraint__radius=0.5).fit(X, Y[:, 0])
    assert_allclose(model.coef_, clone(model).fit(X, Y[:, 0]).coef_, atol=1e-8)


def projecting(function):
    return type("Own", (), {"project": staticmethod(function)})()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"constraint": L1Ball(-1)}, "radius of L1Ball"),
        ({"constraint": NuclearBall(np.nan)}, "radius of NuclearBall"),
        ({"constraint": Box(1, 0)}, "is empty"),
        ({"constraint": Box(np.inf, np.inf)}, "is empty"),
        ({"constraint": Box(-2, -1), "positive": True}, "is empty"),
        ({"constraint": Box(None, 1)}, "use np.inf"),
        ({"constraint": Box([0, 0], 1)}, r"shape, \(12,\)"),
        ({"constraint": "l1"}, r"project\(coef\)"),
        ({"constraint": Simplex}, r"project\(coef\)"),
        ({"constraint": projecting(lambda coef: coef[1:])}, r"shape \(12,\); got shape \(11,\)"),
        ({"constraint": projecting(lambda coef: coef * np.nan)}, "NaN"),
        ({"constraint": projecting(lambda coef: coef / 2)}, "no projection"),
        ({"constraint": Increasing(), "positive": True}, "can be combined with"),
        ({"positive": "yes"}, "positive"),
    ],
)
def test_an_empty_or_malformed_constraint_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        SketchedRidge(**settings).fit(X, Y[:, 0])
