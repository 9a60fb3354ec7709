"""Checking what `fit` and `predict` are given, and turning X into the matrix."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._common.extras import require
from .._common.inputs import check_weights
from .._design import Array
from .._engine.budget import Budget
from .._engine.splits import Splits
from .._engine.strata import numbered
from .._frames import is_frame
from .schema import Column, MatrixLayout, as_matrix, describe
from .splits import is_dealt, users_splits


@dataclass(frozen=True)
class Training:
    """`y` and `groups` are numbered from 0 if they are labels. `schema` is None for an array.

    `given` is X as it came, and `splits` are the user's own.
    """

    given: Any
    matrix: Any
    layout: MatrixLayout
    schema: list[Column] | None
    y: Array
    classes: Array | None
    weights: Array | None
    groups: Array | None
    splits: Splits | None

    @property
    def n_features(self) -> int:
        return len(self.schema) if self.schema else self.matrix.shape[1]


def _as_array(estimator: Any, X: Any) -> Any:
    X = check_array(
        X,
        accept_sparse="csr",
        dtype=(np.float64, np.float32),
        ensure_all_finite="allow-nan",
        estimator=estimator,
        input_name="X",
    )
    return sparse.csr_matrix(X) if sparse.issparse(X) else X


def _refuse_lazy(X: Any) -> None:
    if type(X).__name__ == "LazyFrame":
        raise ValueError("X is a polars LazyFrame, which holds no rows yet. Pass X.collect().")


def _holds_text(X: Any) -> bool:
    if sparse.issparse(X) or (cells := np.asarray(X)).ndim != 2:
        return False
    is_text = cells.dtype.kind == "O" and any(isinstance(cell, str) for cell in cells[:1000].flat)
    return is_text or cells.dtype.kind == "U"


def _labels(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's number among them. Strings are hashed, and not sorted."""
    if y.dtype.kind == "f":
        assert_all_finite(y, input_name="y")
    codes = numbered(y).astype(np.int32)
    examples = np.zeros(codes.max() + 1, np.intp)
    examples[codes] = np.arange(len(y))
    values = y[examples]
    if any(value is None or str(value) in ("<NA>", "NaT") or value != value for value in values):
        raise ValueError(
            "y has missing labels. Drop those rows, or give them a label of their own."
        )
    if values.dtype == object and (kinds := {type(value) for value in values}) - {str, np.str_}:
        if not all(isinstance(value, Real | np.bool_) for value in values):
            names = " and ".join(sorted(kind.__name__ for kind in kinds))
            raise ValueError(
                f"Unknown label type: y holds {names}. Labels must be all whole numbers or all "
                "strings, as y.astype(str) makes them."
            )
        values = np.array(values.tolist())
    check_classification_targets(np.repeat(values, 3))
    if len(values) < 2:
        raise ValueError(
            f"A classifier needs at least 2 classes, but y has only one class: {values}."
        )
    order = np.argsort(values)
    return values[order], np.argsort(order).astype(np.int32)[codes]


def read_training(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, budget: Budget
) -> Training:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )

    def read_x(X: Any) -> tuple[Any, Any, MatrixLayout, list[Column] | None]:
        if not is_frame(X) and _holds_text(X):
            X = require("pandas", "auto").DataFrame(X)
        if not is_frame(X) or 0 in X.shape:
            return (matrix := _as_array(estimator, X)), matrix, MatrixLayout(), None
        return X, *as_matrix(X, schema := describe(X)), schema

    _refuse_lazy(X)
    X, matrix, layout, schema = budget.spend_on("reading X", lambda: read_x(X))
    # scikit-learn would turn pandas's nullable integers and booleans into floats.
    y, classes = column_or_1d(np.asarray(y) if hasattr(y, "iloc") else y, warn=True), None
    check_consistent_length(matrix, y, groups)
    if len(y) < 2:
        raise ValueError(
            f"At least 2 rows are needed, to fit on and to hold out; got n_samples={len(y)}."
        )
    if is_classifier(estimator):
        classes, y = budget.spend_on("numbering the classes", lambda: _labels(y))
    elif y.dtype.kind in "mM":
        raise ValueError(
            f"y holds dates or durations ({y.dtype}). Give it as numbers in a unit of your choice."
        )
    else:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    weights = None if sample_weight is None else check_weights(sample_weight, len(y))
    splits = None
    if not is_dealt(estimator.cv):
        splits = users_splits(estimator.cv, X, y, groups, is_classification=classes is not None)
    if groups is not None:
        groups = numbered(column_or_1d(groups)).astype(np.int32)
    return Training(X, matrix, layout, schema, y, classes, weights, groups, splits)


def read_rows(model: Any, X: Any) -> tuple[Any, MatrixLayout]:
    """Rows to predict for. An array stands for a frame with the columns in their first order."""
    _refuse_lazy(X)
    schema = model._schema
    if schema is not None and is_frame(X):
        if not len(X):
            raise ValueError("X has no rows to predict for.")
        return as_matrix(X, schema)
    is_plain = schema is None or all(column["kind"] == "number" for column in schema)
    X = _as_array(model, X) if is_plain else check_array(X, dtype=None, ensure_all_finite=False)
    if X.shape[1] != model.n_features_in_:
        raise ValueError(
            f"X has {X.shape[1]} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )
    if is_plain:
        return X, MatrixLayout()
    names = [column["name"] for column in schema]
    return as_matrix(require("pandas", "auto").DataFrame(X, columns=names), schema)
