"""The cross-validated estimators, beside scikit-learn's and beside fits to each fold."""

from functools import partial

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import ElasticNetCV, LogisticRegressionCV, RidgeCV
from sklearn.metrics import (
    brier_score_loss,
    log_loss,
    make_scorer,
    mean_absolute_error,
    mean_poisson_deviance,
)
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)

from sklearn_budget import (
    NewtonSketchLogistic,
    NewtonSketchLogisticCV,
    NewtonSketchRegressor,
    NewtonSketchRegressorCV,
    SketchedElasticNet,
    SketchedElasticNetCV,
    SketchedRidgeCV,
    _design,
    coefficient_path,
)
from sklearn_budget._linear.cv import leave_one_out
from sklearn_budget.constraints import Box
from sklearn_budget.exceptions import GridEdgeWarning
from tests.linear.optimality import problem, violation

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")


@pytest.mark.parametrize(
    "settings",
    [
        {"l1_ratio": 1},
        {"l1_ratio": [0.2, 0.9], "eps": 0.01},
        {"alphas": [0.01, 1, 0.1], "l1_ratio": [0.5, 1], "fit_intercept": False},
        {"positive": True, "alphas": [1, 0.01]},
    ],
    ids=str,
)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_elastic_net_has_scikit_learns_path_and_choice(settings, storage, rng):
    (X, y), weights = problem("squared", "tall", rng), rng.uniform(0.5, 2, 300)
    settings = {"alphas": 12} | settings
    theirs = ElasticNetCV(tol=1e-13, max_iter=10**6, **settings).fit(X, y, weights)
    ours = SketchedElasticNetCV(**settings).fit(storage(X), y, weights)
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, 1e-7, err_msg=name)
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize(
    "settings",
    [
        {"scoring": "neg_log_loss"},
        {"scoring": "neg_brier_score"},
        pytest.param(
            {"scoring": "neg_log_loss", "refit": False},
            marks=pytest.mark.skipif(
                sklearn.__version__.startswith("1.8"), reason="its own class raises TypeError"
            ),
        ),
    ],
    ids=str,
)
def test_logistic_regression_has_scikit_learns_scores_and_choice(loss, settings, rng):
    (X, y), settings = problem(loss, "tall", rng), {"Cs": [0.01, 0.3, 30], "cv": 3} | settings
    names, exact = np.array(["a", "b", "c"]), {"solver": "newton-cholesky", "tol": 1e-12}
    y = names[y] if settings["scoring"] == "neg_log_loss" else y
    theirs = LogisticRegressionCV(l1_ratios=[0], use_legacy_attributes=False, **exact, **settings)
    ours, theirs = NewtonSketchLogisticCV(**settings).fit(X, y), theirs.fit(X, y)
    assert_allclose(ours.scores_, theirs.scores_, atol=1e-6)
    assert_allclose(ours.coefs_paths_, theirs.coefs_paths_, atol=1e-4)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert ours.n_iter_.shape == (3, 1, 3)
    assert ours.alpha_ == pytest.approx(1 / ours.C_)


@pytest.mark.parametrize(
    ("scoring", "metric", "weight"),
    [("neg_log_loss", log_loss, 3), ("neg_brier_score", brier_score_loss, 1)],
)
def test_class_weights_count_in_the_fits_and_in_the_default_score(scoring, metric, weight, rng):
    (X, y), split = problem("logistic", "tall", rng), (np.arange(200), np.arange(200, 300))
    model = NewtonSketchLogisticCV(Cs=[1], cv=[split], class_weight={0: 3}, scoring=scoring)
    one = NewtonSketchLogistic().fit(X[:200], y[:200], np.where(y[:200], 1, 3))
    weights = np.where(y[200:], 1, weight)
    expected = metric(y[200:], one.predict_proba(X[200:]), sample_weight=weights)
    assert -model.fit(X, y).scores_.item() == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("cv", [None, LeaveOneOut(), "alo"], ids=repr)
