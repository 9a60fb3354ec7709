"""Boosters that are told to stop early, and are given no `eval_set`."""

import lightgbm
import numpy as np
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.datasets import make_friedman1
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.splits import held_out
from sklearn_budget._search.fitting.early_stopping import early_stopping_rows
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


def rare_positives(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, 1 * (1.5 * X[:, 0] + rng.logistic(size=n_rows) > 4)


SMALL = {"n_estimators": 200, "early_stopping_rounds": 5, "max_depth": 2, "n_jobs": 1}


def light(**settings):
    return lightgbm.LGBMClassifier(verbose=-1, **SMALL, **settings)


@pytest.mark.parametrize(
    "model",
    [
        light(is_unbalance=True),
        light(unbalanced_sets="true"),
        light(scale_pos_weight=20),
        light(neg_bagging=0.05, subsample_freq=1),
        XGBClassifier(scale_pos_weight=20, base_score=0.05, learning_rate=0.1, **SMALL),
    ],
)
def test_a_booster_that_favours_the_rare_class_does_not_stop_at_once(model):
    search = CoarseGridSearchCV(model, {}, cv=2, **HERE).fit(*rare_positives(3000, 0))
    X_new, y_new = rare_positives(5000, 1)
    assert balanced_accuracy_score(y_new, search.predict(X_new)) > 0.7
    assert search.best_n_samples_ == 3000


@pytest.mark.parametrize(
    "model",
    [
        light(class_weight="balanced"),
        light(class_weight={"rare": 19}),
        make_sampling_pipeline(RandomUnderSampler(random_state=0), light(min_child_samples=2)),
    ],
)
def test_the_watched_rows_weigh_the_classes_as_the_training_does(model):
    X = np.random.default_rng(0).normal(size=(1000, 2))
    labels, held = np.full(1000, "common"), held_out(1000, None, latest=False)
    labels[np.flatnonzero(held)[:8]] = labels[np.flatnonzero(~held)[:45]] = "rare"  # 1 in 20
    X[:, 0] += labels == "rare"
    best = CoarseGridSearchCV(model, {}, cv=2, **HERE).fit(X, labels).best_estimator_
    weights = np.where(labels[held] == "rare", 19, 1)
    expected = log_loss(labels[held], best.predict_proba(X[held]), sample_weight=weights)
    booster = best[-1] if hasattr(best, "steps") else best
    assert booster.best_score_["valid_0"]["binary_logloss"] == pytest.approx(expected)


def test_a_metric_that_takes_no_weights_is_given_none():
    def error(labels, probabilities):
        return np.mean((labels - probabilities) ** 2)

    model = XGBClassifier(scale_pos_weight=2, eval_metric=error, **SMALL)
    assert CoarseGridSearchCV(model, {}, cv=2, **HERE).fit(X, y > 14).best_score_ > 0.7


def test_a_name_that_xgboost_ignores_costs_it_no_rows():
    model = XGBRegressor(n_estimators=3, n_iter_no_change=2, verbosity=0)
    search = CoarseGridSearchCV(model, {}, cv=2, **HERE).fit(X, y)
    np.testing.assert_array_equal(search.predict(X), model.fit(X, y).predict(X))


def test_a_booster_stops_on_whole_groups():
    """Each row is there five times, so a booster that watched copies would never stop."""
    groups = np.arange(400).repeat(5)
    model = lightgbm.LGBMRegressor(n_estimators=150, early_stopping_rounds=5, verbose=-1, n_jobs=1)
    search = CoarseGridSearchCV(model, {}, cv=GroupKFold(2), **HERE)
    noise = np.random.default_rng(0).normal(size=400)
    assert search.fit(X[groups], noise[groups], groups=groups).best_estimator_.n_iter_ < 15


@pytest.mark.parametrize(("groups", "latest"), [(None, True), (np.arange(100) // 4, False)])
def test_the_watched_rows_have_weight_and_leave_each_class_a_row(groups, latest):
    labels, weights = np.arange(100) // 8, np.arange(100) < 60
    held = early_stopping_rows(100, labels, weights, groups, latest=latest)
    assert 6 <= held.sum() <= 8 and weights[held].all()
    assert set(labels[weights & ~held]) == set(labels[weights])
