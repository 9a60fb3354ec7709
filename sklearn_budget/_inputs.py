"""Checking X and y wherever they are kept, and giving predictions back in the same kind."""

import copy
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar
from typing import cast as retype

import numpy as np
from sklearn import get_config
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import assert_all_finite, check_X_y
from sklearn.utils.validation import validate_data

from ._design import (
    Array,
    DeviceMatrix,
    Shards,
    as_scipy,
    check_steady,
    is_dask,
    like,
    namespace,
    on_device,
    on_disk,
    over_tiles,
    row_blocks,
    to_host,
)
from ._extras import require

Method = TypeVar("Method", bound=Callable[..., Any])


def _dispatched(X: Any) -> bool:
    return on_device(X) and get_config()["array_api_dispatch"]


def _detached(tensor: Any) -> Any:
    """A fit is not differentiated, and torch must not record it."""
    return tensor.detach() if hasattr(tensor, "detach") else tensor


def gathered(values: Any) -> Any:
    """Targets, weights or groups, in this process's memory."""
    if is_dask(values):
        check_steady(values)
        return values.compute()
    return to_host(_detached(values)) if _dispatched(values) else values


def _dtypes(X: Any) -> Any:
    """Converting a memory map would load it, so its tiles are converted as they are read."""
    return X.dtype if on_disk(X) and X.dtype.kind in "biuf" else (np.float64, np.float32)


def _one_row(X: Any) -> Any:
    """Zeros, with X's columns and their names."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array for X; got {X.ndim}D instead.")
    if hasattr(X, "columns"):
        return require("pandas", "dask").DataFrame(0.0, index=[0], columns=X.columns)
    return np.zeros((1, X.shape[1]))


def _elsewhere(estimator: Any, X: Any, *, reset: bool) -> DeviceMatrix | Shards:
    validate_data(estimator, _one_row(X), reset=reset)
    if is_dask(X):
        return Shards(X)
    if namespace(X).isdtype(X.dtype, "complex floating"):
        raise ValueError("Complex data not supported.")
    return DeviceMatrix(_detached(X))


def check_finite(estimator: Any, X: Any) -> None:
    name = type(estimator).__name__
    with np.errstate(over="ignore"):  # in the sum by which scikit-learn takes a first look
        over_tiles(partial(assert_all_finite, input_name="X", estimator_name=name), X)


def check_training(estimator: Any, X: Any, y: Any, *, finite: bool, **options: bool) -> Any:
    """X and y, as `validate_data` gives them. Only with `finite` are X's values looked at."""
    if y is None or not (is_dask(X) or _dispatched(X)):
        settings = {"accept_sparse": "csr", "dtype": _dtypes(X), "ensure_all_finite": False}
        X, y = validate_data(estimator, X, gathered(y), **settings, **options)
    else:
        X = _elsewhere(estimator, X, reset=True)
        _, y = check_X_y(np.broadcast_to(0.0, (X.shape[0], 1)), gathered(y), **options)
    if finite:
        check_finite(estimator, X)
    return X, y


def check_rows(estimator: Any, X: Any, formats: tuple[str, ...]) -> Any:
    """Rows to predict for, in one of these formats if they are sparse."""
    if is_dask(X) or _dispatched(X):
        X = _elsewhere(estimator, X, reset=False)
    elif on_disk(X):
        X = validate_data(estimator, X, dtype=_dtypes(X), ensure_all_finite=False, reset=False)
    else:
        return validate_data(estimator, X, accept_sparse=formats, dtype=_dtypes(X), reset=False)
    check_finite(estimator, X)
    return X


def _on_block(model: Any, name: str, nothing: Array, block: Any) -> Array:
    return getattr(model, name)(as_scipy(block)) if block.shape[0] else nothing


def _lazily(model: Any, name: str, X: Any) -> Any:
    dask, arrays = require("dask", "dask"), require("dask.array", "dask")
    nothing = getattr(model, name)(_one_row(X))[:0]
    # A copy, so that a later fit does not change what is yet to be computed.
    task = dask.delayed(partial(_on_block, copy.copy(model), name, nothing), name=name, pure=False)
    blocks = row_blocks(X)
    lengths = X.chunks[0] if hasattr(X, "chunks") and not hasattr(X, "columns") else None
    return arrays.concatenate(
        [
            arrays.from_delayed(task(block), (length, *nothing.shape[1:]), meta=nothing)
            for block, length in zip(blocks, lengths or [np.nan] * len(blocks), strict=True)
        ]
    )


def follows_input(method: Method) -> Method:
    """Make a predicting method lazy for dask, and leave its numbers on the device of X."""

    @wraps(method)
    def wrapper(self: Any, X: Any) -> Any:
        if is_dask(X):
            return _lazily(self, method.__name__, X)
        found = method(self, X)
        return like(found, X) if _dispatched(X) and found.dtype.kind in "biuf" else found

    return retype(Method, wrapper)


def scored(metric: Callable[..., float], model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    if is_dask(X):
        check_steady(X)
    predicted = gathered(model.predict(X))
    return float(metric(gathered(y), predicted, sample_weight=gathered(sample_weight)))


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
