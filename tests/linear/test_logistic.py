import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from sklearn_budget import NewtonSketchLogistic
from sklearn_budget._linear.solvers.newton import SOLVERS
from sklearn_budget.sketches import _BY_NAME as SKETCHES
from tests.linear.reference import conditioned, labels_from, logistic_probabilities, one_hot

every_solver = pytest.mark.parametrize("solver", SOLVERS)
either_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
two_and_three_classes = pytest.mark.parametrize("n_classes", [2, 3])


@pytest.fixture
def X(rng):
    return np.cumsum(rng.standard_normal((1500, 10)), axis=1) + 3


def tight_peer(**parameters):
    return LogisticRegression(solver="newton-cholesky", tol=1e-12, **parameters)


@every_solver
@either_storage
@two_and_three_classes
@pytest.mark.parametrize(("C", "intercept"), [(0.01, True), (1, False), (np.inf, True)])
def test_every_solver_agrees_with_an_exact_solve(X, rng, solver, storage, n_classes, C, intercept):
    y, weights = labels_from(X, n_classes), rng.exponential(size=len(X))
    model = NewtonSketchLogistic(C, solver=solver, fit_intercept=intercept, random_state=0)
    model.fit(storage(X), y, weights)
    exact = logistic_probabilities(X, y, C, weights, intercept)
    assert_allclose(model.predict_proba(storage(X)), exact, atol=3e-6)
    assert model.solver_ == solver


@two_and_three_classes
@pytest.mark.parametrize("sketch", SKETCHES)
@pytest.mark.parametrize("solver", ["newton_sketch", "sketch_lbfgs"])
def test_every_sketch_agrees_with_an_exact_solve(X, solver, sketch, n_classes):
    y = labels_from(X, n_classes)
    model = NewtonSketchLogistic(solver=solver, sketch=sketch, sketch_size=300, random_state=0)
    assert_allclose(model.fit(X, y).predict_proba(X), logistic_probabilities(X, y, 1), atol=3e-6)
    assert model.sketch_size_ == 300


def test_newton_sketch_steps_grow_with_the_digits_and_not_with_the_conditioning():
    def steps(condition, tol):
        X, basis = conditioned(4000, 20, condition)
        settings = {"solver": "newton_sketch", "sketch_size": 170, "random_state": 0}
        model = NewtonSketchLogistic(np.inf, tol=tol, **settings).fit(X, labels_from(basis, 2))
        assert model.sketch_size_ == 170
        return model.n_iter_[0]

    by_condition = [steps(condition, 1e-6) for condition in (1, 1e2, 1e4, 1e6, 1e8)]
    assert max(by_condition) <= min(by_condition) + 3
    for_three_digits = np.diff([steps(100, tol) for tol in (1e-2, 1e-5, 1e-8, 1e-11)])
    assert for_three_digits.min() >= 4
    assert for_three_digits.max() <= 9


