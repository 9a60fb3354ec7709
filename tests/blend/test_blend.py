"""What the two estimators promise. Most fits are on threads, which need no workers to start."""

import datetime
import pickle
import pickletools
import subprocess
import sys
import threading
import warnings
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import loguniform
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_digits
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_absolute_error, mean_squared_error
from sklearn.model_selection import (
    KFold,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
    train_test_split,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_budget import BudgetClassifier, BudgetRegressor, NewtonSketchLogistic
from sklearn_budget._blend import fold
from sklearn_budget._blend.families import FAMILIES
from sklearn_budget.exceptions import PartialRefitWarning
from sklearn_budget.plot import LeaderboardDisplay

pytestmark = pytest.mark.usefixtures("on_threads")

LINE = {"line": (LinearRegression(), {})}


REGRESSORS = [name for name in FAMILIES if name != "discriminant"]


def orders(n, seed=0):
    """A frame in which each of the first four columns adds to y, and its target."""
    rng = np.random.default_rng(seed)
    size, shop, day = rng.normal(size=n), rng.integers(3, size=n), rng.integers(700, size=n)
    rushed, filler = (
        rng.random(n) < 0.5,
        ["box", "red", "gift", "card", "door", "note", "blue", "tin"],
    )
    frame = pd.DataFrame(
        {
            "size": pd.array(np.where(rng.random(n) < 0.05, np.nan, size), "Float64"),
            "shop": np.array(["north", "south", None], object)[shop],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "note": [" ".join(["urgent"] * int(r) + [*rng.choice(filler, 4)]) for r in rushed],
            "id": [f"A{seed}-{k}" for k in range(n)],
            "mixed": [f"{v:.3f}" if k % 30 else "n/a" for k, v in enumerate(rng.random(n))],
            "constant": 1,
        }
    )
    y = size + 2 * shop + 3 * (day % 7 >= 5) + 3 * rushed + 0.2 * rng.normal(size=n)
    return frame.assign(copy=frame["size"]), y


FRAME, Y = orders(280)
NEW, NEW_Y = orders(300, seed=1)


def numbers(n=120):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    return X, X.sum(axis=1) + 0.3 * rng.normal(size=n)


@pytest.fixture(scope="module")
def model(on_threads):
    return BudgetRegressor(cv=3, random_state=0).fit(FRAME, Y)


def test_every_family_is_tried_and_the_blend_beats_each_candidate(model):
    board = pd.DataFrame(model.leaderboard_)
    assert set(board["family"]) == {"boosting", "kernel", "linear", "forest", "network", "n-grams"}
    assert set(board["status"]) == {"scored"}
    assert model.best_score_ >= board["score"].max()
    assert board["weight"].sum() == pytest.approx(model.weights_.sum()) == 1
    costs = model.history_["cost"][model.history_["split"] != -2]  # but for the latest rows'
    assert board["seconds"].sum() == pytest.approx(costs.sum())
    assert model.score(NEW, NEW_Y) > 0.93


def test_a_prediction_is_the_weighted_mean_of_the_members(model):
    members = [member.predict(NEW) for member in model.estimators_]
    assert_allclose(model.predict(NEW), model.weights_ @ members)


def test_numbers_levels_dates_and_words_are_used_and_an_id_is_not(model):
    found = permutation_importance(model, NEW, NEW_Y, n_repeats=1, random_state=0).importances_mean
    assert (found[:4] > 0.1).all()
    assert found[4] == found[6] == found[7] == 0
    assert "its own value: 'id'" in model.report()


def test_predict_finds_columns_by_name_in_either_library(model):
    expected = model.predict(NEW)
    assert_array_equal(model.predict(NEW[NEW.columns[::-1]].assign(more=0)), expected)
    assert_array_equal(model.predict(NEW.assign(day=NEW["day"].dt.strftime("%Y-%m-%d"))), expected)
    cells = NEW.astype(object).where(NEW.notna(), None).assign(day=NEW["day"].dt.date)
    assert_array_equal(model.predict(pl.DataFrame(cells.to_dict("list"))), expected)
    assert np.isfinite(model.predict(NEW.assign(shop="west", note=None, day=pd.NaT))).all()


def test_a_pickle_predicts_the_same_and_names_no_private_module(model):
    stored = pickle.dumps(model)
    assert_array_equal(pickle.loads(stored).predict(NEW), model.predict(NEW))
    for part in stored, *(each for member in model._stored_models for each in member):
        words = {word for _, word, _ in pickletools.genops(part) if isinstance(word, str)}
        assert not [word for word in words if word.startswith("sklearn_budget._")]


def test_predicting_starts_no_process(model):
    # In a new interpreter, since this one may hold the workers of other tests.
    code = """
import pickle, sys, psutil
model, X = pickle.load(sys.stdin.buffer)
model.set_params(n_jobs=2).predict(X)
assert not psutil.Process().children()
"""
    given = pickle.dumps((model, NEW))
    subprocess.run([sys.executable, "-c", code], input=given, check=True, timeout=120)


def test_the_report_and_the_display_show_weights_time_and_outlook(model):
    text, ax = model.report(), LeaderboardDisplay.from_estimator(model).ax_
    assert f"{model.weights_[0]:.2f}" in text
    assert "optimistic" in text
    assert "More time is unlikely to help" in text
    assert ax.get_title() == "More time is unlikely to help"
    assert [label.get_text() for label in ax.texts] == [f"{w:.0%}" for w in model.weights_]
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == len(
        model.leaderboard_["score"]
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_classifies_strings_with_a_class_of_one_row(family):
    labels = np.where(Y > 4, "high", "low").astype(object)
    labels[0] = "alone"
    model = BudgetClassifier(models=[family], cv=2, random_state=0).fit(FRAME, labels)
    assert model.classes_.tolist() == ["alone", "high", "low"]
    assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)
    assert model.score(NEW, np.where(NEW_Y > 4, "high", "low")) > (
        0.7 if family == "n-grams" else 0.75
    )


@pytest.mark.parametrize("family", REGRESSORS)
def test_each_family_takes_thirty_sparse_weighted_rows(family):
    X, y = numbers(30)
    model = BudgetRegressor(models=[family], cv=2, ensemble=False, random_state=0)
    model.fit(sparse.csr_array(X), y, sample_weight=1 + np.arange(30) % 2)
    assert model.leaderboard_["n_samples"][0] == 30
    assert model.score(X, y) > 0.3


def test_a_forest_of_many_classes_is_sharpened_to_a_lower_log_loss():
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = BudgetClassifier(models=["forest"], cv=3, random_state=0).fit(X[:290], y[:290])
    plain = ExtraTreesClassifier(300, random_state=0).fit(X[:290], y[:290])
    ours, theirs = (log_loss(y_test, each.predict_proba(X_test)) for each in (model, plain))
    assert ours < 0.6 * theirs
    assert -model.best_score_ == pytest.approx(ours, rel=0.5)
    members = [member.predict_proba(X_test) for member in model.estimators_]
    assert_allclose(model.predict_proba(X_test), np.tensordot(model.weights_, members, 1))


def test_the_probabilities_of_the_users_own_estimator_are_not_sharpened():
    X, y = numbers()
    timid = LogisticRegression(C=0.01)
    model = BudgetClassifier(models={"line": (timid, {})}, ensemble=False).fit(X, y > 0)
    assert_allclose(model.predict_proba(X), timid.fit(X, y > 0).predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_whole_weights_give_the_model_of_repeated_rows(family):
    X, y = numbers(60)
    counts, folds = np.random.default_rng(0).integers(4, size=60), np.arange(60) % 2
    rows = np.repeat(np.arange(60), counts)[::-1]
    model = BudgetClassifier(models=[family], cv=PredefinedSplit(folds), random_state=0)
    expected = model.fit(X, y > 0, sample_weight=counts).predict_proba(X)
    model.set_params(cv=PredefinedSplit(folds[rows])).fit(X[rows], y[rows] > 0)
    assert_allclose(model.predict_proba(X), expected)


def test_rows_that_recur_because_x_has_few_values_stay_separate_observations():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(280, 1))
    model = BudgetClassifier(models=["boosting"], cv=2, random_state=0)
    model.fit(X, y := rng.random(280) < 0.1 + 0.4 * X[:, 0])
    shares = [y[X[:, 0] == value].mean() for value in range(3)]
    assert_allclose(model.predict_proba([[0], [1], [2]])[:, 1], shares, atol=0.1)


@pytest.mark.parametrize("form", [int, "shop {}".format, lambda shop: shop + 0.5])
def test_a_table_in_which_to_look_answers_up_keeps_its_repeated_rows(form):
    rng = np.random.default_rng(0)
    shops, effects = rng.integers(40, size=900), rng.normal(size=40)
    X, y = pd.DataFrame({"shop": [form(shop) for shop in shops]}), effects[shops]
    model = BudgetRegressor(models=["forest"], cv=8, random_state=0).fit(X[:290], y[:290])
    assert model.score(X[290:], y[290:]) > 0.8


@pytest.mark.parametrize("family", REGRESSORS)
def test_the_units_of_x_and_of_the_weights_matter_little(family):
    X, y = numbers(200)
    model = BudgetRegressor(models=[family], cv=2, random_state=0)
    scaled = X * [1e-9, 1e20]
    score = model.fit(scaled, y, sample_weight=np.full(200, 1e-5)).score(scaled, y)
    assert score > (0.7 if family == "one pass" else 0.8)  # which has only bins of these few rows


def test_a_forest_learns_from_columns_with_long_tails():
    X, y = numbers(400)
    X = np.exp(2 * X)
    model = BudgetRegressor(models=["forest"], cv=2, random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.7


def test_temperature_scaling_does_not_promote_classes_of_one_row():
    X, _ = numbers(2290)
    labels = np.append([2, 3, 4], X[3:, 0] > 0)
    model = BudgetClassifier(models=["forest"], cv=4, random_state=0).fit(X[:290], labels[:290])
    assert np.mean(model.predict(X[290:]) > 1) < 0.005


def test_sharpening_owes_nothing_to_later_labels():
    X, y = numbers(150)
    model = BudgetClassifier(models=["linear"], cv=[(np.arange(50), np.arange(50, 100))])
    scores = [model.fit(X, np.append(y[:100] > 0, [later] * 50)).best_score_ for later in (0, 1)]
    assert scores[0] == pytest.approx(scores[1])


def test_a_scorer_that_refuses_some_predictions_gets_a_blend_that_it_takes():
    X, y = numbers()

    def timid(model, X, y):
        if np.abs(predicted := model.predict(X)).max() > 1:
            raise ValueError("too bold")
        return -mean_squared_error(y, predicted)

    models = LINE | {"mean": (DummyRegressor(), {})}
    with pytest.warns(UserWarning, match="scorer failed: too bold"):
        model = BudgetRegressor(models=models, scoring=timid, random_state=0).fit(X, y)
    assert np.isfinite(model.best_score_)
    assert np.abs(model.predict(X)).max() < 1.1


def test_fits_on_threads_leave_warnings_switched_on():
    X, y = numbers(100)
    BudgetClassifier(models=["linear", "kernel"], cv=4, n_jobs=2, random_state=0).fit(X, y > 0)
    assert ("ignore", None, Warning, None, 0) not in warnings.filters


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [([False, True], "boolean"), ([False, True], object), ([10**17, 10**17 + 1], "Int64")],
)
def test_labels_keep_their_type(labels, dtype):
    X, y = numbers()
    given = pd.Series(np.take(labels, y > 0), dtype=dtype)
    model = BudgetClassifier(models=["linear"], cv=2, random_state=0).fit(X, given)
    assert_array_equal(model.classes_, np.array(labels), strict=True)


def test_what_cannot_be_fitted_is_refused_with_the_remedy():
    X, y = numbers()
    with pytest.raises(ValueError, match=r"y holds Interval.*astype\(str\)"):
        BudgetClassifier().fit(X, pd.cut(pd.Series(y), 3))
    with pytest.raises(ValueError, match="y holds dates or durations"):
        BudgetRegressor().fit(X, pd.Series(pd.to_timedelta(y, "D")))
    with pytest.raises(ValueError, match="y must be the name of one of its columns"):
        BudgetRegressor().fit(pl.LazyFrame(X), y)
    with pytest.raises(ValueError, match="No split of cv has rows of positive sample_weight"):
        model = BudgetRegressor(models=LINE, cv=[(np.arange(50), np.arange(50, 120))])
        model.fit(X, y, sample_weight=np.arange(120) >= 50)


def test_arrow_dates_with_gaps_are_dates():
    clean = pd.DataFrame({"day": FRAME["day"].mask(np.arange(280) % 7 == 0)})
    arrow = clean.astype("timestamp[us][pyarrow]").astype("date32[pyarrow]")
    model = BudgetRegressor(models=LINE, cv=2, random_state=0)
    assert_allclose(model.fit(arrow, Y).predict(arrow), model.fit(clean, Y).predict(clean))


def test_a_linear_model_of_a_large_table_does_not_wait_for_the_compiler(monkeypatch):
    monkeypatch.setattr("sklearn_budget._design.COMPILED_ENTRIES", 0)
    monkeypatch.setitem(sys.modules, "sklearn_budget._design.compiled", None)
    X, y = numbers()
    assert (
        BudgetClassifier(models=["linear"], cv=2, random_state=0).fit(X, y > 0).score(X, y > 0)
        > 0.8
    )
    with pytest.raises(ImportError):
        NewtonSketchLogistic().fit(X, y > 0)


def test_each_folds_encoding_is_made_once(monkeypatch):
    monkeypatch.setattr(fold, "learn_table", learn := Mock(wraps=fold.learn_table))
    model = BudgetRegressor(models=["linear", "forest"], cv=3, random_state=0).fit(FRAME, Y)
    assert (model.history_["split"] >= 0).sum() == 9
    assert (model.history_["split"] == -1).sum() == len(model.weights_)
    assert learn.call_count == 3 + 2  # the splits, all rows, and all but the latest


def test_a_member_is_half_its_model_of_all_rows_and_half_those_of_its_folds():
    X, y = numbers()
    splits = list(KFold(3, shuffle=True, random_state=0).split(X))
    model = BudgetRegressor(models=LINE, cv=splits).fit(X, y)
    sides = [np.arange(len(y)), *(train for train, _ in splits)]
    whole, *folds = (LinearRegression().fit(X[s], y[s]).predict(X) for s in sides)
    expected = (whole + np.mean(folds, axis=0)) / 2
    assert_allclose(model.predict(X), expected, atol=1e-5)


@pytest.mark.parametrize("family", REGRESSORS)
def test_a_member_that_can_keep_only_one_model_keeps_that_of_all_rows(family, monkeypatch):
    monkeypatch.setattr("sklearn_budget._blend.sizing._ROW_SECONDS", -1.0)
    model = BudgetRegressor(models=[family], cv=2, random_state=0).fit(FRAME, Y)
    ((kept,),) = [member._folds for member in model.estimators_]
    assert model.leaderboard_["n_samples"][0] == len(Y)
    assert kept.coding["centre"] == pytest.approx(np.mean(Y))


class _SpoiltByManyRows(LinearRegression):
    def fit(self, X, y):
        super().fit(X, y).intercept_ += np.nan if len(y) > 100 else 0
        return self


def test_a_model_of_all_rows_that_predicts_nan_is_left_out():
    X, y = numbers()
    model = BudgetRegressor(models={"spoilt": (_SpoiltByManyRows(), {})}, cv=2, random_state=0)
    with pytest.warns(FitFailedWarning, match="NaN or infinity"):
        model.fit(X, y)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("settings", [{"cv": 2, "ensemble": False}, {"cv": TimeSeriesSplit(2)}])
def test_a_refit_that_predicts_nan_does_not_replace_the_models_of_the_folds(settings):
    X, y = numbers()
    models = {"spoilt": (_SpoiltByManyRows(), {})}
    model = BudgetRegressor(models=models, random_state=0, **settings)
    with (
        pytest.warns(FitFailedWarning, match="NaN or infinity"),
        pytest.warns(PartialRefitWarning, match="A fit failed on all 120 rows"),
    ):
        model.fit(X, y)
    assert model.score(X, y) > 0.9


def test_times_of_day_and_the_widest_integers_are_numbers():
    minutes = np.random.default_rng(0).integers(1440, size=60)
    clock = [datetime.time(*divmod(minute, 60)) for minute in minutes]
    y, wide = minutes / 100 + np.arange(60) % 7, pl.Series(np.arange(60) % 7).cast(pl.Int128)
    model = BudgetRegressor(models=LINE, cv=2, random_state=0)
    for X in pl.DataFrame({"at": clock, "n": wide}), pd.DataFrame({"at": clock, "n": list(wide)}):
        assert_allclose(model.fit(X, y).predict(X), y)


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")
def test_a_scorer_that_outlasts_the_budget_costs_the_score_and_not_the_model():
    X, y = numbers()
    released = threading.Event()

    def hanging(model, X, y):
        return 0.0 if len(y) <= 100 else float(released.wait(600))  # it is first tried on 100 rows

    with pytest.warns(UserWarning, match="budget ended before the scorer"):
        model = BudgetRegressor(
            1, models=LINE, cv=[(np.arange(10), np.arange(10, 120))], scoring=hanging
        ).fit(X, y)
    released.set()
    assert np.isnan(model.best_score_)
    assert model.score(X, y) > 0.8


def _column(index):
    return make_pipeline(
        FunctionTransformer(np.take, kw_args={"indices": [index], "axis": 1}), Ridge()
    )


def test_the_score_is_that_of_cross_validated_predictions_and_two_halves_are_blended():
    X, y = numbers()
    models = {"left": (_column(0), {}), "right": (_column(1), {}), "none": (DummyRegressor(), {})}
    model = BudgetRegressor(models=models, cv=KFold(4)).fit(X, y)
    names = model.leaderboard_["family"][:2]
    assert set(names) == {"left", "right"}
    assert_allclose(model.weights_, 0.5, atol=0.15)
    blended = model.weights_ @ [cross_val_predict(models[name][0], X, y, cv=4) for name in names]
    assert model.best_score_ == pytest.approx(-mean_squared_error(y, blended))


@pytest.mark.parametrize("ensemble", [True, False])
def test_the_users_scorer_has_the_last_word(ensemble):
    X, y = numbers()
    models = {name: (DummyRegressor(strategy=name), {}) for name in ("mean", "median")}
    given = {"models": models, "cv": KFold(4), "ensemble": ensemble}
    y = np.exp(y)
    assert BudgetRegressor(**given).fit(X, y).leaderboard_["family"][0] == "mean"
    given |= {"loss": "squared_error", "scoring": "neg_mean_absolute_error"}
    model = BudgetRegressor(**given).fit(X, y)
    assert model.leaderboard_["family"][0] == "median"
    error = mean_absolute_error(y, cross_val_predict(models["median"][0], X, y, cv=4))
    assert model.leaderboard_["score"][0] == pytest.approx(-error)


def test_without_an_ensemble_the_best_model_is_fitted_on_all_weighted_rows():
    X, y = numbers()
    weights, models = np.arange(120.0), LINE | {"none": (DummyRegressor(), {})}
    model = BudgetRegressor(models=models, ensemble=False).fit(X, y, sample_weight=weights)
    assert model.weights_.tolist() == [1]
    assert_allclose(model.predict(X), LinearRegression().fit(X, y, weights).predict(X))


def test_a_family_is_tuned_by_proposals():
    X, y = numbers()
    models = {"ridge": (Ridge(alpha=1e4), {"alpha": loguniform(1e-2, 1e4)})}
    model = BudgetRegressor(models=models, cv=2, random_state=0).fit(X, y)
    assert model.history_["loss"][0] > 1
    assert model.leaderboard_["params"][0]["alpha"] < 10
    assert model.score(X, y) > 0.9


def test_groups_are_held_out_together():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(40), 5))
    X, y = rng.normal(size=(40, 2))[groups], rng.normal(size=40)[groups]
    X, y = X + rng.normal(0, 0.02, X.shape), y + rng.normal(0, 0.1, len(y))  # alike, but no copies
    model = BudgetRegressor(models={"near": (KNeighborsRegressor(1), {})}, random_state=0)
    assert model.fit(X, y).best_score_ > -0.3
    assert model.fit(X, y, groups=groups).best_score_ < -0.5


