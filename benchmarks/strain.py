"""The deadline with big data, big models and dying workers: `python -m benchmarks.strain`.

Every time is taken from outside the search.
"""

import argparse
import contextlib
import os
import tempfile
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.running.workers import stop_all

from .method import machine


class Witness(ClassifierMixin, BaseEstimator):
    """Notes in the file `log` when each fit begins, and crashes if it `dies`."""

    def __init__(self, log: str | None = None, dies: bool = False, C: float = 1.0) -> None:
        self.log, self.dies, self.C = log, dies, C

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Witness":
        if self.log is not None:
            with open(self.log, "a") as file:
                print(time.time(), os.getpid(), file=file)
        if self.dies:
            os._exit(1)
        time.sleep(0.02)
        self.classes_ = np.array([0, 1])
        return self

    def score(self, X: np.ndarray, y: np.ndarray) -> float:
        return self.C


def timed(name: str, search: CoarseGridSearchCV, X: Any, y: Any) -> None:
    began = time.perf_counter()
    try:
        result = f"a model on {search.fit(X, y).best_n_samples_:,} rows"
    except ValueError as error:
        result = f"NO MODEL ({error})"
    seconds, limit = time.perf_counter() - began, 1.05 * float(search.budget) + 0.5
    verdict = "on time" if seconds <= limit else "LATE"
    print(f"{name}: {seconds:.2f} s of {limit:.2f}, {verdict}, {result}", flush=True)


def labels() -> None:
    rng, grid = np.random.default_rng(0), {"alpha": np.logspace(-6, -1, 6)}
    names = np.array(["returned", "kept", "exchanged"], dtype=object)
    for n_rows, kind, budget in (
        (5_000_000, "object", 8),
        (5_000_000, "U9", 8),
        (20_000_000, "int64", 5),
    ):
        X = rng.standard_normal((n_rows, 4), dtype=np.float32)
        y = X[:, :3].argmax(axis=1)
        y = y if kind == "int64" else names[y].astype(kind)
        stop_all()
        search = CoarseGridSearchCV(SGDClassifier(), grid, budget=budget, random_state=0)
        timed(f"{n_rows:,} labels of type {kind}, cold", search, X, y)


def dicts() -> None:
    X = np.random.default_rng(0).standard_normal((2000, 10))
    grid = [{"max_depth": [1 + k % 40], "min_samples_leaf": [1 + k // 40]} for k in range(20_000)]
    stop_all()
    search = CoarseGridSearchCV(DecisionTreeClassifier(), grid, budget=6, random_state=0)
    timed("20,000 one-value dicts, cold", search, X, X[:, 0] * X[:, 1] > 0)


def forest() -> None:
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((50_000, 5)), rng.integers(100, size=50_000)
    for budget in (15, 30):
        with tempfile.TemporaryDirectory() as folder:
            settings = {"budget": budget, "checkpoint": folder, "random_state": 0}
            search = CoarseGridSearchCV(ExtraTreesClassifier(20), {}, **settings)
            timed("a forest of 1.7 GB on all rows, with a checkpoint", search, X, y)
            size = sum(tree.tree_.value.nbytes for tree in search.best_estimator_.estimators_)
            print(f"  the one returned has {size / 1e9:.2f} GB")


def first_fit() -> None:
    for shape in ((300_000, 1000), (3_000_000, 100), (15_000_000, 20)):
        X, y = np.ones(shape), np.random.default_rng(0).integers(2, size=shape[0])
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log")
            CoarseGridSearchCV(Witness(), {}).fit(X[:50], y[:50])
            search, began = CoarseGridSearchCV(Witness(str(log)), {}, budget=8), time.time()
            timed(f"X of 2.4 GB, {shape[0]:,} rows", search, X, y)
            print(f"  the first fit began after {np.loadtxt(log, ndmin=2)[0, 0] - began:.2f} s")


def replacement() -> None:
    """From the start of a fit that crashes at once, to the start of the next."""
    grid = [{"C": [1, 2]}, {"C": list(range(3, 13)), "dies": [True]}]
    X, y = np.zeros((100, 2)), np.arange(100) % 2
    with tempfile.TemporaryDirectory() as folder:
        CoarseGridSearchCV(Witness(str(log := Path(folder, "log"))), grid, budget=90).fit(X, y)
        starts, workers = np.loadtxt(log).T
    gaps = np.diff(starts)[np.diff(workers) != 0]
    print(f"{len(gaps)} replacements: median {np.median(gaps):.3f} s, most {gaps.max():.3f} s")


def kills(runs: int) -> None:
    """Any descendant may be the victim, the fork server too. One search in twenty starts cold."""
    rng, (X, y) = np.random.default_rng(0), (np.zeros((3000, 4)), np.arange(3000) % 2)
    endings, margins, victims = Counter[str](), [], list[int]()

    def kill_at_random(done: threading.Event, mean_gap: float, seed: int) -> None:
        chance = np.random.default_rng(seed)
        while not done.wait(chance.exponential(mean_gap)):
            family = psutil.Process().children(recursive=True)
            if len(family) > 1 and chance.random() < 0.97:  # the server, which is first, less often
                family = family[1:]
            with contextlib.suppress(psutil.Error, ValueError):
                (victim := family[chance.integers(len(family))]).kill()
                victims.append(victim.pid)

    for run in range(runs):
        if is_cold := run % 20 == 0 or not psutil.Process().children():
            stop_all()
        budget = 8 if is_cold else rng.uniform(0.5, 1.2)
        search = CoarseGridSearchCV(Witness(), {"C": range(6)}, budget=budget, n_jobs=2)
        arguments = (done := threading.Event()), budget * rng.uniform(0.1, 0.6) * (1 + is_cold), run
        (killer := threading.Thread(target=kill_at_random, args=arguments)).start()
        began = time.perf_counter()
        try:
            endings["a model" if search.fit(X, y).best_estimator_.classes_.size else ""] += 1
        except (ValueError, RuntimeError) as error:
            endings[f"{type(error).__name__}: {str(error).split(' of ')[0][:60]}"] += 1
        margins.append(1.05 * budget + 0.5 - (time.perf_counter() - began))
        done.set()
        killer.join()
    print(f"{runs} searches, {len(victims)} kills; least time to spare {min(margins):.2f} s")
    print(*(f"  {count}: {ending}" for ending, count in endings.most_common()), sep="\n")


def main() -> None:
    cases: dict[str, Callable[[], None]] = {
        case.__name__: case for case in (labels, dicts, forest, first_fit, replacement)
    }
    cases["kills"] = lambda: kills(options.runs)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--runs", type=int, default=200, help="of the searches with kills")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    for name in options.cases:
        cases[name]()


if __name__ == "__main__":
    main()
