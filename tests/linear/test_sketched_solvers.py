"""The iterative Hessian sketch, sketch and solve, and sketches that follow the data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from benchmarks.synthetic import regression
from sklearn_budget import NewtonSketchLogistic, SketchedRidge, sketched_ridge_path
from sklearn_budget.constraints import L1Ball
from sklearn_budget.sketches import _BY_NAME
from tests.linear.reference import logistic_probabilities, ridge_predictions


def test_four_rounds_of_ihs_match_least_squares_and_sketch_and_solve_does_not():
    errors = []
    for seed in range(8):
        rng, d = np.random.default_rng(seed), 40
        X, truth = rng.standard_normal((100 * d, d)), rng.standard_normal(d) / d**0.5
        y = X @ truth + rng.standard_normal(100 * d)
        ihs = SketchedRidge(0, solver="ihs", sketch_size=6 * d, max_iter=4, random_state=seed)
        with pytest.warns(ConvergenceWarning):
            ihs.fit(X, y)
        once = SketchedRidge(0, solver="sketch_and_solve", sketch_size=24 * d, random_state=seed)
        models = (SketchedRidge(0).fit(X, y), ihs, once.fit(X, y))
        errors.append([np.linalg.norm(model.coef_ - truth) for model in models])
    assert np.mean(errors, axis=0) == pytest.approx([0.10, 0.11, 0.23], rel=0.15)


@pytest.mark.parametrize("sketch", _BY_NAME)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_sketch_and_solve_has_the_excess_residual_that_theory_gives(sketch, storage):
    X, y = regression(8000, 30, 0.9)
    X, y = X + 5, y + 100
    least = np.sum((ridge_predictions(X, y, 0) - y) ** 2)
    model = SketchedRidge(0, solver="sketch_and_solve", sketch=sketch, sketch_size=300)
    fits = (model.set_params(random_state=seed).fit(storage(X), y) for seed in range(5))
    excess = np.mean([np.sum((fit.predict(X) - y) ** 2) / least - 1 for fit in fits])
    assert excess == pytest.approx(30 / 269, rel=0.4)
    assert model.solver_ == "sketch_and_solve"
    assert model.sketch_size_ == pytest.approx(300, rel=0.2 * (sketch == "leverage"))


def test_sketch_and_solve_takes_constraints_and_paths_and_fewer_rows_than_columns():
    X, y = regression(3000, 200, 0.99)
    settings = {"solver": "sketch_and_solve", "sketch_size": 150, "random_state": 0}
    model = SketchedRidge(1e4, **settings).fit(X, y)
    assert model.score(X, y) > 0.7
    assert_allclose(sketched_ridge_path(X, y, [1, 1e4], **settings)[0][1], model.coef_, atol=1e-8)
    assert np.abs(model.set_params(constraint=L1Ball(0.5)).fit(X, y).coef_).sum() == pytest.approx(
        0.5
    )


@pytest.mark.parametrize("solver", ["ihs", "sketch_and_solve"])
def test_a_sketch_too_small_for_its_solver_is_refused(solver):
    with pytest.raises(ValueError, match=f"sketch_size=20 is too small for solver='{solver}'"):
        SketchedRidge(0, solver=solver, sketch_size=20).fit(*regression(500, 20, 0.5))


def test_the_sketch_is_smaller_than_the_columns_where_the_effective_dimension_is():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 10)) @ rng.standard_normal((10, 1200))
    X += 1e-3 * rng.standard_normal(X.shape)
    y = X[:, 0] + rng.standard_normal(4000)
    strong, weak = (SketchedRidge(a, solver="pcg", random_state=0).fit(X, y) for a in (10, 1e-5))
    assert 0 < strong.sketch_size_ < 1200
    assert not 0 < weak.sketch_size_ <= 1200  # 0 is no sketch at all
    assert strong.n_iter_[0] <= 20
    assert_allclose(
        strong.predict(X), SketchedRidge(10, solver="direct").fit(X, y).predict(X), atol=1e-5
    )


def rare_levels():
    X, y = regression(6000, 10, 0.9)
    return np.column_stack([X, 30 * np.eye(6000, 30)]), y + np.pad(
        np.resize([40, -40], 30), (0, 5970)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("solver", ["pcg", "ihs"])
@pytest.mark.parametrize(("sketch", "size"), [("uniform", 400), ("countsketch", 60), ("srht", 5)])
def test_a_poor_sketch_is_enlarged_and_the_answer_is_right(sketch, size, solver, seed):
    X, y = rare_levels()
    model = SketchedRidge(1e-3, solver=solver, sketch=sketch, sketch_size=size, random_state=seed)
    expected = ridge_predictions(X, y, 1e-3)
    assert np.linalg.norm(model.fit(X, y).predict(X) - expected) < 1e-6 * np.linalg.norm(expected)
    assert model.n_iter_[0] < 150


def test_a_leverage_sample_keeps_the_rows_that_a_uniform_one_misses():
    X, y = rare_levels()
    settings = {"solver": "sketch_and_solve", "sketch_size": 400, "random_state": 0}
    scores = {
        s: SketchedRidge(sketch=s, **settings).fit(X, y).score(X, y)
        for s in ("uniform", "leverage")
    }
    assert scores["uniform"] < 0.5 < 0.95 < scores["leverage"]
    model = NewtonSketchLogistic(solver="sketch_lbfgs", sketch="uniform", sketch_size=400)
    expected = logistic_probabilities(X, 1 * (y > 0), 1.0)
    assert_allclose(model.fit(X, 1 * (y > 0)).predict_proba(X), expected, atol=1e-4)
