"""Many piecewise linear functions at once. For a few rows, a loop over them is mostly overhead."""

from collections.abc import Sequence

import numpy as np

from .._design import Array

FEW_ROWS = 8


class Polylines:
    """Function j has `values[j]` at `knots[j]`, which are sorted, and is flat beyond them."""

    def __init__(self, knots: Sequence[Array], values: Sequence[Array]) -> None:
        sizes, self._numbers = np.array([len(own) for own in knots]), np.arange(len(knots))
        self._knots, self._values = np.concatenate(knots), np.concatenate(values)
        # Complex numbers sort by their real parts first, so one search serves every function.
        self._keys = np.repeat(self._numbers, sizes) + 1j * self._knots
        lasts = np.cumsum(sizes) - 1
        self._low, self._high = self._knots[lasts - sizes + 1], self._knots[lasts]
        self._rises = np.diff(self._values, axis=0, append=self._values[-1:])
        self._runs = np.diff(self._knots, append=np.inf)
        self._runs[lasts] = np.inf

    def __call__(self, x: Array) -> Array:
        """`x` has a column for each function. The values' own last axis, if any, comes last."""
        x = np.minimum(np.maximum(x, self._low), self._high)
        at = self._keys.searchsorted(self._numbers + 1j * x, "right") - 1
        along = (x - self._knots[at]) / self._runs[at]
        return (
            self._values[at]
            + (along if self._values.ndim == 1 else along[..., None]) * self._rises[at]
        )
