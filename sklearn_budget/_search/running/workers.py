"""Worker processes that can be killed one at a time, and are kept warm between searches."""

import contextlib
import os
import pickle
import signal
import sys
import threading
import time
import weakref

from joblib.externals.loky.backend import get_context

from . import child
from .job import Result, Task
from .pickling import dumps
from .shared import SharedData

_idle: list["Worker"] = []
_alive: "weakref.WeakSet[Worker]" = weakref.WeakSet()
_lock = threading.Lock()


class Worker:
    """The parent's end of one worker process."""

    def __init__(self, thread_caps: dict[str, str]) -> None:
        self._thread_caps, self._origin = thread_caps, _origin()
        self._born, self._sources = time.time(), set[str]()
        self._idle_since = time.monotonic()
        # joblib's launcher does not import `__main__`, so scripts need no guard.
        context = get_context("loky")
        self.connection, theirs = context.Pipe()
        lifeline, self._lifeline = context.Pipe(duplex=False)
        self._process = context.Process(
            target=child.serve, args=(theirs, lifeline), env=thread_caps, daemon=True
        )
        with theirs, lifeline:
            self._process.start()
        _alive.add(self)

    @classmethod
    def acquire(cls, thread_caps: dict[str, str]) -> "Worker":
        """Take a warm worker that would behave like a new one, or else start one."""
        with _lock:
            for worker in _idle[::-1]:
                if worker._is_stale():
                    _idle.remove(worker)
                    worker.kill()
                elif worker._thread_caps == thread_caps:
                    _idle.remove(worker)
                    return worker
        return cls(thread_caps)

    def open(self, setting: SharedData) -> None:
        """Hand over a job. The worker replies when it is ready for tasks."""
        with contextlib.suppress(ConnectionError):  # `receive` reports a death
            self.connection.send_bytes(child.OPEN)
            setting.send(self.connection, self._process.pid)

    def send(self, task: Task) -> None:
        with contextlib.suppress(ConnectionError):
            self.connection.send_bytes(dumps(task, reply=False))

    def receive(self) -> Result | None:
        """Read a reply that is waiting. None means that the process has died."""
        try:
            reply: child.Reply = pickle.loads(self.connection.recv_bytes())
            if reply.has_model:
                reply.result.model = SharedData.receive(self.connection).unpack
        except (EOFError, ConnectionError):
            return None
        self._sources.update(reply.sources)
        return reply.result

    def release(self) -> None:
        """Drop the job, and wait for another search."""
        with contextlib.suppress(ConnectionError):
            self.connection.send_bytes(child.CLOSE)
        self._idle_since = time.monotonic()
        with _lock:
            _idle.append(self)

    def kill(self) -> int | None:
        """End the process and any that it started. Return its exit code, if it comes promptly."""
        if sys.platform == "win32":
            self._process.terminate()
        elif self._process.is_alive():
            # A worker that is still starting has no group of its own yet.
            for send in (os.killpg, os.kill):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    send(self._process.pid, signal.SIGKILL)
        self._close()
        self._process.join(0.1)
        return self._process.exitcode

    def _close(self) -> None:
        self.connection.close()
        self._lifeline.close()

    def _is_stale(self) -> bool:
        expiring = time.monotonic() - self._idle_since > 0.9 * child.IDLE_SECONDS
        if expiring or self._origin != _origin() or self.connection.poll():
            return True
        try:
            return any(os.stat(file).st_ctime >= self._born for file in self._sources)
        except OSError:
            return True


def _origin() -> tuple[list[str], str]:
    return list(sys.path), os.getcwd()


def _disown() -> None:
    """A forked copy of the parent must neither use its workers nor keep them alive."""
    global _lock
    _lock = threading.Lock()
    _idle.clear()
    for worker in list(_alive):
        worker._close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown)
