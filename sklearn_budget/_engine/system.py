"""All that differs between Linux, macOS and Windows: processes, open files, locks and memory.

A file is passed to another process without waiting for its answer, since that process may be
seconds from reading. The sender keeps the file open until it next hears from the receiver: macOS
can lose a descriptor that is closed in transit, and on Windows the receiver copies the handle.
"""

import atexit
import contextlib
import math
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import connection as connections
from pathlib import Path
from typing import Any

Connection = Any  # a socket's or a pipe's, whose classes differ on Windows

# The variable lets Linux run the tests and benchmarks of macOS's code.
_IS_LINUX = sys.platform == "linux" and "_SKLEARN_BUDGET_AS_MACOS" not in os.environ
CAN_FORK = _IS_LINUX  # macOS's own libraries, Accelerate among them, are not safe after a fork
MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize  # that one call can wait for


class Process:
    """A Python interpreter that inherits some connections, and whose descendants end with it."""

    def __init__(
        self, arguments: Sequence[str], inherited: Sequence[Connection], environment: dict[str, str]
    ) -> None:
        options = _launch_options([connection.fileno() for connection in inherited])
        python, variables = _interpreter()
        self._popen = subprocess.Popen(
            [python, *arguments],
            stdin=subprocess.DEVNULL,
            env=os.environ | environment | variables,
            **options,
        )
        self._end_descendants = _contain(self._popen.pid)

    def wait(self, seconds: float) -> int | None:
        """The exit code, if it comes in time."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._popen.wait(seconds)
        return self._popen.returncode

    def kill(self, seconds: float) -> int | None:
        """End the process, and return its exit code if that comes in time."""
        if self._popen.returncode is None:
            self._end_descendants()
            self._popen.kill()
        if (code := self.wait(seconds)) is None:  # freeing a large memory takes a while
            threading.Thread(target=self._popen.wait, daemon=True).start()
        return code


def die_with_parent(lifeline: Connection) -> None:
    """End this process, and any that it starts, when `lifeline` is written to or closed."""
    if sys.platform == "linux" and _IS_LINUX:
        import fcntl

        # The kernel sends the signal itself, so a fit that holds the GIL cannot delay it.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    elif sys.platform != "win32":
        # macOS cannot choose that signal, so a shell in this process's group waits instead.
        shell = ["/bin/sh", "-c", "read _; kill -9 0"]
        atexit.register(subprocess.Popen(shell, stdin=lifeline, stdout=subprocess.DEVNULL).kill)

    def watch() -> None:
        with contextlib.suppress(OSError):  # which is how Windows reports a closed pipe
            lifeline.poll(None)
        if sys.platform != "win32":  # there the parent's job object ends the descendants
            end_group(os.getpid())
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def memory_limit(root: Path = Path("/")) -> float:
    """The bytes that all our processes may use: the machine's, or a container's limit if lower."""
    limits = [_physical_memory()]
    for file in _limit_files(root):
        with contextlib.suppress(OSError, ValueError):  # a group with no limit may say "max"
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(root: Path) -> Iterator[Path]:
    """Those of this process's control group on Linux, and of each group that contains it."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        group = Path(path.lstrip("/"))
        # A container may see its own group as the top one, under a path that does not exist.
        for folder in (group, *group.parents):
            if not controllers:  # version 2
                yield root / "sys/fs/cgroup" / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup/memory" / folder / "memory.limit_in_bytes"


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.OpenProcess.restype = _kernel.CreateJobObjectW.restype = wintypes.HANDLE
    _TO_CONTAIN, _TO_COPY_HANDLES = 0x0101, 0x0040  # rights over a process
    _EXTENDED_LIMITS, _KILL_ON_CLOSE, _SAME_ACCESS = 9, 0x2000, 2

    def inherit(handle: int, writable: bool) -> Connection:
        os.set_handle_inheritable(handle, False)
        return connections.PipeConnection(handle, writable=writable)

    def send_files(connection: Connection, descriptors: Sequence[int]) -> None:
        connection.send((os.getpid(), [msvcrt.get_osfhandle(fd) for fd in descriptors]))

    def receive_files(connection: Connection) -> list[int]:
        (pid, handles), descriptors = connection.recv(), []
        with _opened(pid, _TO_COPY_HANDLES) as sender:
            for handle in handles:
                own, this_process = wintypes.HANDLE(), wintypes.HANDLE(-1)
                ends = sender, wintypes.HANDLE(handle), this_process, ctypes.byref(own)
                _require(_kernel.DuplicateHandle(*ends, 0, False, _SAME_ACCESS))
                descriptors.append(msvcrt.open_osfhandle(own.value or 0, os.O_NOINHERIT))
        return descriptors

    def lock(descriptor: int) -> None:
        os.lseek(descriptor, 0, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def changed_at(path: str) -> float:
        """A file that was copied into place keeps its time of modification, but is created anew."""
        status = os.stat(path)
        return max(status.st_mtime, getattr(status, "st_birthtime", None) or status.st_ctime)

    def after_fork(action: Callable[[], None]) -> None:
        """There is no fork here."""

    def _physical_memory() -> float:
        kibibytes = ctypes.c_ulonglong()  # it stays 0 on a virtual machine that does not say
        _kernel.GetPhysicallyInstalledSystemMemory(ctypes.byref(kibibytes))
        return 1024 * kibibytes.value or math.inf

    def _interpreter() -> tuple[str, dict[str, str]]:
        """A virtual environment's python.exe only launches the real one, which we must hold."""
        real = getattr(sys, "_base_executable", sys.executable)
        return real, {} if real == sys.executable else {"__PYVENV_LAUNCHER__": sys.executable}

    def _launch_options(handles: list[int]) -> dict[str, Any]:
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
        # A group of its own keeps Ctrl-C for the parent, which decides what to stop.
        return {"startupinfo": startup, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}

    def _contain(pid: int) -> Callable[[], object]:
        """Put the process in a job object, which ends its members when its one handle closes."""
        job = wintypes.HANDLE(_require(_kernel.CreateJobObjectW(None, None)))
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, whose fifth word holds the flags.
        limits = (wintypes.DWORD * (36 if sys.maxsize > 2**32 else 28))(0, 0, 0, 0, _KILL_ON_CLOSE)
        size = ctypes.sizeof(limits)
        _require(_kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, size))
        with contextlib.suppress(OSError), _opened(pid, _TO_CONTAIN) as process:  # it may be dead
            _kernel.AssignProcessToJobObject(job, process)
        return lambda: _kernel.CloseHandle(job)

    @contextlib.contextmanager
    def _opened(pid: int, rights: int) -> Iterator[wintypes.HANDLE]:
        process = wintypes.HANDLE(_require(_kernel.OpenProcess(rights, False, pid)))
        try:
            yield process
        finally:
            _kernel.CloseHandle(process)

    def _require(result: int) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

