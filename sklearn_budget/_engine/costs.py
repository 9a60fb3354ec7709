"""What trials will cost, and how many rows an allowance buys."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from .space import Space
from .trials import History

PerCandidate = Callable[[dict[str, Any], int], float]  # of parameters and a number of rows


class Costs(Protocol):
    """Candidates and rows are broadcast against each other. A `final` fit is not scored."""

    exact: bool  # whether costs are known without trying
    reach: float  # a prediction holds up to this multiple of the rows that were timed

    def update(self, history: History[Any]) -> None: ...

    def expected(self, candidates: ArrayLike, rows: ArrayLike, final: bool = False) -> np.ndarray:
        """The median."""

    def bound(self, candidates: ArrayLike, rows: ArrayLike, final: bool = False) -> np.ndarray:
        """What the cost is unlikely to exceed: the safety margin that plans are made with."""

    def expected_rows(
        self, candidates: ArrayLike, high: int, allowance: float, final: bool = False
    ) -> np.ndarray:
        """The most rows, up to `high`, whose expected cost is within the allowance; or 0."""

    def safe_rows(self, candidate: int, high: int, allowance: float, final: bool = False) -> int:
        """The same for the bound, resting on the candidate's own timings."""

    def can_shorten(self, candidate: int) -> bool:
        """Whether its final fit can stop short. The last two methods then count on that."""


class DeclaredCosts:
    exact, reach = True, math.inf

    def __init__(self, space: Space, min_rows: int, cost: PerCandidate) -> None:
        self._least = min_rows
        self._cost = cache(lambda candidate, rows: cost(space.params[candidate], rows))

    def update(self, history: History[Any]) -> None:
        pass

    def expected(self, candidates: ArrayLike, rows: ArrayLike, final: bool = False) -> np.ndarray:
        pairs = np.broadcast(candidates, rows)
        return np.reshape([self._cost(int(c), int(n)) for c, n in pairs], pairs.shape)

    bound = expected

    def can_shorten(self, candidate: int) -> bool:
        return False

    def expected_rows(
        self, candidates: ArrayLike, high: int, allowance: float, final: bool = False
    ) -> np.ndarray:
        return np.array([self.safe_rows(c, high, allowance) for c in np.ravel(candidates).tolist()])

    def safe_rows(self, candidate: int, high: int, allowance: float, final: bool = False) -> int:
        return most_rows(partial(self._cost, candidate), min(self._least, high), high, allowance)


def most_rows(cost: Callable[[int], float], low: int, high: int, allowance: float) -> int:
    """The most rows in [low, high] that the allowance buys, or 0 if it buys none."""
    if cost(high) <= allowance:
        return high
    if low >= high or cost(low) > allowance:
        return 0
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if cost(middle) <= allowance else (low, middle)
    return low
