"""Constructed features and n-grams: what they find, and that they leak nothing."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, r2_score

from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget._blend.construction.crosses import CrossedRows
from sklearn_budget._blend.construction.names import leading_features
from sklearn_budget._blend.data import read_training
from sklearn_budget._blend.families import FAMILIES
from sklearn_budget._blend.fitted.model import FoldModel
from sklearn_budget._blend.goal import Goal
from sklearn_budget._blend.job import FoldJob, FoldTask
from sklearn_budget._engine.budget import Clock
from sklearn_budget._table.constructed import column_hashes
from sklearn_budget._table.key_index import KeyIndex
from sklearn_budget._table.ngrams import TermWeigher, learn_terms

pytestmark = pytest.mark.usefixtures("on_threads")

N, RNG = 3000, np.random.default_rng(0)
X = pd.DataFrame(RNG.lognormal(5, 1, size=(N, 6)), columns=list("abcdef"))
X["cost"] = X["a"] + RNG.normal(size=N)
X["shop"], X["item"] = (mark + RNG.integers(15, size=N).astype(str) for mark in "SI")
X["size"] = X["shop"].map(dict(zip(X["shop"].unique(), RNG.normal(0, 30, 15), strict=True)))
X["size"] += (OWN_SIZE := RNG.normal(size=N))
X["sent"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(2000, size=N), "D")
X["came"] = X["sent"] + pd.to_timedelta(DAYS := RNG.integers(10, size=N), "D")
CROSS = RNG.normal(size=225)[(X["shop"] + X["item"]).factorize()[0]]


def held_out(family, X, y, groups=None, **settings):
    """R² on the last third of a first candidate that has no clock, and its leading features."""
    data = read_training(BudgetRegressor(), X, y, None, None, Clock(math.inf))
    own, (train, test) = FAMILIES[family](data.objective), np.split(np.arange(N), [2 * N // 3])
    given = {"layout": data.layout, "goal": Goal(data.objective), "families": {family: own}}
    given |= {"weights": None, "groups": groups, "runs_forward": False, "seed": 0}
    params = {f"{family}__{name}": v for name, v in (own.portfolio[0] | settings).items()}
    task = FoldTask(
        params=params | {"family": family},
        home=None,
        train=train,
        test=test,
        split=0,
        seconds=math.inf,
        rounds=0,
        times_prediction=False,
    )
    result = FoldJob(data.matrix, data.y, most_numbers=100, **given).run(task)
    model = FoldModel.loads(result.model())
    assert_allclose(
        model.predict(data.matrix[-1:], data.layout), result.outcome.predictions[-1:], 1e-5
    )
    named = leading_features([(1, model)], data.layout, list(X))
    return r2_score(data.y[test], result.outcome.predictions), named


@pytest.mark.parametrize(
    ("y", "texts"),
    [
        (X["cost"] - X["a"], ["'a' - 'cost'", "'cost' - 'a'"]),
        (DAYS, ["'came' - 'sent'"]),
        (CROSS, ["the mean target of rows that agree in 'shop' and 'item'"]),
        (OWN_SIZE, ["'size' less its mean within 'shop'"]),
    ],
    ids=["difference", "dates", "cross", "group mean"],
)
def test_a_feature_that_decides_y_is_found_and_named(y, texts):
    score, named = held_out("constructed", X, y)
    assert score > 0.85
    assert set(named[:2]) & set(texts)


@pytest.mark.parametrize("family", ["constructed", "network"])
def test_with_a_shuffled_y_the_held_out_score_is_a_constants(family):
    y = np.random.default_rng(1).permutation(CROSS)
    assert abs(held_out(family, X, y)[0]) < 0.02


@pytest.mark.parametrize("units", [None, np.arange(200) // 4], ids=["rows", "groups"])
def test_no_feature_of_a_cross_knows_the_y_of_its_own_unit(units):
    rng = np.random.default_rng(0)
    columns, Y = rng.integers(5, size=(2, 200)).astype(float), rng.normal(size=(1, 200))
    own = np.arange(200) if units is None else units
    hashes = dict(enumerate(column_hashes(columns, [0, 1])))

    def features(Y):
        return CrossedRows(hashes, Y, np.ones(200), own % 6, units).statistics([0, 1])[0]

    means, counts = features(Y)
    assert_allclose(features(Y + 100 * (own == 0))[0, own == 0], means[own == 0], atol=1e-6)
    agree = (columns[:, :, None] == columns[:, None]).all(axis=0)
    assert_array_equal(counts, (agree & (own[:, None] != own)).sum(axis=1))
    apart = agree & (own[:, None] % 6 != own % 6) & (own % 6 < 5)  # the sixth fold is to stop on
    assert_allclose(means, apart @ Y[0] / (apart.sum(axis=1) + 10), atol=1e-6)


def test_the_report_names_a_feature_in_the_users_columns():
    model = BudgetRegressor(models=["constructed"], cv=2, random_state=0)
    model.fit(X.loc[:290, ["a", "b", "cost"]], (X["cost"] - X["a"])[:291] > 0)
    assert "'cost'" in model.report().split("features that mattered most:\n")[1].splitlines()[0]


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
@pytest.mark.parametrize("n_keys", [0, 1, 5000])
@pytest.mark.parametrize("n_wanted", [10, 5000])
def test_a_key_is_found_at_its_place_and_any_other_after_the_last(dtype, n_keys, n_wanted):
    rng, most = np.random.default_rng(0), np.iinfo(dtype).max
    keys = np.unique(rng.integers(most, size=n_keys, dtype=dtype))
    others = np.append(rng.integers(most, size=n_wanted, dtype=dtype), np.array([0, most], dtype))
    wanted = np.append(keys[:n_wanted], others)
    place_of = {key: place for place, key in enumerate(keys.tolist())}
    expected = [place_of.get(key, len(keys)) for key in wanted.tolist()]
    assert_array_equal(KeyIndex(keys).places(wanted), expected)


def grams(text):
    spaced = f" {' '.join(text.lower().split())} "
    return [spaced[k : k + n] for n in range(2, 6) for k in range(len(spaced) - n + 1)]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("words", {"ngram_range": (1, 2), "token_pattern": r"[^\W_]+|\S"}),
        ("characters", {"analyzer": grams}),
    ],
)
def test_the_ngrams_have_scikit_learns_tf_idf(kind, settings):
    rng, words = np.random.default_rng(0), ["Not", "good", "très", "bad,", "!", "x9", "東京", "\n"]
    documents = [" ".join(rng.choice(words, rng.integers(9))) for _ in range(5000)]
    terms, found = learn_terms(kind, documents)
    expected = TfidfVectorizer(min_df=2, sublinear_tf=True, **settings).fit_transform(documents)
    assert Counter(found.getnnz(axis=0)) == Counter(expected.getnnz(axis=0))
    assert_allclose(*((X[:50] @ X[-50:].T).toarray() for X in (found, expected)), atol=2e-3)
    slopes = rng.normal(size=(found.shape[1], 2))
    assert_allclose(TermWeigher(terms).products(documents[-3:], slopes), found[-3:] @ slopes)


def test_pairs_of_words_beat_words_alone():
    rng, filler = np.random.default_rng(0), [f"w{k}" for k in range(30)]
    is_good, is_negated = rng.random((2, 600)) < 0.5
    phrases = np.where(is_negated, "not ", "very ") + np.where(is_good, "good", "bad")
    texts = pd.DataFrame({"review": [f"{' '.join(rng.choice(filler, 3))} {p}" for p in phrases]})
    y, words = is_good ^ is_negated, TfidfVectorizer().fit_transform(texts["review"])
    model = BudgetClassifier(models=["n-grams"], cv=2, random_state=0).fit(texts[:290], y[:290])
    peer = LogisticRegression().fit(words[:290], y[:290]).predict_proba(words[290:])
    assert log_loss(y[290:], model.predict_proba(texts[290:])) < 0.3 * log_loss(y[290:], peer)
    assert_allclose(model.predict_proba(pd.DataFrame({"review": [None, "?"]})).sum(axis=1), 1)


def test_built_in_names_mix_with_the_users_own_estimators():
    rows = np.random.default_rng(0).normal(size=(280, 8))
    y, models = rows.sum(axis=1) + 3 * (rows[:, 0] * rows[:, 1] > 0), ["forest"]
    models.append({"line": (LinearRegression(), {})})
    model = BudgetRegressor(models=models, cv=2, random_state=0).fit(rows, y)
    assert set(model.leaderboard_["family"][: len(model.weights_)]) == {"forest", "line"}
    assert model.best_estimator_.fit(rows, y).score(rows, y) > 0.8
    with pytest.raises(ValueError, match="two families named 'forest'"):
        model.set_params(models=["auto", {"forest": (LinearRegression(), {})}]).fit(rows, y)


def test_text_without_spaces_is_learned_and_a_very_long_one_is_read():
    rng, signs = np.random.default_rng(0), [chr(0x4E00 + k) for k in range(40)]
    y = np.arange(280) % 2
    texts = ["".join(rng.choice(signs, 12)) + ("很好" if label else "不好") for label in y]
    frame = pd.DataFrame({"review": texts, "note": ["in may or so"] * 279 + ["in may " * 100_000]})
    model = BudgetClassifier(models=["n-grams"], cv=2, random_state=0).fit(frame[80:], y[80:])
    assert model.column_types_["review"] == "text"
    assert model.score(frame[:80], y[:80]) == 1


def test_a_table_in_which_nothing_varies_has_a_report():
    frame, y = pd.DataFrame({"a": np.ones(120), "b": np.nan}), np.arange(120.0) % 7
    model = BudgetRegressor(models=["constructed"], cv=2, random_state=0).fit(frame, y)
    assert "mattered most" not in model.report()