@two_and_three_classes
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0, 1: 0.5}])
def test_attributes_and_weights_mean_what_they_do_in_scikit_learn(X, rng, n_classes, class_weight):
    y, weights = labels_from(X, n_classes), rng.exponential(size=len(X))
    ours = NewtonSketchLogistic(0.1, class_weight=class_weight).fit(X, y, weights)
    theirs = tight_peer(C=0.1, class_weight=class_weight).fit(X, y, weights)
    for name in ("coef_", "intercept_", "classes_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6, strict=True)
    for name in ("decision_function", "predict_proba", "predict_log_proba", "predict"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-6, strict=True)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


@two_and_three_classes
@pytest.mark.parametrize("C", [0.001, 100])
def test_wide_sparse_data_reaches_a_zero_gradient(n_classes, C):
    X = one_hot(20_000, [5, 40, 1000, 50_000])
    y = labels_from(X, n_classes)
    model = NewtonSketchLogistic(C).fit(X, y)
    residual = (model.predict_proba(X) - np.eye(n_classes)[y])[:, -len(model.coef_) :]
    gradient = (X.T @ residual).T + model.coef_ / C
    # The penalty makes the objective strongly convex, so this bounds the error of the slopes.
    assert C * np.linalg.norm(gradient) < 1e-4 * np.linalg.norm(model.coef_)
    assert model.solver_ == "newton_cg"


def test_rare_levels_in_wide_data_are_reported_as_separable():
    X = one_hot(5000, [5, 40, 2000])
    with pytest.warns(ConvergenceWarning, match="separable"):
        NewtonSketchLogistic(np.inf).fit(X, labels_from(X, 2, strength=0.5))


def test_a_factor_that_cannot_fit_is_refused_before_any_work():
    X = one_hot(20_000, [5, 50_000])
    with pytest.raises(ValueError, match=r"solver='newton' would factor .* Use solver='auto'"):
        NewtonSketchLogistic(solver="newton").fit(X, labels_from(X, 2))


@every_solver
@either_storage
def test_more_columns_than_rows(rng, solver, storage):
    X = rng.standard_normal((40, 230))
    y = labels_from(X, 2)
    model = NewtonSketchLogistic(solver=solver).fit(storage(X), y)
    assert_allclose(model.coef_, tight_peer().fit(X, y).coef_, atol=1e-5)


def test_many_classes_and_columns_are_preconditioned_class_by_class(rng):
    X = np.cumsum(rng.standard_normal((4000, 100)), axis=1)
    y = labels_from(X, 8)
    model = NewtonSketchLogistic(solver="newton_cg").fit(X, y)
    assert_allclose(model.predict_proba(X), tight_peer().fit(X, y).predict_proba(X), atol=1e-5)


def test_a_sample_of_rows_finds_the_rare_columns(rng, passes):
    X = np.column_stack([rng.standard_normal((20_000, 20)), 100 * np.eye(20_000, 30)])
    X[30:60] = X[:30]
    y = labels_from(X[:, :20], 2)
    y[30:60] = 1 - y[:30]
    model = NewtonSketchLogistic(solver="sketch_lbfgs", sketch_size=800, random_state=0).fit(X, y)
    assert_allclose(model.predict_proba(X), tight_peer().fit(X, y).predict_proba(X), atol=1e-4)
    assert 0 < len(passes) < 30


@every_solver
def test_one_wild_value_does_not_hide_the_rest_of_its_column(X, solver):
    y = labels_from(X, 2)
    clean = NewtonSketchLogistic().fit(X[1:], y[1:])
    column = np.argmax(np.abs(clean.coef_))
    # On the right side of the boundary, so that at the optimum the row has no loss at all.
    X[0, column] = 1e13 * np.sign(clean.coef_[0, column]) * (2 * y[0] - 1)
    model = NewtonSketchLogistic(solver=solver, random_state=0).fit(X, y)
    assert_allclose(model.coef_, clean.coef_, atol=1e-4)


@every_solver
@two_and_three_classes
def test_a_warm_start_saves_steps_and_changes_nothing_else(X, solver, n_classes):
    y = labels_from(X, n_classes)
    saved = 0
    for seed in range(6):  # A lucky sketch can save a cold start as many steps.
        cold = NewtonSketchLogistic(1.1, solver=solver, random_state=seed).fit(X, y)
        warm = NewtonSketchLogistic(solver=solver, warm_start=True, random_state=seed).fit(X, y)
        warm.set_params(C=1.1).fit(X, y)
        saved += cold.n_iter_ - warm.n_iter_
        assert_allclose(warm.predict_proba(X), cold.predict_proba(X), atol=1e-5)
    assert saved >= 6


def test_a_warm_start_from_other_data_does_no_harm(X):
    y = labels_from(X, 2)
    model = NewtonSketchLogistic(warm_start=True).fit(X[:, :3], labels_from(X, 3))
    model.fit(X, 1 - y).fit(1e4 * X, y)
    assert_allclose(model.predict_proba(1e4 * X), logistic_probabilities(1e4 * X, y, 1), atol=1e-6)


def test_a_class_without_weight_is_never_predicted(X):
    y = labels_from(X, 4)
    kept = y != 1
    model = NewtonSketchLogistic(class_weight={1: 0}).fit(X, y)
    exact = logistic_probabilities(X[kept], y[kept], 1)
    assert_allclose(model.predict_proba(X[kept]), np.insert(exact, 1, 0, axis=1), atol=1e-6)


@two_and_three_classes
@pytest.mark.parametrize("size", [1e-20, 1, 1e6])
def test_predict_is_the_largest_probability(X, n_classes, size):
    model = NewtonSketchLogistic(fit_intercept=False).fit(X, labels_from(X, n_classes))
    probabilities = model.predict_proba(size * X)
    assert_array_equal(model.predict(size * X), probabilities.argmax(axis=1))
    assert_allclose(softmax(model.predict_log_proba(size * X), axis=1), probabilities)
    assert np.isfinite(model.predict_log_proba(size * X)).all()


@every_solver
def test_stopping_short_is_never_silent(X, solver):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        NewtonSketchLogistic(solver=solver, max_iter=2).fit(X, labels_from(X, 2))


@every_solver
@two_and_three_classes
@pytest.mark.parametrize("hidden", [0, 1])
def test_a_level_seen_in_one_class_alone_is_reported_as_separable(X, solver, n_classes, hidden):
    y = labels_from(X, n_classes)
    level = np.zeros(len(y))
    level[np.flatnonzero(y == 1)[:5]] = 1
    level += hidden * X[:, 0]  # Then only a difference of two columns shows it.
    with pytest.warns(ConvergenceWarning, match="separable"):
        NewtonSketchLogistic(np.inf, solver=solver, random_state=0).fit(np.c_[X, level], y)
