"""One fold's training rows as a family sees them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._design import Array
from .._engine.cache import Cache
from .._engine.splits import held_out
from .._table.codes import as_targets
from .._table.encodings import State, Table, learn_table, learn_view, make_table
from .._table.schema import MatrixLayout
from .._table.timeline import DATE_WIDTH, least_forecast
from .construction.selection import Material, construct
from .fitted.trends import Trends
from .goal import Goal
from .objectives import BlendObjective
from .straightness import learn_trends

T = TypeVar("T")

_MOST_EARLY_STOPPING_ROWS, _TREND_ROWS = 20_000, 50_000


@dataclass(frozen=True)
class FoldData:
    """`y` has numbers, or labels counted from 0. `take` fetches some of the rows of the matrix.

    `objective` is what the model minimises, which may only stand in for the `goal`'s.

    What has been made of these rows is kept in `cache` under `key`, for the next candidate.
    """

    take: Callable[[Array | slice], Any]
    layout: MatrixLayout
    y: Array
    objective: BlendObjective
    goal: Goal
    weights: Array | None
    groups: Array | None
    runs_forward: bool
    seed: int
    most_numbers: int  # of the matrix's columns of numbers, that a model is given
    cache: Cache
    key: Hashable

    def shared(self, name: Hashable, make: Callable[[], T]) -> T:
        return self.cache.recall((self.key, name), make)

    @cached_property
    def unit_weights(self) -> Array | None:
        """With a mean of 1, so that a penalty or a leaf's size means the same in any unit."""
        return None if self.weights is None else self.weights / self.weights.mean()

    @property
    def _targets(self) -> Array:
        return as_targets(self.y, is_classification=self.objective.is_classification)

    @property
    def trends(self) -> Trends | None:
        if self.goal.signs:  # a slope along one column need not be monotone in another
            return None

        def learn() -> list[Trends | None]:
            least = -np.inf if self.objective.is_classification else float(least_forecast(self.y))
            some = slice(None, None, len(self.y) // _TREND_ROWS + 1)
            targets = as_targets(self.y[some], is_classification=self.objective.is_classification)
            return [learn_trends(self.take(some), self.layout, targets, least)]

        return self.shared("trends", learn)[0]

    @cached_property
    def table(self) -> tuple[State, Table]:
        def make() -> tuple[State, Table]:
            state = learn_table(
                X := self.take(slice(None)), self.layout, self._targets, self.most_numbers
            )
            return state, make_table(state, X, self.layout)

        return self.shared("table", make)

    def view_key(self, name: str) -> Hashable:
        """Only target means and the choice of features depend on the objective."""
        return (name, self.objective) if name in ("target", "constructed") else name

    def signs(self, view: str, width: int) -> list[int] | None:
        """The goal's, for each of a view's columns. Every view starts with the table's numbers."""
        if not self.goal.signs:
            return None
        columns = self.table[0].get("numbers")
        if columns is None:  # a sparse matrix, of which a view may keep some columns
            columns = self.view(view)[0].get("columns", range(width))
        signs = [self.goal.signs.get(column, 0) for column in columns]
        return signs + [0] * (width - len(signs))

    def view(self, name: str) -> tuple[State, Any]:
        """One of those of `learn_view`, or "constructed", which adds features to "target"."""

        def make() -> tuple[State, Any]:
            weights = np.ones(len(self.y)) if self.weights is None else self.weights
            if name == "constructed":
                return self._with_constructed(weights)
            units = np.arange(len(self.y)) if self.groups is None else self.groups
            return learn_view(
                name, self.table[1], self.objective.as_columns(self.y), weights, units
            )

        return self.shared(self.view_key(name), make)

    def _with_constructed(self, weights: Array) -> tuple[State, Any]:
        (state, rows), (learned, table), dated = self.view("target"), self.table, self.layout.dates
        if not learned:  # a sparse matrix
            return state, rows
        calendars = {date + part for date in dated for part in range(DATE_WIDTH)}
        numbers = [place for place, j in enumerate(learned["numbers"]) if j not in calendars]
        dates = [place for place, j in enumerate(learned["numbers"]) if j in dated]
        given = Material(
            table, rows, numbers, dates, self.y, weights, self.groups, self.early_stopping_rows
        )
        features, values = construct(given, self.objective, self.seed)
        return state | {"constructed": features}, np.hstack([rows, values])

    @cached_property
    def early_stopping_rows(self) -> Array:
        """A mask of a tenth of the rows: the latest, whole groups, or random ones."""
        n = len(self.y)
        if self.groups is not None and not self.runs_forward:
            units = np.random.default_rng(self.seed).permutation(np.unique(self.groups))
            return np.isin(self.groups, units[: len(units) // 10 + (len(units) > 1)])
        order = (
            np.arange(n) if self.runs_forward else np.random.default_rng(self.seed).permutation(n)
        )
        tail = order[-10 * _MOST_EARLY_STOPPING_ROWS :]
        mask = np.zeros(n, bool)
        labels = self.y[tail] if self.objective.is_classification else None
        mask[tail] = held_out(len(tail), labels, latest=self.runs_forward)
        return mask
