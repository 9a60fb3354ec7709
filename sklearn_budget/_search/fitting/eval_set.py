"""Handing validation rows to XGBoost and LightGBM."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np


def eval_set(X: Any, y: Any) -> list[tuple[Any, Any]]:
    """LightGBM converts lists only when it trains on them."""
    X, y = (data if hasattr(data, "shape") else np.asarray(data) for data in (X, y))
    return [(X, y)]


@contextlib.contextmanager
def passing_eval_set() -> Iterator[None]:
    """LightGBM 4.7 would rather have `eval_X` and `eval_y`, but it misreads the labels in those."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*eval_set.* is deprecated")
        yield
