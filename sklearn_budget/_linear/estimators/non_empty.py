"""Leaving out the empty columns of very wide sparse X, such as hashing gives.

Their coefficients are 0, and a solver's time would go on vectors that are mostly those zeros. The
others are numbered as they first appear. Common ones then share the cache, and a pass meets the
rarest in order.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..._design import Array, map_ranges, spans, without_duplicates
from ..solution import Solution

_WIDE, _CACHED = 2**16, 2**19  # columns
_ENTRIES_AT_ONCE = 2**16


def _by_first_entry(X: sparse.csr_array) -> Array:
    """The columns that are not empty, in the order in which they first appear."""
    first = np.full(X.shape[1], X.nnz, X.indptr.dtype)
    for entries in reversed([*spans(0, X.nnz, _ENTRIES_AT_ONCE)]):
        # Where a place is assigned twice, the last value stays.
        places = np.arange(entries.stop - 1, entries.start - 1, -1, dtype=first.dtype)
        first[X.indices[entries][::-1].astype(np.intp)] = places
    return X.indices[np.sort(first[first < X.nnz])]


class NonEmptyColumns:
    """`X` shares the given values, and has indices of its own."""

    def __init__(self, X: Any, *, every_column: bool) -> None:
        self.X, self._used, self._n_given = X, np.arange(0), X.shape[1]
        if every_column or not sparse.issparse(X) or X.shape[1] < _WIDE:
            return
        self.X = X = without_duplicates(X)
        used = _by_first_entry(X)
        if 0 < len(used) < X.shape[1] / 2 or len(used) > _CACHED:
            numbers, indices = np.zeros(X.shape[1], X.indices.dtype), np.empty_like(X.indices)
            numbers[used] = np.arange(len(used))

            def renumber(start: int, stop: int) -> None:
                for entries in spans(start, stop, _ENTRIES_AT_ONCE):
                    numbers.take(X.indices[entries], out=indices[entries], mode="clip")

            map_ranges(renumber, len(indices), at_most=len(indices) // _ENTRIES_AT_ONCE)
            self.X = sparse.csr_array((X.data, indices, X.indptr), shape=(X.shape[0], len(used)))
            # It has no duplicates. Nothing here needs its indices sorted, which would reorder the
            # values that it shares.
            self.X.has_canonical_format, self._used = True, used

    def narrowed(self, slopes: Array) -> Array:
        return slopes[:, self._used] if len(self._used) else slopes

    def widened(self, solution: Solution) -> Solution:
        if not len(self._used):
            return solution
        slopes = np.zeros((len(solution.slopes), self._n_given))
        slopes[:, self._used] = solution.slopes
        return replace(solution, slopes=slopes)
