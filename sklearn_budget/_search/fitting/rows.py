"""The rows and the parameters that one fit gets, as copies that it may overwrite."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import _safe_indexing, get_tags

from ..._engine.running.job import count_rows

if TYPE_CHECKING:
    from .job import SearchJob


def is_pairwise(model: Any) -> bool:
    return get_tags(model).input_tags.pairwise


def require_square(X: Any) -> None:
    if getattr(X, "shape", ()) != (count_rows(X),) * 2:
        raise ValueError("A precomputed kernel or distance matrix X must be a square array.")


def take(
    job: "SearchJob", model: Any, rows: np.ndarray | None, train: np.ndarray | None
) -> tuple[Any, ...]:
    X = own_rows(job.X, rows)
    if is_pairwise(model):  # which a value in the grid can decide
        require_square(job.X)
        X = X if train is None else _safe_indexing(X, train, axis=1)
    return (X,) if job.y is None else (X, own_rows(job.y, rows))


def with_own_data(job: "SearchJob") -> "SearchJob":
    """For a fit on all rows. An `eval_set` that holds X itself still does: LightGBM checks that."""
    arrays = {n: v for n, v in job.fit_params.items() if n in job.by_row or _holds_arrays(v)}
    X, y, arrays = copy.deepcopy((job.X, job.y, arrays))
    return replace(job, X=X, y=y, fit_params=job.fit_params | arrays)


def own_rows(data: Any, rows: np.ndarray | None) -> Any:
    """The rows, as a copy that an estimator may overwrite: no later fit will see it.

    None is all the rows of a job that has its own data.
    """
    if rows is None:
        return data
    taken = _safe_indexing(data, rows)
    # Indexing a list of arrays or dicts copies the list, but not its items.
    holds_objects = isinstance(taken, list) or getattr(taken, "dtype", None) == np.dtype(object)
    if holds_objects and isinstance(next(iter(taken), None), np.ndarray | list | dict):
        return taken.map(copy.deepcopy) if hasattr(taken, "iloc") else copy.deepcopy(taken)
    return taken


def thin(job: "SearchJob", params: dict[str, Any], rows: np.ndarray | None) -> dict[str, Any]:
    """Callbacks keep state, and arrays such as an `eval_set` can be changed, so both are copied."""

    def own(name: str, value: Any) -> Any:
        if name in job.by_row and count_rows(value) == count_rows(job.X):
            return own_rows(value, rows)
        is_copied = "callback" in name or (rows is not None and _holds_arrays(value))
        return copy.deepcopy(value) if is_copied else value

    return {name: own(name, value) for name, value in params.items()}


def _holds_arrays(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(map(_holds_arrays, value.values() if isinstance(value, dict) else value))
    return hasattr(value, "shape")
