"""Four searches on real data, each far too large for its budget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, LinearSVC

from . import datasets


@dataclass(frozen=True)
class Task:
    load: Callable[[], tuple[Any, np.ndarray]]
    estimator: Any
    grid: dict[str, list[Any]]
    scoring: str
    test_size: float = 0.2

    def split(self) -> list[Any]:
        """X_train, X_test, y_train, y_test: the same for every searcher and seed."""
        return train_test_split(*self.load(), test_size=self.test_size, random_state=0)


def _flights_as_numbers() -> tuple[np.ndarray, np.ndarray]:
    X, y = datasets.flights()
    codes = {name: X[name].factorize(sort=True)[0] for name in X.select_dtypes(exclude="number")}
    return X.assign(**codes).to_numpy(float), y


TASKS = {
    "fashion": Task(
        datasets.fashion_mnist,
        SVC(),
        {"C": np.logspace(-1, 3, 9).tolist(), "gamma": np.logspace(-4, 0, 9).tolist()},
        "accuracy",
        test_size=5000,
    ),
    "flights": Task(
        _flights_as_numbers,
        HistGradientBoostingClassifier(early_stopping=False, random_state=0),
        {
            "max_leaf_nodes": [2**k for k in range(2, 11)],
            "learning_rate": [0.02, 0.05, 0.1, 0.2, 0.4],
            "max_iter": [50, 100, 200, 400],
        },
        "neg_log_loss",
    ),
    "wordnet": Task(
        datasets.wordnet,
        Pipeline([("words", TfidfVectorizer()), ("svm", LinearSVC(random_state=0))]),
        {
            "words__ngram_range": [(1, 1), (1, 2), (1, 3)],
            "words__min_df": [5, 2, 1],
            "svm__C": np.logspace(-2, 1.5, 8).tolist(),
        },
        "accuracy",
    ),
    "diamonds": Task(
        datasets.diamonds,
        RandomForestRegressor(random_state=0),
        {
            "max_depth": [2, 4, 6, 8, 12, 16, 24, 32],
            "max_features": [0.15, 0.3, 0.45, 0.6, 0.8, 1.0],
            "min_samples_leaf": [1, 3, 10, 30],
        },
        "neg_root_mean_squared_error",
    ),
}
