"""A fitted blend is plain arrays, predicts quickly, explains itself, and can be fitted again."""

import itertools
import math
import pickle
import pickletools
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsRegressor

from sklearn_budget import BudgetClassifier, BudgetRegressor, EarlyStoppedKernelBoost
from sklearn_budget._blend import predicting
from sklearn_budget._blend.data import read_rows
from sklearn_budget._blend.fitted.model import unpacked
from sklearn_budget._blend.fitted.predictor import Predictor
from sklearn_budget._blend.trimming import model_counts, worthwhile_members
from sklearn_budget._common.greedy import greedy_counts
from sklearn_budget._table.basis import LinearFunction, in_basis, learn_basis
from sklearn_budget._table.tfidf import tf_idf, vocabulary_of
from sklearn_budget.losses import Quantile
from sklearn_budget.plot import ExplanationDisplay, ImportanceDisplay

pytestmark = pytest.mark.usefixtures("on_threads")

FIXTURES = Path(__file__).parents[1] / "fixtures"
FAMILIES = [
    "boosting",
    "kernel",
    "linear",
    "forest",
    "one pass",
    "constructed",
    "network",
    "n-grams",
]
LINE = {"models": {"line": (LinearRegression(), {})}, "cv": 2, "random_state": 0}


def sales(n, seed=0):
    rng = np.random.default_rng(seed)
    words = np.array(["red", "old", "big", "new", "barn", "flat", "loft", "view", "quiet", "near"])
    X = pd.DataFrame(
        {
            "area": np.where(rng.random(n) < 0.1, np.nan, rng.uniform(20, 200, n)),
            "town": rng.choice(["Ely", "Rye", "Wem", None], n),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "note": [" ".join(rng.choice(words, 5)) for _ in range(n)],
            "same": 1,
            "noise": rng.normal(size=n),
        }
    )
    y = X["area"].fillna(100) / 30 * np.where(X["town"] == "Rye", 2, 1)
    return X, y + X["note"].str.contains("view") + rng.normal(0, 0.3, n)


(X, Y), (NEW, NEW_Y) = sales(280), sales(300, 1)


@pytest.fixture(scope="module", params=FAMILIES)
def model(request):
    return BudgetRegressor(models=[request.param], cv=2, random_state=0).fit(X, Y)


def modules_named(stored):
    """In a blend's pickle, and in those of its models."""
    model, names = pickle.loads(stored), set()
    inner = [*model._stored_models, *(model._later["models"] if model._later else [])]
    for part in stored, *(unpacked(each) for own in inner for each in own):
        names |= {v.partition(".")[0] for _, v, _ in pickletools.genops(part) if isinstance(v, str)}
    return names & {"sklearn", "lightgbm", "pandas"}


def test_a_pickle_names_no_class_of_another_library(model):
    assert not modules_named(pickle.dumps(model))
    assert not modules_named(pickle.dumps(model.best_estimator_))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("budget_*.pkl")), ids=lambda path: path.stem)
def test_a_blend_of_an_earlier_release_is_converted(path):
    pytest.importorskip("scipy", minversion="1.17")  # an earlier one cannot use the stored splines
    assert not modules_named(pickle.dumps(pickle.loads(path.read_bytes())))


@pytest.mark.processes
def test_a_new_process_predicts_without_lightgbm_or_a_compiler(tmp_path):
    model = BudgetRegressor(models=["boosting"], cv=2, random_state=0).fit(X, Y)
    (tmp_path / "stored").write_bytes(pickle.dumps((model, NEW[:3])))
    code = (
        "import pickle, sys; sys.modules.update(lightgbm=None, numba=None)\n"
        "model, rows = pickle.load(open(sys.argv[1], 'rb')); print(*model.predict(rows))"
    )
    found = subprocess.check_output([sys.executable, "-c", code, tmp_path / "stored"], text=True)
    assert_allclose(np.array(found.split(), float), model.predict(NEW[:3]))


