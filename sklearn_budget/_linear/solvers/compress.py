"""Sketch and solve: a smaller least-squares problem that stands in for the whole one."""

from dataclasses import dataclass, replace

import numpy as np

from ..._design import Array, DenseDesign, row_range, summed
from ...sketches import SparseSign
from ..hessian import Hessian
from ..solution import Solution
from .solver import Solver

_OVERSAMPLING, _LEAST_ROWS = 20, 1000  # the residuals' squares then grow by about a twentieth
_MOST_ENTRIES = 2**27


def check_sketch_size(solver: Solver, n_columns: int, *, penalised: bool) -> None:
    """These solvers are defined by their one sketch, which must determine every coefficient."""
    size = solver.sketch_size
    too_few = 1 if penalised else n_columns
    if solver.name in ("ihs", "sketch_and_solve") and size and size <= too_few:
        raise ValueError(
            f"sketch_size={size} is too small for solver={solver.name!r}: "
            f"{'it' if penalised else 'with alpha=0 it'} must be above {too_few}. "
            "Raise it, or use sketch_size='auto'."
        )


@dataclass(frozen=True)
class Compressed:
    """``S X`` and ``S y``, of X and y less their exact means, and so with no intercept."""

    hessian: Hessian
    y: Array
    x_mean: Array
    y_mean: Array
    solver: Solver  # for solving the small problem exactly

    def restored(self, solution: Solution) -> Solution:
        intercept = self.y_mean - solution.slopes @ self.x_mean
        size = len(self.y)
        return replace(solution, intercept=intercept, solver="sketch_and_solve", sketch_size=size)


def compress(hessian: Hessian, y: Array, solver: Solver) -> Compressed:
    design, weights, sums = hessian.design, hessian.weights, hessian.moments[0, :-1]
    size = max(_OVERSAMPLING * design.n_columns, _LEAST_ROWS)
    size = solver.sketch_size or min(size, max(_MOST_ENTRIES // design.n_columns, _LEAST_ROWS))
    seed, share = int(solver.rng.integers(2**63)), design.constant / weights.sum()
    apply = (solver.sketch or SparseSign())._draw(design, weights, size, seed, np.float64)
    rows, mean = design.sketch(apply, np.sqrt(weights)), sums * share
    X, y_mean = rows[:, :-1] - rows[:, -1:] * mean, weights @ y * share

    def sketched(part: Array, scale: Array, numbers: range) -> Array:
        return apply(DenseDesign(part, y_mean, 0.0), numbers.start, scale)[:, :-1]

    targets = summed(sketched, y, np.sqrt(weights), row_range(y))
    small = Hessian(DenseDesign(X, np.zeros(X.shape[1]), 0.0), np.ones(len(X)))
    exactly = replace(solver, name="auto", sketch=None, sketch_size=None)
    return Compressed(small, targets, mean + design.shift, y_mean, exactly)
