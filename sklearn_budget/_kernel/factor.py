"""Passes over the factor F of K ≈ FFᵀ, whose rows are made a tile at a time and not kept."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from sklearn import get_config

from .._design import Array, map_ranges, spans
from .kernels import OF_DISTANCE, Kernel
from .pivots import Pivots, not_semidefinite
from .sample import Sample

_TILE_ENTRIES = 2**19  # of the kernel: they are still in the cache when they are multiplied
_GRAM_ROWS = 4096  # adding a tile's product to the total is cheap only beside this many rows
_PANEL = 256
# Single precision is worth having from this many entries, and is safe while whitening magnifies
# the kernel's rounding by less than this.
_SINGLE_ENTRIES, _SINGLE_MAGNIFICATION = 2**22, 300.0


def memory_limit() -> float:
    """The most bytes that one block of the kernel may take: scikit-learn's `working_memory`."""
    return get_config()["working_memory"] * 2**20


def _tile_rows(X: Any, n_landmarks: int) -> int:
    return int(np.clip(_TILE_ENTRIES // max(n_landmarks, X.size // X.shape[0], 1), 256, 8192))


def expand(kernel: Kernel, landmarks: Any, coef: Array, X: Any) -> Array:
    """``K(X, landmarks) @ coef[:-1] + coef[-1]``, in double precision."""
    out = np.tile(coef[-1], (X.shape[0], 1))
    if len(coef) > 1:
        block, step = kernel.against(landmarks), _tile_rows(X, len(coef))

        def task(start: int, stop: int) -> None:
            for tile in spans(start, stop, step):
                out[tile] += block(X[tile]) @ coef[:-1]

        map_ranges(task, len(out), at_most=1 if callable(kernel.form) else len(out) // step)
    return out


class Factor:
    """``F = K(rows, landmarks) @ whitener``. A function is a vector of weights on the landmarks,
    with a constant as its last entry.
    """

    def __init__(self, kernel: Kernel, sample: Sample, pivots: Pivots) -> None:
        self.kernel, self.sample, self.pivots = kernel, sample, pivots
        self.landmarks = kernel.landmarks(sample.X, sample.rows[pivots.places])
        self.rank, n = len(pivots.places), len(sample.rows)
        single = (
            kernel.form in OF_DISTANCE
            and n * self.rank >= _SINGLE_ENTRIES
            and np.linalg.norm(pivots.whitener, axis=0).max() <= _SINGLE_MAGNIFICATION
        )
        self.dtype: np.dtype[np.floating] = np.dtype(np.float32 if single else np.float64)
        self._block = kernel.against(self.landmarks, self.dtype) if self.rank else None
        self._step = _tile_rows(sample.X, self.rank)
        # The user's own function need not be safe to call from two threads.
        self._threads = 1 if callable(kernel.form) else min(n * self.rank // 2**18, n // 256)
        self._kept: dict[int, Array] = {}

    def kernel_rows(self, places: Array | slice) -> Array:
        rows = self.sample.rows[places]
        return self._block(self.sample.X[rows]) if self._block else np.empty((len(rows), 0))

    def moments(self, weights: Array, Y: Array) -> tuple[Array, Array]:
        """The weighted second moments of the columns ``[F, 1, Y]``, and each row's ``‖F‖²``."""
        m, width = self.rank, self.rank + 1 + Y.shape[1]
        whitener = _flushed(self.pivots.whitener, self.dtype)
        places, explained = np.flatnonzero(weights), np.zeros(len(weights))
        roots = np.sqrt(weights / weights.max()).astype(self.dtype)

        def task(start: int, stop: int) -> Array:
            total, buffer = np.zeros((width, width)), np.empty((_GRAM_ROWS, width), self.dtype)
            for tile in spans(start, stop, _GRAM_ROWS):
                chosen = places[tile]
                F = buffer[: len(chosen)]
                for part in spans(0, len(chosen), max(self._step, 1024)):
                    K = self.kernel_rows(chosen[part])
                    for panel in spans(0, m, _PANEL):  # the whitener is triangular
                        end = panel.stop
                        np.matmul(K[:, :end], whitener[:end, panel], out=F[part, panel])
                explained[chosen] = np.einsum("ij,ij->i", F[:, :m], F[:, :m])
                F[:, m], F[:, m + 1 :] = 1, Y[chosen]
                F *= roots[chosen, None]
                total += F.T @ F
            return total

        affordable = max(2, int(memory_limit() // (12 * width * (width + _GRAM_ROWS))))
        totals = map_ranges(task, len(places), at_most=min(self._threads, affordable))
        return reduce(iadd, totals) * (weights.max() / weights.sum()), explained

    def unexplained(self, explained: Array) -> Array:
        """What the landmarks leave of each row's diagonal entry."""
        diagonal = self.kernel.diagonal(self.sample.X, self.sample.rows)
        left = diagonal - explained
        if self.kernel.is_given and left.min() < -0.01 * np.abs(diagonal).max():
            row = self.sample.rows[left.argmin()]
            raise not_semidefinite(f"row {row} is more similar to others than it can be")
        return left

    def sweep(
        self,
        coef: Array,
        respond: Callable[[slice, Array], tuple[Array, Array | None]],
        only: Array | None = None,
    ) -> tuple[Array, Array]:
        """Evaluate functions on each tile, and have `respond` turn them into sums and slopes.

        Returns the total of the sums, and the product of ``[K, 1]ᵀ`` with the slopes. As many
        tiles are kept for the next sweep as the memory limit allows. A tile in which `only` is
        all 0 is skipped.
        """
        tiles = list(spans(0, len(self.sample.rows), self._step))
        share = memory_limit() / max(len(tiles) * self._step * self.rank * self.dtype.itemsize, 1)
        weights = _flushed(coef[:-1].T, self.dtype)

        def blocks(start: int, stop: int) -> Iterator[tuple[slice, Array]]:
            for index in range(start, stop):
                if only is not None and not only[tiles[index]].any():
                    continue
                if (K := self._kept.get(index)) is None:
                    K = self.kernel_rows(tiles[index])
                    if int((index + 1) * share) > int(index * share):  # evenly, for each thread
                        self._kept[index] = K
                yield tiles[index], K

        def task(start: int, stop: int) -> tuple[Any, Array]:
            total, pulled = np.zeros(1), np.zeros(coef.shape[::-1])
            for tile, K in blocks(start, stop):
                sums, slopes = respond(tile, (weights @ K.T + coef[-1, :, None]).T)
                total = total + sums
                if slopes is not None:
                    pulled[:, :-1] += _flushed(slopes, self.dtype).T @ K
                    pulled[:, -1] += slopes.sum(axis=0)
            return total, pulled.T

        totals, products = zip(*map_ranges(task, len(tiles), at_most=self._threads), strict=True)
        return reduce(np.add, totals), reduce(np.add, products)


def _flushed(values: Array, dtype: np.dtype) -> Array:
    """In the working precision, less entries whose products would be subnormal, and so slow."""
    if dtype == np.float64:
        return values
    return np.where(np.abs(values) > 1e-18, values, 0).astype(dtype)
