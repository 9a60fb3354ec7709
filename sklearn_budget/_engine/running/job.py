"""What a worker is given, and what it gives back."""

import traceback
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from ..cache import Cache
from ..trials import Outcome
from .shared import SharedData


@dataclass(frozen=True)
class Task:
    """What is particular to one fit. A client's subclass adds what its own job needs."""

    params: dict[str, Any]
    train: np.ndarray | None  # None for X as it was given
    test: np.ndarray | None  # None for no scoring
    # A worker that has run a task with the same home holds work that this task can use.
    home: Hashable | None = field(default=None, kw_only=True)


TaskT = TypeVar("TaskT", bound=Task)


@dataclass
class Result:
    """An outcome, with what a trial does not keep."""

    outcome: Outcome
    model: Callable[[], Any] | None = None  # returns the fitted model
    load_time: float = 0.0  # how long that is likely to take
    packed: SharedData | None = None  # the file that `model` reads, if it came from a process
    exception: BaseException | None = None
    warnings: list[tuple[type[Warning], str]] = field(default_factory=list)


Finished = list[tuple[int, Result]]


class JobError(ValueError):
    """The job cannot work, whichever candidate it is given. It ends the budgeted fit."""


@dataclass(frozen=True)
class Job(ABC, Generic[TaskT]):
    """The data that all the tasks of one budgeted fit share, and the procedure for each task."""

    X: Any
    y: Any

    @abstractmethod
    def run(self, task: TaskT, cache: Cache | None = None, *, owns_data: bool = False) -> Result:
        """Carry out one task. An error of the model is an outcome, and is not raised.

        `cache` is the worker's own, if the executor has one for it. With `owns_data`, a task that
        has no `train` rows may overwrite the data, which is loaded afresh for the next task.
        """

    @abstractmethod
    def of_rows(self, rows: np.ndarray) -> Self:
        """The same job with only these rows."""

    @abstractmethod
    def without_data(self) -> Self:
        """For a worker to load, with its imports, while the data is still on its way."""

    def share_of_rows(self, task: TaskT) -> float:
        """How much of the data a `portion` would hold."""
        if task.train is None:
            return 1.0
        n_test = 0 if task.test is None else len(task.test)
        return (len(task.train) + n_test) / (count_rows(self.X) or 1)

    def portion(self, task: TaskT) -> tuple[Self, TaskT]:
        """The same fit, from a job that holds only the task's rows."""
        sides = [side for side in (task.train, task.test) if side is not None]
        rows, n_train = np.concatenate(sides), len(sides[0])
        test = None if task.test is None else np.arange(n_train, len(rows))
        return self.of_rows(rows), replace(task, train=np.arange(n_train), test=test)


def run_noting_warnings(job: Job[TaskT], task: TaskT, cache: Cache | None = None) -> Result:
    with warnings.catch_warnings(record=True) as caught:
        result = job.run(task, cache)
    return replace(result, warnings=[(item.category, str(item.message)) for item in caught])


def cannot_send(cause: str) -> ValueError:
    return ValueError(
        f"The estimator, grid, scorer or data could not be loaded in a worker process: {cause}\n"
        "They must be picklable and their modules importable. Under "
        "joblib.parallel_config(backend='threading') they need not be, but a late fit cannot be "
        "stopped."
    )


def failure(exception: BaseException, fit_time: float = 0.0) -> Result:
    """The result of a fit that raised. Its first line of error is the cause."""
    cause = "".join(traceback.format_exception_only(exception)).strip()
    frames = "".join(traceback.format_tb(exception.__traceback__, limit=-4))
    error = f"{cause}\n\nRaised at:\n{frames}"
    outcome = Outcome("failed", fit_time=fit_time, error=error, raised=True)
    return Result(outcome, exception=exception)


def count_rows(value: Any) -> int | None:
    """The length of something that can be indexed by row, and None for anything else."""
    if isinstance(value, str | bytes | Mapping | set):
        return None
    if shape := getattr(value, "shape", None):
        return shape[0]
    return len(value) if hasattr(value, "__len__") and not hasattr(value, "shape") else None
