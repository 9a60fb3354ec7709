"""The search loop, and its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from .._design import serial_blas
from .._search.models import Held
from .._search.planning.planner import Planner
from .budget import Budget
from .running.processes import WorkersLostError
from .running.runner import Runner
from .timeouts import OutOfTimeError
from .trials import History, Trial


@dataclass(frozen=True)
class SearchResult:
    history: History
    ranking: list[int]  # the candidates that have a score, the winner first
    model: Held | None  # the winner's
    spent: float


class TrialSource(Protocol):
    def next(
        self,
        history: History,
        running: Sequence[Trial],
        left: float,
        admits: Callable[[Trial], bool],
    ) -> list[Trial]:
        """Trials to make, in order. None, with none running, ends the search."""


def search(planner: Planner, runner: Runner, budget: Budget) -> SearchResult:
    run_trials(planner, runner, budget)
    return result_so_far(planner, runner, budget)


def run_trials(planner: TrialSource, runner: Runner, budget: Budget) -> None:
    history = runner.history

    def next_trials() -> list[Trial]:
        with serial_blas():  # or planning would take cores from the fits
            return planner.next(history, runner.running, budget.left, budget.admits)

    try:
        history += runner.run([])  # which waits for a worker
        while (trials := next_trials()) or runner.running:
            history += runner.run(trials)
    except (OutOfTimeError, WorkersLostError) as error:
        if not history.n_scored:
            raise
        if isinstance(error, WorkersLostError):
            runner.warnings[UserWarning, f"The search ended early: {error}"] = None
    history += runner.recall()  # a smaller budget may not ask for all that a checkpoint holds


def result_so_far(planner: Planner, runner: Runner, budget: Budget) -> SearchResult:
    """The winner is the best candidate whose model is at hand, and can be loaded in time."""
    ranking, held = planner.ranking(runner.history), runner.models.held
    if not planner.problem.refit or not held:
        return SearchResult(runner.history, ranking, None, budget.spent)
    spare = budget.seconds_left + budget.overtime
    order = [candidate for candidate in [*ranking, *held] if candidate in held]
    winner = min(order, key=lambda candidate: max(held[candidate].load_time, spare))
    ranking = list(dict.fromkeys([winner, *ranking]))
    return SearchResult(runner.history, ranking, held[winner], budget.spent)
