"""Leaving out the empty columns of very wide sparse X, such as hashing gives.

Their coefficients are 0, and a solver's time would go on vectors that are mostly those zeros.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..._design import Array
from ..solution import Solution

_WIDE = 2**16


class NonEmptyColumns:
    """`X` shares the given values, and has indices of its own."""

    def __init__(self, X: Any, *, every_column: bool) -> None:
        self.X, self._used = X, np.empty(0, dtype=bool)
        if every_column or not sparse.issparse(X) or X.shape[1] < _WIDE:
            return
        used = np.zeros(X.shape[1], dtype=bool)
        used[X.indices] = True
        if 0 < (count := np.count_nonzero(used)) < len(used) / 2:
            indices = (np.cumsum(used, dtype=X.indices.dtype) - 1)[X.indices]
            self.X = sparse.csr_array((X.data, indices, X.indptr), shape=(X.shape[0], count))
            self._used = used

    def narrowed(self, slopes: Array) -> Array:
        return slopes[:, self._used] if len(self._used) else slopes

    def widened(self, solution: Solution) -> Solution:
        if not len(self._used):
            return solution
        slopes = np.zeros((len(solution.slopes), len(self._used)))
        slopes[:, self._used] = solution.slopes
        return replace(solution, slopes=slopes)
