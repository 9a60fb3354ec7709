"""Offsets of a linear predictor: checking them, and getting them past a scorer."""

import copy
import inspect
from functools import partial, update_wrapper
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .._design import Array, filled, rows_reaching
from .inputs import beside, gathered

_METHODS = "predict", "predict_proba", "predict_log_proba", "decision_function"


def check_offset(offset: Any, n_rows: int, n_outputs: int = 1, like: Any = None) -> Array:
    """A row for each row of X, and a column for each output. None gives no columns.

    It is `beside` the vector `like`.
    """
    if offset is None:
        return np.empty((n_rows, 0))
    shape = (n_rows,) if n_outputs == 1 else (n_rows, n_outputs)
    offset = gathered(offset) if getattr(offset, "ndim", 1) == 0 else offset
    if np.isscalar(offset):
        offset = filled(range(n_rows) if like is None else like, offset, *shape[1:])
    settings = {"ensure_2d": False, "dtype": np.float64, "order": "C", "ensure_all_finite": False}
    values = beside(like, offset, partial(check_array, **settings))
    if values.shape not in (shape, (n_rows, n_outputs)):
        each = "row of X" if n_outputs == 1 else "row of X and each class or target"
        raise ValueError(
            f"offset must have one number for each {each}, so shape {shape}; got {values.shape}."
        )
    if not np.isfinite(values).all():
        is_finite = np.isfinite(values).reshape(n_rows, -1).all(axis=1)
        (row,) = rows_reaching(~is_finite, np.ones(1))
        raise ValueError(
            f"offset must be finite; got {values[[row]][0]} in row {row}. If it is the log of an "
            "exposure, drop the rows that have none."
        )
    return values.reshape(n_rows, n_outputs)


def is_offset(name: str, model: Any) -> bool:
    """Whether a parameter of the model's `fit` is its offset, by that name or a routed alias."""
    if name.rpartition("__")[2] == "offset":
        return True
    if not (get_config()["enable_metadata_routing"] and takes_offset(model)):
        return False
    request = get_routing_for_object(_predictor(model))
    return isinstance(request, MetadataRequest) and request.fit.requests.get("offset") == name


def _predictor(model: Any) -> Any:
    """What predicts for a pipeline or a search, fitted or not."""
    if isinstance(model, Pipeline):
        return _predictor(model[-1])
    is_search = hasattr(model, "refit") and hasattr(model, "estimator")
    return _predictor(getattr(model, "best_estimator_", model.estimator)) if is_search else model


def takes_offset(model: Any) -> bool:
    last = _predictor(model)
    return hasattr(last, "predict") and "offset" in inspect.signature(last.predict).parameters


def with_offset(model: Any, offset: Any) -> Any:
    """A copy that adds this offset whenever it predicts, since a scorer would pass it none."""
    if offset is None or not takes_offset(model):
        return model
    bound = copy.copy(model)
    if isinstance(model, Pipeline):
        *leading, (name, last) = model.steps
        bound.steps = [*leading, (name, with_offset(last, offset))]
        return bound
    if hasattr(model, "best_estimator_"):
        bound.best_estimator_ = with_offset(model.best_estimator_, offset)
        return bound
    for name in (*_METHODS, "score"):
        method = getattr(model, name, None)
        if method is not None and "offset" in inspect.signature(method).parameters:
            setattr(bound, name, update_wrapper(partial(method, offset=offset), method))
    return bound