def test_a_row_gets_the_same_prediction_alone_in_parts_and_from_threads(model, monkeypatch):
    expected, fresh = model.predict(NEW), pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda k: fresh.predict(NEW[k : k + 1])[0], range(24)))
    assert_allclose(alone, expected[:24], atol=1e-4)  # a kernel may be in single precision
    monkeypatch.setattr(predicting, "_MOST_ROWS", 256)
    assert_allclose(model.predict(NEW), expected, atol=1e-4)
    as_polars = pytest.importorskip("polars").from_pandas(NEW)
    assert_allclose(model.predict(as_polars), expected, atol=1e-4)


def test_merged_boosters_predict_as_each_does_from_its_own_view():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"zip": rng.integers(100, 160, 1500), "x": rng.normal(size=1500)})
    frame["kind"] = rng.choice([*"abcdefgh", None], 1500)
    y = rng.normal(size=160)[frame["zip"]] + frame["x"] + (frame["kind"] == "a")
    fitted = BudgetClassifier(1.5, models=["boosting"], cv=2, random_state=0)
    fitted.fit(frame, np.digitize(y, [-1, 1]))
    frame.loc[::7, "x"], frame.loc[::5, "kind"], frame.loc[::9, "zip"] = np.nan, "new", 999
    frame["x"] *= 1.5
    models, (matrix, layout) = fitted._predictor().members, read_rows(fitted, frame)
    assert models[0][0].table["codes"]
    for own, found in zip(models, Predictor(models).means(matrix, layout), strict=True):
        assert_allclose(found, np.mean([each.predict(matrix, layout) for each in own], axis=0))


def test_memory_does_not_grow_with_the_rows_beyond_the_output():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(400_000, 10)).astype(np.float32)).assign(kind="a")
    model = BudgetRegressor(models=["linear"], cv=2).fit(rows[:200], rng.normal(size=200))
    peaks = []
    for n_rows in (90_000, 390_000):  # in parts of 30,000 and 32,500
        some = rows[:n_rows]
        tracemalloc.start()
        model.predict(some)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 1.5 * 8 * 300_000


@pytest.mark.parametrize("has_splines", [False, True])
def test_a_basis_gives_the_rows_that_scikit_learn_does(has_splines):
    rng = np.random.default_rng(0)
    numbers = np.column_stack([rng.normal(size=900), rng.poisson(4, 900), rng.random(900) < 0.5])
    codes = np.minimum(rng.zipf(1.1, (900, 2)) - 1, [600, 5])
    values = np.where(
        rng.random((900, 5)) < [0.1, 0, 0, 0.1, 0], np.nan, np.hstack([numbers, codes])
    )
    basis, rows = learn_basis(values, 2, has_splines=has_splines)
    rows = rows.toarray() if sparse.issparse(rows) else rows
    function = LinearFunction(basis, np.eye(rows.shape[1]))
    assert_allclose(function(values) if has_splines else in_basis(basis, values), rows, atol=1e-12)
    assert_allclose(np.vstack([*map(function, np.split(values, 300))]), rows, atol=1e-12)


def test_tf_idf_is_scikit_learns_to_the_last_digit():
    vectorizer = TfidfVectorizer(min_df=2, sublinear_tf=True, dtype=np.float32).fit(X["note"])
    texts = [*NEW["note"], "", "RED, red; Éclair x"]
    expected = vectorizer.transform(texts).toarray()
    assert_array_equal(tf_idf(vocabulary_of(vectorizer), texts).toarray(), expected)


def test_a_kernel_is_computed_in_single_precision_only_where_that_is_exact_enough():
    rows = np.random.default_rng(0).normal(size=(900, 3))
    noise = np.random.default_rng(1).normal(size=900)
    noisy, exact = (
        EarlyStoppedKernelBoost(n_components=300).fit(rows, np.sin(rows).sum(axis=1) + size * noise)
        for size in (0.5, 0)
    )
    assert (noisy._dtype, exact._dtype) == ("f4", "f8")
    assert_allclose(
        noisy.predict(rows), next(noisy.staged_predict(rows, [noisy.n_iter_])), atol=2e-3
    )


