"""Tables of estimates, beside statsmodels'."""

import pickle
import warnings

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_budget import (
    NewtonSketchLogistic,
    NewtonSketchRegressor,
    SketchedElasticNet,
    SketchedElasticNetCV,
    SketchedRidge,
)
from sklearn_budget.constraints import L2Ball
from sklearn_budget.inference import summary
from sklearn_budget.losses import NegativeBinomial, Tweedie
from tests.linear.optimality import problem

sm = pytest.importorskip("statsmodels.api")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
LOG = sm.families.links.Log()
MODELS = [
    (SketchedRidge(0), "squared", sm.families.Gaussian()),
    (SketchedElasticNet(0), "squared", sm.families.Gaussian()),
    (NewtonSketchLogistic(np.inf), "logistic", sm.families.Binomial()),
    (NewtonSketchRegressor("poisson", alpha=0), "poisson", sm.families.Poisson()),
    (NewtonSketchRegressor("gamma", alpha=0), "gamma", sm.families.Gamma(LOG)),
    (NewtonSketchRegressor("tweedie", alpha=0), "tweedie", sm.families.Tweedie(LOG, 1.5)),
    (NewtonSketchRegressor(Tweedie(3), alpha=0), "gamma", sm.families.InverseGaussian(LOG)),
    (
        NewtonSketchRegressor(NegativeBinomial(0.5), alpha=0),
        "negative_binomial",
        sm.families.NegativeBinomial(alpha=0.5),
    ),
]


@pytest.mark.parametrize("covariance", ["classic", "robust", "cluster"])
@pytest.mark.parametrize(("model", "drawn", "family"), MODELS, ids=lambda x: str(x)[:40])
def test_the_table_is_that_of_statsmodels_on_repeated_rows(model, drawn, family, covariance, rng):
    X, y = problem(drawn, "tall", rng)
    y = y**0.3 if isinstance(family, sm.families.InverseGaussian) else y  # or statsmodels diverges
    counts, offset = rng.integers(0, 4, 300), rng.normal(0, 0.2, 300)
    groups, rows = rng.integers(0, 25, 300), np.repeat(np.arange(300), counts)
    given = {"sample_weight": counts, "offset": offset}
    model.set_params(tol=1e-8).fit(X, y, **given)
    table = summary(
        model,
        X,
        y,
        covariance=covariance,
        groups=groups if covariance == "cluster" else None,
        **given,
    )
    kind = {"classic": "nonrobust", "robust": "HC0"}.get(covariance, covariance)
    theirs = sm.GLM(y[rows], sm.add_constant(X[rows]), family, offset=offset[rows]).fit(
        start_params=table["estimate"] * 0.99,
        tol=1e-13,
        maxiter=500,
        cov_type=kind,
        cov_kwds={"groups": groups[rows]} if covariance == "cluster" else None,
    )
    columns = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, *theirs.conf_int().T]
    assert_allclose(list(table.values())[1:], columns, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("covariance", ["classic", "robust"])
def test_each_class_is_compared_with_the_mean_of_all(covariance, rng):
    X, y = problem("multinomial", "tall", rng)
    table = summary(NewtonSketchLogistic(np.inf).fit(X, y), X, y, covariance=covariance)
    theirs = sm.MNLogit(y, sm.add_constant(X))
    theirs = theirs.fit(disp=0, cov_type="HC0" if covariance == "robust" else "nonrobust")
    centring = np.kron((np.eye(3) - 1 / 3)[:, 1:], np.eye(13))
    assert_allclose(table["estimate"], centring @ theirs.params.T.ravel(), atol=1e-5)
    assert_allclose(
        table["std_error"] ** 2, np.diag(centring @ theirs.cov_params() @ centring.T), 1e-4
    )
    assert table["name"][13:15].tolist() == ["1: intercept", "1: x0"]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "storage", [sparse.csr_array, lambda X: dask.array.from_array(X, (70, -1))]
)
def test_storage_does_not_change_the_table(storage, intercept, rng):
    X, y = problem("poisson", "tall", rng)
    model = NewtonSketchRegressor(alpha=0.01, fit_intercept=intercept).fit(X, y)
    settings = {"covariance": "cluster", "groups": [f"g{row % 9}" for row in range(300)]}
    table, expected = (summary(model, held, y, **settings) for held in (storage(X), X))
    assert_allclose(table["std_error"], expected["std_error"])
    assert len(table["name"]) == 12 + intercept


