"""A data matrix as the solvers see it: products, sums and sketches over blocks of rows."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from .base import Design, spans
from .dense import DenseDesign, dense_shift, gram_of
from .rowwise import Array, Fused, RowLoss, Rowwise
from .sparse import SparseDesign, sparse_shift, without_duplicates
from .threads import map_ranges, serial_blas

__all__ = [
    "Array",
    "DenseDesign",
    "Design",
    "Fused",
    "RowLoss",
    "Rowwise",
    "gram_of",
    "linear_predictor",
    "make_design",
    "map_ranges",
    "serial_blas",
    "spans",
    "without_duplicates",
]

# Below this many stored entries, a whole fit takes less time than loading numba.
COMPILED_ENTRIES = 1_000_000


def make_design(X: Any, weights: Array, *, intercept: bool) -> Design:
    """Wrap a float array or sparse matrix. Of sparse formats, all but CSR are converted."""
    is_sparse = issparse(X)
    if is_sparse:
        X = without_duplicates(X)
    kind: type[Design] = SparseDesign if is_sparse else DenseDesign
    if X.size >= COMPILED_ENTRIES and (is_sparse or (X.flags.forc and X.flags.aligned)):
        from . import compiled

        kind = compiled.CompiledSparseDesign if is_sparse else compiled.CompiledDenseDesign
    if not intercept:
        return kind(X, np.zeros(X.shape[1]), 0.0)
    return kind(X, sparse_shift(X, weights) if is_sparse else dense_shift(X, weights), 1.0)


def linear_predictor(X: Any, coef: Array, intercept: Array | float) -> Array:
    """``X coefᵀ + intercept`` in double precision, without converting all of X to it."""
    if X.dtype == np.float64:
        return X @ coef.T + intercept
    kind = SparseDesign if issparse(X) else DenseDesign
    design = kind(X.tocsr() if issparse(X) else X, np.zeros(X.shape[1]), 1.0)
    slopes = np.atleast_2d(coef)
    z = design.forward(np.column_stack([slopes, np.broadcast_to(intercept, len(slopes))]))
    return z[:, 0] if coef.ndim == 1 else z
