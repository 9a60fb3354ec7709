"""Whatever a booster's settings and `fit` arguments, our short cuts give the plain fit's model."""

import copy
import math
import pickle
from dataclasses import dataclass, field
from unittest import mock

import cloudpickle
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1
from sklearn.metrics import check_scoring, mean_absolute_error
from sklearn.model_selection import GridSearchCV

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.space import grid_space
from sklearn_budget._search.fitting.curve import Curve, Growth
from sklearn_budget._search.fitting.job import SearchJob, SearchTask
from sklearn_budget._search.reuse import aliases
from sklearn_budget._search.rounds import Rounds
from tests.search.toys import rows_as_cost

pytestmark = pytest.mark.filterwarnings("ignore:.*(eval_set|feature_weights|Found|feature names)")

N = 240
_X, _y = make_friedman1(N + 60, 5, noise=3, random_state=0)
_X = pd.DataFrame(_X).add_prefix("x").assign(flag=np.arange(N + 60) % 97 == 0, none=0.0)
X, X_NEW = _X[:N].astype(float), _X[N:].astype(float)
TARGETS = {"numbers": _y, "two": 1 * (_y > 17), "three": np.digitize(_y, [12, 17])}
WEIGHTS = np.random.default_rng(0).integers(0, 4, N) * 0.5
TRAIN, TEST = np.arange(160), np.arange(160, N)


def slowing(env):
    env.model.reset_parameter({"learning_rate": 0.5 / (1 + env.iteration)})


def squared_error(y, raw):
    return raw - y, np.ones_like(raw)


def after_six_rounds(index, model, state):
    return index == 5


# Each entry is a group of settings. "fit" names arguments of `fit`, and "for" the only target.
EMPTY_ROUNDS = {"colsample_bytree": 0.3, "extra_trees": True, "min_child_samples": 45}
LIGHTGBM = [
    EMPTY_ROUNDS,
    {"subsample": 0.6, "subsample_freq": 2, "min_split_gain": 2.0},
    {"boosting_type": "dart", "skip_drop": 0.0, "drop_rate": 0.5},
    {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1},
    {"data_sample_strategy": "goss"},
    {"linear_tree": True},
    {"boost_from_average": False},
    {"num_round": 7},
    {"eta": 0.01},
    {"boost": "dart"},
    {"early_stopping_round": -1},
    {"objective": "poisson", "for": "numbers"},
    {"application": "l1", "reg_sqrt": True, "for": "numbers"},
    {"objective": "multiclassova", "is_unbalance": True, "for": "three"},
    {"objective": "cross_entropy", "for": "two"},
    {"objective": squared_error, "for": "numbers"},
    {"metric": "None"},
    {"class_weight": "balanced", "for": "three"},
    {"neg_bagging_fraction": 0.5, "bagging_freq": 1, "sigmoid": 0.5},
    {"use_quantized_grad": True, "monotone_constraints": [1, 0, 0, 1, 0, 0, 0]},
    {"random_state": np.random.RandomState(0), "feature_fraction_bynode": 0.5},
    {"min_child_samples": 500},
    {"fit": ["categorical_feature", "feature_name"]},
    {"fit": ["eval_set", "eval_metric"], "early_stopping": 3, "first_metric_only": True},
    {"fit": ["eval_set", "eval_sample_weight"], "early_stopping_round": 3},
    {"fit": ["init_model"]},
    {"fit": ["init_score"]},
    {"fit": ["eval_set"]},
    {"fit": ["eval_set"], "n_iter_no_change": 4},
    {"fit": ["eval_set"], "early_stopping_rounds": 99, "early_stopping_min_delta": 0.01},
    {"fit": ["eval_set", "stopping callback"]},
    {"fit": ["slowing callback"]},
]
XGBOOST = [
    {"subsample": 0.6, "colsample_bynode": 0.5, "gamma": 2.0},
    {"booster": "dart", "rate_drop": 0.5},
    {"num_parallel_tree": 2, "subsample": 0.6},
    {"tree_method": "approx"},
    {"learning_rate": None, "eta": 0.05},
    {"base_score": 0.3},
    {"booster": "gblinear", "updater": "coord_descent"},
    {"objective": "reg:absoluteerror", "for": "numbers"},
    {"objective": "multi:softmax", "for": "three"},
    {"objective": squared_error, "for": "numbers"},
    {"multi_strategy": "multi_output_tree"},
    {"scale_pos_weight": 3, "missing": 0.0},
    {"random_state": np.random.RandomState(0), "colsample_bytree": 0.5},
    {"feature_weights": np.arange(1.0, 8), "colsample_bylevel": 0.5},
    {"fit": ["xgb_model"]},
    {"fit": ["base_margin"]},
    {"fit": ["eval_set"], "eval_metric": ["rmse", mean_absolute_error]},
    {"fit": ["eval_set"], "early_stopping_rounds": 5},
    {"fit": ["eval_set"], "callbacks": [xgboost.callback.EarlyStopping(rounds=3, save_best=True)]},
    {"callbacks": [xgboost.callback.LearningRateScheduler([0.5, 0.1] * 50)]},
]
HISTOGRAM = [
    {"max_features": 0.5},
    {"early_stopping": True, "n_iter_no_change": 2},
    {"early_stopping": True, "n_iter_no_change": 3, "validation_fraction": None, "tol": 0.05},
    {"early_stopping": True, "n_iter_no_change": 2, "fit": ["X_val"]},
    {"categorical_features": ["flag"]},
    {"early_stopping": True, "n_iter_no_change": 2, "scoring": None},
    {"loss": "absolute_error", "for": "numbers"},
    {"class_weight": "balanced", "for": "three"},
    {"random_state": np.random.RandomState(0), "max_features": 0.5},
    {"warm_start": True},
]
GRADIENT = [
    {"subsample": 0.6, "max_features": 2},
    {"n_iter_no_change": 2},
    {"random_state": np.random.RandomState(0), "subsample": 0.6},
    {"init": "zero", "warm_start": True},
    {"fit": ["monitor"]},
    {"loss": "huber", "for": "numbers"},
    {"loss": "exponential", "for": "two"},
]
KINDS = {
    "LGBM": (lightgbm, LIGHTGBM, {"n_jobs": 1, "verbose": -1, "force_col_wise": True}),
    "XGB": (xgboost, XGBOOST, {"n_jobs": 1, "max_bin": 16}),
    "HistGradientBoosting": (ensemble, HISTOGRAM, {"max_bins": 8}),
    "GradientBoosting": (ensemble, GRADIENT, {}),
}


