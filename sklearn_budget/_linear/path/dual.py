"""The ridge path in terms of the rows, for data with no more of them than columns."""

import numpy as np
from scipy.linalg import eigh, svd

from ..._design import Array
from ..hessian import Hessian

_SQUARING_RANGE = 1e9  # of the rows' squares over the penalty: beyond it, X is not squared
_SVD_ENTRIES = 2**27


class Dual:
    """Eigenvectors of the centred, weighted rows' products. None of them has a constant part."""

    def __init__(self, hessian: Hessian, weakest: float) -> None:
        design, self._counted = hessian.design, hessian.weights > 0
        self._design, self._root = design, np.sqrt(hessian.weights[self._counted])
        self._mean = hessian.moments[0, :-1] * design.constant / hessian.weights.sum()
        self._mirror = self._root / np.linalg.norm(self._root)
        self._mirror[0] += 1
        self._mirror /= np.linalg.norm(self._mirror)
        self.accurate = hessian.moments[1, :-1].sum() < _SQUARING_RANGE * weakest
        if self.accurate or design.n_rows * design.n_columns > _SVD_ENTRIES:
            products = design.outer()[np.ix_(self._counted, self._counted)]
            products *= np.outer(self._root, self._root)
            values, vectors = eigh(self._centred(self._centred(products).T), driver="evd")
        else:
            rows = design.dense_rows(slice(0, design.n_rows), np.sqrt(hessian.weights))
            rows = self._centred(rows[self._counted, :-1])
            vectors, singular, _ = svd(rows, full_matrices=len(rows) > rows.shape[1])
            values = np.pad(singular**2, (0, len(rows) - len(singular)))
        self._values, self._vectors = np.maximum(values, 0), vectors
        if design.constant:
            self._vectors = self._reflected(np.pad(vectors, ((1, 0), (0, 0))))

    def _reflected(self, columns: Array) -> Array:
        """Swap the first coordinate with the direction of a constant."""
        return columns - 2 * np.outer(self._mirror, self._mirror @ columns)

    def _centred(self, columns: Array) -> Array:
        return self._reflected(columns)[1:] if self._design.constant else columns

    def _duals(self, y: Array, alpha: float) -> Array:
        inside = self._vectors.T @ (y[self._counted] * self._root[:, None])
        return self._vectors @ (inside / (self._values + alpha)[:, None])

    def coef(self, y: Array, alphas: Array) -> Array:
        """As (alpha, target, column), for centred y."""
        duals = np.zeros((len(y), len(alphas) * y.shape[1]))
        duals[self._counted] = np.hstack([self._duals(y, a) for a in alphas]) * self._root[:, None]
        coef = self._design.backward(duals)
        coef[:, -1] = -coef[:, :-1] @ self._mean
        return coef.reshape(len(alphas), y.shape[1], -1)

    def residuals(self, y: Array, alphas: Array, *, generalised: bool) -> Array:
        """Of each row when it is left out, as (row, target, alpha); 0 for a row without weight."""
        diagonals = np.square(self._vectors) @ (1 / np.add.outer(self._values, alphas))
        if generalised:
            diagonals = diagonals.mean(axis=0, keepdims=True)
        out = np.zeros((*y.shape, len(alphas)))
        duals = np.stack([self._duals(y, alpha) for alpha in alphas], axis=2)
        out[self._counted] = duals / (diagonals * self._root[:, None])[:, None]
        return out
