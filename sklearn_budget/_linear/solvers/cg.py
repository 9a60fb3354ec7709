"""Preconditioned iterations on a linear system."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..._design import Array
from ..preconditioners.factors import Preconditioner, dots, plus


class KrylovStep(NamedTuple):
    """A solution so far, its residual, and the preconditioner's solve and estimate for that.

    `energy` is the product of the residual and the solve.
    """

    x: Array
    residual: Array
    solved: Array
    error: Array
    energy: Array


def _ratio(top: Array, bottom: Array) -> Array:
    """A column of ratios, with 0 for a row that is already solved exactly."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)[:, None]


def conjugate_gradient(
    product: Callable[[Array], Array], preconditioner: Preconditioner, x: Array, residual: Array
) -> Iterator[KrylovStep]:
    """Improve x, whose residual is given, for each row on its own. One product a step."""
    solved, error = preconditioner.assess(residual)
    direction, energy = solved, dots(residual, solved)
    while True:
        yield KrylovStep(x, residual, solved, error, energy)
        image = product(direction)
        length = _ratio(energy, dots(direction, image))
        if not length.any():
            return
        x, residual = plus(x, length, direction), plus(residual, -length, image)
        solved, error = preconditioner.assess(residual)
        energy, previous = dots(residual, solved), energy
        direction = plus(solved, _ratio(energy, previous), direction)


def heavy_ball(
    product: Callable[[Array], Array], preconditioner: Preconditioner, x: Array, residual: Array
) -> Iterator[KrylovStep]:
    """The iterative Hessian sketch: one sketch, with the step and momentum that its size implies.

    Each move is then stretched to the minimum along it, so that a poor sketch cannot diverge.
    """
    crowding, move = min(preconditioner.crowding, 0.8), np.zeros_like(x)
    while True:
        solved, error = preconditioner.assess(residual)
        yield KrylovStep(x, residual, solved, error, dots(residual, solved))
        direction = (1 - crowding) ** 2 * solved + crowding * move
        image = product(direction)
        length = _ratio(dots(residual, direction), dots(direction, image))
        if not length.any():
            return
        x, residual = x + (move := length * direction), residual - length * image
