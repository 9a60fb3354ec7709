"""Executors run tasks until their deadlines, and report what happened."""

import math
import multiprocessing
import os
import pickle
import re
import time
import warnings
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, Protocol

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn import get_config

from ..._checks import check_integer
from ..trials import Outcome
from .child import Setting
from .job import Finished, Job, Result, Task, cannot_send
from .shared import SharedData
from .threads import thread_caps
from .unstoppable import BackendExecutor, ClusterExecutor, InlineExecutor
from .workers import Worker


class Executor(Protocol):
    """Times are seconds, on the clock that `now` reads."""

    def now(self) -> float: ...

    def open(self, job: Job, deadline: float) -> None:
        """Hand over the job, giving up at the deadline."""

    def has_room(self) -> bool:
        """Whether a task would start at once."""

    def start(self, key: int, task: Task, deadline: float) -> None: ...

    def wait(self, until: float) -> Finished:
        """Return at `until`, or sooner if tasks finish or run out of time, or if room appears."""

    def close(self) -> None:
        """Stop what is still running."""


def count_slots(n_jobs: object, pre_dispatch: object) -> int:
    """How many fits run at once. No fit is ever dispatched before it can start."""
    if n_jobs is not None and not (isinstance(n_jobs, int) or hasattr(n_jobs, "__index__")):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {n_jobs!r}.")
    slots = effective_n_jobs(n_jobs)
    if not isinstance(pre_dispatch, str):
        return min(slots, check_integer("pre_dispatch", pre_dispatch, at_least=1))
    if pre_dispatch == "all":
        return slots
    pattern = r"(?:([\d.]+)\*)?(n_jobs|\d+)(?:\*([\d.]+))?"
    if (match := re.fullmatch(pattern, pre_dispatch.replace(" ", ""))) is None:
        raise ValueError(
            "pre_dispatch must be an integer, 'all' or a multiple such as '2*n_jobs'; got "
            f"{pre_dispatch!r}."
        )
    factors = (slots if part == "n_jobs" else float(part) for part in match.groups("1"))
    return max(min(slots, int(math.prod(factors))), 1)


def choose_executor(slots: int, seconds: float) -> Executor:
    """Use processes that can be killed, unless the user chose otherwise or none are needed."""
    backend, _ = get_active_backend()
    # Inside one of joblib's workers the backend looks like a choice that nobody made.
    chosen = not isinstance(backend, LokyBackend) and not backend.nesting_level
    if chosen and hasattr(backend, "client"):  # dask's
        return ClusterExecutor(slots, backend.client)
    if seconds == math.inf and slots == 1:
        return InlineExecutor(slots)
    if chosen:
        return BackendExecutor(slots, backend)
    if multiprocessing.current_process().daemon:  # which may have no children
        return BackendExecutor(slots, "threading")
    return ProcessExecutor(slots, getattr(backend, "inner_max_num_threads", None))


@dataclass
class _Slot:
    worker: Worker
    ready: bool = False  # it has loaded the job
    key: int | None = None
    deadline: float = math.inf


class ProcessExecutor:
    """Runs each task in a process of its own, which is killed and replaced if the task is late."""

    def __init__(self, slots: int, inner_threads: int | None) -> None:
        self.now, self._n_slots = time.perf_counter, slots
        self._caps = thread_caps(slots, inner_threads)
        # They start here, and import while the caller prepares the job.
        self._slots = [_Slot(Worker.acquire(self._caps)) for _ in range(slots)]
        self._setting: SharedData | None = None

    def open(self, job: Job, deadline: float) -> None:
        setting = Setting(job, get_config(), list(warnings.filters), os.environ | self._caps)
        try:
            self._setting = SharedData.pack(setting, reply=False, deadline=deadline)
        except TimeoutError:
            return
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise cannot_send(str(error)) from error
        for slot in self._slots:
            slot.worker.open(self._setting)

    def has_room(self) -> bool:
        return any(slot.ready and slot.key is None for slot in self._slots)

    def start(self, key: int, task: Task, deadline: float) -> None:
        slot = next(slot for slot in self._slots if slot.ready and slot.key is None)
        slot.key, slot.deadline = key, deadline
        try:
            slot.worker.send(task)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise cannot_send(str(error)) from error

    def wait(self, until: float) -> Finished:
        while self._setting is not None and len(self._slots) < self._n_slots:
            self._slots.append(_Slot(Worker.acquire(self._caps)))
            self._slots[-1].worker.open(self._setting)
        active = [slot for slot in self._slots if not slot.ready or slot.key is not None]
        timeout = min([until, *(slot.deadline for slot in active)]) - self.now()
        readable = wait([slot.worker.connection for slot in active], max(timeout, 0))
        return [done for slot in active for done in self._collect(slot, readable)]

    def close(self) -> None:
        for slot in self._slots:
            if self._setting is None or (slot.ready and slot.key is None):
                slot.worker.release()
            else:
                slot.worker.kill()
        self._slots, self._setting = [], None

    def _collect(self, slot: _Slot, readable: list[Any]) -> Finished:
        answered = slot.worker.connection in readable
        if not answered and slot.deadline > self.now():
            return []
        result = slot.worker.receive() if answered else None
        if result is None:
            self._slots.remove(slot)
            code = slot.worker.kill()
            died = f"Its process died with exit code {code}: a crash, or too little memory."
            outcome = Outcome("failed", error=died, raised=True, crashed=True) if answered else None
            result = Result(outcome or Outcome("timeout"))
        if slot.key is None:
            if result.outcome.status == "failed":
                raise cannot_send(result.outcome.error)
            slot.ready = True
            return []
        key, slot.key, slot.deadline = slot.key, None, math.inf
        return [(key, result)]
