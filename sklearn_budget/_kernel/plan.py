"""How much work a fit may do: the rows that it uses, its steps of tuning, and its rank.

Without a budget, the work model alone decides, so that the model never depends on the clock. With
one, modelled seconds are converted at the pace that this fit has shown so far.
"""

import bisect
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._design import serial_blas
from .._design.threads import thread_cap
from .._table.spreads import as_dense
from ..exceptions import BudgetTooSmallError
from .costs import WorkModel
from .kernels import Kernel
from .tiles import memory_limit

EXACT_ROWS = 1500
# Without a budget, the highest rank grows with the rows between these points, and is level beyond.
_MOST_RANK = (5000, 15_000), (1024, 4096)
# Tuning may take so many seconds, and this share of the final fit's besides.
_LEAST_TUNING, _SHARE_OF_FINAL = 0.8, 0.2
# Twice the rank is taken if the last doubling cut the error by this share, times the root of the
# seconds that the final fit would then take. Past `_MANY_ROWS` the bar rises with the rows too.
_GAIN, _MANY_ROWS = 0.005, 100_000

_LEAST_RANK, _LEAST_ROWS = 32, 500
_ROWS_A_LANDMARK = 48  # a budget that cannot have every row gives up rank to keep this many
_ENDED_BY, _PREPARED_BY, _TUNED_BY = 0.95, 0.15, 0.45  # shares of a budget, by the end of each part
_BUDGETED_GAIN, _CHEAP = 0.001, 0.25  # shares of the error, and of the time left
_PROBE_SECONDS = 6.5e-4  # on the reference machine
_ONE_THREAD = 1.3  # by which the final fit suffers more than tuning does from having one core


class TimePlan:
    """The plan without a budget. `rows` is set once the distinct ones have been counted."""

    #: Whether tuning goes on at each rank even when it has been gaining little.
    tunes_at_every_rank = False

    def __init__(self, costs: WorkModel, n_components: int | str | None) -> None:
        self.costs, self._n_components = costs, n_components
        self.rows, self._tuned = 0, 0.0
        #: The share by which the latest move of tuning has cut the error.
        self.tuning_gain = 0.0

    @property
    def fixed_rank(self) -> int:
        """The rank, if there is none to choose, or else 0."""
        if isinstance(self._n_components, str):
            return self.rows if self.rows <= EXACT_ROWS else 0
        return min(self._n_components or self.rows, self.rows)

    @contextmanager
    def spending(self, cost: float) -> Iterator[None]:
        """Around a piece of work, for which the model predicts this cost."""
        self._tuned += cost
        yield

    def most_rows(self, rows: int) -> int:
        """How many of the rows given are to be prepared."""
        return rows

    def reachable(self, rank: int) -> int:
        """This rank, or else the highest that the final fit may have."""
        return min(rank, self.rows, int(np.interp(self.rows, *_MOST_RANK)))

    def tuning_left(self, final_rank: int) -> float:
        """In modelled seconds. Tuning that is paying may cost as much as the final fit."""
        final = self.costs.final_fit(self.rows, final_rank)
        earned = min(_SHARE_OF_FINAL * final + (self.tuning_gain / _GAIN) ** 2, final)
        return max(earned, _LEAST_TUNING + _SHARE_OF_FINAL * final) - self._tuned

    def is_worth(self, rank: int, gain: float) -> bool:
        """Whether to go up to this rank, when the last doubling cut the error by this share."""
        seconds = self.costs.final_fit(self.rows, rank)
        return gain > _GAIN * math.sqrt(seconds * max(self.rows / _MANY_ROWS, 1))

    def final_shape(self, rank: int) -> tuple[int, int]:
        """The rows and the rank of the final fit."""
        return self.rows, rank

    def within_time(self, rank: int, cost: Callable[[int], float]) -> int:
        """This rank, or else the highest at which the work that remains would end in time."""
        return rank

    def seconds_left(self) -> float:
        return math.inf


def _largest(most: int, least: int, fits: Callable[[int], bool]) -> int:
    """The largest number up to `most` that fits, but no less than `least` on that account."""
    least = min(least, most)
    return least + bisect.bisect(range(least + 1, most + 1), False, key=lambda n: not fits(n))


def _first_pace() -> float:
    """How many times slower than the reference this machine seems, in a few milliseconds."""
    A, times = np.full((256, 256), 0.01), []
    with serial_blas():
        for _ in range(4):
            began = time.perf_counter()
            np.exp(A @ A)
            times.append(time.perf_counter() - began)
    return min(times) / _PROBE_SECONDS * (_ONE_THREAD if thread_cap() == 1 else 1)


