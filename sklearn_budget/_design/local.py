"""The choice of a design for X that this process can read."""

from typing import Any

from scipy.sparse import issparse

from .dense import DenseDesign
from .rowwise import Array
from .sparse import SparseDesign
from .tiled import TiledDesign


def local_design(X: Any, shift: Array, constant: float, *, compiled: bool) -> TiledDesign:
    """With `compiled`, it has compiled passes if there are any for X's type and layout."""
    # A block that dask has sent is seldom aligned, which no processor that numba supports minds.
    if compiled and X.dtype in ("f4", "f8") and (issparse(X) or X.flags.forc):
        from .compiled import CompiledDenseDesign, CompiledSparseDesign

        return (CompiledSparseDesign if issparse(X) else CompiledDenseDesign)(X, shift, constant)
    return (SparseDesign if issparse(X) else DenseDesign)(X, shift, constant)
