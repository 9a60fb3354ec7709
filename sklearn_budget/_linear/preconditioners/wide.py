"""Preconditioners for problems with too many coefficients for a square factor."""

from abc import abstractmethod
from contextlib import suppress

import numpy as np
from scipy.linalg import LinAlgError

from ..._design import Array, DenseDesign
from ..hessian import Hessian
from ..penalty import QuadraticPenalty
from .factors import Cholesky, Inverse, plus, thin_svd

# Without a penalty to bound it, we assume that no direction has less than this share of the
# curvature of the columns that it is made of.
_LEAST_CURVATURE = 1e-8
# Woodbury's formula subtracts nearly equal terms: it loses as many digits as this ratio has.
_WOODBURY_RANGE = 1e10
# An inverse for a penalty up to this many times the true one still makes a good preconditioner.
_MOST_STIFFENING = 1e6
_KEPT_ROWS = 8192  # whose products are kept for the next step: 0.5 GB
# Columns are all alike unless the heaviest has this many times the weight of a block's lightest.
_STANDS_OUT = 4  # from `benchmarks.shapes`


class _Centred(Inverse):
    """Eliminates the intercept exactly, which leaves the slopes of centred columns."""

    def __init__(self, moments: Array) -> None:
        total, squares = moments[0, -1], moments[1]
        self._inverse_total = 1 / total if total else 0.0
        self._mean = moments[0, :-1] * self._inverse_total
        # The floor is the rounding error of the subtraction.
        self._spread = np.maximum(squares[:-1] - total * self._mean**2, 1e-14 * squares[:-1])

    @abstractmethod
    def _solve_slopes(self, gradient: Array) -> Array: ...

    def _centre(self, gradient: Array) -> Array:
        return plus(gradient[:, :-1], -gradient[:, -1:], self._mean)

    def solve(self, gradient: Array) -> Array:
        return self._with_intercept(self._solve_slopes(self._centre(gradient)), gradient)

    def _with_intercept(self, slopes: Array, gradient: Array) -> Array:
        out = np.empty(gradient.shape)
        out[:, :-1] = slopes
        out[:, -1] = gradient[:, -1] * self._inverse_total - np.einsum("tp,p", slopes, self._mean)
        return out


class Uncorrelated(_Centred):
    """A sketched Hessian without its correlations. It may steer, but cannot judge the error."""

    def __init__(self, gram: Array, penalty: QuadraticPenalty) -> None:
        super().__init__(np.array([gram[-1], gram.diagonal()], dtype=np.float64))
        self._diagonal = self._spread + penalty.diagonal[:-1]

    def _solve_slopes(self, gradient: Array) -> Array:
        return gradient / self._diagonal

    def explains(self, factor: Inverse, crowding: float, rng: np.random.Generator) -> bool:
        """Whether the sketch's factor differs from this by little more than its own noise."""
        probes, scale = rng.standard_normal((4, len(self._diagonal))), np.sqrt(self._diagonal)
        solved = factor.solve(np.pad(probes * scale, ((0, 0), (0, 1))))[:, :-1] * scale
        noise = 1 - 2 / (1 - crowding) + 1 / (1 - crowding) ** 3  # by Marchenko and Pastur's law
        return bool(np.mean((solved - probes) ** 2) < 1.5 * noise)


class Diagonal(_Centred):
    """Jacobi's preconditioner, with an exact block for the `head` heaviest columns.

    Collinearity hurts most among columns that outweigh the penalty, such as the common levels of
    nested categories, and in sparse data those are few.
    """

    def __init__(self, hessian: Hessian, penalty: QuadraticPenalty, head: int) -> None:
        super().__init__(hessian.moments)
        diagonal = np.maximum(self._spread + penalty.diagonal[:-1], np.finfo(float).tiny ** 0.5)
        self._inverse_least = 1 / np.maximum(penalty.diagonal[:-1], _LEAST_CURVATURE * diagonal)
        order = np.argpartition(-self._spread, min(head, len(diagonal) - 1))
        # A block for the heaviest columns is of no use if those left out are about as heavy.
        even = head < len(order) and diagonal.max() < _STANDS_OUT * diagonal[order[head]]
        # Steps stay in the row space only if none is scaled. That gives the shortest solution, and
        # where the rows are few it spares the solver all the directions that they do not span.
        wide = hessian.design.n_rows < np.count_nonzero(self._spread) / 2
        unscaled = penalty.least_norm or (even and wide and head > 0)
        self._inverse = 1 / ((self._spread.max() or 1.0) if unscaled else diagonal)
        self._head = np.arange(0)
        if head and not penalty.least_norm and not even:
            self._add_block(hessian, order[:head])

    def _add_block(self, hessian: Hessian, heaviest: Array) -> None:
        heaviest = heaviest[np.argsort(-self._spread[heaviest], kind="stable")]
        columns, gram = hessian.design.cheap_gram(hessian.weights, heaviest)
        if len(columns):
            gram = gram - np.outer(hessian.moments[0, columns], self._mean[columns])
            with suppress(LinAlgError):
                self._block, self._head = self._factor(hessian, columns, gram), columns

    def _factor(self, hessian: Hessian, head: Array, gram: Array) -> Cholesky:
        return Cholesky(gram, 1 / self._inverse_least[head], np.float64)

    def _solve_slopes(self, gradient: Array) -> Array:
        out = gradient * self._inverse
        if len(self._head):
            out[:, self._head] = self._block.solve(gradient[:, self._head])
        return out

    def _bound(self, centred: Array, gradient: Array) -> Array:
        # A diagonal says nothing of the flattest direction, but the penalty bounds it.
        slopes = np.einsum("tp,tp,p->t", centred, centred, self._inverse_least)
        return np.sqrt(slopes + gradient[:, -1] ** 2 * self._inverse_total)

    def error(self, gradient: Array, solved: Array) -> Array:
        return self._bound(self._centre(gradient), gradient)

    def assess(self, gradient: Array) -> tuple[Array, Array]:
        centred = self._centre(gradient)
        solved = self._with_intercept(self._solve_slopes(centred), gradient)
        return solved, self._bound(centred, gradient)


