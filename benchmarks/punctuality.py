"""The deadline under faults, and the search's own work: `python -m benchmarks.punctuality`."""

import argparse
import contextlib
import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from multiprocessing import reduction

import numpy as np
import psutil
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_budget import CoarseGridSearchCV
from sklearn_budget._engine.running.workers import stop_all

from .method import best_of_three, machine, seconds

if "_SKLEARN_BUDGET_AS_MACOS" in os.environ:
    reduction.ACKNOWLEDGE = True


class Unreliable(ClassifierMixin, BaseEstimator):
    def __init__(self, fault: str = "none", C: float = 1.0) -> None:
        self.fault = fault
        self.C = C

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Unreliable":
        chance = np.random.default_rng()
        time.sleep(len(y) * 1e-5 * self.C)
        if self.fault == "erratic":
            time.sleep(chance.pareto(0.8) / 50)
        if self.fault == "hangs" or (self.fault == "hangs on many rows" and len(y) > 5000):
            time.sleep(10**6)
        if self.fault == "holds the GIL" and chance.random() < 0.3:
            sum(range(10**15))
        if self.fault == "crashes" and chance.random() < 0.3:
            os._exit(1)
        self.classes_, self.n_rows_ = np.unique(y), len(y)
        return self

    def score(self, X: np.ndarray, y: np.ndarray) -> float:
        if self.fault == "hangs in scoring":
            time.sleep(10**6)
        return (self.fault != "none") - self.C / self.n_rows_**0.5 - 0.01 / self.C


def faults(runs: int) -> None:
    rng = np.random.default_rng(0)
    kinds = [
        "erratic",
        "hangs",
        "hangs on many rows",
        "holds the GIL",
        "crashes",
        "hangs in scoring",
    ]
    X, y, margins, answered = np.zeros((50_000, 4)), np.arange(50_000) % 2, [], 0
    for run in range(runs):
        grid = {"fault": ["none", *rng.choice(kinds, 2, replace=False)], "C": [0.5, 1, 2, 4]}
        budget = rng.uniform(1, 5)
        if run % 10 == 9:  # a cold start, with too little time for a worker or with enough
            stop_all()
            budget = 0.3 if run % 20 == 9 else 8.0
        search = CoarseGridSearchCV(Unreliable(), grid, budget=budget, n_jobs=1 + run % 2)
        began = time.perf_counter()
        try:
            answered += hasattr(search.fit(X, y), "best_estimator_")
        except ValueError as error:
            print(f"budget {budget:.1f}: {str(error)[:90]}")
        margins.append(1.05 * budget + 0.5 - (time.perf_counter() - began))
    print(f"{runs} runs, {answered} with a model; least time to spare {min(margins):.2f} s")


def faults_and_leftovers(runs: int) -> None:
    """Run `faults` in a process of its own, and count what outlives that."""
    code = f"from benchmarks.punctuality import faults; faults({runs})"
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"TMPDIR": folder, "JOBLIB_TEMP_FOLDER": folder}
        caller = psutil.Popen([sys.executable, "-W", "ignore", "-c", code], env=environment)
        family = set[psutil.Process]()
        while caller.poll() is None:
            with contextlib.suppress(psutil.Error):
                family.update(caller.children(recursive=True))
            time.sleep(0.25)
        time.sleep(1)
        alive, files = sum(map(is_alive, family)), len(os.listdir(folder))
    print(f"{alive} of its {len(family)} processes and {files} files were left behind")


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def own_work(budget: float) -> None:
    rng = np.random.default_rng(0)
    many = {
        "max_depth": range(1, 26),
        "min_samples_leaf": range(1, 21),
        "max_features": range(1, 21),
    }
    tall = rng.standard_normal((5_000_000, 20))
    cases = {
        "10,000 candidates": (DecisionTreeClassifier(), many, tall[:20_000].copy()),
        "5M rows": (SGDClassifier(), {"alpha": np.logspace(-7, -1, 13)}, tall),
    }
    for name, (estimator, grid, X) in cases.items():
        y = X[:, 0] * X[:, 1] + X[:, 2] + rng.standard_normal(len(X)) > 0
        search = CoarseGridSearchCV(estimator, grid, budget=budget)
        elapsed = seconds(lambda search=search, X=X, y=y: search.fit(X, y))
        own = elapsed - search.history_["cost"].sum()
        fits = len(search.history_["cost"])
        print(f"{name}: {own:.2f} s outside its {fits} fits, {own / budget:.1%} of the budget")


def own_memory(budget: float) -> None:
    """The peak over the caller and its workers, with shared pages counted once."""
    X = np.random.default_rng(0).standard_normal((5_000_000, 20))
    y, me = X[:, 0] > 0, psutil.Process()
    search = CoarseGridSearchCV(
        DummyClassifier(), {"random_state": [0, 1]}, budget=budget, n_jobs=2
    )
    search.fit(X[:1000], y[:1000])

    def held() -> int:
        return sum(one.memory_full_info().pss for one in (me, *me.children(recursive=True)))

    with ThreadPoolExecutor(1) as thread:
        peak = before = held()
        fit = thread.submit(
            search.set_params(cv=ShuffleSplit(2, test_size=1000, train_size=1000)).fit, X, y
        )
        while not wait([fit], 0.02).done:
            peak = max(peak, held())
    fit.result()
    print(f"5M rows, two workers: a peak of {(peak - before) / X.nbytes:.2f} times X beyond X")


def small_grid() -> None:
    X, y = load_breast_cancer(return_X_y=True)
    grid = {"C": [0.1, 1, 10, 100], "gamma": [1e-5, 1e-4, 1e-3]}
    times = []
    for search in (CoarseGridSearchCV(SVC(), grid), GridSearchCV(SVC(), grid)):
        search.fit(X, y)
        times.append(best_of_three(lambda search=search: search.fit(X, y)))
    print(f"12 candidates: {times[0]:.3f} s, {times[0] / times[1]:.2f} times GridSearchCV's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50, help="of the searches with faults")
    parser.add_argument("--budget", type=float, default=60.0, help="of the large searches")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine(), flush=True)
    small_grid()
    if options.budget:
        own_work(options.budget)
        own_memory(options.budget)
    if options.runs:
        faults_and_leftovers(options.runs)


if __name__ == "__main__":
    main()
