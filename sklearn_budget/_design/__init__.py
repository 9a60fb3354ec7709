"""A data matrix as the solvers see it: products, sums and sketches over blocks of rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .base import Design, triangular_root, typical_rows
from .block_tasks import Partial
from .dense import DenseDesign, dense_shift, gram_of
from .devices import DEVICE_ENTRIES, Resident, cast, like, namespace, on_device, to_host
from .local import local_design
from .resident import DeviceDesign
from .rowwise import Array, Fused, RowLoss, Rowwise, Splitwise
from .selection import RowSelection
from .sharded import ShardedDesign
from .shards import Shards, as_scipy, check_steady, fetched, is_dask, row_blocks
from .sparse import sparse_shift, without_duplicates
from .storage import DeviceMatrix, RemoteRows, by_row, on_disk, over_tiles, spans, take
from .threads import callers_limits, map_ranges, serial_blas
from .tiled import TiledDesign
from .vectors import (
    RowVector,
    after_earlier_rows,
    by_part,
    filled,
    kept,
    per_row,
    random_like,
    row_range,
    rows_reaching,
    side_by_side,
    summed,
    weighted_mean,
)

__all__ = [
    "DEVICE_ENTRIES",
    "Array",
    "DenseDesign",
    "Design",
    "DeviceMatrix",
    "Fused",
    "Partial",
    "RemoteRows",
    "Resident",
    "RowLoss",
    "RowSelection",
    "RowVector",
    "Rowwise",
    "Shards",
    "Splitwise",
    "TiledDesign",
    "after_earlier_rows",
    "as_scipy",
    "by_part",
    "by_row",
    "callers_limits",
    "cast",
    "check_steady",
    "fetched",
    "filled",
    "gram_of",
    "is_dask",
    "kept",
    "like",
    "linear_predictor",
    "make_design",
    "map_ranges",
    "may_compile",
    "namespace",
    "on_device",
    "on_disk",
    "over_tiles",
    "per_row",
    "random_like",
    "row_blocks",
    "row_range",
    "rows_reaching",
    "serial_blas",
    "side_by_side",
    "spans",
    "summed",
    "take",
    "to_host",
    "triangular_root",
    "typical_rows",
    "weighted_mean",
    "without_compiler",
    "without_duplicates",
]

# Below this many stored entries, a whole fit takes less time than loading numba.
COMPILED_ENTRIES = 1_000_000
_OUTPUTS_A_PASS = 10  # So many add about as much work as reading X is.

_may_compile = ContextVar("may_compile", default=True)


@contextmanager
def without_compiler() -> Iterator[None]:
    """For fits on this thread that cannot wait the seconds that a kernel first takes to compile."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


def may_compile() -> bool:
    return _may_compile.get()


def _wrap(X: Any, shift: Array, constant: float, *, compiled: bool) -> Design:
    if isinstance(X, DeviceMatrix):
        return DeviceDesign(X, shift, constant)
    kind = ShardedDesign if isinstance(X, Shards) else local_design
    return kind(X, shift, constant, compiled=compiled)


def make_design(X: Any, weights: Array, *, intercept: bool, outputs: int = 1) -> Design:
    """Wrap an array, a sparse matrix, or one that is elsewhere. Sparse formats become CSR."""
    X, shift = without_duplicates(X) if issparse(X) else X, np.zeros(X.shape[1])
    if intercept:
        is_sparse = issparse(X) or (isinstance(X, Shards) and X.is_sparse)
        shift = (sparse_shift if is_sparse else dense_shift)(X, weights)
    compiled = X.size * max(outputs // _OUTPUTS_A_PASS, 1) >= COMPILED_ENTRIES and may_compile()
    return _wrap(X, shift, float(intercept), compiled=compiled)


def linear_predictor(X: Any, coef: Array, intercept: Array | float) -> Array:
    """``X coefᵀ + intercept`` in double precision, without converting all of a large X to it."""
    if X.dtype == np.float64 and not isinstance(X, RemoteRows):
        return X @ coef.T + intercept
    design = _wrap(X.tocsr() if issparse(X) else X, np.zeros(X.shape[1]), 1.0, compiled=False)
    slopes = np.atleast_2d(coef)
    z = fetched(design.forward(np.column_stack([slopes, np.broadcast_to(intercept, len(slopes))])))
    return z[:, 0] if coef.ndim == 1 else z
