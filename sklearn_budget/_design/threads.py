"""One pool of threads for the serial kernels, which obeys the caller's thread cap.

numba's own parallel loops are not safe both from several threads and after a fork; this is.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


class _Process:
    """What the fits running in one process share."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="sklearn_budget")
        self.blas_limit: ExitStack | None = None  # while some thread holds BLAS to one thread
        self.cap_before_limit = 1


_process = _Process()


def _start_afresh() -> None:
    """A forked child has none of its parent's threads."""
    global _process
    if _process.blas_limit is not None:
        _process.blas_limit.close()
    _process = _Process()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


_cores = cache(joblib.cpu_count)


def _current_cap() -> int:
    caps = [_cores(), *(library.num_threads for library in _libraries().lib_controllers)]
    variable = os.environ.get("OMP_NUM_THREADS", "")
    if variable.isdigit():
        caps.append(int(variable))
    return min(cap for cap in caps if cap)


def thread_cap() -> int:
    """The least of the cores, the BLAS and OpenMP limits in force, and ``OMP_NUM_THREADS``."""
    with _process.lock:
        return _process.cap_before_limit if _process.blas_limit else _current_cap()


def callers_limits(libraries: ThreadpoolController) -> list[dict[str, Any]]:
    """threadpoolctl's account of these libraries, as if no thread were in `serial_blas`."""
    with _process.lock:
        before = {"num_threads": _process.cap_before_limit} if _process.blas_limit else {}
        return [pool | before if pool["user_api"] == "blas" else pool for pool in libraries.info()]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on the calling thread.

    Once woken, its threads spin for tens of milliseconds and take the cores from ours. The limit
    is process-wide, and threadpoolctl lets only the thread that set it lift it. So the first thread
    in does both, and one that comes meanwhile does neither.
    """
    process, limit = _process, ExitStack()
    with process.lock:
        if is_first := process.blas_limit is None:
            process.cap_before_limit = _current_cap()
            limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            process.blas_limit = limit
    try:
        yield
    finally:
        if is_first:
            with process.lock, limit:
                process.blas_limit = None


def map_ranges(task: Callable[[int, int], T], length: int, *, at_most: int) -> list[T]:
    """Call ``task(start, stop)`` on even parts of ``range(length)``, one part a thread."""
    parts = min(at_most, length)
    if parts <= 1 or (parts := min(parts, thread_cap())) == 1:
        return [task(0, length)]
    first, *others = pairwise(length * part // parts for part in range(parts + 1))
    with serial_blas():
        futures = [_process.pool.submit(task, *bounds) for bounds in others]
        try:
            return [task(*first), *(future.result() for future in futures)]
        finally:
            wait(futures)
