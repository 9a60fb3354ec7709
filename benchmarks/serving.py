"""A fitted blend in service, beside default LightGBM: `python -m benchmarks.serving`.

Run it under `taskset`, on one core. Each of the 13 frames gets a blend, a second blend with a
`predict_budget`, and two fits of the first one's `best_estimator_`. LightGBM's frame has its
strings as categories, which is not counted.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone

from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget._blend.fitted.boosters import tree_sums
from sklearn_budget._trees import compiler
from sklearn_budget._trees.arrays import from_lightgbm

from . import tables
from .blend import PREDICTED_ROWS, as_categories
from .method import best_of_three, timed

_SERVER = """
import pickle, sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))  # which can then not be imported
model, row = pickle.load(open(sys.argv[1], "rb"))
model.predict(row)
"""


def seconds(task: Any) -> float:
    task()
    return best_of_three(task)


def cold_seconds(model: Any, row: pd.DataFrame, *missing: str) -> float:
    """For a new process to import, load and predict, with an empty cache for numba."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "model.pkl")).write_bytes(pickle.dumps((model, row)))
        command = [sys.executable, "-c", _SERVER, str(file), *missing]
        # The first run leaves the bytecode that an installed package has.
        settings = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""}
        return min(
            timed(lambda: subprocess.run(command, env=settings, check=True))[0] for _ in "12"
        )


def trees_speed_up(peer: Any, X: pd.DataFrame) -> float:
    """Of our predictor over LightGBM's, on its trees and on rows that are already numbers."""
    codes = {name: X[name].cat.codes.replace(-1, np.nan) for name in X.select_dtypes("category")}
    rows, booster = np.ascontiguousarray(X.assign(**codes), np.float64), peer.booster_
    ours = tree_sums(from_lightgbm(booster))
    np.testing.assert_allclose(
        ours(rows).squeeze(), booster.predict(rows, raw_score=True), atol=1e-9
    )
    theirs = seconds(lambda: booster.predict(rows, raw_score=True, num_threads=1))
    return theirs / seconds(lambda: ours(rows))


def measure(table: tables.Table, budget: float, seed: int, parts: list[str]) -> dict[str, float]:
    X, X_test, y, y_test = table.split(seed)
    X_peer, X_peer_test, *_ = table.split(seed, as_categories)
    picks = np.random.default_rng(0).integers(len(X_test), size=PREDICTED_ROWS)
    many, peers_many = (each.iloc[picks].reset_index(drop=True) for each in (X_test, X_peer_test))
    kind = BudgetClassifier if table.classes else BudgetRegressor
    peer = (LGBMClassifier if table.classes else LGBMRegressor)(n_jobs=1, verbose=-1).fit(X_peer, y)
    model = kind(budget, random_state=seed).fit(X, y)

    def time_of(model: Any, rows: pd.DataFrame) -> float:
        return seconds(lambda: (model.predict_proba if table.classes else model.predict)(rows))

    def of_single_rows(model: Any, rows: pd.DataFrame) -> float:
        return float(np.median([time_of(model, rows[k : k + 1]) for k in range(10)]))

    error, peers_error = table.error(model, X_test, y_test), table.error(peer, X_peer_test, y_test)
    batch = time_of(model, many)
    found = {
        "error": error,
        "over peer's": error / peers_error,
        "µs a row": 1e6 * batch / PREDICTED_ROWS,
        "10,000 rows": batch / time_of(peer, peers_many),
        "ms for one": 1e3 * (one := of_single_rows(model, many)),
        "one row": one / of_single_rows(peer, peers_many),
        "trees": trees_speed_up(peer, peers_many),
        "MB": len(pickle.dumps(model)) / 1e6,
        "columns": X.shape[1],
        "explain ms": 1e3 * timed(lambda: model.explain(many[:5]))[0] / 5,
    }
    if "cold" in parts:
        with mock.patch.object(compiler, "_kernels", None):
            uncompiled = of_single_rows(pickle.loads(pickle.dumps(model)), many)
        found["one row, no compiler"] = found["one row"] * uncompiled / one
        ours = cold_seconds(model, many[:1], "lightgbm", "numba")
        found["cold"] = ours / cold_seconds(peer, peers_many[:1])
    if "refit" in parts:
        elapsed, first = timed(lambda: clone(model.best_estimator_).fit(X, y))
        second = clone(model.best_estimator_).fit(X, y)
        found["refit share"] = elapsed / budget
        found["refit error"] = table.error(first, X_test, y_test) / error
        found["is identical"] = pickle.dumps(first.predict(X_test)) == pickle.dumps(
            second.predict(X_test)
        )
    if "budget" in parts:
        promised = batch / PREDICTED_ROWS / 10
        quick = kind(budget, predict_budget=promised, random_state=seed).fit(X, y)
        found["tenth: time"] = time_of(quick, many) / PREDICTED_ROWS / promised
        found["tenth: error"] = table.error(quick, X_test, y_test) / peers_error
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", default=list(tables.TABLES))
    parser.add_argument("--parts", nargs="*", default=["cold", "refit", "budget"])
    parser.add_argument("--budget", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    compiler.load_kernels()  # as a service has after its first large batch
    BudgetRegressor(6, predict_budget=1).fit(np.arange(200.0)[:, None], np.arange(200) % 7)
    rows = {}
    for name in options.tables:
        rows[name] = measure(tables.TABLES[name], options.budget, options.seed, options.parts)
        print(name, {key: float(f"{value:.5g}") for key, value in rows[name].items()}, flush=True)
    found = pd.DataFrame(rows).T.astype(float)
    summary = {"geometric mean": np.exp(np.log(found).mean()), "median": found.median()}
    print(pd.concat([found, pd.DataFrame(summary).T]).to_string(float_format="%.4g"))


if __name__ == "__main__":
    main()
