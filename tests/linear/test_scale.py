"""Fits large enough for single precision, sketches and the compiled path."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from benchmarks import method, synthetic
from sklearn_budget import NewtonSketchLogistic, SketchedRidge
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
