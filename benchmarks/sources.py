"""The blend of rows that do not fit in memory: `python -m benchmarks.sources files|stream|cluster`.

Run it under `taskset`: on one core, but for "cluster". The rows are a synthetic click log. Memory
is the peak, over the fit, of the proportional set size of this process and its descendants.
"""

import argparse
import contextlib
import itertools
import os
import threading
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from scipy.special import expit
from sklearn.metrics import log_loss

from sklearn_budget import BudgetClassifier

from . import datasets

_FILE_ROWS, _TEST_SEED = 1_000_000, 10**6
_LEVELS = {"user": 2_000_000, "ad": 50_000, "site": 5000, "hour": 24}
_EFFECTS = np.random.default_rng(0).standard_normal(2**22).astype(np.float32)
_DEVICES = pa.array(["phone", "tablet", "desktop", "tv"])


def click_log(n_rows: int, seed: int) -> pa.Table:
    """Ids, of which a few are common, a device and a price. Each matters, and so do two pairs."""
    rng = np.random.default_rng(seed)
    ids = {name: (n ** rng.random(n_rows, "f4")).astype(np.int32) for name, n in _LEVELS.items()}
    device, price = rng.integers(4, size=n_rows), rng.random(n_rows, "f4")
    keys = [*ids.values(), ids["ad"] * 4 + device, ids["site"] * 24 + ids["hour"]]
    effects = sum(_EFFECTS[(key + 700_000 * k) % len(_EFFECTS)] for k, key in enumerate(keys))
    clicked = rng.random(n_rows, "f4") < expit(0.6 * effects - 2 * price - 2.5)
    return pa.table(ids | {"device": _DEVICES.take(device), "price": price, "clicked": clicked})


def click_files(n_rows: int, order: str) -> Path:
    """A folder of parquet files, which are "shuffled", or the same rows "sorted" by the target."""
    folder = datasets.DATA / f"clicks-{n_rows}-{order}"
    if not folder.exists():
        (draft := folder.with_suffix(".draft")).mkdir(parents=True, exist_ok=True)
        clicks = []
        for number in range(n_rows // _FILE_ROWS):
            table = click_log(_FILE_ROWS, number)
            if order == "sorted":
                clicks.append(table.filter(table["clicked"]))
                table = table.filter(~ds.field("clicked"))
            pq.write_table(table, draft / f"{number:04}.parquet")
        if clicks:
            pq.write_table(pa.concat_tables(clicks), draft / "9999.parquet", _FILE_ROWS)
        draft.rename(folder)
    return folder


@contextlib.contextmanager
def _peak_memory() -> Iterator[list[float]]:
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.5):
            with contextlib.suppress(psutil.Error):
                family = psutil.Process(), *psutil.Process().children(recursive=True)
                peak[0] = max(peak[0], sum(own.memory_full_info().pss for own in family) / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    done.set()


def measure(label: str, source: Any, budget: float) -> Any:
    with _peak_memory() as peak:
        began = time.perf_counter()
        model = BudgetClassifier(budget, random_state=0).fit(source, "clicked")
        seconds = time.perf_counter() - began
    test = click_log(500_000, _TEST_SEED)
    loss = log_loss(test["clicked"].to_numpy(), model.predict_proba(test))
    print(
        f"{label}: log loss {loss:.4f}, {model.leaderboard_['n_samples'].max():,} rows, "
        f"{seconds:.1f} s of {budget:g}, {peak[0]:.2f} GB",
        flush=True,
    )
    return model


def files(n_rows: int, budget: float) -> None:
    for order in "shuffled", "sorted":
        measure(order, ds.dataset(click_files(n_rows, order)), budget)


def stream(budget: float) -> None:
    measure("stream", (click_log(100_000, seed) for seed in itertools.count()), budget)


def _pin(core: int) -> None:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), [core])


def cluster(n_rows: int, budget: float) -> None:
    """Each worker has a core. Traffic is all that the loopback interface carried."""
    import dask.dataframe as dd
    from distributed import Client

    folder = click_files(n_rows, "shuffled")
    for n_workers, share in (1, 1), (2, 1), (2, 4):
        paths = sorted(folder.iterdir())[::share]
        with Client(n_workers=n_workers, threads_per_worker=1, dashboard_address=None) as client:
            for worker, core in zip(
                client.nthreads(), sorted(os.sched_getaffinity(0)), strict=False
            ):
                client.run(_pin, core, workers=[worker])
            before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
            label = f"{n_workers} workers, {len(paths) * _FILE_ROWS:,} rows in the files"
            measure(label, dd.read_parquet(paths), budget)
            sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
            print(f"  {sent / 1e6:.0f} MB of traffic", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["files", "stream", "cluster"])
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--budgets", nargs="*", type=float)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = np.random.default_rng(0).random((200, 1)), np.arange(200) % 2
    BudgetClassifier(15, models=["one pass"], cv=2).fit(*rows)  # to start the workers, and compile
    usual = {"files": [60], "stream": [20, 200], "cluster": [40]}[options.case]
    for budget in options.budgets or usual:
        if options.case == "stream":
            stream(budget)
        else:
            {"files": files, "cluster": cluster}[options.case](options.rows, budget)


if __name__ == "__main__":
    main()
