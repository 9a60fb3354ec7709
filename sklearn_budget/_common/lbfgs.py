"""The recursion of L-BFGS."""

from collections.abc import Callable, Sequence

import numpy as np

from .._design import Array


def _dot(left: Array, right: Array) -> float:
    return np.einsum("i,i", left.ravel(), right.ravel())  # BLAS would wake its threads.


def lbfgs_solve(
    seed: Callable[[Array], Array], pairs: Sequence[tuple[Array, Array]], gradient: Array
) -> Array:
    """The seed's solve for a gradient, corrected by past steps and their changes of gradient."""
    # A pair without positive curvature, which rounding can give, would spoil the direction.
    usable = [(*pair, curvature) for pair in pairs if (curvature := _dot(*pair)) > 0]
    amounts = []
    for step, change, curvature in reversed(usable):
        amounts.append(_dot(step, gradient) / curvature)
        gradient = gradient - amounts[-1] * change
    solved = seed(gradient)
    for step, change, curvature in usable:
        solved = solved + (amounts.pop() - _dot(change, solved) / curvature) * step
    return solved
