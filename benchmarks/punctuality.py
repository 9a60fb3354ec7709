"""Deadlines under faults, and the search's own work: `python -m benchmarks.punctuality [part]`."""

import argparse
import contextlib
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from multiprocessing import reduction

import numpy as np
import psutil
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_budget import BudgetClassifier, BudgetRegressor, CoarseGridSearchCV
from sklearn_budget._engine.running.workers import stop_all
from sklearn_budget.exceptions import BudgetTooSmallError

from .method import best_of_three, machine, seconds
from .synthetic import orders

if "_SKLEARN_BUDGET_AS_MACOS" in os.environ:
    reduction.ACKNOWLEDGE = True

FAULTS = ["erratic", "hangs", "hangs on many rows", "holds the GIL", "crashes", "hangs in scoring"]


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

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """A blend scores a family by this."""
        if self.fault == "hangs in scoring":
            time.sleep(10**6)
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))

    def score(self, X: np.ndarray, y: np.ndarray) -> float:
        if self.fault == "hangs in scoring":
            time.sleep(10**6)
        return (self.fault != "none") - self.C / self.n_rows_**0.5 - 0.01 / self.C


def faults(runs: int) -> None:
    rng = np.random.default_rng(0)
    X, y, margins, answered = np.zeros((50_000, 4)), np.arange(50_000) % 2, [], 0
    for run in range(runs):
        grid = {"fault": ["none", *rng.choice(FAULTS, 2, replace=False)], "C": [0.5, 1, 2, 4]}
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


def blends(runs: int, large_rows: int) -> None:
    """Fit blends of four kinds in turn, and give each kind's least time to spare."""
    rng, small, large = np.random.default_rng(0), orders(50_000), orders(large_rows)
    budgets = {"built-in": (1, 8), "faults": (1, 8), "cold": (0.3, 10), "large": (1, 20)}
    outcomes: dict[str, list[tuple[float, bool]]] = {}
    for run in range(runs):
        turn, place = divmod(run, len(budgets))
        kind = list(budgets)[place]
        budget, (X, y) = rng.uniform(*budgets[kind]), large if kind == "large" else small
        settings = {"budget": budget, "n_jobs": 1 + turn % 2, "random_state": run}
        if kind == "faults":
            unreliable = {
                str(fault): (Unreliable(fault), {"C": [0.5, 1, 2, 4]})
                for fault in rng.choice(FAULTS, 2, replace=False)
            }
            settings["models"] = {"sound": (LogisticRegression(max_iter=20), {})} | unreliable
        if kind == "cold":
            stop_all()
        if kind == "faults" or turn % 4 < 2:
            model, y = BudgetClassifier(**settings), y > np.median(y)
        else:
            model = BudgetRegressor(**settings)
        began, has_model = time.perf_counter(), True
        try:
            model.fit(X, y)
        except BudgetTooSmallError as error:
            has_model = False
            print(f"{kind}, budget {budget:.1f}: {str(error)[:90]}")
        spare = 1.05 * budget + 0.5 - (time.perf_counter() - began)
        outcomes.setdefault(kind, []).append((spare, has_model))
    outcomes["all"] = [outcome for found in outcomes.values() for outcome in found]
    for kind, found in outcomes.items():
        margins, models = zip(*found, strict=True)
        print(
            f"blends, {kind}: {len(found)} runs, {sum(models)} with a model, "
            f"{sum(margin < 0 for margin in margins)} late; "
            f"least time to spare {min(margins):.2f} s"
        )


def with_leftovers(function: Callable[..., None], *arguments: int) -> None:
    """Run a function of this module in a process of its own, and count what outlives that."""
    code = f"from benchmarks import punctuality; punctuality.{function.__name__}(*{arguments})"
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
    parser.add_argument("part", nargs="?", choices=["search", "blend"], help="by default, both")
    parser.add_argument("--runs", type=int, default=50, help="of each part's test of its deadline")
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the blend's large frame")
    parser.add_argument("--budget", type=float, default=60.0, help="of the large searches")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine(), flush=True)
    if options.part != "blend":
        small_grid()
        if options.budget:
            own_work(options.budget)
            own_memory(options.budget)
        if options.runs:
            with_leftovers(faults, options.runs)
    if options.part != "search" and options.runs:
        with_leftovers(blends, options.runs, options.rows)


if __name__ == "__main__":
    main()
