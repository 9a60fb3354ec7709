import threading
from datetime import timedelta

import numpy as np
import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget.exceptions import BudgetTooSmallError, PartialRefitWarning
from sklearn_budget.penalties import DimensionPenalty
from sklearn_budget.strategies import Bandit, Coarse, FastRate
from tests.search.toys import Toy, numbered, rows_as_cost

BAD = [
    *(({"budget": value}, "budget must be") for value in (0, -1, np.nan, np.inf, "60", None)),
    ({"budget": timedelta(0)}, "budget must be"),
    ({"budget": timedelta(1), "cost": rows_as_cost}, "not a timedelta"),
    ({"strategy": "best"}, "strategy must be one of 'auto'"),
    ({"param_grid": {"colour": [1]}}, "Invalid parameter 'colour'"),
    ({"param_grid": {"C": []}}, "non-empty"),
    ({"param_grid": []}, "nothing to search"),
    (
        {"param_grid": dict.fromkeys(["C", "quality", "needs_rows"], range(10**4))},
        "at most 1,000,000.*CoarseRandomSearchCV",
    ),
    ({"complexity": {"colour": "increasing"}}, "complexity names 'colour'"),
    ({"complexity": {"C": "up"}}, "'increasing', 'decreasing'; got 'up'"),
    ({"complexity": ["C"]}, "complexity must be"),
    ({"cost": 3}, "cost must be None or a function"),
    *(({"cost": lambda p, n, v=v: v}, r"cost\(\{'C'") for v in (-1, np.nan, np.inf, None, "1")),
    *(({"penalty": lambda p, n, v=v: v}, r"penalty\(\{'C'") for v in (-1, np.nan, None)),
    ({"penalty": DimensionPenalty("d")}, "'d', which is not among"),
    ({"penalty": rows_as_cost, "scoring": ["accuracy", "f1"], "refit": "f1"}, "one metric"),
    ({"scoring": "accurate"}, "accurate"),
    ({"scoring": ["accuracy", "f1"]}, "refit must be one of their names"),
    ({"refit_rows": "most"}, "refit_rows must be"),
    ({"checkpoint": 3}, "checkpoint must be"),
    ({"refit": 3}, "refit must be"),
    ({"cv": 1}, "n_splits"),
    ({"cv": []}, "no rows to train on"),
    ({"n_jobs": 0}, "n_jobs"),
    ({"n_jobs": 1.5}, "n_jobs"),
    ({"pre_dispatch": "lots"}, "pre_dispatch"),
    ({"error_score": "ignore"}, "error_score"),
    ({"verbose": -1}, "verbose"),
    ({"estimator": "svm"}, "fit method"),
]


@pytest.mark.parametrize(("settings", "message"), BAD)
def test_a_bad_setting_is_named_before_any_fit(settings, message, tmp_path):
    search = CoarseGridSearchCV(Toy(note=tmp_path), {"C": [1, 2]}).set_params(**settings)
    with pytest.raises(ValueError, match=message):
        search.fit(*numbered(50))
    assert not list(tmp_path.iterdir())


def test_bad_strategy_settings_are_refused_at_once():
    with pytest.raises(ValueError, match="ratio must be a finite number above 1"):
        Coarse(ratio=1)
    with pytest.raises(ValueError, match="weight must be"):
        FastRate(weight=-1)
    with pytest.raises(ValueError, match="opening must be"):
        Bandit(opening=2)


def test_bad_data_gets_the_estimators_own_complaint():
    X, y = numbered(50)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        CoarseGridSearchCV(Ridge(), {}).fit(X, y[1:])
    with pytest.raises(ValueError, match="Input X contains NaN"):
        CoarseGridSearchCV(Ridge(), {}).fit(X * np.nan, y)


def test_what_cannot_reach_a_worker_is_named():
    with pytest.raises(ValueError, match=r"cannot pickle '_thread.lock'"):
        CoarseGridSearchCV(Toy(), {}).fit(*numbered(50), guard=threading.Lock())


@pytest.mark.parametrize(
    "clock", [{}, {"cost": rows_as_cost, "budget": 5000}], ids=["wall", "cost"]
)
@pytest.mark.parametrize(("trouble", "cause"), [("raise", "boom"), ("nan", "score is NaN")])
def test_there_is_no_arbitrary_winner(trouble, cause, clock):
    search = CoarseGridSearchCV(Toy(trouble=trouble), {"C": [1, 2]}, **clock)
    with pytest.raises(ValueError, match=f"No candidate could be scored(.|\n)*{cause}"):
        search.fit(*numbered(2000))
    assert not hasattr(search, "best_index_")


def test_a_scorer_that_returns_no_number_stops_the_search():
    with pytest.raises(ValueError, match="scoring must return a number; got 'good'"):
        CoarseGridSearchCV(Toy(), {}, scoring=lambda *_: "good").fit(*numbered(50))


def test_error_score_raise_gives_the_original_error_but_not_one_for_want_of_rows():
    search = CoarseGridSearchCV(Toy(needs_rows=300), {"trouble": [None]}, error_score="raise")
    assert search.fit(*numbered(1000)).best_n_samples_ == 1000
    with pytest.raises(RuntimeError, match="boom"):
        search.set_params(param_grid={"trouble": [None, "raise"]}).fit(*numbered(1000))


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")
def test_a_candidate_that_fails_on_few_rows_gets_more_and_can_win():
    grid = [
        {"quality": [0.9], "needs_rows": [700]},
        {"quality": [0.1, 0.2]},
        {"trouble": ["raise"]},
    ]
    search = CoarseGridSearchCV(Toy(), grid, budget=60_000, cost=rows_as_cost, random_state=0)
    with pytest.warns(FitFailedWarning, match="boom") as caught:
        search.fit(*numbered(100_000))
    assert search.best_index_ == 0
    assert list(search.cv_results_["status"]) == ["scored", "scored", "scored", "failed"]
    assert search.cv_results_["rank_test_score"][3] == 4
    assert not any("needs 700" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("strategy", ["auto", "uniform"])
def test_a_budget_that_buys_nothing_suggests_one_that_does(strategy):
    search = CoarseGridSearchCV(
        Toy(), {"C": [1, 2]}, budget=5, strategy=strategy, cost=lambda params, n: 10 + n
    )
    with pytest.raises(BudgetTooSmallError, match="Try budget=") as error:
        search.fit(*numbered(50))
    suggested = float(str(error.value).split("budget=")[1].rstrip("."))
    assert search.set_params(budget=suggested).fit(*numbered(50)).best_n_samples_ > 0


def test_one_of_several_metrics_that_fails_gets_the_error_score():
    scoring = {"good": lambda model, X, y: 0.5, "bad": lambda model, X, y: 1 / 0}
    search = CoarseGridSearchCV(Toy(), {}, scoring=scoring, refit="good", error_score=-1)
    with pytest.warns(FitFailedWarning, match="ZeroDivisionError"):
        results = search.fit(*numbered(50)).cv_results_
    assert (results["mean_test_good"][0], results["mean_test_bad"][0]) == (0.5, -1)


def test_a_final_fit_that_fails_is_not_blamed_on_the_budget():
    class FailsOnAllRows(Toy):
        def fit(self, X, y):
            assert len(y) < 50
            return super().fit(X, y)

    with (
        pytest.warns(FitFailedWarning),
        pytest.warns(PartialRefitWarning, match="fit on more.*failed"),
    ):
        assert CoarseGridSearchCV(FailsOnAllRows(), {}).fit(*numbered(50)).best_n_samples_ == 40