@dataclass
class Case:
    recipe: tuple
    model: object = field(repr=False)
    y: np.ndarray = field(repr=False)
    params: dict = field(repr=False)

    @property
    def rounds(self):
        return "max_iter" if hasattr(self.model, "_bin_data") else "n_estimators"

    @property
    def scoring(self):
        return "neg_log_loss" if is_classifier(self.model) else "r2"

    def grown(self, growth):
        """One trial's outcome, and its model as it would come from a worker."""
        scorer, by_row = check_scoring(self.model, self.scoring), self._by_row()
        job = SearchJob(
            X, self.y, self.model, self.params, scorer, {}, None, False, 0, by_row, True
        )
        result = job.run(SearchTask({}, TRAIN, TEST, keep_from=-math.inf, growth=growth))
        assert result.outcome.status == "scored", result.outcome.error
        return result.outcome, pickle.loads(cloudpickle.dumps(result.model()))

    def plain(self, rounds):
        params = copy.deepcopy(self.params) | {n: self.params[n][TRAIN] for n in self._by_row()}
        model = clone(self.model).set_params(**{self.rounds: rounds})
        return model.fit(X.iloc[TRAIN], self.y[TRAIN], **params)

    def _by_row(self):
        return frozenset(self.params.keys() & {"sample_weight", "init_score", "base_margin"})


def case_of(kind, target, groups, is_weighted=False):
    library, _, quiet = KINDS[kind]
    base = getattr(library, kind + ("Regressor" if target == "numbers" else "Classifier"))
    base = base(learning_rate=0.5, max_depth=3, random_state=0, **quiet)
    y, y_new = TARGETS[target][:N], TARGETS[target][N:]
    offsets = np.random.default_rng(0).normal(0, 0.3, (N, 3) if target == "three" else N)

    def earlier():
        return clone(base).set_params(n_estimators=30, learning_rate=0.02).fit(X_NEW, y_new)

    arguments = {
        "init_model": lambda: {"init_model": earlier()},
        "xgb_model": lambda: {"xgb_model": earlier()},
        "init_score": lambda: {"init_score": offsets},
        "base_margin": lambda: {"base_margin": offsets},
        "eval_set": lambda: {"eval_set": [(X_NEW, y_new)]},
        "eval_metric": lambda: {"eval_metric": "l1" if target == "numbers" else "error"},
        "eval_sample_weight": lambda: {"eval_sample_weight": [WEIGHTS[:60]]},
        "categorical_feature": lambda: {"categorical_feature": [5]},
        "feature_name": lambda: {"feature_name": list(X)},
        "X_val": lambda: {"X_val": X_NEW, "y_val": y_new},
        "stopping callback": lambda: {"callbacks": [lightgbm.early_stopping(6, verbose=False)]},
        "slowing callback": lambda: {"callbacks": [slowing]},
        "monitor": lambda: {"monitor": after_six_rounds},
    }
    model, params = clone(base), {"sample_weight": WEIGHTS} if is_weighted else {}
    for group in copy.deepcopy(groups):
        for name in group.pop("fit", ()):
            params |= arguments[name]()
        group.pop("for", None)
        model.set_params(**group)
    if kind == "XGB" and "eval_set" in params:
        params["verbose"] = False
    return Case((kind, target, groups, is_weighted), model, y, params)


