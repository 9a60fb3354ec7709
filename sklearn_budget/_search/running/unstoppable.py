"""Executors that cannot stop a late fit: the caller's own thread, joblib's and dask's."""

import copy
import math
import queue
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from joblib import Parallel
from sklearn import config_context, get_config

from ..._extras import require
from ..._graphs import Sealed, allow_large_graphs
from ..trials import Outcome
from .job import Finished, Job, Result, Task, cannot_send, failure, run, run_noting_warnings

_NO_TASK = -1


class _Waiting:
    """Waits for news of each task in `_done`, until the task's deadline."""

    def __init__(self, slots: int) -> None:
        self.now, self._slots, self._config = time.perf_counter, slots, get_config()
        self._deadlines: dict[int, float] = {}
        self._done: queue.SimpleQueue[tuple[int, Result]] = queue.SimpleQueue()

    def open(self, job: Job, deadline: float) -> None:
        self._job = job

    def close(self) -> None:
        pass

    def has_room(self) -> bool:
        return len(self._deadlines) < self._slots

    def _report(self, key: int, obtain: Callable[[], Result]) -> None:
        try:
            result = obtain()
        except BaseException as exception:
            result = failure(exception)
        self._done.put((key, result))

    def wait(self, until: float) -> Finished:
        timeout = min([until, *self._deadlines.values()]) - self.now()
        try:
            key, result = self._done.get(timeout=None if timeout == math.inf else max(timeout, 0))
        except queue.Empty:
            late = [key for key, deadline in self._deadlines.items() if deadline <= self.now()]
            for key in late:
                del self._deadlines[key]
            return [(key, Result(Outcome("timeout"))) for key in late]
        if key == _NO_TASK and result.exception is not None:
            raise cannot_send(str(result.exception)) from result.exception
        return [] if self._deadlines.pop(key, None) is None else [(key, result)]


class InlineExecutor(_Waiting):
    """Runs each task in the caller, to its end."""

    def start(self, key: int, task: Task, deadline: float) -> None:
        self._deadlines[key] = deadline
        self._done.put((key, run_noting_warnings(self._job, task)))


class BackendExecutor(_Waiting):
    """Runs tasks on a joblib backend."""

    def __init__(self, slots: int, backend: Any) -> None:
        super().__init__(slots)
        self._backend = backend

    def start(self, key: int, task: Task, deadline: float) -> None:
        self._deadlines[key] = deadline
        arguments = key, partial(self._call, task)
        threading.Thread(target=self._report, args=arguments, daemon=True).start()

    def _call(self, task: Task) -> Result:
        # A backend serves one `Parallel` at a time.
        parallel = Parallel(n_jobs=self._slots, backend=copy.copy(self._backend))
        return parallel([(_run_with, (self._config, task, self._job), {})])[0]


class ClusterExecutor(_Waiting):
    """Sends the job to a dask cluster once. A late fit's thread counts as busy until it ends."""

    def __init__(self, slots: int, client: Any) -> None:
        super().__init__(slots)
        self._client, self._threads = client, max(sum(client.nthreads().values()), 1)
        self._job: Any = None
        self._futures: list[Any] = []
        allow_large_graphs()

    def open(self, job: Job, deadline: float) -> None:
        def send() -> Result:
            sent = self._client.submit(Sealed(job), pure=False)
            if (error := sent.exception()) is not None:
                raise error
            self._job = sent
            return Result(Outcome("fitted"))

        threading.Thread(target=self._report, args=(_NO_TASK, send), daemon=True).start()

    def has_room(self) -> bool:
        self._futures = [future for future in self._futures if not future.done()]
        return self._job is not None and len(self._futures) < self._threads and super().has_room()

    def start(self, key: int, task: Task, deadline: float) -> None:
        self._deadlines[key] = deadline
        call = partial(_run_with, self._config, task, on_cluster=True)
        self._futures.append(self._client.submit(call, self._job, pure=False))
        self._futures[-1].add_done_callback(lambda future: self._report(key, future.result))

    def close(self) -> None:
        """Dask drops the data, and any fit that has not begun, once nothing refers to them."""
        for future in filter(None, (*self._futures, self._job)):
            future.release()
        self._futures, self._job = [], None


def _run_with(config: dict[str, Any], task: Task, job: Job, on_cluster: bool = False) -> Result:
    # Catching warnings changes the whole process, which is safe only where no other task runs.
    alone = on_cluster and require("distributed", "dask").get_worker().state.nthreads == 1
    with config_context(**config):
        return run_noting_warnings(job, task) if alone else run(job, task)
