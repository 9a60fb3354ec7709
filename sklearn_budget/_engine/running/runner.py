"""Runs trials on an executor, within a budget, and records them in a checkpoint."""

import itertools
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Generic

from ..budget import Budget
from ..journal import Journal
from ..models import Held, Keeper
from ..timeouts import in_time_to_undo
from ..trials import FINAL, History, Outcome, TrialT
from .executors import Executor
from .job import JobError, Result, Task

TICK = 0.25  # seconds between reports of progress
SHELF_LIFE = 0.05  # of the budget: trials planned longer ago than this are planned afresh
# Shares of the time by which `fit` may pass its budget.
QUICK_LOAD = 0.05  # a model that loads within this is left in its file until it is needed
RETURNING = 0.2  # is kept for what follows the last fit, such as loading one quick model


class Runner(Generic[TrialT]):
    """`history` is only read: the caller adds to it each trial that the runner yields.

    Given `home`, which names a trial's shared work, a trial whose work only busy workers hold gives
    way to others. `settle` may amend a finished trial before it is recorded.
    """

    def __init__(
        self,
        history: History[TrialT],
        models: Keeper[TrialT],
        budget: Budget,
        executor: Executor,
        make_task: Callable[[TrialT], Task],
        *,
        raise_errors: bool = False,
        journal: Journal[TrialT] | None = None,
        on_tick: Callable[[History[TrialT]], None] = lambda history: None,
        home: Callable[[TrialT], Hashable | None] | None = None,
        settle: Callable[[TrialT], TrialT] = lambda trial: trial,
    ) -> None:
        self.history, self.models, self.budget = history, models, budget
        self.executor, self._make_task, self.journal = executor, make_task, journal
        self.raise_errors, self._on_tick, self._home = raise_errors, on_tick, home
        self.warnings: dict[tuple[type[Warning], str], None] = {}
        self.first_exception: BaseException | None = None
        self._settle = settle
        self._keys = itertools.count()
        self._running: dict[int, TrialT] = {}
        self._early: dict[int, Result] = {}
        self._stored = deque(journal.entries if journal else [])

    @property
    def running(self) -> list[TrialT]:
        return list(self._running.values())

    def resume(self) -> Iterator[TrialT]:
        """The checkpoint's trials, except those that the planner will ask `run` for again."""
        if self.journal is not None and (ending := self.journal.ending):
            yield from self.recall(ending.n_trials)
            self.history.forgive_timeouts()
        if not self.budget.in_order:
            yield from self.recall()

    def recall(self, count: int | None = None) -> Iterator[TrialT]:
        """The checkpoint's next trials; by default, all that are not yet in the history."""
        for _ in range(len(self._stored) if count is None else count):
            assert self.journal is not None
            trial, model = self.journal.load(self._stored.popleft())
            self.budget.recall(trial)
            if model is not None:
                self.models.add(model)
            yield trial

    def run(self, trials: list[TrialT]) -> Iterator[TrialT]:
        """Start the trials in turn, and yield those that finish, until there is room for more.

        Given none, it waits for a running trial to finish.
        """
        queue, budget, executor = deque(trials), self.budget, self.executor
        while queue and self._stored and self.journal is not None:
            # Going over the same ground again, the planner ends as it would have without the
            # break. If it departs from the journal, the budget or the release has changed.
            if budget.admits(trial := queue.popleft()):
                if trial == self.journal.trial(self._stored[0]):
                    yield from self.recall(1)
                else:
                    yield from self.recall()
                    return
        stale_at = budget.seconds_left - SHELF_LIFE * budget.total
        n_lost, awaited = self.history.n_lost, 0 if trials else len(self._running)
        while True:
            while queue and (executor.has_room() or not budget.admits(queue[0])):
                self._bring_forward(queue)
                if not budget.admits(queue[0]) or self._start(queue[0]):
                    queue.popleft()
            if budget.in_order:
                idle = not self._running
            else:
                idle = executor.has_room() or (not self._running and budget.left <= 0)
            if idle and not queue and (not awaited or len(self._running) < awaited):
                return
            yield from self._collect()
            if not budget.in_order and (budget.left < stale_at or self.history.n_lost > n_lost):
                queue.clear()

    def _bring_forward(self, queue: deque[TrialT]) -> None:
        """Put first a trial that would not repeat the work of a busy worker, if there is one."""
        if self._home is None or self.budget.in_order or not self.executor.has_room():
            return
        for place, trial in enumerate(queue):
            if not self.executor.is_elsewhere(self._home(trial)):
                del queue[place]
                queue.appendleft(trial)
                return

    def _start(self, trial: TrialT) -> bool:
        task = self._make_task(trial)
        if not self.executor.takes(task):  # waiting for the data is no part of a fit's cost
            return False
        key, parent = next(self._keys), self.history[trial.candidate].latest
        self._running[key] = replace(trial, parent=parent, start=self.budget.spent)
        self.executor.start(key, task, self.executor.now() + self.budget.begin(trial))
        return True

    def _collect(self) -> Iterator[TrialT]:
        patience = TICK if self._running else min(TICK, max(self.budget.seconds_left, 0.01))
        self._early.update(self.executor.wait(self.executor.now() + patience))
        for key in list(self._running):
            if key in self._early:
                yield from self._finish(self._running.pop(key), self._early.pop(key))
            elif self.budget.in_order:
                break
        self._on_tick(self.history)

    def _with_slow_model_loaded(self, result: Result) -> Result:
        """A trial whose model cannot be loaded by the deadline has timed out.

        The model that it would have replaced is then still held, and is loaded or quick to load.
        """
        budget = self.budget
        is_quick = budget.in_order or result.load_time <= QUICK_LOAD * budget.overtime
        if result.packed is None or is_quick:
            return result
        late = (1 - RETURNING) * budget.overtime
        try:
            model = result.packed.unpack(must_stop=in_time_to_undo(lambda: budget.left + late))
        except TimeoutError:
            return Result(Outcome("timeout"))
        return replace(result, model=lambda: model, load_time=0.0, packed=None)

    def _finish(self, trial: TrialT, result: Result) -> Iterator[TrialT]:
        storing = 0.0 if self.journal is None else result.load_time
        result = self._with_slow_model_loaded(result)
        handling = 0.0 if self.budget.in_order else result.load_time + storing
        outcome = replace(trial.outcome.of(result.outcome), handling_time=handling)
        trial = self._settle(self.budget.end(trial, outcome))
        if result.model is not None:
            self.models.add(Held(trial, result.model, result.load_time))
        yield trial
        self.warnings.update(dict.fromkeys(result.warnings))
        self.first_exception = self.first_exception or result.exception
        if isinstance(result.exception, JobError):
            raise ValueError(str(result.exception))
        # A failure on part of the rows may be for want of rows, which is not the user's error.
        conclusive = trial.split == FINAL or self.history.is_whole(trial)
        if self.raise_errors and conclusive and trial.outcome.raised:
            raise result.exception or RuntimeError(trial.outcome.error)
        if self.journal is not None:
            self.journal.add(trial, self.models.held.values())
