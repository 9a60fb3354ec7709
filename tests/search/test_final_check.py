"""A final fit that diverges is not returned, and a sound one is."""

import time
import warnings

import numpy as np
import pytest
from joblib import parallel_config
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_digits, make_classification, make_regression
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit
from sklearn.svm import SVC

from benchmarks.simulation import simulate
from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.trials import FINAL
from sklearn_budget._search import reference
from sklearn_budget.exceptions import PartialRefitWarning
from tests.search.toys import Toy, numbered, problem_of, rows_as_cost

X, y = make_regression(500, 5, noise=20, random_state=0)
AMPLE = {"budget": 1e9, "cost": rows_as_cost, "random_state": 0}


class Unstable(RegressorMixin, BaseEstimator):
    """On all of X, its slopes are multiplied by `factor`."""

    def __init__(self, factor=1.0):
        self.factor = factor

    def fit(self, X, y):
        self.coef_ = Ridge().fit(X, y).coef_ * (self.factor if len(y) == 500 else 1)
        return self

    def predict(self, X):
        return X @ self.coef_


def hits(y, predictions):
    return np.sum(np.abs(y - predictions) < 20)


def fit_noting_rejection(search, X, y):
    with (
        pytest.warns(FitFailedWarning, match="did not match the model that was scored"),
        pytest.warns(PartialRefitWarning, match="final fit on more of them failed"),
    ):
        return search.fit(X, y)


@pytest.mark.parametrize("scoring", [None, "neg_root_mean_squared_error", make_scorer(hits)])
@pytest.mark.parametrize("factor", [0, 2, 1e12, np.nan, np.inf])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_final_fit_that_diverges_gives_way_to_the_scored_model(scale, factor, scoring):
    scale = scale if isinstance(scoring, str | None) else 1
    search = CoarseGridSearchCV(Unstable(factor), {}, scoring=scoring, **AMPLE)
    rows = fit_noting_rejection(search, X, scale * y).best_rows_
    assert len(rows) == 400
    assert search.best_estimator_.coef_ == pytest.approx(
        Ridge().fit(X[rows], scale * y[rows]).coef_
    )


class Overshooting(LGBMClassifier):
    """On all the digits, its steps are too long for the Newton method to converge."""

    def fit(self, X, y):
        return super(Overshooting, self.set_params(learning_rate=0.1 + 3 * (len(y) == 600))).fit(
            X, y
        )


def test_a_booster_that_diverges_in_a_worker_is_not_returned_nor_resumed(tmp_path):
    X, y = (data[:600] for data in load_digits(return_X_y=True))
    booster = Overshooting(n_estimators=10, n_jobs=1, verbose=-1)
    settings = {"cv": 2, "scoring": "neg_log_loss", "checkpoint": tmp_path, "random_state": 0}
    for _ in range(2):
        search = fit_noting_rejection(CoarseGridSearchCV(booster, {}, **settings), X, y)
        assert search.score(X, y) > -1.5 > search.scorer_(booster.fit(X, y), X, y)


def test_a_winner_whose_scored_model_was_not_held_is_scored_again():
    """The last candidate is the worst on the first split, and the best on average."""

    def world(trial):
        score = trial.candidate * (1 if trial.split else -1)
        return np.nan if trial.split == FINAL else score, 0.0, 0.0

    model = simulate(problem_of({"C": [1, 2, 3, 4]}, 1e9, 500), "auto", world, rows_as_cost).model
    assert (model.candidate, model.n_samples) == (3, 400)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("estimator", "n_rows", "settings"),
    [
        (DummyClassifier(strategy="uniform"), 100, {"scoring": "matthews_corrcoef", "cv": 2}),
        (DummyClassifier(strategy="stratified"), 12, {"cv": LeaveOneOut()}),
        (SGDClassifier(), 200, {"cv": TimeSeriesSplit(2)}),
        (SGDClassifier(loss="log_loss", alpha=0.01), 1000, {"scoring": "neg_log_loss", "cv": 3}),
    ],
)
def test_the_noise_of_a_random_estimator_is_not_taken_for_divergence(
    estimator, n_rows, settings, seed
):
    search = CoarseGridSearchCV(estimator, {"random_state": [seed]}, **AMPLE | settings)
    assert search.fit(*make_classification(n_rows, random_state=seed)).best_n_samples_ == n_rows


@pytest.mark.parametrize("factor", [1, 2])
def test_a_scorer_that_sums_is_judged_fairly_on_part_of_the_validation_rows(monkeypatch, factor):
    monkeypatch.setattr(reference, "MOST_ROWS", 100)
    search = CoarseGridSearchCV(Unstable(factor), {}, scoring=make_scorer(hits), cv=2, **AMPLE)
    with warnings.catch_warnings(action="ignore"):
        assert search.fit(X, y).best_n_samples_ == (500 if factor == 1 else 250)


def test_a_precomputed_kernel_is_checked_on_the_columns_of_its_training_rows():
    shapes = []

    def spy(model, kernel, y):
        shapes.append(kernel.shape)
        return model.score(kernel, y)

    search = CoarseGridSearchCV(SVC(kernel="precomputed"), {}, scoring=spy, cv=KFold(2), **AMPLE)
    assert search.fit(X @ X.T, y > 0).best_n_samples_ == 500
    assert shapes == [(250, 250), (250, 250), (250, 500)]


def test_a_model_that_predicts_slowly_is_checked_on_few_rows():
    checked = []

    def slow(model, X, y):
        time.sleep(2e-4 * len(y))
        if len(model.y_) == 2000:
            checked.append(len(y))
        return 0.5

    with parallel_config("threading"):
        search = CoarseGridSearchCV(Toy(), {}, scoring=slow, cv=2, budget=4, random_state=0)
        assert search.fit(*numbered(2000)).best_n_samples_ == 2000
    assert 0 < sum(checked) < 1000
