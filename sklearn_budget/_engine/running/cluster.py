"""The executor for joblib's dask backend."""

import contextlib
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn import config_context

from ..._common.extras import require
from ..._common.graphs import Sealed, allow_large_graphs
from ..timeouts import in_background
from ..trials import Outcome
from .job import Job, Result, Task, run_noting_warnings
from .unstoppable import NO_TASK, Waiting

RECOUNT = 0.5  # seconds between counts of the cluster's threads


class ClusterExecutor(Waiting):
    """Sends the job to the cluster once. A late fit's thread counts as busy until it ends.

    `allowed` says how many fits the user lets run at once on so many threads.
    """

    def __init__(self, backend: Any, allowed: Callable[[int], int]) -> None:
        self._client, self._options, self._allowed = backend.client, backend.submit_kwargs, allowed
        super().__init__(0)
        self._count_threads()
        self._job: Any = None
        self._futures: list[Any] = []
        allow_large_graphs()
        # A search that is itself a task gives up its thread, or its own fits might never start.
        self._context = contextlib.ExitStack()
        self._context.enter_context(backend.retrieval_context())

    def open(self, job: Job[Any]) -> None:
        def send() -> Result:
            sent = self._client.submit(Sealed(job), pure=False, **self._options)
            if (error := sent.exception()) is not None:
                raise error
            self._job = sent
            return Result(Outcome("fitted"))

        in_background(partial(self._report, NO_TASK, send))

    def has_room(self) -> bool:
        if time.monotonic() > self._counted_at + RECOUNT:
            self._count_threads()
        self._futures = [future for future in self._futures if not future.done()]
        return self._job is not None and len(self._futures) < self._threads and super().has_room()

    def start(self, key: int, task: Task, deadline: float) -> None:
        self._deadlines[key] = deadline
        call = partial(_run_on_cluster, self._config, task)
        self._futures.append(self._client.submit(call, self._job, pure=False, **self._options))
        self._futures[-1].add_done_callback(lambda future: self._report(key, future.result))

    def close(self) -> None:
        """Dask drops the data, and any fit that has not begun, once nothing refers to them."""
        for future in filter(None, (*self._futures, self._job)):
            future.release()
        self._futures, self._job = [], None
        self._context.close()

    def _count_threads(self) -> None:
        """Of the workers that the fits may use, as far as their resources go."""
        needs, named = self._options.get("resources") or {}, self._options.get("workers")
        named = {named} if isinstance(named, str | int) else set(named or ())
        self._threads, self._counted_at = 0, time.monotonic()
        for address, worker in self._client.scheduler_info(n_workers=-1)["workers"].items():
            is_named = not named or named & {address, worker["name"], worker["host"]}
            if is_named or self._options.get("allow_other_workers"):
                shares = (worker["resources"].get(kind, 0) / n for kind, n in needs.items() if n)
                self._threads += math.floor(min([worker["nthreads"], *shares]))
        self.slots = max(min(self._allowed(self._threads), self._threads), 1)


def _run_on_cluster(config: dict[str, Any], task: Task, job: Job[Any]) -> Result:
    # Catching warnings changes the whole process, which is safe only where no other task runs.
    alone = require("distributed", "dask").get_worker().state.nthreads == 1
    with config_context(**config):
        return run_noting_warnings(job, task) if alone else job.run(task)