def test_a_class_with_no_weight_is_absent_from_the_default_score(cv, rng):
    X, y = rng.standard_normal((30, 2)), np.arange(30) % 3
    model = NewtonSketchLogisticCV(Cs=[1], cv=cv)
    by_rows = model.fit(X, y, 1.0 * (y < 2)).scores_
    assert_allclose(model.set_params(class_weight={2: 0}).fit(X, y).scores_, by_rows)


def _bootstrap(rng):
    return [(rng.choice(300, 300), rng.choice(300, 80)) for _ in range(2)]


SPLITTERS = {
    "folds": lambda _: KFold(3, shuffle=True, random_state=0),
    "more than one block of folds": lambda _: RepeatedKFold(
        n_splits=7, n_repeats=2, random_state=0
    ),
    "overlapping": lambda _: ShuffleSplit(5, test_size=0.4, random_state=0),
    "in time": lambda _: TimeSeriesSplit(3),
    "groups": lambda _: GroupKFold(2),
    "repeated rows": _bootstrap,
}


@pytest.mark.parametrize(
    ("splitter", "storage"),
    [*((name, None) for name in SPLITTERS), *(("folds", s) for s in ("C", "F", "csr"))],
)
def test_each_score_is_that_of_a_fit_to_its_split(splitter, storage, rng, monkeypatch):
    X, y = problem("poisson", "tall", rng)
    X[5:, 0] = 0  # a column that only a few splits see
    weights, offset = rng.uniform(0, 2, 300), rng.normal(0, 0.5, 300)
    cv, groups = SPLITTERS[splitter](rng), np.arange(300) // 7 if splitter == "groups" else None
    model = NewtonSketchRegressorCV(alphas=[0.3, 0.01], l1_ratios=[0, 0.7], cv=cv)
    with monkeypatch.context() as patch:
        patch.setattr(_design, "COMPILED_ENTRIES", 1 if storage else 10**9)
        held = sparse.csr_array(X) if storage == "csr" else np.asarray(X, order=storage)
        model.fit(held, y, weights, offset, groups)
    for scores, (train, test) in zip(
        model.scores_, cv if isinstance(cv, list) else cv.split(X, y, groups), strict=True
    ):
        for (row, column), score in np.ndenumerate(scores):
            one = NewtonSketchRegressor(alpha=model.alphas[column], l1_ratio=model.l1_ratios[row])
            means = one.fit(X[train], y[train], weights[train], offset[train]).predict(X, offset)
            deviance = mean_poisson_deviance(y[test], means[test], sample_weight=weights[test])
            assert -2 * score == pytest.approx(deviance, rel=2e-5)
    given = {"sample_weight": weights, "offset": offset}
    for row, column in np.ndindex(2, 2):
        point = model.coef_path_[row, column], model.intercept_path_[row, column]
        assert violation("poisson", X, y, *point, model.alphas[column], 0.7 * row, **given) < 3e-6


@pytest.mark.parametrize("kind", ["wide", "sparse"])
def test_the_lasso_on_many_columns_has_scikit_learns_errors(kind, rng):
    X, y = problem("squared", kind, rng)
    settings = {"l1_ratio": 1, "alphas": 4, "eps": 0.1, "cv": 2}
    theirs = ElasticNetCV(tol=1e-10, max_iter=10**6, **settings).fit(X, y)
    assert_allclose(SketchedElasticNetCV(**settings).fit(X, y).mse_path_, theirs.mse_path_, 1e-5)


def _own_scorer(model, X, y, sign=-1):
    assert X.shape[1] == model.coef_.shape[-1] == 12
    return sign * mean_absolute_error(y, model.predict(X))


@pytest.mark.parametrize(
    "scoring",
    [
        _own_scorer,
        partial(_own_scorer, sign=-1),
        make_scorer(mean_absolute_error, greater_is_better=False),
    ],
)
def test_every_kind_of_scorer_sees_the_offset(scoring, rng):
    (X, y), offset = problem("poisson", "tall", rng), rng.standard_normal(300)
    model = NewtonSketchRegressorCV(alphas=[0.1], cv=[(np.arange(200), np.arange(200, 300))])
    one = NewtonSketchRegressor(alpha=0.1).fit(X[:200], y[:200], offset=offset[:200])
    expected = -mean_absolute_error(y[200:], one.predict(X[200:], offset[200:]))
    for own in (scoring, "neg_mean_absolute_error"):
        scores = model.set_params(scoring=own).fit(X, y, offset=offset).scores_
        assert scores.item() == pytest.approx(expected, rel=1e-5)


