"""Preconditioners for a multinomial model that solve for each class apart."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import LinAlgError

from ..._design import Array, serial_blas
from .factors import Inverse, Preconditioner
from .wide import Diagonal

# Two classes that are confused only with each other can move together at little cost, which their
# separate blocks do not show.
_CLASS_MARGIN = 10.0
_MOST_INFLATION = 1e9  # of a scaled inverse's diagonal, beyond which its digits are in doubt


class StackedBlocks(Inverse):
    """Every class's exact block, inverted and applied in one batch: for few columns.

    `basis` has a column for each class, in the coordinates of the flat coefficients. Raises
    LinAlgError if a block is nearly singular.
    """

    def __init__(self, grams: Array, diagonal: Array, basis: Array) -> None:
        blocks, self._basis = grams + np.diag(diagonal), basis
        with np.errstate(all="ignore"), serial_blas():
            scales = np.einsum("kii->ki", blocks) ** -0.5
            outer = scales[:, :, None] * scales[:, None, :]
            scaled = np.linalg.inv(blocks * outer)
            inflation = np.einsum("kii->ki", scaled)
            if not np.all((inflation > 0) & (inflation < _MOST_INFLATION)):
                raise LinAlgError("A class's block is too ill-conditioned.")
        self._inverses = scaled * outer

    def solve(self, gradient: Array) -> Array:
        by_class = self._basis.T @ gradient.reshape(len(self._basis), -1)
        return (self._basis @ (self._inverses @ by_class[:, :, None])[:, :, 0]).reshape(1, -1)

    def error(self, gradient: Array, solved: Array) -> Array:
        return _CLASS_MARGIN * super().error(gradient, solved)


class ByClass(Inverse):
    """A sum of inverses, each for one class of a multinomial model or one mixture of them.

    `basis` has a column for each, in the coordinates of the flat coefficients.
    """

    def __init__(self, blocks: Sequence[Preconditioner], basis: Array) -> None:
        self._blocks, self._basis = blocks, basis

    def _by_class(self, vector: Array) -> Array:
        return np.einsum("ak,ap->kp", self._basis, vector.reshape(len(self._basis), -1))[:, None]

    def solve(self, gradient: Array) -> Array:
        parts = zip(self._blocks, self._by_class(gradient), strict=True)
        solved = np.vstack([block.solve(part) for block, part in parts])
        return np.einsum("ak,kp->ap", self._basis, solved).reshape(1, -1)

    def error(self, gradient: Array, solved: Array) -> Array:
        if not isinstance(self._blocks[0].inverse, Diagonal):
            return _CLASS_MARGIN * super().error(gradient, solved)
        parts = zip(self._blocks, self._by_class(gradient), self._by_class(solved), strict=True)
        return np.linalg.norm([block.error(part, step) for block, part, step in parts], axis=0)
