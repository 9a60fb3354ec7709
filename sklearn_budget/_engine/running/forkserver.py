"""A process that imports the libraries once, and forks workers from itself in milliseconds.

It runs none of the user's code and fits nothing, so no library has started the threads or taken
the locks that make a fork unsafe. That cannot be said of the user's own process.
"""

import contextlib
import gc
import importlib
import multiprocessing
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterable
from typing import NoReturn

import numpy as np

from .. import system
from ..system import Connection
from . import child
from .launch import launch

# Any other library is imported after the fork, since its import might start a GPU or threads.
SAFE_TO_IMPORT = frozenset(
    {"imblearn", "joblib", "lightgbm", "numpy", "pandas", "pyarrow", "scipy", "sklearn", "xgboost"}
)


class ForkServer:
    """The parent's end. No request waits for an answer: the server may still be starting."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.requests, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = launch(serve, [theirs], environment)
        self._imported = set[str]()

    @property
    def is_spent(self) -> bool:
        """The server sends nothing, so a connection that can be read has been closed."""
        return self.requests.poll()

    def preload(self, modules: Iterable[str]) -> None:
        """Spare later workers these imports."""
        names = (name.split(".") for name in modules)
        safe = {".".join(parts[:2]) for parts in names if parts[0] in SAFE_TO_IMPORT}
        if new := safe - self._imported:
            self._imported |= new
            with contextlib.suppress(OSError):
                self.requests.send(sorted(new))

    def fork(self, connection: Connection, lifeline: Connection) -> "Forked":
        """If the server has died, so will this worker seem to have."""
        status, theirs = multiprocessing.Pipe(duplex=False)
        with theirs, contextlib.suppress(OSError):
            self.requests.send(None)
            system.send_files(self.requests, [c.fileno() for c in (connection, lifeline, theirs)])
        return Forked(status)

    def close(self, seconds: float) -> None:
        """Let it collect the workers that have just been killed, if it is not busy."""
        self.requests.close()
        self._process.wait(seconds)
        self._process.kill(seconds)


class Forked:
    """A worker that its lifeline kills, and whose exit code the server reports."""

    def __init__(self, status: Connection) -> None:
        self._status = status

    def kill(self, seconds: float) -> int | None:
        with self._status, contextlib.suppress(EOFError):
            return self._status.recv() if self._status.poll(seconds) else None
        return None


def serve(handle: int) -> None:
    """A request is a list of modules to import, or None and then a new worker's connections."""
    requests, statuses = system.inherit(handle, writable=True), dict[int, Connection]()
    signal.signal(signal.SIGCHLD, lambda *_: _collect(statuses, os.WNOHANG))
    with contextlib.suppress(EOFError, OSError):
        while (is_asked := requests.poll(child.IDLE_SECONDS)) or statuses:
            if is_asked and (modules := requests.recv()) is not None:
                for module in modules:
                    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                        importlib.import_module(module)
            elif is_asked:
                _fork(requests, statuses)
    requests.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _collect(statuses, 0)
    os._exit(0)


def _fork(requests: Connection, statuses: dict[int, Connection]) -> None:
    connection, lifeline, status = system.receive_files(requests)
    gc.freeze()  # or each worker's collector would copy all the pages that it shares
    handler = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # a worker must not inherit it
    try:
        with warnings.catch_warnings(action="ignore"):  # of BLAS's idle threads, which it stops
            pid = os.fork()
    except OSError:  # to the parent, this worker has died while it started
        os.close(status)
    else:
        statuses[pid] = system.inherit(status, writable=True)
        if not pid:
            for other in (requests, *statuses.values()):
                other.close()
            _work(connection, lifeline)
    os.close(connection)
    os.close(lifeline)
    signal.signal(signal.SIGCHLD, handler)
    _collect(statuses, os.WNOHANG)


def _work(connection: int, lifeline: int) -> NoReturn:
    try:
        os.setsid()
        np.random.seed()  # noqa: NPY002 (or every worker would draw the same numbers)
        child.serve(connection, lifeline)
        os._exit(0)
    except SystemExit as request:
        os._exit(request.code if isinstance(request.code, int) else 1)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    os._exit(1)


def _collect(statuses: dict[int, Connection], flags: int) -> None:
    """Report each worker that has died, after ending any process that it left behind."""
    for pid in list(statuses):
        with contextlib.suppress(OSError, KeyError):  # a signal can interrupt its own handler
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | flags):
                with statuses.pop(pid) as status:
                    system.end_group(pid)
                    status.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
