import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import lsqr
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

from sklearn_budget import SketchedRidge
from sklearn_budget._linear.solvers.least_squares import EXACT_SOLVERS as SOLVERS
from sklearn_budget.sketches import _BY_NAME as SKETCHES
from sklearn_budget.sketches import SparseSign
from tests.linear.reference import conditioned, one_hot, relative_error, ridge_predictions

every_solver = pytest.mark.parametrize("solver", ["auto", *SOLVERS])
either_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])


@pytest.fixture
def data(rng):
    X = np.cumsum(rng.standard_normal((3000, 30)), axis=1) + 5
    return X, X @ rng.standard_normal(30) + 3 * rng.standard_normal(3000) + 10


@every_solver
@either_storage
@pytest.mark.parametrize("sketch", ["auto", *SKETCHES])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_solver_and_sketch_agrees_with_an_exact_solve(
    data, rng, solver, storage, sketch, intercept
):
    X, y = data
    weights = rng.exponential(size=len(y))
    model = SketchedRidge(30, solver=solver, sketch=sketch, fit_intercept=intercept, random_state=0)
    predicted = model.fit(storage(X), y, weights).predict(storage(X))
    exact = ridge_predictions(X, y, 30, weights, intercept)
    assert relative_error(predicted, exact, weights) < 1e-6
    assert (model.sketch_size_ > 0) == (solver in ("pcg", "ihs"))


@pytest.mark.parametrize("sketch", ["auto", *SKETCHES])
@pytest.mark.parametrize("condition", [1, 1e2, 1e4, 1e6, 1e8])
def test_pcg_takes_at_most_40_passes_whatever_the_conditioning(rng, passes, condition, sketch):
    X, basis = conditioned(4000, 50, condition)
    y = basis @ rng.standard_normal(50) + 0.03 * rng.standard_normal(4000)
    model = SketchedRidge(0, solver="pcg", sketch=sketch, fit_intercept=False, random_state=0)
    assert relative_error(model.fit(X, y).predict(X), basis @ (basis.T @ y)) < 1e-6
    assert model.sketch_size_ > 0
    assert 2 < len(passes) + 2 <= 40  # The columns' moments and the sketch are a pass each.


def test_a_larger_sketch_saves_the_passes_that_theory_predicts(data):
    for size in (124, 1984):
        model = SketchedRidge(solver="pcg", sketch_size=size, tol=1e-10, random_state=0).fit(*data)
        predicted = np.log(1e-10) / np.log(np.sqrt(31 / size))
        assert 0.6 * predicted < model.n_iter_[0] < 1.3 * predicted


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-8, 1e-11])
@pytest.mark.parametrize("alpha", [1e-3, 1e7])
def test_tol_bounds_the_error_of_the_predictions(data, tol, alpha):
    X, y = data
    model = SketchedRidge(alpha, solver="pcg", tol=tol, random_state=0).fit(X, y)
    assert relative_error(model.predict(X), ridge_predictions(X, y, alpha)) < tol


@pytest.mark.parametrize("alpha", [0, 1e-6, 1])
@pytest.mark.parametrize(("sketch", "size"), [("countsketch", 130), ("sparse_sign", 3)])
def test_a_poor_sketch_costs_time_and_not_accuracy(rng, alpha, sketch, size):
    X = np.column_stack([rng.standard_normal((2000, 5)), 100 * np.eye(2000, 100)])
    y = rng.standard_normal(2000)
    model = SketchedRidge(alpha, solver="pcg", sketch=sketch, sketch_size=size, random_state=0)
    assert relative_error(model.fit(X, y).predict(X), ridge_predictions(X, y, alpha)) < 1e-6


@every_solver
@either_storage
def test_each_target_has_its_own_alpha_and_its_own_units(data, rng, solver, storage):
    X, y = data
    Y = np.column_stack([y, 1e-9 * rng.standard_normal(len(y)), 1e9 * X[:, 0], 0 * y + 3])
    alphas = [1e4, 1.0, 1e4, 1.0]
    predicted = SketchedRidge(alphas, solver=solver).fit(storage(X), Y).predict(X)
    for t in range(3):
        assert relative_error(predicted[:, t], ridge_predictions(X, Y[:, t], alphas[t])) < 1e-6
    assert_allclose(predicted[:, 3], 3)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1), (-1, 2)])
def test_attributes_and_predictions_are_those_of_ridge(data, shape, intercept):
    y = data[1].reshape(shape)
    X = data[0][: len(y)]
    ours, theirs = (kind(fit_intercept=intercept).fit(X, y) for kind in (SketchedRidge, Ridge))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8, strict=True)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7, strict=True)


