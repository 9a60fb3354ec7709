"""The one-pass model beside Vowpal Wabbit, with the same terms: `python -m benchmarks.one_pass`.

It needs two cores, and pins itself. Vowpal Wabbit reads its cache file, which holds our fields, and
we read the matrix that a frame becomes. Its rate is chosen on the held-out rows, and ours is not.
"""

import argparse
import math
import os
import string
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from sklearn_budget._blend.fitted.stack import Stack, raw_outputs
from sklearn_budget._hashed.learner import Learner, Targets
from sklearn_budget._hashed.passes import one_pass, shuffled
from sklearn_budget._hashed.start import choose_recipe, compiled_batch
from sklearn_budget._table.frames import Frame
from sklearn_budget._table.inference import Uses
from sklearn_budget._table.reader import learn_schema, read
from sklearn_budget._table.schema import MatrixLayout

from .large_tables import TABLES

_RATES = 0.5, 1.0, 2.0


class OnePass:
    """The linear model alone, with no trees and no other family. `seconds` includes reading."""

    def __init__(self, seconds: float, seed: int) -> None:
        self._seconds, self._seed = seconds, seed

    def fit(self, X: Any, y: np.ndarray) -> "OnePass":
        deadline, self._schema = time.perf_counter() + self._seconds, None
        if not sparse.issparse(X):
            self._schema = learn_schema(Frame(X), None, Uses(calendar=True, words=True), None)
        self.matrix, self.layout = self.read(X)
        n_classes = y.max() + 1 if y.dtype.kind == "i" else 0
        self._coding = (0, 1) if n_classes else (y.mean(), y.std())
        y = y if n_classes else (y - y.mean()) / y.std()
        self._targets = Targets(y, np.broadcast_to(1.0, len(y)), n_classes)
        self.order = shuffled(len(y), np.random.default_rng(self._seed))
        given = self._take, self.layout, self._targets, self.order, 0.15 * self._seconds, len(y)
        self.recipe = choose_recipe(*given)[0]
        self.learn(deadline)
        return self

    def learn(self, deadline: float) -> None:
        learner = Learner(self.recipe)
        one_pass(learner, self.batch, self._targets, self.order, deadline)
        self._stack = Stack(hashed=learner.model(), trees=None, numbers=[])

    def batch(self, rows: np.ndarray) -> Any:
        return compiled_batch(self.recipe["fields"], self._take(rows), self.layout)

    def read(self, X: Any) -> tuple[Any, MatrixLayout]:
        return (X, MatrixLayout()) if self._schema is None else read(Frame(X), self._schema)

    def predictions(self, X: Any) -> np.ndarray:
        raw = raw_outputs(self._stack, *self.read(X), None)
        if not self._targets.n_classes:
            return self._coding[0] + self._coding[1] * raw
        return expit(raw) if raw.ndim == 1 else softmax(raw, axis=1)

    def _take(self, rows: np.ndarray) -> Any:
        return self.matrix[rows] if self._schema is None else self.matrix.take(rows, axis=0)


def _write(path: Path, values: np.ndarray, y: np.ndarray) -> None:
    """A namespace for each field."""
    columns = {"y": 2 * y - 1}
    for letter, field in zip(string.ascii_letters, values.T[1:], strict=False):
        columns |= {f"|{letter}": f"|{letter}", letter: field}
    pd.DataFrame(columns).to_csv(path, sep=" ", header=False, index=False)


def _vowpal_wabbit(arguments: str) -> float:
    import vowpalwabbit

    # Under the usual policy its two threads swap after every row, and take five times as long.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    began = time.perf_counter()
    vowpalwabbit.Workspace(f"--quiet {arguments}").finish()
    seconds = time.perf_counter() - began
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return seconds


def _pin(n_cores: int, cores: list[int]) -> None:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cores[:n_cores])


def compare(name: str, seed: int, folder: Path, cores: list[int]) -> None:
    X, X_test, y, y_test = TABLES[name](seed)
    ours, millions = OnePass(30, seed).fit(X, y), len(y) / 1e6
    for n_cores in 2, 1:
        _pin(n_cores, cores)
        with threadpool_limits(n_cores):
            seconds = math.inf
            for _ in range(3):
                began = time.perf_counter()
                ours.learn(math.inf)
                seconds = min(seconds, time.perf_counter() - began)
        loss = log_loss(y_test, ours.predictions(X_test))
        print(f"{name}, {n_cores} threads: {millions / seconds:.2f}M rows/s, loss {loss:.4f}")

    _write(folder / "train", ours.batch(ours.order).values, y[ours.order])
    test = compiled_batch(ours.recipe["fields"], *ours.read(X_test))
    _write(folder / "test", test.values, y_test)
    crosses = [term[term > 0] - 1 for term in ours.recipe["terms"] if term[1]]
    model = " ".join(
        f"--interactions {''.join(string.ascii_letters[k] for k in c)}" for c in crosses
    )
    model += f" -b {ours.recipe['n_bits']} --loss_function logistic"
    cached = f"-d {folder}/train --cache_file {folder}/cache"
    _vowpal_wabbit(f"{cached} {model}")
    seconds, losses = math.inf, []
    for rate in _RATES:
        learning = f"{cached} {model} -l {rate} -f {folder}/model"
        seconds = min(seconds, _vowpal_wabbit(learning))
        _vowpal_wabbit(f"-d {folder}/test -t -i {folder}/model -p {folder}/margins")
        losses.append(log_loss(y_test, expit(np.loadtxt(folder / "margins"))))
    print(f"{name}, Vowpal Wabbit: {millions / seconds:.2f}M rows/s, losses {np.round(losses, 4)}")
    print(f"{name}: {len(ours.recipe['terms'])} terms", flush=True)
    _pin(2, cores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", default=["the", "flights"])
    parser.add_argument("--seed", type=int, default=0)
    options, cores = parser.parse_args(), sorted(os.sched_getaffinity(0))
    for name in options.tables:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, options.seed, Path(folder), cores)


if __name__ == "__main__":
    main()
