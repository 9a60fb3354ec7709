"""Our own work in the caller's process, which must end with the budget as a fit does."""

import io
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")

_CHUNK = 1 << 24


class OutOfTimeError(Exception):
    """Its text says what was being done."""


def in_background(work: Callable[[], T]) -> Future[T]:
    """On a thread that, unlike those of a pool, does not delay the interpreter's exit."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as exception:
            future.set_exception(exception)

    threading.Thread(target=run, daemon=True).start()
    return future


def within(seconds: float, doing: str, work: Callable[[], T]) -> T:
    """Work that takes longer is left to finish unheeded, so it must touch nothing of the user's."""
    if seconds == math.inf:
        return work()
    if not wait([future := in_background(work)], min(seconds, threading.TIMEOUT_MAX)).done:
        raise OutOfTimeError(doing)
    return future.result()


class StoppableWriter(io.RawIOBase):
    """Writes in chunks, and raises `TimeoutError` between two of them once it `must_stop`."""

    def __init__(
        self, write: Callable[[memoryview], object], must_stop: Callable[[], bool]
    ) -> None:
        self._write, self._must_stop = write, must_stop

    def write(self, data: Any) -> int:
        view = data.raw() if hasattr(data, "raw") else memoryview(data)
        for start in range(0, len(view), _CHUNK):
            if self._must_stop():
                raise TimeoutError
            self._write(view[start : start + _CHUNK])
        return len(view)
