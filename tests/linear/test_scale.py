"""Fits large enough for single precision, sketches and the compiled path."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

from benchmarks import method, synthetic
from sklearn_budget import NewtonSketchLogistic, SketchedRidge
from sklearn_budget._design.rounded import RoundedRows
from sklearn_budget._linear.preconditioners.wide import Uncorrelated
from tests.linear.reference import labels_from, relative_error


@pytest.fixture(scope="module")
def X():
    return synthetic.columns(60_000, 700, correlation=0.99)


@pytest.mark.parametrize("solver", ["pcg", "direct"])
def test_ridge_needs_few_passes_and_under_a_quarter_of_the_memory_of_x(X, rng, passes, solver):
    y = X[:, 0] + rng.standard_normal(len(X))
    model = SketchedRidge(solver=solver, random_state=0).fit(X, y)
    assert all(passes)
    assert 0 < len(passes) < 20
    assert relative_error(model.predict(X), Ridge().fit(X, y).predict(X)) < 1e-6
    assert method.peak_bytes(lambda: model.fit(X, y)) < X.nbytes / 4


@pytest.fixture
def rough_products(monkeypatch):
    made, product = [], RoundedRows.product
    monkeypatch.setattr(RoundedRows, "product", lambda *given: made.append(1) or product(*given))
    return made


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("tol", [1e-6, 1e-10])
def test_ridge_takes_most_steps_on_rounded_rows_and_is_still_exact(
    X, rng, passes, rough_products, order, tol
):
    X = np.array(X * np.geomspace(1e-3, 1e3, X.shape[1]) + 50, order=order)
    y, weights = X[:, 350] + rng.standard_normal(len(X)), rng.integers(3, size=len(X))
    model = SketchedRidge(1e-4, solver="pcg", tol=tol, random_state=0).fit(X, y, weights)
    assert len(rough_products) > 2 * len(passes) > 0
    exact = SketchedRidge(1e-4, solver="direct", tol=1e-11).fit(X, y, weights)
    assert relative_error(model.predict(X) - y.mean(), exact.predict(X) - y.mean()) < 2 * tol


@pytest.mark.parametrize("gap", [1e-2, 1e-4])
def test_rounding_never_hides_what_tells_two_columns_apart(X, rng, rough_products, gap):
    X, difference = X.copy(), rng.standard_normal(len(X))
    X[:, 1] = X[:, 0] + gap * difference
    y = X[:, 5] + 1e-4 * difference
    model = SketchedRidge(0, solver="pcg", random_state=0).fit(X, y)
    assert relative_error(model.predict(X), y) < 1e-6
    assert not rough_products


def test_a_row_that_is_rounded_coarsely_does_not_end_a_fit_early(rough_products):
    X, rng = np.random.default_rng(0).standard_normal((34_000, 256)), np.random.default_rng(6)
    X[:, 0] = np.arange(len(X)) == 0
    y = X @ rng.standard_normal(256) + rng.standard_normal(len(X))
    exact = SketchedRidge(solver="direct", tol=1e-11).fit(X, y).predict(X)
    for tol in np.geomspace(1e-7, 1e-4, 13):
        model = SketchedRidge(solver="pcg", tol=tol, random_state=0).fit(X, y)
        assert relative_error(model.predict(X), exact) < tol
    assert rough_products


def test_rough_products_that_mislead_are_given_up(X, rng, rough_products, monkeypatch):
    product, y = RoundedRows.product, X[:, 0] + rng.standard_normal(len(X))
    monkeypatch.setattr(RoundedRows, "product", lambda *given: 3 * product(*given))
    model = SketchedRidge(solver="pcg", random_state=0).fit(X, y)
    assert rough_products
    assert relative_error(model.predict(X), Ridge().fit(X, y).predict(X)) < 1e-6


@pytest.mark.parametrize("model", [NewtonSketchLogistic(), SketchedRidge()], ids=repr)
def test_a_second_level_saves_passes_on_hashed_categories(model, passes, monkeypatch):
    X, y = synthetic.clicks(150_000, 2**20)
    plain, slower = model.fit(X, y).coef_, len(passes)
    monkeypatch.setattr("sklearn_budget._linear.solvers.plan._SECOND_LEVEL_ENTRIES", 0)
    assert relative_error(X @ model.fit(X, y).coef_.T, X @ plain.T) < 1e-5
    assert len(passes) - slower < 0.85 * slower


def test_columns_that_are_numbered_anew_keep_their_own_coefficients(rng):
    X, y = synthetic.clicks(3000, 2**20)
    X.data, before = rng.random(X.nnz), X.indices.copy()
    factors = rng.uniform(0.5, 2, X.shape[1])
    model = NewtonSketchLogistic(penalty_factor=factors, tol=1e-9).fit(X, y)
    gradient = (expit(model.decision_function(X)) - y) @ X + factors * model.coef_[0]
    assert np.abs(gradient).max() < 1e-6
    assert np.array_equal(X.indices, before)


def test_more_classes_than_columns_give_scikit_learns_model(rng):
    y = np.arange(12_000) % 100
    X = rng.standard_normal((100, 9))[y] + rng.standard_normal((len(y), 9))
    weights = rng.integers(3, size=len(y))
    exact = LogisticRegression(solver="newton-cg", tol=1e-9).fit(X, y, weights).predict_proba(X)
    for storage in (np.array, np.asfortranarray, sparse.csr_array):
        found = NewtonSketchLogistic().fit(storage(X), y, weights).predict_proba(X)
        assert np.abs(found - exact).max() < 1e-5


def test_logistic_sketches_and_needs_under_a_quarter_of_the_memory_of_x(X, passes):
    y = labels_from(X, 2)
    model = NewtonSketchLogistic(random_state=0).fit(X, y)
    assert model.solver_ == "sketch_lbfgs"
    assert all(passes)
    assert 0 < len(passes) < 25
    gradient = (model.predict_proba(X)[:, 1] - y) @ X + model.coef_[0]
    assert np.linalg.norm(gradient) < 1e-7 * np.linalg.norm((y.mean() - y) @ X)
    assert method.peak_bytes(lambda: model.fit(X, y)) < X.nbytes / 4


def test_single_precision_is_predicted_without_a_copy(X):
    single = X.astype(np.float32)
    model = SketchedRidge().fit(single[:100], X[:100, 0])
    assert method.peak_bytes(lambda: model.predict(single)) < single.nbytes / 10


@pytest.mark.parametrize("twins", [False, True])
def test_plain_steps_save_passes_only_on_uncorrelated_columns(rng, passes, monkeypatch, twins):
    X = rng.standard_normal((30_000, 200))
    y = X @ rng.standard_normal(200) / 14 + rng.logistic(size=len(X)) > 0
    X[:, 1] = X[:, 1] * (1e-2 if twins else 1) + twins * X[:, 0]
    model = NewtonSketchLogistic(solver="sketch_lbfgs", sketch_size=2000, random_state=0)
    found, fewer = model.fit(X, y).decision_function(X), len(passes)
    monkeypatch.setattr(Uncorrelated, "explains", lambda *_: False)
    assert relative_error(found, model.fit(X, y).decision_function(X)) < 3e-6
    assert (fewer < len(passes) - fewer - 1) == (not twins)
