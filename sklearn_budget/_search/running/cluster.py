"""Fits on a dask cluster, whose workers are sent the data once."""

import math
import queue
import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn import config_context, get_config

from ..._extras import require
from ..ledger import Outcome
from .job import Job, Result, Task, cannot_send, failure, run, run_noting_warnings

_SENT = -1  # in place of a task's key


class ClusterExecutor:
    """A fit that runs out of time cannot be stopped. Its thread counts as busy until it ends."""

    def __init__(self, now: Callable[[], float], slots: int, client: Any) -> None:
        self.now, self._slots, self._client = now, slots, client
        self._threads = max(sum(client.nthreads().values()), 1)
        self._job: Any = None
        self._futures: dict[int, Any] = {}
        self._deadlines: dict[int, float] = {}
        self._news: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()

    def open(self, job: Job, deadline: float) -> None:
        self._config = get_config()

        def send() -> None:
            try:
                (sent,) = self._client.scatter([job], broadcast=True, hash=False)
            except Exception as error:
                sent = error
            self._news.put((_SENT, sent))

        threading.Thread(target=send, daemon=True).start()

    def has_room(self) -> bool:
        free = len(self._deadlines) < self._slots and len(self._futures) < self._threads
        return self._job is not None and free

    def start(self, key: int, task: Task, deadline: float) -> None:
        self._deadlines[key] = deadline
        call = partial(_run_on_worker, self._config, task)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._client.submit(call, self._job, pure=False)
        self._futures[key] = future
        future.add_done_callback(partial(self._fetch, key))

    def _fetch(self, key: int, future: Any) -> None:
        try:
            result = future.result()
        except BaseException as exception:
            result = Result(failure(exception, 0.0), exception=exception)
        self._news.put((key, result))

    def wait(self, until: float) -> list[tuple[int, Result]]:
        timeout = min([until, *self._deadlines.values()]) - self.now()
        try:
            key, news = self._news.get(timeout=None if timeout == math.inf else max(timeout, 0))
        except queue.Empty:
            late = [key for key, deadline in self._deadlines.items() if deadline <= self.now()]
            for key in late:
                del self._deadlines[key]
            return [(key, Result(Outcome("timeout"))) for key in late]
        if key == _SENT:
            if isinstance(news, Exception):
                raise cannot_send(str(news)) from news
            self._job = news
            return []
        del self._futures[key]
        return [] if self._deadlines.pop(key, None) is None else [(key, news)]

    def close(self) -> None:
        """Dask drops the data, and any fit that has not begun, once nothing refers to them."""
        for future in (*self._futures.values(), self._job):
            if future is not None:
                future.release()
        self._futures, self._job = {}, None


def _run_on_worker(config: dict[str, Any], task: Task, job: Job) -> Result:
    # Catching warnings changes the whole process, which is safe only where no other task runs.
    alone = require("distributed", "dask").get_worker().state.nthreads == 1
    with config_context(**config):
        return (run_noting_warnings if alone else run)(job, task)
