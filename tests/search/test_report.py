import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import expon, loguniform, norm, randint, uniform
from sklearn.base import BaseEstimator
from sklearn.datasets import load_diabetes, make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from sklearn_budget import CoarseGridSearchCV, CoarseRandomSearchCV
from tests.search.toys import Toy, numbered, rows_as_cost

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")
X, y = load_diabetes(return_X_y=True)
FIXTURES = Path(__file__).parents[1] / "fixtures"


class Booster(BaseEstimator):
    """Declares no legal ranges, as LightGBM's and XGBoost's estimators do not."""

    def __init__(self, rate=0.1, subsample=1.0, max_depth=-1, num_leaves=31, kind="tree"):
        self.rate, self.subsample, self.kind = rate, subsample, kind
        self.max_depth, self.num_leaves = max_depth, num_leaves


def finished(estimator, space, params, fits=((0, 800, 200, 0.9),)):
    """A search with this winner, and these (split, rows, validation rows, score) of its fits."""
    search = CoarseRandomSearchCV(estimator, space, cost=rows_as_cost)
    split, rows, n_test, score = map(np.array, zip(*fits, strict=True))
    search.history_ = {
        "candidate": 0 * split,
        "split": split,
        "n_samples": rows,
        "n_test_samples": n_test,
        "start": np.cumsum(rows) - rows,
        "cost": rows,
        "saved": np.zeros(len(fits)),
        "score": score,
        "status": np.full(len(fits), "scored"),
    }
    search.cv_results_ = {
        "params": [params],
        "n_samples": rows.max(keepdims=True),
        "status": np.array(["scored"]),
    }
    search.best_index_, search.best_params_, search.best_n_samples_ = 0, params, 1000
    search.n_splits_, search.budget_used_ = 5, rows.sum()
    search.best_estimator_ = estimator
    search._n_rows_given = search._largest_side = search._rounds_kept = 0
    return search


def line(search, topic):
    return re.search(f"^{topic}: (.*)", search.report(), re.MULTILINE)[1]


def test_the_report_of_a_finished_grid_says_that_time_will_not_help():
    search = CoarseGridSearchCV(Ridge(), {"alpha": [1, 10, 100]}, budget=1e6, cost=rows_as_cost)
    report = search.fit(X, y).report()
    assert "5.3e+03 on comparing (15 fits), 442 on the final model (1 fit)" in report
    assert "More time: will not help" in report
    assert "alpha=1 is the least value" in report


def test_the_report_knows_that_equal_samples_are_not_all_the_rows():
    settings = {"cost": rows_as_cost, "cv": ShuffleSplit(1), "strategy": "uniform", "refit": False}
    search = CoarseGridSearchCV(Toy(), {"C": [1, 2]}, budget=200, **settings)
    assert "More time: may help, since 2 candidates" in search.fit(*numbered(1000)).report()


@pytest.mark.parametrize(
    ("other", "winner", "advice"),
    [
        (None, 1, "C=1 is the least"),
        (None, 3, "no parameter"),
        ("auto", 3, "C=3 is the greatest"),
    ],
)
def test_the_report_finds_the_edge_among_values_that_are_not_all_numbers(other, winner, advice):
    search = CoarseGridSearchCV(
        Toy(),
        {"C": [1, 2, 3, other]},
        budget=1e6,
        cost=rows_as_cost,
        scoring=lambda model, X, y: float(winner == model.C),
    )
    assert advice in search.fit(*numbered(50)).report()


def test_the_report_of_a_short_search_says_what_was_lost_and_what_would_help():
    grid = {"quality": np.linspace(0, 0.01, 50), "C": range(1, 9)}
    search = CoarseGridSearchCV(Toy(), grid, budget=300, cost=rows_as_cost, random_state=0)
    report = search.fit(*numbered(10_000)).report()
    assert f"{(search.cv_results_['status'] == 'skipped').sum()} skipped" in report
    assert f"has {search.best_n_samples_} of the 10,000 rows" in report
    assert "More time: likely to help" in report
    with pytest.warns(FitFailedWarning):
        report = (
            search.set_params(param_grid={"trouble": [None, "raise"]}, budget=1e6)
            .fit(*numbered(50))
            .report()
        )
    assert "200 on failures and timeouts (5 fits)" in report


