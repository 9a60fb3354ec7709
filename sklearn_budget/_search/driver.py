"""The loop that asks a planner for fits, has an executor make them, and keeps the ledger."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

from .ledger import FINAL, Fit, Ledger, Record
from .models import Held, Models
from .planning.problem import Problem
from .running.executors import Executor
from .running.job import Result, ScorerError, Task
from .running.threads import single_threaded

Planner = Callable[[Ledger, Sequence[Fit], float], list[Fit]]

TICK = 0.25  # seconds between reports of progress
SHELF_LIFE = 0.05  # of the budget: a plan older than this is made afresh


class Driver:
    """Runs the fits of one search.

    With declared costs, each plan is carried out whole and entered in its own order, so that the
    ledger does not depend on how many fits run at once or on how long they take.
    """

    def __init__(
        self,
        problem: Problem,
        executor: Executor,
        make_task: Callable[[Fit, float], Task],
        *,
        raise_errors: bool = False,
        on_tick: Callable[[float, Ledger], None] = lambda spent, ledger: None,
    ) -> None:
        self._problem, self._executor, self._make_task = problem, executor, make_task
        self._raise_errors, self._on_tick = raise_errors, on_tick
        self.ledger = Ledger(problem.train_sizes)
        self.models = Models(problem.candidates.complexity)
        self.warnings: dict[tuple[type[Warning], str], None] = {}
        self.first_exception: BaseException | None = None
        self._charged = Fraction(0)  # exact, so that rounding cannot carry it past the budget
        self._keys = itertools.count()
        self._running: dict[int, tuple[Fit, float]] = {}
        self._early: dict[int, Result] = {}

    @property
    def spent(self) -> float:
        return self._executor.now() if self._problem.timed else float(self._charged)

    @property
    def left(self) -> float:
        return self._problem.budget - self.spent

    def run(self, planner: Planner) -> None:
        """Make the planner's fits until it has no more."""
        timed, executor = self._problem.timed, self._executor
        queue: deque[Fit] = deque()
        stale_at, n_lost = 0.0, 0
        declined_at = -1  # the ledger's length when the planner last had nothing to start
        while self._running or not timed or self.left > (-TICK if executor.has_room() else 0):
            if timed and (executor.now() > stale_at or self.ledger.n_lost > n_lost):
                queue.clear()
            self._start(queue)
            idle = executor.has_room() if timed else not self._running and not queue
            if not idle or declined_at == len(self.ledger):
                self._collect()
                continue
            running = [fit for fit, _ in self._running.values()]
            with single_threaded():
                queue.extend(planner(self.ledger, running, max(self.left, 0.0)))
            stale_at = executor.now() + SHELF_LIFE * self._problem.budget
            n_lost = self.ledger.n_lost
            self._start(queue)
            if not queue and len(self._running) == len(running):
                if not running:
                    return
                declined_at = len(self.ledger)

    def _start(self, queue: deque[Fit]) -> None:
        problem, executor = self._problem, self._executor
        while queue and executor.has_room():
            fit, start, deadline = queue.popleft(), self.spent, math.inf
            if problem.cost is None:
                end = problem.budget - fit.reserve
                if fit.keep and not fit.reserve:  # a model that is a little late beats none
                    end += problem.grace
                if start >= end:
                    continue
                deadline = min(start + fit.limit, end)
            else:
                charged = self._charged + Fraction(problem.cost(fit.candidate, fit.n_samples))
                if float(charged) > problem.budget:
                    continue
                self._charged = charged
            key = next(self._keys)
            self._running[key] = fit, start
            executor.start(key, self._make_task(fit, self.models.keep_from(fit)), deadline)

    def _collect(self) -> None:
        timed, executor = self._problem.timed, self._executor
        until = executor.now() + TICK
        if timed and not self._running:
            until = min(until, self._problem.budget)
        self._early.update(executor.wait(until))
        for key in list(self._running):
            if key in self._early:
                self._enter(*self._running.pop(key), self._early.pop(key))
            elif not timed:
                break
        self._on_tick(self.spent, self.ledger)

    def _enter(self, fit: Fit, start: float, result: Result) -> None:
        outcome, declared = result.outcome, self._problem.cost
        cost = self.spent - start
        if declared is not None:
            cost = declared(fit.candidate, fit.n_samples)
            outcome = replace(outcome, fit_time=cost, score_time=0.0)
        record = Record(fit, outcome, start, cost)
        self.ledger.add(record)
        self.warnings.update(dict.fromkeys(result.warnings))
        if result.model is not None:
            self.models.add(Held(record, result.model, result.load_time))
        self.first_exception = self.first_exception or result.exception
        # A failure on part of the rows may be for want of rows, which is not the user's error.
        conclusive = fit.split == FINAL or self.ledger.is_whole(fit)
        if isinstance(result.exception, ScorerError):
            raise ValueError(str(result.exception))
        if self._raise_errors and conclusive and outcome.raised:
            raise result.exception or RuntimeError(outcome.error)
