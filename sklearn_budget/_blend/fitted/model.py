"""The model that one fit makes of a fold."""

import pickle
import zlib
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import cloudpickle

from ..._common.stored import STATE_VERSION
from ..._design import Array
from ..._migrate.blend import fold_model_fields
from ..._table.encodings import State, Table, make_table, viewer
from ..._table.schema import MatrixLayout
from ..objectives import BlendObjective, Coding, objective_from
from .conversion import plain_fields
from .forms import FORMS, Outputs
from .trends import Trends, with_trends


def packed(stored: bytes) -> bytes:
    """A stored model at about two fifths of its size. A search has no time for this."""
    return zlib.compress(stored, 1) if stored.startswith(pickle.PROTO) else stored


def unpacked(stored: bytes) -> bytes:
    return stored if stored.startswith(pickle.PROTO) else zlib.decompress(stored)


@dataclass(frozen=True)
class FoldModel:
    """An estimator in one of `FORMS`, with the encodings of X and of y that it was fitted on."""

    table: State
    view: str
    view_state: State
    form: str
    estimator: Any
    objective: BlendObjective
    coding: Coding
    trends: Trends | None

    @property
    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def plain(self) -> Self:
        """With arrays of our own in place of LightGBM's booster."""
        return type(self)(**plain_fields(self._fields))

    def dumps(self) -> bytes:
        """A pickled dict, which names no class but those of the user's own estimators."""
        stated = {"objective": self.objective.state(), "version": STATE_VERSION}
        return cloudpickle.dumps(self.plain()._fields | stated)

    @classmethod
    def loads(cls, stored: bytes) -> Self:
        found = plain_fields(fold_model_fields(pickle.loads(unpacked(stored))))
        return cls(objective=objective_from(found.pop("objective")), **found)

    @cached_property
    def viewed(self) -> Callable[[Table], Any]:
        return viewer(self.view, self.view_state)

    @cached_property
    def _outputs(self) -> Outputs:
        return FORMS[self.form](self.estimator, self.objective)

    def predict(self, X: Any, layout: MatrixLayout) -> Array:
        """For rows of the matrix: numbers, or a probability for each class."""

        def as_fitted(X: Any) -> Array:
            if self.view == "matrix":
                return self.predict_view((X, layout))
            table = make_table(self.table, X, layout)
            return self.predict_view(self.viewed(table))

        if self.trends is None:
            return as_fitted(X)
        return with_trends(as_fitted, X, self.trends, self.objective)

    def predict_view(self, rows: Any) -> Array:
        return self.objective.decode(self._outputs(rows), self.coding)
