"""Checking X, y and weights, wherever they are kept."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    check_X_y,
    get_tags,
)
from sklearn.utils.validation import validate_data

from .._design import (
    Array,
    DeviceMatrix,
    RowVector,
    Shards,
    check_steady,
    filled,
    is_dask,
    namespace,
    on_device,
    on_disk,
    over_tiles,
    per_row,
    to_host,
)
from .extras import require


def dispatched(X: Any) -> bool:
    return on_device(X) and get_config()["array_api_dispatch"]


def _detached(tensor: Any) -> Any:
    """A fit is not differentiated, and torch must not record it."""
    return tensor.detach() if hasattr(tensor, "detach") else tensor


def gathered(values: Any) -> Any:
    """Targets, weights or groups, in this process's memory."""
    if is_dask(values):
        check_steady(values)
        return values.compute()
    return to_host(_detached(values)) if dispatched(values) else _detached(values)


def _dtypes(X: Any) -> Any:
    """Converting a memory map would load it, so its tiles are converted as they are read."""
    return X.dtype if on_disk(X) and X.dtype.kind in "biuf" else (np.float64, np.float32)


def one_row(X: Any) -> Any:
    """Zeros, with X's columns and their names."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array for X; got {X.ndim}D instead.")
    if hasattr(X, "columns"):
        return require("pandas", "dask").DataFrame(0.0, index=[0], columns=X.columns)
    return np.zeros((1, X.shape[1]))


def _elsewhere(estimator: Any, X: Any, *, reset: bool) -> DeviceMatrix | Shards:
    validate_data(estimator, one_row(X), reset=reset)
    if is_dask(X):
        return Shards(X)
    if namespace(X).isdtype(X.dtype, "complex floating"):
        raise ValueError("Complex data not supported.")
    return DeviceMatrix(_detached(X))


def check_finite(estimator: Any, X: Any) -> None:
    """Refuse infinity, and NaN unless the estimator's tags allow it."""
    name, gaps = type(estimator).__name__, get_tags(estimator).input_tags.allow_nan
    check = partial(assert_all_finite, allow_nan=gaps, input_name="X", estimator_name=name)
    with np.errstate(over="ignore"):  # in the sum by which scikit-learn takes a first look
        over_tiles(check, X)


def beside(like: Any, values: Any, check: Callable[[Any], Array]) -> Any:
    """``check(values)``, kept where `like` keeps its row vectors. The caller checks its length.

    `like` is X or y. Values that dask holds never pass through this process.
    """
    shards = like.shards if isinstance(like, RowVector) else like
    if not (isinstance(shards, Shards) and shards.keeps_vectors):
        return check(gathered(values))
    if isinstance(values, RowVector):
        return per_row(check, values)
    if is_dask(values) and values.ndim:
        return shards.aligned(values, check)
    values = check(gathered(values))
    return shards.sent(values) if len(values) == shards.shape[0] else values


def _checked_targets(options: dict[str, bool], y: Any) -> Array:
    return check_X_y(np.broadcast_to(0.0, (*np.shape(y)[:1], 1)), y, **options)[1]


def check_training(
    estimator: Any, X: Any, y: Any, *, finite: bool, gather: bool = True, **options: bool
) -> Any:
    """X and y, as `validate_data` gives them. Only with `finite` are X's values looked at.

    Without `gather`, y stays beside dask's blocks.
    """
    if y is None or not (is_dask(X) or dispatched(X)):
        settings = {"accept_sparse": "csr", "dtype": _dtypes(X), "ensure_all_finite": False}
        X, y = validate_data(estimator, X, gathered(y), **settings, **options)
    else:
        X = _elsewhere(estimator, X, reset=True)
        y = beside(None if gather else X, y, partial(_checked_targets, options))
        check_consistent_length(*(np.empty((rows, 0)) for rows in (X.shape[0], len(y))))
    if finite:
        check_finite(estimator, X)
    return X, y


def as_numbers(y: Array) -> Array:
    """Targets in double precision, wherever they are kept."""
    return per_row(partial(check_array, ensure_2d=False, dtype=np.float64, input_name="y"), y)


def check_rows(estimator: Any, X: Any, formats: tuple[str, ...]) -> Any:
    """Rows to predict for, in one of these formats if they are sparse."""
    if is_dask(X) or dispatched(X):
        X = _elsewhere(estimator, X, reset=False)
    elif on_disk(X):
        X = validate_data(estimator, X, dtype=_dtypes(X), ensure_all_finite=False, reset=False)
    else:
        finite = "allow-nan" if get_tags(estimator).input_tags.allow_nan else True
        settings = {"accept_sparse": formats, "dtype": _dtypes(X), "ensure_all_finite": finite}
        return validate_data(estimator, X, reset=False, **settings)
    check_finite(estimator, X)
    return X


def check_weights(sample_weight: ArrayLike | None, n_rows: int, like: Any = None) -> Array:
    """A weight for each row, as a new array, which is `beside` that vector."""
    if sample_weight is None or isinstance(sample_weight, Real):
        (weight,) = check_weights(np.array([1.0 if sample_weight is None else sample_weight]), 1)
        return filled(range(n_rows) if like is None else like, weight)
    settings = {"ensure_2d": False, "dtype": np.float64, "input_name": "sample_weight"}
    weights = beside(like, sample_weight, partial(check_array, copy=True, **settings))
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must have one number for each row of X, so shape ({n_rows},); "
            f"got {weights.shape}."
        )
    if weights.min() < 0:
        raise ValueError(f"Negative values in sample_weight are not allowed; got {weights.min()}.")
    if not weights.any():
        raise ValueError("sample_weight must have at least one weight that is not zero.")
    return weights