@st.composite
def cases(draw):
    kind = draw(st.sampled_from(["LGBM", "XGB", *KINDS]))
    target = draw(st.sampled_from(list(TARGETS)))
    suited = [group for group in KINDS[kind][1] if group.get("for", target) == target]
    groups = draw(st.lists(st.sampled_from(suited), min_size=1, max_size=3))
    return case_of(kind, target, groups, draw(st.booleans()))


def assert_same_model(ours, theirs):
    method = "predict_proba" if is_classifier(theirs) else "predict"
    assert_array_equal(getattr(ours, method)(X_NEW), getattr(theirs, method)(X_NEW))
    fitted = "n_iter_", "best_iteration_", "best_score_", "best_iteration", "evals_result_"
    for name in (*fitted, "n_estimators", "n_estimators_", "max_iter", "warm_start"):
        assert getattr(ours, name, None) == getattr(theirs, name, None), name
    assert vars(ours).keys() == vars(theirs).keys()


def is_repeatable(case):
    """The library refuses some mixtures, and XGBoost ignores its seed when it continues a model."""
    method = "predict_proba" if is_classifier(case.model) else "predict"
    try:
        return np.array_equal(*(getattr(case.plain(5), method)(X_NEW) for _ in range(2)))
    except (ValueError, lightgbm.basic.LightGBMError):
        return False


def assert_like_grid_search(case):
    grid = {case.rounds: [4, 9, 14]}
    options = {"cv": 2, "scoring": case.scoring, "error_score": "raise"}
    theirs = GridSearchCV(case.model, grid, **options).fit(X, case.y, **copy.deepcopy(case.params))
    ours = CoarseGridSearchCV(case.model, grid, budget=3600, random_state=0, **options)
    ours.fit(X, case.y, **case.params)
    for name in ("split0_test_score", "split1_test_score"):
        assert_array_equal(ours.cv_results_[name], theirs.cv_results_[name])
    assert ours.best_params_ == theirs.best_params_
    assert_same_model(ours.best_estimator_, theirs.best_estimator_)


def assert_stops_as_a_plain_fit(case, last_round):
    """The time runs out in that round."""
    case.model.set_params(**{case.rounds: 14})
    left = property(lambda curve: 1e6 if curve.grown < last_round else -1.0)
    with mock.patch.object(Curve, "seconds_left", left):
        outcome, model = case.grown(Growth(seconds=1e6))
    assert_same_model(model, case.plain(outcome.n_rounds or 14))
    return outcome


@settings(max_examples=15)
@given(cases().filter(is_repeatable))
def test_with_time_to_spare_a_search_has_the_scores_and_the_model_of_grid_search(case):
    assert_like_grid_search(case)


@settings(max_examples=30)
@given(cases().filter(is_repeatable), st.sampled_from([1, 6, 11, 99]))
def test_a_fit_that_runs_out_of_time_is_a_plain_fit_of_the_rounds_that_it_reports(case, last_round):
    assert_stops_as_a_plain_fit(case, last_round)


@settings(max_examples=15)
@given(cases().filter(is_repeatable))
def test_a_fit_that_chooses_its_rounds_is_a_plain_fit_of_those(case):
    case.model.set_params(**{case.rounds: 40})
    outcome, model = case.grown(Growth(rival=-math.inf, stops=range(1, 41)))
    assert_same_model(model, case.plain(outcome.n_rounds or 40))


