"""Executors run tasks until their deadlines, and report what happened."""

import contextlib
import math
from collections.abc import Hashable
from numbers import Real
from typing import Any, Protocol

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, MultiprocessingBackend, eval_expr, get_active_backend

from .cluster import ClusterExecutor
from .job import Finished, Job, Task
from .processes import ProcessExecutor
from .unstoppable import BackendExecutor, InlineExecutor


class Executor(Protocol):
    """Times are seconds, on the clock that `now` reads."""

    @property
    def slots(self) -> int:
        """How many tasks run at once."""

    def now(self) -> float: ...

    def open(self, job: Job[Any]) -> None:
        """Begin to hand over the job."""

    def has_room(self) -> bool:
        """Whether a task would start at once."""

    def takes(self, task: Task) -> bool:
        """Whether the data that the task needs has been handed over. If not, no room until then."""

    def is_elsewhere(self, home: Hashable | None) -> bool:
        """Whether the work that tasks with this home share is held only by busy workers."""

    def start(self, key: int, task: Task, deadline: float) -> None: ...

    def wait(self, until: float) -> Finished:
        """Return at `until`, or sooner if tasks finish or run out of time, or if room appears."""

    def close(self) -> None:
        """Stop what is still running."""


def choose_executor(n_jobs: Any, pre_dispatch: Any, seconds: float, modules: list[str]) -> Executor:
    """Use processes that can be killed, unless the user chose otherwise or none are needed.

    `modules` are some that the fits are likely to import.
    """
    if n_jobs is not None and (not hasattr(n_jobs, "__index__") or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {n_jobs!r}.")
    backend, default_jobs = get_active_backend()
    # Inside one of joblib's workers the backend looks like a choice that nobody made.
    wants_processes = isinstance(backend, LokyBackend | MultiprocessingBackend)
    chosen = not wants_processes and not backend.nesting_level
    if chosen and hasattr(backend, "client"):  # dask's

        def allowed(threads: int) -> int:
            jobs = n_jobs or default_jobs or -1
            return _dispatched(pre_dispatch, jobs if jobs > 0 else max(threads + 1 + jobs, 1))

        return ClusterExecutor(backend, allowed)
    slots = _dispatched(pre_dispatch, effective_n_jobs(n_jobs))
    if seconds == math.inf and slots == 1:
        return InlineExecutor(slots)
    if chosen:
        return BackendExecutor(slots, backend)
    return ProcessExecutor(slots, getattr(backend, "inner_max_num_threads", None), modules)


def _dispatched(pre_dispatch: Any, n_jobs: int) -> int:
    """How many fits run at once. No fit is ever dispatched before it can start."""
    most = n_jobs if pre_dispatch == "all" else pre_dispatch
    if isinstance(most, str):
        with contextlib.suppress(ValueError, ArithmeticError):
            most = max(eval_expr(most.replace("n_jobs", str(n_jobs))), 1)
    if not isinstance(most, Real) or not float(most) >= 1:
        raise ValueError(
            "pre_dispatch must be a number of at least 1, 'all' or an expression such as "
            f"'2*n_jobs'; got {pre_dispatch!r}."
        )
    return int(min(n_jobs, float(most)))
