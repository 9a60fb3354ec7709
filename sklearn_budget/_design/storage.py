"""X wherever it is kept, as something to fetch a few rows from, or to visit a tile at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .devices import cast, like, namespace, to_host
from .rowwise import Array

_VISITED_ENTRIES = 2**19


def spans(start: int, stop: int, step: int) -> Iterator[slice]:
    """Consecutive slices of at most `step` that cover ``range(start, stop)``."""
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


def on_disk(X: Any) -> bool:
    """Whether X is a memory map, or a view of one."""
    while isinstance(X, np.ndarray):
        if isinstance(X, np.memmap) and X.filename is not None:
            return True
        X = X.base
    return False


class RemoteRows(ABC):
    """A matrix outside this process's memory. `size` counts its stored entries."""

    shape: tuple[int, int]
    size: int
    dtype: np.dtype

    @abstractmethod
    def __getitem__(self, rows: Array | slice) -> Any:
        """Fetch these rows."""

    @abstractmethod
    def map(self, function: Callable[..., Any], *vectors: Array) -> list[Any]:
        """``function(block, *parts)`` for each block in order, where it is kept.

        Each of `vectors` has a row for each row of X, and a block is given its own part.
        """


class DeviceMatrix(RemoteRows):
    def __init__(self, array: Any) -> None:
        self.array, self.shape = array, (int(array.shape[0]), int(array.shape[1]))
        self.size, self.dtype = self.shape[0] * self.shape[1], to_host(array[:1, :1]).dtype

    def take(self, rows: Array | slice) -> Any:
        """These rows, still on the device."""
        if isinstance(rows, slice):
            return self.array[rows]
        indices = cast(like(rows, self.array), np.int64)
        return namespace(self.array).take(self.array, indices, axis=0)

    def __getitem__(self, rows: Array | slice) -> Array:
        return to_host(self.take(rows))

    def map(self, function: Callable[..., Any], *vectors: Array) -> list[Any]:
        return [function(self.array, *vectors)]


def take(X: Any, rows: Array | slice) -> Any:
    """These rows of X, on its device if it has one."""
    return X.take(rows) if isinstance(X, DeviceMatrix) else X[rows]


def over_tiles(function: Callable[..., Any], X: Any, *vectors: Array) -> list[Any]:
    """``function(tile, *parts)`` for each tile of rows in order, wherever X is.

    The parts of `vectors` arrive on the tile's device, and the results come back to the host.
    """
    step = max(1, _VISITED_ENTRIES * X.shape[0] // max(X.size, 1))
    visit = partial(_visit, function, step)
    if isinstance(X, RemoteRows):
        return [result for results in X.map(visit, *vectors) for result in results]
    return visit(X, *vectors)


def _visit(function: Callable[..., Any], step: int, X: Any, *vectors: Array) -> list[Any]:
    return [
        to_host(function(X[rows], *(like(vector[rows], X) for vector in vectors)))
        for rows in spans(0, X.shape[0], step)
    ]


def by_row(function: Callable[[Any], Any], X: Any) -> Array:
    """A function that gives a value for each row of a tile, applied to all of X."""
    return np.concatenate(over_tiles(function, X))
