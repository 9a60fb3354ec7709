"""Eight parameters of LightGBM, beside Optuna's TPE: `python -m benchmarks.tpe`.

Optuna has early stopping, pruning, a data set that is binned once, and a refit that is not timed.
Its last trial may overrun. Each side has one core, and our worker has already started.
"""

import argparse
import itertools
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import lightgbm
import pandas as pd
from scipy.stats import loguniform, randint, uniform
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from sklearn_budget import CoarseRandomSearchCV

from .learners import LEARNERS
from .method import machine, timed
from .tables import DEVELOPMENT, TABLES, Table, summary

MOST_ROUNDS, PATIENCE = 2000, 50
SPACE = {
    "n_estimators": randint(20, MOST_ROUNDS + 1),
    "learning_rate": loguniform(0.01, 0.3),
    "num_leaves": randint(4, 257),
    "min_child_samples": randint(2, 101),
    "colsample_bytree": uniform(0.3, 0.7),
    "subsample": uniform(0.5, 0.5),
    "reg_alpha": loguniform(1e-3, 10),
    "reg_lambda": loguniform(1e-3, 10),
}


def _suggest(trial: Any) -> dict[str, Any]:
    """From the same ranges. Early stopping chooses the rounds."""
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 4, 256, log=True),
        "min_child_samples": trial.suggest_int("min_child_samples", 2, 100, log=True),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.3, 1),
        "subsample": trial.suggest_float("subsample", 0.5, 1),
        "reg_alpha": trial.suggest_float("reg_alpha", 1e-3, 10, log=True),
        "reg_lambda": trial.suggest_float("reg_lambda", 1e-3, 10, log=True),
    }


def _estimator(table: Table) -> Any:
    return LEARNERS["lightgbm"].make(table.classes)[0].set_params(subsample_freq=1)


def tpe(table: Table, X: Any, y: Any, seed: int, budgets: list[float]) -> list[tuple[Any, float]]:
    """For each budget, a model and the seconds taken. A short study is the start of a long one."""
    import optuna
    from optuna_integration import LightGBMPruningCallback

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    began, strata = time.perf_counter(), y if table.classes else None
    parts = train_test_split(X, y, test_size=0.2, stratify=strata, random_state=seed)
    task: dict[str, Any] = {"objective": "regression", "metric": "rmse"}
    if table.classes and y.max() > 1:
        task = {"objective": "multiclass", "metric": "multi_logloss", "num_class": y.max() + 1}
    elif table.classes:
        task = {"objective": "binary", "metric": "binary_logloss"}
    task |= {"subsample_freq": 1, "n_jobs": 1, "verbose": -1, "feature_pre_filter": False}
    fitting = lightgbm.Dataset(parts[0], parts[2], params=task)
    watching, spans = fitting.create_valid(parts[1], parts[3]), {}

    def objective(trial: optuna.Trial) -> float:
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        callbacks: list[Any] = [stop, LightGBMPruningCallback(trial, task["metric"])]
        start = time.perf_counter() - began
        try:
            booster = lightgbm.train(
                task | _suggest(trial), fitting, MOST_ROUNDS, [watching], callbacks=callbacks
            )
        finally:
            spans[trial.number] = start, time.perf_counter() - began
        trial.set_user_attr("n_estimators", booster.best_iteration)
        return booster.best_score["valid_0"][task["metric"]]

    pruner = optuna.pruners.MedianPruner(n_warmup_steps=PATIENCE)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner)
    study.optimize(objective, timeout=max(budgets))
    results, models = [], dict[int, Any]()
    for budget in budgets:
        begun = [trial for trial in study.trials if spans[trial.number][0] < budget]
        best = min((trial for trial in begun if trial.user_attrs), key=lambda t: t.values)
        if best.number not in models:
            model = _estimator(table).set_params(**best.params, **best.user_attrs)
            models[best.number] = model.fit(X, y)
        results.append((models[best.number], spans[begun[-1].number][1]))
    return results


def compare(case: tuple[str, int], budget: float, peer_budgets: list[float]) -> dict[str, Any]:
    (name, seed), table = case, TABLES[case[0]]
    X, X_test, y, y_test = table.split(seed, LEARNERS["lightgbm"].prepare)
    settings = {"budget": budget, "scoring": table.scoring, "random_state": seed}
    search = CoarseRandomSearchCV(_estimator(table), SPACE, **settings)
    clone(search).set_params(n_iter=1, budget=60, cv=2).fit(X[:2000], y[:2000])  # starts the worker
    row: dict[str, Any] = {
        "table": name,
        "seed": seed,
        "seconds": timed(partial(search.fit, X, y))[0],
    }
    row["error"] = table.error(search, X_test, y_test)
    for given, (model, took) in zip(
        peer_budgets, tpe(table, X, y, seed, peer_budgets), strict=True
    ):
        row[f"ratio at {given:g} s"] = row["error"] / table.error(model, X_test, y_test)
        row[f"took of {given:g} s"] = took
    print(*(f"{v:.4g}" if isinstance(v, float) else v for v in row.values()), flush=True)
    return row


def _settle_on(cores: Any) -> None:
    os.sched_setaffinity(0, {cores.get()})
    threadpool_limits(1)
    warnings.simplefilter("ignore")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget", type=float, default=20)
    parser.add_argument("--peer-budgets", nargs="+", type=float, default=[20, 60])
    parser.add_argument("--cores", type=int, default=1, help="each runs its own tables and seeds")
    parser.add_argument("--output", type=Path, help="a CSV file for every run")
    options, context = parser.parse_args(), get_context("spawn")
    print(machine(), flush=True)
    cores = context.Queue()
    for core in sorted(os.sched_getaffinity(0))[: options.cores]:
        cores.put(core)
    run = partial(compare, budget=options.budget, peer_budgets=options.peer_budgets)
    with ProcessPoolExecutor(options.cores, context, _settle_on, (cores,)) as pool:
        rows = pd.DataFrame(pool.map(run, itertools.product(options.tables, range(options.seeds))))
    if options.output:
        rows.to_csv(options.output, index=False)
    by_table = rows.groupby("table", sort=False)
    ratios = by_table[list(rows.filter(like="ratio"))].prod() ** (1 / options.seeds)
    print(ratios.join(by_table[["seconds", *rows.filter(like="took")]].max()).round(3).to_string())
    seen = ratios.index.isin(DEVELOPMENT)
    for name, part in {"all": ratios, "development": ratios[seen], "other": ratios[~seen]}.items():
        for column in part if len(part) else ():
            print(f"{name} tables, {column}: {summary(part[column])}")


if __name__ == "__main__":
    main()