class _SmallCoefficients:
    def __call__(self, model, X, y):
        return _own_scorer(model, X, y) - np.abs(model.coef_).sum() / 30


@pytest.mark.filterwarnings("ignore:The scor")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scoring", [partial(_own_scorer), _SmallCoefficients(), "neg_max_error"])
def test_ridge_takes_any_scorer_as_scikit_learns_does(scoring, weighted, rng):
    (X, y), alphas = problem("squared", "tall", rng), np.logspace(-1, 3, 9)
    weights = rng.uniform(0.5, 2, 300) if weighted else None
    ours, theirs = (
        kind(alphas, scoring=scoring, cv=3).fit(X, y, weights)
        for kind in (SketchedRidgeCV, RidgeCV)
    )
    assert (ours.alpha_, ours.best_score_) == pytest.approx((theirs.alpha_, theirs.best_score_))


@pytest.mark.parametrize("cv", [5, "alo"])
def test_the_one_standard_error_rule_takes_the_strongest_alpha_that_is_as_good(cv, rng):
    X, y = problem("logistic", "tall", rng)
    best = NewtonSketchLogisticCV(alphas=np.logspace(-2, 2, 15), l1_ratios=[1], cv=cv).fit(X, y)
    simple = clone(best).set_params(selection_rule="one_standard_error").fit(X, y)
    assert best.alpha_ < simple.alpha_ < 100
    assert_allclose(
        simple.coef_,
        NewtonSketchLogistic(alpha=simple.alpha_, l1_ratio=1).fit(X, y).coef_,
        atol=1e-5,
    )
    if cv == 5:
        means, scores = best.scores_.mean(axis=0)[0], best.scores_[:, 0]
        floor = means.max() - scores[:, means.argmax()].std(ddof=1) / 5**0.5
        assert simple.alpha_ == best.alphas_[means >= floor].max()


@pytest.mark.parametrize(
    ("loss", "kind", "l1_ratio"),
    [
        ("logistic", "tall", 0),
        ("logistic", "tall", 1),
        ("multinomial", "tall", 0),
        ("logistic", "wide", 0),
    ],
)
def test_approximate_leave_one_out_is_near_the_real_thing(loss, kind, l1_ratio, rng):
    X, y = (part[:80] for part in problem(loss, kind, rng))
    X = X + rng.standard_normal(X.shape)
    one = NewtonSketchLogistic(alpha=3 if kind == "tall" else 200, l1_ratio=l1_ratio)
    left_out = [one.fit(X[a], y[a]).predict_proba(X[b])[0] for a, b in LeaveOneOut().split(X)]
    exact, training = log_loss(y, left_out), log_loss(y, one.fit(X, y).predict_proba(X))
    model = NewtonSketchLogisticCV(alphas=[one.alpha], l1_ratios=[l1_ratio], cv="alo").fit(X, y)
    assert abs(-model.scores_.item() - exact) < (0.3 if l1_ratio else 0.05) * (exact - training)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_probes_give_the_curve_of_exact_leverages(l1_ratio, rng, monkeypatch):
    X = rng.standard_normal((4000, 60))
    X[3:, 0] = 0  # three rows of high leverage
    y = rng.poisson(np.exp(X[:, :9].sum(axis=1) / 5))
    model = NewtonSketchRegressorCV(l1_ratio=l1_ratio, alphas=15, cv="alo", random_state=0)
    exact = clone(model).fit(X, y)
    monkeypatch.setattr(leave_one_out, "_DEAR", 0)
    assert not np.array_equal(model.fit(X, y).scores_, exact.scores_)
    assert_allclose(model.scores_, exact.scores_, rtol=3e-3)
    assert violation("poisson", X, y, model.coef_, model.intercept_, model.alpha_, l1_ratio) < 3e-6


