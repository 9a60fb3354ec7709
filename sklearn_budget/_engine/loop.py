"""The loop that asks a planner for trials, and runs them."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .._design import serial_blas
from .running.processes import WorkersLostError
from .running.runner import Runner
from .timeouts import OutOfTimeError
from .trials import TrialT


class TrialSource(Protocol[TrialT]):
    def next(
        self, history: Any, running: Sequence[TrialT], left: float, admits: Callable[[TrialT], bool]
    ) -> list[TrialT]:
        """Trials to make, in order. An empty list, with no trial running, ends the loop.

        `history` is the client's own kind of `History`.
        """


def run_trials(planner: TrialSource[TrialT], runner: Runner[TrialT]) -> None:
    history, budget = runner.history, runner.budget

    def next_trials() -> list[TrialT]:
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
