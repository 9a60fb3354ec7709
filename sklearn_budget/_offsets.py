"""Offsets of a linear predictor: checking them, and getting them past a scorer."""

import copy
import inspect
from functools import partial, update_wrapper
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from ._design import Array
from ._inputs import gathered

_METHODS = "predict", "predict_proba", "predict_log_proba", "decision_function"


def check_offset(offset: Any, n_rows: int, n_outputs: int = 1) -> Array:
    """A row for each row of X, and a column for each output. None gives no columns."""
    if offset is None:
        return np.empty((n_rows, 0))
    shape = (n_rows,) if n_outputs == 1 else (n_rows, n_outputs)
    offset = gathered(offset)
    given = np.full(shape, offset) if np.isscalar(offset) else offset
    values = check_array(
        given, ensure_2d=False, dtype=np.float64, order="C", ensure_all_finite=False
    )
    if values.shape not in (shape, (n_rows, n_outputs)):
        each = "row of X" if n_outputs == 1 else "row of X and each class or target"
        raise ValueError(
            f"offset must have one number for each {each}, so shape {shape}; got {values.shape}."
        )
    if not np.isfinite(values).all():
        row = int(np.nonzero(~np.isfinite(values))[0][0])
        raise ValueError(
            f"offset must be finite; got {values[row]} in row {row}. If it is the log of an "
            "exposure, drop the rows that have none."
        )
    return values.reshape(n_rows, n_outputs)


def is_offset(name: str) -> bool:
    """Whether a parameter of `fit` is the offset, of a model or of a step in a pipeline."""
    return name.rpartition("__")[2] == "offset"


def takes_offset(model: Any) -> bool:
    """Whether the model, or a pipeline's last step, predicts with an offset."""
    if isinstance(model, Pipeline):
        return takes_offset(model[-1])
    return hasattr(model, "predict") and "offset" in inspect.signature(model.predict).parameters


def with_offset(model: Any, offset: Any) -> Any:
    """A copy that adds this offset whenever it predicts, since a scorer would pass it none."""
    if offset is None or not takes_offset(model):
        return model
    bound = copy.copy(model)
    if isinstance(model, Pipeline):
        *leading, (name, last) = model.steps
        bound.steps = [*leading, (name, with_offset(last, offset))]
        return bound
    for name in (*_METHODS, "score"):
        method = getattr(model, name, None)
        if method is not None and "offset" in inspect.signature(method).parameters:
            setattr(bound, name, update_wrapper(partial(method, offset=offset), method))
    return bound
