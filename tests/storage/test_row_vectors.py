"""With dask, what is as long as y stays with the blocks. Here those are computed in this thread."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, StratifiedKFold

from sklearn_budget import (
    NewtonSketchLogistic,
    NewtonSketchLogisticCV,
    NewtonSketchRegressor,
    NewtonSketchRegressorCV,
    SketchedElasticNet,
    SketchedRidge,
    SketchedRidgeCV,
)
from sklearn_budget._design import Shards
from sklearn_budget._linear.cv.folds import folds_in_order
from sklearn_budget.inference import summary
from tests.storage.models import MODELS, WEIGHTS, X, Y, target

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")

LABELS = np.array(["low", "middle", "high"])[np.digitize(Y, [4, 5])]
OFFSET = np.cos(np.arange(len(Y)))
PAIR = np.column_stack([Y, X[:, 2] - Y])
CASES = {name: (MODELS[name], target(name), {}) for name in MODELS if "kernel" not in name} | {
    "uniform": (SketchedRidge(solver="pcg", sketch="uniform", sketch_size=100), PAIR, {}),
    "not negative": (SketchedRidge(positive=True), Y, {"offset": OFFSET}),
    "gcv": (SketchedRidgeCV(cv="gcv", alpha_per_target=True), PAIR, {"offset": PAIR / 3}),
    "two lassos": (SketchedElasticNet(0.1), PAIR, {"offset": PAIR / 3}),
    "exposure": (NewtonSketchRegressor(alpha=0.1), Y, {"offset": OFFSET}),
    "balanced": (NewtonSketchLogistic(class_weight="balanced"), LABELS, {"offset": X[:, :3]}),
    "sketched classes": (NewtonSketchLogistic(solver="newton_sketch", sketch_size=99), LABELS, {}),
    "no penalty": (NewtonSketchLogistic(np.inf), OFFSET > 0, {}),
    "classes on folds": (NewtonSketchLogisticCV(alphas=[3, 1], cv=2), LABELS, {}),
    "classes left out": (
        NewtonSketchLogisticCV(alphas=[3, 1], cv="alo", selection_rule="one_standard_error"),
        *(LABELS, {}),
    ),
    "counts on folds": (NewtonSketchRegressorCV(alphas=3, cv=2, eps=0.1), Y, {"offset": OFFSET}),
}


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def blocks(values):
    """X is cut in other places than the vectors are, and each has an empty block."""
    rows = (100, 0, 200) if values is X else (7, 150, 0, 143)
    return da.from_array(values, (rows, -1)[: values.ndim])


@pytest.mark.parametrize("name", CASES)
def test_no_vector_leaves_the_blocks_and_the_model_is_that_of_the_array(name, nothing_fetched):
    model, y, others = CASES[name]
    model, given = clone(model).set_params(random_state=0), others | {"sample_weight": WEIGHTS}
    expected = clone(model).fit(X, y, **given)
    model.fit(blocks(X), blocks(y), **{key: blocks(values) for key, values in given.items()})
    for attribute in {"coef_", "intercept_", "scores_", "mse_path_"} & set(vars(expected)):
        assert_allclose(getattr(model, attribute), getattr(expected, attribute), atol=1e-4)


def test_separation_is_found_on_the_blocks(nothing_fetched):
    rare = np.column_stack([X[:, :2], np.arange(300) % 50 == 0])
    with pytest.warns(ConvergenceWarning, match="separable"):
        NewtonSketchLogistic(np.inf).fit(blocks(rare), blocks((OFFSET > 0) | (rare[:, 2] > 0)))


@pytest.mark.parametrize("splitter", [KFold(7), StratifiedKFold(7)], ids=repr)
@pytest.mark.parametrize("weights", [np.ones(len(Y)), WEIGHTS], ids=["even", "some absent"])
def test_the_blocks_find_the_folds_that_scikit_learn_makes(splitter, weights):
    shards, rows, expected = Shards(blocks(X)), np.flatnonzero(weights), np.full(len(Y), -1)
    for fold, (_, test) in enumerate(splitter.split(rows, LABELS[rows])):
        expected[rows[test]] = fold
    found = folds_in_order(splitter, shards.sent(LABELS), shards.sent(weights))
    assert_array_equal(np.asarray(found), expected)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (NewtonSketchLogisticCV(alphas=[3, 1], cv=2, scoring="roc_auc"), Y > 4.5),
        (NewtonSketchLogisticCV(alphas=[3, 1], cv="alo", scoring="roc_auc"), Y > 4.5),
        (NewtonSketchRegressorCV(alphas=[3, 1], cv=2, scoring=lambda m, *a: m.score(*a)), Y),
        (SketchedRidgeCV(cv=KFold(2, shuffle=True, random_state=0), scoring="r2"), Y),
        (SketchedRidgeCV(cv=2, scoring=lambda model, *rows: model.score(*rows)), Y),
        (SketchedRidgeCV(scoring="r2", store_cv_results=True), Y),
    ],
)
def test_other_scorers_and_splitters_fetch_what_they_need(model, y):
    expected = clone(model).fit(X, y)
    assert_allclose(clone(model).fit(blocks(X), blocks(y)).scores_, expected.scores_, atol=1e-5)


def test_standard_errors_are_those_of_the_array():
    rows = X[:, :3]
    for model in (SketchedRidge().fit(rows, Y), NewtonSketchRegressor().fit(rows, Y)):
        assert str(summary(model, blocks(rows), blocks(Y))) == str(summary(model, rows, Y))


def test_one_offset_for_all_rows_may_be_dasks():
    model = SketchedRidge().fit(blocks(X), blocks(Y), offset=blocks(Y).mean())
    assert model.intercept_ == pytest.approx(SketchedRidge().fit(X, Y).intercept_ - Y.mean())


@pytest.mark.filterwarnings("error")
def test_small_blocks_do_not_make_labels_look_like_numbers():
    model = NewtonSketchLogistic().fit(blocks(X), da.from_array(np.arange(len(Y)) % 20, 30))
    assert len(model.classes_) == 20


def test_labels_may_be_a_categorical_series():
    series = dd.from_pandas(pd.Series(LABELS, dtype="category"), npartitions=4)
    model = NewtonSketchLogistic().fit(blocks(X), series)
    assert_allclose(model.coef_, NewtonSketchLogistic().fit(X, LABELS).coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y": np.where(OFFSET > 0.99, np.nan, Y)}, "y contains NaN"),
        ({"y": Y - 5}, "valid range"),
        ({"y": Y[1:]}, "inconsistent numbers of samples"),
        ({"sample_weight": WEIGHTS[1:]}, r"shape \(300,\); got \(299,\)"),
        ({"sample_weight": WEIGHTS - 1}, "Negative values"),
        ({"sample_weight": 0 * WEIGHTS}, "at least one weight"),
        ({"offset": np.where(np.arange(300) == 211, -np.inf, 0)}, "-inf in row 211"),
        ({"offset": OFFSET[1:]}, r"shape \(300,\); got \(299,\)"),
    ],
)
def test_a_bad_vector_in_dask_names_its_cause(given, message):
    given = {key: da.from_array(values, 77) for key, values in ({"y": Y} | given).items()}
    with pytest.raises(ValueError, match=message):
        NewtonSketchRegressor().fit(blocks(X), **given)
