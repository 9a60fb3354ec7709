"""Executors that cannot stop a late fit: the caller's own thread, and joblib's backends."""

import copy
import math
import queue
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from joblib import Parallel
from sklearn import config_context, get_config

from ..cache import Cache
from ..timeouts import in_background
from ..trials import Outcome
from .job import Finished, Job, Result, Task, cannot_send, failure, run_noting_warnings

NO_TASK = -1  # the key of the news that the job has been handed over


class Waiting:
    """Waits for news of each task in `_done`, until the task's deadline."""

    def __init__(self, slots: int) -> None:
        self.now, self.slots, self._config = time.perf_counter, slots, get_config()
        self._deadlines: dict[int, float] = {}
        self._done: queue.SimpleQueue[tuple[int, Result]] = queue.SimpleQueue()

    def open(self, job: Job[Any]) -> None:
        self._job = job

    def close(self) -> None:
        pass

    def has_room(self) -> bool:
        return len(self._deadlines) < self.slots

    def takes(self, task: Task) -> bool:
        return True

    def is_elsewhere(self, home: Hashable | None) -> bool:
        return False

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
        if key == NO_TASK and result.exception is not None:
            raise cannot_send(str(result.exception)) from result.exception
        return [] if self._deadlines.pop(key, None) is None else [(key, result)]


class InlineExecutor(Waiting):
    """Runs each task in the caller, to its end."""

    def open(self, job: Job[Any]) -> None:
        self._job, self._cache = job, Cache()

    def close(self) -> None:
        self._cache = Cache()

    def start(self, key: int, task: Task, deadline: float) -> None:
        self._deadlines[key] = deadline
        self._done.put((key, run_noting_warnings(self._job, task, self._cache)))


class BackendExecutor(Waiting):
    """Runs tasks on a joblib backend."""

    def __init__(self, slots: int, backend: Any) -> None:
        super().__init__(slots)
        self._backend = backend

    def start(self, key: int, task: Task, deadline: float) -> None:
        self._deadlines[key] = deadline
        in_background(partial(self._report, key, partial(self._call, task)))

    def _call(self, task: Task) -> Result:
        # A backend serves one `Parallel` at a time.
        parallel = Parallel(n_jobs=self.slots, backend=copy.copy(self._backend))
        return parallel([(_run_with, (self._config, task, self._job), {})])[0]


def _run_with(config: dict[str, Any], task: Task, job: Job[Any]) -> Result:
    with config_context(**config):
        return job.run(task)
