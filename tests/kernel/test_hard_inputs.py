"""Data as users really have it gives the same result as clean data."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman1

from sklearn_budget import EarlyStoppedKernelBoost as Regressor
from sklearn_budget import EarlyStoppedKernelBoostClassifier as Classifier
from tests.kernel.reference import labels, table

X, y = table(100)
NEW, TRUTH = table(300, noise=0, seed=1)
CLEAN = Regressor(random_state=0).fit(X, y)


def outputs(model, rows):
    return model.predict_proba(rows) if isinstance(model, Classifier) else model.predict(rows)


@pytest.mark.parametrize("change", ["target", "column", "single precision", "timestamp"])
def test_values_far_from_zero_do_no_harm(change):
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((2000, 5))
    y = Z.sum(axis=1) + 0.1 * rng.standard_normal(2000) + 1000 * (change == "target")
    Z[:, 0] = {"column": Z[:, 0] + 1000, "timestamp": 1.7e12 + 1e9 * Z[:, 0]}.get(change, Z[:, 0])
    Z = (Z + 1e4).astype(np.float32) if change == "single precision" else Z
    assert Regressor().fit(Z[:1000], y[:1000]).score(Z[1000:], y[1000:]) > 0.995


@settings(max_examples=8)
@given(st.floats(-30, 30), st.floats(-1e3, 1e3), st.sampled_from(["squared_error", "huber"]))
def test_the_units_of_y_carry_over_to_the_predictions_and_leave_the_stop(power, shift, loss):
    plain = Regressor(loss=loss).fit(X, y)
    model = Regressor(loss=loss).fit(X, -(10**power) * (y + shift))
    assert model.n_iter_ == pytest.approx(plain.n_iter_, rel=1e-5)
    assert model.noise_std_ / 10**power == pytest.approx(plain.noise_std_, rel=1e-4)
    assert_allclose(model.predict(NEW) / -(10**power) - shift, plain.predict(NEW), atol=1e-4)


@settings(max_examples=8)
@given(st.integers(0, 100), st.sampled_from([Regressor, Classifier]))
def test_integer_weights_equal_repeated_rows_in_any_order(seed, kind):
    rng, target = np.random.default_rng(seed), y if kind is Regressor else labels(y, 3)
    counts = rng.integers(4, size=100)
    rows = rng.permutation(np.repeat(np.arange(100), counts))
    weighted, repeated = kind().fit(X, target, counts), kind().fit(X[rows], target[rows])
    assert_allclose(outputs(weighted, NEW), outputs(repeated, NEW), atol=1e-7)


@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_copies_of_rows_do_not_make_noise_look_like_signal(kind):
    target = y if kind is Regressor else y > 0
    once, thrice = kind().fit(X, target), kind().fit(np.tile(X, (3, 1)), np.tile(target, 3))
    assert_allclose(outputs(thrice, NEW), outputs(once, NEW), atol=1e-7)


@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_rows_of_few_levels_are_separate_observations(kind):
    rng = np.random.default_rng(0)
    cells, chances = rng.integers(3, size=(5000, 2)), rng.random((3, 3))
    model = kind().fit(cells, 1 * (rng.random(5000) < chances[tuple(cells.T)]))
    fitted = outputs(model, np.argwhere(chances)).reshape(9, -1)[:, -1]
    assert_allclose(fitted, chances.ravel(), atol=0.07)


def strided(A):
    return np.repeat(A, 2, axis=0)[::2]


def read_only(A):
    A = A.copy()
    A.flags.writeable = False
    return A


def with_idle_columns(A):
    return np.column_stack([A, np.zeros(len(A)), np.full(len(A), 1e9)])


@pytest.mark.parametrize(
    "form", [np.asfortranarray, strided, read_only, pd.DataFrame, pl.DataFrame, with_idle_columns]
)
def test_the_form_of_x_does_not_matter(form):
    rows, target = form(X), y.copy()
    assert_allclose(Regressor().fit(rows, target).predict(form(NEW)), CLEAN.predict(NEW), atol=1e-6)
    assert_array_equal(rows, form(X))
    assert_array_equal(target, y)


@pytest.mark.parametrize("n", [300, 3000])
def test_a_few_wild_rows_do_not_spoil_the_rest(n):
    X, y = table(n)
    X[:3] = [[1e9, 0, 0], [0, -9999, 0], [1e30, 1e30, 1e30]]
    assert Regressor(random_state=0).fit(X, y).score(NEW, TRUTH) > 0.95


def test_a_long_fit_does_not_swing_wildly_near_rows_that_lie_apart():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((12_000, 1)) + 0.03 * rng.standard_normal((12_000, 4))
    y = np.sin(3 * X[:, 0]) + np.abs(X[:, 1]) + rng.normal(0, 0.02, 12_000)
    X[::200, 2:] = rng.normal(0, 2, (60, 2))  # mistyped
    model = Regressor(gamma=0.1, random_state=0).fit(X[:6000], y[:6000])
    assert model.score(X[6000:], y[6000:]) > 0.9
    assert model.set_params(stopping="gcv").fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) < 0


@pytest.mark.parametrize("n", [300, 6000])
def test_a_class_of_five_rows_is_learned(n):
    X, y = table(n)
    classes = np.where(y > 0, "high", "low").astype(object)
    X[:5], classes[:5] = 6 + X[:5] / 10, "rare"
    model = Classifier(random_state=0).fit(X, classes)
    assert model.predict([[6, 6, 6]]).tolist() == ["rare"]
    assert model.score(NEW, np.where(TRUTH > 0, "high", "low")) > 0.93


def test_a_class_with_no_weight_is_never_predicted():
    classes = labels(y, 3)
    model = Classifier(class_weight={1: 0}).fit(X, classes)
    kept = Classifier().fit(X[classes != 1], classes[classes != 1])
    assert_allclose(model.predict_proba(NEW), np.insert(kept.predict_proba(NEW), 1, 0, axis=1))


@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_one_row_gives_its_own_value(loss):
    assert Regressor(loss=loss).fit(X[:1], [4.0]).predict(NEW[:2]).tolist() == [4, 4]


def test_more_columns_than_rows_are_no_trouble():
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal((160, 2))
    wide = hidden @ rng.standard_normal((2, 1500)) + rng.standard_normal((160, 1500))
    assert Regressor().fit(wide[:80], hidden[:80, 0]).score(wide[80:], hidden[80:, 0]) > 0.9


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"kernel": "sigmoid"}, "kernel"),
        ({"budget": 0}, "budget"),
        ({"gamma": 0}, "gamma"),
        ({"gamma": "median"}, "gamma"),
        ({"degree": 1.5}, "degree"),
        ({"coef0": -1}, "coef0"),
        ({"nu": 0}, "nu"),
        ({"loss": "hinge"}, "loss"),
        ({"stopping": "never"}, "stopping"),
        ({"stopping": None}, "max_iter must be set"),
        ({"stopping": "gcv", "cv": 3}, "would ignore cv"),
        ({"noise_std": -1}, "noise_std"),
        ({"noise_std": [1, 2, 3]}, "noise_std"),
        ({"n_components": 0}, "n_components"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": 1e3}, "would diverge"),
        ({"max_iter": 0}, "max_iter"),
        ({"cv": []}, "no splits"),
    ],
)
@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_a_bad_parameter_is_named(kind, parameters, cause):
    with pytest.raises(ValueError, match=cause):
        kind(**parameters).fit(X, labels(y, 2))


@pytest.mark.parametrize(
    ("size", "rule"), [(30, "auto"), (1e9, "auto"), (1e3, "gcv"), (1e3, "critical_radius")]
)
def test_huber_learns_as_much_however_far_the_outliers_lie(size, rule):
    rows, clean = table(300)
    wild = clean + size * (np.arange(300) % 30 == 0)
    model = Regressor(loss="huber", stopping=rule)
    errors = [np.mean((model.fit(rows, t).predict(NEW) - TRUTH) ** 2) for t in (clean, wild)]
    assert errors[1] < 3 * errors[0] < 0.2 * TRUTH.var()


def test_long_sparse_indices_give_the_same_model():
    short = sparse.random_array((60, 300), density=0.1, format="csr", rng=0)
    long = short.copy()
    long.indices, long.indptr = short.indices.astype(np.int64), short.indptr.astype(np.int64)
    fits = [Regressor("laplacian").fit(rows, y[:60]).predict(rows) for rows in (short, long)]
    assert_allclose(*fits)


@pytest.mark.parametrize("trip", [np.float32, lambda A: A.round(4)])
@pytest.mark.parametrize("model", [Regressor(), Regressor(gamma="scale")], ids=repr)
def test_a_near_copy_does_not_vouch_for_its_original(model, trip):
    X, y = make_friedman1(900, noise=3, random_state=0)
    expected = model.fit(X[:400], y[:400]).score(X[400:], y[400:])
    model.fit(np.vstack([X[:400], trip(X[:20])]), np.append(y[:400], trip(y[:20])))
    assert model.n_samples_fit_ == 400
    assert model.score(X[400:], y[400:]) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("shift", [3, 300, 1e5])
@pytest.mark.parametrize("kernel", ["linear", "precomputed", lambda A, B: A @ B.T])
def test_a_linear_kernel_of_columns_far_from_zero_fits_as_when_centred(kernel, shift):
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((300, 5))
    y, scores = Z.sum(axis=1) + rng.standard_normal(300), []
    for rows in Z, Z + shift:
        rows = rows @ rows[:150].T if kernel == "precomputed" else rows
        scores.append(
            Regressor(kernel, gamma=1).fit(rows[:150], y[:150]).score(rows[150:], y[150:])
        )
    assert scores[1] == pytest.approx(scores[0], abs=1e-3)
    assert scores[0] > 0.75


def test_a_given_kernel_that_rounding_has_emptied_is_refused():
    rows = np.random.default_rng(0).standard_normal((300, 5))
    far = rows + np.array([1e7, 0, 0, 0, 0])
    with pytest.raises(ValueError, match="lost in rounding"):
        Regressor("precomputed").fit(far @ far.T, rows.sum(axis=1))


@pytest.mark.parametrize("further", ["row", "id"])
def test_copies_that_a_row_number_or_an_id_tells_apart_are_copies(further):
    rng, rows = np.random.default_rng(0), np.tile(np.arange(len(y)), 5)
    frame, new = (pd.DataFrame(part).add_prefix("x") for part in (X, NEW))
    marks = np.arange(len(rows) + len(NEW))
    marks = marks if further == "row" else np.array([f"k{k}" for k in rng.permutation(marks)])
    noisy = y + rng.normal(0, y.std(), len(y)) > 0
    once = Classifier().fit(frame, noisy).predict_proba(new)
    repeated = Classifier().fit(frame.iloc[rows].assign(mark=marks[: len(rows)]), noisy[rows])
    assert_allclose(repeated.predict_proba(new.assign(mark=marks[len(rows) :])), once, atol=0.05)


def test_one_column_far_out_of_range_leaves_the_effects_of_the_others():
    model = Regressor().fit(np.column_stack([X, np.arange(len(y)) < 3]), y)
    far, seen = (np.column_stack([NEW, np.full(len(NEW), flag)]) for flag in (50, 1))
    assert_allclose(model.predict(far), model.predict(seen), atol=0.2)
    assert model.score(far, TRUTH) > 0.8


def test_a_smooth_effect_goes_on_past_the_range():
    rows = np.random.default_rng(0).uniform(0, 10, (300, 2))
    model = Regressor().fit(rows, rows @ [3, 1] + np.random.default_rng(1).normal(0, 0.3, 300))
    assert model.predict([[13, 5]]) == pytest.approx(44, abs=1.5)


@pytest.mark.parametrize("rows", [[17], [17, 60]])
def test_a_wild_target_is_named_and_left_out_unless_the_loss_resists_it(rows):
    wild = y.copy()
    wild[rows] = 1e4
    with pytest.warns(UserWarning, match="y is 10000 in row 17 .*left out"):
        assert Regressor().fit(X, wild).score(NEW, TRUTH) > 0.9
    with warnings.catch_warnings(action="error"):
        assert Regressor(loss="huber").fit(X, wild).score(NEW, TRUTH) > 0.9
        Regressor(gamma=1).fit(X, wild, sample_weight=wild < 1e4)
        Regressor(gamma=1).fit(X, np.exp(2 * y))


def test_balancing_a_class_of_three_rows_is_not_silent():
    with pytest.warns(UserWarning, match="class 'rare', which has only 3 rows, 50% of the weight"):
        Classifier(class_weight="balanced").fit(X, np.where(np.arange(100) < 3, "rare", "usual"))
    with warnings.catch_warnings(action="error"):
        Classifier(gamma=1, class_weight="balanced").fit(X, y > np.sort(y)[-15])