@every_solver
@either_storage
@pytest.mark.parametrize("alpha", [0, 1e-9, 1e-4, 1])
@pytest.mark.parametrize("shape", [(15, 30), (40, 600)])
def test_more_columns_than_rows_get_the_least_norm_solution(rng, solver, storage, alpha, shape):
    X, y = rng.standard_normal(shape) * np.geomspace(1, 30, shape[1]), rng.standard_normal(shape[0])
    centred = X - X.mean(axis=0)
    kernel = centred @ centred.T + alpha * np.eye(len(y))
    exact = centred.T @ np.linalg.lstsq(kernel, y - y.mean(), rcond=1e-12)[0]
    model = SketchedRidge(alpha, solver=solver).fit(storage(X), y)
    assert_allclose(model.coef_, exact, atol=1e-4 * np.abs(exact).max())


@pytest.mark.parametrize("storage", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_data_may_have_more_columns_than_a_factor_could_hold(rng, storage):
    X = one_hot(30_000, [5, 40, 1000, 200_000])
    y = X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(30_000)
    model = SketchedRidge(0.5, fit_intercept=False).fit(storage(X), y)
    exact = lsqr(X, y, damp=0.5**0.5, atol=1e-14, btol=1e-14)[0]
    assert relative_error(model.predict(X), X @ exact) < 1e-6
    assert (model.solver_, model.sketch_size_) == ("pcg", 0)
    with pytest.raises(ValueError, match=r"solver='direct' would factor a .* limit is 16,384"):
        SketchedRidge(solver="direct").fit(X, y)


@pytest.mark.parametrize("gap", [0, 1e-8])
def test_many_rows_of_dependent_columns_get_the_least_norm_solution(rng, gap):
    levels, y = one_hot(30_000, [3, 40, 150]).toarray(), rng.standard_normal(30_000)
    base = rng.standard_normal(30_000)
    X = np.column_stack([levels, base, base + gap * y])
    exact = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-12)[0]
    model = SketchedRidge(0, solver="direct").fit(sparse.csr_array(X), y)
    assert np.linalg.norm(model.coef_ - exact) < 1e-6 * np.linalg.norm(exact)


def test_no_seed_mistakes_a_weak_direction_for_a_flat_one(rng, monkeypatch):
    monkeypatch.setattr("sklearn_budget._linear.preconditioners.schedule._SLOW_QR", 0)
    base, y = rng.standard_normal((2, 200))
    X = np.column_stack([one_hot(200, [3, 4, 5]).toarray(), base, base + 5e-10 * y])
    for seed in range(150):
        assert SketchedRidge(0, solver="direct", random_state=seed).fit(X, y).score(X, y) > 0.999


def test_a_nearly_duplicate_pair_does_not_fool_the_diagonal_preconditioner(rng):
    X, y = one_hot(1500, [1200]), rng.standard_normal(1500)
    base = 1e3 * rng.standard_normal(1500)
    X = sparse.hstack([X, np.column_stack([base, base + 1e-2 * y])], format="csr")
    model = SketchedRidge(0.1, solver="pcg").fit(X, y)
    assert relative_error(model.predict(X), ridge_predictions(X, y, 0.1)) < 1e-6


@pytest.mark.parametrize("rare", ["none", "levels", "differences"])
def test_a_plain_sample_is_used_only_while_it_does_as_well_as_a_sketch(rng, monkeypatch, rare):
    sketched, apply = [], SparseSign._apply
    monkeypatch.setattr(SparseSign, "_apply", lambda *a, **k: sketched.append(1) or apply(*a, **k))
    X, y = rng.standard_normal((20_000, 60)), rng.standard_normal(20_000)
    if rare != "none":
        X[:, 30:] = (
            np.eye(20_000, 30) * np.geomspace(1, 30, 30) + (rare == "differences") * X[:, :30]
        )
    model = SketchedRidge(1e-3, solver="pcg", sketch_size=2000, random_state=0).fit(X, y)
    assert relative_error(model.predict(X), ridge_predictions(X, y, 1e-3)) < 1e-6
    assert bool(sketched) == (rare != "none")
    assert model.n_iter_[0] < (30 if rare == "differences" else 12)


def test_a_warm_start_from_the_solution_takes_one_iteration(data):
    model = SketchedRidge(solver="pcg", tol=1e-9, warm_start=True).fit(*data)
    assert model.n_iter_[0] > 5
    assert model.set_params(tol=1e-6).fit(*data).n_iter_[0] == 1


def test_the_same_seed_gives_the_same_bits(data):
    first, second = (SketchedRidge(solver="pcg", random_state=3).fit(*data) for _ in range(2))
    assert_array_equal(first.coef_, second.coef_)


def test_stopping_short_is_never_silent(data):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert SketchedRidge(solver="pcg", max_iter=2).fit(*data).n_iter_[0] == 2


def test_a_tolerance_below_rounding_error_ends_soon_with_a_warning(rng):
    X, y = conditioned(2000, 20, 1e10)[0], rng.standard_normal(2000)
    with pytest.warns(ConvergenceWarning, match="Rounding error"):
        assert SketchedRidge(0, solver="direct", tol=1e-14).fit(X, y).n_iter_[0] < 100
