"""Constrained and robust fits on columns and targets as they come: unscaled, empty or wild."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sklearn_budget import NewtonSketchLogistic, NewtonSketchRegressor, SketchedRidge, _design
from sklearn_budget._linear.proximal.weighted import into_l1_ball, into_l2_ball, onto_sum
from sklearn_budget._linear.solvers import plan
from sklearn_budget.constraints import Box, L1Ball, L2Ball, Simplex


class Own:
    """One of our sets, of which the solver may use only the projection."""

    def __init__(self, constraint):
        self.project = constraint.project


@pytest.fixture
def Z(rng):
    return rng.standard_normal((200, 3))


@pytest.fixture
def counts(Z, rng):
    return rng.poisson(np.exp(0.3 * Z[:, 0] + 1))


@pytest.mark.parametrize("constraint", [Simplex(), Own(Simplex())])
@pytest.mark.parametrize("model", [SketchedRidge(0), NewtonSketchRegressor("huber", alpha=0)])
def test_a_constant_column_takes_its_share_of_a_simplex(Z, model, constraint):
    returns, shares = np.column_stack([0.01 * Z, np.full(200, 0.001)]), [0.2, 0.1, 0.1, 0.6]
    model = clone(model).set_params(constraint=constraint).fit(returns, returns @ shares)
    assert_allclose(model.coef_, shares, atol=1e-5)


@pytest.mark.parametrize(
    ("C", "intercept", "scale", "offset"),
    [(1, False, 1e6, 1.7e9), (np.inf, False, 1e4, 0), (np.inf, True, 1e3, 0)],
)
def test_one_large_column_does_not_saturate_a_simplex(Z, rng, C, intercept, scale, offset):
    y = Z[:, 0] + Z[:, 1] + rng.logistic(size=200) > 0
    X = Z * [1, 1, scale] + [0, 0, offset]
    unit = np.array([1, 1, np.abs(X[:, 2]).mean()])

    def objective(w, b):
        return np.logaddexp(0, (1 - 2 * y) * (X @ w + b)).sum() + w @ w / (2 * C)

    def of_free(v):
        return objective(
            np.array([v[0], 1 - v[0] - v[1] / unit[2], v[1] / unit[2]]), v[2] * intercept
        )

    least = minimize(of_free, [0.5, 0, 0], bounds=[(0, 0.99), (0, 1), (None, None)], tol=1e-12).fun
    model = NewtonSketchLogistic(C, constraint=Simplex(), fit_intercept=intercept).fit(X, y)
    assert objective(model.coef_[0], model.intercept_[0]) == pytest.approx(least, rel=1e-7)


@pytest.mark.parametrize("scale", [200, 1e6])
def test_one_large_column_does_not_overflow_a_simplex_of_counts(Z, counts, scale):
    model = NewtonSketchRegressor(constraint=Simplex())
    without = model.fit(Z[:, :2], counts).coef_
    assert_allclose(model.fit(Z * [1, 1, scale], counts).coef_, [*without, 0], atol=2e-3)


@pytest.mark.parametrize("constraint", [L2Ball(100), L1Ball(1000), Own(L2Ball(100))])
@pytest.mark.parametrize("largest", [500, 4096])
def test_one_large_column_does_not_stall_a_wide_fit(rng, monkeypatch, constraint, largest):
    monkeypatch.setattr(plan, "_LARGEST_METRIC", largest)
    X = rng.standard_normal((20, 1010))
    y = X[:, :5].sum(axis=1)
    X[:, 0] *= 1e6
    model = SketchedRidge(constraint=constraint)
    if isinstance(constraint, Own) and largest < 1010:
        with pytest.warns(ConvergenceWarning, match="conditioning"):
            assert model.fit(X, y).n_iter_[0] < 40
    else:
        assert_allclose(model.fit(X, y).predict(X), SketchedRidge().fit(X, y).predict(X), atol=1e-4)


def test_a_fit_that_lands_on_a_vertex_in_one_step_has_converged(Z):
    model = NewtonSketchLogistic(constraint=L1Ball(1)).fit(Z, Z[:, 0] > 0)
    assert_allclose(model.coef_, [[1, 0, 0]], atol=1e-12)
    model.set_params(fit_intercept=False).fit(Z, Z[:, 0] > 0)
    assert_allclose(model.coef_, [[1, 0, 0]], atol=1e-12)


def test_a_weighted_projection_is_no_farther_than_any_feasible_point(rng):
    values, steps = 3 * rng.standard_normal(8), np.geomspace(1e-3, 1e3, 8)
    pairs = (onto_sum, Simplex()), (into_l1_ball, L1Ball(1)), (into_l2_ball, L2Ball(1))
    for project, constraint in pairs:
        nearest = project(values, steps, 1.0)
        assert_allclose(constraint.project(nearest), nearest, atol=1e-12)
        others = np.array([constraint.project(v) for v in 3 * rng.standard_normal((300, 8))])
        assert np.all((others - nearest) @ ((values - nearest) / steps) < 1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_a_singular_simplex_problem_finds_its_best_vertex(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((15, 25)), 1e6 * rng.standard_normal(15)
    best = np.argmax((y - y.mean()) @ X)
    assert_allclose(
        SketchedRidge(0, constraint=Simplex()).fit(X, y).coef_, np.eye(25)[best], atol=1e-6
    )


def test_a_small_target_is_fitted_to_tol_beside_a_large_one(rng):
    Z = rng.standard_normal((300, 20))
    X, Y = (
        Z * np.logspace(0, 3, 20),
        Z @ rng.standard_normal((20, 2)) + rng.standard_normal((300, 2)),
    )
    alone = SketchedRidge(positive=True).fit(X, Y[:, 1]).predict(X)
    together = SketchedRidge(constraint=Own(Box(0))).fit(X, Y * [1e3, 1]).predict(X)[:, 1]
    assert np.linalg.norm(together - alone) < 3e-6 * np.linalg.norm(alone)


@pytest.mark.parametrize("entries", [1, 10**9], ids=["compiled", "numpy"])
@pytest.mark.parametrize(("loss", "wild"), [("poisson", 99_999), ("gamma", -99_999)])
def test_a_wild_row_without_weight_changes_nothing(Z, counts, monkeypatch, entries, loss, wild):
    monkeypatch.setattr(_design, "COMPILED_ENTRIES", entries)
    Z[0, 0], model = wild, NewtonSketchRegressor(loss, alpha=0.01)
    expected = model.fit(Z[1:], counts[1:] + 1).coef_
    assert_allclose(model.fit(Z, counts + 1, np.arange(200) > 0).coef_, expected, atol=1e-6)


@pytest.mark.parametrize("constraint", [None, Box(0)])
@pytest.mark.parametrize("fill", [1e20, 9.97e36])
def test_huber_treats_a_fill_value_as_any_other_outlier(Z, rng, constraint, fill):
    y = Z @ [0.3, 0.2, 0.1] + 0.1 * rng.standard_normal(200)
    model = NewtonSketchRegressor("huber", alpha=0, constraint=constraint)
    expected = model.fit(Z, np.r_[100, y[1:]]).coef_
    assert_allclose(model.fit(Z, np.r_[fill, y[1:]]).coef_, expected, atol=1e-5)


def test_a_fit_that_may_have_no_minimum_says_so(Z, counts):
    with pytest.warns(ConvergenceWarning, match="no finite solution"):
        NewtonSketchLogistic(np.inf, constraint=Box(0)).fit(Z, Z[:, 0] > 0)
    with pytest.warns(ConvergenceWarning, match="no finite solution"):
        NewtonSketchRegressor(alpha=0).fit(sparse.csr_array(np.c_[Z, counts == 0]), counts)
