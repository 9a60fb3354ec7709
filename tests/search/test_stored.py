"""Searches pickled by the first release load whole. Never regenerate them."""

import pickle
import pickletools
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget.strategies import Coarse
from tests.linear.reference import logistic_probabilities

X, y = load_iris(return_X_y=True)
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def stored():
    return pickle.loads((FIXTURES / "coarse_grid_search_v1.pkl").read_bytes())


def test_a_stored_search_predicts_scores_and_refits(stored):
    assert stored.strategy == Coarse(ratio=3.0)
    for search in (stored, clone(stored).fit(X, y)):
        assert search.best_params_ == {"C": 1.0}
        assert_allclose(search.predict_proba(X), logistic_probabilities(X, y, 1.0), atol=1e-6)
        assert search.best_score_ == pytest.approx(search.score(X, y) - 0.1 / 150**0.5)
        assert set(search.history_["candidate"]) == {0, 1, 2}


def test_a_stored_random_search_predicts_reports_and_refits():
    stored = pickle.loads((FIXTURES / "coarse_random_search_v1.pkl").read_bytes())
    theirs = RandomizedSearchCV(Ridge(), stored.param_distributions, n_iter=4, random_state=0)
    theirs.fit(X, y)
    for search in (stored, clone(stored).fit(X, y)):
        assert search.cv_results_["params"] == theirs.cv_results_["params"]
        assert search.best_score_ == pytest.approx(theirs.best_score_)
        assert_allclose(search.predict(X), theirs.predict(X), atol=1e-6)
        assert "More time: will not help" in search.report()


def test_a_random_search_stored_before_proposals_existed_gains_their_default():
    stored = pickle.loads((FIXTURES / "coarse_random_search_v1.pkl").read_bytes())
    assert stored.get_params()["proposals"] == clone(stored).proposals == "auto"
    assert "proposals" not in repr(stored)


def test_a_pickle_names_no_private_module(stored):
    operations = pickletools.genops(pickle.dumps(clone(stored).fit(X, y)))
    words = {word for _, word, _ in operations if isinstance(word, str)}
    assert not {word for word in words if word.startswith("sklearn_budget._")}


def test_a_state_gains_new_parameters_and_a_newer_one_is_refused(stored):
    state, blank = stored.__getstate__(), CoarseGridSearchCV.__new__(CoarseGridSearchCV)
    del state["pre_dispatch"]
    blank.__setstate__(state)
    assert blank.pre_dispatch == "2*n_jobs"
    with pytest.raises(ValueError, match="newer sklearn-budget"):
        blank.__setstate__({**state, "_state_version": 10**6})
