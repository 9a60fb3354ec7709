"""Cutting a source into blocks, and finding a block again."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .batches import Roles, Uniformity, row_width, rows_of, spot_check, stacked
from .kinds import Source

_BLOCK_ENTRIES = 2**21


class Block(NamedTuple):
    part: int
    start: int  # its first row's place in the part
    n_rows: int
    check: int  # its `spot_check`


def spread_order(n_parts: int) -> list[int]:
    """By steps of the golden ratio, so that the first few are evenly spread, however few."""
    places = (np.arange(n_parts) * (5**0.5 - 1) / 2 + 0.5) % 1
    return places.argsort().argsort().tolist()


def scan(source: Source, roles: Roles, *, spread: bool) -> Generator[tuple[int, Any], None, None]:
    """Each batch that has rows, with its part."""
    uniform = Uniformity(roles)
    for part in spread_order(source.n_parts) if spread else range(source.n_parts):
        for batch in source.batches(part, 0):
            if len(batch := uniform(batch)):
                yield part, batch


def cut(batches: Iterable[tuple[int, Any]]) -> Iterator[tuple[Block, Any]]:
    """The blocks do not depend on where the batches end."""
    held, size, own, start, n_held = list[Any](), 0, 0, 0, 0

    def block() -> tuple[Block, Any]:
        frame = stacked(held)
        return Block(own, start, n_held, spot_check(frame)), frame

    for part, batch in batches:
        size = size or max(_BLOCK_ENTRIES >> row_width(batch).bit_length(), 1)
        if part != own:
            if held:
                yield block()
            held, own, start, n_held = [], part, 0, 0
        while n_held + len(batch) >= size:
            held.append(rows_of(batch, slice(size - n_held)))
            batch, n_held = rows_of(batch, slice(size - n_held, None)), size
            yield block()
            held, start, n_held = [], start + size, 0
        if len(batch):
            held.append(batch)
            n_held += len(batch)
    if held:
        yield block()


def frames_in_order(source: Source, roles: Roles) -> Iterator[Any]:
    """For predicting, which has no deadline."""
    frame = None
    for _, frame in cut(scan(source, roles, spread=False)):
        yield frame
    if frame is None:
        raise ValueError("X has no rows. An iterator has none once it has been read.")


class Cursor:
    """Reads blocks again. The one after the last costs least."""

    def __init__(self, source: Source) -> None:
        self._source, self._uniform, self._place = source, Uniformity(Roles()), (-1, 0)
        self._batches: Iterator[Any] = iter(())
        self._rest: list[Any] = []

    def close(self) -> None:
        self._batches, self._rest, self._place = iter(()), [], (-1, 0)

    def read(self, block: Block) -> Any:
        if (block.part, block.start) != self._place:
            self.close()
            batches = self._source.batches(block.part, block.start)
            self._batches, self._rest = map(self._uniform, batches), []
        held, n_held = self._rest, sum(map(len, self._rest))
        while n_held < block.n_rows and (batch := next(self._batches, None)) is not None:
            held.append(batch)
            n_held += len(batch)
        self._place = block.part, block.start + block.n_rows
        if n_held >= block.n_rows:
            last = len(held[-1]) - (n_held - block.n_rows)
            self._rest = [rows_of(held[-1], slice(last, None))]
            parts = [*held[:-1], rows_of(held[-1], slice(last))]
            if spot_check(frame := stacked([part for part in parts if len(part)])) == block.check:
                return frame
        raise ValueError("it gave other rows, or another order, when it was read again.")
