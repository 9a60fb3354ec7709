"""Kernel boosting's time and memory: `python -m benchmarks.kernel_scale [table ...]`."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg.blas import strmm
from sklearn.datasets import make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import scale

from . import datasets
from .kernel_tables import booster
from .method import machine, peak_bytes, seconds


def beside_grid_search(X: np.ndarray, y: np.ndarray, n_rows: int) -> dict[str, float]:
    X, X_test, y, y_test = train_test_split(scale(X), scale(y), train_size=n_rows, random_state=0)
    grid = {"alpha": np.logspace(-4, 0, 5), "gamma": np.logspace(-1.5, 0.5, 5) / X.shape[1]}
    models = {
        "ours": booster(labelled=False),
        "grid": GridSearchCV(KernelRidge(kernel="rbf"), grid),
    }
    figures = {}
    for name, model in models.items():
        figures[f"{name} s"] = seconds(lambda model=model: model.fit(X, y))
        figures[name] = root_mean_squared_error(y_test[:10_000], model.predict(X_test[:10_000]))
    return figures


def surface(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """20 normal columns, all of which matter: a sum of ridge functions, and noise."""
    directions = np.random.default_rng(0).standard_normal((20, 10)) / 20**0.5
    rng = np.random.default_rng(1)
    X = rng.standard_normal((n_rows, 20))
    return X, np.sin(2 * X @ directions + np.arange(10)).sum(axis=1) + rng.standard_normal(n_rows)


def bare_products(n_rows: int, rank: int) -> dict[str, float]:
    """Seconds of BLAS alone in single precision, timed on one tile at its best and scaled up."""
    rng, tile = np.random.default_rng(0), min(n_rows, 8192)
    X, landmarks = rng.random((tile, 22), np.float32), rng.random((22, rank), np.float32)
    K, whitener = X @ landmarks, np.asfortranarray(np.eye(rank, dtype=np.float32))
    products: dict[str, Callable[[], Any]] = {
        "distances": lambda: np.matmul(X, landmarks, out=K),
        "gram": lambda: K.T @ K,
        "whitening": lambda: strmm(1.0, whitener, K.T, overwrite_b=True),
    }
    return {
        name: min(seconds(product) for _ in range(4)) * n_rows / tile
        for name, product in products.items()
    }


def at_scale(n_rows: int, rank: int | str, *, labelled: bool) -> dict[str, float]:
    X, y = surface(n_rows + 10_000)
    y = y > np.median(y) if labelled else y
    model, figures = booster(labelled, n_components=rank), {}

    def fit() -> None:
        figures["seconds"] = seconds(lambda: model.fit(X[:n_rows], y[:n_rows]))

    figures["GB"] = peak_bytes(fit) / 1e9
    return figures | {"rank": model.n_components_, "score": model.score(X[n_rows:], y[n_rows:])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", nargs="*", help="friedman, diamonds, default, squared or logistic"
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rank", type=int, default=2000)
    options = parser.parse_args()
    n, rank = options.rows, options.rank
    tables: dict[str, Callable[[], Any]] = {
        "friedman": lambda: beside_grid_search(
            *make_friedman1(15_000, noise=1, random_state=0), 5000
        ),
        "diamonds": lambda: beside_grid_search(*datasets.diamonds(), 5000),
        "default": lambda: at_scale(n, "auto", labelled=False),
        "squared": lambda: at_scale(n, rank, labelled=False) | {"bare": bare_products(n, rank)},
        "logistic": lambda: at_scale(n, rank, labelled=True),
    }
    print(machine())
    for name in options.tables or tables:
        print(name, tables[name](), flush=True)


if __name__ == "__main__":
    main()
