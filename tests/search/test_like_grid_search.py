"""With budget to spare, the search is `GridSearchCV`."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_budget import CoarseGridSearchCV, NewtonSketchLogistic, SketchedRidge
from sklearn_budget._engine.running.executors import _dispatched
from tests.search.toys import Toy, numbered, rows_as_cost

X, y = make_classification(240, 6, flip_y=0.1, random_state=0)
Xr, yr = load_diabetes(return_X_y=True)
ALPHAS = {"alpha": [3.0, 0.03, 0.3]}
CS = {"C": [0.001, 0.03, 1.0]}
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(yr))
GROUPS = np.arange(len(yr)) // 7
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 2] > 0, "up", "down")})
TEXTS = [" ".join(f"w{k}x{round(value)}" for k, value in enumerate(row)) for row in X]
MIXED = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["a", "b"])),
    NewtonSketchLogistic(),
)
MASK = np.arange(len(yr)) % 3 > 0


def negative_error(model, X, y):
    return -mean_absolute_error(y, model.predict(X))


class UnweightedRidge(Ridge):
    def score(self, X, y):
        return super().score(X, y)


def two_metrics(model, X, y):
    return {"r2": model.score(X, y), "error": negative_error(model, X, y)}


CASES = {
    "classifier": (LogisticRegression(), CS, X, y, {"scoring": "neg_log_loss"}, {}),
    "train scores": (SketchedRidge(), ALPHAS, Xr, yr, {"return_train_score": True}, {}),
    "sparse": (Ridge(), ALPHAS, sp.coo_matrix(Xr), yr, {}, {}),
    "lists": (Ridge(), ALPHAS, Xr.tolist(), yr.tolist(), {}, {}),
    "several targets": (Ridge(), ALPHAS, Xr, np.c_[yr, -yr], {}, {}),
    "frame": (MIXED, {"newtonsketchlogistic__C": [0.01, 1]}, FRAME, y, {"scoring": "roc_auc"}, {}),
    "text": (
        make_pipeline(TfidfVectorizer(), LogisticRegression()),
        {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)]},
        TEXTS,
        y,
        {"scoring": "neg_log_loss"},
        {},
    ),
    "no y": (GaussianMixture(random_state=0), {"n_components": [1, 2]}, X[:, :2], None, {}, {}),
    "precomputed": (SVC(kernel="precomputed"), {"C": [1e-3, 1]}, X @ X.T, y, {}, {}),
    "precomputed in the grid": (SVC(), {"kernel": ["precomputed", "rbf"]}, X @ X.T, y, {}, {}),
    "weights": (Ridge(), ALPHAS, Xr, yr, {}, {"sample_weight": WEIGHTS}),
    "groups": (Ridge(), ALPHAS, Xr, yr, {"cv": GroupKFold(3)}, {"groups": GROUPS}),
    "time series": (Ridge(), ALPHAS, Xr, yr, {"cv": TimeSeriesSplit(4)}, {}),
    "shuffled": (Ridge(), ALPHAS, Xr, yr, {"cv": ShuffleSplit(2, random_state=0)}, {}),
    "predefined": (Ridge(), ALPHAS, Xr, yr, {"cv": PredefinedSplit(GROUPS % 3 - 1)}, {}),
    "masks": (Ridge(), ALPHAS, Xr, yr, {"cv": [(MASK, ~MASK)]}, {}),
    "callable scorer": (Ridge(), ALPHAS, Xr, yr, {"scoring": negative_error}, {}),
    "metrics": (Ridge(), ALPHAS, Xr, yr, {"scoring": ["neg_max_error", "r2"], "refit": "r2"}, {}),
    "metrics by call": (Ridge(), ALPHAS, Xr, yr, {"scoring": two_metrics, "refit": "error"}, {}),
    "callable refit": (Ridge(), ALPHAS, Xr, yr, {"refit": lambda results: 0}, {}),
    "steps and grids": (
        Pipeline([("reduce", "passthrough"), ("model", SVC())]),
        [
            {"model": [LogisticRegression()], "model__C": [0.001, 1], "reduce": [PCA(2), None]},
            {"model": [KNeighborsClassifier()], "model__n_neighbors": [1, 9]},
        ],
        X,
        y,
        {"scoring": "neg_brier_score"},
        {},
    ),
}


def assert_same_search(ours, theirs, X):
    assert set(ours.cv_results_) == {*theirs.cv_results_, "n_samples", "status"}
    for name, column in theirs.cv_results_.items():
        if name.startswith("param_"):
            assert_array_equal(ours.cv_results_[name].mask, column.mask)
            assert ours.cv_results_[name].compressed().tolist() == column.compressed().tolist()
        elif name == "params":
            assert ours.cv_results_[name] == column
        elif "time" not in name and not (name.startswith("rank") and callable(ours.refit)):
            assert_allclose(ours.cv_results_[name], column, atol=1e-9, err_msg=name)
    for name in ("best_index_", "best_params_", "n_splits_", "multimetric_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert getattr(ours, "best_score_", 0) == pytest.approx(getattr(theirs, "best_score_", 0))
    assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("clock", [{}, {"cost": rows_as_cost, "budget": 1e9}], ids=["wall", "cost"])
@pytest.mark.parametrize("case", CASES)
def test_gives_the_same_results(case, clock):
    estimator, grid, X, y, settings, params = CASES[case]
    ours = CoarseGridSearchCV(estimator, grid, **settings, **clock).fit(X, y, **params)
    theirs = GridSearchCV(estimator, grid, **settings).fit(X, y, **params)
    assert_same_search(ours, theirs, X)
    assert set(ours.cv_results_["status"]) == {"scored"}
    assert_array_equal(ours.best_rows_, np.arange(np.shape(X)[0]))
    if not callable(ours.refit):
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize(
    ("pre_dispatch", "at_once"),
    [("all", 4), (3, 3), ("n_jobs", 4), ("n_jobs//2", 2), ("1.5*n_jobs - 3", 3), ("2**n_jobs", 4)],
)
def test_pre_dispatch_is_any_expression_that_joblib_takes(pre_dispatch, at_once):
    assert _dispatched(pre_dispatch, 4) == at_once


@pytest.mark.parametrize(
    ("estimator", "scoring", "is_weighted"),
    [
        (Ridge(), None, True),
        (Ridge(), make_scorer(mean_absolute_error), True),
        (Ridge(), "neg_max_error", False),
        (Ridge(), negative_error, False),
        (UnweightedRidge(), None, False),
    ],
)
def test_weights_reach_only_a_scorer_that_takes_them(estimator, scoring, is_weighted):
    theirs = GridSearchCV(estimator, ALPHAS, scoring=scoring)
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(Xr, yr, sample_weight=WEIGHTS)
    ours = CoarseGridSearchCV(estimator, ALPHAS, scoring=scoring, cost=rows_as_cost, budget=1e9)
    with warnings.catch_warnings(record=True, action="always") as caught:
        ours.fit(Xr, yr, sample_weight=WEIGHTS)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert any("compared without them" in str(one.message) for one in caught) != is_weighted


def test_routes_metadata_as_requested():
    with config_context(enable_metadata_routing=True):
        estimator = Ridge().set_fit_request(sample_weight="fitting")
        scorer = make_scorer(mean_absolute_error, greater_is_better=False)
        settings = {
            "scoring": scorer.set_score_request(sample_weight="judging"),
            "cv": GroupKFold(3),
        }
        params = {"fitting": WEIGHTS, "judging": WEIGHTS[::-1], "groups": GROUPS}
        ours = CoarseGridSearchCV(estimator, ALPHAS, **settings).fit(Xr, yr, **params)
        theirs = GridSearchCV(estimator, ALPHAS, **settings).fit(Xr, yr, **params)
        assert_same_search(ours, theirs, Xr)
        assert ours.score(Xr, yr, judging=WEIGHTS) == theirs.score(Xr, yr, judging=WEIGHTS)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize("error_score", [np.nan, -5.0])
def test_records_a_failure_with_the_error_score(error_score):
    grid = {"alpha": [0.1, -1.0, 1.0]}
    with pytest.warns(FitFailedWarning, match="'alpha' parameter") as caught:
        ours = CoarseGridSearchCV(Ridge(), grid, error_score=error_score).fit(Xr, yr)
    assert len(caught) == 1
    with pytest.warns(FitFailedWarning):
        theirs = GridSearchCV(Ridge(), grid, error_score=error_score).fit(Xr, yr)
    assert_same_search(ours, theirs, Xr)
    assert list(ours.cv_results_["status"]) == ["scored", "failed", "scored"]


@pytest.mark.parametrize(
    ("grid", "complexity", "simplest"),
    [
        ({"C": [10, 0.1, 1]}, None, {"C": 0.1}),
        ({"C": [10, 0.1, 1]}, {"C": "decreasing"}, {"C": 10}),
        ({"needs_rows": [2, 1, 3]}, None, {"needs_rows": 2}),
    ],
)
def test_a_tie_goes_to_the_simpler_and_then_by_the_grid(grid, complexity, simplest):
    search = CoarseGridSearchCV(Toy(), grid, complexity=complexity).fit(*numbered(50))
    assert search.best_params_ == simplest
    assert search.cv_results_["rank_test_score"].argmin() == search.best_index_


def test_has_the_methods_of_its_best_estimator_only():
    X, y = load_iris(return_X_y=True, as_frame=True)
    search = CoarseGridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]})
    with pytest.raises(NotFittedError):
        search.predict(X)
    assert not hasattr(search, "classes_")
    search.fit(X, y)
    assert_array_equal(search.predict_proba(X), search.best_estimator_.predict_proba(X))
    assert list(search.feature_names_in_) == list(X.columns)
    assert list(search.classes_) == [0, 1, 2]
    assert not hasattr(search, "decision_function")
    assert not hasattr(search, "transform")
    reducer = CoarseGridSearchCV(PCA(), {"n_components": [1, 4]}).fit(X)
    assert_allclose(reducer.inverse_transform(reducer.transform(X)), X)


def test_without_refit_there_is_a_choice_but_no_model():
    search = CoarseGridSearchCV(Ridge(), ALPHAS).fit(Xr, yr).set_params(refit=False).fit(Xr, yr)
    assert search.best_params_ == {"alpha": 0.03}
    assert not hasattr(search, "best_estimator_")
    assert not hasattr(search, "predict")
    assert (search.history_["split"] >= 0).all()


def test_works_inside_other_meta_estimators():
    search = CoarseGridSearchCV(SketchedRidge(), ALPHAS, cv=3)
    expected = cross_val_score(GridSearchCV(Ridge(), ALPHAS, cv=3), Xr, yr, cv=2)
    assert_allclose(cross_val_score(search, Xr, yr, cv=2), expected)
    assert_allclose(cross_val_score(search, Xr, yr, cv=2, n_jobs=2), expected)
    outer = GridSearchCV(
        make_pipeline(StandardScaler(), search), {"coarsegridsearchcv__cv": [2]}, cv=2
    )
    restored = pickle.loads(pickle.dumps(clone(outer).fit(Xr, yr)))
    assert restored.score(Xr, yr) > 0.5


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        CoarseGridSearchCV(Ridge(), {"alpha": [0.1, 1.0]}),
        CoarseGridSearchCV(LogisticRegression(), {"C": [0.1, 1.0]}),
    ]
)
def test_passes_the_estimator_checks(estimator, check):
    check(estimator)