@pytest.mark.parametrize(
    ("estimator", "name", "values", "winner", "edge"),
    [
        (Booster(), "rate", loguniform(1e-3, 0.2), 0.194, "near 0.2, the greatest"),
        (Booster(), "rate", loguniform(1e-3, 0.2), 0.0011, "near 0.001, the least"),
        (Booster(), "rate", loguniform(1e-3, 0.2), 0.005, None),  # 2% of the way, on a line
        (Booster(), "rate", uniform(0, 1), 0.99, "near 1, the greatest"),
        (Booster(), "rate", uniform(0, 1), 0.01, None),
        (Booster(), "rate", uniform(-3, 6), -2.9, "near -3, the least"),
        (Booster(), "rate", norm(), 3.5, None),
        (Booster(), "rate", expon(1), 9.0, None),
        (Booster(), "rate", expon(1), 1.01, "near 1, the least"),
        (Booster(), "rate", [1, 2, 3, 4], 3, None),
        (Booster(), "rate", range(5, 10**9), 10**9 - 99, "near 1e+09, the greatest"),
        (Booster(), "subsample", uniform(0.7, 0.3), 0.999, None),
        (Booster(), "subsample", uniform(0.5, 0.3), 0.799, "near 0.8, the greatest"),
        (Booster(), "num_leaves", randint(8, 256), 250, "near 255, the greatest"),
        (Booster(), "num_leaves", randint(8, 256), 8, "the least"),
        (Booster(), "num_leaves", randint(2, 256), 2, None),
        (Booster(), "max_depth", randint(2, 6), 5, "the greatest"),
        (Booster(), "max_depth", randint(2, 6), 4, None),
        (Booster(), "max_depth", [-1, 3, 6], 6, None),
        (Booster(), "max_depth", [-1, 3, 6], -1, None),
        (Booster(), "max_depth", [-1, 3, 6], 3, "the least"),
        (ElasticNet(), "l1_ratio", uniform(), 0.99, None),
        (ElasticNet(), "l1_ratio", [0.1, 0.5, 1], 1, None),
        (ElasticNet(), "l1_ratio", [0.1, 0.5, 1], 0.1, "the least"),
        (Ridge(), "alpha", loguniform(1e-12, 1), 1.1e-12, "near 1e-12, the least"),
        (DecisionTreeRegressor(), "min_samples_split", randint(2, 50), 2, None),
        (make_pipeline(ElasticNet()), "elasticnet__l1_ratio", uniform(), 0.99, None),
    ],
)
def test_an_edge_is_named_if_the_range_can_be_widened_there(estimator, name, values, winner, edge):
    advice = line(finished(estimator, {name: values}, {name: winner}), "A wider grid")
    expected = f"may help, since {name}={winner:g} is {edge} value" if edge else "unlikely to help"
    assert advice.startswith(expected)


def test_the_edge_is_that_of_the_dicts_for_the_winners_kind_of_model():
    space = [{"kind": ["tree"], "rate": [1, 2, 3]}, {"kind": ["dart"], "rate": [3, 4, 5]}]
    search = finished(Booster(), space, {"kind": "tree", "rate": 3})
    assert "rate=3 is the greatest" in search.report()
    search.param_distributions = [*space, {"kind": ["tree"], "rate": [4]}]
    assert line(search, "A wider grid").startswith("unlikely")


def test_a_search_that_is_drawn_to_the_end_of_a_distribution_says_so():
    space, settings = {"quality": loguniform(1e-3, 0.2)}, {"cost": rows_as_cost, "random_state": 0}
    search = CoarseRandomSearchCV(Toy(), space, n_iter=200, budget=4000, **settings)
    advice = line(search.fit(*numbered(100)), "A wider grid")
    assert re.match(r"may help, since quality=0\.\d+ is (near 0.2, )?the greatest", advice)