def test_weights_are_chosen_among_the_members_that_can_be_afforded():
    terms = np.array([[1.0, 0], [-1, 0], [-1, 0.5]])

    def error(mean):
        return np.square(mean).sum(axis=-1)

    assert greedy_counts(terms, error, 0)[0].tolist() == [1, 1, 0]
    counts, _ = greedy_counts(terms, error, 0, costs=np.array([0.5, 0.6, 0.4]))
    assert counts[1] == 0 < counts[2]


def test_by_default_what_adds_almost_nothing_for_most_of_the_time_is_left_out():
    shares, costs = {1: 0.9, 2: 0.1}, {1: 1.0, 2: 5.0}
    for gain, expected in (0.0005, {1: 1.0}), (0.002, shares):
        assert worthwhile_members(shares, costs, lambda s, g=gain: 1 - g * (2 in s)) == expected
    counts = model_counts(shares, costs, {1: 8, 2: 8}, 100, is_thrifty=True)
    assert counts[1] > 4 > counts[2]


class Sleepy(KNeighborsRegressor):
    def predict(self, X):
        time.sleep(2e-5 * len(X))
        return super().predict(X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Column 0 all but")
def test_predict_budget_leaves_out_a_better_model_that_is_too_slow_and_warns_if_all_are():
    rows = np.random.default_rng(0).uniform(-3, 3, (200, 1))
    y, models = np.sin(2 * rows[:, 0]), LINE["models"] | {"sleepy": (Sleepy(), {})}
    model = BudgetRegressor(**LINE | {"models": models})
    assert model.fit(rows, y).leaderboard_["family"][0] == "sleepy"
    assert model.set_params(predict_budget=1e-5).fit(rows, y).leaderboard_["family"][0] == "line"
    assert len(model.weights_) == 1
    with pytest.warns(UserWarning, match="predict_budget=1e-12 cannot be kept"):
        model.set_params(predict_budget=1e-12).fit(rows, y)
    with pytest.raises(ValueError, match="predict_budget"):
        model.set_params(predict_budget=0).fit(rows, y)


def exact_shapley(predict, row, background):
    """From the definition, on the frames themselves."""
    names = list(row.columns)

    def worth(own):
        return predict(background.assign(**{n: row[n].iloc[0] for n in own})).mean(axis=0)

    sets = [own for k in range(len(names) + 1) for own in itertools.combinations(names, k)]
    worths = {frozenset(own): worth(own) for own in sets}
    return np.array(
        [
            sum(
                (worths[own | {name}] - worths[own])
                / len(names)
                / math.comb(len(names) - 1, len(own))
                for own in worths
                if name not in own
            )
            for name in names
        ]
    )


def test_an_explanation_is_the_shapley_values_of_the_users_columns(model):
    row = NEW.dropna()[:1]
    found = model.explain(row, background=X[:20])
    assert found.feature_names == list(X.columns)
    assert_allclose(found["values"][0], exact_shapley(model.predict, row, X[:20]), atol=1e-4)


def test_values_sum_to_the_prediction_and_importances_find_the_columns(model):
    found = model.explain(NEW[:3][X.columns[::-1]])
    assert set(found) == {"values", "base_values", "feature_names"}
    assert_allclose(found["values"].sum(axis=1) + found.base_values, model.predict(NEW[:3]), 1e-4)
    assert found.base_values[0] == pytest.approx(Y.mean(), rel=0.05)
    shares = dict(zip(X, model.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1)
    assert min(shares["area"], shares["town"]) > 0.15 > shares["noise"] >= shares["same"] == 0


def test_sampled_values_of_many_columns_are_near_the_exact_ones():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(250, 8))).add_prefix("x")
    labels = np.digitize(
        rows["x0"] * rows["x1"] + rows["x2"] + rows["x3"] * rows["x4"] ** 2, [-1, 1]
    )
    model = BudgetClassifier(models=["forest"], cv=2, random_state=0).fit(rows, labels)
    found = model.explain(rows[:1], background=rows[100:164])
    exact = exact_shapley(model.predict_proba, rows[:1], rows[100:164])
    assert found["values"].shape == (1, 8, 3)
    assert np.abs(found["values"][0] - exact).max() < 0.05 * np.abs(exact).max()
    assert_allclose(found["values"].sum(axis=1) + found.base_values, model.predict_proba(rows[:1]))


