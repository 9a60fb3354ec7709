"""A sketch that picks rows. Unlike a sum over all rows, it needs only those rows' scales."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .rowwise import Array
from .vectors import by_part, random_like, row_range


@dataclass(frozen=True)
class RowSelection:
    """These rows, which are in order, each times its factor."""

    rows: Array
    factors: Array
    dtype: DTypeLike

    @classmethod
    def drawn(
        cls, importance: Array, size: int, rng: np.random.Generator, dtype: DTypeLike
    ) -> Self:
        """About `size` rows, in proportion to `importance`, which is overwritten."""
        chance = np.maximum(importance, 1e-300, out=importance)
        for _ in range(2):  # What the certain rows cannot use goes to the others.
            chance /= chance.sum() / size
            chance = np.minimum(chance, 1, out=chance)
        found = by_part(_drawn, chance, random_like(chance, rng), row_range(chance))
        rows, chances = map(np.concatenate, zip(*found, strict=True))
        return cls(rows, chances**-0.5, dtype)

    def __call__(self, block: Any, start: int, scale: Array) -> Array:
        """The sketch of a block's design. The rows that lie outside it are zero."""
        inside = (self.rows >= start) & (self.rows < start + block.n_rows)
        own = self.rows[inside] - start
        entries = self.factors[inside] * scale[own], own, np.append(0, np.cumsum(inside))
        return block.combine(sparse.csr_array(entries, (len(inside), block.n_rows)), self.dtype)

    def within(self, block: Any, start: int, scale: Array) -> Array:
        """Only the rows that lie in the block."""
        own = slice(*self.rows.searchsorted([start, start + block.n_rows]))
        return RowSelection(self.rows[own], self.factors[own], self.dtype)(block, start, scale)


def _drawn(chance: Array, luck: Array, rows: range) -> tuple[Array, Array]:
    """The rows that are drawn, and their chances. The first block is sure to give one."""
    is_drawn = luck < chance
    sure = [chance.argmax()] if rows.start == 0 else []
    is_drawn[sure] = True
    own = np.flatnonzero(is_drawn)
    chances = np.where(np.isin(own, sure), 1, chance[own])
    return own + rows.start, chances
