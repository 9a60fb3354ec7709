"""Default kernel boosting on real tables: `python -m benchmarks.kernel_tables [table ...]`.

A fifth of the rows are held out. The peers get standardised columns, and a standardised target.
An error is the share misclassified, or the root mean square in units of the target's deviation.
A time is of one fit and one prediction.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR

from sklearn_budget import EarlyStoppedKernelBoost, EarlyStoppedKernelBoostClassifier

from . import datasets
from .method import machine

LARGE = 40_000
TABLES: dict[str, Callable[[], tuple[np.ndarray, np.ndarray]]] = {
    "letter": lambda: datasets.mlbench("LetterRecognition", "lettr"),
    "satellite": lambda: datasets.mlbench("Satellite", "classes"),
    "shuttle": lambda: datasets.mlbench("Shuttle", "Class"),
    "diamonds": datasets.diamonds,
    "fashion": datasets.fashion_mnist,
    "dna": lambda: datasets.mlbench("DNA", "Class"),
    "speeds": datasets.flight_speeds,
}


def tuned_nystroem(labelled: bool, n_columns: int) -> GridSearchCV:
    pipeline = make_pipeline(
        Nystroem(n_components=1000, random_state=0), RidgeClassifier() if labelled else Ridge()
    )
    grid = {
        "nystroem__gamma": [factor / n_columns for factor in (0.25, 1, 4)],
        f"{pipeline.steps[-1][0]}__alpha": [1e-4, 1e-2, 1],
    }
    return GridSearchCV(pipeline, grid, cv=ShuffleSplit(1, test_size=0.2, random_state=0))


def models(labelled: bool, n_columns: int) -> dict[str, Any]:
    ours = EarlyStoppedKernelBoostClassifier if labelled else EarlyStoppedKernelBoost
    trees = HistGradientBoostingClassifier if labelled else HistGradientBoostingRegressor
    return {
        "ours": ours(random_state=0),
        "svm": make_pipeline(StandardScaler(), SVC() if labelled else SVR()),
        "trees": trees(random_state=0),
        "nystroem": make_pipeline(StandardScaler(), tuned_nystroem(labelled, n_columns)),
    }


def measure(X: np.ndarray, y: np.ndarray, names: list[str]) -> dict[str, float]:
    labelled = y.dtype.kind != "f"
    X, X_test, y, y_test = train_test_split(
        X, y if labelled else scale(y), test_size=0.2, random_state=0
    )
    figures: dict[str, float] = {"rows": len(y) + len(y_test)}
    for name in names:
        began = time.perf_counter()
        guess = models(labelled, X.shape[1])[name].fit(X, y).predict(X_test)
        figures[f"{name} s"] = time.perf_counter() - began
        figures[name] = (
            np.mean(guess != y_test) if labelled else np.mean((guess - y_test) ** 2) ** 0.5
        )
    return figures


def summary(table: pd.DataFrame) -> dict[str, float]:
    """Geometric means: our error over each peer's, and our speed-up on the large tables."""
    peers = [name for name in ("svm", "trees", "nystroem") if name in table]
    ratios = {f"error over {name}": table["ours"] / table[name] for name in peers}
    large = table[table["rows"] >= LARGE]
    ratios |= {f"speed-up over {name}": large[f"{name} s"] / large["ours s"] for name in peers}
    return {name: float(np.exp(np.log(ratio).mean())) for name, ratio in ratios.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--models", nargs="+", default=list(models(True, 1)))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    rows = {}
    for name in options.tables or TABLES:
        rows[name] = measure(*TABLES[name](), options.models)
        print(name, *(f"{key} {value:.5g};" for key, value in rows[name].items()), flush=True)
    if "ours" in options.models:
        for name, value in summary(pd.DataFrame(rows).T).items():
            print(f"{name}: {value:.2f}")


if __name__ == "__main__":
    main()
