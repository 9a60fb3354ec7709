"""Sketch and solve: a smaller least-squares problem that stands in for the whole one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._design import Array, DenseDesign
from ..sketches import SparseSign
from .curvature import Curvature
from .plan import Request
from .solution import Solution

_OVERSAMPLING, _LEAST_ROWS = 20, 1000  # the residuals' squares then grow by about a twentieth
_MOST_ENTRIES = 2**27


def check_sketch_size(request: Request, n_columns: int, *, penalised: bool) -> None:
    """These solvers are defined by their one sketch, which must determine every coefficient."""
    size = request.sketch_size
    too_few = 1 if penalised else n_columns
    if request.solver in ("ihs", "sketch_and_solve") and size and size <= too_few:
        raise ValueError(
            f"sketch_size={size} is too small for solver={request.solver!r}: "
            f"{'it' if penalised else 'with alpha=0 it'} must be above {too_few}. "
            "Raise it, or use sketch_size='auto'."
        )


@dataclass(frozen=True)
class Compressed:
    """``S X`` and ``S y``, of X and y less their exact means, and so with no intercept."""

    curvature: Curvature
    y: Array
    x_mean: Array
    y_mean: Array
    settings: dict[str, Any]  # for solving the small problem exactly

    def restored(self, solution: Solution) -> Solution:
        intercept = self.y_mean - solution.slopes @ self.x_mean
        size = len(self.y)
        return replace(solution, intercept=intercept, solver="sketch_and_solve", sketch_size=size)


def compress(curvature: Curvature, y: Array, settings: dict[str, Any]) -> Compressed:
    request, rng = settings["request"], settings["rng"]
    design, weights, sums = curvature.design, curvature.weights, curvature.moments[0, :-1]
    size = max(_OVERSAMPLING * design.n_columns, _LEAST_ROWS)
    size = request.sketch_size or min(size, max(_MOST_ENTRIES // design.n_columns, _LEAST_ROWS))
    seed, share = int(rng.integers(2**63)), design.constant / weights.sum()
    apply = (request.sketch or SparseSign())._draw(design, weights, size, seed, np.float64)
    rows, mean = design.sketch(apply, np.sqrt(weights)), sums * share
    X, y_mean = rows[:, :-1] - rows[:, -1:] * mean, weights @ y * share
    targets = DenseDesign(y, y_mean, 0.0).sketch(apply, np.sqrt(weights))[:, :-1]
    small = Curvature(DenseDesign(X, np.zeros(X.shape[1]), 0.0), np.ones(len(X)))
    exactly = settings | {"request": Request("auto", None, None, request.tol)}
    return Compressed(small, targets, mean + design.shift, y_mean, exactly)