@pytest.mark.filterwarnings("ignore:Column 0 all but")
def test_a_wide_sparse_row_is_explained():
    rows = sparse.random(200, 50_000, 2e-4, "csr", rng=0)
    rows = sparse.hstack([np.arange(200.0)[:, None] % 5, rows], "csr")
    model = BudgetRegressor(**LINE).fit(rows, 2 * rows[:, 0].toarray()[:, 0] - 1)
    found = model.explain(rows[4])
    assert found["values"][0, 0] == pytest.approx(4, abs=0.3)
    assert_allclose(found["values"].sum() + found.base_values, model.predict(rows[4]))
    assert model.feature_importances_.argmax() == 0


def test_an_old_blend_is_explained_against_a_background_that_is_given():
    old = pickle.loads((FIXTURES / "budget_regressor_v2.pkl").read_bytes())
    rows = pd.DataFrame({"x": [0.5, 1, 3], "kind": list("abc")})
    with pytest.raises(ValueError, match="Pass some of its training rows as background"):
        old.explain(rows)
    found = old.explain(rows, background=rows)
    assert_allclose(found["values"].sum(axis=1) + found.base_values, old.predict(rows))
    assert not hasattr(old, "best_estimator_")


def test_the_best_estimator_predicts_as_the_blend_and_is_fitted_again_with_no_clock(
    model, monkeypatch
):
    best = model.best_estimator_
    assert_array_equal(best.predict(NEW), model.predict(NEW))
    first = clone(best).fit(X, Y)
    clock, real = itertools.count(), time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: real() + 100 * next(clock))
    second = pickle.loads(pickle.dumps(clone(best).fit(X, Y)))
    monkeypatch.undo()
    later = NEW.assign(sold=NEW["sold"] + pd.Timedelta(500, "D"))
    assert_array_equal(first.predict(later), second.predict(later))
    assert first.score(later, NEW_Y) > model.score(later, NEW_Y) - 0.05


def test_a_fixed_blend_keeps_its_loss_threshold_and_constraints_on_new_rows():
    model = BudgetRegressor(loss=Quantile(0.9), monotonic_cst={"area": 1}, cv=2, random_state=0)
    fixed = clone(model.set_params(models=["forest"]).fit(X, Y).best_estimator_).fit(NEW, NEW_Y)
    assert np.mean(fixed.predict(X) > Y) == pytest.approx(0.9, abs=0.07)
    assert (fixed.predict(X.assign(area=X["area"] + 5)) >= fixed.predict(X)).all()

    labels = np.where(Y > 8, "dear", "cheap")
    model = BudgetClassifier(models=["linear"], cv=2, class_weight="balanced").fit(X, labels)
    fixed = clone(model.best_estimator_).fit(NEW, np.where(NEW_Y > 8, "dear", "cheap"))
    assert fixed.threshold_ == model.threshold_ < 0.2
    assert log_loss(labels, fixed.predict_proba(X)) < 0.2
    with pytest.raises(ValueError, match=r"for the classes \['cheap', 'dear'\]"):
        fixed.fit(NEW, NEW_Y > 8)


