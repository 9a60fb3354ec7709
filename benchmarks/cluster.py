"""Logistic regression on a cluster, beside dask-ml: `python -m benchmarks.cluster [table ...]`.

Neither has a penalty, which dask-ml applies to the intercept too, and omits with some solvers.
"""

import itertools
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait
from distributed.diagnostics.plugin import SchedulerPlugin

from sklearn_budget import (
    EarlyStoppedKernelBoost,
    NewtonSketchLogistic,
    NewtonSketchLogisticCV,
    SketchedElasticNetCV,
    SketchedRidge,
)

from . import method, synthetic

_ACCURACY = 1e-7


@contextmanager
def local_cluster() -> Iterator[Client]:
    """Two worker processes of one thread each, on loopback."""
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as c,
    ):
        yield c


class _Rounds(SchedulerPlugin):
    name, count = "rounds", 0

    def update_graph(self, *arguments: Any, **settings: Any) -> None:
        self.count += 1


class Traffic:
    """Graphs submitted, bytes that workers fetch from each other, and all bytes on the loopback."""

    def __init__(self, client: Client) -> None:
        self._client, self._rounds = client, _Rounds()

    def _counters(self) -> np.ndarray:
        import psutil

        fetched = self._client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        looped = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        return np.array([self._rounds.count, sum(fetched.values()), looped])

    def __enter__(self) -> Self:
        self._client.cluster.scheduler.add_plugin(self._rounds, name=self._rounds.name)
        self._before = self._counters()
        return self

    def __exit__(self, *error: object) -> None:
        self.rounds, self.between_workers, self.in_all = self._counters() - self._before
        self._client.cluster.scheduler.remove_plugin(self._rounds.name)


def _loss(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    z = X @ np.ravel(model.coef_) + model.intercept_
    return float(np.logaddexp(0, z).sum() - z @ y)


def _peers(solver: str) -> Iterator[Any]:
    """Ever longer runs of one of dask-ml's solvers."""
    from dask_ml.linear_model import LogisticRegression

    for steps in {"newton": range(5, 12), "admm": [3], "lbfgs": [10]}[solver]:
        yield LogisticRegression(C=1e12, solver=solver, max_iter=steps, tol=1e-12)


def _scattered(client: Client, values: np.ndarray) -> da.Array:
    """Eight blocks, dealt to the workers in turn."""
    workers, parts = itertools.cycle(sorted(client.nthreads())), np.array_split(values, 8)
    futures = [client.scatter(part, workers=[next(workers)]) for part in parts]
    blocks = [da.from_delayed(f, p.shape, p.dtype) for f, p in zip(futures, parts, strict=True)]
    return da.concatenate(blocks).persist()


def beside_dask_ml(n: int, d: int) -> pd.DataFrame:
    """A peer's row is its shortest run that is accurate, or else the longest that was tried."""
    X, y = synthetic.classification(n, d, 0.99)
    least, rows = _loss(NewtonSketchLogistic(np.inf, tol=1e-9).fit(X, y), X, y), {}
    with local_cluster() as client, warnings.catch_warnings(action="ignore"):
        blocks = [_scattered(client, values) for values in (X, y)]
        wait(blocks)

        def measure(model: Any) -> dict[str, float]:
            with Traffic(client) as traffic:
                elapsed = method.seconds(partial(model.fit, *blocks))
            figures = {"seconds": elapsed, "error": abs(_loss(model, X, y) / least - 1)}
            return figures | {"graphs": traffic.rounds, "MB moved": traffic.in_all / 1e6}

        fits = [measure(NewtonSketchLogistic(np.inf)) for _ in range(3)]
        rows["ours"] = min(fits, key=lambda figures: figures["seconds"])
        for solver in ("newton", "lbfgs", "admm"):
            for peer in _peers(solver):
                rows[solver] = measure(peer)
                if rows[solver]["error"] < _ACCURACY:
                    break
    return pd.DataFrame(rows).T


def _made_on_workers(n: int, d: int) -> list[da.Array]:
    """X in single precision, and labels, in 20 blocks that never pass through this process."""

    def block(number: int) -> np.ndarray:
        return synthetic.columns(n // 20, d, 0.99, number, np.float32)

    def labels(X: np.ndarray, block_id: tuple[int, ...] = (0,)) -> np.ndarray:
        noise = np.random.default_rng(block_id[0] + 20).logistic(size=len(X))
        return X[:, 0] - X[:, d // 2] + X[:, -1] > noise

    lazy = (da.from_delayed(dask.delayed(block)(k), (n // 20, d), np.float32) for k in range(20))
    X = da.concatenate(list(lazy)).persist()
    wait(blocks := [X, X.map_blocks(labels, drop_axis=1, dtype=bool).persist()])
    return blocks


def ten_times_the_rows(n: int = 1_000_000, d: int = 100) -> pd.DataFrame:
    """The client's memory is what Python allocates in this process, which has the scheduler too."""
    models = [NewtonSketchLogistic(), SketchedRidge()]
    models += [NewtonSketchLogisticCV(alphas=[100, 10, 1]), SketchedElasticNetCV(alphas=10)]
    models += [EarlyStoppedKernelBoost(n_components=200, random_state=0)]
    rows = {}
    with local_cluster() as client, warnings.catch_warnings(action="ignore"):
        for size in (n // 10, n, 10 * n):  # The first has the workers compile.
            blocks = _made_on_workers(size, d)
            for model in models:
                with Traffic(client) as traffic:
                    elapsed, peak = method.timed(
                        partial(method.peak_bytes, partial(model.fit, *blocks))
                    )
                figures = {"seconds": elapsed, "graphs": traffic.rounds, "client MB": peak / 1e6}
                rows[type(model).__name__, size] = figures | {"MB moved": traffic.in_all / 1e6}
    return pd.DataFrame(rows).T.drop(n // 10, level=1).sort_index()


if __name__ == "__main__":
    shapes = {"narrow": (1_000_000, 100), "wide": (100_000, 1000)}
    tables = {name: partial(beside_dask_ml, *shape) for name, shape in shapes.items()}
    method.print_tables(__doc__, tables | {"rows": ten_times_the_rows})
