"""Shared work changes the time, and never the scores."""

import collections
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.pipeline import Pipeline as SamplingPipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, TargetEncoder
from sklearn.utils import all_estimators

from sklearn_budget import (
    CoarseGridSearchCV,
    EarlyStoppedKernelBoost,
    NewtonSketchLogistic,
    NewtonSketchRegressor,
    SketchedElasticNet,
    SketchedRidge,
)
from sklearn_budget._engine import system
from sklearn_budget._engine.cache import Cache, size_of
from sklearn_budget._engine.running import executors
from sklearn_budget._engine.running.unstoppable import InlineExecutor
from sklearn_budget._engine.space import grid_space
from sklearn_budget._linear.path.following import FollowedPath
from sklearn_budget._search.fitting.growers import Grower
from sklearn_budget._search.fitting.job import SearchJob
from sklearn_budget._search.reuse.kinship import Kinship
from sklearn_budget._search.reuse.sharing import SharedFit, Sharing
from sklearn_budget._search.reuse.stages import TABLE, stages_of
from sklearn_budget._search.trials import SearchHistory, SearchOutcome, SearchTrial
from tests.search.toys import rows_as_cost

X, y = make_classification(150, 6, n_informative=4, weights=[0.65], flip_y=0.1, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(y))
HERE = {"cost": rows_as_cost, "budget": 1e9}  # the fits run in this process, and can be counted
calls = collections.Counter()


class Counted(TransformerMixin, BaseEstimator):
    def __init__(self, name="", scale=1.0):
        self.name, self.scale = name, scale

    def fit(self, X, y=None):
        calls[self.name, "fit"] += 1
        self.scale_ = np.random.default_rng().uniform(1, 9) if self.scale is None else self.scale
        return self

    def transform(self, X):
        calls[self.name, "transform"] += 1
        return X * self.scale_


def assert_same_scores(estimator, grid, data=(X, y), params=None, ours=HERE, **options):
    options, params = {"cv": 2, "error_score": "raise"} | options, params or {}
    theirs = GridSearchCV(estimator, grid, **options).fit(*data, **params).cv_results_
    calls.clear()
    search = CoarseGridSearchCV(estimator, grid, **options, **ours).fit(*data, **params)
    for name in (name for name in theirs if name.startswith("split")):
        assert_allclose(search.cv_results_[name], theirs[name], atol=1e-9 if ours else 1e-6)
    return search


def refitting_scorer(model, X, y):
    score = model.predict_proba(X)[:, 1] @ y
    model.fit(X[::-1] * 3, y)
    return score


LEADING = {  # a step, and a grid of its own
    "scale": (StandardScaler(copy=False), {"scale__with_mean": [True, False]}),
    "range": (MinMaxScaler(copy=False), {"range__feature_range": [(0, 1), (-2, 2)]}),
    "skip": ("passthrough", {"skip": ["passthrough", None, PCA(3)]}),
    "nested": (make_pipeline(MinMaxScaler(), PCA(3)), {"nested__pca__n_components": [3, 2]}),
    "columns": (
        make_column_transformer((PCA(1), [0, 1]), remainder="passthrough"),
        {"columns__pca__n_components": [1, 2]},
    ),
    "select": (SelectKBest(k=2), {"select__score_func": [SelectKBest().score_func]}),
}
LAST = [
    (LogisticRegression(), {"last__C": [0.1, 10]}),
    (LogisticRegression(), {"last": [LogisticRegression(C=0.01), LogisticRegression()]}),
    (RandomForestClassifier(max_depth=2, random_state=0), {"last__n_estimators": [1, 3]}),
]
STEPS = st.lists(st.sampled_from(list(LEADING)), unique=True, max_size=2)


