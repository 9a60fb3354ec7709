"""Losses, offsets and penalty factors, beside glum, statsmodels and cvxpy."""

import pickle
import warnings
from dataclasses import dataclass

import cvxpy
import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import rel_entr
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import ElasticNet, TweedieRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_budget import (
    CoarseGridSearchCV,
    NewtonSketchLogistic,
    NewtonSketchRegressor,
    SketchedElasticNet,
    SketchedRidge,
    _design,
)
from sklearn_budget._linear.estimators.penalised import TrainingSet
from sklearn_budget._linear.penalty import Penalty
from sklearn_budget._linear.problem import LinearProblem
from sklearn_budget._linear.solvers.minimise import minimise
from sklearn_budget.losses import NegativeBinomial, Tweedie
from tests.linear.optimality import problem, violation

# Ours, the data to draw, and glum's name for the family.
FAMILIES = [
    ("poisson", "poisson", "poisson"),
    ("gamma", "gamma", "gamma"),
    ("binomial", "binomial", "binomial"),
    (Tweedie(1.3), "tweedie", "tweedie(1.3)"),
    (NegativeBinomial(0.4), "negative_binomial", "negative.binomial(0.4)"),
]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("loss", "drawn", "family"), FAMILIES)
def test_a_penalised_fit_with_an_offset_is_glums(loss, drawn, family, compiled, rng, monkeypatch):
    glum = pytest.importorskip("glum")
    monkeypatch.setattr(_design, "COMPILED_ENTRIES", 1 if compiled else 10**9)
    (X, y), factors = problem(drawn, "tall", rng), np.resize([0, 1, 3.0], 12)
    given = {"sample_weight": rng.uniform(0, 2, 300), "offset": rng.normal(-1, 0.3, 300)}
    settings = {"alpha": 0.02, "l1_ratio": 0.6}
    theirs = glum.GeneralizedLinearRegressor(
        family=family, P1=factors, P2=factors, gradient_tol=1e-9, **settings
    )
    with warnings.catch_warnings(action="ignore"):  # Its line search ends at its rounding error.
        theirs.fit(X, y, **given)
    ours = NewtonSketchRegressor(loss, penalty_factor=factors, **settings).fit(X, y, **given)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(
        ours.predict(X, given["offset"]), theirs.predict(X, offset=given["offset"]), 1e-5
    )
    if loss != "binomial":  # where glum's deviance is not 0 for a perfect fit to proportions
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-5)
    assert ours.solver_ == "proximal_newton"


@pytest.mark.parametrize("power", [0, 1, 1.5, 2, 3])
def test_tweedie_is_scikit_learns(power, rng):
    X, y = problem("gamma", "tall", rng)
    theirs = TweedieRegressor(power=power, alpha=0.1, tol=1e-10, max_iter=10**4).fit(X, y)
    ours = NewtonSketchRegressor(Tweedie(power), alpha=0.1).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-4, atol=1e-5)


def test_the_binomial_score_is_the_share_of_the_deviance_explained(rng):
    X, y = problem("binomial", "tall", rng)
    model = NewtonSketchRegressor("binomial", alpha=0.01).fit(X, y)
    fit, null = (
        np.sum(rel_entr(y, p) + rel_entr(1 - y, 1 - p)) for p in (model.predict(X), y.mean())
    )
    assert model.score(X, y) == pytest.approx(1 - fit / null)


def test_proportions_with_their_trials_are_the_trials_themselves(rng):
    X, y = problem("binomial", "tall", rng)
    outcomes = (np.arange(5) < np.round(5 * y)[:, None]).ravel()
    each = NewtonSketchLogistic(np.inf).fit(np.repeat(X, 5, axis=0), outcomes)
    shares = NewtonSketchRegressor("binomial", alpha=0).fit(X, y, sample_weight=5)
    assert_allclose(shares.predict(X), each.predict_proba(X)[:, 1], atol=1e-6)


@pytest.mark.parametrize("kind", ["tall", "wide"])
@pytest.mark.parametrize("solver", ["auto", "pcg", "direct"])
def test_the_elastic_net_of_several_targets_is_scikit_learns(kind, solver, rng):
    X, y = problem("squared", kind, rng)
    Y, weights = np.column_stack([y, X[:, 0] - y]), rng.uniform(0, 2, len(y))
    theirs = ElasticNet(0.2, tol=1e-13, max_iter=10**6).fit(X, Y, weights)
    ours = SketchedElasticNet(0.2, solver=solver).fit(X, Y, weights)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)
    assert (ours.sparse_coef_ != 0).toarray().tolist() == (theirs.coef_ != 0).tolist()


