import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from benchmarks.synthetic import regression
from sklearn_budget import SketchedRidge, SketchedRidgeCV, sketched_ridge_path
from sklearn_budget._linear.path import ridge as solve
from sklearn_budget._linear.preconditioners.schedule import Schedule
from sklearn_budget.exceptions import GridEdgeWarning
from tests.linear.reference import ridge_predictions

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")

ALPHAS = np.logspace(-2, 3, 11)
SHAPES = {"tall": (300, 20), "square": (25, 24), "wide": (30, 260)}


def problem(shape, targets=1):
    X, y = regression(*SHAPES[shape], 0.8)
    Y = np.column_stack([y + 5, 10 * X[:, 0] + 30 * np.roll(y, 1)])
    return X + 2, Y if targets == 2 else Y[:, 0], np.random.default_rng(0).uniform(0.2, 3, len(y))


@pytest.mark.parametrize("solver", ["auto", "pcg", "direct"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_path_is_the_exact_solution_at_each_alpha_in_the_order_given(shape, storage, solver):
    X, y, _ = problem(shape)
    alphas = [10, 0, 1e-3, 1e12, 10, 0.5]
    coefs, intercepts = sketched_ridge_path(storage(X), y, alphas, solver=solver, random_state=0)
    for alpha, coef, intercept in zip(alphas, coefs, intercepts, strict=True):
        expected = ridge_predictions(X, y, alpha)
        assert_allclose(X @ coef + intercept, expected, atol=1e-5 * expected.std() + 1e-13)


def test_one_sketch_serves_every_alpha(monkeypatch):
    draws, draw = [], Schedule._draw
    monkeypatch.setattr(Schedule, "_draw", lambda *arguments: draws.append(1) or draw(*arguments))
    X, y = regression(5000, 30, 0.99)
    coefs, _ = sketched_ridge_path(X, y, ALPHAS, solver="pcg", sketch_size=400, random_state=0)
    assert len(draws) == 1
    assert_allclose(coefs, [SketchedRidge(alpha).fit(X, y).coef_ for alpha in ALPHAS], atol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize(("targets", "each"), [(1, False), (2, False), (2, True)])
@pytest.mark.parametrize("shape", SHAPES)
def test_leave_one_out_is_that_of_ridge_cv(shape, targets, each, scoring, intercept):
    X, y, weights = problem(shape, targets)
    settings = {"scoring": scoring, "alpha_per_target": each, "fit_intercept": intercept}
    theirs = RidgeCV(ALPHAS, store_cv_results=True, **settings).fit(X, y, weights)
    for rows in (X, sparse.csr_array(X)):
        ours = SketchedRidgeCV(ALPHAS, store_cv_results=True, **settings).fit(rows, y, weights)
        for name in ("alpha_", "best_score_", "cv_results_", "coef_", "intercept_"):
            assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
            assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("shape", [(40, 6), (12, 20)])
def test_leave_one_out_survives_a_timestamp_and_rows_without_weight(shape):
    X, y = regression(*shape, 0.5)
    X[:, 0], weights = 1.7e9 + 1e6 * X[:, 0], 1.0 * (np.arange(len(y)) != 3)
    model = SketchedRidgeCV([0.1, 10], store_cv_results=True).fit(X, y, weights)
    for i in (0, 5):
        kept = (weights > 0) & (np.arange(len(y)) != i)
        refits = (SketchedRidge(alpha).fit(X[kept], y[kept]) for alpha in model.alphas)
        errors = [(refit.predict(X[[i]])[0] - y[i]) ** 2 for refit in refits]
        assert_allclose(model.cv_results_[i], errors, rtol=1e-5)


@pytest.mark.parametrize("cv", [3, KFold(4, shuffle=True, random_state=0), TimeSeriesSplit(3)])
@pytest.mark.parametrize(
    "scoring", [None, "neg_mean_absolute_error", lambda model, X, y: -abs(model.alpha - 3)]
)
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_any_splitter_and_scorer_choose_as_in_ridge_cv(shape, scoring, cv):
    X, y, weights = problem(shape, 2)
    weights = None if callable(scoring) else weights
    ours, theirs = (
        kind(ALPHAS, cv=cv, scoring=scoring).fit(X, y, weights)
        for kind in (SketchedRidgeCV, RidgeCV)
    )
    assert ours.alpha_ == theirs.alpha_
    assert ours.best_score_ == pytest.approx(theirs.best_score_, rel=1e-6)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)


def test_groups_reach_the_splitter():
    (X, y, _), groups = problem("tall"), np.arange(300) // 7
    ours = SketchedRidgeCV(ALPHAS, cv=GroupKFold(3)).fit(X, y, groups=groups)
    theirs = RidgeCV(ALPHAS, cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize(
    ("shape", "way", "tolerance"),
    [
        ("tall", "direct", 1e-7),
        ("wide", "direct", 1e-7),
        ("tall", "pcg", 0.02),
        ("tall", "probes", 0.04),
    ],
)
def test_gcv_is_the_residual_on_all_rows_over_the_freedom_left(shape, way, tolerance, monkeypatch):
    X, y, _ = problem(shape)
    centred = X - X.mean(axis=0)
    values = np.linalg.svd(centred, compute_uv=False)[:, None] ** 2
    left = 1 - (1 + (values / (values + ALPHAS)).sum(axis=0)) / len(y)
    squares = np.array([np.mean((ridge_predictions(X, y, a) - y) ** 2) for a in ALPHAS])
    model = SketchedRidgeCV(ALPHAS, cv="gcv", store_cv_results=True, random_state=0)
    if way == "probes":
        monkeypatch.setattr(solve, "_DECOMPOSED_SPARSE", 0)
        X = sparse.csr_array(X)
    else:
        model.set_params(solver=way, sketch_size=150)
    assert_allclose(model.fit(X, y).cv_results_.mean(axis=0), squares / left**2, rtol=tolerance)


@pytest.mark.parametrize(
    ("alphas", "end"), [([1e4, 1e5, 1e6], "smallest"), ([1e-9, 1e-8], "largest")]
)
def test_a_best_alpha_at_the_edge_warns(alphas, end):
    with pytest.warns(GridEdgeWarning, match=end):
        SketchedRidgeCV(alphas).fit(*problem("tall")[:2])


@pytest.mark.filterwarnings("error::sklearn_budget.exceptions.GridEdgeWarning")
def test_a_best_alpha_inside_the_grid_is_quiet():
    assert SketchedRidgeCV([1e-9, 1, 1e6]).fit(*problem("tall")[:2]).alpha_ == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"alphas": []}, "must not be empty"),
        ({"alphas": [1, -1]}, "alphas"),
        ({"alphas": [0, 1]}, "alpha of 0"),
        ({"cv": "loo"}, "cv"),
        ({"cv": 3, "store_cv_results": True}, "store_cv_results"),
        ({"scoring": "nonsense"}, "scoring"),
        ({"solver": "sketch_and_solve"}, "needs a cv that gives splits"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        SketchedRidgeCV(**settings).fit(*problem("tall")[:2])


def test_exact_leave_one_out_on_too_many_columns_points_to_gcv():
    with pytest.raises(ValueError, match="Use cv='gcv'"):
        SketchedRidgeCV().fit(sparse.eye_array(20_000, format="csr"), np.arange(20_000.0))