@pytest.fixture
def frame(rng):
    X = pd.DataFrame({"area": rng.choice(list("ABC"), 200), "age": rng.uniform(18, 80, 200)})
    return X, rng.poisson(2, 200)


def _encoded(drop):
    encode = make_column_transformer(
        (OneHotEncoder(drop=drop), ["area"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    )
    return make_pipeline(encode, NewtonSketchRegressor(alpha=0))


def test_a_pipeline_names_the_rows_and_the_table_goes_into_pandas_and_a_pickle(frame):
    table = summary(_encoded("first").fit(*frame), *frame)
    assert pd.DataFrame(table)["name"].tolist() == ["intercept", "area_B", "area_C", "age"]
    assert str(table).splitlines()[2].split()[:2] == ["area_B", f"{table['estimate'][1]:.4g}"]
    assert b"sklearn_budget" not in pickle.dumps(table)


def test_dependent_columns_are_named_and_the_others_keep_their_errors(frame):
    with pytest.warns(UserWarning, match="errors: intercept, area_A, area_B, area_C\\. "):
        table = summary(_encoded(None).fit(*frame), *frame)
    expected = summary(_encoded("first").fit(*frame), *frame)
    assert_allclose(table["std_error"], [*[np.nan] * 4, expected["std_error"][-1]], 1e-6)


def test_a_forgotten_offset_is_noticed(rng):
    (X, y), offset = problem("poisson", "tall", rng), rng.random(300)
    with pytest.warns(UserWarning, match="not the fit to this data"):
        summary(NewtonSketchRegressor(alpha=0).fit(X, y, offset=offset), X, y)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (SketchedElasticNet(0.1), {}, "L1 penalty: that has selected"),
        (SketchedElasticNetCV(alphas=[0.1]), {}, "L1 penalty"),
        (SketchedRidge(positive=True), {}, "constrained fit"),
        (NewtonSketchRegressor("huber", constraint=L2Ball(1)), {}, "constrained fit"),
        (Ridge(), {}, "linear models; got Ridge"),
        (SketchedRidge(), {"covariance": "HC3"}, "covariance must be"),
        (SketchedRidge(), {"covariance": "cluster"}, "groups go with"),
        (SketchedRidge(), {"covariance": "cluster", "groups": [1] * 300}, "2 groups"),
        (SketchedRidge(), {"covariance": "cluster", "groups": [1, 2, np.nan] * 100}, "missing"),
        (SketchedRidge(0), {"sample_weight": 1.0 * (np.arange(300) < 3)}, "got 3 rows for 3 coef"),
    ],
)
def test_what_has_no_honest_table_is_refused(model, settings, message, rng):
    X, y = problem("squared", "tall", rng)
    with pytest.raises(ValueError, match=message):
        summary(model.fit(X, y), X, y, **settings)


@pytest.mark.parametrize("covariance", ["classic", "robust"])
@pytest.mark.parametrize(
    ("loss", "family", "weight_type"),
    [
        ("binomial", sm.families.Binomial(), "auto"),
        ("gamma", sm.families.Gamma(LOG), "auto"),
        ("poisson", sm.families.Poisson(), "precision"),
    ],
)
def test_trials_and_exposures_are_precisions(loss, family, weight_type, covariance, rng):
    X, y = problem(loss, "tall", rng)
    weights = rng.integers(1, 50, 300) / (1000 if loss == "gamma" else 1)
    model = NewtonSketchRegressor(loss, alpha=0).fit(X, y, weights)
    table = summary(
        model, X, y, sample_weight=weights, covariance=covariance, weight_type=weight_type
    )
    with warnings.catch_warnings(action="ignore"):  # statsmodels calls this case unverified
        theirs = sm.GLM(y, sm.add_constant(X), family, var_weights=weights)
        theirs = theirs.fit(tol=1e-13, cov_type="HC0" if covariance == "robust" else "nonrobust")
    assert_allclose(table["std_error"], theirs.bse, rtol=1e-4)


def test_a_level_with_no_claims_is_noticed(frame):
    X, y = frame[0], frame[1] * (frame[0].area != "C")
    with warnings.catch_warnings(action="ignore"):
        model = _encoded("first").fit(X, y)
    with pytest.warns(UserWarning) as caught:
        summary(model, X, y, covariance="robust")
    assert "only one outcome" in str(caught[0].message)
