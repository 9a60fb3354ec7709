"""The candidates that a random search adds to its draws."""

import numpy as np
import pytest
from scipy.stats import loguniform, randint, uniform
from sklearn.model_selection import ParameterSampler

from sklearn_budget import CoarseRandomSearchCV
from tests.search.test_checkpoint import Counted, Tally, assert_same
from tests.search.toys import numbered, rows_as_cost

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")

SPACE = {
    "quality": uniform(0.2, 0.5),
    "C": loguniform(2, 50),  # which leaves out the estimator's own 1.0
    "needs_rows": randint(0, 9),
    "trouble": [None, "none either"],
}
N_ITER = 200


def run(space=SPACE, interrupt_at=None, **settings):
    Tally.fits, Tally.interrupt_at = 0, interrupt_at
    settings = {"n_iter": N_ITER, "budget": 20_000, "cost": rows_as_cost} | settings
    search = CoarseRandomSearchCV(Counted(), space, random_state=0, **settings)
    return search.fit(*numbered(500))


@pytest.fixture(scope="module")
def search():
    return run()


def test_the_draws_stay_the_first_rows_and_only_proposals_that_were_tried_follow(search):
    results = search.cv_results_
    assert results["params"][:N_ITER] == list(ParameterSampler(SPACE, N_ITER, random_state=0))
    assert set(results["status"][N_ITER:]) == {"scored"}
    assert {len(column) for column in results.values()} == {len(results["params"])}
    assert results["param_C"].tolist() == [params["C"] for params in results["params"]]


def test_the_history_and_the_winner_name_the_rows_of_proposals(search):
    params, history = search.cv_results_["params"], search.history_
    scored = history["status"] == "scored"
    qualities = np.array([params[row]["quality"] for row in history["candidate"][scored]])
    assert history["score"][scored] == pytest.approx(qualities - 1 / history["n_samples"][scored])
    assert search.best_params_ == params[search.best_index_]
    assert search.best_params_.items() <= search.best_estimator_.get_params().items()
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1


def test_proposals_stay_in_the_support(search):
    proposals = search.cv_results_["params"][N_ITER:]
    assert proposals
    for params in proposals:
        assert 0.2 <= params["quality"] <= 0.7
        assert 2 <= params["C"] <= 50
        assert isinstance(params["needs_rows"], int)
        assert params["needs_rows"] in range(9)
        assert params["trouble"] in SPACE["trouble"]


def test_a_proposal_never_mixes_two_dicts():
    spaces = [
        {"quality": uniform(0, 0.3), "C": [1, 2]},
        {"quality": uniform(0.6, 0.3), "C": [3, 4]},
    ]
    for params in run(spaces).cv_results_["params"]:
        assert (params["C"] > 2) == (params["quality"] >= 0.6)
        assert params["quality"] <= (0.9 if params["C"] > 2 else 0.3)


def test_the_first_fit_has_the_estimators_own_values_or_the_nearest(search):
    first = search.cv_results_["params"][search.history_["candidate"][0]]
    assert first == {
        "quality": 0.5,
        "C": pytest.approx(2, rel=0.1),
        "needs_rows": 0,
        "trouble": None,
    }


@pytest.mark.parametrize(
    "settings", [{"proposals": "random"}, {"n_iter": 5}, {"strategy": "uniform"}]
)
def test_there_are_none_if_refused_or_if_the_budget_covers_the_draws(settings):
    assert len(run(**settings).cv_results_["params"]) == settings.get("n_iter", N_ITER)


def test_an_unknown_kind_is_named():
    with pytest.raises(ValueError, match="proposals must be one of 'auto', 'random'; got 'best'"):
        run(proposals="best")


def test_proposals_survive_a_checkpoint(search, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path, interrupt_at=20)
    for n_fits in (len(search.history_["cost"]) - 19, 0):
        again = run(checkpoint=tmp_path)
        assert_same(again, search)
        assert (again.cv_results_["params"], Tally.fits) == (search.cv_results_["params"], n_fits)
    longer = run(checkpoint=tmp_path, budget=30_000)
    earlier = search.cv_results_["params"]
    assert longer.cv_results_["params"][: len(earlier)] == earlier
    assert longer.best_params_["quality"] >= search.best_params_["quality"]
    assert_same(run(checkpoint=tmp_path, budget=30_000), longer)
