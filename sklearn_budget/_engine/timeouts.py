"""Our own work in the caller's process, which must end with the budget as a fit does."""

import io
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_CHUNK = 1 << 24
UNDOING = 1 / 3  # of the time spent copying. Freeing a forest of 0.7 GB took a fifth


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


def in_time_to_undo(seconds_left: Callable[[], float]) -> Callable[[], bool]:
    """A `must_stop` for copying that begins now, which leaves time to free what was copied.

    Freeing memory and files takes longer the more was copied, and the busier the machine is.
    """
    at_first = seconds_left()

    def must_stop() -> bool:
        left = seconds_left()
        return left < math.inf and left < UNDOING * (at_first - left)

    return must_stop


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


class StoppableReader(io.BytesIO):
    """Raises `TimeoutError` at the first read after it `must_stop`."""

    def __init__(self, data: memoryview, must_stop: Callable[[], bool]) -> None:
        super().__init__(data)
        self._must_stop = must_stop

    def read(self, size: int | None = -1) -> bytes:
        if self._must_stop():
            raise TimeoutError
        return super().read(size)


def stoppable_copy(data: memoryview, must_stop: Callable[[], bool]) -> memoryview:
    """A writable copy, or `TimeoutError` between two chunks once it `must_stop`."""
    copy = np.empty(len(data), dtype=np.uint8).data
    for start in range(0, len(data), _CHUNK):
        if must_stop():
            raise TimeoutError
        copy[start : start + _CHUNK] = data[start : start + _CHUNK]
    return copy
