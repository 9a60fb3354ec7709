"""Worker processes that can be killed one at a time, and are kept warm between searches."""

import atexit
import contextlib
import multiprocessing
import os
import pickle
import threading
import time
from collections.abc import Iterable

from .. import system
from . import child
from .forkserver import Forked, ForkServer
from .job import Result, Task
from .launch import launch, origin
from .pickling import dumps
from .shared import SharedData

PATIENCE = 0.1  # seconds to wait for the exit code of a process that has died

_idle: list["Worker"] = []
_alive: set["Worker"] = set()
_servers: dict[tuple[object, ...], ForkServer] = {}  # by origin and limits on threads
_inherited: list[object] = []  # a forked caller's copies, which it must not clean up
_lock = threading.RLock()


class Worker:
    """The parent's end of one worker process. It is sent nothing until it `has_started`."""

    def __init__(self, thread_caps: dict[str, str], modules: Iterable[str]) -> None:
        self._thread_caps, self._origin = thread_caps, origin()
        self._born, self._sources = time.time(), set[str]()
        self._idle_since, self.has_started = time.monotonic(), False
        self._in_transit: SharedData | None = None
        self._server = _server_for(thread_caps) if system.CAN_FORK else None
        self.connection, theirs = multiprocessing.Pipe()
        lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        with theirs, lifeline:
            self._process: Forked | system.Process
            if self._server is not None:
                self._server.preload(modules)
                self._process = self._server.fork(theirs, lifeline)
            else:
                self._process = launch(child.serve, [theirs, lifeline], thread_caps)
        _alive.add(self)

    @classmethod
    def acquire(cls, thread_caps: dict[str, str], modules: Iterable[str]) -> "Worker":
        """Take a warm worker that would behave like a new one, or start one for these modules."""
        with _lock:
            for worker in _idle[::-1]:
                if worker._is_stale():
                    _idle.remove(worker)
                    worker.kill()
                elif worker._thread_caps == thread_caps:
                    _idle.remove(worker)
                    return worker
            return cls(thread_caps, modules)

    def open(self, setting: SharedData) -> None:
        """Hand over a job. The worker replies when it is ready for tasks."""
        self._send(child.OPEN, setting)
        self._send(pickle.dumps(os.environ | self._thread_caps))

    def run(self, task: Task | SharedData) -> None:
        """Shared data holds a task, after a job that has only that task's rows."""
        if isinstance(task, SharedData):
            self._send(child.RUN_ALONE, task)
        else:
            self._send(dumps(task, reply=False))

    def receive(self) -> Result | None:
        """Read a reply that is waiting. None means that the process has died."""
        try:
            reply: child.Reply = pickle.loads(self.connection.recv_bytes())
            if reply.has_model:
                reply.result.packed = packed = SharedData.receive(self.connection)
                reply.result.model = packed.unpack
        except (EOFError, OSError):
            return None
        self.has_started, self._in_transit = True, None
        self._sources.update(reply.sources)
        if self._server is not None:
            with _lock:
                self._server.preload(reply.libraries)
        return reply.result

    def release(self) -> None:
        """Drop the job, and wait for another search."""
        if self.has_started:
            self._send(child.CLOSE)
        self._idle_since = time.monotonic()
        with _lock:
            _idle.append(self)

    def kill(self, seconds: float = 0.0) -> int | None:
        """End the process and any that it started. Return its exit code, if that comes in time."""
        _alive.discard(self)
        with contextlib.suppress(OSError):
            self._lifeline.send_bytes(b"")  # closing is not enough, if a fork holds a copy
        self._close()
        return self._process.kill(seconds)

    def _send(self, message: bytes, data: SharedData | None = None) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a death
            self.connection.send_bytes(message)
            if data is not None:
                self._in_transit = data
                data.send(self.connection)

    def _close(self) -> None:
        self.connection.close()
        self._lifeline.close()

    def _is_stale(self) -> bool:
        if child.is_expiring(self._idle_since) or self._origin != origin():
            return True
        try:
            if self.connection.poll() and (self.has_started or self.receive() is None):
                return True
            return any(system.changed_at(file) >= self._born for file in self._sources)
        except OSError:
            return True


def _server_for(thread_caps: dict[str, str]) -> ForkServer:
    here = origin()
    for key, server in list(_servers.items()):
        is_used = any(worker._server is server for worker in list(_alive))
        if server.is_spent or (key[0] != here and not is_used):
            _servers.pop(key).close(0.0)
    if (key := (here, *thread_caps.items())) not in _servers:
        _servers[key] = ForkServer(thread_caps)
    return _servers[key]


@atexit.register
def stop_all() -> None:
    """End every worker, and the servers that fork them."""
    with _lock:
        for worker in list(_alive):
            worker.kill(PATIENCE)
        for server in _servers.values():
            server.close(PATIENCE)
        _idle.clear()
        _servers.clear()


def _disown() -> None:
    """A forked copy of the parent must neither use its workers nor keep them alive."""
    global _lock
    _lock = threading.RLock()
    for worker in _alive:
        worker._close()
    for server in _servers.values():
        server.requests.close()
    _inherited.extend([*_alive, *_servers.values()])
    for collection in (_idle, _alive, _servers):
        collection.clear()


system.after_fork(_disown)
