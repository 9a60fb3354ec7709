"""Scanning each kind of source, and reading it again. No model is fitted."""

import itertools
import time

import duckdb
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from sklearn_budget import BudgetClassifier
from sklearn_budget._engine.budget import Clock
from sklearn_budget._sources.batches import Roles, column
from sklearn_budget._sources.blocks import Cursor, spread_order
from sklearn_budget._sources.kinds import DaskSource, as_source
from sklearn_budget._sources.order import is_sorted
from sklearn_budget._sources.sampling import Scan, rule_for
from sklearn_budget.exceptions import PartialReadWarning
from tests.sources.tables import KINDS, clicks, write

pytestmark = pytest.mark.usefixtures("small_samples")

N_ROWS = 120_000
SORTED = clicks(N_ROWS).sort_values("clicked").assign(row=np.arange(N_ROWS))


def sample_of(X, seconds=100.0):
    source = X if isinstance(X, DaskSource) else as_source(X)
    rule = rule_for(BudgetClassifier(), Roles("clicked"), seconds)
    return Scan(source, rule, Clock(seconds), None).sample()


@pytest.fixture(scope="module", params=["parquet", "csv"])
def files(request, tmp_path_factory):
    return write(SORTED, tmp_path_factory.mktemp("rows"), request.param), request.param


@pytest.mark.parametrize("kind", KINDS)
def test_a_sample_is_spread_over_sorted_files_and_keeps_their_order(kind, files):
    sample = sample_of(KINDS[kind](*files))
    assert (sample.n_scanned, sample.has_ended, sample.warning) == (N_ROWS, True, None)
    assert nw.from_native(sample.frame).columns == list(SORTED)  # and no index of pandas's
    rows = column(sample.frame, "row").to_numpy()
    assert (np.diff(rows) > 0).all()
    assert np.bincount(rows * 10 // N_ROWS) == pytest.approx(750, abs=110)
    assert column(sample.frame, "user").tolist() == SORTED["user"].iloc[rows].tolist()


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"iterator"}))
def test_blocks_can_be_read_again_in_any_order(kind, files):
    source = as_source(KINDS[kind](*files))
    sample = sample_of(KINDS[kind](*files))
    blocks, cursor, sampled = sorted(sample.places), Cursor(source), []
    for block in [*blocks[5:], *blocks[4::-1]]:
        sampled += column(cursor.read(block), "row").iloc[sample.places[block]].tolist()
    assert sorted(sampled) == column(sample.frame, "row").tolist()


def test_a_source_that_changes_its_order_is_noticed():
    block = next(iter(sample_of(pl.LazyFrame(SORTED)).places))
    with pytest.raises(ValueError, match="another order"):
        Cursor(as_source(pl.LazyFrame(SORTED[::-1]))).read(block)


@pytest.mark.parametrize("n_parts", [1, 2, 7, 100, 1000])
def test_the_first_parts_to_be_read_leave_no_wide_gap(n_parts):
    order = spread_order(n_parts)
    assert sorted(order) == list(range(n_parts))
    for count in range(1, n_parts + 1):
        assert np.diff([0, *sorted(order[:count]), n_parts]).max() <= 2.7 * n_parts / count + 1


def test_a_label_of_one_row_is_in_the_sample():
    frame = SORTED.assign(clicked=np.where(SORTED["row"] == 77_777, 2, SORTED["clicked"]))
    assert set(column(sample_of(pl.LazyFrame(frame)).frame, "clicked")) == {0, 1, 2}


def test_a_dataset_keeps_its_filter_and_its_partitioning(tmp_path):
    SORTED[-3000:].assign(day=np.arange(3000) % 3).to_parquet(tmp_path, partition_cols=["day"])
    dataset = ds.dataset(tmp_path, partitioning="hive")
    assert column(sample_of(dataset).frame, "day").value_counts().tolist() == [1000] * 3
    assert set(column(sample_of(dataset.filter(ds.field("day") > 0)).frame, "day")) == {1, 2}


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_batches_may_order_and_type_their_columns_differently(library):
    batches = [{"a": [1, 2], "clicked": [0, 1]}, {"clicked": [1], "a": [2.5]}]
    batches[0]["b"], batches[1]["b"] = [7, 8], ["x"]
    frame = sample_of(map(library, batches)).frame
    assert column(frame, "a").tolist() == [1, 2, 2.5]
    assert column(frame, "clicked").tolist() == [0, 1, 1]
    assert column(frame, "b").astype(str).tolist() == ["7", "8", "x"]


def test_duckdbs_intervals_are_durations():
    query = "from (values (interval '1 month 2 days 3 seconds', 0), (null, 1)) t(wait, clicked)"
    waits = column(sample_of(duckdb.connect().sql(query)).frame, "wait")
    assert waits[0] == pd.Timedelta(days=32, seconds=3) and pd.isna(waits[1])


def test_a_scan_of_a_source_without_end_stops_in_time():
    began = time.perf_counter()
    sample = sample_of(itertools.repeat(clicks(5000)), seconds=2.0)
    assert time.perf_counter() - began < 1.5
    assert sample.warning[0] is PartialReadWarning and "had not ended" in sample.warning[1]
    assert sample.is_thinned


def test_rows_are_sorted_if_their_place_gives_their_y_away():
    rng = np.random.default_rng(0)
    numbers, rare = rng.normal(size=50_000), rng.random(50_000) < 0.002
    drifting = rng.random(50_000) < np.linspace(0.03, 0.08, 50_000)
    assert not any(map(is_sorted, [numbers, rare, drifting, numbers[:30]]))
    assert all(map(is_sorted, [np.sort(numbers), np.sort(rare), np.zeros(100)]))