def test_with_time_ordered_splits_later_rows_change_no_earlier_score():
    cv, later = TimeSeriesSplit(3), np.arange(280) >= 210
    altered = FRAME.assign(
        shop=FRAME["shop"].mask(later, "east"), size=FRAME["size"].mask(later, 9.0)
    )
    losses = []
    for frame, y in (FRAME, Y), (altered.assign(copy=altered["size"]), Y + 5 * later):
        model = BudgetRegressor(models=["linear", "forest"], cv=cv, random_state=0).fit(frame, y)
        fits = pd.DataFrame(model.history_).query("split in (0, 1)")
        losses.append(fits.sort_values(["candidate", "split"])["loss"].to_numpy())
        assert model.leaderboard_["n_samples"][0] == 280
    assert len(losses[0]) == 6
    assert_allclose(*losses)


@pytest.mark.parametrize("labelled", [False, True])
def test_a_column_that_gives_away_y_is_named(labelled):
    kind, y = (BudgetClassifier, Y > 4) if labelled else (BudgetRegressor, Y)
    leak = np.where(y, "paid", "due") if labelled else np.exp(y)
    with pytest.warns(UserWarning, match="Column 'receipt' all but gives away y") as caught:
        kind(models=["linear"], cv=2).fit(FRAME.assign(receipt=leak), y)
    assert [warning.filename for warning in caught] == [__file__]


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("out of order")


