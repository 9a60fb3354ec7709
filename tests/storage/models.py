"""Models that between them use every operation on X, and the check that two fits agree."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

from sklearn_budget import (
    EarlyStoppedKernelBoost,
    EarlyStoppedKernelBoostClassifier,
    NewtonSketchLogistic,
    NewtonSketchLogisticCV,
    NewtonSketchRegressor,
    NewtonSketchRegressorCV,
    SketchedElasticNet,
    SketchedElasticNetCV,
    SketchedRidge,
    SketchedRidgeCV,
)
from sklearn_budget.constraints import L1Ball

_ALPHAS = [1e-6, 1, 1e6]
MODELS = {
    "ridge": SketchedRidge(),
    "ridge, sketched": SketchedRidge(solver="pcg", sketch_size=60),
    "ridge, sampled": SketchedRidge(solver="ihs", sketch="leverage", sketch_size=100),
    "ridge, one sketch": SketchedRidge(solver="sketch_and_solve", sketch="srht", sketch_size=100),
    "ridge, singular": SketchedRidge(0),
    "ridge, in a ball": SketchedRidge(constraint=L1Ball(0.5)),
    "ridge, left out": SketchedRidgeCV(_ALPHAS),
    "ridge, on folds": SketchedRidgeCV(_ALPHAS, cv=2),
    "logistic": NewtonSketchLogistic(solver="sketch_lbfgs", sketch_size=100),
    "logistic, three classes": NewtonSketchLogistic(solver="newton_cg"),
    "huber": NewtonSketchRegressor("huber"),
    "lasso": SketchedElasticNet(0.01, l1_ratio=1),
    "lasso, on folds": SketchedElasticNetCV(alphas=3, cv=2),
    "logistic, on folds": NewtonSketchLogisticCV(alphas=[3, 1], l1_ratios=[0.5], cv=2, tol=1e-7),
    "tweedie, left out": NewtonSketchRegressorCV("tweedie", alphas=[1, 0.01], cv="alo"),
    "kernel": EarlyStoppedKernelBoost(gamma="scale", n_components=40),
    "kernel, adaptive": EarlyStoppedKernelBoost(n_components=40, cv=2),
    "kernel, splines": EarlyStoppedKernelBoost("sobolev1", n_components=40),
    "kernel, classes": EarlyStoppedKernelBoostClassifier(
        gamma=0.1, n_components=20, stopping=None, max_iter=6
    ),
}

_rng = np.random.default_rng(0)
X = _rng.standard_normal((300, 6)) + 5
X[:, 5] = X[:, 4]
Y = X[:, 0] + np.sin(X[:, 1]) + 0.3 * _rng.standard_normal(len(X))
WEIGHTS = _rng.integers(0, 3, len(X)).astype(float)


def target(name):
    if not is_classifier(MODELS[name]):
        return Y
    return np.digitize(Y, [4, 5] if "three" in name else [4.5])


def outputs(model, rows):
    return model.predict_proba(rows) if is_classifier(model) else model.predict(rows)


def assert_fits_as_in_memory(name, moved, fetch, rows=X):
    """`moved` takes an array to where it is to be kept, and `fetch` brings one back."""
    model, y = clone(MODELS[name]).set_params(random_state=0), target(name)
    expected = outputs(clone(model).fit(rows, y, WEIGHTS), rows)
    model.fit(moved(rows), moved(y), moved(WEIGHTS))
    assert_allclose(fetch(outputs(model, moved(rows))), expected, atol=1e-5)
