"""Ordinary inputs on which a careless linear solver is silently wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from sklearn_budget import (
    NewtonSketchLogistic,
    NewtonSketchLogisticCV,
    NewtonSketchRegressor,
    NewtonSketchRegressorCV,
    SketchedElasticNet,
    SketchedElasticNetCV,
    SketchedRidge,
    SketchedRidgeCV,
    _design,
    sketched_ridge_path,
)
from sklearn_budget._linear.solvers import least_squares, newton
from tests.linear.reference import logistic_probabilities, relative_error, ridge_predictions

ridge_solvers = pytest.mark.parametrize("solver", ["auto", *least_squares.EXACT_SOLVERS])
logistic_solvers = pytest.mark.parametrize("solver", ["auto", *newton.SOLVERS])
either_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])


@pytest.fixture
def data(rng):
    Z = rng.standard_normal((100_000, 5))
    return Z, Z.sum(axis=1) + 0.1 * rng.standard_normal(100_000)


@pytest.fixture(params=["numpy", "compiled"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(_design, "COMPILED_ENTRIES", 1 if request.param == "compiled" else 10**9)


def with_first_column(Z, column):
    return np.column_stack([column, Z[:, 1:]])


def timestamp_with_a_gap(Z):
    X = with_first_column(Z, 1.7e9 + 1e6 * Z[:, 0])
    X[7, 0] = 0
    return sparse.csr_array(X)


AWKWARD_UNITS = {
    "single precision far from zero": lambda Z: (Z + 1e4).astype("float32"),
    "sparse timestamp": lambda Z: sparse.csr_array(with_first_column(Z, 1.7e9 + 1e6 * Z[:, 0])),
    "sparse, mixed units": lambda Z: sparse.csr_array(Z * np.logspace(0, 5, 5)),
    "milliseconds": lambda Z: with_first_column(Z, 1.7e12 + 1e9 * Z[:, 0]),
    "a minute in milliseconds": lambda Z: sparse.csr_array(1.7e12 + 1e4 * Z),
    "past single precision's range": lambda Z: 1e40 * Z,
}


@ridge_solvers
@pytest.mark.parametrize("kind", AWKWARD_UNITS)
def test_ridge_is_right_in_any_units(data, either_path, kind, solver):
    X, y = AWKWARD_UNITS[kind](data[0]), data[1]
    assert SketchedRidge(solver=solver).fit(X, y).score(X, y) == pytest.approx(0.998, abs=1e-4)


@ridge_solvers
def test_a_sparse_timestamp_may_be_missing(data, solver):
    X, y = timestamp_with_a_gap(data[0]), data[1]
    predicted = SketchedRidge(solver=solver).fit(X, y).predict(X)
    assert relative_error(predicted, ridge_predictions(X, y, 1)) < 1e-6


@pytest.mark.parametrize("kind", AWKWARD_UNITS)
def test_the_classifier_is_right_in_any_units(data, either_path, kind):
    X, y = AWKWARD_UNITS[kind](data[0]), data[1] > 0
    assert NewtonSketchLogistic().fit(X, y).score(X, y) == pytest.approx(0.986, abs=1e-3)


@logistic_solvers
def test_every_classifier_solver_copes_with_a_timestamp(data, solver):
    X, y = AWKWARD_UNITS["milliseconds"](data[0]), data[1] > 0
    model = NewtonSketchLogistic(solver=solver).fit(X, y)
    assert model.score(X, y) == pytest.approx(0.986, abs=1e-3)


@logistic_solvers
def test_separable_classes_without_a_penalty_are_reported(data, solver):
    X = data[0][:200]
    with pytest.warns(ConvergenceWarning, match="separable") as caught:
        model = NewtonSketchLogistic(np.inf, solver=solver).fit(X, X[:, 0] > 0)
    assert len(caught) == 1
    assert model.score(X, X[:, 0] > 0) == 1


@logistic_solvers
def test_raw_measurements_reach_the_optimum(solver):
    X, y = load_breast_cancer(return_X_y=True)
    model = NewtonSketchLogistic(solver=solver, random_state=0).fit(X, y)
    objective = log_loss(y, model.predict_proba(X), normalize=False) + (model.coef_**2).sum() / 2
    assert objective == pytest.approx(53.7946, abs=1e-4)


@ridge_solvers
@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-200), (0, 1e200)])
def test_the_target_may_be_in_any_units(data, solver, offset, unit):
    Z, y = data[0][:2000], data[1][:2000]
    model = SketchedRidge(solver=solver).fit(Z, offset + unit * y)
    assert relative_error((model.predict(Z) - offset) / unit, ridge_predictions(Z, y, 1)) < 1e-6


@pytest.fixture
def degenerate(data):
    """Duplicate, proportional, constant and zero columns, and every level of a category."""
    Z, y = data[0][:2000], data[1][:2000]
    levels = np.eye(3)[np.arange(2000) % 3]
    return np.column_stack([Z, Z[:, 0], 50 * Z[:, 1], 0 * y + 0.1, 0 * y, levels]), y


@ridge_solvers
@either_storage
def test_without_a_penalty_dependent_columns_get_the_least_norm(degenerate, solver, storage):
    X, y = np.column_stack([degenerate[0], np.eye(2000, 4)]), degenerate[1]
    exact = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    model = SketchedRidge(0, solver=solver, tol=1e-9, random_state=0).fit(storage(X), y)
    assert_allclose(model.coef_, exact, atol=1e-6)


def test_duplicate_timestamps_share_their_coefficient(data):
    Z, y = data[0][:2000], data[1][:2000]
    X = np.column_stack([1e9 * Z[:, 0], 1e9 * Z[:, 0], Z[:, 1:]])
    assert_allclose(SketchedRidge(0).fit(X, y).coef_[:2], 0.5e-9, rtol=0.01)


@logistic_solvers
@either_storage
@pytest.mark.parametrize("C", [1, np.inf])
def test_the_classifier_copes_with_dependent_columns(degenerate, rng, solver, storage, C):
    X, y = degenerate[0], degenerate[1] > rng.logistic(size=2000)
    model = NewtonSketchLogistic(C, solver=solver, random_state=0).fit(storage(X), y)
    assert_allclose(model.predict_proba(X), logistic_probabilities(X, y, C), atol=3e-6)


@ridge_solvers
@pytest.mark.parametrize("alpha", [0, 1])
def test_one_row_or_no_variation_gives_the_mean(solver, alpha):
    model = SketchedRidge(alpha, solver=solver)
    assert_allclose(model.fit([[1.0, 2.0]], [5.0]).predict([[7, 7]]), 5)
    assert_allclose(model.fit(np.full((4, 300), 0.1), [1, 2, 3, 6]).predict([[7] * 300]), 3)


@logistic_solvers
def test_a_classifier_with_no_variation_gives_the_frequencies(solver):
    model = NewtonSketchLogistic(solver=solver).fit(np.ones((10, 2)), [0] * 2 + [1] * 3 + [2] * 5)
    assert_allclose(model.predict_proba([[1, 1]]), [[0.2, 0.3, 0.5]])


@either_storage
@pytest.mark.parametrize("estimator", [SketchedRidge, NewtonSketchLogistic])
def test_rows_without_weight_do_not_count_however_wild(data, either_path, estimator, storage):
    X, y = data[0][:500] + 1e6, np.sign(data[1][:500])
    weights = np.arange(500) % 3 == 0
    exact = estimator().fit(X[weights], y[weights])
    X[~weights] = -1e12
    assert_allclose(estimator().fit(storage(X), y, weights).coef_, exact.coef_, rtol=1e-7)


CONTAINERS = {
    "integers": lambda X: X.astype(np.int8),
    "booleans": lambda X: X.astype(bool),
    "objects": lambda X: X.astype(object),
    "lists": np.ndarray.tolist,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=0)[::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "big-endian": lambda X: X.astype(">f8"),
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "coo of integers": lambda X: sparse.coo_array(X.astype(int)),
    "csc": sparse.csc_matrix,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_container_does_not_change_the_model(data, either_path, container):
    X, y = (data[0][:300] > 0).astype(float), data[1][:300]
    held = CONTAINERS[container](X)
    assert_allclose(SketchedRidge().fit(held, y).predict(held), ridge_predictions(X, y, 1))
    probabilities = NewtonSketchLogistic().fit(held, y > 0).predict_proba(held)
    assert_allclose(probabilities, logistic_probabilities(X, y > 0, 1), atol=1e-8)


@pytest.mark.parametrize("series", [np.array, pd.Series, pl.Series, pd.Categorical])
def test_labels_may_be_strings(data, series):
    X, labels = data[0][:300], np.where(data[1][:300] > 0, "late", "on time").tolist()
    model = NewtonSketchLogistic(class_weight={"late": 2}).fit(X, series(labels))
    numbered = NewtonSketchLogistic(class_weight={0: 2}).fit(X, (data[1][:300] <= 0).astype(int))
    assert_array_equal(model.predict(X), np.array(["late", "on time"])[numbered.predict(X)])


@ridge_solvers
@pytest.mark.parametrize("alpha", [3e-5, 1e-6])
def test_wide_sparse_columns_of_unlike_sizes_converge_under_a_weak_penalty(rng, solver, alpha):
    X = sparse.random_array((1000, 21_000), density=0.02, rng=rng, format="csr")
    X.data *= np.exp(rng.standard_normal(21_000))[X.indices]
    y = rng.standard_normal(1000)
    centring = np.eye(1000) - 1 / 1000
    kernel = centring @ (X @ X.T).toarray() @ centring + 1 + alpha * np.eye(1000)
    exact = X.T @ np.linalg.solve(kernel, y - y.mean())
    model = SketchedRidge(alpha, solver=solver).fit(X, y)
    assert np.linalg.norm(model.coef_ - exact) < 1e-5 * np.linalg.norm(exact)
    assert model.n_iter_ < 500


def test_a_multinomial_hessian_that_overflows_single_precision_is_quiet(rng):
    Z = rng.standard_normal((17_000, 60))
    y = np.digitize(Z[:, 0] + rng.logistic(size=17_000), [-1, 1])
    model = NewtonSketchLogistic(solver="newton").fit(1e25 * Z, y)
    unscaled = NewtonSketchLogistic(np.inf).fit(Z, y)
    assert_allclose(model.predict_proba(1e25 * Z), unscaled.predict_proba(Z), atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        SketchedRidge(),
        SketchedElasticNet(0.01),
        NewtonSketchLogistic(l1_ratio=0.5),
        NewtonSketchRegressor(),
    ],
    ids=repr,
)
def test_hashed_columns_give_the_model_of_the_occupied_ones(model, rng):
    narrow = sparse.random_array((200, 30), density=0.3, format="csr", rng=rng)
    places, y = np.sort(rng.choice(2**20, 30, replace=False)), rng.integers(0, 3, 200)
    wide = sparse.csr_array((narrow.data, places[narrow.indices], narrow.indptr), (200, 2**20))
    expected = model.fit(narrow, y).coef_
    for warm_start in (False, True):
        coef = model.set_params(warm_start=warm_start).fit(wide, y).coef_
        assert np.abs(coef[..., places] - expected).max() < 1e-5
        assert np.count_nonzero(coef) == np.count_nonzero(coef[..., places])


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")
@pytest.mark.parametrize("cv", [None, 3])
def test_hashed_columns_give_the_path_of_the_occupied_ones(cv, rng):
    narrow, y = sparse.random_array((200, 30), density=0.3, format="csr", rng=rng), rng.random(200)
    wide = sparse.csr_array((narrow.data, narrow.indices * 1000, narrow.indptr), (200, 2**17))
    expected, found = (SketchedRidgeCV(cv=cv).fit(X, y) for X in (narrow, wide))
    assert_allclose(found.scores_, expected.scores_)
    assert_allclose(found.predict(wide), expected.predict(narrow))
    coefs = [sketched_ridge_path(X, y, [1, 10])[0] for X in (narrow, wide)]
    assert_allclose(coefs[1][:, :30_000:1000], coefs[0])


@pytest.mark.parametrize("seed", [17, 25, 30, 48])
@pytest.mark.parametrize("solver", ["sketch_lbfgs", "newton_cg"])
def test_one_wild_row_does_not_end_a_multinomial_fit_short_of_tol(seed, solver):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((2000, 8))
    y = (X[:, :3] + rng.gumbel(size=(2000, 3))).argmax(axis=1)
    X[0] *= 1e9
    exact = NewtonSketchLogistic(solver="newton", tol=1e-9, max_iter=500).fit(X, y)
    model = NewtonSketchLogistic(solver=solver, sketch="srht", random_state=seed).fit(X, y)
    right, p = exact.decision_function(X[1:]), exact.predict_proba(X[1:])

    def norm(z):
        return np.sqrt(np.sum(p * (z - np.sum(p * z, axis=1, keepdims=True)) ** 2))

    assert norm(model.decision_function(X[1:]) - right) < 1.1e-6 * norm(right - right.mean(axis=0))


@pytest.mark.parametrize("seed", [0, 17, 44])
def test_positive_ridge_on_few_rows_in_many_units_takes_one_exact_solve(seed, passes):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((8, 60)) * 10 ** rng.uniform(-3, 9, 60), rng.standard_normal(8)
    stacked = np.vstack([X - X.mean(axis=0), np.eye(60)])
    lengths = np.linalg.norm(stacked, axis=0)
    exact = nnls(stacked / lengths, np.append(y - y.mean(), np.zeros(60)))[0] / lengths
    model = SketchedRidge(positive=True).fit(X, y)
    assert_allclose(model.predict(X), (X - X.mean(axis=0)) @ exact + y.mean(), atol=1e-8)
    assert (model.solver_, passes) == ("active_set", [])


def test_leave_one_out_that_would_dwarf_sparse_x_is_refused_with_its_size(rng):
    X = sparse.random_array((12_000, 1_000_000), density=1e-5, format="csr", rng=rng)
    with pytest.raises(ValueError, match=r"12,000 × 12,000 .* 4\.6 GB.*cv='gcv'"):
        SketchedRidgeCV().fit(X, rng.random(12_000))


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_row_id_as_the_label_is_refused_with_its_size(data):
    with pytest.raises(ValueError, match=r"12,000 classes in 12,000 rows.* 1,152 MB"):
        NewtonSketchLogistic().fit(data[0][:12_000], np.arange(12_000))


@pytest.mark.parametrize("kind", AWKWARD_UNITS)
def test_the_lasso_is_right_in_any_units(data, kind):
    X, y = AWKWARD_UNITS[kind](data[0][:3000]), data[1][:3000]
    model = SketchedElasticNetCV(l1_ratio=1, alphas=[1e-5], cv=2).fit(X, y)
    assert model.score(X, y) == pytest.approx(0.998, abs=3e-4)
    assert_allclose(model.mse_path_, 0.01, rtol=0.1)


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")
@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-200), (0, 1e200)])
def test_the_target_of_the_lasso_may_be_in_any_units(data, offset, unit):
    Z, y = data[0][:500], data[1][:500]
    plain, model = (SketchedElasticNetCV(l1_ratio=1, alphas=9) for _ in range(2))
    expected = plain.fit(Z, y).predict(Z)
    assert_allclose(
        (model.fit(Z, offset + unit * y).predict(Z) - offset) / unit, expected, atol=1e-5
    )


@pytest.mark.parametrize(
    "model", [SketchedElasticNetCV(), NewtonSketchLogisticCV(), NewtonSketchRegressorCV()], ids=repr
)
def test_cross_validation_with_no_variation_in_x_gives_the_mean(model):
    X, y = np.full((20, 3), 0.1), np.resize([0, 1, 1, 1], 20)
    predict = getattr(model.fit(X, y), "predict_proba", model.predict)
    assert predict([[7, 7, 7]]).ravel()[-1] == pytest.approx(0.75)
