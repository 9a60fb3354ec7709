"""One fold's training rows as a family sees them, and the fitted model that it makes of them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from .._design import Array
from .._design.threads import thread_cap
from .._engine.cache import Cache
from .._search.fitting.early_stopping import held_out
from .fitted import forest
from .schema import MatrixLayout
from .views import State, Table, learn_table, learn_view, make_table, make_view

T = TypeVar("T")

_MOST_WATCHED = 20_000
_TREES_AT_ONCE = 32  # or more, where each call would cost much beside them


@dataclass(frozen=True)
class FoldData:
    """`y` has numbers, or labels counted from 0. `take` fetches the rows of the matrix.

    What has been made of these rows is kept in `cache` under `key`, for the next candidate.
    """

    take: Callable[[], Any]
    layout: MatrixLayout
    y: Array
    n_classes: int  # 0 for numbers
    weights: Array | None
    groups: Array | None
    runs_forward: bool
    seed: int
    cache: Cache
    key: Hashable

    def shared(self, name: Hashable, make: Callable[[], T]) -> T:
        return self.cache.recall((self.key, name), make)

    @cached_property
    def unit_weights(self) -> Array | None:
        """With a mean of 1, so that a penalty or a leaf's size means the same in any unit."""
        return None if self.weights is None else self.weights / self.weights.mean()

    @cached_property
    def table(self) -> tuple[State, Table]:
        def make() -> tuple[State, Table]:
            state = learn_table(X := self.take(), self.layout)
            return state, make_table(state, X, self.layout)

        return self.shared("table", make)

    def view(self, name: str) -> tuple[State, Any]:
        def make() -> tuple[State, Any]:
            Y = self.y[:, None] == np.arange(self.n_classes) if self.n_classes else self.y[:, None]
            Y = Y[:, 1:] if self.n_classes == 2 else Y
            weights = np.ones(len(Y)) if self.weights is None else self.weights
            units = np.arange(len(Y)) if self.groups is None else self.groups
            return learn_view(name, self.table[1], Y.astype(np.float64), weights, units)

        return self.shared(name, make)

    @cached_property
    def watched(self) -> Array:
        """The tenth of the rows to stop early on: the latest, whole groups, or random ones."""
        n = len(self.y)
        if self.groups is not None and not self.runs_forward:
            units = np.random.default_rng(self.seed).permutation(np.unique(self.groups))
            return np.isin(self.groups, units[: len(units) // 10 + (len(units) > 1)])
        order = (
            np.arange(n) if self.runs_forward else np.random.default_rng(self.seed).permutation(n)
        )
        tail = order[-10 * _MOST_WATCHED :]
        watched = np.zeros(n, bool)
        labels = self.y[tail] if self.n_classes else None
        watched[tail] = held_out(len(tail), labels, latest=self.runs_forward)
        return watched


@dataclass(frozen=True)
class FoldModel:
    """An estimator or a flat forest, with the encodings that it was fitted on.

    A regressor's prediction is multiplied by `scale`, and then `centre` is added. A classifier
    knows the classes `present`, out of `n_classes`. With only one of them there is no estimator.
    """

    table: State
    view: str
    view_state: State
    estimator: Any
    n_classes: int
    present: Array
    centre: float = 0.0
    scale: float = 1.0

    def predict(self, X: Any, layout: MatrixLayout) -> Array:
        """For rows of the matrix: numbers, or a probability for each class."""
        return self.predict_view(
            make_view(self.view, self.view_state, make_table(self.table, X, layout))
        )

    def predict_view(self, rows: Any) -> Array:
        if not self.n_classes:
            return self.centre + self.scale * np.ravel(self._outputs(rows))
        chances = np.zeros((rows.shape[0], self.n_classes))
        chances[:, self.present] = 1.0 if self.estimator is None else self._chances(rows)
        return chances

    def _outputs(self, rows: Any) -> Array:
        """For LightGBM's own booster, the sums of its trees.

        It takes each row through every tree, which is two or three times as fast if the trees fit
        in the processor's cache. So it is given a few of them at a time.
        """
        if isinstance(self.estimator, dict):
            return forest.predict(self.estimator, rows)
        if not hasattr(booster := self.estimator, "num_model_per_iteration"):
            return booster.predict(rows)
        rows = rows if sparse.issparse(rows) else np.ascontiguousarray(rows)
        trees = max(_TREES_AT_ONCE, rows.size // rows.shape[0] // 2, 20_000 // rows.shape[0])
        step = -(-trees // booster.num_model_per_iteration())
        threads = thread_cap()
        parts = (
            booster.predict(rows, first, step, raw_score=True, num_threads=threads)
            for first in range(0, max(booster.current_iteration(), 1), step)
        )
        return reduce(np.add, parts)

    def _chances(self, rows: Any) -> Array:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(rows)
        if hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(rows)
            return softmax(np.outer(scores, [-1, 1]) if scores.ndim == 1 else scores, axis=1)
        found = self._outputs(rows)
        if isinstance(self.estimator, dict):
            return found / found.sum(axis=1, keepdims=True)
        if hasattr(self.estimator, "classes_"):  # it gives labels alone
            return found[:, None] == self.estimator.classes_
        return softmax(np.outer(found, [0, 1]) if found.ndim == 1 else found, axis=1)
