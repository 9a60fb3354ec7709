"""What fits will cost, and how many rows an allowance buys."""

from typing import Protocol

import numpy as np

from ..ledger import Ledger
from .problem import PerCandidate

REACH = 3.0  # a model of time is trusted up to this multiple of the rows that it has timed


class Costs(Protocol):
    """Tables have a row for each candidate and a column for each size.

    A fit that is `final` is not scored.
    """

    def update(self, ledger: Ledger) -> None: ...

    def expected(self, candidates: np.ndarray, sizes: np.ndarray, *, final: bool) -> np.ndarray: ...

    def bound(
        self, candidates: np.ndarray, sizes: np.ndarray, *, final: bool, caution: float = 1.0
    ) -> np.ndarray:
        """What each pair of a candidate and a size is unlikely to exceed: `caution` deviations."""


def most_rows(cost: PerCandidate, candidate: int, low: int, high: int, allowance: float) -> int:
    """The most rows in [low, high] that the allowance buys, or 0 if it buys none."""
    if cost(candidate, high) <= allowance:
        return high
    if low >= high or cost(candidate, low) > allowance:
        return 0
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if cost(candidate, middle) <= allowance else (low, middle)
    return low


def rows_within(table: np.ndarray, sizes: np.ndarray, allowance: float | np.ndarray) -> np.ndarray:
    """For each row of a table of costs, the size that the allowance buys; 0 if it buys none."""
    logs = np.log(np.maximum(np.maximum.accumulate(table, axis=1), 1e-300))
    limit = np.log(np.maximum(np.broadcast_to(allowance, len(table)), 1e-300))
    count = (logs <= limit[:, None]).sum(axis=1)
    below, above = np.maximum(count - 1, 0), np.minimum(count, len(sizes) - 1)
    rows = np.arange(len(table))
    share = (limit - logs[rows, below]) / np.maximum(logs[rows, above] - logs[rows, below], 1e-12)
    between = sizes[below] * (sizes[above] / sizes[below]) ** np.clip(share, 0, 1)
    return np.where(count > 0, between.astype(int), 0)


def interpolate(table: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Read each row of a table at fractional columns: its own row of `place`, or the only one."""
    below = place.astype(int)
    low, high = (
        np.take_along_axis(table, np.minimum(below + step, table.shape[1] - 1), axis=1)
        for step in (0, 1)
    )
    return low + (place - below) * (high - low)


class DeclaredCosts:
    def __init__(self, cost: PerCandidate) -> None:
        self._cost = cost
        self._known: dict[tuple[int, int], float] = {}

    def update(self, ledger: Ledger) -> None:
        pass

    def expected(self, candidates: np.ndarray, sizes: np.ndarray, *, final: bool) -> np.ndarray:
        pairs = np.repeat(candidates, len(sizes)), np.tile(sizes, len(candidates))
        return self.bound(*pairs, final=final).reshape(len(candidates), len(sizes))

    def bound(
        self, candidates: np.ndarray, sizes: np.ndarray, *, final: bool, caution: float = 1.0
    ) -> np.ndarray:
        pairs = list(zip(candidates.tolist(), sizes.astype(int).tolist(), strict=True))
        self._known |= {pair: self._cost(*pair) for pair in pairs if pair not in self._known}
        return np.array([self._known[pair] for pair in pairs])
