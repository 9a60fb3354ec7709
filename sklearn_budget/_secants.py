"""The recursion of L-BFGS."""

from collections.abc import Callable, Sequence

import numpy as np

from ._design import Array


def _dot(left: Array, right: Array) -> float:
    return np.einsum("i,i", left.ravel(), right.ravel())  # BLAS would wake its threads.


def corrected(
    seed: Callable[[Array], Array], pairs: Sequence[tuple[Array, Array]], gradient: Array
) -> Array:
    """The seed's solve for a gradient, corrected by past steps and their changes of gradient."""
    amounts = []
    for step, change in reversed(pairs):
        amounts.append(_dot(step, gradient) / _dot(step, change))
        gradient = gradient - amounts[-1] * change
    solved = seed(gradient)
    for step, change in pairs:
        solved = solved + (amounts.pop() - _dot(change, solved) / _dot(step, change)) * step
    return solved
