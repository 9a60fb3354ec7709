"""Ordinary inputs on which a search can pick the wrong winner, or none."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import loguniform, randint
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from benchmarks.simulation import simulate
from sklearn_budget import CoarseGridSearchCV, CoarseRandomSearchCV, strategies
from sklearn_budget._engine.trials import FINAL
from tests.search.toys import (
    Scripted,
    Toy,
    numbered,
    one_after_each_final_fit,
    problem_of,
    rows_as_cost,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")


def search_of(estimator, grid, budget, random_state=0, **settings):
    return CoarseGridSearchCV(
        estimator, grid, budget=budget, cost=rows_as_cost, random_state=random_state, **settings
    )


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("seed", range(3))
def test_a_short_search_of_a_wide_space_is_no_worse_than_the_untuned_booster(seed):
    booster = pytest.importorskip("lightgbm").LGBMRegressor(verbose=-1, n_jobs=1, random_state=0)
    X, y = make_friedman1(7000, noise=1, random_state=seed)
    space = {
        "n_estimators": randint(50, 2000),
        "learning_rate": loguniform(0.01, 0.3),
        "num_leaves": randint(8, 256),
    }

    def cost(params, n):
        return params["n_estimators"] * n * np.sqrt(params["num_leaves"])

    budget = 15 * cost(booster.get_params(), 2000)
    search = CoarseRandomSearchCV(booster, space, budget=budget, cost=cost, random_state=seed)
    tuned, untuned = (
        root_mean_squared_error(y[2000:], model.fit(X[:2000], y[:2000]).predict(X[2000:]))
        for model in (search, clone(booster))
    )
    assert search.best_n_samples_ == 2000
    assert tuned <= 1.03 * untuned


@pytest.mark.parametrize("seed", range(4))
def test_a_final_fit_that_takes_a_moment_is_never_skipped(seed):
    """The times are those of an SVC on the digits, which is slowest where it is worst."""
    rng = np.random.default_rng(seed)

    def world(trial):
        underfit = 1 / (1 + trial.params["C"] * trial.n_samples / 30)
        seconds = 0.002 + (0.04 + 0.25 * underfit) * (trial.n_samples / 1797) ** 1.7
        seconds *= rng.lognormal(0, 0.15)
        return 0.98 - 0.8 * underfit + rng.normal(0, 0.004), seconds, seconds / 3

    problem = problem_of({"C": loguniform(1e-3, 100).rvs(1000, random_state=seed)}, 8, 1797)
    model = simulate(problem, "auto", world, cold=1.5).model
    assert (model.split, model.n_samples) == (FINAL, 1797)


@pytest.mark.parametrize("seed", range(3))
def test_a_scorer_that_sums_is_never_compared_across_validation_sizes(seed):
    """The errors and times are those of a small forest on 60,000 of Friedman's rows."""
    rng = np.random.default_rng(seed)

    def world(trial):
        depth, n = trial.params["C"], trial.n_samples
        error = (1.2 + 22 * 0.72**depth + 25 / n**0.4) * rng.lognormal(0, 0.005)
        return -error * trial.n_test_samples, 0.03 + 4e-6 * depth * n, 3e-5 * trial.n_test_samples

    run = simulate(problem_of({"C": [2, 4, 8, 16]}, 10, 60_000), "auto", world, cold=1)
    assert len({trial.n_test_samples for trial in run.history if trial.split != FINAL}) > 1
    assert run.model.params == {"C": 16}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("seed", range(3))
