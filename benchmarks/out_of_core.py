"""Fits from a file over four times the memory allowed: `python -m benchmarks.out_of_core`.

The limit is Linux's RLIMIT_DATA, which counts all that a process allocates and not a mapped file.
The file goes in the temporary directory.
"""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_budget import EarlyStoppedKernelBoost, NewtonSketchLogistic, SketchedRidge
from sklearn_budget._design import DenseDesign, TiledDesign, storage
from sklearn_budget._kernel.tiles import Tiles

from . import method, synthetic

LIMIT = 10**9
SHAPE, _BLOCK = (520_000, 1000), 20_000
_PASSES = {
    TiledDesign: ("moments", "row_norms", "sketch", "sweep"),
    DenseDesign: ("gram",),
    Tiles: ("moments", "sweep"),
    storage: ("_visit",),
}


def _write(file: Path) -> np.ndarray:
    X = np.lib.format.open_memmap(file, "w+", np.float64, SHAPE)
    for first in range(0, SHAPE[0], _BLOCK):
        X[first : first + _BLOCK] = synthetic.columns(_BLOCK, SHAPE[1], 0.99, seed=first)
    X.flush()
    rng = np.random.default_rng(1)
    signal = X @ rng.standard_normal(SHAPE[1])
    return rng.random(SHAPE[0]) < expit(3 * signal / signal.std())


def _count_passes() -> list[str]:
    """A list that grows by one with each operation that may read every row."""
    passes = []

    def counted(operation: Any, *arguments: Any, **settings: Any) -> Any:
        passes.append(operation.__name__)
        return operation(*arguments, **settings)

    for kind, names in _PASSES.items():
        for name in names:
            operation = getattr(kind, name)
            setattr(kind, name, lambda *a, operation=operation, **k: counted(operation, *a, **k))
    return passes


def _fit(model: Any, file: Path, y: np.ndarray) -> dict[str, float]:
    """In a process of its own."""
    resource.setrlimit(resource.RLIMIT_DATA, (LIMIT, LIMIT))
    X, figures = np.load(file, mmap_mode="r"), {}
    model.fit(X[:1500], y[:1500])  # loads the compiled kernels
    passes = _count_passes()

    def fit() -> None:
        figures["seconds"] = method.seconds(partial(model.fit, X, y))

    share = method.peak_bytes(fit) / X.nbytes
    return figures | {"passes": len(passes), "allocated / X": share, "X / limit": X.nbytes / LIMIT}


def from_a_file() -> pd.DataFrame:
    models = SketchedRidge(), NewtonSketchLogistic(), EarlyStoppedKernelBoost(n_components=500)
    spawn, rows = multiprocessing.get_context("spawn"), {}
    with tempfile.TemporaryDirectory() as folder:
        y = _write(file := Path(folder, "X.npy"))
        for model in models:
            with ProcessPoolExecutor(1, spawn) as process:
                rows[repr(model)] = process.submit(_fit, model, file, y).result()
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    method.print_tables(__doc__, {"file": from_a_file})
