"""The usual executor: each fit runs in a process that is killed and replaced if it is late."""

import contextlib
import math
import pickle
import threading
import time
import warnings
from collections.abc import Hashable, Iterator
from concurrent import futures
from dataclasses import dataclass, field, replace
from multiprocessing.connection import wait
from typing import Any

from sklearn import get_config

from .. import system
from ..timeouts import in_background
from ..trials import Outcome
from .child import Setting
from .job import Finished, Job, Result, Task, cannot_send
from .shared import SharedData
from .threads import thread_caps
from .workers import PATIENCE, Worker

GLANCE = 0.05  # seconds between looks at whether the data has been shared
SMALL_SHARE = 0.25  # of the rows: until then, a task with no more is sent with its own
MOST_FALSE_STARTS = 8  # in a row, of workers that die before they are ready


class WorkersLostError(RuntimeError):
    """No worker can be started."""


@dataclass
class _Slot:
    worker: Worker
    setting: SharedData | None = None  # the last that it was sent
    is_loading: bool = False
    key: int | None = None
    deadline: float = math.inf
    homes: set[Hashable] = field(default_factory=set)  # of the tasks that it has run

    @property
    def is_free(self) -> bool:
        return self.setting is not None and not self.is_loading and self.key is None


class ProcessExecutor:
    """The data is shared in the background. The first fits are small, and do not wait for it."""

    def __init__(self, slots: int, inner_threads: int | None, modules: list[str]) -> None:
        self.now, self._modules = time.perf_counter, modules
        self.slots = min(slots, system.MOST_WORKERS)
        self._caps = thread_caps(slots, inner_threads)
        self._closed, self._false_starts, self._has_loaded = threading.Event(), 0, False
        self._setting: SharedData | None = None
        self._sharing: futures.Future[SharedData] | None = None  # while the setting has no data
        self._is_awaited = False  # by a task that is too large to go without
        self._slots: list[_Slot] = []
        self._keep_up()  # they start here, and import while the caller prepares the job

    def open(self, job: Job[Any]) -> None:
        self._job, stop = job, self._closed.is_set
        setting = Setting(job, get_config(), list(warnings.filters), self.slots)
        self._sharing = in_background(lambda: SharedData.pack(setting, reply=False, must_stop=stop))
        if not futures.wait([self._sharing], GLANCE).done:
            bare = job.without_data()
            with _sending():
                self._setting = SharedData.pack(replace(setting, job=bare), reply=False)
        self._keep_up()

    def has_room(self) -> bool:
        is_held_up = self._is_awaited and self._sharing is not None
        return not is_held_up and any(slot.is_free for slot in self._slots)

    def takes(self, task: Task) -> bool:
        if self._sharing is not None:
            self._is_awaited = self._job.share_of_rows(task) > SMALL_SHARE
        return self.has_room()

    def is_elsewhere(self, home: Hashable | None) -> bool:
        holders = [slot for slot in self._slots if home is not None and home in slot.homes]
        return bool(holders) and not any(slot.is_free for slot in holders)

    def start(self, key: int, task: Task, deadline: float) -> None:
        free = (slot for slot in self._slots if slot.is_free)
        slot = max(free, key=lambda slot: task.home in slot.homes)
        slot.homes.add(task.home)
        slot.key, slot.deadline = key, deadline
        with _sending():
            if self._sharing is None:
                slot.worker.run(task)
            else:
                slot.worker.run(SharedData.pack(self._job.portion(task), reply=False))

    def wait(self, until: float) -> Finished:
        timeout = min([until, *(slot.deadline for slot in self._slots)]) - self.now()
        timeout = max(timeout if self._sharing is None else min(timeout, GLANCE), 0)
        readable = wait([slot.worker.connection for slot in self._slots], timeout)
        answered = [(slot, slot.worker.connection in readable) for slot in self._slots]
        finished = [done for slot, has_news in answered for done in self._collect(slot, has_news)]
        self._keep_up()
        return finished

    def close(self) -> None:
        self._closed.set()
        for slot in self._slots:
            if slot.is_free or slot.setting is None:
                slot.worker.release()
            else:
                slot.worker.kill()
        self._slots, self._setting, self._sharing = [], None, None

    def _keep_up(self) -> None:
        """Replace lost workers, and give each one that is not fitting the latest setting."""
        if self._sharing is not None and self._sharing.done():
            with _sending():
                self._setting, self._sharing = self._sharing.result(), None
        for _ in range(self.slots - len(self._slots)):
            try:
                self._slots.append(_Slot(Worker.acquire(self._caps, self._modules)))
            except OSError as error:  # the system is out of memory, processes or descriptors
                self._count_false_start(str(error))
        for slot in self._slots:
            if slot.key is not None or slot.is_loading or not slot.worker.has_started:
                continue
            if self._setting is not None and slot.setting is not self._setting:
                slot.setting, slot.is_loading, slot.homes = self._setting, True, set()
                slot.worker.open(self._setting)

    def _collect(self, slot: _Slot, has_news: bool) -> Finished:
        if not has_news:
            if slot.deadline > self.now():
                return []
            self._drop(slot, 0.0)
            return [] if slot.key is None else [(slot.key, Result(Outcome("timeout")))]
        if (result := slot.worker.receive()) is None:
            return self._mourn(slot)
        if slot.is_loading:
            slot.is_loading = False
            if result.outcome.status == "failed":
                self._fail_to_load(slot, result)
            else:
                self._false_starts = 0
                self._has_loaded |= self._sharing is None and slot.setting is self._setting
            return []
        if slot.key is None:  # it has started
            return []
        key, slot.key, slot.deadline = slot.key, None, math.inf
        return [(key, result)]

    def _mourn(self, slot: _Slot) -> Finished:
        code = self._drop(slot, PATIENCE)
        how = "" if code is None else f" with exit code {code}"
        died = f"Its process died{how}: a crash, or too little memory."
        if slot.key is not None:
            return [(slot.key, Result(Outcome("failed", error=died, raised=True, crashed=True)))]
        if not slot.is_free:
            self._count_false_start(died)
        return []

    def _fail_to_load(self, slot: _Slot, result: Result) -> None:
        """If another worker has loaded the same job, the fault is not the job's."""
        if not self._has_loaded:
            raise cannot_send(result.outcome.error)
        self._drop(slot, 0.0)
        self._count_false_start(result.outcome.error)

    def _drop(self, slot: _Slot, seconds: float) -> int | None:
        self._slots.remove(slot)
        return slot.worker.kill(seconds)

    def _count_false_start(self, cause: str) -> None:
        self._false_starts += 1
        if any(slot.setting is not None and not slot.is_loading for slot in self._slots):
            if self._false_starts >= MOST_FALSE_STARTS:  # go on with those that work
                self.slots = len(self._slots)
        elif self._false_starts >= MOST_FALSE_STARTS:
            raise WorkersLostError(
                f"{self._false_starts} workers in a row were lost before they had loaded the "
                f"estimator and the data. The last: {cause}"
            )


@contextlib.contextmanager
def _sending() -> Iterator[None]:
    try:
        yield
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise cannot_send(str(error)) from error
