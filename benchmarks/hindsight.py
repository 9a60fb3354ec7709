"""The best single candidate for a given time, picked on the test rows.

Run as `python -m benchmarks.hindsight`. Fitting every candidate would take hours, so it climbs
from the search's own winner to the best neighbour in the grid until none is better.
"""

import argparse
import functools
import warnings
from collections.abc import Iterator
from typing import Any

from sklearn.metrics import get_scorer
from threadpoolctl import threadpool_limits

from .live import at, ours
from .method import machine, seconds
from .tasks import TASKS, Task

Place = tuple[int, ...]  # a position in each parameter's list


def largest_fit(model_at: Any, X: Any, y: Any, rows: int, allowance: float) -> tuple[Any, int]:
    """A model fitted within the allowance on nearly the most rows, starting from a guess."""
    for attempt in range(100):
        model = model_at()
        taken = seconds(functools.partial(model.fit, X[:rows], y[:rows]))
        if taken <= allowance and (taken > 0.75 * allowance or rows == len(y) or attempt >= 2):
            break
        rows = max(min(int(rows * (0.9 * allowance / taken) ** 0.75), len(y)), 50)
    return model, rows


def neighbours(task: Task, place: Place) -> Iterator[Place]:
    for axis, values in enumerate(task.grid.values()):
        for position in (place[axis] - 1, place[axis] + 1):
            if 0 <= position < len(values):
                yield (*place[:axis], position, *place[axis + 1 :])


def climb(task: Task, budget: float, share: float) -> tuple[float, int, dict[str, Any]]:
    """The test score, the rows and the parameters of the best fit within a share of the budget."""
    X, X_test, y, y_test = task.split()
    search = ours(1)(task, X, y, budget, 0)
    place = tuple(values.index(search.best_params_[name]) for name, values in task.grid.items())
    seen: dict[Place, tuple[float, int]] = {}
    rows, around = search.best_n_samples_ // 2, [place]
    while around:
        for trial in around:
            model_at = functools.partial(at, task, dict(zip(task.grid, trial, strict=True)))
            model, n = largest_fit(model_at, X, y, rows, share * budget)
            seen[trial] = get_scorer(task.scoring)(model, X_test, y_test), n
        place = max(seen, key=seen.__getitem__)
        rows, around = seen[place][1], [p for p in neighbours(task, place) if p not in seen]
    params = {name: task.grid[name][k] for name, k in zip(task.grid, place, strict=True)}
    return *seen[place], params


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--budget", type=float, default=20.0)
    parser.add_argument("--share", type=float, default=0.25, help="of the budget, for one fit")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    with threadpool_limits(1):
        for name in options.tasks:
            print(name, *climb(TASKS[name], options.budget, options.share), flush=True)


if __name__ == "__main__":
    main()
