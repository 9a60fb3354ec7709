"""What a worker process does, and the messages that it exchanges with its parent.

A worker sends a `Reply` when it has started, and one for each message but `CLOSE`. Shared data
follows `OPEN`, `RUN_ALONE`, and a reply that has a model. After `OPEN`'s comes the caller's
environment. Any other message is a pickled task.
"""

import contextlib
import copy
import os
import pickle
import sys
import time
import warnings
from dataclasses import dataclass, replace
from typing import Any

from joblib import parallel_config
from sklearn import config_context

from ..._common.installed import is_installed
from .. import system
from ..cache import Cache
from ..trials import Outcome
from .job import Job, Result, failure
from .pickling import dumps
from .shared import SharedData

OPEN, RUN_ALONE, CLOSE = b"open", b"run alone", b"close"
IDLE_SECONDS = 300.0


@dataclass(frozen=True)
class Setting:
    """A job, with the state of the caller's interpreter that it should see."""

    job: Job[Any]
    config: dict[str, Any]
    filters: list[Any]
    n_workers: int


@dataclass(frozen=True)
class Reply:
    result: Result
    has_model: bool
    # Imported since the last reply: the user's own files, and the names of installed modules.
    sources: list[str]
    libraries: list[str]


def is_expiring(idle_since: float) -> bool:
    """Whether a process that has had no work since then is about to end."""
    return time.monotonic() - idle_since > 0.9 * IDLE_SECONDS


def serve(connection: int, lifeline: int) -> None:
    """Run jobs until the parent goes, or has none to give for a long time."""
    system.die_with_parent(system.inherit(lifeline, writable=False))
    with contextlib.suppress(EOFError, OSError):
        _Child(system.inherit(connection, writable=True)).serve()


class _Child:
    def __init__(self, connection: system.Connection) -> None:
        self._connection, self._seen = connection, set(sys.modules)
        self._data: SharedData | None = None
        self._setting: Setting | None = None  # unpacked from the data, while no fit has spoilt it
        self._in_transit: SharedData | None = None
        self._cache = Cache()

    def serve(self) -> None:
        self._reply(Result(Outcome("fitted")))
        while self._data is not None or self._connection.poll(IDLE_SECONDS):
            message, self._in_transit = self._connection.recv_bytes(), None
            data = SharedData.receive(self._connection) if message in (OPEN, RUN_ALONE) else None
            if message in (OPEN, CLOSE):
                self._data, self._setting, self._cache = data, None, Cache()
            if message == OPEN:  # before the job is unpacked, which imports the user's modules
                environment = self._connection.recv()
                os.environ.clear()
                os.environ.update(environment)
            if message != CLOSE:
                self._reply(self._answer(message, data))

    def _answer(self, message: bytes, data: SharedData | None) -> Result:
        assert self._data is not None
        with warnings.catch_warnings(record=True) as caught:
            try:
                setting = self._setting = self._setting or self._data.unpack(shared=True)
                if message == OPEN:
                    return Result(Outcome("fitted"))
                self._cache.n_workers = setting.n_workers
                warnings.filters[:] = setting.filters  # type: ignore[index]
                job, task = data.unpack() if data else (setting.job, pickle.loads(message))
                if task.train is None:  # the fit is given the data itself, and may write to it
                    self._setting = None
                # As in joblib's own workers, an estimator's n_jobs means threads.
                with (
                    config_context(**setting.config),
                    parallel_config("threading", nesting_level=1),
                ):
                    result = job.run(task, self._cache, owns_data=True)
            except Exception as exception:  # the job, or a value of the grid, could not be loaded
                result = failure(exception)
        return replace(result, warnings=[(item.category, str(item.message)) for item in caught])

    def _reply(self, result: Result) -> None:
        began = time.perf_counter()
        if result.model is not None:
            try:
                self._in_transit = SharedData.pack(result.model(), reply=True)
            except Exception as exception:
                exception.add_note("The fitted model could not be sent back from its worker.")
                result = failure(exception, result.outcome.fit_time)
            # Loading copies the arrays from the file, and a tree or a booster copies them again.
            result = replace(result, model=None, load_time=2 * (time.perf_counter() - began))
        try:
            copy.copy(result.exception), dumps(result.exception, reply=True)
        except Exception:  # it could not be rebuilt, and its text is in the outcome
            result.exception = None
        reply = Reply(result, self._in_transit is not None, *self._new_imports())
        print(end="", flush=True)  # what the fit printed would be lost if this worker were killed
        self._connection.send_bytes(dumps(reply, reply=True))
        if self._in_transit is not None:
            self._in_transit.send(self._connection)

    def _new_imports(self) -> tuple[list[str], list[str]]:
        sources, libraries = list[str](), list[str]()
        if len(self._seen) != len(sys.modules):
            modules = dict(sys.modules)
            for name in modules.keys() - self._seen:
                file = getattr(modules[name], "__dict__", {}).get("__file__")
                if isinstance(file, str) and is_installed(name, file):
                    libraries.append(name)
                elif isinstance(file, str):
                    sources.append(file)
            self._seen = set(modules)
        return sources, libraries