@pytest.mark.filterwarnings("ignore:.*(sample_weight|k=2 is greater)")
@settings(max_examples=30)
@given(
    names=STEPS.filter(lambda names: names[:1] not in (["select"], ["nested"]) or len(names) < 2),
    varied=st.sets(st.sampled_from(list(LEADING)), min_size=3),
    last=st.sampled_from(LAST),
    resampled=st.booleans(),
    weighted=st.booleans(),
    scoring=st.sampled_from([None, "neg_log_loss", ["roc_auc", "f1"], refitting_scorer]),
    cv=st.sampled_from([KFold(2), ShuffleSplit(2, random_state=0), TimeSeriesSplit(2)]),
)
def test_pipelines_get_the_scores_of_grid_search(
    names, varied, last, resampled, weighted, scoring, cv
):
    steps = [("first", MinMaxScaler()), *((n, LEADING[n][0]) for n in names), ("last", last[0])]
    grid = last[1] | {k: v for n in varied & set(names) for k, v in LEADING[n][1].items()}
    model, params = Pipeline(steps), {"last__sample_weight": WEIGHTS} if weighted else {}
    if resampled and "nested" not in names and not weighted:
        model = SamplingPipeline([("thin", RandomUnderSampler(random_state=0)), *steps])
    options = {"scoring": scoring, "cv": cv, "refit": False, "return_train_score": True}
    assert_same_scores(model, grid, params=params, **options)


def test_each_prefix_is_fitted_and_applied_once_for_each_split():
    inner = Pipeline([("a", Counted("a")), ("b", Counted("b"))])
    model = Pipeline([("inner", inner), ("last", Ridge())])
    grid = {"inner__b__scale": [1, 2, 3], "last__alpha": [1, 10, 100, 1000]}
    assert_same_scores(model, grid, refit=False)
    assert (calls["a", "fit"], calls["b", "fit"]) == (2, 2 * 3)
    assert (calls["a", "transform"], calls["b", "transform"]) == (2 * 2, 2 * 3 * 2)


def test_a_step_whose_fit_transform_is_not_fit_and_transform_keeps_it():
    takes_splitter = not sklearn.__version__.startswith("1.8")
    folds = {"cv": KFold(3)} if takes_splitter else {"cv": 3, "shuffle": False}
    model = make_pipeline(TargetEncoder(**folds), LogisticRegression())
    assert_same_scores(
        model, {"logisticregression__C": [1, 100]}, (X.round(), y), scoring="roc_auc"
    )


def test_routed_metadata_reaches_the_steps_that_asked_for_it():
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        last = Ridge().set_fit_request(sample_weight=False).set_score_request(sample_weight=True)
        assert_same_scores(
            make_pipeline(scaler, last),
            {"ridge__alpha": [1, 99]},
            params={"sample_weight": WEIGHTS},
        )


class OwnPipeline(Pipeline):
    def fit(self, X, y):
        return super().fit(X[:50], y[:50])


@pytest.mark.parametrize(
    ("kind", "options", "memory"),
    [(OwnPipeline, {}, 1024), (Pipeline, {"reuse": False}, 1024), (Pipeline, {}, 0)],
    ids=["subclass", "switched off", "no room"],
)
def test_otherwise_each_fit_is_made_afresh(kind, options, memory):
    model, grid = kind([("a", Counted("a")), ("last", Ridge())]), {"last__alpha": [1, 10, 100]}
    with config_context(working_memory=memory):
        assert_same_scores(model, grid, ours=HERE | options, refit=False)
    assert calls["a", "fit"] == 2 * 3


def test_an_unseeded_step_that_is_fitted_again_is_applied_again():
    cache, sharing = (
        Cache(),
        Sharing((0, 150), {"last__alpha": 0}, frozenset({"last__alpha"}), [], True),
    )
    for _ in range(2):
        model = Pipeline([("a", Counted(scale=None)), ("last", Ridge())])
        (shared := SharedFit(cache, sharing, model, {})).fit(lambda: (X, y), Grower(None, 0).fit)
        assert_array_equal(shared.last_step("test", lambda: X)[1], model[0].transform(X))
        del cache._entries[next(key for key in cache._entries if key[0] == 1)]


