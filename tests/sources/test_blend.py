"""The blend of a source, on real workers."""

import itertools
import pickle
import threading
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import log_loss

from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget._blend.streaming import reading
from sklearn_budget.exceptions import BudgetTooSmallError, PartialReadWarning
from tests.search.processes import eventually
from tests.sources.tables import KINDS, clicks, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_samples")]

N_ROWS = 150_000
CLICKS, TEST = clicks(N_ROWS), clicks(20_000, seed=1)
SORTED = CLICKS.sort_values("clicked")
# The true chances have 0.36, and a model of the sample's 10,000 rows has 0.50.
GOOD_LOSS = 0.40


def classifier(**settings):
    """It has one candidate, so it ends long before its budget."""
    return BudgetClassifier(**{"budget": 60, "models": ["one pass"], "random_state": 0} | settings)


def loss(model):
    return log_loss(TEST["clicked"], model.predict_proba(TEST))


def n_seen(model):
    return model.leaderboard_["n_samples"].max()


@pytest.mark.parametrize(
    ("kind", "suffix"),
    [("polars", "parquet"), ("pyarrow", "csv"), ("dask", "parquet"), ("duckdb", "csv")],
)
def test_every_row_of_files_that_are_sorted_by_y_is_learned(kind, suffix, tmp_path):
    source = KINDS[kind](write(SORTED, tmp_path, suffix), suffix)
    model = classifier().fit(source, "clicked")
    assert 0.9 * N_ROWS < n_seen(model) < N_ROWS
    assert loss(model) < GOOD_LOSS
    assert -model.best_score_ == pytest.approx(loss(model), abs=0.05)  # so nothing has leaked
    assert f"{n_seen(model):,}" in model.report() and "a pass over" in model.report()
    assert model.predict_proba(source) == pytest.approx(model.predict_proba(SORTED), abs=1e-6)


def test_an_iterator_that_ends_is_learned_whole(tmp_path):
    folder = write(CLICKS, tmp_path, "csv")
    model = classifier().fit(KINDS["iterator"](folder, "csv"), "clicked")
    assert 0.95 * N_ROWS < n_seen(model) < N_ROWS
    assert loss(model) < GOOD_LOSS
    stored = pickle.loads(pickle.dumps(model))
    assert stored.score(KINDS["iterator"](folder, "csv"), "clicked") == model.score(
        CLICKS, "clicked"
    )


def test_an_iterator_that_is_sorted_by_y_gives_a_model_of_a_fair_sample(tmp_path):
    model = classifier().fit(KINDS["iterator"](write(SORTED, tmp_path, "csv"), "csv"), "clicked")
    assert model.predict_proba(TEST)[:, 1].mean() == pytest.approx(TEST["clicked"].mean(), abs=0.02)


def test_a_stream_is_judged_on_its_latest_rows_and_follows_a_change():
    def batches():
        for number in range(40):
            batch = clicks(5000, seed=number + 2)
            yield batch.assign(x=batch["x"] * (-1 if number < 10 else 1))
        raise ConnectionError("closed")

    with pytest.warns(PartialReadWarning, match="failed after 200,000 rows.*closed"):
        model = classifier().fit(batches(), "clicked")
    assert loss(model) < GOOD_LOSS
    assert -model.best_score_ == pytest.approx(loss(model), abs=0.05)


def test_numbers_are_learned_from_rows_that_are_sorted_by_them():
    rng = np.random.default_rng(0)
    level, effects = rng.integers(5000, size=N_ROWS), 100 * rng.normal(size=5000)
    frame = pd.DataFrame({"level": level, "y": 1e4 + effects[level] + 30 * rng.normal(size=N_ROWS)})
    model = BudgetRegressor(60, models=["one pass"], random_state=0)
    model.fit(pl.LazyFrame(frame.sort_values("y")), "y")
    errors = model.predict(pd.DataFrame({"level": np.arange(5000)})) - 1e4 - effects
    assert np.sqrt(np.mean(errors**2)) < 25  # the sample alone leaves 45


def test_weights_count_in_the_pass():
    flipped = CLICKS.assign(clicked=1 - CLICKS["clicked"], w=0.0)
    frame = pd.concat([CLICKS.assign(w=3.0), flipped]).sample(frac=1, random_state=0)
    model = classifier().fit(pl.LazyFrame(frame), "clicked", sample_weight="w")
    assert loss(model) < GOOD_LOSS
    assert list(model.feature_names_in_) == ["user", "x"]


def test_groups_that_are_held_out_are_kept_from_the_pass():
    model = classifier().fit(pl.LazyFrame(CLICKS.assign(g=CLICKS["user"])), "clicked", groups="g")
    assert n_seen(model) > 0.8 * N_ROWS
    assert -model.best_score_ > 0.47  # since the held-out users are new


def in_batches(frame, size=5000):
    return (frame[start : start + size] for start in range(0, len(frame), size))


@pytest.mark.filterwarnings("ignore:.*it repeats its rows")
@pytest.mark.parametrize("as_source", [pl.LazyFrame, in_batches])
@pytest.mark.parametrize("n_repeated", [4000, 20_000])
def test_copies_of_the_samples_rows_give_nothing_away(as_source, n_repeated):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.integers(10**5, size=(20_000, 4)), columns=list("abcd"))
    noise = ("k" + noise.astype(str)).assign(y=rng.integers(2, size=20_000))
    model = classifier().fit(as_source(pd.concat([noise, *[noise[:n_repeated]] * 3])), "y")
    assert -model.best_score_ > 0.67


