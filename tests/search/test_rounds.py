"""Rounds as a resource: ensembles that are scored as they grow, and that stop where they should."""

import math
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import loguniform, randint
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1
from sklearn.metrics import check_scoring
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from sklearn_budget import CoarseGridSearchCV, CoarseRandomSearchCV
from sklearn_budget._engine.models import Held
from sklearn_budget._engine.space import grid_space
from sklearn_budget._engine.support import Support
from sklearn_budget._engine.trials import FINAL
from sklearn_budget._search.fitting.curve import Curve, Growth
from sklearn_budget._search.fitting.job import SearchJob, SearchTask
from sklearn_budget._search.models import Models
from sklearn_budget._search.planning.auto import AutoAllocator
from sklearn_budget._search.planning.costs import SearchCosts
from sklearn_budget._search.planning.problem import Problem
from sklearn_budget._search.rounds import Rounds
from sklearn_budget._search.trials import SearchOutcome, SearchTrial
from sklearn_budget.exceptions import PartialRefitWarning

X, y = make_friedman1(600, noise=3, random_state=0)
LABELS = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
TRAIN, TEST = np.arange(400), np.arange(400, 600)
SEEDED = {"learning_rate": 0.3, "random_state": 0}
SAMPLED = SEEDED | {"subsample": 0.7}
LIGHTGBM = SAMPLED | {"subsample_freq": 1, "n_jobs": 1, "verbose": -1}
BOOSTERS = [
    LGBMRegressor(**LIGHTGBM),
    LGBMClassifier(**LIGHTGBM),
    XGBRegressor(n_jobs=1, **SAMPLED),
    XGBClassifier(n_jobs=1, **SAMPLED),
    ensemble.HistGradientBoostingRegressor(max_features=0.5, **SEEDED),
    ensemble.HistGradientBoostingClassifier(**SEEDED),
    ensemble.GradientBoostingRegressor(**SAMPLED),
    ensemble.GradientBoostingClassifier(**SAMPLED),
]
FORESTS = [
    ensemble.RandomForestRegressor(random_state=0),
    ensemble.ExtraTreesClassifier(random_state=0),
]


def named(model):
    return type(model).__name__


def parameter(model):
    return "max_iter" if named(model).startswith("Hist") else "n_estimators"


def settings(model):
    """XGBoost's own `fit` sets the objective."""
    return repr(model.get_params() | {"objective": None})


def grown(model, growth, X=X, target=None, scoring=None):
    """One trial's outcome and model, and a function that scores a plain fit."""
    if target is None:
        target = LABELS if is_classifier(model) else y
    scorer = check_scoring(model, scoring or ("neg_log_loss" if is_classifier(model) else "r2"))
    job = SearchJob(X, target, model, {}, scorer, {}, None, False, math.nan, frozenset(), True)
    result = job.run(SearchTask({}, TRAIN, TEST, keep_from=-math.inf, growth=growth))
    assert result.outcome.status == "scored", result.outcome.error

    def plain_score(**params):
        plain = clone(model).set_params(**params).fit(X[:400], target[:400])
        return scorer(plain, X[400:], target[400:])

    return result.outcome, result.model(), plain_score


@pytest.mark.parametrize("model", BOOSTERS, ids=named)
def test_a_free_booster_keeps_the_best_rounds_on_offer_and_scores_as_a_plain_fit_of_those(model):
    stops, name = [2, 9, 40, 3000], parameter(model)
    outcome, fitted, plain_score = grown(model, Growth(rival=-math.inf, stops=stops))
    scores = {rounds: plain_score(**{name: rounds}) for rounds in stops[:3]}
    assert outcome.n_rounds == max(scores, key=scores.get) == getattr(fitted, name)
    assert outcome.score == scores[outcome.n_rounds]
    assert not outcome.was_hurried
    assert settings(fitted) == settings(clone(model).set_params(**{name: outcome.n_rounds}))


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_brier_score", "f1_macro"])
@pytest.mark.parametrize("model", BOOSTERS[1:6:2], ids=named)
def test_the_curve_is_that_of_the_users_scorer_on_a_frame_with_categories(
    model, scoring, monkeypatch
):
    curves = []
    monkeypatch.setattr(
        Curve, "goes_on", lambda self: curves.append(self) or self.grown < self.most
    )
    frame = pd.DataFrame(X).add_prefix("x").assign(x3=pd.Categorical((X[:, 3] * 5).astype(int)))
    model = clone(model).set_params(**{"enable_categorical": True} if "XGB" in named(model) else {})
    growth = Growth(rival=-math.inf, stops=[3, 8, 21])
    plain_score = grown(model, growth, frame, (y > 14).astype(int), scoring)[2]
    for rounds in growth.stops:
        assert curves[0]._scores[rounds] == pytest.approx(plain_score(**{parameter(model): rounds}))


