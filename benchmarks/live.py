"""Searches on real data beside their peers: `python -m benchmarks.live`.

Each run prints its test score and the time that it really took. Peers are stopped at five times
the budget, and then get no further seeds.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import get_scorer
from sklearn.model_selection import HalvingRandomSearchCV, train_test_split
from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

from sklearn_budget import CoarseGridSearchCV

from .method import machine, within
from .tasks import TASKS, Task

Searcher = Callable[[Task, Any, np.ndarray, float, int], Any]  # returns a fitted model


def ours(n_jobs: int) -> Searcher:
    def search(task: Task, X: Any, y: np.ndarray, budget: float, seed: int) -> Any:
        settings = {"budget": budget, "scoring": task.scoring, "n_jobs": n_jobs}
        return CoarseGridSearchCV(task.estimator, task.grid, random_state=seed, **settings).fit(
            X, y
        )

    return search


def at(task: Task, places: dict[str, int]) -> Any:
    return clone(task.estimator).set_params(**{n: task.grid[n][k] for n, k in places.items()})


def flaml(task: Task, X: Any, y: np.ndarray, budget: float, seed: int) -> Any:
    """BlendSearch over the grid's order, with the rows as its resource, and a refit."""
    from flaml import tune

    X_fit, X_valid, y_fit, y_valid = train_test_split(X, y, test_size=0.1, random_state=seed)

    def evaluate(config: dict[str, Any]) -> dict[str, float]:
        rows = np.arange(int(config["rows"]))
        model = at(task, {name: config[name] for name in task.grid})
        model.fit(_safe_indexing(X_fit, rows), y_fit[rows])
        return {"score": get_scorer(task.scoring)(model, X_valid, y_valid)}

    best = tune.run(
        evaluate,
        {name: tune.randint(0, len(values)) for name, values in task.grid.items()},
        metric="score",
        mode="max",
        time_budget_s=budget,
        num_samples=-1,
        search_alg=_blend_search(task, len(y_fit), budget, seed),
        verbose=0,
    ).best_config
    rows = np.arange(int(best["rows"]))
    model = at(task, {name: best[name] for name in task.grid})
    complete = len(rows) == len(y_fit)
    return model.fit(X, y) if complete else model.fit(_safe_indexing(X_fit, rows), y_fit[rows])


def _blend_search(task: Task, n_rows: int, budget: float, seed: int) -> Any:
    from flaml import BlendSearch, tune

    return BlendSearch(
        metric="score",
        mode="max",
        space={name: tune.randint(0, len(values)) for name, values in task.grid.items()},
        resource_attr="rows",
        min_resource=2000,
        max_resource=n_rows,
        reduction_factor=4,
        time_budget_s=budget,
        num_samples=-1,
        seed=seed,
    )


def optuna(task: Task, X: Any, y: np.ndarray, budget: float, seed: int) -> Any:
    from optuna import logging
    from optuna.distributions import CategoricalDistribution
    from optuna_integration import OptunaSearchCV

    logging.set_verbosity(logging.ERROR)
    space = {name: CategoricalDistribution(values) for name, values in task.grid.items()}
    settings = {"timeout": budget, "n_trials": None, "scoring": task.scoring, "random_state": seed}
    return OptunaSearchCV(task.estimator, space, **settings).fit(X, y).best_estimator_


def halving(task: Task, X: Any, y: np.ndarray, budget: float, seed: int) -> Any:
    """It has no budget, so it runs at its defaults until it ends or is stopped."""
    search = HalvingRandomSearchCV(
        task.estimator, task.grid, scoring=task.scoring, random_state=seed
    )
    return search.fit(X, y)


SEARCHERS = {
    "ours": ours(1),
    "ours-2": ours(2),
    "flaml": flaml,
    "optuna": optuna,
    "halving": halving,
}


def measure(task: Task, data: list[Any], name: str, budget: float, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = data

    def timed() -> tuple[Any, float]:
        began = time.perf_counter()
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return SEARCHERS[name](task, X, y, budget, seed), time.perf_counter() - began

    result = timed() if name.startswith("ours") else within(5 * budget, timed)
    if result is None:
        return {"score": np.nan, "seconds": 5 * budget}
    return {"score": get_scorer(task.scoring)(result[0], X_test, y_test), "seconds": result[1]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--searchers", nargs="+", choices=SEARCHERS, default=list(SEARCHERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--budget", type=float, default=20.0)
    options = parser.parse_args()
    print(machine())
    rows = []
    for task in options.tasks:
        data = TASKS[task].split()
        for name in options.searchers:
            for seed in options.seeds:
                figures = measure(TASKS[task], data, name, options.budget, seed)
                rows.append({"task": task, "searcher": name, **figures})
                print(seed, rows[-1], flush=True)
                if np.isnan(figures["score"]):
                    break
    summary = {"score": ["mean", "count"], "seconds": ["min", "max"]}
    print(pd.DataFrame(rows).groupby(["task", "searcher"]).agg(summary).round(4).to_string())


if __name__ == "__main__":
    main()
