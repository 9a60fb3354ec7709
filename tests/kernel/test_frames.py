"""Frames as they come: categories, strings, dates and gaps."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from sklearn_budget import EarlyStoppedKernelBoost as Regressor
from sklearn_budget import EarlyStoppedKernelBoostClassifier as Classifier
from tests.kernel.reference import table


def shops(n, seed=0):
    """A frame, its target without noise, and with noise of deviation 0.3."""
    rng = np.random.default_rng(seed)
    town, size, day = rng.integers(4, size=n), rng.random(n), rng.integers(100, size=n)
    unknown = rng.random(n) < 0.2
    frame = pd.DataFrame(
        {
            "town": np.array(["Ely", "Rye", "Wem", None], dtype=object)[town],
            "size": np.where(unknown, np.nan, size),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "open": rng.random(n) < 0.5,
        }
    )
    truth = np.array([0, 2, -1, 1])[town] + np.where(unknown, 3, 2 * size) + day / 50
    return frame, truth, truth + 0.3 * rng.standard_normal(n)


FRAME, _, Y = shops(200)
NEW, TRUTH, _ = shops(200, seed=1)
MODEL = Regressor().fit(FRAME, Y)


def as_polars(frame):
    towns = [town if isinstance(town, str) else None for town in frame["town"]]
    others = {name: frame[name].to_numpy() for name in ("size", "day", "open")}
    return pl.DataFrame({"town": towns, **others}, nan_to_null=True)


def test_levels_gaps_and_dates_are_all_used():
    assert np.sqrt(np.mean((MODEL.predict(NEW) - TRUTH) ** 2)) < 0.2
    assert MODEL.feature_names_in_.tolist() == list(FRAME)
    assert Classifier().fit(FRAME, Y > 3).score(NEW, TRUTH > 3) > 0.9


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame.astype({"town": "category"}),
        lambda frame: frame.astype({"town": "string", "size": "Float64", "open": "boolean"}),
        lambda frame: frame.astype({"size": object, "open": object}),
        lambda frame: frame.assign(day=frame["day"].dt.tz_localize("UTC")),
        as_polars,
        lambda frame: as_polars(frame).cast({"town": pl.Categorical, "day": pl.Date}),
    ],
)
def test_how_a_column_is_stored_does_not_matter(form):
    expected = MODEL.predict(NEW)
    assert_allclose(MODEL.predict(form(NEW)), expected, atol=1e-9)
    assert_allclose(Regressor().fit(form(FRAME), Y).predict(NEW), expected, atol=1e-6)


def test_a_frame_is_left_unchanged_and_its_model_pickles():
    pd.testing.assert_frame_equal(FRAME, shops(200)[0])
    assert_array_equal(pickle.loads(pickle.dumps(MODEL)).predict(NEW), MODEL.predict(NEW))


def test_an_unseen_level_is_predicted_among_the_seen_ones():
    seen = [MODEL.predict(NEW.assign(town=town)).mean() for town in ("Wem", "Rye")]
    assert seen[0] < MODEL.predict(NEW.assign(town="Ware")).mean() < seen[1]


def test_numbered_categories_are_levels_even_after_a_gap_has_made_them_floats():
    codes = FRAME.assign(town=pd.Categorical(FRAME["town"].factorize()[0]))
    model = Regressor().fit(codes, Y)
    assert_array_equal(model.predict(codes.astype({"town": float})), model.predict(codes))
    assert_array_equal(*(model.predict(codes.assign(town=unseen)) for unseen in (-50, 50)))


def test_a_categorical_column_of_numbers_has_levels_under_a_named_kernel_too():
    X = pd.DataFrame({"a": np.arange(200) % 7, "b": np.arange(200) % 5})
    model, stored = Regressor("rbf", gamma=0.2), X.astype({"a": "category", "b": str})
    found = model.fit(stored, Y).predict(stored)
    assert model.column_types_ == {"a": "category", "b": "number"}
    indicators = pd.get_dummies(X, columns=["a"]).to_numpy(float)
    assert_allclose(found, model.fit(indicators, Y).predict(indicators), atol=1e-6)
    model.set_params(column_types={"a": "number"})
    assert_allclose(model.fit(stored, Y).predict(stored), model.fit(X, Y).predict(X))


def test_a_fixed_kernel_sees_indicators_and_medians():
    def by_hand(frame):
        towns = pd.get_dummies(frame["town"], dummy_na=True)
        size = frame["size"].fillna(FRAME["size"].median())
        return np.column_stack([towns, size, frame["size"].isna()]).astype(float)

    settings, used = {"gamma": "scale", "stopping": None, "max_iter": 99}, ["town", "size"]
    expected = Regressor(**settings).fit(by_hand(FRAME), Y).predict(by_hand(NEW))
    found = Regressor(**settings).fit(FRAME[used], Y).predict(NEW[used])
    assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_many_levels_are_learned_and_an_id_is_not(kind):
    rng = np.random.default_rng(0)
    level, effects = rng.integers(300, size=5000), rng.standard_normal(300)
    X = pd.DataFrame({"level": level, "id": np.arange(5000)}).map("n{}".format)
    y = effects[level] + 0.5 * rng.standard_normal(5000)
    y = y if kind is Regressor else y > 0
    model = kind(random_state=0).fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > (0.74 if kind is Regressor else 0.81)
    assert model.feature_importances_[1] < 0.01


@pytest.mark.parametrize("seed", [0, 2, 5])
def test_a_lone_category_whose_rows_recur_is_not_learned_backwards(seed):
    rng = np.random.default_rng(seed)
    level, chances = rng.integers(100, size=6000), rng.random(100)
    X = pd.DataFrame({"level": level}).map("n{}".format)
    model = Classifier().fit(X, rng.random(6000) < chances[level])
    assert np.abs(model.predict_proba(X)[:, 1] - chances[level]).mean() < 0.06


@pytest.mark.parametrize("kernel", ["auto", "linear", "sobolev1"])
def test_gaps_mean_the_same_in_dense_and_sparse_arrays(kernel):
    X, y = table(150)
    X[::5, 0], X[:, 2] = np.nan, np.nan
    dense = Regressor(kernel).fit(X, y).predict(X)
    assert_allclose(Regressor(kernel).fit(sparse.csr_array(X), y).predict(X), dense, atol=1e-5)
    assert np.corrcoef(dense, y)[0, 1] > 0.1


def test_a_gap_that_training_did_not_have_counts_as_the_median():
    X, y = table(101)
    model = Regressor().fit(X, y)
    assert_allclose(*model.predict([[np.nan, 1, 1], [np.median(X[:, 0]), 1, 1]]))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_what_cannot_be_used_is_named():
    with pytest.raises(ValueError, match=r"Column 'size'.*held numbers.*'large'"):
        MODEL.predict(NEW.assign(size="large"))
    with pytest.raises(ValueError, match=r"Column 'town'.*levels in fit were text"):
        MODEL.predict(np.zeros((1, 4)))
    with pytest.raises(ValueError, match=r"lacks these columns.*'town'"):
        MODEL.predict(NEW.drop(columns="town"))
    with pytest.raises(ValueError, match="NaN"):
        Regressor(rbf_kernel).fit(FRAME[["size"]], Y)


def test_a_failed_refit_leaves_the_model_as_it_was():
    model = pickle.loads(pickle.dumps(MODEL)).set_params(budget=1e-6)
    with pytest.raises(ValueError, match="too small"):
        model.fit(FRAME.assign(town="Ware").rename(columns=str.upper), Y)
    assert_array_equal(model.predict(NEW), MODEL.predict(NEW))


@pytest.mark.parametrize("levels", [[True, False], [0.1, 0.2], [7, 10**12]])
def test_numeric_levels_are_known_again_in_another_type(levels):
    X = pd.DataFrame({0: pd.Categorical(levels * 100), 1: Y})
    model = Regressor(gamma="adaptive").fit(X, Y + 5 * (np.arange(200) % 2))
    kind = np.float32 if levels[0] == 0.1 else float
    for other in X.astype({0: kind}), X.to_numpy(float):
        assert_allclose(model.predict(other), model.predict(X))


def test_intervals_lists_and_durations_are_read():
    X = pd.DataFrame(
        {
            "band": pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 2)] * 50),
            "tags": [["a"], ["a"], ["b"], None] * 25,
            "wait": pd.to_timedelta(np.arange(100) % 7, "h"),
        }
    )
    y = np.arange(100) % 4 + np.arange(100) % 7
    model = Regressor(column_types={"tags": "category"})
    assert model.fit(X, y).score(X, y) > 0.99
    with pytest.raises(ValueError, match=r"Column 'tags'.*hold a list"):
        Regressor().fit(X, y)
    with pytest.raises(ValueError, match="Complex data"):
        model.fit(X.assign(wait=1j), y)


def test_gaps_are_informative_among_many_columns():
    X = np.zeros((200, 300))
    X[:, :3] = table(200)[0]
    X[::3, 0] = np.nan
    y = 1.0 * np.isnan(X[:, 0])
    assert Regressor().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9
