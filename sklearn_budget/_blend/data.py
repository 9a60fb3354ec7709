"""Checking what `fit` and `predict` are given, and turning X into the matrix."""

from collections.abc import Mapping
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

from .._common.classes import check_class_weight, class_factors
from .._common.inputs import check_weights
from .._common.offsets import check_offset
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
from .goal import monotone_columns, stated_objective
from .objectives import BlendObjective, LogLossObjective, SquaredErrorObjective, TweedieObjective
from .splits import is_dealt, users_splits

_USES = Uses(calendar=True, words=True)
_LARGEST_OFFSET = 50.0


@dataclass(frozen=True)
class Counts:
    """The target and the weights as they came, beside an offset, which is the log of `exposure`."""

    y: Array
    weights: Array | None
    exposure: Array


@dataclass(frozen=True)
class Training:
    """`y` and `groups` are numbered from 0 if they are labels. `schema` is None for sparse X.

    `given` is X as it came, and `splits` are the user's own. `columns` stands for the schema in the
    name of a checkpoint. `target` says how y was written, if it was text. If the rows are a sample
    of a source, `unsampled` stands for the others in that name.

    With an offset, `y` has rates and `weights` grow with the exposure, which gives the same
    loss as the `counts` do. `monotone` has a sign for each constrained column's place in X.
    """

    given: Any
    y: Array
    classes: Array | None
    weights: Array | None
    groups: Array | None
    splits: Splits | None
    target: Column | None
    objective: BlendObjective
    counts: Counts | None = None
    monotone: dict[int, int] = field(default_factory=dict)
    matrix: Any = None
    layout: MatrixLayout = field(default_factory=MatrixLayout)
    schema: Schema | None = None
    columns: Any = None
    unsampled: str | None = None

    @property
    def observed(self) -> tuple[Array, Array | None]:
        """y and the weights as the user gave them."""
        counts = self.counts
        return (self.y, self.weights) if counts is None else (counts.y, counts.weights)

    @property
    def signs(self) -> dict[int, int]:
        """`monotone`, for the matrix's columns."""
        if self.schema is None:
            return self.monotone
        sources = self.layout.sources
        return {sources.index(place): s for place, s in self.monotone.items() if place in sources}

    def identity(self, estimator: Any) -> tuple[Any, Any]:
        """The settings and the data that name a checkpoint. Stored journals rely on their form."""
        settings: tuple[Any, ...] = estimator.scoring, estimator.models, estimator.ensemble
        settings += (stated_seed(estimator),)
        splits = estimator.cv if self.splits is None else self.splits.listed()
        given = self.matrix, self.columns, self.layout.texts, self.y, self.weights, self.groups
        others = [] if self.unsampled is None else [self.unsampled]
        if self.counts is not None or getattr(estimator, "loss", "auto") != "auto":
            settings += (self.objective.state(),)
        if estimator.predict_budget is not None:
            settings += (float(estimator.predict_budget),)
        if self.monotone:
            settings += (self.monotone,)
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
    offset: Any = None,
    loss: BlendObjective | None = None,
) -> Training:
    """Given the `schema` of other rows, the matrix keeps their layout if it can.

    A regressor minimises the `loss`, if one is given, and otherwise what its settings say.
    """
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
    if classes is None:
        objective = loss or stated_objective(estimator, has_offset=offset is not None)
        objective = objective or (
            SquaredErrorObjective() if offset is None else TweedieObjective(1)
        )
        data = Training(X, y, None, weights, groups, splits, target, objective)
    else:
        check_class_weight(estimator.class_weight)
        class_factors(estimator.class_weight, classes, y, np.ones(len(y)))  # to check its labels
        data = Training(
            X, y, classes, weights, groups, splits, target, LogLossObjective(len(classes))
        )
    data.objective.check_target(y, weights)
    if offset is not None:
        data = _as_rates(data, exposures(offset, len(y)))
    return budget.spend_on(
        "reading X",
        lambda: _as_in_checkpoint(estimator, data) or _with_matrix(estimator, data, uses, schema),
    )


def exposures(offset: Any, n_rows: int) -> Array:
    if isinstance(offset, str):
        raise ValueError(
            f"offset must hold numbers, such as np.log(X[{offset!r}]), and not a name."
        )
    if np.abs(logs := check_offset(offset, n_rows)[:, 0]).max() > _LARGEST_OFFSET:
        raise ValueError(
            f"offset must be the log of an exposure, and not the exposure; got {logs.max():g} and "
            f"{logs.min():g} at its ends."
        )
    return np.exp(logs)


def _as_rates(data: Training, exposure: Array) -> Training:
    if (power := getattr(data.objective, "exposure_power", None)) is None:
        raise ValueError(f"offset needs a deviance or a quantile, and not {data.objective.label}.")
    weights = exposure**power * (1 if data.weights is None else data.weights)
    counts = Counts(data.y, data.weights, exposure)
    return replace(data, y=data.y / exposure, weights=weights, counts=counts)


def _with_matrix(estimator: Any, data: Training, uses: Uses, schema: Schema | None) -> Training:
    k = data.objective.n_outputs
    if sparse.issparse(X := data.given):
        check_only_numbers(estimator.column_types, range(X.shape[1]), "for a sparse matrix")
        return replace(data, matrix=X, monotone=monotone_columns(estimator, range(X.shape[1]), k))
    frame, types = Frame(X), estimator.column_types
    signs = monotone_columns(estimator, frame.names, k)
    if signs and isinstance(types, Mapping | None):
        types = {**(types or {}), **dict.fromkeys(signs, "number")}
        data = replace(data, monotone={frame.names.index(name): signs[name] for name in signs})
    try:
        own = learn_schema(frame, types, uses, data.weights)
    except ValueError as error:
        if signs:
            error.add_note(f"monotonic_cst counts as the type 'number' for {list(signs)}.")
        raise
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
    is_newer = estimator.column_types is not None or estimator.monotonic_cst is not None
    if estimator.checkpoint is None or is_newer:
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
