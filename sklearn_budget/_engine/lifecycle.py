"""One call of `fit`, from checking its budget to giving its warnings.

An estimator's `fit` reads::

    with budgeted_fit(self, start_budget(self), modules) as fit:
        data = ...  # while the workers start
        fit.open_checkpoint(identity, types)
        fit.run(SomeClient(self, data, fit))
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import timedelta
from numbers import Integral
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from sklearn.utils import check_random_state

from .._common.checks import check_directory, check_integer, check_number
from .._migrate.checkpoints import sample_rules
from .budget import Account, Budget, Clock
from .costs import PerCandidate
from .fingerprint import folder_for
from .journal import Entry, EntryTypes, Journal
from .loop import TrialSource, run_trials
from .messages import Due, checkpoint_warnings, explaining_lateness, warn
from .models import Keeper
from .progress import Progress
from .running.executors import Executor, choose_executor
from .running.job import Job, Task
from .running.runner import Runner
from .samples import SampleRules
from .trials import History, TrialT

ResultT = TypeVar("ResultT")


class BudgetedEstimator(Protocol):
    """The settings that the engine reads, and the attribute that it sets."""

    budget: Any
    n_jobs: Any
    checkpoint: Any
    random_state: Any
    verbose: int
    budget_used_: float


class Client(ABC, Generic[TrialT, ResultT]):
    """What is particular to one kind of budgeted fit: its parts, and how it makes a result."""

    job: Job[Any]
    planner: TrialSource[TrialT]
    history: History[TrialT]
    models: Keeper[TrialT]
    raises_errors = False  # whether the first conclusive failure of a trial is raised
    home: Callable[[TrialT], Hashable | None] | None = None  # as in `Runner`

    @abstractmethod
    def task(self, trial: TrialT) -> Task: ...

    def settle(self, trial: TrialT) -> TrialT:
        """A finished trial as it is to be recorded."""
        return trial

    @abstractmethod
    def result(self) -> ResultT | None:
        """The best that the history and the models offer now, or None if there is nothing."""

    def stored_result(self, conclusion: Entry) -> ResultT | None:
        """That of a checkpoint's finished run, or None if more trials are needed to restore it."""
        return self.result()

    @abstractmethod
    def why_no_result(self, first_exception: BaseException | None) -> BaseException: ...

    @abstractmethod
    def publish(self, result: ResultT) -> None:
        """Set the estimator's fitted attributes."""

    @abstractmethod
    def conclusion(self, result: ResultT) -> Entry:
        """What a checkpoint must store, beside the trials, for a later call to go on from here."""

    @abstractmethod
    def warnings(self, result: ResultT) -> Iterable[Due]: ...


def start_budget(estimator: BudgetedEstimator, cost: PerCandidate | None = None) -> Budget:
    """Check the settings that every budgeted estimator has. With no `cost`, the clock starts."""
    check_directory("checkpoint", estimator.checkpoint)
    check_integer("verbose", estimator.verbose, at_least=0)
    if isinstance(total := estimator.budget, timedelta):
        if cost is not None:
            raise ValueError("With a cost function, budget is in its units and not a timedelta.")
        total = total.total_seconds()
    total = check_number("budget", total, above=0)
    return Clock(total) if cost is None else Account(total, cost)


def stated_seed(estimator: BudgetedEstimator) -> int | None:
    """For a fingerprint. A journal keeps a seed that was drawn, so that seed is no part of it."""
    state = estimator.random_state
    return int(state) if isinstance(state, Integral) else None


class BudgetedFit:
    """The budget, the workers and the checkpoint of one call of `fit`. See `budgeted_fit`."""

    def __init__(
        self,
        estimator: BudgetedEstimator,
        budget: Budget,
        executor: Executor,
        stack: contextlib.ExitStack,
    ) -> None:
        self._estimator, self.budget, self._executor = estimator, budget, executor
        self._stack = stack
        self.seed = int(check_random_state(estimator.random_state).randint(2**31 - 1))
        self.sample_rules = SampleRules()
        self.journal: Journal[Any] | None = None
        self.due_warnings: list[Due] = []

    @property
    def slots(self) -> int:
        return self._executor.slots

    def open_checkpoint(
        self, identity: Callable[[], tuple[Any, Any]], types: EntryTypes[Any]
    ) -> None:
        """Lock the journal, if the user wants one, and take on its seed and its rules for samples.

        `identity` gives the settings and the data that decide the results, except the budget. They
        name the journal's folder.
        """
        if (directory := self._estimator.checkpoint) is None:
            return
        folder = self.budget.spend_on(
            "fingerprinting the data",
            lambda: folder_for(Path(directory), *identity()),
        )
        journal = self._stack.enter_context(contextlib.closing(Journal(folder, self.seed, types)))
        self.journal, self.seed = journal, journal.seed
        self.sample_rules = SampleRules(**sample_rules(journal.format))

    def run(self, client: Client[TrialT, ResultT]) -> None:
        """Make the trials that the checkpoint does not already hold, and publish the result."""
        estimator, budget, journal = self._estimator, self.budget, self.journal
        runner = Runner(
            *(client.history, client.models, budget, self._executor, client.task),
            raise_errors=client.raises_errors,
            journal=journal,
            on_tick=self._stack.enter_context(Progress(budget, shown=estimator.verbose > 0)).tick,
            home=client.home,
            settle=client.settle,
        )
        client.history += runner.resume()
        ending = None if journal is None else journal.finished
        if ending is not None and (result := client.stored_result(ending.conclusion)) is not None:
            self._publish(client, result)
            estimator.budget_used_ = ending.spent
        else:
            result = self._spend(client, runner)
            self._publish(client, result)
            if journal is not None:
                held = client.models.held.values()
                journal.end(estimator.budget_used_, client.conclusion(result), held)
        self.due_warnings += [*runner.warnings, *client.warnings(result)]
        if journal is not None:
            self.due_warnings += checkpoint_warnings(journal)

    def _spend(self, client: Client[TrialT, ResultT], runner: Runner[TrialT]) -> ResultT:
        try:
            self._executor.open(client.job)
            run_trials(client.planner, runner)
        except KeyboardInterrupt:
            self._executor.close()
            if (result := client.result()) is not None:
                self._publish(client, result)
            raise
        if (result := client.result()) is None:
            raise client.why_no_result(runner.first_exception)
        return result

    def _publish(self, client: Client[TrialT, ResultT], result: ResultT) -> None:
        client.publish(result)
        self._estimator.budget_used_ = self.budget.spent  # which includes loading the models


@contextlib.contextmanager
def budgeted_fit(
    estimator: BudgetedEstimator,
    budget: Budget,
    modules: list[str],
    pre_dispatch: Any = "all",
    depth: int = 1,
) -> Iterator[BudgetedFit]:
    """Start the workers, which are likely to import `modules`. Warn once they are released.

    A warning names the user's own line, which is `depth` calls above the caller.
    """
    with contextlib.ExitStack() as stack:
        stack.enter_context(explaining_lateness(budget))
        executor = choose_executor(estimator.n_jobs, pre_dispatch, budget.seconds_left, modules)
        stack.enter_context(contextlib.closing(executor))
        fit = BudgetedFit(estimator, budget, executor, stack)
        yield fit
    for category, text in fit.due_warnings:
        warn(text, category, stacklevel=4 + depth)  # past contextlib too
