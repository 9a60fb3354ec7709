"""What each part of a fit costs, in the seconds that it takes on a reference machine."""

import math
from dataclasses import dataclass

from .kernels import OWN_BLOCK
from .tiles import memory_limit

#: What tuning fetches and encodes at once: so many numbers, but no fewer rows than `POOL_ROWS`.
POOL_ENTRIES, POOL_ROWS = 2**22, 12_000
_SWEEPS = 70  # that a loss other than the squared one typically takes


@dataclass(frozen=True)
class WorkModel:
    """For two cores of a 2.6 GHz Xeon, from profiles of benchmarks/kernel_tables.py.

    `width` is the number of entries in a row. `splits` are the user's. With `double`, the final fit
    is too ill-conditioned for single precision. `slow_entry` is what one value of the kernel costs,
    if that is far more than an rbf value does.
    """

    width: float
    outputs: int
    stepwise: bool
    splits: int
    double: bool = True
    slow_entry: float = 0.0

    def preparing(self, rows: int) -> float:
        return 0.01 + rows * (7e-7 + self.width * 3e-8) + min(rows, 20_000) * 4e-6

    def encoding(self, rows: int) -> float:
        entries = min(rows * self.width, max(POOL_ENTRIES, POOL_ROWS * self.width))
        if self.width > 256:
            return entries * 4e-8
        return 0.01 + self.width * 1e-3 + entries * (2e-7 + 3e-8 * self.outputs)

    def _entries(self, rows: float, rank: int, double: bool = False) -> float:
        """The seconds to transform so many rows, and evaluate the kernel on them."""
        usual = (1.8 + 0.009 * self.width) * (1 + 1.2 * double) * 1e-9
        return rows * (rank * max(usual, self.slow_entry) + 1.2e-8 * self.width)

    def score(self, rows: int, rank: int, solves: int) -> float:
        """The seconds to score one batch of tuning, with so many Cholesky factors."""
        rank = min(rank, rows)
        gram = rows * rank**2 * 1.6e-11 + 2 * self._entries(rows + 2 * rank, rank)
        factors = solves * (4e-4 + 1e-11 * rank**3 + 6e-9 * rank**2)
        return 0.001 + gram + factors + solves * rows * self.outputs * 5e-8

    def step(self, rows: int, rank: int) -> float:
        """The seconds of one gradient step of tuning."""
        rank = min(rank, rows)
        back = 2.5 * self._entries(rows + 2 * rank, rank) + rows * rank * self.outputs * 7e-10
        return self.score(rows, rank, 4) + back + 0.001

    def pivoting(self, rank: int) -> float:
        return (
            0.01 + 1e-7 * rank**2 + 3.5e-11 * rank**3 + self._entries(2 * rank + 1000, rank, True)
        )

    def moments(self, rows: int, rank: int) -> float:
        products = rows * rank * (rank + 256) * 1.15e-11 * (1 + self.double)
        return products + self._entries(rows, rank, self.double)

    def first_pass(self, rows: int, rank: int) -> float:
        """The pass that is made at a quarter of this rank."""
        rank = rank // 4 + 1
        errors = self.stepwise * self._entries(rows, rank, self.double)
        diagonals = self.slow_entry * OWN_BLOCK * (rows + 2 * min(rows, 2000))
        return self.pivoting(rank) + self.moments(rows, rank) + errors + diagonals

    def sweep(self, rows: int, rank: int) -> float:
        columns = self.outputs * (1 + (self.splits or math.ceil(min(5, 7500 / rows))))
        kept = memory_limit() / (4 * (1 + self.double) * rows * rank)
        remade = max(1 - kept, 0) * self._entries(rows, rank, self.double)
        products = (rows + rank) * rank * (0.45 + 0.02 * columns) * 1e-9 * (1 + self.double)
        return 0.001 + remade + products + (rows + 4 * rank) * columns * 3e-8

    def after_pivoting(self, rows: int, rank: int) -> float:
        """The Gram matrix, its eigendecomposition, the boosting, and the intervals."""
        eigen = 1.2e-7 * rank**2 + 1.1e-10 * rank**3
        if self.stepwise:
            start = self.moments(min(rows, max(6 * rank, 20_000)), rank) + 0.7 * eigen
            sweeps = _SWEEPS * self.sweep(rows, rank)
            return start + self._entries(rows, rank, self.double) + sweeps
        leverages = (min(rows, 3000) + min(rows, rank + 1000)) * rank * (2.2e-11 * rank + 8e-9)
        scale = 0.02 + min(rows, 12_000) * min(self.width, 256) * 3e-7
        leverages += self._entries(min(rows, 6000) + min(rows, rank + 1000), rank, True)
        scale += self.outputs * (2e-3 + min(rows, rank + 1000) * (rank * 3e-9 + 8e-7))
        gram = self.moments(rows, rank)
        return gram + eigen + leverages + scale + self.splits * (2 * gram + 1.7 * eigen)

    def final_fit(self, rows: int, rank: int) -> float:
        rank = min(rank, rows)
        return self.first_pass(rows, rank) + self.pivoting(rank) + self.after_pivoting(rows, rank)
