import pickle

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy.stats import loguniform, uniform
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_budget import CoarseGridSearchCV, CoarseRandomSearchCV
from sklearn_budget.exceptions import BudgetTooSmallError
from tests.search.toys import Toy, numbered, rows_as_cost

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")
X, y = load_diabetes(return_X_y=True)


def test_with_budget_to_spare_it_is_randomized_search():
    space = [{"alpha": loguniform(1e-3, 10)}, {"alpha": uniform(), "fit_intercept": [False]}]
    ours = CoarseRandomSearchCV(Ridge(), space, n_iter=6, random_state=3).fit(X, y)
    theirs = RandomizedSearchCV(Ridge(), space, n_iter=6, random_state=3).fit(X, y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))


def test_a_space_too_large_to_list_is_searched_within_the_budget():
    space = {"quality": np.linspace(0, 1, 10**4), "C": range(1, 10**4)}
    search = CoarseRandomSearchCV(Toy(), space, budget=20_000, cost=rows_as_cost, random_state=0)
    assert search.fit(*numbered(20_000)).best_params_["quality"] > 0.95
    with pytest.raises(ValueError, match="Invalid parameter 'colour'"):
        search.set_params(param_distributions={"colour": uniform()}).fit(*numbered(50))


def test_lists_with_more_combinations_than_an_index_can_number_are_drawn_from():
    space = dict.fromkeys(["quality", "C", "trouble"], range(10**7))
    search = CoarseRandomSearchCV(Toy(), space, n_iter=4, budget=1e6, cost=rows_as_cost)
    drawn = [params["quality"] for params in search.fit(*numbered(50)).cv_results_["params"]]
    assert (len(set(drawn)), search.best_params_["quality"]) == (4, max(drawn))


def test_drawing_candidates_stops_early_unless_a_checkpoint_needs_them_all(tmp_path):
    search = CoarseRandomSearchCV(Toy(), {"quality": uniform()}, n_iter=10**6, budget=0.3)
    with parallel_config("threading"):
        search.set_params(random_state=0).fit(*numbered(50))
        assert 50 <= len(search.cv_results_["params"]) < 10**6
        with pytest.raises(BudgetTooSmallError, match="Lower n_iter"):
            search.set_params(budget=0.01, checkpoint=tmp_path).fit(*numbered(50))
    with pytest.raises(ValueError, match="n_iter must be at most 1,000,000"):
        search.set_params(n_iter=10**6 + 1, cost=rows_as_cost).fit(*numbered(50))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([CoarseRandomSearchCV(Ridge(), {"alpha": [0.1, 1.0]})])
def test_passes_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("strategy", ["auto", "uniform"])
def test_refit_rows_all_passes_over_a_better_candidate_that_cannot_afford_them(strategy):
    search = CoarseGridSearchCV(
        Toy(),
        {"quality": [0.1, 0.2, 0.9]},
        budget=50_000,
        strategy=strategy,
        cost=lambda params, n: 10 * params["quality"] * n,
    )
    assert search.fit(*numbered(10_000)).best_params_ == {"quality": 0.9}
    search.set_params(refit_rows="all").fit(*numbered(10_000))
    assert (search.best_params_, search.best_n_samples_) == ({"quality": 0.2}, 10_000)
    with pytest.raises(BudgetTooSmallError):
        search.set_params(budget=9000).fit(*numbered(10_000))
