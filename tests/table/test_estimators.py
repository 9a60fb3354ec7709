"""The blend and kernel boosting on tables as users bring them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error

from sklearn_budget import (
    BudgetClassifier,
    BudgetRegressor,
    EarlyStoppedKernelBoost,
    EarlyStoppedKernelBoostClassifier,
)
from sklearn_budget._table.codes import as_targets, find_codes
from sklearn_budget._table.schema import MatrixLayout
from tests.table.reading import through_csv

REGRESSORS = {
    "blend": BudgetRegressor(models=["linear"], cv=2, random_state=0),
    "kernel": EarlyStoppedKernelBoost(random_state=0),
}
TREES = BudgetRegressor(models=["boosting"], cv=2, random_state=0)


@pytest.fixture(autouse=True, scope="module")
def on_threads():
    with parallel_config(backend="threading"):
        yield


@pytest.fixture(params=REGRESSORS, scope="module")
def regressor(request):
    return lambda **settings: clone(REGRESSORS[request.param]).set_params(**settings)


def cars(n=200, seed=0):
    """A typed frame, the same as text, and a target that depends on its first four columns."""
    rng = np.random.default_rng(seed)
    price, days, branch = rng.uniform(500, 3000, n).round(2), *rng.integers([700, 3], size=(n, 2)).T
    typed = pd.DataFrame(
        {
            "price": price,
            "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"),
            "branch": np.array(["01", "02", "X9"])[branch],
            "heat": rng.normal(70, 2, n).round(1),
            "plate": [f"P{seed}-{k}" for k in range(n)],
            "remark": None,
            "country": "UK",
        }
    )
    text = typed.assign(
        price=typed["price"].map("${:,.2f}".format),
        sold=typed["sold"].dt.strftime("%d/%m/%Y"),
        heat=typed["heat"].map("{} °F".format),
    )
    y = price / 500 + days / 200 + 2 * branch + typed["heat"] - 70 + rng.normal(0, 0.1, n)
    return typed, text, y


TYPED, TEXT, Y = cars()
NEW, NEW_TEXT, NEW_Y = cars(seed=1)
TYPES = {"price": "number", "sold": "date", "branch": "category", "heat": "number"}
TYPES |= dict.fromkeys(["plate", "remark", "country"], "ignored")


@pytest.fixture(scope="module")
def model(regressor, on_threads):
    return regressor().fit(TYPED, Y)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_table_of_text_gives_the_model_of_the_typed_table(model, library):
    spelt = clone(model).fit(library(TEXT), Y)
    assert spelt.column_types_ == model.column_types_ == TYPES
    assert_allclose(spelt.predict(library(NEW_TEXT)), model.predict(NEW), atol=1e-6)
    assert_allclose(spelt.predict(NEW), model.predict(library(NEW_TEXT)), atol=1e-6)
    assert model.score(NEW, NEW_Y) > 0.98


def test_predictions_survive_a_csv_that_lacks_the_rare_level(model):
    batch = NEW[NEW["branch"] != "X9"]
    assert through_csv(batch)["branch"].dtype == np.int64
    assert_allclose(model.predict(through_csv(batch)), model.predict(batch))


def test_columns_are_found_by_name_and_unused_ones_may_hold_anything_or_be_absent(model):
    expected = model.predict(NEW)
    assert_array_equal(model.predict(pa.table(NEW[NEW.columns[::-1]])), expected)
    assert_array_equal(model.predict(NEW.iloc[:, :4]), expected)
    assert_array_equal(model.predict(NEW.assign(remark="ok", plate=1j, more=0)), expected)
    with pytest.raises(ValueError, match="Two columns are named 'heat'"):
        model.predict(NEW.rename(columns={"plate": "heat"}))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_stands_for_a_table_with_its_columns_in_order(model):
    assert_allclose(model.predict(NEW_TEXT.to_numpy()), model.predict(NEW))
    unnamed = clone(model).fit(TEXT.to_numpy(), Y)
    assert [*unnamed.column_types_.items()] == [*enumerate(TYPES.values())]
    assert_allclose(unnamed.predict(NEW_TEXT.to_numpy()), model.predict(NEW), atol=1e-6)
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(NEW.to_numpy()[:, :3])


def test_a_pickle_reads_columns_as_the_model_did(model):
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(NEW_TEXT), model.predict(NEW))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_y_may_name_a_column(model, library):
    named = clone(model).fit(library(TYPED.assign(y=Y.map("${!r}".format))), "y")
    assert named.feature_names_in_.tolist() == list(TYPED)
    assert_allclose(named.predict(NEW), model.predict(NEW), atol=1e-6)
    assert named.score(library(NEW.assign(y=NEW_Y)), "y") == pytest.approx(model.score(NEW, NEW_Y))


@pytest.mark.parametrize(
    "classifier",
    [
        BudgetClassifier(models=["linear"], cv=2, random_state=0),
        EarlyStoppedKernelBoostClassifier(random_state=0),
    ],
)
def test_y_may_name_a_column_of_labels(classifier):
    model = clone(classifier).fit(pa.table(TEXT.assign(y=np.where(Y > 7, "07", "7"))), "y")
    assert model.classes_.tolist() == ["07", "7"]
    assert model.score(NEW.assign(y=np.where(NEW_Y > 7, "07", "7")), "y") > 0.9


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (TYPED, "cost", "y is the name 'cost', but X has only"),
        (np.zeros((9, 2)), "cost", "X must be a frame"),
        (TYPED, "country", "target 'country' must hold numbers.*'UK'"),
        (TYPED, ["5 kg", "5 g"] * 100, "mixes the units"),
    ],
)
def test_a_target_that_cannot_be_read_is_named(regressor, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        regressor().fit(X, y)


def test_score_reads_y_as_fit_did(regressor):
    X = pd.DataFrame({"x": np.arange(1, 900, 4), 7: [f"{3 * x:,}" for x in range(1, 900, 4)]})
    X[7] = X[7].str.replace(",", ".")
    assert regressor().fit(X, 7).score(X[X["x"] > 400], 7) > 0.99


def test_rows_of_no_weight_may_hold_anything(regressor):
    X, weights = TEXT.assign(price=TEXT["price"].mask(TEXT.index < 140, "junk")), TEXT.index >= 140
    assert regressor().fit(X, Y, sample_weight=1.0 * weights).score(NEW, NEW_Y) > 0.8


def test_a_record_batch_is_a_table(model):
    assert_array_equal(model.predict(pa.record_batch(NEW)), model.predict(NEW))


def test_column_types_overrules_and_applies_to_an_arrays_positions(regressor):
    model = regressor(column_types={"heat": "ignored"}).fit(TYPED, Y)
    assert model.column_types_ == TYPES | {"heat": "ignored"}
    assert_array_equal(model.predict(NEW.assign(heat=0)), model.predict(NEW))
    X, effects = np.arange(200)[:, None] % 20, np.random.default_rng(0).normal(size=20)
    model = regressor(column_types={0: "category"})
    assert model.fit(X, effects[X[:, 0]]).score(X, effects[X[:, 0]]) > 0.95
    with pytest.raises(ValueError, match="column_types can only say 'number'"):
        model.fit(sparse.csr_array(X), Y)


def test_a_ratio_that_is_sometimes_infinite_is_fitted(regressor):
    ratio = np.where(np.arange(200) % 10, TYPED["price"] / 1000, np.inf)
    X, y = pd.DataFrame({"ratio": ratio}), np.minimum(ratio, 5) + Y / 100
    assert regressor().fit(X, y).score(X, y) > 0.99


def test_codes_among_numbers_get_their_own_predictions(regressor):
    codes = [*map(str, range(400, 460)), *["V27", "V30"] * 10] * 3
    y = np.array([{"V27": 9, "V30": -9}.get(code) or int(code) / 100 for code in codes])
    model = regressor().fit(pd.DataFrame({"code": codes}), y + np.resize(Y, len(y)) / 100)
    assert_allclose(model.predict(pd.DataFrame({"code": ["V27", "V30"]})), [9, -9], atol=0.5)


@pytest.mark.parametrize("estimator", [TREES, *REGRESSORS.values()])
def test_a_missing_value_that_training_did_not_have_is_the_median(estimator):
    model = clone(estimator).fit(TYPED, Y)
    typical = model.predict(NEW.assign(heat=TYPED["heat"].median()))
    assert_allclose(model.predict(NEW.assign(heat=np.nan)), typical, atol=0.5)


@pytest.mark.parametrize("spell", [int, "{:05}".format])
def test_zip_codes_are_learned_as_a_category_is(regressor, spell):
    rng = np.random.default_rng(0)
    zips, effects = rng.choice(99_999, 100, replace=False), rng.normal(size=100)
    which = rng.integers(100, size=1500)
    X = pd.DataFrame(
        {"zip": [spell(code) for code in zips[which]], "n": rng.integers(90, size=1500)}
    )
    y = effects[which] + X["n"] / 50 + 0.3 * rng.normal(size=1500)
    model = regressor().fit(X[:1200], y[:1200])
    assert model.column_types_ == {"zip": "category", "n": "number"}
    assert root_mean_squared_error(y[1200:], model.predict(X[1200:])) < 0.36
    odd = X[:2].assign(zip=["K1A 0B1", X["zip"][1]])
    assert_allclose(model.predict(odd)[1], model.predict(X[:2])[1])
    assert np.isfinite(model.predict(odd[:1])).all()


@pytest.mark.parametrize("shape", [np.zeros_like, np.sqrt, lambda x: x > 99, lambda x: x == 0])
@pytest.mark.parametrize("is_classification", [False, True])
def test_a_quantity_is_not_taken_for_a_code(shape, is_classification):
    rng = np.random.default_rng(0)
    X = rng.integers(200, size=(4000, 20)).astype(float)
    y = 3 * shape(X[:, 0]) + rng.standard_t(3, 4000)
    y = (y > np.quantile(y, 0.9)).astype(int) if is_classification else y
    assert not find_codes(
        X, MatrixLayout(whole=[*range(20)]), as_targets(y, is_classification=is_classification)
    )


def test_a_number_that_only_stands_in_for_a_category_is_not_taken_for_a_code():
    rng = np.random.default_rng(0)
    airport, distances = rng.integers(100, size=9000), rng.permutation(5000)[:100]
    X = np.column_stack([distances[airport], airport]).astype(float)
    Y = (rng.normal(size=100)[airport] + rng.normal(size=9000))[:, None]
    assert find_codes(X[:, :1], MatrixLayout(whole=[0]), Y)
    assert not find_codes(X, MatrixLayout(categories={1: 101}, whole=[0]), Y)


@pytest.mark.parametrize("family", ["linear", "kernel", "boosting", "forest", "own"])
def test_asking_transformers_for_frames_changes_nothing(family):
    X = TYPED.assign(note=[f"in bay {k % 9} of lot {k}" for k in range(200)])
    models = (
        {"own": (EarlyStoppedKernelBoost("rbf", gamma=0.1), {})} if family == "own" else [family]
    )
    model = BudgetRegressor(models=models, cv=2, random_state=0)
    expected = model.fit(X, Y).predict(X)
    with config_context(transform_output="pandas"):
        assert_array_equal(model.predict(X), expected)
        assert_allclose(model.fit(X, Y).predict(X), expected, atol=1e-6)


def test_the_report_lists_every_columns_type():
    report = clone(REGRESSORS["blend"]).fit(TEXT, Y).report()
    assert "number: 'price', 'heat'" in report
    assert "date: 'sold'" in report
    assert "nearly every row has its own value: 'plate'" in report


def test_kernel_boosting_gives_an_importance_and_a_scale_to_each_of_the_users_columns():
    X = TEXT.assign(price=TEXT["price"].mask(np.arange(200) % 9 == 0, "on request"))
    model = EarlyStoppedKernelBoost(random_state=0).fit(X, Y)
    for found in model.feature_importances_, model.feature_scales_:
        assert (found > 0).tolist() == [kind != "ignored" for kind in TYPES.values()]


def test_a_table_too_wide_for_its_budget_is_screened_inside_each_fold(monkeypatch):
    monkeypatch.setattr("sklearn_budget._blend.sizing._ENTRIES_A_SECOND", 1)
    monkeypatch.setattr("sklearn_budget._blend.sizing._LEAST_COLUMNS", 10)
    rng = np.random.default_rng(0)
    X, model = rng.normal(size=(500, 3000)), clone(REGRESSORS["blend"])
    y = X[:, 7] + 2 * np.abs(X[:, 2900])
    assert model.fit(X[:280], y[:280]).score(X[280:], y[280:]) > 0.8
    assert "the best 10 of 3,000 columns" in model.report()
    noise = rng.normal(size=280)  # which columns chosen on all the rows would seem to predict
    assert -model.fit(X[:280], noise).best_score_ > 0.98 * noise.var()
