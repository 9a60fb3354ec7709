"""Models pickled by the first release load, and predict as they did. Never regenerate them."""

import pickle
import pickletools
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris

X, y = load_iris(return_X_y=True)
ROWS = X[[0, 70, 140]]


def stored(name):
    return (Path(__file__).parents[1] / "fixtures" / f"{name}_v1.pkl").read_bytes()


def test_a_stored_regressor_predicts_by_stages_and_refits():
    model = pickle.loads(stored("kernel_boost"))
    for predicted in (model.predict(ROWS), *model.staged_predict(ROWS, [model.n_iter_])):
        assert_allclose(predicted, [-0.018805683, 1.587098456, 2.030731377], atol=1e-6)
    assert clone(model).fit(X, y).score(X, y) > 0.9


def test_a_stored_classifier_predicts_by_stages_and_refits():
    model = pickle.loads(stored("kernel_boost_classifier"))
    for found in (model.predict_proba(ROWS), *model.staged_predict_proba(ROWS, [model.n_iter_])):
        assert_allclose(found[:, 1], [0.000177198, 0.422807650, 0.000412498], atol=1e-6)
    assert clone(model).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("name", ["kernel_boost", "kernel_boost_classifier"])
def test_a_pickle_names_no_private_module(name):
    fresh = pickle.dumps(clone(pickle.loads(stored(name))).fit(X, y))
    words = {word for _, word, _ in pickletools.genops(fresh) if isinstance(word, str)}
    assert {word for word in words if "sklearn_budget" in word} == {"sklearn_budget"}
