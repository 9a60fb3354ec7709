"""The model that one fit makes of a fold."""

import pickle
from dataclasses import dataclass
from typing import Any, Self

import cloudpickle

from ..._common.stored import STATE_VERSION
from ..._design import Array
from ..._migrate.blend import fold_model_fields
from ..._table.encodings import State, make_table, make_view
from ..._table.schema import MatrixLayout
from ..objectives import BlendObjective, Coding, objective_from
from .forms import FORMS
from .trends import Trends, with_trends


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

    def dumps(self) -> bytes:
        """A pickled dict, which names no private class."""
        plain = {"objective": self.objective.state(), "version": STATE_VERSION}
        return cloudpickle.dumps(vars(self) | plain)

    @classmethod
    def loads(cls, stored: bytes) -> Self:
        fields = fold_model_fields(pickle.loads(stored))
        return cls(objective=objective_from(fields.pop("objective")), **fields)

    def predict(self, X: Any, layout: MatrixLayout) -> Array:
        """For rows of the matrix: numbers, or a probability for each class."""

        def as_fitted(X: Any) -> Array:
            if self.view == "matrix":
                return self.predict_view((X, layout))
            table = make_table(self.table, X, layout)
            return self.predict_view(make_view(self.view, self.view_state, table))

        if self.trends is None:
            return as_fitted(X)
        return with_trends(as_fitted, X, self.trends, self.objective)

    def predict_view(self, rows: Any) -> Array:
        outputs = FORMS[self.form](self.estimator, rows, self.objective)
        return self.objective.decode(outputs, self.coding)
