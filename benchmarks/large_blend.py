"""The blend beside the best single model, on large tables: `python -m benchmarks.large_blend`.

Run it under `taskset`, on one core. Each single model has the whole budget to itself, reading
included. "one pass" is the linear model alone, and "with trees" is its family in the blend.
An error is the log loss or the RMSE.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from sklearn_budget import (
    BudgetClassifier,
    BudgetRegressor,
    EarlyStoppedKernelBoost,
    EarlyStoppedKernelBoostClassifier,
)
from sklearn_budget.exceptions import BudgetTooSmallError

from .large_tables import TABLES, Split
from .one_pass import OnePass


def _error(model: Any, X: Any, y: np.ndarray) -> float:
    if hasattr(model, "predict_proba"):
        return log_loss(y, model.predict_proba(X))
    return root_mean_squared_error(y, model.predict(X))


def _lightgbm(split: Split, budget: float, seed: int) -> Iterator[float]:
    """On each sample size, stopped early or by the clock. The best is chosen in hindsight."""
    import lightgbm

    X, X_test, y, y_test = split
    kind = lightgbm.LGBMClassifier if y.dtype.kind == "i" else lightgbm.LGBMRegressor
    order, errors = np.random.default_rng(seed).permutation(len(y)), [np.inf]

    def taken(rows: np.ndarray) -> tuple[Any, np.ndarray]:
        return (X.iloc if isinstance(X, pd.DataFrame) else X)[np.sort(rows)], y[np.sort(rows)]

    for size in (100_000 * 3**k for k in range(5)):
        deadline = time.perf_counter() + budget

        def clock(env: Any, deadline: float = deadline) -> None:
            if time.perf_counter() > deadline:
                raise lightgbm.callback.EarlyStopException(
                    env.iteration, env.evaluation_result_list
                )

        model = kind(n_estimators=10**5, num_leaves=127, n_jobs=1, random_state=seed, verbose=-1)
        callbacks = [lightgbm.early_stopping(20, verbose=False), clock]
        model.fit(*taken(order[20_000:size]), eval_set=[taken(order[:20_000])], callbacks=callbacks)
        yield (error := _error(model, X_test, y_test))
        if error > errors[-1] or size >= len(y):
            return
        errors.append(error)


def measure(side: str, split: Split, budget: float, seed: int) -> float:
    X, X_test, y, y_test = split
    if side == "lightgbm":
        return min(_lightgbm(split, budget, seed))
    classes = y.dtype.kind == "i"
    model: Any = (BudgetClassifier if classes else BudgetRegressor)(budget, random_state=seed)
    if side == "one pass":
        predicted = OnePass(budget, seed).fit(X, y).predictions(X_test)
        return (log_loss if classes else root_mean_squared_error)(y_test, predicted)
    if side == "with trees":
        model.set_params(models=["one pass"])
    elif side == "kernel":
        kind = EarlyStoppedKernelBoostClassifier if classes else EarlyStoppedKernelBoost
        model = kind(budget=budget, random_state=seed)
    try:
        return _error(model.fit(X, y), X_test, y_test)
    except BudgetTooSmallError:
        return np.nan


def main() -> None:
    sides = ["blend", "one pass", "with trees", "lightgbm", "kernel"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", default=list(TABLES), choices=TABLES)
    parser.add_argument("--sides", nargs="*", default=sides, choices=sides)
    parser.add_argument("--budgets", nargs="*", type=float, default=[10, 30])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = np.arange(2000.0)[:, None], np.arange(2000) % 2
    BudgetClassifier(15, models=["one pass"], cv=2).fit(*rows)  # to start the workers, and compile
    for name in options.tables:
        split = TABLES[name](options.seed)
        for budget in options.budgets:
            errors = {side: measure(side, split, budget, options.seed) for side in options.sides}
            figures = ", ".join(f"{side} {error:.4g}" for side, error in errors.items())
            print(f"{name}, {budget:g} s: {figures}", flush=True)


if __name__ == "__main__":
    main()
