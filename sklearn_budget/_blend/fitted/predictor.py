"""The predictions of all a blend's models, with each piece of work that they share done once."""

import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..._design import Array
from ..._table.encodings import make_table
from ..._table.schema import MatrixLayout
from .boosters import MergedBoosters
from .forms import linked
from .model import FoldModel
from .trends import excesses


class Predictor:
    """`members` has each one's models. Those of a fold share its table, and boosters are merged.

    `leads` has the share of each member's first model. Where it is 0, all its models count alike.
    """

    def __init__(self, members: Sequence[Sequence[FoldModel]], leads: Sequence[float] = ()) -> None:
        self.members, self._leads = members, leads or [0.0] * len(members)
        self._models = models = [model for own in members for model in own]
        self._merged = [
            place
            for place, model in enumerate(models)
            if model.form == "booster" and MergedBoosters.can_merge(model.table, model.view_state)
        ]
        boosters = [models[place] for place in self._merged]
        encodings = [(model.table, model.view_state) for model in boosters]
        self._boosters = None
        if boosters:
            self._boosters = MergedBoosters([model.estimator for model in boosters], encodings)
        # The places of the other models, by their table and then by their view.
        self._shared: dict[bytes, dict[bytes, list[int]]] = {}
        for place in sorted(set(range(len(models))) - set(self._merged)):
            by_view = self._shared.setdefault(_key((model := models[place]).table), {})
            by_view.setdefault(_key((model.view, model.view_state)), []).append(place)
        trends = [model.trends for model in models if model.trends is not None]
        self._columns = np.concatenate([np.empty(0, np.intp), *(own["columns"] for own in trends)])
        ends = [np.where(own["reaches"] > 0, own["ends"], [[-np.inf], [np.inf]]) for own in trends]
        self._ends = np.hstack([np.empty((2, 0)), *ends])

    def means(self, matrix: Any, layout: MatrixLayout) -> list[Array]:
        """For each member, the mean prediction of its models."""
        if sparse.issparse(matrix) and (self._boosters or len(self._columns)):
            matrix = matrix.toarray()  # the models were fitted on dense rows
        found = self._as_fitted(matrix, layout)
        if len(self._columns):
            values = matrix[:, self._columns]
            is_outside = ((values < self._ends[0]) | (values > self._ends[1])).any(axis=1)
            if is_outside.any():
                self._carry_trends(found, matrix, layout, np.flatnonzero(is_outside))
        in_turn = iter(found)
        means: list[Array] = []
        for own, lead in zip(self.members, self._leads, strict=True):
            first, *others = (next(in_turn) for _ in own)
            share = lead if lead and others else 1 / len(own)
            means.append(share * first + (1 - share) / max(len(others), 1) * sum(others))
        return means

    def _as_fitted(self, matrix: Any, layout: MatrixLayout) -> list[Array]:
        found = dict(self._of_boosters(matrix))
        for by_view in self._shared.values():
            table = None
            for places in by_view.values():
                first, rows = self._models[places[0]], (matrix, layout)
                if first.view != "matrix":
                    rows = first.viewed(table := table or make_table(first.table, matrix, layout))
                found |= {place: self._models[place].predict_view(rows) for place in places}
        return [found[place] for place in range(len(self._models))]

    def _of_boosters(self, matrix: Array) -> Iterator[tuple[int, Array]]:
        sums = [] if self._boosters is None else self._boosters.sums(matrix)
        for place, own in zip(self._merged, sums, strict=True):
            model = self._models[place]
            yield place, model.objective.decode(linked(own, model.objective), model.coding)

    def _carry_trends(
        self, found: list[Array], matrix: Array, layout: MatrixLayout, rows: Array
    ) -> None:
        """In place, for the few rows that are out of some model's range."""
        for place, model in enumerate(self._models):
            if model.trends is not None:
                own = rows[excesses(matrix[rows], model.trends).any(axis=1)]
                if len(own):
                    found[place][own] = model.predict(matrix[own], layout)


def _key(state: Any) -> bytes:
    """Equal states almost always pickle alike. If not, a table is only made twice."""
    return pickle.dumps(state)