def three_splits(*gains):
    return [
        fit
        for split, gain in enumerate(gains)
        for fit in ((split, 400, 200, 0.8 + split / 20), (split, 800, 200, 0.8 + split / 20 + gain))
    ]


@pytest.mark.parametrize(
    ("fits", "advice"),
    [
        ([(0, 400, 10**4, 0.8), (0, 800, 10**4, 0.85)], "likely to help: from 400 to 800 rows"),
        ([(0, 400, 200, -9e3), (0, 800, 200, -7e3)], "likely"),
        ([(0, 400, 200, 0.8), (0, 800, 200, 0.83)], "unknown"),  # six rows of 200
        ([(0, 200, 10**4, 0.5), (0, 400, 10**4, 0.9), (0, 800, 10**4, 0.9)], "unlikely"),
        ([(0, 79, 10**4, 0.5), (0, 800, 10**4, 0.9)], "unknown"),  # it may have been flat since 100
        ([(0, 20, 10**4, 0.5), (0, 40, 10**4, 0.5)], "unknown"),
        ([(0, 400, 10**4, 0.8), (1, 800, 10**4, 0.9)], "unknown"),
        ([(0, 400, 100, 80.0), (0, 800, 200, 160.0)], "unknown"),  # a sum of hits
        ([(0, 400, 0, 0.8), (0, 800, 0, 0.9)], "unknown"),  # training scores
        (three_splits(0.02, 0.021, 0.019), "likely"),
        (three_splits(0.06, -0.03, 0.03), "unknown"),
        (three_splits(0.001, -0.001, 0), "unlikely"),
    ],
)
def test_more_rows_are_judged_at_the_largest_sizes_on_the_same_validation_rows(fits, advice):
    assert line(finished(Booster(), {}, {}, fits), "More rows").startswith(advice)


@pytest.mark.parametrize("budget", [80_000, 400_000])
def test_a_flat_learning_curve_promises_nothing_of_more_rows(budget):
    grid = {"C": np.logspace(-2, 2, 5)}
    search = CoarseGridSearchCV(
        LogisticRegression(), grid, budget=budget, cost=rows_as_cost, random_state=0
    )
    search.fit(*make_classification(50_000, random_state=0))
    assert not line(search, "More rows").startswith("likely")


def test_the_report_has_plain_numbers_and_one_score():
    grid = {"alpha": np.array([0.1, 1]), "solver": np.array(["svd"]), "max_iter": np.array([9])}
    search = CoarseGridSearchCV(Ridge(), grid, budget=1e6, cost=rows_as_cost, random_state=0)
    report = search.fit(X, y).report()
    assert report.startswith("Best: {'alpha': 0.1, 'max_iter': 9, 'solver': 'svd'}, which")
    assert re.findall(r"scored (-?\d\S*)", report) == [f"{search.best_score_:.4g}"]
    rising = finished(Booster(), {}, {}, [(0, 400, 10**4, 0.8), (0, 800, 10**4, 0.85)])
    assert line(rising, "More rows").endswith("rows the score changed by +0.05 ± 0.0085.")


@pytest.mark.parametrize("name", ["coarse_grid_search", "coarse_random_search"])
def test_a_search_from_the_first_release_is_reported(name):
    search = pickle.loads((FIXTURES / f"{name}_v1.pkl").read_bytes())
    assert f"scored {search.best_score_:.4g}" in line(search, "Best")
    assert line(search, "More time").startswith("will not help")


@pytest.mark.parametrize("is_noise", [False, True])
def test_the_report_names_what_mattered_only_if_it_can_tell(is_noise):
    def judge(model, X, y):
        noise = np.random.default_rng([model.C, int(10 * model.quality)]).random()
        return noise if is_noise else model.quality + 0.001 * noise

    grid = {"C": [1, 2, 3, 4, 5], "quality": [0.1, 0.2, 0.3, 0.4, 0.5]}
    search = CoarseGridSearchCV(Toy(), grid, scoring=judge, cv=2, cost=rows_as_cost, budget=1e9)
    line = search.fit(*numbered(50)).report().splitlines()[-1]
    assert re.search("unknown" if is_noise else r"25 candidates.*: quality \((8|9)\d%\)", line)
