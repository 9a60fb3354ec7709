"""Sending data to dask inside a graph, from which it can be made again if it is lost."""

import warnings
from typing import Any


class Sealed:
    """A task that gives this value. It hides it from dask, which would search and hash it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def allow_large_graphs() -> None:
    """Dask advises scattering instead. (Filtering only for a while would not be thread-safe.)"""
    warnings.filterwarnings("ignore", "Sending large graph", UserWarning, "distributed")
