"""What is left to spend, in seconds or in declared costs."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

from .costs import PerCandidate
from .timeouts import T, within
from .trials import Outcome, Trial, TrialT

LENIENCY = 0.2  # seconds that any trial may take from its reserve: to stop it would cost a worker


class Budget(ABC):
    unit: str
    in_order: bool  # whether plans run whole, one by one, so that no timing affects the result
    free_test_rows: float  # how many rows can be scored at no charge

    def __init__(self, total: float) -> None:
        self.total = total
        self.fresh = total  # the part that no earlier, finished search has spent
        self._charged = 0.0

    @property
    @abstractmethod
    def spent(self) -> float: ...

    @property
    def left(self) -> float:
        return self.total - self.spent

    @property
    def seconds_left(self) -> float:
        return math.inf if self.in_order else self.left

    @property
    def overtime(self) -> float:
        """How long past its budget `fit` may take to return."""
        return 0.0 if self.in_order else 0.05 * self.fresh + 0.5

    @property
    def grace(self) -> float:
        """The part of the overtime that a late final fit may have. The rest is for returning it."""
        return 0.6 * self.overtime

    def spend_on(self, doing: str, work: Callable[[], T]) -> T:
        """Do some work of our own, or raise `OutOfTimeError` when the budget ends first."""
        return within(self.seconds_left + self.grace, doing, work)

    @abstractmethod
    def admits(self, trial: Trial) -> bool: ...

    @abstractmethod
    def begin(self, trial: Trial) -> float:
        """Charge for a trial that starts now, and return the seconds until it is cut off."""

    @abstractmethod
    def end(self, trial: TrialT, outcome: Outcome) -> TrialT:
        """The trial with its outcome and its cost."""

    def recall(self, trial: Trial) -> None:
        """Charge for a trial that an earlier process made."""
        self._charged = max(self._charged, trial.start + trial.cost)

    def resume_at(self, spent: float, total: float) -> None:
        """Go on from what the same search had spent when it ended, up to a new total."""
        self._charged, self.total, self.fresh = spent, total, total - spent


class Clock(Budget):
    unit, in_order, free_test_rows = "s", False, 0

    def __init__(self, total: float, now: Callable[[], float] = time.perf_counter) -> None:
        super().__init__(total)
        self._now, self._began = now, now()

    @property
    def spent(self) -> float:
        return self._charged + self._now() - self._began

    def admits(self, trial: Trial) -> bool:
        return self.left - trial.reserve + trial.is_last * self.grace > 0

    def begin(self, trial: Trial) -> float:
        late = self.grace if trial.is_last else LENIENCY  # a slightly late model beats no model
        return min(trial.limit, self.left - trial.reserve + late)

    def end(self, trial: TrialT, outcome: Outcome) -> TrialT:
        return replace(trial, outcome=outcome, cost=self.spent - trial.start)


class Account(Budget):
    """Each trial is charged what `cost` declares. There is no deadline."""

    unit, in_order, free_test_rows = "cost units", True, math.inf

    def __init__(self, total: float, cost: PerCandidate) -> None:
        super().__init__(total)
        self.cost = cost

    @property
    def spent(self) -> float:
        """A sum of costs that passes the total only by rounding is the total."""
        rounded = math.isclose(self._charged, self.total, rel_tol=1e-12)
        return min(self._charged, self.total) if rounded else self._charged

    def admits(self, trial: Trial) -> bool:
        return self.cost(trial.params, trial.n_samples) <= self.left

    def begin(self, trial: Trial) -> float:
        self._charged += self.cost(trial.params, trial.n_samples)
        return math.inf

    def end(self, trial: TrialT, outcome: Outcome) -> TrialT:
        cost = self.cost(trial.params, trial.n_samples)
        return replace(trial, outcome=outcome.at_declared_cost(cost), cost=cost)