else:

    def inherit(handle: int, writable: bool) -> Connection:
        """The connection whose number a parent gave this process."""
        os.set_inheritable(handle, False)
        return connections.Connection(handle, writable=writable)

    def send_files(connection: Connection, descriptors: Sequence[int]) -> None:
        with _socket_of(connection) as line:
            socket.send_fds(line, [b"."], descriptors)

    def receive_files(connection: Connection) -> list[int]:
        with _socket_of(connection) as line:
            descriptors = socket.recv_fds(line, 1, 8)[1]
        if not descriptors:
            raise EOFError
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return descriptors

    def lock(descriptor: int) -> None:
        """Raise at once if the file is locked. The lock goes when its process does."""
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def changed_at(path: str) -> float:
        return os.stat(path).st_ctime

    def after_fork(action: Callable[[], None]) -> None:
        os.register_at_fork(after_in_child=action)

    def _physical_memory() -> float:
        pages = os.sysconf("SC_PHYS_PAGES")
        return pages * os.sysconf("SC_PAGE_SIZE") if pages > 0 else math.inf

    def _interpreter() -> tuple[str, dict[str, str]]:
        return sys.executable, {}

    def _launch_options(handles: list[int]) -> dict[str, Any]:
        # A session of its own also keeps Ctrl-C for the parent, which decides what to stop.
        return {"pass_fds": handles, "start_new_session": True}

    def _contain(pid: int) -> Callable[[], object]:
        """The process leads a group, which its descendants join."""
        return lambda: end_group(pid)

    def end_group(pid: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS's, for a dead group
            os.killpg(pid, signal.SIGKILL)

    @contextlib.contextmanager
    def _socket_of(connection: Connection) -> Iterator[socket.socket]:
        with socket.socket(fileno=os.dup(connection.fileno())) as line:
            line.setblocking(True)  # `socket.setdefaulttimeout` would change the connection too
            yield line
