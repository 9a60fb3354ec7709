"""What a worker keeps of one search's fits, within its share of the memory."""

import contextlib
import itertools
import sys
import threading
import time
import types
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn import get_config

from . import system

T = TypeVar("T")

_MEMORY_SHARE = 0.25  # for the caches of all workers. The rest is for the data and the fits
_ITEMS_WEIGHED = 8  # of a container: the others are taken to be like them
_DEEPEST = 12


class Kept(NamedTuple):
    value: Any
    seconds: float  # that it would take to make again
    n_bytes: float


class Cache:
    """The entry that was used longest ago is the first to go. Threads may share one."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, Kept] = {}
        self._lock = threading.Lock()
        self.n_workers = 1  # on this machine, each with a cache of its own

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets an empty one."""
        return Cache, ()

    def get(self, key: Hashable) -> Kept | None:
        with self._lock:
            if key in self._entries:
                self._entries[key] = self._entries.pop(key)
            return self._entries.get(key)

    def put(self, key: Hashable, value: Any, seconds: float) -> bool:
        """Return whether there was room."""
        kept, share = Kept(value, seconds, size_of(value)), self._room_for_all / self.n_workers
        room = min(get_config()["working_memory"] * 2**20, share)
        if kept.n_bytes > room:
            return False
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = kept
            while sum(entry.n_bytes for entry in self._entries.values()) > room:
                del self._entries[next(iter(self._entries))]
        return True

    def recall(self, key: Hashable, make: Callable[[], T]) -> T:
        """The value under this key, which is made and kept if there is none."""
        if (kept := self.get(key)) is not None:
            return kept.value
        began, value = time.perf_counter(), make()
        self.put(key, value, time.perf_counter() - began)
        return value

    @cached_property
    def _room_for_all(self) -> float:
        return _MEMORY_SHARE * system.memory_limit()


def size_of(value: Any) -> float:
    """About how many bytes it holds. To pickle a large vocabulary would cost as much as its fit."""
    seen: dict[int, Any] = {}  # held, so that no id is used again

    def weigh(value: Any, depth: int, *, is_sampled: bool = True) -> float:
        if id(value) in seen or depth > _DEEPEST or isinstance(value, type | types.ModuleType):
            return 0
        seen[id(value)] = value
        if isinstance(value, np.ndarray):
            holds_objects = value.dtype == object
            return value.nbytes + (
                weigh_items(value.flat, value.size, depth) if holds_objects else 0
            )
        if isinstance(value, dict) and not is_sampled:  # attributes, which differ too much
            return sum(weigh(item, depth + 1) for item in value.values())
        if isinstance(value, dict | list | tuple | set):
            items = value.items() if isinstance(value, dict) else value
            return sys.getsizeof(value) + weigh_items(items, len(value), depth)
        if hasattr(value, "iloc"):
            return float(np.sum(value.memory_usage(deep=True)))
        with contextlib.suppress(Exception):  # the state shows what a compiled library holds
            if (state := value.__getstate__()) is not None:
                return weigh(state, depth + 1, is_sampled=False)
        return getattr(value, "nbytes", 0) or sys.getsizeof(value)

    def weigh_items(items: Any, count: int, depth: int) -> float:
        sizes = [weigh(item, depth + 1) for item in itertools.islice(items, _ITEMS_WEIGHED)]
        return sum(sizes) * count / max(len(sizes), 1)

    return weigh(value, 0)