def test_the_automatic_ridge_grid_spans_the_useful_penalties_in_any_units(rng):
    X, y = problem("gamma", "tall", rng)
    models = [NewtonSketchRegressorCV("gamma").fit(unit * X, y) for unit in (1, 1e6)]
    assert_allclose(models[1].predict(1e6 * X), models[0].predict(X), rtol=1e-4)
    assert models[0].alphas_[-3] < models[0].alpha_ < models[0].alphas_[3]


def test_a_constraint_holds_in_every_split(rng):
    model = NewtonSketchLogisticCV(alphas=2, cv=2, constraint=Box(-0.1, 0.1))
    assert np.abs(model.fit(*problem("logistic", "tall", rng)).coefs_paths_[..., :-1]).max() == 0.1


def test_a_choice_at_the_edge_of_a_given_grid_is_reported(rng):
    with pytest.warns(GridEdgeWarning, match="smallest"):
        SketchedElasticNetCV(alphas=[1, 0.5]).fit(*problem("squared", "tall", rng))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SketchedElasticNetCV(alphas=0), "alphas must be"),
        (SketchedElasticNetCV(alphas=[1, -1]), "alphas must be"),
        (SketchedElasticNetCV(l1_ratio=[0.5, 2]), "l1_ratio must be from 0 to 1"),
        (SketchedElasticNetCV(eps=0), "eps must be"),
        (SketchedElasticNetCV(cv="alo"), "cv must be None, a number or a splitter"),
        (SketchedElasticNetCV(cv=[]), "no splits"),
        (SketchedElasticNetCV(selection_rule="1se"), "selection_rule must be"),
        (SketchedElasticNetCV(penalty_factor=[1, 2]), "a number for each of the 12 columns"),
        (SketchedElasticNetCV(penalty_factor=-np.ones(12)), "not negative; got -1.0 for column 0"),
        (SketchedElasticNetCV(cv=ShuffleSplit(1), selection_rule="one_standard_error"), "2 splits"),
        (NewtonSketchLogisticCV(alphas=3, Cs=3), "either alphas or Cs"),
        (NewtonSketchLogisticCV(Cs=[0]), "Cs must be"),
        (NewtonSketchLogisticCV(cv="loo"), "cv, unless None"),
        (NewtonSketchLogisticCV(cv=[([0], [1])]), "Split 0 of cv trains on only one class"),
        (NewtonSketchLogisticCV(scoring=["f1", "accuracy"]), "one metric"),
        (NewtonSketchLogisticCV(cv="alo", constraint=Box(0)), "under a constraint"),
        (NewtonSketchRegressorCV(l1_ratios=[1], l1_ratio=1), "either l1_ratios or l1_ratio"),
    ],
)
def test_a_bad_parameter_is_named(model, message, rng):
    with pytest.raises(ValueError, match=message):
        model.fit(*problem("logistic", "tall", rng))


def test_leave_one_out_does_not_choose_a_lasso_that_has_nearly_run_out_of_rows(rng):
    X = rng.standard_normal((3100, 500))
    y = X[:, :3].sum(axis=1) + rng.logistic(size=3100) > 0
    with pytest.warns(UserWarning, match="unreliable for L1"):
        model = NewtonSketchLogisticCV(l1_ratios=[1], cv="alo").fit(X[:100], y[:100])
    assert log_loss(y[100:], model.predict_proba(X[100:])) < 0.8


@pytest.mark.filterwarnings("error")
def test_a_column_in_large_units_does_not_keep_the_others_at_zero(rng):
    levels = rng.integers(0, 20, 2000)
    X = np.column_stack([np.eye(20)[levels], rng.lognormal(14, 1, 2000)])
    means = np.exp(rng.normal(1, 0.5, 20)[levels])
    model = NewtonSketchRegressorCV(l1_ratio=1, cv=2).fit(X, y := rng.poisson(means))
    assert model.score(X, means) > 0.9
    assert SketchedElasticNetCV().fit(X, y).score(X, means) > 0.9
    assert coefficient_path(SketchedElasticNet(), X, y, 5)[1][-1, :20].any()