def seconds_an_entry(kernel: Kernel, X: Any) -> float:
    """Timed on a few rows, for a kernel whose cost is not known. Otherwise 0."""
    if kernel.form in ("rbf", "hyperbolic", "precomputed"):
        return 0.0
    rows = X[np.arange(min(X.shape[0], 64))]
    rows = rows if kernel.is_given else np.nan_to_num(as_dense(rows).astype(np.float64))
    if not kernel.is_given:  # at distances like those that the fit will meet
        rows = rows / (np.abs(rows).sum(axis=1).max() or 1)
    block, times = kernel.against(rows), []
    for _ in range(2):
        began = time.perf_counter()
        block(rows)
        times.append(time.perf_counter() - began)
    return min(times) / rows.shape[0] ** 2


class BudgetPlan(TimePlan):
    """For a fit that `began` at that reading of `time.perf_counter`, on so many `rows`.

    It is refused if even the smallest fit would not end in time.
    """

    tunes_at_every_rank = True

    def __init__(
        self,
        costs: WorkModel,
        n_components: int | str | None,
        budget: float,
        began: float,
        rows: int,
    ) -> None:
        super().__init__(costs, n_components)
        self._budget, self._began, self._last_gain = budget, began, 1.0
        self._modelled = min(0.05 * budget, 0.1)
        self._measured = self._modelled * _first_pace()
        self._serial = _ONE_THREAD if thread_cap() == 1 else 1.0
        auto_rank = isinstance(n_components, str)
        self._least_rank = min(rows, _LEAST_RANK if auto_rank else int(n_components or rows))
        self._least_rows = min(rows, max(_LEAST_ROWS, 2 * self._least_rank))
        least = self._preparing(self._least_rows) + 5 * costs.score(self._least_rows, 128, 20)
        least += self._final(self._least_rows, self._least_rank)
        if (needed := self._elapsed() + least * self._pace) > budget:
            advice = "" if auto_rank else " Or leave n_components='auto'."
            raise BudgetTooSmallError(
                f"budget={budget:g} is too small: the least fit to this data needs about "
                f"{1.2 * needed:.2g} seconds. Give it that much.{advice}"
            )

    @property
    def _pace(self) -> float:
        return self._measured / self._modelled

    def _elapsed(self) -> float:
        return time.perf_counter() - self._began

    def _until(self, share: float) -> float:
        """The modelled seconds that remain until this share of the budget has gone."""
        return (share * self._budget - self._elapsed()) / self._pace

    def _preparing(self, rows: int) -> float:
        return self.costs.preparing(rows) + self.costs.encoding(rows)

    def _final(self, rows: int, rank: int) -> float:
        return self._serial * self.costs.final_fit(rows, rank)

    @property
    def fixed_rank(self) -> int:
        auto_rank = isinstance(self._n_components, str)
        return 0 if auto_rank else super().fixed_rank

    @contextmanager
    def spending(self, cost: float) -> Iterator[None]:
        began = time.perf_counter()
        yield
        seconds = time.perf_counter() - began
        # Recent work says most about the work to come.
        memory = math.exp(-seconds / (0.15 * self._budget))
        self._modelled = memory * self._modelled + cost
        self._measured = memory * self._measured + seconds

    def most_rows(self, rows: int) -> int:
        left = _PREPARED_BY * self._until(1)
        return _largest(rows, self._least_rows, lambda n: self._preparing(n) <= left)

    def reachable(self, rank: int) -> int:
        most, left = (
            min(rank, self.rows, math.isqrt(int(memory_limit() / 8))),
            self._until(_ENDED_BY),
        )

        def fits(m: int) -> bool:
            return self._final(min(self.rows, _ROWS_A_LANDMARK * m), m) <= left

        return _largest(most, self._least_rank, fits)

    def tuning_left(self, final_rank: int) -> float:
        """A final fit that needs little leaves tuning more than its usual share."""
        spare = self._until(_ENDED_BY) - 2 * self._final(self.rows, final_rank)
        needed = self._final(self._least_rows, self._least_rank)
        return min(max(self._until(_TUNED_BY), spare / 2), self._until(_ENDED_BY) - needed)

    def is_worth(self, rank: int, gain: float) -> bool:
        """The time is there to be used, so it takes two idle doublings to stop the rank.

        Even they do not stop one that costs little of the budget.
        """
        before, self._last_gain = self._last_gain, gain
        is_cheap = self._final(self.rows, rank) < _CHEAP * self._until(1)
        return is_cheap or max(gain, before) > _BUDGETED_GAIN

    def final_shape(self, rank: int) -> tuple[int, int]:
        rank, left = self.fixed_rank or self.reachable(rank), self._until(_ENDED_BY)
        least = max(self._least_rows, 2 * rank)
        return _largest(self.rows, least, lambda n: self._final(n, rank) <= left), rank

    def within_time(self, rank: int, cost: Callable[[int], float]) -> int:
        left = self._until(1) / self._serial
        return _largest(rank, self._least_rank, lambda m: cost(m) <= left)

    def seconds_left(self) -> float:
        return self._budget - self._elapsed()
