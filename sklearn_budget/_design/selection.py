"""A sketch that picks rows. Unlike a sum over all rows, it needs only those rows' scales."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .rowwise import Array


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
            np.minimum(chance, 1, out=chance)
        chance[np.argmax(chance)] = 1  # Never an empty sample.
        rows = np.flatnonzero(rng.random(len(chance)) < chance)
        return cls(rows, chance[rows] ** -0.5, dtype)

    def __call__(self, block: Any, start: int, scale: Array) -> Array:
        """The sketch of a block's design. The rows that lie outside it are zero."""
        inside = (self.rows >= start) & (self.rows < start + block.n_rows)
        own = self.rows[inside] - start
        entries = self.factors[inside] * scale[own], own, np.append(0, np.cumsum(inside))
        return block.combine(sparse.csr_array(entries, (len(inside), block.n_rows)), self.dtype)

    def scaled(self, scale: Array) -> "RowSelection":
        return RowSelection(self.rows, self.factors * scale[self.rows], self.dtype)

    def within(self, block: Any, start: int) -> Array:
        """Only the rows that lie in the block, with no further scale."""
        own = slice(*self.rows.searchsorted([start, start + block.n_rows]))
        part = RowSelection(self.rows[own], self.factors[own], self.dtype)
        return part(block, start, np.broadcast_to(1.0, block.n_rows))
