"""Models pickled by the release that introduced them load, and predict as they did.

Never regenerate them. All were fitted on iris, with the parameters that the tests assert.
"""

import pickle
import pickletools
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris

from sklearn_budget import NewtonSketchLogistic, SketchedRidge
from tests.linear.reference import logistic_probabilities, ridge_predictions

FIXTURES = Path(__file__).parents[1] / "fixtures"
X, y = load_iris(return_X_y=True)


def load(name):
    return pickle.loads((FIXTURES / name).read_bytes())


def test_a_stored_ridge_predicts_and_refits():
    model = load("sketched_ridge_v1.pkl")
    assert (model.alpha, model.solver, model.sketch.n_nonzeros) == (2.0, "pcg", 3)
    for ridge in (model, clone(model).fit(X, y)):
        assert_allclose(ridge.predict(X), ridge_predictions(X, y, 2.0), atol=1e-5)


def test_a_stored_classifier_predicts_and_refits():
    model = load("newton_sketch_logistic_v1.pkl")
    assert model.C == 0.5
    for classifier in (model, clone(model).fit(X, y)):
        assert_allclose(classifier.predict_proba(X), logistic_probabilities(X, y, 0.5), atol=1e-6)


@pytest.mark.parametrize("estimator", [SketchedRidge, NewtonSketchLogistic])
def test_a_pickle_names_no_private_module(estimator):
    stored = pickle.dumps(estimator(sketch="srht").fit(X, y))
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert {word for word in words if "sklearn_budget" in word} == {"sklearn_budget"}


def test_a_stored_ridge_cv_predicts_and_refits():
    model = load("sketched_ridge_cv_v1.pkl")
    for ridge in (model, clone(model).fit(X, y)):
        assert ridge.alpha_ == 1
        assert_allclose(ridge.predict(X), ridge_predictions(X, y, 1.0), atol=1e-5)


def test_a_stored_regressor_keeps_its_loss_and_constraint():
    model = load("newton_sketch_regressor_v1.pkl")
    assert (model.loss.delta, model.constraint.radius) == (0.5, 0.5)
    for regressor in (model, clone(model).fit(X, y)):
        assert_allclose(regressor.predict(X[::70]), [-0.0108627, 1.465065, 1.840168], atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")
@pytest.mark.parametrize(
    ("name", "predictions"),
    [
        ("sketched_elastic_net", [-0.044571, 1.469042, 1.808427]),
        ("sketched_elastic_net_cv", [-0.017466, 1.486114, 1.891185]),
        ("newton_sketch_logistic_cv", [0, 2, 2]),
        ("newton_sketch_regressor_cv", [0.092558, 1.184199, 2.1369]),
    ],
)
def test_a_stored_path_model_predicts_and_refits_and_names_no_private_module(name, predictions):
    model = load(f"{name}_v1.pkl")
    for fitted in (model, clone(model).fit(X, y)):
        assert_allclose(fitted.predict(X[::70]), predictions, atol=1e-5)
        assert b"sklearn_budget._" not in pickle.dumps(fitted)
