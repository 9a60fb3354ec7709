"""Models pickled in each state version load, and predict as they did. Never regenerate them."""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris

X, y = load_iris(return_X_y=True)
ROWS = X[[0, 70, 140]]
SHOPS = pd.DataFrame(
    {"town": ["Rye", None], "size": [0.5, np.nan], "day": pd.Timestamp("2020-02-01"), "open": True}
)


def stored(name, version=1):
    return (Path(__file__).parents[1] / "fixtures" / f"{name}_v{version}.pkl").read_bytes()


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


def test_a_model_of_state_1_has_importances_and_says_why_it_has_no_intervals():
    model = pickle.loads(pickle.dumps(pickle.loads(stored("kernel_boost"))))
    assert (model.kernel, model.kernel_, model.budget) == ("rbf", "rbf", None)
    assert model.feature_importances_[2:].sum() > 0.5  # the petals
    with pytest.raises(ValueError, match="stored by an earlier release"):
        model.predict_interval(ROWS)


def test_stored_models_of_a_frame_predict_as_they_did():
    model, classifier = (pickle.loads(stored(f"kernel_boost{k}", 2)) for k in ("", "_classifier"))
    assert_allclose(model.predict(SHOPS), [3.69273002, 4.75377955], atol=1e-6)
    bounds = [[3.2478165, 4.1521141], [4.30886603, 5.21316363]]
    assert_allclose(model.predict_interval(SHOPS), bounds, atol=1e-6)
    assert_allclose(classifier.decision_function(SHOPS), [2.87965756, 3.2480459], atol=1e-6)
