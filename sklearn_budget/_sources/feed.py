"""Reading in a thread of its own, so that a slow or stalled source cannot make `fit` late."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, Generic, Self, TypeVar

from .batches import BatchError

T = TypeVar("T")

_GLANCE = 0.05  # seconds
_END: Any = object()


class Feed(Generic[T]):
    """The items of an iterator, read one ahead, until `deadline()` on `time.perf_counter`.

    An error in reading ends the items, and is kept as `error`.
    """

    def __init__(self, items: Generator[T, None, None], deadline: Callable[[], float]) -> None:
        self._deadline, self._queue, self._closed = deadline, queue.Queue[Any](1), threading.Event()
        self.has_ended, self.last_wait = False, 0.0  # seconds, for an item that did not come
        self.error: BaseException | None = None
        self._thread = threading.Thread(target=self._read, args=(items,), daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """A read that has stalled is left to end unheeded."""
        self._closed.set()
        with contextlib.suppress(queue.Empty):
            self._queue.get_nowait()
        self._thread.join(2 * _GLANCE)

    def __iter__(self) -> Iterator[T]:
        while not (self.has_ended or self.error) and (left := self._left()) > 0:
            try:
                item = self._queue.get(timeout=min(left, _GLANCE))
            except queue.Empty:
                self.last_wait += _GLANCE
                continue
            self.last_wait = 0.0
            if isinstance(item, BatchError):
                raise item
            if isinstance(item, BaseException):
                self.error = item
            elif item is _END:
                self.has_ended = True
            else:
                yield item

    def _left(self) -> float:
        return self._deadline() - time.perf_counter()

    def _read(self, items: Generator[T, None, None]) -> None:
        try:
            if all(map(self._put, items)):
                self._put(_END)
        except BaseException as error:
            self._put(error)
        finally:
            items.close()

    def _put(self, item: Any) -> bool:
        while not self._closed.is_set():
            with contextlib.suppress(queue.Full):
                self._queue.put(item, timeout=_GLANCE)
                return not self._closed.is_set()
        return False
