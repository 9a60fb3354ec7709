"""Shapes of table that leave a general search no time."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import root_mean_squared_error

from benchmarks import starving
from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget._blend.data import read_training
from sklearn_budget._blend.distinct import distinct_rows
from sklearn_budget._blend.families import one_pass
from sklearn_budget._engine.budget import Clock
from sklearn_budget._table.encodings import learn_table, learn_view, make_table
from sklearn_budget._table.schema import MatrixLayout
from sklearn_budget.plot import LeaderboardDisplay


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    ("shape", "least"), [("sparse", 0.74), ("classes", 0.95), ("documents", 0.9)]
)
def test_each_shape_gets_an_accurate_model(shape, least):
    make, budget, _ = starving.SHAPES[shape]
    X, y = make(np.random.default_rng(1))
    n_rows = len(y) * 5 // 6
    model = BudgetClassifier(budget, random_state=0).fit(X[:n_rows], y[:n_rows])
    assert model.score(X[n_rows:], y[n_rows:]) > least


@pytest.mark.slow
def test_a_race_learns_every_level_and_its_curves_can_be_drawn():
    X, y = starving.levels(np.random.default_rng(1))
    model = BudgetRegressor(12, random_state=0).fit(X[:210_000], y[:210_000])
    # With nine levels in ten learned perfectly, it would be 0.7. A constant has 2.2.
    assert root_mean_squared_error(y[210_000:], model.predict(X[210_000:])) < 0.7
    ax, history = LeaderboardDisplay.from_estimator(model, curves=True).ax_, model.history_
    (line,) = (line for line in ax.lines if line.get_label() == "one pass")
    own = (history["family"] == "one pass") & (history["split"] == 0)
    assert line.get_xdata().tolist() == history["n_samples"][own].tolist()
    assert line.get_xdata()[-1] > 170_000
    assert line.get_ydata().tolist() == history["loss"][own].tolist()


def test_every_level_has_a_target_encoding_however_many_there_are():
    codes = np.arange(60_000) % 6000
    X, Y, layout = codes[:, None] * 1.0, (codes % 2 - 0.5)[:, None], MatrixLayout({0: 6001})
    table = make_table(learn_table(X, layout, Y, 1), X, layout)
    _, rows = learn_view("target", table, Y, np.ones(len(Y)), np.arange(len(Y)))
    assert np.array_equal(np.sign(rows[:, 1]), np.sign(Y[:, 0]))


def test_the_discriminant_is_scikit_learns():
    rng = np.random.default_rng(0)
    y = rng.integers(40, size=8000)
    X = (rng.normal(size=(40, 5))[y] + rng.normal(size=(8000, 5))) @ rng.normal(size=(5, 5)) / 3
    X += rng.normal(size=X.shape) / 2
    model = BudgetClassifier(models=["discriminant"], ensemble=False, cv=2, random_state=0)
    expected = LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)
    assert model.fit(X, y).predict_proba(X) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("times", [1, 3])
def test_common_phrases_are_no_copies_unless_the_whole_table_is_repeated(times):
    rng = np.random.default_rng(0)
    words = rng.zipf(1.3, size=(210_000, 2)) % 50_000
    X = pd.DataFrame(np.tile(words, (times, 1)), columns=["a", "b"]).astype("category")
    y = np.tile(words.sum(axis=1) % 2, times)
    given = read_training(BudgetClassifier(), X, y, None, None, Clock(100))
    distinct = distinct_rows(given, [], merges=True)
    assert len(distinct.data.y) == 210_000 if times == 1 else len(distinct.data.y) <= 210_000


def test_copies_are_found_among_rows_that_also_recur_by_nature():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.zipf(1.4, size=(150_000, 4)) % 50_000, columns=list("abcd"))
    rows = np.repeat(np.arange(150_000), rng.integers(1, 4, size=150_000))
    y = rng.integers(2, size=150_000)[rows]
    given = read_training(
        BudgetClassifier(), X.iloc[rows].astype("category"), y, None, None, Clock(99)
    )
    assert len(distinct_rows(given, [], merges=True).data.y) < 0.62 * len(rows)


def test_a_pass_that_had_no_time_for_its_trees_asks_for_more(monkeypatch):
    X, y = starving.levels(np.random.default_rng(1))
    monkeypatch.setattr(one_pass, "_LEAST_TREE_SECONDS", np.inf)
    with parallel_config(backend="threading"):
        model = BudgetRegressor(models=["one pass"], cv=2).fit(X[:500], y[:500])
    assert "still improving when their time was up" in model.report()
