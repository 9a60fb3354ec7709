"""Passes over the kernel between rows and landmarks, which is made a tile at a time."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn import get_config

from .._design import (
    DEVICE_ENTRIES,
    Array,
    DeviceMatrix,
    Resident,
    Shards,
    cast,
    like,
    map_ranges,
    namespace,
    on_disk,
    spans,
    take,
    to_host,
)
from .kernels import Kernel

# Takes the values of some functions on a tile, and the tile's part of each vector. Returns sums
# over its rows, and perhaps a slope for each value.
Respond = Callable[..., tuple[Array, Array | None]]

_TILE_ENTRIES = 2**19  # of the kernel: they are still in the cache when they are multiplied
_SMALLER_TILE = 4  # times, for one pass over the kernel, which then stays in the nearer cache
_GRAM_ROWS = 4096  # adding a tile's product to the total is cheap only beside this many rows
_PANEL = 256
_POINT_ENTRIES = 2**17  # of X, transformed at once: on one tile, most of the time would be overhead
_KEPT_SHARE = 0.03  # of a memory map's size


def memory_limit() -> float:
    """The most bytes that one block of the kernel may take: scikit-learn's `working_memory`."""
    return get_config()["working_memory"] * 2**20


def _tile_rows(X: Any, n_landmarks: int) -> int:
    width = max(n_landmarks, X.size // X.shape[0], 1)
    if isinstance(X, DeviceMatrix):
        return max(DEVICE_ENTRIES // width, 256)
    return int(np.clip(_TILE_ENTRIES // width, 256, 8192))


def _tiles_a_span(X: Any, step: int) -> int:
    """How many tiles of so many rows are transformed together."""
    return max(_POINT_ENTRIES * X.shape[0] // max(X.size, 1) // step, 1)


def _may_thread(kernel: Kernel, X: Any) -> bool:
    """The user's own function need not be safe to call from two threads."""
    return not callable(kernel.form) and not isinstance(X, DeviceMatrix)


def expand(kernel: Kernel, landmarks: Any, coef: Array, X: Any, dtype: str = "f8") -> Array:
    """``K(X, landmarks) @ coef[:-1] + coef[-1]`` for new rows, with K in this precision."""
    if isinstance(X, Shards):
        return np.concatenate(X.map(partial(expand, kernel, landmarks, coef, dtype=dtype)))
    out = np.tile(coef[-1], (X.shape[0], 1))
    if len(coef) > 1:
        block, step = kernel.against(landmarks, dtype), _tile_rows(X, len(coef))
        if not isinstance(X, DeviceMatrix):
            step //= _SMALLER_TILE
        slopes = coef[:-1].astype(dtype, copy=False)

        def task(start: int, stop: int) -> None:
            for span in spans(start, stop, step * _tiles_a_span(X, step)):
                points = kernel.points(take(X, span))
                for tile in spans(0, points.shape[0], step):
                    K = block(points[tile])
                    out[span][tile] += to_host(K @ like(slopes, K))

        most = len(out) // step // _SMALLER_TILE
        map_ranges(task, len(out), at_most=most if _may_thread(kernel, X) else 1)
    return out


class Tiles:
    """For these rows of X, in memory, in a file or on a device. A vector has an entry for each."""

    def __init__(
        self,
        kernel: Kernel,
        landmarks: Any,
        dtype: DTypeLike,
        X: Any,
        rows: Array,
        folds: Array,
        *,
        keep: bool = True,
    ) -> None:
        self._X, self._rows, self._dtype = X, rows, np.dtype(dtype)
        self._kernel, self._folds = kernel, folds
        n, self._rank = len(rows), landmarks.shape[0]
        self._block = kernel.against(landmarks, dtype) if self._rank else None
        self._step = _tile_rows(X, self._rank)
        self._threads = min(n * self._rank // 2**18, n // 256) if _may_thread(kernel, X) else 1
        # A file is read from start to end, whatever the order of the rows.
        self._order = np.argsort(rows) if on_disk(X) else None
        self._room = memory_limit() if keep else 0.0
        if on_disk(X):
            self._room = min(self._room, _KEPT_SHARE * X.nbytes)
        self._kept: dict[int, Any] = {}
        # Points that took work to make are worth more than the tiles that would fit in their place.
        self._kept_points: dict[int, Any] | None = None
        if self._rank and kernel.transform is not None and kernel.transform.has_lookups:
            needed = 8 * n * landmarks.shape[1]
            if needed < self._room / 2 and self._room < n * self._rank * self._dtype.itemsize:
                self._kept_points, self._room = {}, self._room - needed

    def _points(self, places: Array | slice) -> Any:
        return self._kernel.points(take(self._X, self._rows[places]), self._folds[places])

    def _against(self, points: Any) -> Any:
        if self._block is None:
            return like(np.empty((points.shape[0], 0)), points)
        return self._block(points)

    def _span(self, number: int, n_tiles: int) -> Any:
        """The points of that span of so many tiles."""
        kept = {} if self._kept_points is None else self._kept_points
        if number not in kept:
            span = slice(number * n_tiles * self._step, (number + 1) * n_tiles * self._step)
            kept[number] = self._points(span if self._order is None else self._order[span])
        return kept[number]

    def moments(self, whitener: Array, weights: Array, Y: Array) -> tuple[Array, Array]:
        """With F the whitened kernel: the weighted Gram matrix of ``[F, 1, Y]``, and ``‖Fᵢ‖²``."""
        m, width, origin = self._rank, self._rank + 1 + Y.shape[1], take(self._X, slice(0, 0))
        whitener, xp = like(_flushed(whitener, self._dtype), origin), namespace(origin)
        places, explained = np.flatnonzero(weights), np.zeros(len(weights))
        if self._order is not None:
            places = self._order[weights[self._order] > 0]
        height = min(max(_GRAM_ROWS, self._step), len(places) or 1)

        def task(start: int, stop: int) -> Array:
            total = like(np.zeros((width, width)), origin)
            buffer = like(np.empty((height, width), self._dtype), origin)
            for tile in spans(start, stop, height):
                chosen = places[tile]
                F = buffer[: len(chosen)]
                for part in spans(0, len(chosen), max(self._step, 1024)):
                    K = self._against(self._points(chosen[part]))
                    for panel in spans(0, m, _PANEL):  # the whitener is triangular
                        F[part, panel] = K[:, : panel.stop] @ whitener[: panel.stop, panel]
                explained[chosen] = to_host(xp.vecdot(F[:, :m], F[:, :m]))
                F[:, m], F[:, m + 1 :] = 1, like(Y[chosen], F)
                F *= cast(like(np.sqrt(weights[chosen, None]), F), self._dtype)
                total += F.T @ F
            return to_host(total)

        affordable = max(2, int(memory_limit() // (12 * width * (width + _GRAM_ROWS))))
        totals = map_ranges(task, len(places), at_most=min(self._threads, affordable))
        return reduce(iadd, totals), explained

    def sweep(
        self, coef: Array, respond: Respond, *vectors: Array, only: Array | None = None
    ) -> tuple[Array, Array]:
        """Evaluate functions on each tile, and have `respond` turn them into sums and slopes.

        Returns the total of the sums, and the product of ``[K, 1]ᵀ`` with the slopes. As many
        tiles are kept for the next sweep as the memory limit allows. A tile in which `only` is
        all 0 is skipped.
        """
        tiles: list[Any] = list(spans(0, len(self._rows), self._step))
        if self._order is not None:
            tiles = [self._order[tile] for tile in tiles]
        share = self._room / max(len(tiles) * self._step * self._rank * self._dtype.itemsize, 1)
        weights = _flushed(coef[:-1].T, self._dtype)

        together = _tiles_a_span(self._X, self._step)

        def blocks(start: int, stop: int) -> Iterator[tuple[Any, Any]]:
            latest: dict[int, Any] = {}
            for index in range(start, stop):
                if only is not None and not only[tiles[index]].any():
                    continue
                if (K := self._kept.get(index)) is None:
                    span, place = divmod(index, together)
                    latest = {span: latest[span] if span in latest else self._span(span, together)}
                    K = self._against(latest[span][place * self._step : (place + 1) * self._step])
                    if int((index + 1) * share) > int(index * share):  # evenly, for each thread
                        self._kept[index] = K
                yield tiles[index], Resident(K) if isinstance(self._X, DeviceMatrix) else K

        def task(start: int, stop: int) -> tuple[Any, Array]:
            total, pulled = np.zeros(1), np.zeros(coef.shape[::-1])
            for tile, K in blocks(start, stop):
                z = (weights @ K.T + coef[-1, :, None]).T
                sums, slopes = respond(z, *(vector[tile] for vector in vectors))
                total = total + sums
                if slopes is not None:
                    pulled[:, :-1] += _flushed(slopes, self._dtype).T @ K
                    pulled[:, -1] += slopes.sum(axis=0)
            return total, pulled.T

        totals, products = zip(*map_ranges(task, len(tiles), at_most=self._threads), strict=True)
        return reduce(np.add, totals), reduce(np.add, products)

    def values(self, coef: Array) -> Array:
        """Of these functions, on every row."""
        out = np.empty((len(self._rows), coef.shape[1]))

        def keep(z: Array, places: Array) -> tuple[Array, None]:
            out[places] = z
            return np.zeros(1), None

        self.sweep(coef, keep, np.arange(len(out)))
        return out


def _flushed(values: Array, dtype: np.dtype) -> Array:
    """In the working precision, less entries whose products would be subnormal, and so slow."""
    if dtype == np.float64:
        return values
    return np.where(np.abs(values) > 1e-18, values, 0).astype(dtype)
