"""Runs trials on an executor, within a budget, and records them in a checkpoint."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..budget import Budget
from ..journal import Entry, Journal
from ..models import Held, Models
from ..trials import FINAL, History, Trial
from .executors import Executor
from .job import Result, ScorerError, Task

TICK = 0.25  # seconds between reports of progress
SHELF_LIFE = 0.05  # of the budget: trials planned longer ago than this are planned afresh


class Runner:
    """`history` is only read: the caller adds to it each trial that the runner yields."""

    def __init__(
        self,
        history: History,
        models: Models,
        budget: Budget,
        executor: Executor,
        make_task: Callable[[Trial, float], Task],
        *,
        raise_errors: bool = False,
        journal: Journal | None = None,
        on_tick: Callable[[History], None] = lambda history: None,
    ) -> None:
        self.history, self.models, self._budget = history, models, budget
        self._executor, self._make_task, self._journal = executor, make_task, journal
        self._raise_errors, self._on_tick = raise_errors, on_tick
        self.warnings: dict[tuple[type[Warning], str], None] = {}
        self.first_exception: BaseException | None = None
        self._keys = itertools.count()
        self._running: dict[int, Trial] = {}
        self._early: dict[int, Result] = {}
        self._stored: deque[Entry] = deque()

    @property
    def running(self) -> list[Trial]:
        return list(self._running.values())

    def resume(self, *, recharge: bool) -> Iterator[Trial]:
        """The checkpoint's trials. Those that the planner will ask for again are kept for `run`."""
        if self._journal is None:
            return
        self._stored.extend(self._journal.entries)
        if ending := self._journal.ending:
            yield from self._recall(ending.n_trials)
            self._budget.resume_at(ending.spent if recharge else 0.0)
            self.history.forgive_timeouts()
        if not self._budget.in_order:
            yield from self._recall(len(self._stored))

    def run(self, trials: list[Trial]) -> Iterator[Trial]:
        """Start the trials in turn, and yield those that finish, until there is room for more.

        Given none, it waits for a running trial to finish.
        """
        queue, budget, executor = deque(trials), self._budget, self._executor
        while queue and self._stored and self._journal is not None:
            # Going over the same ground again, the planner ends as it would have without the
            # break. If it departs from the journal, the budget or the release has changed.
            if budget.admits(trial := queue.popleft()):
                if trial != self._journal.trial(self._stored[0]):
                    queue.clear()
                    yield from self._recall(len(self._stored) - 1)
                yield from self._recall(1)
        stale_at = budget.seconds_left - SHELF_LIFE * budget.total
        n_lost, awaited = self.history.n_lost, 0 if trials else len(self._running)
        while True:
            while queue and (executor.has_room() or not budget.admits(queue[0])):
                if budget.admits(trial := queue.popleft()):
                    self._start(trial)
            if budget.in_order:
                idle = not self._running
            else:
                idle = executor.has_room() or (not self._running and budget.left <= 0)
            if idle and not queue and (not awaited or len(self._running) < awaited):
                return
            yield from self._collect()
            if not budget.in_order and (budget.left < stale_at or self.history.n_lost > n_lost):
                queue.clear()

    def _recall(self, count: int) -> Iterator[Trial]:
        assert self._journal is not None
        for _ in range(count):
            trial, model = self._journal.load(self._stored.popleft())
            self._budget.recall(trial)
            if model is not None:
                self.models.add(model)
            yield trial

    def _start(self, trial: Trial) -> None:
        task = self._make_task(trial, self.models.keep_from(trial))
        key, parent = next(self._keys), self.history[trial.candidate].latest
        self._running[key] = replace(trial, parent=parent, start=self._budget.spent)
        self._executor.start(key, task, self._executor.now() + self._budget.begin(trial))

    def _collect(self) -> Iterator[Trial]:
        patience = TICK if self._running else min(TICK, max(self._budget.seconds_left, 0.01))
        self._early.update(self._executor.wait(self._executor.now() + patience))
        for key in list(self._running):
            if key in self._early:
                yield from self._finish(self._running.pop(key), self._early.pop(key))
            elif self._budget.in_order:
                break
        self._on_tick(self.history)

    def _finish(self, trial: Trial, result: Result) -> Iterator[Trial]:
        trial = self._budget.end(trial, result.outcome)
        if result.model is not None:
            self.models.add(Held(trial, result.model, result.load_time))
        yield trial
        self.warnings.update(dict.fromkeys(result.warnings))
        self.first_exception = self.first_exception or result.exception
        if isinstance(result.exception, ScorerError):
            raise ValueError(str(result.exception))
        # A failure on part of the rows may be for want of rows, which is not the user's error.
        conclusive = trial.split == FINAL or self.history.is_whole(trial)
        if self._raise_errors and conclusive and trial.outcome.raised:
            raise result.exception or RuntimeError(trial.outcome.error)
        if self._journal is not None:
            spare = self._budget.seconds_left + self._budget.overtime
            self._journal.add(trial, self.models.held.values(), spare)
