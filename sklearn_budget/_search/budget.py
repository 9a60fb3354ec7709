"""What is left to spend. Only this module knows whether that is seconds or declared costs."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from .planning.costs import Costs, DeclaredCosts
from .planning.problem import PerCandidate, Problem
from .planning.timing import LearnedCosts
from .trials import Outcome, Trial


class Budget(ABC):
    unit: str
    in_order: bool  # whether plans run whole, one by one, so that no timing affects the result
    overtime = 0.0  # how long past its budget the search may take to return

    def __init__(self, total: float) -> None:
        self.total = total

    @property
    @abstractmethod
    def spent(self) -> float: ...

    @property
    def left(self) -> float:
        return self.total - self.spent

    @property
    def seconds_left(self) -> float:
        return math.inf

    @property
    def grace(self) -> float:
        """The part of the overtime that a late final fit may have. The rest is for returning it."""
        return 0.6 * self.overtime

    @abstractmethod
    def costs(self, problem: Problem) -> Costs:
        """A model of what trials will cost."""

    @abstractmethod
    def admits(self, trial: Trial) -> bool: ...

    @abstractmethod
    def begin(self, trial: Trial) -> float:
        """Charge for a trial that starts now, and return the seconds until it is cut off."""

    @abstractmethod
    def end(self, trial: Trial, outcome: Outcome) -> Trial:
        """The trial with its outcome and its cost."""

    @abstractmethod
    def recall(self, trial: Trial) -> None:
        """Charge for a trial that an earlier process made."""

    @abstractmethod
    def resume_at(self, spent: float) -> None:
        """Count what the same search spent under a smaller budget."""


class Clock(Budget):
    unit, in_order = "s", False

    def __init__(self, total: float, now: Callable[[], float] = time.perf_counter) -> None:
        super().__init__(total)
        self._now, self._began, self._earlier = now, now(), 0.0
        self.overtime = 0.05 * total + 0.5

    @property
    def spent(self) -> float:
        return self._earlier + self._now() - self._began

    @property
    def seconds_left(self) -> float:
        return self.left

    def costs(self, problem: Problem) -> Costs:
        return LearnedCosts(problem)

    def admits(self, trial: Trial) -> bool:
        return self.begin(trial) > 0

    def begin(self, trial: Trial) -> float:
        last = trial.keep and not trial.reserve  # a model that is a little late beats none
        return min(trial.limit, self.left - trial.reserve + last * self.grace)

    def end(self, trial: Trial, outcome: Outcome) -> Trial:
        return replace(trial, outcome=outcome, cost=self.spent - trial.start)

    def recall(self, trial: Trial) -> None:
        self._earlier = max(self._earlier, trial.start + trial.cost)

    def resume_at(self, spent: float) -> None:
        self._earlier, self.overtime = spent, 0.05 * (self.total - spent) + 0.5


class Account(Budget):
    """Each trial is charged what `cost` declares. There is no deadline."""

    unit, in_order = "cost units", True

    def __init__(self, total: float, cost: PerCandidate) -> None:
        super().__init__(total)
        self._cost, self._charged = cost, Fraction(0)  # exact, so that rounding does not add up

    @property
    def spent(self) -> float:
        return min(float(self._charged), self.total)

    def costs(self, problem: Problem) -> Costs:
        return DeclaredCosts(problem, self._cost)

    def admits(self, trial: Trial) -> bool:
        return self._cost(trial.params, trial.n_samples) <= self.left

    def begin(self, trial: Trial) -> float:
        self._charged += Fraction(self._cost(trial.params, trial.n_samples))
        return math.inf

    def end(self, trial: Trial, outcome: Outcome) -> Trial:
        cost = self._cost(trial.params, trial.n_samples)
        return replace(trial, outcome=replace(outcome, fit_time=cost, score_time=0.0), cost=cost)

    def recall(self, trial: Trial) -> None:
        self._charged += Fraction(trial.cost)

    def resume_at(self, spent: float) -> None:
        self._charged = Fraction(spent)
