"""What a worker process does, and the messages that it exchanges with its parent.

The parent sends `OPEN` and shared data, then any number of tasks, then `CLOSE`. Each but the last
gets one `Reply`, followed by shared data if a model comes back.
"""

import copy
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

from joblib import parallel_config
from sklearn import config_context

from ..trials import Outcome
from .job import Job, Result, failure, run
from .pickling import INSTALLED, dumps
from .shared import SharedData

OPEN, CLOSE = b"open", b"close"
IDLE_SECONDS = 300.0


@dataclass(frozen=True)
class Setting:
    """A job, with the state of the caller's interpreter that it should see."""

    job: Job
    config: dict[str, Any]
    filters: list[Any]
    environment: dict[str, str]


@dataclass(frozen=True)
class Reply:
    result: Result
    has_model: bool
    sources: list[str]  # the user's files imported since the last reply


def serve(connection: Connection, lifeline: Connection) -> None:
    """Run jobs until the parent goes, or has none to give for a long time."""
    _die_with_parent(lifeline)
    # Being a daemon lets the parent exit without waiting, but would forbid estimators to fork.
    multiprocessing.current_process().daemon = False
    seen: set[str] = set()
    try:
        while connection.poll(IDLE_SECONDS):
            if connection.recv_bytes() == OPEN:
                _serve_job(connection, seen)
    except (EOFError, ConnectionError):
        pass


def _serve_job(connection: Connection, seen: set[str]) -> None:
    try:
        data = SharedData.receive(connection)
        setting: Setting = data.unpack(shared=True)
    except Exception as exception:
        _reply(connection, failure(exception), seen)
        return
    os.environ.clear()
    os.environ.update(setting.environment)
    _reply(connection, Result(Outcome("fitted")), seen)
    spoilt = False  # by a fit that was given the data itself, and may have written to it
    # As in joblib's own workers, an estimator's n_jobs means threads.
    with config_context(**setting.config), parallel_config("threading", nesting_level=1):
        while (message := connection.recv_bytes()) != CLOSE:
            with warnings.catch_warnings(record=True) as caught:
                warnings.filters[:] = setting.filters  # type: ignore[index]
                try:
                    task = pickle.loads(message)
                    if spoilt:
                        setting = data.unpack(shared=True)
                    spoilt = task.train is None
                    result = run(replace(setting.job, disposable=True), task)
                except Exception as exception:  # a value of the grid could not be loaded
                    result = failure(exception)
            result.warnings = [(item.category, str(item.message)) for item in caught]
            _reply(connection, result, seen)
            del result


def _reply(connection: Connection, result: Result, seen: set[str]) -> None:
    began, data = time.perf_counter(), None
    if result.model is not None:
        try:
            data = SharedData.pack(result.model(), reply=True)
        except Exception as exception:
            exception.add_note("The fitted model could not be sent back from its worker process.")
            result = failure(exception, result.outcome.fit_time)
    result = replace(result, model=None, load_time=time.perf_counter() - began)
    try:
        copy.copy(result.exception), dumps(result.exception, reply=True)
    except Exception:  # it could not be rebuilt, and its text is in the outcome
        result.exception = None
    reply = Reply(result, data is not None, _new_sources(seen))
    sys.stdout.flush()
    connection.send_bytes(dumps(reply, reply=True))
    if data is not None:
        data.send(connection, os.getppid())


def _new_sources(seen: set[str]) -> list[str]:
    if len(seen) == len(sys.modules):
        return []
    modules = dict(sys.modules)
    files = [
        getattr(modules[name], "__dict__", {}).get("__file__") for name in modules.keys() - seen
    ]
    seen.clear()
    seen.update(modules)
    return [file for file in files if isinstance(file, str) and not file.startswith(INSTALLED)]


def _die_with_parent(lifeline: Connection) -> None:
    """End this process, and any that it starts, when the parent's end of `lifeline` closes."""
    if sys.platform != "win32":
        os.setsid()  # also keeps Ctrl-C for the parent, which decides what to stop
    if sys.platform == "linux":
        import fcntl

        # The kernel sends the signal itself, so a fit that holds the GIL cannot delay it.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
