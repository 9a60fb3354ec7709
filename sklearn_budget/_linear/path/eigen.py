"""One decomposition of the columns' Gram matrix, or of a sketch of it, for a range of penalties."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ..._design import Array, gram_of
from ..hessian import AnyHessian
from ..penalty import QuadraticPenalty
from ..preconditioners.factors import Cholesky, Inverse, Preconditioner, Spectral
from ..preconditioners.schedule import Schedule, Verdict

# An eigenvalue's rounding error counts in proportion to the penalty over the weakest curvature.
_RANGE = 1e9


@dataclass(frozen=True)
class _Diagonalised(Inverse):
    directions: Array
    shrinkage: Array
    condition: float

    def solve(self, gradient: Array) -> Array:
        return gradient @ self.directions.T * self.shrinkage @ self.directions


class GeneralisedEigen:
    """Directions that are orthonormal under one penalty and orthogonal under every other.

    They come from the factor at the weakest penalty. Unlike the Gram matrix's own eigenvectors,
    that loses no digits to columns in different units.
    """

    def __init__(self, factor: Preconditioner, half: Array, weakest: float) -> None:
        lengths, vectors = eigh(gram_of(half[:, :-1].T), driver="evd", check_finite=False)
        self.directions, self._lengths = vectors.T @ half, np.maximum(lengths, 0)
        self.weakest, self._condition = weakest, factor.inverse.condition
        self._trust = factor.margin, factor.exact, factor.crowding
        self.strongest = self.weakest + _RANGE / max(lengths[-1], 1e-290)

    def shrinkage(self, alphas: Array) -> Array:
        """The inverse Hessian along each direction, with a row for each penalty."""
        return 1 / (1 + np.outer(alphas - self.weakest, self._lengths))

    def freedom(self, alphas: Array) -> Array:
        """The trace of the hat matrix."""
        return self.shrinkage(alphas) @ np.maximum(1 - self.weakest * self._lengths, 0)

    def at(self, alphas: Array) -> Preconditioner:
        """The preconditioner whose rows have these penalties."""
        inverse = _Diagonalised(self.directions, self.shrinkage(alphas), self._condition)
        return Preconditioner(inverse, *self._trust)


class EigenSchedule:
    """A schedule whose approximations are decomposed once, however many penalties use them."""

    def __init__(self, schedule: Schedule, hessian: AnyHessian, moments: Array) -> None:
        self.schedule, self._hessian, self._moments = schedule, hessian, moments
        self._latest: GeneralisedEigen | None = None
        self.alphas = np.empty(0)  # of the rows that `build` is to serve

    def covering(self, alpha: float) -> GeneralisedEigen | None:
        """None if the current approximation has no square factor."""
        if not (self._latest and self._latest.weakest <= alpha <= self._latest.strongest):
            factor = self.schedule.build(self._hessian, self.penalty(alpha))
            self._latest = None
            if isinstance(factor.inverse, Cholesky | Spectral):
                self._latest = GeneralisedEigen(factor, factor.inverse.half, alpha)
        return self._latest

    def penalty(self, alpha: float) -> QuadraticPenalty:
        return QuadraticPenalty.build(alpha, self._moments, least_norm=True)

    def bands(self, alphas: Array) -> Iterator[tuple[Array, GeneralisedEigen | None]]:
        """Places in `alphas`, weakest first, each lot with the decomposition that serves it."""
        order = np.argsort(alphas, kind="stable")
        while len(order):
            eigen = self.covering(alphas[order[0]])
            count = np.count_nonzero(alphas[order] <= eigen.strongest) if eigen else 1
            yield order[:count], eigen
            order = order[count:]

    @property
    def patience(self) -> float:
        return self.schedule.patience

    def review(self, errors: Sequence[Array], grace: float, *, stuck: bool) -> Verdict:
        if (verdict := self.schedule.review(errors, grace, stuck=stuck)) is Verdict.REPLACED:
            self._latest = None
        return verdict

    def build(self, hessian: AnyHessian, penalty: QuadraticPenalty) -> Preconditioner:
        eigen = self.covering(self.alphas.min())
        assert eigen is not None
        return eigen.at(self.alphas)