def test_a_label_that_comes_late_does_not_cost_an_iterator_its_pass():
    frame = CLICKS.copy()
    frame.loc[N_ROWS - 99, "clicked"] = -1
    with pytest.warns(UserWarning, match="1 rows were left out"):
        model = classifier().fit(in_batches(frame), "clicked")
    assert model.classes_.tolist() == [-1, 0, 1]
    assert log_loss(TEST["clicked"], model.predict_proba(TEST), labels=[-1, 0, 1]) < GOOD_LOSS


@pytest.mark.filterwarnings("ignore:Column 'user' held numbers")
def test_ids_that_turn_from_numbers_to_text_are_levels():
    batches = list(in_batches(CLICKS))
    batches[:8] = [own.assign(user=own["user"].str[1:].astype(int)) for own in batches[:8]]
    with pytest.warns(PartialReadWarning, match="column 'user' changed its type"):
        model = classifier().fit(iter(batches), "clicked")
    assert model.column_types_["user"] == "category"


def stalling_partition(start, notes):
    """Its second reading waits for the test to end."""
    if (note := notes / str(start)).exists():
        eventually((notes / "ended").exists)
    note.touch()
    return CLICKS[start : start + 50_000]


def test_a_stall_in_the_second_reading_is_reported(tmp_path):
    starts = range(0, N_ROWS, 50_000)
    source = dd.from_map(stalling_partition, starts, args=[tmp_path], meta=CLICKS[:0])
    with pytest.warns(PartialReadWarning, match="it stalled"):
        model = classifier(budget=12).fit(source, "clicked")
    (tmp_path / "ended").touch()
    assert model.budget_used_ < 1.05 * 12 + 0.5


def test_a_frame_that_is_too_large_to_convert_is_a_source(monkeypatch):
    monkeypatch.setattr(reading, "_LEAST_ENTRIES", 1000)
    monkeypatch.setattr(reading, "_CONVERTED_ENTRIES_A_SECOND", 1)
    X, labels = CLICKS.drop(columns="clicked"), np.array(["no", "yes"])[CLICKS["clicked"]]
    model = classifier().fit(X, labels, sample_weight=np.ones(N_ROWS))
    assert "a pass over" in model.report() and list(X) == list(model.feature_names_in_)
    assert model.classes_.tolist() == ["no", "yes"] and loss(model) < GOOD_LOSS


def test_a_checkpoint_resumes_on_the_same_files_and_not_on_changed_ones(tmp_path):
    def fit():
        model = classifier(checkpoint=tmp_path / "kept")
        return model.fit(KINDS["polars"](tmp_path / "rows", "csv"), "clicked")

    write(CLICKS, tmp_path / "rows", "csv")
    first, second = fit(), fit()
    assert np.array_equal(first.history_["start"], second.history_["start"])
    assert np.array_equal(first.predict_proba(TEST), second.predict_proba(TEST))
    changed = CLICKS.copy()
    changed.loc[99_999, "x"] += 1
    write(changed, tmp_path / "rows", "csv")
    assert not np.array_equal(first.history_["start"], fit().history_["start"])
    assert len(list((tmp_path / "kept").glob("*/journal"))) == 2


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (
            lambda: iter([CLICKS[:99], CLICKS[:99].rename(columns={"x": "z"})]),
            "clicked",
            r"lacks \['x'\] and has \['z'\]",
        ),
        (lambda: iter([CLICKS[:99]]), "click", "y is the name 'click', but X has only"),
        (lambda: iter([(np.eye(2), [0, 1])]), "clicked", "must give pandas, polars or Arrow"),
        (lambda: iter([]), "clicked", "X has no rows"),
        (lambda: pl.LazyFrame(CLICKS), CLICKS["clicked"], "y must be the name"),
        (lambda: pl.LazyFrame(CLICKS.assign(clicked=CLICKS["clicked"].drop(5))), "clicked", "NaN"),
    ],
)
def test_a_source_that_is_no_table_is_refused(X, y, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(X(), y)


@pytest.mark.parametrize("n_rows", [0, 1])
def test_a_source_that_fails_before_there_is_a_model_raises_its_own_error(n_rows):
    def batches():
        yield CLICKS[:n_rows]
        raise ConnectionError("closed")

    with pytest.raises(ConnectionError, match="closed"):
        classifier().fit(batches(), "clicked")


@pytest.mark.parametrize("trouble", ["stalls", "is slow", "never ends", "never starts"])
def test_the_deadline_holds_whatever_the_source_does(trouble):
    released = threading.Event()

    def batches():
        for number in itertools.count():
            is_stalled = trouble == "never starts" or (trouble == "stalls" and number == 3)
            released.wait(60 if is_stalled else 0.5 * (trouble == "is slow"))
            yield clicks(2000, seed=number + 2)

    classifier().fit(CLICKS[:500], "clicked")  # to start the worker
    model, began = BudgetClassifier(8, random_state=0), time.perf_counter()
    if trouble == "never starts":
        with pytest.raises(BudgetTooSmallError, match="waiting for the first rows"):
            model.fit(batches(), "clicked")
    else:
        with pytest.warns(PartialReadWarning, match="had not ended"):
            model.fit(batches(), "clicked")
    seconds = time.perf_counter() - began
    released.set()
    assert seconds < 1.05 * 8 + 0.5
    assert trouble == "never starts" or loss(model) < 0.55