def ensemble(library, name):
    if library == "sklearn_budget":
        return EarlyStoppedKernelBoost(stopping=None, random_state=0)
    kinds = dict(all_estimators()) if library == "sklearn" else vars(pytest.importorskip(library))
    model = kinds[name](random_state=0)
    noise = {"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.7, "max_features": 0.7}
    noise |= {"early_stopping": True, "n_iter_no_change": 3}
    model.set_params(**{k: v for k, v in noise.items() if k in model.get_params()})
    return model.set_params(verbose=-1) if library == "lightgbm" else model


@pytest.mark.parametrize("kind", TABLE, ids=lambda kind: kind[1])
def test_an_ensemble_cut_short_is_the_smaller_one(kind):
    model, stages = ensemble(*kind), TABLE[kind]
    frame, labels = pd.DataFrame(X, columns=list("abcdef")), y + (X[:, 0] > 1)
    if not kind[0].startswith("sklearn") or "Hist" in kind[1]:
        frame["kind"] = pd.Categorical(np.array(["z", "a", "m"])[labels * (X[:, 1] > 0)])
        model.set_params(**({"enable_categorical": True} if kind[0] == "xgboost" else {}))
    small, large = (clone(model).set_params(**{stages.parameter: k}) for k in (4, 12))
    assert stages_of(model) is stages and stages.apply_to(small, ["sample_weight"])
    for one in (small, large):
        one.fit(frame, labels, sample_weight=WEIGHTS)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    before, cut = getattr(large, method)(frame), pickle.loads(pickle.dumps(stages.cut(large, 4)))
    rows = frame.assign(
        **{c: frame[c].cat.reorder_categories(["m", "z", "a"]) for c in frame if c == "kind"}
    )
    assert_array_equal(getattr(cut, method)(rows), getattr(small, method)(rows))
    assert_array_equal(getattr(large, method)(frame), before)
    assert repr(cut) == repr(small)
    for name in ("n_iter_", "n_estimators_", "train_score_", "oob_score_", "feature_importances_"):
        assert_allclose(getattr(cut, name, 0), getattr(small, name, 0))


class OwnForest(RandomForestClassifier):
    def fit(self, X, y):
        return super().fit(X, y, sample_weight=1 + self.n_estimators * y)


@pytest.mark.parametrize(
    "model",
    [
        OwnForest(random_state=0),
        LGBMClassifier(boosting_type="dart", drop_rate=0.5, skip_drop=0, verbose=-1),
        LGBMClassifier(boosting="dart", drop_rate=0.5, skip_drop=0, verbose=-1),
        LGBMClassifier(num_round=9, verbose=-1),
    ],
    ids=["subclass", "dart", "dart by another name", "rounds by another name"],
)
def test_an_ensemble_that_is_not_its_own_beginning_is_fitted_afresh(model):
    assert_same_scores(model, {"n_estimators": [3, 12]}, scoring="neg_log_loss")


def test_a_step_size_that_depends_on_the_number_of_rounds_is_fitted_afresh():
    def schedule(state):
        state.model.reset_parameter({"learning_rate": 1 / state.end_iteration})

    schedule.before_iteration, grid = True, {"n_estimators": [3, 12]}
    params = {"callbacks": [schedule]}
    assert_same_scores(LGBMClassifier(verbose=-1), grid, params=params, scoring="neg_log_loss")


STRENGTHS = [0.01, 30, 0.1, 3, 1]


@pytest.mark.parametrize(
    ("model", "grid", "shares"),
    [
        (RandomForestClassifier(random_state=0), {"n_estimators": [9, 30, 20]}, True),
        (SketchedRidge(), {"alpha": [0, *STRENGTHS], "fit_intercept": [True, False]}, True),
        (SketchedRidge(positive=True), {"alpha": STRENGTHS}, False),
        (NewtonSketchLogistic(), {"C": STRENGTHS, "l1_ratio": [0, 0.5]}, True),
        (NewtonSketchLogistic(tol=0.1, random_state=0), {"C": STRENGTHS}, False),
        (NewtonSketchRegressor(), {"alpha": STRENGTHS}, True),
    ],
)
def test_workers_share_rounds_and_paths_and_say_what_that_saved(model, grid, shares):
    scoring = "neg_log_loss" if hasattr(model, "predict_proba") else "r2"
    params = {"sample_weight": WEIGHTS}
    search = assert_same_scores(model, grid, params=params, ours={}, scoring=scoring)
    assert search.history_["saved"].any() == shares == ("Reusing" in search.report())
    assert search.history_["cost"].sum() <= search.budget_used_
    plain = clone(model).set_params(**search.best_params_).fit(X, y, **params)
    assert repr(search.best_estimator_) == repr(plain)


SPLIT_CASES = {
    "folds": (NewtonSketchLogistic(), y, KFold(4), True),
    "forward": (NewtonSketchLogistic(l1_ratio=0.5), y, TimeSeriesSplit(3), True),
    "fixed class weights": (NewtonSketchLogistic(class_weight={0: 1, 1: 3}), y, 3, True),
    "lasso": (SketchedElasticNet(), X[:, 0] + y, ShuffleSplit(3, random_state=0), True),
    "counts": (NewtonSketchRegressor(), y * 3, 3, True),
    "each split's own class weights": (NewtonSketchLogistic(class_weight="balanced"), y, 3, False),
    "a fill value in a test row": (
        SketchedElasticNet(),
        np.append(X[:-1, 0], 1e20),
        TimeSeriesSplit(3),
        False,
    ),
    "rows drawn twice": (
        NewtonSketchLogistic(),
        y,
        [(np.arange(k, 200) % 100, np.arange(100, 150)) for k in (10, 50)],
        False,
    ),
}


@pytest.mark.parametrize("name", SPLIT_CASES)
def test_one_path_serves_all_splits_where_their_fits_are_the_same(name, monkeypatch):
    (model, target, cv, is_shared), splits, fit = SPLIT_CASES[name], set(), FollowedPath.fit
    monkeypatch.setattr(FollowedPath, "fit", lambda *given: splits.update(given[2:]) or fit(*given))
    monkeypatch.setattr(executors, "ProcessExecutor", lambda *_: InlineExecutor(1))
    is_classifier = hasattr(model, "C")
    grid = {"C": STRENGTHS} if is_classifier else {"alpha": STRENGTHS}
    options = {
        "cv": cv,
        "refit": False,
        "scoring": "neg_log_loss" if is_classifier else "neg_median_absolute_error",
    }
    assert_same_scores(model, grid, (X, target), {"sample_weight": WEIGHTS}, ours={}, **options)
    assert (len(splits) > 1) == is_shared


def test_a_fit_that_is_sent_only_its_own_rows_shares_no_path_with_other_splits(monkeypatch):
    class SendsPortions(InlineExecutor):
        def open(self, job):
            run = job.run
            object.__setattr__(job, "run", partial(alone, job, run))
            super().open(job)

    def alone(job, run, task, *rest, **more):
        return (
            run(task, *rest, **more)
            if task.train is None
            else SearchJob.run(*job.portion(task), *rest)
        )

    monkeypatch.setattr(executors, "ProcessExecutor", lambda *_: SendsPortions(1))
    grid, options = {"C": STRENGTHS}, {"cv": KFold(3), "scoring": "neg_log_loss"}
    assert_same_scores(NewtonSketchLogistic(), grid, ours={}, **options)


def test_a_split_may_end_before_one_large_count_renews_every_hessian(monkeypatch):
    monkeypatch.setattr(executors, "ProcessExecutor", lambda *_: InlineExecutor(1))
    monkeypatch.setattr("sklearn_budget._linear.path.following._DWARFED", np.inf)
    rng = np.random.default_rng(0)
    rows, slopes = rng.standard_normal((1500, 12)), rng.standard_normal(12)
    options = {"cv": KFold(4), "scoring": "neg_median_absolute_error", "refit": False}
    for _ in range(4):
        counts = np.append(rng.poisson(np.exp(rows[:-1] @ slopes / 5)), 1e5)
        grid = {"alpha": np.geomspace(1e-4, 1, 5)}
        search = CoarseGridSearchCV(NewtonSketchRegressor(), grid, error_score="raise", **options)
        assert np.isfinite(search.fit(rows, counts).cv_results_["mean_test_score"]).all()


def test_a_split_that_cannot_be_fitted_fails_alone(monkeypatch):
    monkeypatch.setattr(executors, "ProcessExecutor", lambda *_: InlineExecutor(1))
    counts, rows = 1 + y * (np.arange(150) >= 50), np.arange(150)
    cv = [(rows[50:100], rows[100:]), (rows[:50], rows[100:]), (rows[100:], rows[50:100])]
    search = CoarseGridSearchCV(NewtonSketchRegressor(), {"alpha": STRENGTHS}, cv=cv, refit=False)
    with pytest.warns(FitFailedWarning, match="y is zero in every row"):
        results = search.fit(X, counts - 1).cv_results_
    assert np.isfinite([results["split0_test_score"], results["split2_test_score"]]).all()


def test_two_workers_do_not_both_fit_a_prefix(tmp_path):
    class Noted(Counted):
        def fit(self, X, y=None):
            with open(tmp_path / "fits", "a") as file:
                print(self.scale, file=file)
            return super().fit(X)

    model = Pipeline([("a", Noted()), ("last", Ridge())])
    grid = {"a__scale": [1, 2, 3], "last__alpha": list(range(1, 11))}
    search = CoarseGridSearchCV(model, grid, n_jobs=2, refit=False).fit(X, y)
    assert set(search.cv_results_["status"]) == {"scored"}
    assert len((tmp_path / "fits").read_text().splitlines()) <= 2 * 3 * 5 - 5  # of 150 fits


def test_the_planner_puts_kin_together_and_prices_only_what_is_unpaid():
    model = make_pipeline(PCA(), RandomForestClassifier())
    grid = {"pca__n_components": [1, 2], "randomforestclassifier__n_estimators": [10, 30, 20]}
    kin = Kinship.of(model, grid_space(model, grid))
    order = kin.together(np.array([3, 0, 2, 5, 1, 4]))
    assert order.tolist() == [4, 5, 3, 1, 2, 0]
    history, outcome = (
        SearchHistory([100], [0], 6),
        SearchOutcome("scored", 0.5, prefix_time=2, family_time=7),
    )
    history += [SearchTrial(2, {}, 0, 100, cost=10, outcome=outcome)]
    assert_allclose(kin.shares_in_turn(order, history), [1, 0.1, 0.1, 1, 0.1, 0.1])
    rows = np.array([100, 100, 50, 100])
    assert_allclose(kin.shares_now(np.array([0, 1, 0, 3]), 0, rows, history), [0.1, 0.8, 1, 1])
    assert Kinship.of(model, grid_space(model, {"pca__n_components": [1, 2]})) is None


def test_the_cache_drops_what_was_used_longest_ago():
    cache = Cache()
    with config_context(working_memory=2.5):
        for key in "abac":
            assert cache.get(key) or cache.put(key, np.zeros(2**17), 1.0)
        assert not cache.put("d", np.zeros(2**19), 1.0)
    assert [key for key in "abcd" if cache.get(key)] == ["a", "c"]


@pytest.mark.parametrize(
    ("listed", "files"),
    [
        ("0::/", {"memory.max": "5000000"}),
        ("0::/pod/box", {"pod/memory.max": "5000000", "pod/box/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "5000000"}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": "5000000"}),
    ],
)
def test_a_containers_memory_limit_is_found(listed, files, tmp_path):
    assert system.memory_limit(tmp_path) > 10**8
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": listed}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert system.memory_limit(tmp_path) == 5_000_000


@pytest.mark.parametrize(("n_workers", "n_kept"), [(1, 8), (4, 2), (16, 0)])
def test_the_workers_caches_together_take_a_quarter_of_the_memory(n_workers, n_kept, monkeypatch):
    monkeypatch.setattr(system, "memory_limit", lambda: 32 * 2**20)
    cache = Cache()
    cache.n_workers = n_workers
    for key in range(20):
        cache.put(key, np.zeros(2**17), 1.0)
    assert sum(cache.get(key) is not None for key in range(20)) == n_kept


@pytest.mark.parametrize(
    "kind", [("sklearn", "RandomForestClassifier"), ("lightgbm", "LGBMClassifier")]
)
def test_a_model_is_weighed_with_what_its_compiled_parts_hold(kind):
    model = ensemble(*kind).fit(
        np.tile(X, (9, 1)), np.random.default_rng(0).permutation(y.repeat(9))
    )
    assert 0.5 < size_of(model) / len(pickle.dumps(model)) < 2
