"""Finding hashes among those that a fit has stored."""

import numpy as np

from .._design import Array

_FEW_KEYS = 2000  # for which a binary search is quicker than building or probing a table


class KeyIndex:
    """`keys` are sorted, and spread evenly over the values of their unsigned type."""

    def __init__(self, keys: Array) -> None:
        self._n_keys, width = len(keys), 8 * keys.itemsize
        self._keys = np.append(keys, keys.dtype.type(2**width - 1))
        self._shift = width - self._n_keys.bit_length() - 2
        self._firsts: Array | None = None

    def places(self, wanted: Array) -> Array:
        """Of each among the keys, or the place after the last."""
        keys, flat = self._keys, wanted.ravel()
        if len(flat) <= _FEW_KEYS:
            found = keys.searchsorted(flat)
        else:
            # The leading bits give the first key that could match, and most often it settles it.
            found = self._first_of_each_bucket().take((flat >> self._shift).astype(np.intp))
            early = np.flatnonzero(keys.take(found) < flat)
            while len(early):
                found[early] += 1
                early = early[keys.take(found[early]) < flat[early]]
        return np.where(keys.take(found) == flat, found, self._n_keys).reshape(wanted.shape)

    def _first_of_each_bucket(self) -> Array:
        if self._firsts is None:
            sizes = np.bincount((self._keys >> self._shift).astype(np.intp))
            self._firsts = (np.cumsum(sizes) - sizes).astype(np.int32)
        return self._firsts