def test_a_notebook_shows_the_tables_with_the_users_text_escaped():
    hostile = "<script>$a$</script>"
    model = BudgetRegressor(models={hostile: (LinearRegression(), {})}, cv=2)
    assert "Leaderboard" not in model._repr_html_()
    model.fit(X[["area", "town"]].rename(columns={"town": hostile}), Y)
    for page in (model._repr_html_(), model._repr_mimebundle_()["text/html"]):
        tables = page[: page.index("<style")]
        assert tables.count("<td>&lt;script&gt;$a$&lt;/script&gt;</td>") == 2
        assert hostile not in page
    with config_context(display="text"):
        assert not hasattr(model, "_repr_html_")
        assert "text/html" not in model._repr_mimebundle_()


def test_the_displays_show_the_importances_and_a_rows_explanation():
    rows = X[["area", "town"]].rename(columns={"area": "$ a $^"})
    model = BudgetClassifier(models=["linear"], cv=2).fit(rows, Y > 5)
    ax = ImportanceDisplay.from_estimator(model).ax_
    assert_allclose(
        [bar.get_width() for bar in ax.patches], np.sort(model.feature_importances_)[::-1]
    )
    row = rows.dropna()[:1]
    ax = ExplanationDisplay.from_estimator(model, row).ax_
    ax.figure.canvas.draw()
    top = ax.patches[0]
    assert top.get_x() + top.get_width() == pytest.approx(model.predict_proba(row)[0, 1])
    assert f"town = {row['town'].iloc[0]}" in [label.get_text() for label in ax.get_yticklabels()]
    with pytest.raises(ValueError, match="one row"):
        ExplanationDisplay.from_estimator(model, rows)


@pytest.mark.parametrize("loss", ["poisson", "absolute_error"])
def test_a_fixed_blend_follows_a_y_that_has_grown_or_moved(loss):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(280, 3))
    y = 100 + 10 * rows[:, 0] + rng.normal(0, 2, 280)
    fixed = BudgetRegressor(models=["forest"], loss=loss, cv=2, random_state=0).fit(rows, y)
    usual = clone(fixed.best_estimator_).fit(rows, y).predict(rows)
    for factor, shift in (1.3, 0), (0.3, 0), (1, 50):
        moved = clone(fixed.best_estimator_).fit(rows, factor * y + shift).predict(rows)
        assert np.abs(moved - (factor * usual + shift)).mean() < 0.7 * factor


def test_a_change_to_the_best_estimator_is_kept_and_leaves_the_blend_alone():
    rows = np.arange(40.0)[:, None]
    model = BudgetRegressor(**LINE).fit(rows, rows[:, 0])
    model.best_estimator_.fit(rows, -rows[:, 0])
    assert_allclose(model.best_estimator_.predict(rows), -model.predict(rows), atol=1e-9)


def test_a_large_background_may_hold_the_row_and_five_columns_stay_exact():
    rows = np.random.default_rng(0).normal(size=(2100, 5))
    model = BudgetRegressor(models=["forest"], cv=2, random_state=0)
    model.fit(rows[:200], rows[:200].prod(axis=1))
    parts = [model.explain(rows[:1], part)["values"] for part in np.split(rows, 42)]
    assert_allclose(model.explain(rows[:1], rows)["values"], np.mean(parts, axis=0), atol=1e-9)


def test_one_stray_cell_at_the_end_of_a_long_batch_gets_only_a_warning():
    rows = np.arange(32_769.0)[:, None]
    model, frame = (
        BudgetRegressor(**LINE).fit(rows[:40], rows[:40, 0]),
        pd.DataFrame(rows, dtype=object),
    )
    frame.iloc[-1, 0] = "oops"
    with pytest.warns(UserWarning, match="In 1 rows it now holds text such as 'oops'"):
        assert_allclose(model.predict(frame)[1:-1], rows[1:-1, 0])


def test_a_zero_that_a_sparse_row_stores_is_like_any_other():
    rows = sparse.random(280, 30, 0.2, "csr", random_state=0)
    model = BudgetRegressor(models=["one pass"], cv=2, random_state=0)
    model.fit(rows, rows @ np.arange(30.0))
    (zeros := rows[:3].copy()).data[::2] = 0
    assert_allclose(model.predict(zeros), model.predict(zeros.toarray()))
