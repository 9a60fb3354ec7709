"""One pass over rows that are in memory. Importing this module imports numba."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._design import Array
from .._design.threads import map_ranges, thread_cap
from .fields import Batch
from .learner import Learner, Targets

_BATCH_SECONDS, _FIRST_BATCH, _MOST_BATCH = 0.02, 256, 2**15
_LEAST_ROWS, _MANY_ROWS, _NEIGHBOURS = 2000, 2**18, 4
_RECORDING_TIME = 1.5  # of a row whose parts are kept, over any other's


@dataclass(frozen=True)
class Pass:
    """The `parts` and `margins` are what the last `rows` saw just before they were learned."""

    n_rows: int
    rows: Array
    parts: Array
    margins: Array


def shuffled(n_rows: int, rng: np.random.Generator) -> Array:
    """Of many rows, a few neighbours stay together, since they are fetched as quickly as one."""
    run = 1 if n_rows < _MANY_ROWS else _NEIGHBOURS
    order = (run * rng.permutation(-(-n_rows // run))[:, None] + np.arange(run)).ravel()
    return order[order < n_rows]


def one_pass(
    learner: Learner,
    take: Callable[[Array], Batch],
    targets: Targets,
    order: Array,
    deadline: float,
    n_recorded: int = 0,
) -> Pass:
    """Learn the rows in this `order`, until `deadline` on `time.perf_counter`.

    Up to half of those that are learned are recorded.
    """
    began, lock, done = time.perf_counter(), threading.Lock(), 0
    records = deque[tuple[Array, Array, Array]]()

    def next_batch() -> tuple[Array, bool]:
        nonlocal done
        with lock:
            now = time.perf_counter()
            speed = done / max(now - began, 1e-3)
            size = int(np.clip(speed * _BATCH_SECONDS, _FIRST_BATCH, _MOST_BATCH))
            timely = speed * (deadline - now) / _RECORDING_TIME if done else len(order)
            to_come = min(len(order) - done, timely)
            rows = order[done : done + size * (now < deadline or done < _LEAST_ROWS)]
            done += len(rows)
            return rows, to_come - size < min(n_recorded, done)

    def work(start: int, stop: int) -> None:
        while len((batch := next_batch())[0]):
            rows, is_recorded = batch
            parts = learner.empty_parts(len(rows)) if is_recorded and n_recorded else None
            margins = learner.learn(take(rows), targets[rows], parts)[1]
            if parts is not None:
                records.append((rows, parts, margins))

    map_ranges(work, thread_cap(), at_most=len(order) // _MOST_BATCH + 1)
    if not records:
        records.append((order[:0], learner.empty_parts(0), np.empty((0, 0))))
    rows, parts, margins = (np.concatenate(each) for each in zip(*records, strict=True))
    return Pass(done, rows, parts, margins)