@pytest.mark.filterwarnings("error")
def test_an_automatic_grid_is_stretched_where_that_scores_better(rng):
    X = rng.standard_normal((400, 2))
    y = X @ [1, 0.4] + 0.01 * rng.standard_normal(400)
    X[:, 1] *= 5e-3  # so that the second column enters just before the usual grid ends
    lasso = SketchedElasticNetCV(l1_ratio=1).fit(X, y)
    assert lasso.score(X, y) > 0.999 and lasso.alphas_.shape == (100,)
    assert lasso.alpha_ == lasso.alphas_[lasso.mse_path_.mean(axis=1).argmin()]
    with pytest.warns(GridEdgeWarning, match="smallest"):
        assert lasso.set_params(eps=1e-3).fit(X, y).score(X, y) < 0.99


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cv", [None, "alo"])
def test_the_logistic_grid_is_stretched_for_columns_in_small_units(cv, rng):
    X = rng.standard_normal((400, 2))
    y = 3 * X[:, 0] + rng.logistic(size=400) > 0
    usual, small = (NewtonSketchLogisticCV(cv=cv).fit(unit * X, y) for unit in (1, 1e-4))
    assert_allclose(usual.alphas_, np.logspace(4, -4, 10))
    assert small.scores_.mean(axis=0).max() > 1.03 * usual.scores_.mean(axis=0).max()
    assert small.alpha_ in small.alphas_


CV_CLASSES = {
    "squared": partial(SketchedElasticNetCV, alphas=5),
    "poisson": partial(NewtonSketchRegressorCV, alphas=5),
    "logistic": partial(NewtonSketchLogisticCV, alphas=3),
    "gamma": partial(SketchedRidgeCV, np.logspace(-2, 3, 6)),
}


@pytest.mark.parametrize("cv", [4, TimeSeriesSplit(4), GroupKFold(4)], ids=repr)
@pytest.mark.parametrize("loss", CV_CLASSES)
def test_rows_with_no_weight_are_as_if_absent_from_the_folds(loss, cv, rng):
    (X, y), kept = problem(loss, "tall", rng), np.arange(300) >= 80
    groups = np.arange(300) // 70 if isinstance(cv, GroupKFold) else None
    weighted = CV_CLASSES[loss](cv=cv).fit(X, y, 1.0 * kept, groups=groups)
    groups = None if groups is None else groups[kept]
    absent = CV_CLASSES[loss](cv=cv).fit(X[kept], y[kept], groups=groups)
    name = "mse_path_" if loss == "squared" else "scores_"
    assert_allclose(getattr(weighted, name), getattr(absent, name), rtol=1e-4)
    assert_allclose(weighted.coef_, absent.coef_, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("loss", CV_CLASSES)
def test_a_given_split_that_tests_no_row_with_weight_is_skipped(loss, rng):
    (X, y), folds = problem(loss, "tall", rng), np.arange(300) // 75
    weighted = CV_CLASSES[loss](cv=PredefinedSplit(folds)).fit(X, y, 1.0 * (folds > 0))
    absent = CV_CLASSES[loss](cv=PredefinedSplit(folds[75:])).fit(X[75:], y[75:])
    assert_allclose(weighted.coef_, absent.coef_, rtol=1e-3, atol=1e-6)
    with pytest.raises(ValueError, match="no splits that have a test row with weight"):
        CV_CLASSES[loss](cv=[(folds > 0, folds == 0)]).fit(X, y, 1.0 * (folds > 0))


def test_a_constant_target_gets_no_grid_of_rounding_errors(rng):
    X = rng.standard_normal((60, 400))
    model = NewtonSketchRegressorCV(l1_ratio=1, alphas=3, cv=2).fit(X, np.full(60, 0.3))
    assert not model.coef_path_.any()
    assert_allclose(model.predict(X), 0.3)
