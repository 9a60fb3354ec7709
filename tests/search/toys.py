"""Estimators and simulated searches whose right answers are known."""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from sklearn_budget._engine.space import grid_space
from sklearn_budget._search.planning.problem import Problem, by_merit


def rows_as_cost(params, n_samples):
    return n_samples


class Toy(ClassifierMixin, BaseEstimator):
    """Scores `quality`, less what few rows cost, and misbehaves on request."""

    def __init__(self, quality=0.5, trouble=None, needs_rows=0, C=1.0, note=None):
        self.quality = quality
        self.trouble = trouble
        self.needs_rows = needs_rows
        self.C = C
        self.note = note

    def fit(self, X, y, **params):
        if self.note is not None:
            Path(self.note, str(os.getpid())).touch()
        if len(y) < self.needs_rows:
            raise ValueError(f"needs {self.needs_rows} rows")
        if self.trouble == "raise":
            raise RuntimeError("boom")
        if self.trouble == "crash":
            os._exit(7)
        if self.trouble == "sleep":
            time.sleep(10**6)
        if self.trouble == "spin":
            sum(range(10**15))  # never lets go of the GIL
        self.X_, self.y_, self.params_, self.classes_ = X, y, params, np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])

    def score(self, X, y, sample_weight=None):
        if self.trouble == "slow score":
            time.sleep(10**6)
        return np.nan if self.trouble == "nan" else self.quality - 1 / len(self.y_)


class CosineSeries(RegressorMixin, BaseEstimator):
    """Projects y on the first `dimension` cosines of a column that is uniform on [0, 1]."""

    def __init__(self, dimension=1):
        self.dimension = dimension

    def _basis(self, X):
        return np.sqrt(2) * np.cos(np.pi * X * np.arange(1, self.dimension + 1))

    def fit(self, X, y):
        self.coef_ = y @ self._basis(X) / len(y)
        return self

    def predict(self, X):
        return self._basis(X) @ self.coef_


def numbered(n_rows, n_classes=2):
    """X holds each row's number."""
    return np.arange(n_rows, dtype=float)[:, None], np.arange(n_rows) % n_classes


def problem_of(grid, budget, n_rows=100_000, n_splits=5, **settings):
    side = n_rows if "penalty" in settings else n_rows * 4 // 5
    n_splits = 1 if "penalty" in settings else n_splits
    return Problem(
        grid_space(Toy(), grid),
        budget,
        n_rows,
        train_sizes=[side] * n_splits,
        test_sizes=[n_rows - side] * n_splits,
        split_order=range(n_splits),
        **settings,
    )


class Scripted:
    """An allocator that makes the trials of `plan(problem, history)`, and trusts their scores."""

    def __init__(self, plan, problem, costs):
        self._plan, self._problem = plan, problem

    def next(self, history, running, left):
        if running:
            return []
        return [trial for trial in self._plan(self._problem, history) if trial not in history][:1]

    def ranking(self, history, left):
        return by_merit(self._problem, history, history.mean_scores())


def one_after_each_final_fit(problem, history, rows=np.inf):
    """A plan: the first candidate on the first split, and the second only after a final fit."""
    return [problem.trial(int(history.final_rows > 0), 0, rows)]