def test_scores_level_with_each_other_do_not_end_the_search(seed):
    """Only all 40 components hold the signal, and 50 are more than there are."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12_000, 40))
    y = X[:, :5].sum(axis=1) + rng.normal(0, 0.4, len(X))
    X *= np.geomspace(1, 10, 40)
    grid = {"pca__n_components": [1, 3, 12, 40, 50]}
    search = search_of(make_pipeline(PCA(random_state=0), Ridge()), grid, 5000, seed)
    assert search.fit(X[:10_000], y[:10_000]).score(X[10_000:], y[10_000:]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_where_nothing_beats_the_mean_on_few_rows_the_richest_gets_more(seed):
    X = np.random.default_rng(seed).random((24_000, 2))
    y = (X * 12).astype(int).sum(axis=1) % 2 * 1.0
    tree = DecisionTreeRegressor(random_state=0)
    search = search_of(tree, {"max_depth": [1, 2, 3, 5, 20]}, 25_000, seed)
    assert search.fit(X[:20_000], y[:20_000]).best_params_ == {"max_depth": 20}


@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_samples_keep_rare_levels_that_are_coded_as_integers(table):
    """Each rare level has a row in every fold, so an encoder that lacks one raises."""
    rows = np.arange(20_000)
    X = np.c_[rows % 4, np.where(rows % 4000 < 8, rows % 4000 + 1, 0)]
    model = make_pipeline(OneHotEncoder(), Ridge())
    search = search_of(model, {"ridge__alpha": [0.1, 1e4]}, 4000).fit(table(X), rows % 4 * 1.0)
    assert search.best_n_samples_ < 4000
    assert search.score(table(X), rows % 4) > 0.99


def test_samples_keep_enough_of_a_rare_class_for_a_resampler():
    smote = pytest.importorskip("imblearn.over_sampling").SMOTE(random_state=0)
    model = pytest.importorskip("imblearn.pipeline").make_pipeline(smote, LogisticRegression())
    y = np.arange(40_000) % 1000 == 0
    X = np.random.default_rng(0).normal(size=(40_000, 3)) + 2 * y[:, None]
    search = search_of(model, {"logisticregression__C": [0.01, 1]}, 4000, scoring="roc_auc")
    assert roc_auc_score(y, search.fit(X, y).decision_function(X)) > 0.98


class Ranker(Toy):
    """Like XGBoost's, it needs the rows of each query side by side."""

    def fit(self, X, y, qid):
        assert (np.diff(qid) >= 0).all()
        return super().fit(X, y, qid=qid)


def query_sizes(rows_per_query, strategy="auto"):
    """How many rows of each query every fit had, on either side of its split."""
    X, y = numbered(16_000)
    qid, seen = np.arange(16_000) // rows_per_query, []

    def spy(model, X, y):
        seen.extend([model.params_["qid"], X[:, 0] // rows_per_query])
        return model.quality - 1 / len(model.y_)

    grid, settings = {"quality": [0.1, 0.2, 0.3]}, {"cv": GroupKFold(4), "scoring": spy}
    search = search_of(Ranker(), grid, 6001, strategy=strategy, **settings)
    search.fit(X, y, qid=qid, groups=qid)
    assert search.best_params_ == {"quality": 0.3}
    assert search.best_n_samples_ > 2000
    fits = list(
        zip(*(search.history_[k] for k in ("candidate", "split", "n_samples")), strict=True)
    )
    assert len(set(fits)) == len(fits)
    sides = [*seen, search.best_estimator_.params_["qid"]]
    return [np.unique(side, return_counts=True)[1] for side in sides]


@pytest.mark.parametrize("strategy", ["auto", "uniform", "bandit"])
def test_samples_hold_whole_groups(strategy):
    assert set(np.concatenate(query_sizes(8, strategy))) == {8}


def test_groups_that_are_few_and_large_are_thinned_inside():
    *_, final = query_sizes(2000)
    assert len(final) == 8


@pytest.mark.parametrize(
    "clock", [{"budget": 60}, {"cost": rows_as_cost, "budget": 1e6}], ids=["worker", "caller"]
)
def test_a_second_final_fit_sees_the_data_as_given(clock, monkeypatch):
    monkeypatch.setattr(strategies, "AutoAllocator", partial(Scripted, one_after_each_final_fit))
    X = np.random.default_rng(0).normal(50, 10, (500, 3))
    y = X.sum(axis=1)
    model = make_pipeline(StandardScaler(copy=False), Ridge())
    search = CoarseGridSearchCV(model, {"ridge__alpha": [1e4, 1e-3]}, **clock).fit(X, y)
    assert search.history_["split"].tolist() == [0, FINAL, 0, FINAL]
    assert search.score(X, y) == pytest.approx(1)


@pytest.mark.parametrize("budget", [1e6, 12_000])
@pytest.mark.parametrize("broken", [0, 2])
def test_a_split_that_fails_for_every_candidate_is_dropped_after_a_few(broken, budget):
    def scorer(model, X, y):
        if 100 * broken in X:
            raise ValueError("Only one class is present.")
        return model.quality

    search = search_of(Toy(), {"quality": np.linspace(0, 1, 21)}, budget, scoring=scorer)
    with pytest.warns(FitFailedWarning, match=rf"Splits \[{broken}\] failed.*dropped"):
        search.fit(*numbered(500))
    assert (search.history_["split"] == broken).sum() <= 8
    assert "failed" not in search.cv_results_["status"]
    assert (search.best_params_, search.best_score_) == ({"quality": 1}, 1)