@pytest.mark.parametrize("model", BOOSTERS[::2], ids=named)
def test_a_hopeless_booster_stops_early_and_a_promising_one_does_not(model):
    model = clone(model).set_params(learning_rate=0.02, **{parameter(model): 600})
    hopeless, _, plain_score = grown(model, Growth(rival=0.99))
    assert 0 < hopeless.n_rounds < 300 and hopeless.surplus < 0
    assert hopeless.score == plain_score(**{parameter(model): hopeless.n_rounds})
    promising = grown(model, Growth(rival=plain_score() - 0.02))[0]
    assert promising.n_rounds == 0 and promising.score == plain_score()


@pytest.mark.parametrize("model", BOOSTERS + FORESTS, ids=named)
def test_a_fit_with_no_time_keeps_its_first_rounds_and_one_with_enough_is_a_plain_fit(model):
    hurried, fitted, plain_score = grown(model, Growth(seconds=0))
    assert 0 < hurried.n_rounds == getattr(fitted, parameter(model)) < 40 and hurried.was_hurried
    assert hurried.score == plain_score(**{parameter(model): hurried.n_rounds})
    whole, fitted, _ = grown(model, Growth(seconds=1000))
    assert whole.n_rounds == 0 and whole.score == plain_score()
    assert settings(fitted) == settings(model)


@pytest.mark.parametrize("patience", range(1, 9))
def test_warm_starts_do_not_carry_a_booster_past_its_own_early_stop(patience):
    model = ensemble.HistGradientBoostingRegressor(
        early_stopping=True, n_iter_no_change=patience, **SEEDED
    )
    outcome, _, plain_score = grown(model, Growth(seconds=1000))
    assert outcome.n_rounds == 0 and outcome.score == plain_score()


def test_a_score_that_has_yet_to_move_is_not_taken_for_a_finished_curve():
    model, rare = LGBMClassifier(**LIGHTGBM | {"learning_rate": 0.005}), (y > 20).astype(int)
    growth = Growth(rival=0.05, stops=range(1, 1000))
    assert grown(model, growth, target=rare, scoring="f1")[0].score > 0.2


def test_a_pipeline_is_scored_on_what_its_steps_make_of_the_validation_rows():
    model = make_pipeline(StandardScaler(), BOOSTERS[0])
    outcome, _, plain_score = grown(model, Growth(rival=-math.inf, stops=range(1, 500)), 100 + X)
    assert 4 < outcome.n_rounds < 60
    assert outcome.score == plain_score(lgbmregressor__n_estimators=outcome.n_rounds)


def test_a_search_takes_its_rounds_from_the_curve_and_every_score_is_a_plain_fits(tmp_path):
    model, cv = LGBMRegressor(n_estimators=1500, n_jobs=1, verbose=-1), KFold(3)
    space = {
        "n_estimators": randint(5, 3000),
        "learning_rate": loguniform(0.02, 0.3),
        "num_leaves": randint(4, 40),
    }
    given = {"cv": cv, "budget": 10, "random_state": 0, "checkpoint": tmp_path}
    search = CoarseRandomSearchCV(model, space, **given).fit(X, y)
    best, results = search.best_params_, pd.DataFrame(search.cv_results_)
    assert best["n_estimators"] * best["learning_rate"] < 50  # the estimator's own overfit with 150
    assert search.best_estimator_.booster_.num_trees() == best["n_estimators"]
    assert search.best_n_samples_ == 600
    for row in results[results["n_samples"] == 400].head(8).itertuples():
        assert 5 <= row.params["n_estimators"] < 3000
        plain = clone(model).set_params(**row.params | {"n_estimators": row.n_rounds})
        first = cross_val_score(plain, X, y, cv=list(cv.split(X))[:1])[0]
        assert row.split0_test_score == first
    assert clone(search).fit(X, y).best_params_ == best  # from the checkpoint


