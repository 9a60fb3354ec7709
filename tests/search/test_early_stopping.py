"""Boosters that are told to stop early, and are given no `eval_set`."""

import lightgbm
import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.splits import held_out
from tests.search.toys import rows_as_cost

X, y = make_friedman1(400, noise=1, random_state=0)
HERE = {"cost": rows_as_cost, "budget": 1e9, "error_score": "raise"}


@pytest.mark.parametrize(
    ("booster", "params"),
    [
        (XGBRegressor(early_stopping_rounds=5), {}),
        (lightgbm.LGBMRegressor(early_stopping_rounds=5, verbose=-1), {}),
        (
            lightgbm.LGBMRegressor(verbose=-1),
            {"callbacks": [lightgbm.early_stopping(5, verbose=False)]},
        ),
    ],
)
def test_it_stops_on_rows_that_have_passed_through_the_pipeline(booster, params, capsys):
    model = make_pipeline(StandardScaler(), booster.set_params(n_estimators=2000, n_jobs=1))
    step = model.steps[-1][0]
    params = {f"{step}__{k}": v for k, v in (params | {"sample_weight": 1 + X[:, 0]}).items()}
    search = CoarseGridSearchCV(model, {f"{step}__max_depth": [2, 3]}, cv=2, **HERE)
    best = search.fit(1000 + X, y, **params).best_estimator_
    rounds = getattr(best[-1], "best_iteration", None) or best[-1].best_iteration_
    assert 15 < rounds < 1000 and search.best_score_ > 0.6
    assert best[0].n_samples_seen_ == 360
    assert not capsys.readouterr().out


@pytest.mark.parametrize("cv", [2, TimeSeriesSplit(2)])
def test_the_watched_rows_come_from_the_training_side_and_are_its_latest_in_a_time_series(cv):
    seen = []
    note = FunctionTransformer(lambda X: seen.append(set(X[:, 0])) or X)
    model = make_pipeline(note, XGBRegressor(n_estimators=3, early_stopping_rounds=2))
    CoarseGridSearchCV(model, {}, cv=cv, refit=False, **HERE).fit(np.c_[np.arange(400), X], y)
    fitted, watched, tested = seen[-3:]
    assert not fitted & watched and not (fitted | watched) & tested
    assert len(watched) == round(0.1 * len(fitted | watched))
    assert (max(fitted) < min(watched)) == (cv != 2)


def test_an_eval_set_of_the_users_own_is_used_as_given():
    model = XGBRegressor(early_stopping_rounds=3)
    params = {"eval_set": [(X[300:], y[300:])], "verbose": False}
    search = CoarseGridSearchCV(model, {}, cv=2, **HERE).fit(X[:300], y[:300], **params)
    np.testing.assert_equal(search.predict(X), model.fit(X[:300], y[:300], **params).predict(X))


@pytest.mark.parametrize("latest", [False, True])
def test_no_class_is_held_out_whole(latest):
    labels = np.r_[np.zeros(60, int), np.arange(1, 41)]
    held = held_out(100, labels, latest=latest)
    assert held.sum() == 10 and not labels[held].any()


def test_a_classifier_stops_early_in_a_worker():
    model = XGBClassifier(n_estimators=2000, early_stopping_rounds=5, n_jobs=1)
    search = CoarseGridSearchCV(model, {"max_depth": [2, 3]}, cv=2).fit(X, y > np.median(y))
    assert search.best_estimator_.best_iteration < 500 and search.best_score_ > 0.75


@pytest.mark.parametrize("names", [[1, 2], ["no", "yes"]])
def test_the_names_of_the_classes_and_lists_for_arrays_change_nothing(names):
    model = lightgbm.LGBMClassifier(n_estimators=500, early_stopping_rounds=5, verbose=-1, n_jobs=1)
    search, labels = CoarseGridSearchCV(model, {}, cv=2, **HERE), (y > np.median(y)).astype(int)
    expected = search.fit(X, labels).best_score_, search.best_estimator_.best_iteration_
    search.fit(X.tolist(), np.array(names)[labels].tolist())
    assert (search.best_score_, search.best_estimator_.best_iteration_) == expected
