"""Whole grids beside `GridSearchCV`, with one thread each: `python -m benchmarks.reuse`."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

from sklearn_budget import CoarseGridSearchCV, NewtonSketchLogistic, SketchedRidge

from . import datasets, synthetic
from .method import machine, seconds

Case = tuple[Any, dict[str, Any], Callable[[], tuple[Any, Any]], str | None]


def _some(load: Callable[[], tuple[Any, Any]], n_rows: int) -> tuple[Any, Any]:
    X, y = load()
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return ([X[row] for row in rows] if isinstance(X, list) else X[rows]), y[rows]


def _two_classes() -> tuple[list[str], np.ndarray]:
    texts, labels = _some(datasets.wordnet, 40_000)
    return texts, np.unique(labels, return_inverse=True)[1] % 2


ROUNDS, DIAMONDS = np.arange(1, 9), partial(_some, datasets.diamonds, 20_000)
CASES: dict[str, Case] = {
    "lightgbm": (
        LGBMRegressor(n_jobs=1, verbose=-1),
        {"n_estimators": 50 * ROUNDS},
        DIAMONDS,
        None,
    ),
    "xgboost": (XGBRegressor(n_jobs=1), {"n_estimators": 50 * ROUNDS}, DIAMONDS, None),
    "histogram": (
        HistGradientBoostingRegressor(early_stopping=False),
        {"max_iter": 50 * ROUNDS},
        DIAMONDS,
        None,
    ),
    "forest": (
        RandomForestRegressor(random_state=0),
        {"n_estimators": 10 * ROUNDS},
        partial(_some, datasets.diamonds, 5000),
        None,
    ),
    "tf-idf": (
        make_pipeline(TfidfVectorizer(), MultinomialNB()),
        {"multinomialnb__alpha": np.logspace(-3, 0, 10)},
        partial(_some, datasets.wordnet, 40_000),
        None,
    ),
    "tf-idf, two classes": (
        make_pipeline(TfidfVectorizer(), MultinomialNB()),
        {"multinomialnb__alpha": np.logspace(-3, 0, 10)},
        _two_classes,
        None,
    ),
    "ridge": (
        SketchedRidge(random_state=0),
        {"alpha": np.logspace(-2, 4, 20)},
        partial(synthetic.regression, 50_000, 400, 0.9),
        None,
    ),
    "logistic": (
        NewtonSketchLogistic(random_state=0),
        {"C": np.logspace(-4, 2, 20)},
        partial(synthetic.classification, 50_000, 200, 0.9),
        "neg_log_loss",
    ),
    "nothing shared": (
        DecisionTreeRegressor(random_state=0),
        {"max_depth": [8, 12, 16, 24], "min_samples_leaf": [1, 3, 10]},
        datasets.diamonds,
        None,
    ),
}


def _seconds(search: Any, X: Any, y: Any) -> float:
    """A short search is run again, since the first may have had to load or compile something."""
    first = seconds(fit := partial(search.fit, X, y))
    return min(first, seconds(fit)) if first < 15 else first


def compare(name: str) -> None:
    """Five folds and a refit. Both have run once on a few rows, so the worker is warm."""
    estimator, grid, load, scoring = CASES[name]
    (X, y), settings = load(), {"scoring": scoring, "cv": KFold(5)}
    ours = CoarseGridSearchCV(estimator, grid, budget=600, **settings)
    theirs = GridSearchCV(estimator, grid, **settings)
    for search in (ours, theirs):
        first = {key: values[:2] for key, values in grid.items()}
        search.set_params(param_grid=first).fit(X[:8000], y[:8000]).set_params(param_grid=grid)
    our_time, their_time = (_seconds(search, X, y) for search in (ours, theirs))
    columns = [f"split{k}_test_score" for k in range(5)]
    gap = np.max([np.abs(ours.cv_results_[c] - theirs.cv_results_[c]) for c in columns])
    times = f"{our_time:.2f} s against {their_time:.2f} s, {their_time / our_time:.2f} times sooner"
    print(f"{name}: {times}; scores differ by at most {gap:.1g}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    names = parser.parse_args().cases
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        print(machine())
        for name in names:
            compare(name)


if __name__ == "__main__":
    main()
