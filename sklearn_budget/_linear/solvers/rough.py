"""Rough products with a Hessian, for rounds of an iteration that exact residuals correct."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._design import Array
from ..hessian import Hessian
from ..penalty import QuadraticPenalty
from ..preconditioners.factors import Preconditioner, largest_eigenvalue

_USUAL_NOISE = 7e-5  # of rounding a row of normal numbers to bytes
#: If a round leaves more than this share of the error, exact products are faster.
MOST_LEFT = 0.2


@dataclass(frozen=True)
class RoughProducts:
    """A system solved with these is left with about the share `drift` of its error.

    That share can reach `worst` in a direction that one coarsely rounded row spans alone.
    """

    product: Callable[[Array], Array]
    drift: float
    worst: float

    @classmethod
    def of(
        cls, hessian: Hessian, penalty: QuadraticPenalty, preconditioner: Preconditioner
    ) -> Self | None:
        """None if rounding would swamp the flattest direction, which the preconditioner knows."""
        design, squares = hessian.design, hessian.moments[1]
        root = np.sqrt(squares)
        inverse = largest_eigenvalue(
            lambda v: preconditioner.solve(root * v[None])[0] * root, len(root)
        )

        def drift(noise: float, of_row: float = 0.0) -> float:
            """The noise's own curvature, and its chance correlation with the columns."""
            crowding = design.n_columns / design.n_rows
            return noise * inverse + 2 * (max(noise, of_row) * inverse * crowding) ** 0.5

        if preconditioner.inverse.flat is not None or not drift(_USUAL_NOISE) < MOST_LEFT:
            return None
        rows = design.rounded(np.sqrt(squares / hessian.weights.sum()), hessian.weights)
        if not drift(rows.noise) < MOST_LEFT:
            return None
        shares = drift(rows.noise), drift(rows.noise, rows.worst_noise)
        return cls(lambda v: rows.product(v) + penalty.diagonal * v, *shares)
