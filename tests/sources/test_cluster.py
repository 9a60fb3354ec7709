"""Passes on the workers of a dask cluster, each of which is a process."""

import os
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import pytest
from distributed import Client, futures_of, get_worker, wait
from sklearn.metrics import log_loss

from sklearn_budget import BudgetClassifier
from tests.sources.tables import clicks, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_samples")]

N_ROWS, N_FILES = 240_000, 12
TEST = clicks(20_000, seed=1)


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield client


@pytest.fixture
def frame(tmp_path):
    return dd.read_parquet(write(clicks(N_ROWS), tmp_path / "rows", "parquet", N_FILES))


def check_fit(frame, share=0.95):
    model = BudgetClassifier(120, models=["one pass"], random_state=0).fit(frame, "clicked")
    assert model.leaderboard_["n_samples"].max() > share * N_ROWS
    assert log_loss(TEST["clicked"], model.predict_proba(TEST)) < 0.40


def noted(notes, kills, partition, partition_info=None):
    """It notes who reads it. With `kills`, a second reading of one partition ends the worker."""
    if partition_info is not None and partition_info["number"] >= 0:
        get_worker()  # which raises anywhere else
        note = Path(notes, str(partition_info["number"]))
        with note.open("a") as file:
            file.write(f"{os.getpid()}\n")
        if kills and note.name == "7" and len(note.read_text().split()) == 2:
            os._exit(1)
    return partition


@pytest.mark.parametrize("kills", [False, True])
def test_each_worker_learns_its_own_partitions_and_may_die(client, frame, tmp_path, kills):
    (notes := tmp_path / "notes").mkdir()
    client.wait_for_workers(2)
    check_fit(frame.map_partitions(noting(str(notes), kills), meta=frame._meta))
    readers = {note.name: note.read_text().split() for note in notes.iterdir()}
    assert len({own[1] for own in readers.values()}) >= 2
    assert len(readers["7"]) >= 3 if kills else {len(own) for own in readers.values()} == {2}


def noting(notes, kills):
    work = partial(noted, notes, kills)
    return lambda partition, partition_info=None: work(partition, partition_info)


def bytes_sent(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def test_persisted_partitions_stay_where_they_are(client, frame):
    client.wait_for_workers(2)
    frame = frame.persist()
    wait(frame)
    before = client.who_has(futures_of(frame))
    sent = bytes_sent(client)
    check_fit(frame)
    assert bytes_sent(client) - sent < 0.3 * frame.memory_usage(deep=True).sum().compute()
    assert [len(holders) for holders in before.values()] == [1] * N_FILES
    assert client.who_has(futures_of(frame)) == before


def test_every_worker_gets_both_classes_of_sorted_rows(client, tmp_path):
    client.wait_for_workers(2)
    folder = write(clicks(N_ROWS).sort_values("clicked"), tmp_path / "rows", "parquet", 4)
    check_fit(dd.read_parquet(folder), share=0.8)