@pytest.mark.parametrize("kind", ["tall", "wide", "sparse"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_ridge_penalty_takes_factors_on_any_shape(loss, kind, rng):
    X, y = problem(loss, kind, rng)
    factors = np.resize([1, 0.1, 10], X.shape[1])
    factors[0] = 0 if kind != "sparse" or loss == "squared" else 1
    given = {"offset": rng.random(len(y))}
    model = (SketchedRidge if loss == "squared" else NewtonSketchLogistic)(alpha=2.0)
    model.set_params(penalty_factor=factors).fit(X, y, **given)
    alpha = 2 / len(y) if loss == "squared" else 2
    point = model.coef_, model.intercept_, alpha, 0
    assert violation(loss, X, y, *point, penalty_factor=factors, **given) < 3e-6


def test_penalty_factors_may_name_their_columns_in_any_order(rng):
    X, y = problem("squared", "tall", rng)
    frame = pd.DataFrame(X[:, :3], columns=list("abc"))
    model = SketchedElasticNet(100, penalty_factor=pd.Series({"c": 0, "a": 1, "b": 1}))
    assert model.fit(frame, y).coef_.nonzero()[0].tolist() == [2]
    with pytest.raises(ValueError, match="only one of the two: C, c"):
        model.fit(frame.rename(columns={"c": "C"}), y)


@dataclass(frozen=True)
class _PairedLasso(Penalty):
    """The sum of the norms of consecutive pairs of slopes."""

    strength: float
    is_smooth = False

    def terms(self, slopes):
        return self.strength * np.linalg.norm(slopes.reshape(-1, 2), axis=1)

    def prox(self, slopes, step):
        norms = np.repeat(np.linalg.norm(slopes.reshape(-1, 2), axis=1), 2)
        return slopes * np.maximum(1 - self.strength * step / np.maximum(norms, 1e-300), 0)


def test_a_new_penalty_is_one_class(rng):
    (X, y), model = problem("logistic", "tall", rng), NewtonSketchLogistic()
    training = TrainingSet(model, model._observations(X, y, None, None))
    penalty = _PairedLasso(0.0, np.ones(12), 8.0)
    found = minimise(
        LinearProblem(training.rows, training.datafit, penalty), model._check_parameters()
    )
    w, b = cvxpy.Variable(12), cvxpy.Variable()
    loss = cvxpy.sum(cvxpy.logistic(cvxpy.multiply(1 - 2 * y, X @ w + b)))
    cvxpy.Problem(
        cvxpy.Minimize(loss + 8 * sum(cvxpy.norm(w[j : j + 2]) for j in range(0, 12, 2)))
    ).solve("CLARABEL")
    assert_allclose(found.slopes[0], w.value, atol=1e-3)
    assert 0 < np.count_nonzero(found.slopes) < 12


@pytest.mark.parametrize(
    ("older", "plain"),
    [
        ({"penalty": "l1", "solver": "liblinear"}, {"l1_ratio": 1}),
        ({"penalty": "l2", "l1_ratio": None, "solver": "lbfgs", "dual": False}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3, "solver": "saga"}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
        ({"alpha": 4, "C": "deprecated", "solver": "newton-cd-gram"}, {"C": 0.25}),
    ],
)
def test_scikit_learns_spellings_give_the_model_that_they_mean(older, plain, rng):
    X, y = problem("logistic", "tall", rng)
    assert_allclose(
        NewtonSketchLogistic(**older).fit(X, y).coef_, NewtonSketchLogistic(**plain).fit(X, y).coef_
    )


def test_a_sparsified_model_predicts_is_stored_and_warm_starts(rng):
    X, y = problem("multinomial", "tall", rng)
    model = NewtonSketchLogistic(0.1, l1_ratio=1, warm_start=True).fit(X, y)
    expected, model = model.predict_proba(X), pickle.loads(pickle.dumps(model.sparsify()))
    assert sparse.issparse(model.coef_)
    assert_allclose(model.predict_proba(sparse.csr_array(X)), expected)
    assert model.fit(X, y).n_iter_ == 1
    assert isinstance(model.sparsify().densify().coef_, np.ndarray)


@pytest.fixture
def claims(rng):
    X, exposure = rng.standard_normal((300, 4)), np.exp(rng.normal(0, 1.5, 300))
    return X, rng.poisson(exposure * np.exp(X[:, 0] / 2)), np.log(exposure)


def test_an_exposure_as_an_offset_is_a_rate_with_that_weight(claims):
    X, y, offset = claims
    counts = NewtonSketchRegressor(alpha=0).fit(X, y, offset=offset)
    rates = NewtonSketchRegressor(alpha=0).fit(X, y / np.exp(offset), np.exp(offset))
    assert_allclose(counts.predict(X), rates.predict(X), rtol=1e-6)
    assert_allclose(counts.predict(X, offset), np.exp(offset) * rates.predict(X), rtol=1e-6)


@pytest.mark.parametrize("level", [-300, 40])
def test_the_intercept_absorbs_the_level_of_an_offset(claims, level):
    X, y, offset = claims
    for model, target in ((NewtonSketchRegressor(), y), (NewtonSketchLogistic(), y > 0)):
        plain = clone(model).fit(X, target, offset=offset)
        assert_allclose(model.fit(X, target, offset=offset + level).coef_, plain.coef_, atol=1e-6)


def test_dask_carries_the_offset_with_its_blocks(claims):
    X, y, offset = claims
    expected = NewtonSketchRegressor().fit(X, y, offset=offset).predict(X, offset)
    X, offset = dask.array.from_array(X, chunks=(70, 4)), dask.array.from_array(offset, chunks=90)
    model = NewtonSketchRegressor().fit(X, y, offset=offset)
    assert_allclose(model.predict(X, offset=offset).compute(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("offset", "message"),
    [(np.zeros(5), r"shape \(300,\); got \(5,\)"), (np.full(300, -np.inf), "row 0.*exposure")],
)
def test_a_bad_offset_is_named(claims, offset, message):
    with pytest.raises(ValueError, match=f"offset must .*{message}"):
        NewtonSketchRegressor().fit(*claims[:2], offset=offset)


def test_metadata_routing_takes_the_offset_to_fit_score_and_predict(claims):
    X, y, offset = claims
    model, (train, test) = NewtonSketchRegressor(), next(KFold(2).split(X))
    expected = model.fit(X[train], y[train], offset=offset[train]).score(
        X[test], y[test], None, offset[test]
    )
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(offset=True).set_score_request(offset=True)
        pipeline = make_pipeline("passthrough", model.set_predict_request(offset=True))
        assert cross_val_score(pipeline, X, y, cv=2, params={"offset": offset})[0] == pytest.approx(
            expected
        )
        assert_allclose(
            pipeline.fit(X, y, offset=offset).predict(X, offset=offset), model.predict(X, offset)
        )


@pytest.mark.parametrize("piped", [False, True])
def test_a_search_scores_each_row_with_its_own_offset(claims, piped):
    X, y, offset = claims
    prefix = "newtonsketchregressor__" * piped
    model = NewtonSketchRegressor()
    model = make_pipeline(StandardScaler(), model) if piped else model
    search = CoarseGridSearchCV(
        model, {f"{prefix}alpha": [0.01, 100]}, budget=1e6, cost=lambda _, n: n, cv=2
    ).set_params(scoring="neg_mean_poisson_deviance")
    search.fit(X, y, **{f"{prefix}offset": offset})
    (train, test), best = next(KFold(2).split(X)), clone(search.best_estimator_)
    best.fit(X[train], y[train], **{f"{prefix}offset": offset[train]})
    expected = mean_poisson_deviance(y[test], best.predict(X[test], offset=offset[test]))
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(-expected, rel=1e-5)
    whole = mean_poisson_deviance(y, search.predict(X, offset=offset))
    assert search.score(X, y, offset=offset) == pytest.approx(-whole)
    assert whole < 1.5


@pytest.mark.parametrize("wrapped", ["search", "alias"])
def test_a_search_finds_the_offset_of_a_wrapped_model(claims, wrapped):
    X, y, offset = claims
    settings = {"budget": 1e6, "cost": lambda _, n: n, "cv": 2, "scoring": "r2"}
    model = NewtonSketchRegressor()
    expected = CoarseGridSearchCV(model, {"alpha": [0.1]}, **settings).fit(X, y, offset=offset)
    with config_context(enable_metadata_routing=wrapped == "alias"):
        if wrapped == "alias":
            outer = make_pipeline("passthrough", model.set_fit_request(offset="log_years"))
            grid, given = {"newtonsketchregressor__alpha": [0.1]}, {"log_years": offset}
        else:
            outer, grid, given = (
                GridSearchCV(model, {"alpha": [0.1]}),
                {"cv": [2]},
                {"offset": offset},
            )
        search = CoarseGridSearchCV(outer, grid, **settings).fit(X, y, **given)
    assert search.best_score_ == pytest.approx(expected.best_score_)


def test_a_search_warns_of_an_offset_that_it_cannot_score_with(claims):
    model = TransformedTargetRegressor(SketchedElasticNet())
    search = CoarseGridSearchCV(model, {"regressor__alpha": [1]}, budget=1e6, cost=lambda _, n: n)
    with pytest.warns(UserWarning, match="compared without it"):
        search.fit(*claims[:2], offset=claims[2])


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.01, 1), (1e-4, 0)])
def test_a_first_step_that_overshoots_an_exponential_by_far_is_cut_back(alpha, l1_ratio, rng):
    X = rng.standard_normal((100, 80))
    y = rng.gamma(2, np.exp(2 * X[:, 0]))
    model = NewtonSketchRegressor("gamma", alpha=alpha, l1_ratio=l1_ratio).fit(X, y)
    assert violation("gamma", X, y, model.coef_, model.intercept_, alpha, l1_ratio) < 1e-5