def test_a_failing_family_is_left_out_with_a_warning_unless_it_is_the_only_one():
    X, y = numbers()
    with pytest.warns(FitFailedWarning, match="broken: RuntimeError: out of order"):
        model = BudgetRegressor(models={"broken": (Broken(), {})} | LINE).fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=r"No model could be fitted.*out of order"):
        model.set_params(models={"broken": (Broken(), {})}).fit(X, y)
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (FRAME.assign(tags=[[1]] * 280), "Column 'tags'.*hold a list"),
        (FRAME.assign(phase=1j), "Column 'phase'.*Complex"),
        (FRAME.rename(columns={"copy": "size"}), "Two columns are named 'size'"),
        (FRAME[["id"]], r"no column to learn from: \['id'\]"),
    ],
)
def test_a_column_that_cannot_be_used_is_named(frame, cause):
    with pytest.raises(ValueError, match=cause):
        BudgetRegressor().fit(frame, Y)


def test_bad_columns_in_predict_are_named(model):
    with pytest.raises(ValueError, match=r"lacks these columns, which fit had: \['shop'\]"):
        model.predict(NEW.drop(columns="shop"))
    with pytest.raises(ValueError, match=r"Column 'size'.*held numbers.*'large'"):
        model.predict(NEW.assign(size="large"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"budget": 0}, "budget"),
        ({"models": ["trees"]}, "models must be"),
        ({"models": {"a": Ridge()}}, r"models\['a'\] must be \(estimator, space\)"),
        ({"models": {"a": (Ridge(), {"depth": [1]})}}, "depth"),
        ({"scoring": "luck"}, "scoring"),
        ({"scoring": ["r2"]}, "scoring must be"),
        ({"cv": 1}, "cv"),
        ({"ensemble": "yes"}, "ensemble"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        BudgetRegressor(**settings).fit(*numbers())


def test_a_missing_extra_is_named_before_any_work(monkeypatch):
    monkeypatch.setattr("sklearn_budget._common.extras.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"needs lightgbm.*sklearn-budget\[auto\]"):
        BudgetRegressor().fit(None, None)


def test_an_interrupted_search_keeps_its_model_and_resumes_from_its_checkpoint(
    tmp_path, monkeypatch
):
    def interrupt(self, history):
        if len(history) == 4:
            raise KeyboardInterrupt

    X, y = numbers()
    models = {"ridge": (Ridge(), {"alpha": [1.0, 10.0, 100.0]})}
    model = BudgetRegressor(models=models, cv=3, checkpoint=tmp_path)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("sklearn_budget._engine.progress.Progress.tick", interrupt)
        model.fit(X, y)
    assert model.score(X, y) > 0.9
    before = model.history_["start"]
    after = model.fit(X, y).history_["start"]
    assert (len(before), (model.history_["split"] >= 0).sum()) == (4, 9)
    assert_array_equal(after[:4], before)


def test_a_finished_search_is_read_back_from_its_checkpoint(tmp_path):
    X, y = numbers()
    models = {"ridge": (Ridge(), {"alpha": [1.0, 10.0, 100.0]})}
    first = BudgetRegressor(models=models, cv=3, checkpoint=tmp_path).fit(X, y)
    for budget in 60, 90:
        again = BudgetRegressor(budget, models=models, cv=3, checkpoint=tmp_path).fit(X, y)
        assert_array_equal(again.history_["start"], first.history_["start"])
        assert_allclose(again.predict(X), first.predict(X))


def test_it_works_in_cross_val_score():
    assert cross_val_score(BudgetRegressor(models=["linear"], cv=2), FRAME, Y, cv=2).min() > 0.7


@pytest.mark.parametrize("budget", [4, 4.01])
def test_a_checkpoint_keeps_its_members_when_they_lack_some_splits(tmp_path, monkeypatch, budget):
    def split_counts(model):
        return dict(zip(model.leaderboard_["family"], model.leaderboard_["n_splits"], strict=True))

    # One split is all that a budget of 4 affords a new candidate, and no member gets another.
    monkeypatch.setattr("sklearn_budget._blend.sizing._LEAST_SECONDS", 0.66001)
    monkeypatch.setattr("sklearn_budget._blend.planner.BlendPlanner._member_options", lambda *_: [])
    X, y = numbers(2000)
    model = BudgetRegressor(4, models=LINE | {"none": (DummyRegressor(), {})}, checkpoint=tmp_path)
    expected, counts = model.fit(X, y).predict(X), split_counts(model)
    assert counts == {"line": 1, "none": 1}
    assert split_counts(model.set_params(budget=budget).fit(X, y)) == counts
    assert_allclose(model.predict(X), expected)
    assert f"of {budget} s" in model.report()


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+00:00"])
def test_dates_and_numbers_as_text_with_blanks_give_the_same_model(form):
    gaps = np.arange(280) % 7 == 0
    clean = pd.DataFrame({"day": FRAME["day"].mask(gaps), "size": FRAME["size"].mask(gaps)})
    size = clean["size"].map(repr, na_action="ignore").astype(object).fillna(" ")
    text = pd.DataFrame(
        {"day": clean["day"].dt.strftime(form).fillna(""), "size": size, "no": None}
    )
    model = BudgetRegressor(models=LINE, cv=2, random_state=0)
    expected = model.fit(clean, Y).predict(clean)
    assert_allclose(model.fit(text, Y).predict(text.assign(no="word")), expected)


def test_rows_of_no_weight_do_not_matter():
    X, y = numbers(280)
    weights = 1.0 * (np.arange(280) >= 120)
    model = BudgetRegressor(
        models=["forest"], cv=2, scoring="neg_mean_absolute_error", random_state=0
    )
    expected = model.fit(X, y, sample_weight=weights).predict(X)
    model.fit(X, np.where(weights, y, 1e9), sample_weight=weights)
    assert_allclose(model.predict(X), expected)


def test_a_class_of_one_row_does_not_stop_a_scorer_of_every_class():
    X, y = numbers()
    labels = np.where(np.arange(120) == 0, 9, np.digitize(y, [-1, 1]))
    model = BudgetClassifier(models=["linear"], cv=2, scoring="roc_auc_ovr", random_state=0)
    assert model.fit(X, labels).best_score_ > 0.8