def test_rounds_that_add_no_tree_are_not_taken_for_trees():
    case = case_of("LGBM", "numbers", [EMPTY_ROUNDS])
    assert case.plain(9).n_iter_ < 9
    assert_like_grid_search(case)
    case.model.set_params(learning_rate=1.0)
    outcome, model = case.grown(Growth(rival=-math.inf, stops=range(1, 400)))
    assert model.n_iter_ < outcome.n_rounds
    assert_same_model(model, case.plain(outcome.n_rounds))


@pytest.mark.parametrize(
    ("kind", "group"),
    [
        ("LGBM", {"fit": ["init_model"]}),
        ("LGBM", {"early_stopping_round": -1}),
        ("LGBM", {"fit": ["eval_set"], "early_stopping_rounds": 99, "learning_rate": 1.5}),
        ("LGBM", {"fit": ["eval_set", "stopping callback"], "learning_rate": 1.0}),
        ("XGB", {"fit": ["xgb_model"]}),
        ("XGB", {"fit": ["eval_set"], "early_stopping_rounds": 5, "learning_rate": 0.05}),
        ("XGB", {"fit": ["eval_set"], "eval_metric": ["rmse", mean_absolute_error]}),
        ("GradientBoosting", {"n_iter_no_change": 20}),
    ],
)
@pytest.mark.parametrize("last_round", [6, 99])
def test_a_fit_grows_until_its_time_is_up(kind, group, last_round):
    outcome = assert_stops_as_a_plain_fit(case_of(kind, "numbers", [group]), last_round)
    assert outcome.n_rounds == (6 if last_round == 6 else 0)


def test_a_monitor_of_the_users_ends_the_fit():
    model = case_of("GradientBoosting", "numbers", [{"fit": ["monitor"]}]).grown(Growth(1e6))[1]
    assert model.n_estimators_ == 6


@pytest.mark.parametrize("cost", [None, rows_as_cost], ids=["in a worker", "here"])
def test_the_final_fit_knows_the_training_rows_in_an_eval_set(cost):
    case = case_of("LGBM", "numbers", [{"early_stopping_rounds": 99, "n_estimators": 40}])
    sets = [(X, case.y), (X_NEW, TARGETS["numbers"][N:])]
    search = CoarseGridSearchCV(case.model, {}, cv=2, budget=1e6, cost=cost)
    search.fit(X, case.y, eval_set=sets)
    assert_same_model(search.best_estimator_, case.model.fit(X, case.y, eval_set=sets))
    assert case.model.n_iter_ < 40


def test_histogram_boosting_finds_its_bins_once_however_often_it_is_warm_started():
    case = case_of("HistGradientBoosting", "numbers", [{"max_iter": 60}], is_weighted=True)
    kind = type(case.model)
    with (
        mock.patch.object(kind, "fit", autospec=True, side_effect=kind.fit) as fit,
        mock.patch.object(kind, "_bin_data", autospec=True, side_effect=kind._bin_data) as binning,
    ):
        model = case.grown(Growth(seconds=1e6))[1]
    assert fit.call_count > 1 == binning.call_count
    assert_same_model(model, case.plain(60))


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("XGB", {"learning_rate": None}),
        ("XGB", {"learning_rate": None, "eta": 0.01}),
        ("XGB", {"eta": 0.01}),
        ("LGBM", {"learning_rate": None}),
        ("LGBM", {"learning_rate": None, "shrinkage_rate": 0.01}),
        ("LGBM", {"eta": 0.01}),
    ],
)
def test_the_rate_that_is_planned_with_is_the_one_that_the_library_uses(kind, names):
    case = case_of(kind, "numbers", [names])
    (rate,) = Rounds.of(case.model, grid_space(case.model, {}), {}).rates([0])
    named = case_of(kind, "numbers", [{"learning_rate": rate}])
    assert_array_equal(case.plain(3).predict(X), named.plain(3).predict(X))


def test_a_grid_of_etas_is_a_grid_of_rates():
    space = grid_space(model := xgboost.XGBRegressor(), {"eta": [0.01, 0.2]})
    assert Rounds.of(model, space, {}).rates([0, 1]).tolist() == [0.01, 0.2]


@pytest.mark.parametrize(("setting", "names"), aliases.LIGHTGBM.items())
def test_we_know_every_name_that_lightgbm_has_for_a_setting(setting, names):
    theirs = [n for n in lightgbm.basic._ConfigAliases.get_sorted(setting) if n != "n_estimators"]
    assert list(names) == (theirs[1:] + theirs[:1] if setting == "objective" else theirs)
