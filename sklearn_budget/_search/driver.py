"""The loop that asks a planner for fits, has an executor make them, and keeps the ledger."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

from .._design import serial_blas
from .journal import Journal, Past
from .ledger import FINAL, Fit, Ledger, Record
from .models import Held, Models
from .planning.problem import Problem
from .running.executors import Executor
from .running.job import Result, ScorerError, Task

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
        journal: Journal | None = None,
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
        self._journal = journal
        self._earlier = 0.0  # spent under a smaller budget, and not part of the problem's
        self._to_replay: deque[tuple[Record, Held | None]] = deque()
        if journal is not None:
            self._resume(journal.past)

    @property
    def spent(self) -> float:
        """Of the problem's budget."""
        return float(self._charged) + (self._executor.now() if self._problem.timed else 0)

    @property
    def spent_in_all(self) -> float:
        return self._earlier + self.spent

    @property
    def sunk(self) -> float:
        """What the same search, given a larger budget, would count as already spent."""
        return 0.0 if self._journal is None else self.spent_in_all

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
            with serial_blas():  # or planning would take cores from the fits
                queue.extend(planner(self.ledger, running, max(self.left, 0.0)))
            stale_at = executor.now() + SHELF_LIFE * self._problem.budget
            n_lost, n_records = self.ledger.n_lost, len(self.ledger)
            self._start(queue)
            if not queue and (len(self._running), len(self.ledger)) == (len(running), n_records):
                if not running:
                    return
                declined_at = len(self.ledger)

    def _resume(self, past: Past) -> None:
        entries = [(record, past.models.get(k)) for k, record in enumerate(past.records)]
        if past.ending is not None:
            for entry in entries[: past.ending.n_records]:
                self._take_in(*entry)
            self._earlier, entries = past.ending.spent, entries[past.ending.n_records :]
            self.ledger.forgive_timeouts()
        self._to_replay.extend(entries)
        while self._to_replay and self._problem.timed:
            self._replay()

    def _replay(self) -> None:
        record, model = self._to_replay.popleft()
        self._take_in(record, model)
        if self._problem.timed:
            self._charged = max(self._charged, Fraction(record.start + record.cost - self._earlier))
        else:
            self._charged += Fraction(record.cost)

    def _start(self, queue: deque[Fit]) -> None:
        problem, executor = self._problem, self._executor
        # With declared costs the planner goes over the same ground again, and so ends as it would
        # have without the break. If it departs from the journal, the budget has changed.
        while queue and self._to_replay:
            if queue.popleft() != self._to_replay[0][0].fit:
                queue.clear()
                while len(self._to_replay) > 1:
                    self._replay()
            self._replay()
        while queue and executor.has_room():
            fit, start, deadline = queue.popleft(), self.spent, math.inf
            if problem.cost is None:
                end = problem.budget - fit.reserve
                if fit.keep and not fit.reserve:  # a model that is a little late beats none
                    end += problem.grace
                if start >= end:
                    continue
                deadline = min(start + fit.limit, end) - float(self._charged)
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
            until = min(until, executor.now() + self.left)
        self._early.update(executor.wait(until))
        for key in list(self._running):
            if key in self._early:
                self._enter(*self._running.pop(key), self._early.pop(key))
            elif not timed:
                break
        self._on_tick(self.spent_in_all, self.ledger)

    def _enter(self, fit: Fit, start: float, result: Result) -> None:
        outcome, declared = result.outcome, self._problem.cost
        cost = self.spent - start
        if declared is not None:
            cost = declared(fit.candidate, fit.n_samples)
            outcome = replace(outcome, fit_time=cost, score_time=0.0)
        record = Record(fit, outcome, self._earlier + start, cost)
        model = result.model and Held(record, result.model, result.load_time)
        self._take_in(record, model or None)
        self.warnings.update(dict.fromkeys(result.warnings))
        self.first_exception = self.first_exception or result.exception
        # A failure on part of the rows may be for want of rows, which is not the user's error.
        conclusive = fit.split == FINAL or self.ledger.is_whole(fit)
        if isinstance(result.exception, ScorerError):
            raise ValueError(str(result.exception))
        if self._raise_errors and conclusive and outcome.raised:
            raise result.exception or RuntimeError(outcome.error)
        if self._journal is not None:
            spare = self.left + self._problem.overtime if self._problem.timed else math.inf
            self._journal.add(record, self.models.held.values(), spare)

    def _take_in(self, record: Record, model: Held | None) -> None:
        self.ledger.add(record)
        if model is not None:
            self.models.add(model)
