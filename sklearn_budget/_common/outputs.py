"""Predictions and scores for X wherever it is kept, given back in the same kind."""

import copy
import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar
from typing import cast as retype

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from .._design import (
    Array,
    as_scipy,
    check_steady,
    is_dask,
    like,
    row_blocks,
)
from .extras import require
from .inputs import dispatched, gathered, one_row
from .offsets import check_offset

Method = TypeVar("Method", bound=Callable[..., Any])


def _on_block(model: Any, name: str, nothing: Array, block: Any, *offset: Array) -> Array:
    return getattr(model, name)(as_scipy(block), *offset) if block.shape[0] else nothing


def _by_block(offset: Any, blocks: list[Any], lengths: Any) -> list[tuple[Any, ...]]:
    if offset is None or np.isscalar(offset):
        return [() if offset is None else (offset,)] * len(blocks)
    if np.isnan(lengths).any():
        lengths = require("dask", "dask").compute(*(block.shape[0] for block in blocks))
    offset = np.asarray(gathered(offset))
    check_offset(offset, sum(lengths), offset.shape[1] if offset.ndim == 2 else 1)
    return [(part,) for part in np.split(offset, np.cumsum(lengths)[:-1])]


def _lazily(model: Any, name: str, X: Any, offset: Any = None) -> Any:
    dask, arrays = require("dask", "dask"), require("dask.array", "dask")
    nothing = getattr(model, name)(one_row(X))[:0]
    # A copy, so that a later fit does not change what is yet to be computed.
    task = dask.delayed(partial(_on_block, copy.copy(model), name, nothing), name=name, pure=False)
    blocks = row_blocks(X)
    is_array = hasattr(X, "chunks") and not hasattr(X, "columns")
    lengths = X.chunks[0] if is_array else [np.nan] * len(blocks)
    if offset is not None:
        check_steady(X)
    offsets = _by_block(offset, blocks, lengths)
    return arrays.concatenate(
        [
            arrays.from_delayed(task(block, *own), (length, *nothing.shape[1:]), meta=nothing)
            for block, length, own in zip(blocks, lengths, offsets, strict=True)
        ]
    )


def follows_input(method: Method) -> Method:
    """Make a predicting method lazy for dask, and leave its numbers on the device of X.

    The method may take an offset after X.
    """

    @wraps(method)
    def wrapper(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if is_dask(X):
            inspect.signature(method).bind(self, X, *args, **kwargs)
            return _lazily(self, method.__name__, X, *args, **kwargs)
        found = method(self, X, *args, **kwargs)
        return like(found, X) if dispatched(X) and found.dtype.kind in "biuf" else found

    return retype(Method, wrapper)


def scored(
    metric: Callable[..., float], model: Any, X: Any, y: Any, sample_weight: Any, offset: Any = None
) -> float:
    of_source = getattr(model, "_truth_and_predictions", None)
    if of_source is not None and (found := of_source(X, y, sample_weight)) is not None:
        return float(metric(*found[:2], sample_weight=found[2]))
    if is_dask(X):
        check_steady(X)
    if hasattr(model, "_scored_target"):  # it reads tables, in which y may be a column's name
        X, y = model._scored_target(X, y)
    predicted = gathered(model.predict(X) if offset is None else model.predict(X, offset))
    return float(metric(gathered(y), predicted, sample_weight=gathered(sample_weight)))


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are classified correctly.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to classify.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        accuracy : float
            From 0 to 1.
        """
        return scored(accuracy_score, self, X, y, sample_weight)


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the variance explained, R².

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        score : float
            1 for a perfect fit, and 0 for the best constant.
        """
        return scored(r2_score, self, X, y, sample_weight)
