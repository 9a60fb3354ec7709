"""One decomposition of the columns' Gram matrix, or of a sketch of it, for a range of penalties."""

from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np
from scipy.linalg import eigh

from ..._design import Array, gram_of
from ..curvature import AnyCurvature, Penalty
from ..factors import Cholesky, Preconditioner, Spectral
from ..ladder import Ladder

# An eigenvalue's rounding error counts in proportion to the penalty over the weakest curvature.
_RANGE = 1e9


class Pencil(Preconditioner):
    """Directions that are orthonormal under one penalty and orthogonal under every other.

    They come from the factor at the weakest penalty. Unlike the Gram matrix's own eigenvectors,
    that loses no digits to columns in different units.
    """

    def __init__(self, factor: Cholesky | Spectral, penalty: Penalty) -> None:
        half = factor.half
        lengths, vectors = eigh(gram_of(half[:, :-1].T), driver="evd", check_finite=False)
        self.directions, self._lengths = vectors.T @ half, np.maximum(lengths, 0)
        self.weakest, self.margin, self.exact = penalty.strength, factor.margin, factor.exact
        self.condition, self.crowding = factor.condition, factor.crowding
        self.strongest = self.weakest + _RANGE / max(lengths[-1], 1e-290)
        self._shrinkage = np.ones(1)

    def shrinkage(self, alphas: Array) -> Array:
        """The inverse Hessian along each direction, with a row for each penalty."""
        return 1 / (1 + np.outer(alphas - self.weakest, self._lengths))

    def freedom(self, alphas: Array) -> Array:
        """The trace of the hat matrix."""
        return self.shrinkage(alphas) @ np.maximum(1 - self.weakest * self._lengths, 0)

    def at(self, alphas: Array) -> Self:
        """The preconditioner whose rows have these penalties."""
        other = copy(self)
        other._shrinkage = self.shrinkage(alphas)
        return other

    def solve(self, gradient: Array) -> Array:
        return gradient @ self.directions.T * self._shrinkage @ self.directions


class Pencils:
    """A ladder whose rungs are decomposed once, however many penalties use them."""

    def __init__(self, ladder: Ladder, curvature: AnyCurvature, moments: Array) -> None:
        self.ladder, self._curvature, self._moments = ladder, curvature, moments
        self._latest: Pencil | None = None
        self.alphas = np.empty(0)  # of the rows that `build` is to serve

    def covering(self, alpha: float) -> Pencil | None:
        """None if this rung has no square factor."""
        if not (self._latest and self._latest.weakest <= alpha <= self._latest.strongest):
            factor = self.ladder.build(self._curvature, penalty := self.penalty(alpha))
            self._latest = None
            if isinstance(factor, Cholesky | Spectral):
                self._latest = Pencil(factor, penalty)
        return self._latest

    def penalty(self, alpha: float) -> Penalty:
        return Penalty.build(alpha, self._moments, least_norm=True)

    def bands(self, alphas: Array) -> Iterator[tuple[Array, Pencil | None]]:
        """Places in `alphas`, weakest first, each lot with the pencil that serves it."""
        order = np.argsort(alphas, kind="stable")
        while len(order):
            pencil = self.covering(alphas[order[0]])
            count = np.count_nonzero(alphas[order] <= pencil.strongest) if pencil else 1
            yield order[:count], pencil
            order = order[count:]

    @property
    def patience(self) -> float:
        return self.ladder.patience

    def climb(self) -> bool:
        self._latest = None
        return self.ladder.climb()

    def build(self, curvature: AnyCurvature, penalty: Penalty) -> Preconditioner:
        pencil = self.covering(self.alphas.min())
        assert pencil is not None
        return pencil.at(self.alphas)
