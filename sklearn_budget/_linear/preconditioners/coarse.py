"""A second level for Jacobi's preconditioner, on the indicators of categories.

A category's indicators sum to one, so raising all of them changes no prediction. Only the penalty
curves that direction, which a diagonal cannot know, and each category then stalls conjugate
gradients for several steps. The exact block sees the direction's part in the heaviest columns, as
one of its own flattest. Its part in the other columns is found here, and joins the block.
"""

import numpy as np
from scipy.linalg import eigh

from ..._design import Array, serial_blas
from ..hessian import Hessian
from .factors import Cholesky
from .wide import Diagonal

_DIRECTIONS = 24
_ROWS_A_COLUMN = 64  # Each column adds noise to a direction, and a light one adds little else.
_LOOKED_AT = 200  # of the block's flattest directions
_FLAT = 0.01  # One with less curvature than this lies wholly within the block.


class TwoLevel(Diagonal):
    """The exact block also has `_sums`: combinations of the `_middle` columns."""

    _middle, _sums = np.arange(0), np.empty((0, 0))

    def _factor(self, hessian: Hessian, head: Array, gram: Array) -> Cholesky:
        strengths, size = 1 / self._inverse_least, len(head)
        outweighs_penalty = self._spread > strengths
        outweighs_penalty[head] = False
        middle, flattest = np.flatnonzero(outweighs_penalty), _flattest(gram, strengths[head])
        most = hessian.design.n_rows // _ROWS_A_COLUMN
        middle = np.sort(middle[np.argsort(-self._spread[middle], kind="stable")[:most]])
        if not len(middle) or not len(flattest):
            return super()._factor(hessian, head, gram)
        both = np.append(head, middle)
        narrow, mean = hessian.on(hessian.design.columns(both)), self._mean[both]

        def centred_product(slopes: Array) -> Array:
            return narrow.product(np.column_stack([slopes, -np.vecdot(slopes, mean)]))[:, :-1]

        # What the other columns would do to make up for each direction.
        inverse = 1 / (self._spread[middle] + strengths[middle])
        pulls = centred_product(np.pad(flattest, ((0, 0), (0, len(middle)))))[:, size:]
        with serial_blas():
            squares, mixtures = eigh((pulls * inverse) @ pulls.T)
            kept = squares > 1e-8 * abs(squares[-1])
            sums = (mixtures[:, kept] / np.sqrt(squares[kept])).T @ pulls * inverse
            if not len(sums):
                return super()._factor(hessian, head, gram)
            across, own = np.hsplit(centred_product(np.pad(sums, ((0, 0), (size, 0)))), [size])
            gram = np.block([[gram, across.T], [across, (own + sums * strengths[middle]) @ sums.T]])
        factor = Cholesky(gram, np.pad(strengths[head], (0, len(sums))), np.float64)
        self._middle, self._sums = middle, sums
        return factor

    def _solve_slopes(self, gradient: Array) -> Array:
        if not len(self._sums):
            return super()._solve_slopes(gradient)
        out, size = gradient * self._inverse, len(self._head)
        summed = np.einsum("tm,sm->ts", gradient[:, self._middle], self._sums)
        solved = self._block.solve(np.hstack([gradient[:, self._head], summed]))
        out[:, self._head] = solved[:, :size]
        out[:, self._middle] += np.einsum("ts,sm->tm", solved[:, size:], self._sums)
        return out


def _flattest(gram: Array, strengths: Array) -> Array:
    """As rows: the directions of least curvature, of those that have some."""
    scale = (gram.diagonal() + strengths) ** -0.5
    with serial_blas():
        wanted = 0, min(_LOOKED_AT, len(gram)) - 1
        values, vectors = eigh(gram * scale * scale[:, None], subset_by_index=wanted)
    return vectors.T[values > _FLAT][:_DIRECTIONS] * scale
