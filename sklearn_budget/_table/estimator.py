"""What the estimators that read tables share."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from .._design import Array
from .frames import Frame
from .levels import Indexes
from .reader import read
from .schema import Column, MatrixLayout, Schema
from .targets import numeric_target, split_target


class ReadsTables:
    """`_schema` is None if `fit` took X as a matrix of numbers, without reading its columns."""

    column_types: Any
    n_features_in_: int
    _schema: Schema | None
    _target: Column | None = None

    @property
    def column_types_(self) -> dict[Any, str]:
        """How each column is read: as a "number", "category", "date" or "text", or "ignored"."""
        check_is_fitted(self)
        if self._schema is None:
            return dict.fromkeys(self._feature_names(), "number")
        return {column["name"]: column["type"] for column in self._schema["columns"]}

    def _feature_names(self) -> list[Any]:
        return list(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _split_target(self, X: Any, y: Any) -> tuple[Any, Any, Column | None]:
        """X and y for `fit`, and how y is written if it is a regressor's and is text."""
        X, y, name = split_target(X, y)
        return (X, y, None) if is_classifier(self) else (X, *numeric_target(y, name, None))

    def _scored_target(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The same for `score`, which reads y as `fit` did."""
        X, y, name = split_target(X, y)
        return X, y if is_classifier(self) else numeric_target(y, name, self._target)[0]

    def _keep_schema(self, schema: Schema | None, n_features: int) -> None:
        self._schema, self.n_features_in_ = schema, n_features
        vars(self).pop("feature_names_in_", None)
        names = [column["name"] for column in schema["columns"]] if schema else []
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _read_rows(self, X: Any, indexes: Indexes | None = None) -> tuple[Array, MatrixLayout]:
        """Rows to predict for, from a frame or a dense array."""
        frame, schema = (
            Frame(X, allow_same_names=True),
            self._schema or _schema_of_numbers(self.n_features_in_),
        )
        if not frame.shape[0]:
            raise ValueError("X has no rows to predict for.")
        if not (schema["by_name"] and frame.has_names):
            self._check_width(frame.shape[1])
        return read(frame, schema, indexes)

    def _check_width(self, n_columns: int) -> None:
        if n_columns != self.n_features_in_:
            raise ValueError(
                f"X has {n_columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )


def _schema_of_numbers(n_columns: int) -> Schema:
    return {
        "columns": [
            {"name": place, "type": "number", "quantity": "number"} for place in range(n_columns)
        ],
        "by_name": False,
    }