@pytest.mark.parametrize(
    ("model", "space", "is_in_space"),
    [
        (BOOSTERS[0], {"n_estimators": [10**6], "num_leaves": [7, 15]}, False),
        (XGBRegressor(n_estimators=10**6, early_stopping_rounds=10**6), {"max_depth": [3]}, False),
        (ensemble.RandomForestRegressor(10**6), {"n_estimators": range(1, 10**6 + 1)}, True),
    ],
)
def test_a_final_fit_that_meets_the_deadline_keeps_its_rounds(model, space, is_in_space):
    CoarseGridSearchCV(clone(model).set_params(n_estimators=2), {}).fit(X, y)  # a warm worker
    search = CoarseRandomSearchCV(model, space, budget=4, n_iter=2, random_state=0)
    began = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search.fit(X, y)
    assert time.perf_counter() - began < 4.7
    kept = search.best_estimator_.n_estimators
    assert search.best_n_samples_ == 600 and search.score(X, y) > 0.8 and 10 < kept < 10**5
    assert (search.best_params_.get("n_estimators") == kept) == is_in_space
    texts = [str(item.message) for item in caught if item.category is PartialRefitWarning]
    assert len(texts) == 1 and f"kept the {kept:,} rounds" in texts[0]


@pytest.mark.parametrize("model", BOOSTERS[1::4], ids=named)
@pytest.mark.parametrize("names", [[1, 2, 3], ["a", "b", "c"]])
def test_the_names_of_the_classes_and_lists_for_arrays_change_nothing(model, names):
    growth = Growth(rival=-math.inf, stops=range(1, 200))
    plain = grown(model, growth)[0]
    renamed = grown(model, growth, X.tolist(), np.array(names)[LABELS].tolist())[0]
    assert (renamed.n_rounds, renamed.score) == (plain.n_rounds, plain.score) != (0, plain.score)


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        (range(0, 101, 50), [50, 100]),
        (range(3, -2, -1), [1, 2, 3]),
        (randint(0, 3), [1, 2]),
        ([0, None, 7, 2], [2, 7]),
    ],
)
def test_only_positive_counts_are_offered_as_rounds(values, counts):
    assert list(Support({"n_estimators": values}, []).counts(0, "n_estimators")) == counts


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")
@pytest.mark.parametrize(("rate", "least_rows"), [(0.05, 600), (1e-5, 150)])
def test_a_booster_too_long_for_the_budget_spends_it_on_many_rows(rate, least_rows):
    model = XGBRegressor(n_estimators=10**6, learning_rate=rate, n_jobs=1)
    CoarseGridSearchCV(clone(model).set_params(n_estimators=2), {}).fit(X, y)  # a warm worker
    search = CoarseGridSearchCV(model, {"max_depth": [2, 3]}, budget=4).fit(X, y)
    assert search.best_n_samples_ >= least_rows and search.budget_used_ > 2.5
    assert f"stopped at {search.best_estimator_.n_estimators:,} rounds" in search.report()


@pytest.mark.parametrize("rounds", [None, "free"])
def test_the_score_of_a_few_first_rounds_does_not_make_a_winner_of_many(rounds):
    model = LGBMRegressor(num_leaves=4)
    sizes = [100, 2000] if rounds else [2000]
    space = grid_space(model, {"n_estimators": sizes, "num_leaves": [4, 8]})
    problem = Problem(space, 100, 1000, [800], [200], [0], rounds=Rounds.of(model, space, {}))
    history, costs = problem.history(), SearchCosts(problem)
    for candidate, score, kept in [(0, -1.0, 0), (len(space) - 1, -0.1, 9)]:
        trial = problem.trial(candidate, 0, 800, rounds=rounds)
        outcome = SearchOutcome("scored", score, n_rounds=kept, was_hurried=bool(kept))
        history += [problem.rounds.as_it_ended(replace(trial, cost=0.1, outcome=outcome))]
    assert history.trials[1].params["n_estimators"] == sizes[0]
    costs.update(history)
    assert AutoAllocator(problem, costs).ranking(history, 50)[0] == 0


def test_a_free_fit_does_not_displace_the_final_model_of_the_candidate_that_it_ends_as():
    models = Models(grid_space(LGBMRegressor(), {}))
    models.add(Held(SearchTrial(0, {}, FINAL, 1000, keep=True), list, 0))
    models.add(Held(SearchTrial(0, {}, 0, 800, rounds="free"), list, 0))
    assert models.rows(0) == 1000
