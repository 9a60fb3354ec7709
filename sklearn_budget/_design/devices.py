"""Arrays of the array API, such as torch's and CuPy's, and the way between them and numpy."""

from typing import Any

import numpy as np

from .._common.extras import require
from .rowwise import Array

DEVICE_ENTRIES = 2**24  # in a tile: enough to keep a GPU busy between two waits for it


def on_device(X: Any) -> bool:
    return hasattr(X, "__dlpack__") and not isinstance(X, np.ndarray)


def _compat() -> Any:
    return require("array_api_compat", "gpu")


def namespace(X: Any) -> Any:
    """The functions that apply to X: numpy's, unless it is on a device."""
    return _compat().array_namespace(X) if on_device(X) else np


def like(values: Any, X: Any) -> Any:
    """A numpy array, moved to where X is."""
    if not on_device(X):
        return values
    return namespace(X).asarray(np.array(values, order="C"), device=_compat().device(X))


def cast(X: Any, dtype: Any) -> Any:
    """X in the precision that a numpy dtype names. It is not copied if it has that already."""
    if not on_device(X):
        return X.astype(dtype, copy=False)
    xp = namespace(X)
    return xp.astype(X, getattr(xp, np.dtype(dtype).name), copy=False)


def to_host(values: Any) -> Any:
    if not on_device(values):
        return values
    if str(values.dtype).endswith("bfloat16"):  # which numpy lacks
        values = cast(values, np.float32)
    return np.array(np.from_dlpack(_compat().to_device(values, "cpu")))


class Resident:
    """A matrix that stays on its device, and whose products take and give numpy arrays."""

    __array_ufunc__ = None  # so that numpy leaves `array @ resident` to us

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape = matrix, tuple(matrix.shape)

    @property
    def T(self) -> "Resident":
        return Resident(self.matrix.T)

    def __mul__(self, other: "Resident") -> "Resident":
        return Resident(self.matrix * other.matrix)

    def __matmul__(self, values: Array) -> Array:
        return to_host(self.matrix @ like(values, self.matrix))

    def __rmatmul__(self, values: Array) -> Array:
        return to_host(like(values, self.matrix) @ self.matrix)