class Woodbury(_Centred):
    """The exact inverse, from a factor as large as the number of rows.

    Raises LinAlgError where the penalty is too weak beside the data for that to be accurate. With
    `stiffen`, it first settles for the inverse at a stronger penalty. That is wrong by one factor
    everywhere outside the span of the rows, which costs conjugate gradients few steps.
    """

    def __init__(
        self, hessian: Hessian, penalty: QuadraticPenalty, *, stiffen: bool = False
    ) -> None:
        super().__init__(hessian.moments)
        weakest = self._spread.sum() / _WOODBURY_RANGE
        if not weakest < penalty.strength * (_MOST_STIFFENING if stiffen else 1):
            raise LinAlgError("The penalty is too weak for Woodbury's formula.")
        self._design, self._strength = hessian.design, max(penalty.strength, weakest)
        self.stiffening = self._strength / penalty.strength
        self._root = np.sqrt(hessian.weights)
        self._ones = self._root * self._inverse_total**0.5
        small = self._design.n_rows <= _KEPT_ROWS
        kernel = (self._design.kept_outer if small else self._design.outer()) * self._root
        kernel *= self._root[:, None]
        kernel = self._centre_rows(self._centre_rows(kernel).T)
        self._factor = Cholesky(kernel, np.full(len(kernel), self._strength), np.float64)

    def _centre_rows(self, values: Array) -> Array:
        return values - np.outer(values @ self._ones, self._ones)

    def _solve_slopes(self, gradient: Array) -> Array:
        image = self._design.forward(np.pad(gradient, ((0, 0), (0, 1)))).T * self._root
        dual = self._centre_rows(self._factor.solve(self._centre_rows(image))) * self._root
        return (gradient - self._design.backward(dual.T)[:, :-1]) / self._strength


class FewRows(_Centred):
    """The inverse for a sketch that has fewer rows than columns, solved in its rows."""

    def __init__(self, root: Array, hessian: Hessian, penalty: QuadraticPenalty) -> None:
        super().__init__(hessian.moments)
        centred = DenseDesign(self._centre(root), np.zeros(root.shape[1] - 1), 0.0)
        self._inverse = Woodbury(Hessian(centred, np.ones(len(root))), penalty)

    def _solve_slopes(self, gradient: Array) -> Array:
        return self._inverse._solve_slopes(gradient)


class RowSpace(_Centred):
    """The exact pseudo-inverse, from an SVD of the centred rows, which it holds densely."""

    def __init__(self, hessian: Hessian, penalty: QuadraticPenalty) -> None:
        super().__init__(hessian.moments)
        design = hessian.design
        rows = design.dense_rows(slice(0, design.n_rows), np.sqrt(hessian.weights))
        values, vectors, rank = thin_svd(self._centre(rows))
        self._basis = vectors[:rank]
        self._strength = 0 if penalty.least_norm else penalty.strength
        self._eigenvalues = values[:rank] ** 2 + penalty.strength
        self.condition = values[0] / values[rank - 1] if rank else 1.0

    def _solve_slopes(self, gradient: Array) -> Array:
        inside = gradient @ self._basis.T
        solved = inside / self._eigenvalues @ self._basis
        if self._strength:
            outside = gradient - inside @ self._basis
            # Projecting twice removes what rounding left inside, before a weak penalty divides it.
            solved += (outside - outside @ self._basis.T @ self._basis) / self._strength
        return solved
