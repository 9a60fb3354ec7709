"""Checking what `fit` and `predict` are given, and turning X into the matrix."""

from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._common.inputs import check_weights
from .._design import Array
from .._engine.budget import Budget
from .._engine.fingerprint import folder_for
from .._engine.lifecycle import stated_seed
from .._engine.splits import Splits
from .._engine.strata import numbered
from .._migrate.blend_frames import earlier_reading, has_earlier_checkpoints
from .._table.codes import as_targets, find_codes
from .._table.frames import Frame, holds_text, is_frame
from .._table.inference import Uses, check_only_numbers
from .._table.levels import Indexes
from .._table.reader import in_layout_of, learn_schema, read_weighted, with_codes
from .._table.schema import Column, MatrixLayout, Schema
from .splits import is_dealt, users_splits

_USES = Uses(calendar=True, words=True)


@dataclass(frozen=True)
class Training:
    """`y` and `groups` are numbered from 0 if they are labels. `schema` is None for sparse X.

    `given` is X as it came, and `splits` are the user's own. `columns` stands for the schema in the
    name of a checkpoint. `target` says how y was written, if it was text. If the rows are a sample
    of a source, `unsampled` stands for the others in that name.
    """

    given: Any
    y: Array
    classes: Array | None
    weights: Array | None
    groups: Array | None
    splits: Splits | None
    target: Column | None
    matrix: Any = None
    layout: MatrixLayout = field(default_factory=MatrixLayout)
    schema: Schema | None = None
    columns: Any = None
    unsampled: str | None = None

    def identity(self, estimator: Any) -> tuple[Any, Any]:
        """The settings and the data that name a checkpoint. Stored journals rely on their form."""
        settings = estimator.scoring, estimator.models, estimator.ensemble, stated_seed(estimator)
        splits = estimator.cv if self.splits is None else self.splits.listed()
        given = self.matrix, self.columns, self.layout.texts, self.y, self.weights, self.groups
        others = [] if self.unsampled is None else [self.unsampled]
        return (is_classifier(estimator), *settings), (*given, splits, *others)


def _checked(estimator: Any, X: Any) -> Any:
    """A frame, an array of text, an array of floats, or a sparse matrix."""
    if is_frame(X) or holds_text(X):
        return X if hasattr(X, "shape") else np.array(X, object)
    X = check_array(
        X,
        accept_sparse="csr",
        dtype=(np.float64, np.float32),
        ensure_all_finite="allow-nan" if sparse.issparse(X) else False,
        estimator=estimator,
        input_name="X",
    )
    return sparse.csr_matrix(X) if sparse.issparse(X) else X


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
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    budget: Budget,
    uses: Uses = _USES,
    schema: Schema | None = None,
) -> Training:
    """Given the `schema` of other rows, the matrix keeps their layout if it can."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    X, y, target = budget.spend_on("reading y", partial(estimator._split_target, X, y))
    X = budget.spend_on("reading X", partial(_checked, estimator, X))
    # scikit-learn would turn pandas's nullable integers and booleans into floats.
    y, classes = column_or_1d(np.asarray(y) if hasattr(y, "iloc") else y, warn=True), None
    check_consistent_length(range(X.shape[0]), y, groups)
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
    data = Training(X, y, classes, weights, groups, splits, target)
    return budget.spend_on(
        "reading X",
        lambda: _as_in_checkpoint(estimator, data) or _with_matrix(estimator, data, uses, schema),
    )


def _with_matrix(estimator: Any, data: Training, uses: Uses, schema: Schema | None) -> Training:
    if sparse.issparse(X := data.given):
        check_only_numbers(estimator.column_types, range(X.shape[1]), "for a sparse matrix")
        return replace(data, matrix=X)
    frame = Frame(X)
    own = learn_schema(frame, estimator.column_types, uses, data.weights)
    schema = own if schema is None else in_layout_of(schema, own)
    matrix, layout = read_weighted(frame, schema, data.weights)
    return replace(data, matrix=matrix, layout=layout, schema=schema, columns=schema)


def schema_with_codes(data: Training) -> Schema | None:
    """Each fold finds the codes for its own models. These only name the columns' types."""
    if data.schema is None:
        return None
    targets = as_targets(data.y, is_classification=data.classes is not None)
    codes = find_codes(data.matrix, data.layout, targets)
    return with_codes(data.schema, data.layout, codes, as_levels=False)


def _as_in_checkpoint(estimator: Any, data: Training) -> Training | None:
    """If an earlier release began this fit, X is read as it was then, as its models expect."""
    if estimator.checkpoint is None or estimator.column_types is not None:
        return None
    if not has_earlier_checkpoints(directory := Path(estimator.checkpoint)):
        return None
    if (reading := earlier_reading(data.given)) is None:
        return None
    earlier = replace(data, **reading)
    return earlier if folder_for(directory, *earlier.identity(estimator)).exists() else None


def read_rows(model: Any, X: Any, indexes: Indexes | None = None) -> tuple[Any, MatrixLayout]:
    """Rows to predict for."""
    X = _checked(model, X)
    if model._schema is not None or not sparse.issparse(X):
        return model._read_rows(X, indexes)
    model._check_width(X.shape[1])
    return X, MatrixLayout()
