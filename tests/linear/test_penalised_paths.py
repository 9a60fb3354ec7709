"""Every point of a path meets the optimality conditions, whichever follower finds it."""

import cvxpy
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import lasso_path

from sklearn_budget import (
    NewtonSketchLogistic,
    NewtonSketchRegressor,
    SketchedElasticNet,
    coefficient_path,
)
from sklearn_budget._linear.path import routes
from sklearn_budget._linear.path.follower import Follower
from tests.linear.optimality import SLOPES, problem, violation

LOSSES = [*SLOPES, "multinomial"]


def estimator(loss, **settings):
    if loss == "squared":
        return SketchedElasticNet(random_state=0, **settings)
    if loss in ("logistic", "multinomial"):
        return NewtonSketchLogistic(random_state=0, **settings)
    return NewtonSketchRegressor(loss, random_state=0, **settings)


@pytest.fixture
def rescues(monkeypatch):
    calls, rescued = [], Follower._rescued
    monkeypatch.setattr(Follower, "_rescued", lambda *given: calls.append(1) or rescued(*given))
    return calls


def assert_optimal(loss, X, y, l1_ratio, alphas=8, fitting=None, **settings):
    model, fitting = estimator(loss, l1_ratio=l1_ratio, **settings), fitting or {}
    path = coefficient_path(model, X, y, alphas, eps=1e-2, **fitting)
    for alpha, coef, intercept in zip(*path, strict=True):
        assert violation(loss, X, y, coef, intercept, alpha, l1_ratio, **fitting, **settings) < 3e-6
    return path


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_path_with_weights_an_offset_and_factors_is_optimal(loss, l1_ratio, rng, rescues):
    X, y = problem(loss, "tall", rng)
    offset = rng.normal(0, 0.3, (len(y), 3) if loss == "multinomial" else len(y))
    fitting = {"sample_weight": 1.0 * rng.integers(0, 4, len(y)), "offset": offset}
    factors = np.resize([0, 1, 2.5, 0.3], X.shape[1])
    _, coefs, _ = assert_optimal(loss, X, y, l1_ratio, 8, fitting, penalty_factor=factors)
    assert not rescues
    if l1_ratio:  # The grid starts where the last penalised column has just left.
        assert (
            np.abs(coefs[0][..., factors > 0]).max()
            < 1e-5
            < np.abs(coefs[1][..., factors > 0]).max()
        )


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize("kind", ["wide", "sparse"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_a_path_on_many_columns_is_optimal(loss, kind, l1_ratio, rng, rescues):
    X, y = problem(loss, kind, rng)
    fitting = {"sample_weight": 1.0 * rng.integers(0, 4, len(y)), "offset": rng.random(len(y))}
    factors = np.where(np.arange(X.shape[1]) < 2, 0, rng.uniform(0.5, 2, X.shape[1]))
    factors[:2] += kind == "sparse"  # A free column with a few entries might separate them.
    assert_optimal(loss, X, y, l1_ratio, 8, fitting, penalty_factor=factors)
    assert not rescues


@pytest.mark.parametrize("kind", ["tall", "wide", "sparse"])
@pytest.mark.parametrize("settings", [{"positive": True}, {"fit_intercept": False}], ids=str)
def test_a_positive_lasso_and_one_through_the_origin_are_optimal(kind, settings, rng):
    _, coefs, _ = assert_optimal("squared", *problem("squared", kind, rng), 1, **settings)
    assert coefs.min() >= 0 or "positive" not in settings


@pytest.mark.parametrize("kind", ["tall", "wide", "sparse"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "tweedie"])
def test_one_fit_is_the_point_of_the_path(loss, kind, rng):
    X, y = problem(loss, kind, rng)
    model = estimator(loss, l1_ratio=0.9)
    alphas, coefs, intercepts = coefficient_path(model, X, y, 4, eps=0.02)
    model.set_params(warm_start=True)
    for place in (3, 1, 2):
        model.set_params(alpha=alphas[place]).fit(X, y)
        expected = X @ coefs[place].T + intercepts[place]
        assert_allclose(X @ model.coef_.T + model.intercept_, expected, atol=1e-4)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("kind", ["tall", "wide", "sparse"])
def test_alphas_may_come_in_any_order_and_twice(loss, kind, rng):
    X, y = problem(loss, kind, rng)
    alphas = np.array([0.1, 10, 0.03, 0.1, 1]) * (0.1 if loss == "squared" else 10)
    assert_allclose(assert_optimal(loss, X, y, 1, alphas)[0], alphas)


def test_a_lasso_path_is_scikit_learns(rng):
    X, y = problem("squared", "tall", rng)
    alphas, expected, _ = lasso_path(X, y, alphas=20, tol=1e-14, max_iter=10**6)
    found = coefficient_path(SketchedElasticNet(l1_ratio=1, fit_intercept=False), X, y, 20)
    assert_allclose(found[0], alphas)
    assert_allclose(found[1], expected.T, atol=1e-8)


def test_a_lasso_that_runs_out_of_rows_stays_optimal(rng, rescues):
    X, y = rng.standard_normal((40, 500)), rng.standard_normal(40)
    _, coefs, _ = assert_optimal("squared", X, y, 1, np.geomspace(0.3, 1e-6, 12))
    assert np.count_nonzero(coefs[-1]) == 39
    assert not rescues


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_working_set_too_large_to_factor_is_still_solved(loss, rng, monkeypatch):
    monkeypatch.setattr(routes, "LARGEST_GRAM", 100)
    X, y = problem(loss, "wide", rng)
    assert_optimal(loss, X - 2 + rng.standard_normal(X.shape), y, 0.1, 4)


AWKWARD = {
    "dependent": lambda X: np.column_stack(
        [X, X[:, 0], -3 * X[:, 1], 0 * X[:, 0], 0 * X[:, 0] + 7, np.eye(3)[np.arange(len(X)) % 3]]
    ),
    "mixed units": lambda X: X * np.geomspace(1e-6, 1e9, X.shape[1]),
    "a timestamp": lambda X: np.column_stack([1.7e9 + 1e4 * X[:, 0], X[:, 1:]]),
    "a sparse timestamp": lambda X: sparse.csr_array(AWKWARD["a timestamp"](X)),
    "one wild value": lambda X: np.vstack([X[:1] * np.resize([1e9, 1, 1, 1], X.shape[1]), X[1:]]),
    "single precision": lambda X: (X + 1e3).astype(np.float32),
}


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("awkward", AWKWARD)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_awkward_columns_give_the_predictions_of_single_tight_fits(loss, awkward, l1_ratio, rng):
    X, y = problem(loss, "tall", rng)
    X, model = AWKWARD[awkward](X), estimator(loss, l1_ratio=l1_ratio)
    alphas = np.geomspace(1, 1e-3, 5) * (1 if loss == "squared" else 100)
    for alpha, coef, intercept in zip(*coefficient_path(model, X, y, alphas), strict=True):
        exact = clone(model).set_params(alpha=alpha, tol=1e-8).fit(X, y)
        found, expected = X @ coef.T + intercept, X @ exact.coef_.T + exact.intercept_
        assert_allclose(found[1:], expected[1:], atol=1e-4)


@pytest.mark.parametrize("wild", [1e6, 1e9])
@pytest.mark.parametrize("kind", ["tall", "wide"])
def test_one_row_of_huge_values_does_not_hide_the_others_from_the_lasso(kind, wild, rng):
    """The row is fitted exactly at next to no cost, so cvxpy can take it as a constraint."""
    X, y = problem("squared", kind, rng)
    normal = rng.standard_normal(X.shape[1])
    X[0], n = wild * normal, len(y)
    coef, intercept = cvxpy.Variable(X.shape[1]), cvxpy.Variable()
    error = cvxpy.sum_squares(y[1:] - X[1:] @ coef - intercept) / (2 * n)
    cvxpy.Problem(cvxpy.Minimize(error + 0.02 * cvxpy.norm1(coef)), [normal @ coef == 0]).solve(
        "CLARABEL"
    )
    model = SketchedElasticNet(0.02, l1_ratio=1).fit(X, y)
    assert_allclose(model.predict(X[1:]), X[1:] @ coef.value + intercept.value, atol=1e-3)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_every_level_of_a_category_may_be_free(loss, rng, rescues):
    X, y = problem(loss, "tall", rng)
    X = np.column_stack([np.eye(3)[np.arange(len(y)) % 3], X])
    _, coefs, _ = assert_optimal(loss, X, y, 1, penalty_factor=1.0 * (np.arange(15) > 2))
    assert np.abs(coefs).max() < 10
    assert not rescues
