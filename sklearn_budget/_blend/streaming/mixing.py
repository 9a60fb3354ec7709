"""Chunks that each resemble the whole source, even if that is sorted by y.

A pass would forget one class while it learned the next. So rows wait in a queue for their stratum
of y, and the next block to be read is one that has rows of the stratum that is shortest.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ..._design import Array
from ..._sources.blocks import Block
from .chunks import Chunk

_CHUNK_ENTRIES = 2**23
_PATIENCE = 0.05  # of the time, for which rows may wait for others
_BLOCKS_A_WORKER = 8
_MOST_CHUNKS = 4  # whose worth of rows may wait. Beyond that, the longest queue loses rows


@dataclass(frozen=True)
class Strata:
    """A row's stratum is its encoded y's place among the `edges`.

    `sampled` has each block's rows in the sample, in the order for reading, and `blocks_of` lists
    the blocks in which the sample found each stratum.
    """

    edges: Array
    shares: Array
    sampled: dict[Block, Array]
    blocks_of: list[list[Block]]
    # Of the `shared` blocks, which other workers read too, only a `stripe` of the rows is taken.
    shared: frozenset[Block] = frozenset()
    stripe: tuple[int, int] = 0, 1

    def for_worker(self, blocks: set[Block], place: int, n_workers: int) -> "Strata":
        """A stratum of few blocks cannot be dealt out evenly, so every worker shares those."""
        few = (own for own in self.blocks_of if len(own) < _BLOCKS_A_WORKER * n_workers)
        shared = frozenset(chain(*few) if len(self.shares) > 1 else ())
        sampled = {b: rows for b, rows in self.sampled.items() if b in blocks or b in shared}
        blocks_of = [[block for block in own if block in sampled] for own in self.blocks_of]
        return Strata(self.edges, self.shares, sampled, blocks_of, shared, (place, n_workers))


def mixed_chunks(
    strata: Strata, read: Callable[[Block], Chunk], n_fields: int, deadline: float
) -> Iterator[Chunk]:
    """A slow source gives smaller chunks, so that its rows are learned before `deadline`."""
    size, shares = _CHUNK_ENTRIES // n_fields, strata.shares
    queues, held = [deque[Chunk]() for _ in shares], np.zeros(len(shares), int)
    unread, supplies = set(strata.sampled), [iter(blocks) for blocks in strata.blocks_of]

    def taken(counts: Array) -> list[Chunk]:
        held[:] -= counts
        return [part for own in zip(queues, counts, strict=True) for part in _first_rows(*own)]

    due = time.perf_counter() + (patience := _PATIENCE * (deadline - time.perf_counter()))
    while time.perf_counter() < deadline:
        shortest = int(np.argmin(held / shares))
        block = next((block for block in supplies[shortest] if block in unread), None)
        if block is not None:
            unread.remove(block)
            chunk, (first, step) = read(block), strata.stripe
            if block in strata.shared:
                chunk = chunk.take(np.arange(first, len(chunk), step))
            of_rows = np.searchsorted(strata.edges, chunk.targets.y)
            for stratum in np.flatnonzero(counts := np.bincount(of_rows, minlength=len(shares))):
                is_all = counts[stratum] == len(chunk)
                queues[stratum].append(
                    chunk if is_all else chunk.take(np.flatnonzero(of_rows == stratum))
                )
            held += counts
        is_due = block is None or time.perf_counter() > due
        while (n_rows := (held / shares).min()) >= (1 if is_due else size):
            due = time.perf_counter() + patience
            in_proportion = np.ceil(min(n_rows, size) * shares)
            yield Chunk.stacked(taken(np.minimum(in_proportion, held).astype(int)))
        if block is None:
            return
        if (excess := held.sum() - _MOST_CHUNKS * size - len(shares) * len(chunk)) > 0:
            taken(np.where(np.arange(len(held)) == held.argmax(), min(excess, held.max()), 0))


def _first_rows(queue: deque[Chunk], n_rows: int) -> Iterator[Chunk]:
    while n_rows:
        if len(chunk := queue.popleft()) > n_rows:
            queue.appendleft(chunk.cut(n_rows, len(chunk)))
            chunk = chunk.cut(0, n_rows)
        n_rows -= len(chunk)
        yield chunk
