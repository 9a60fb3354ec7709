"""A fitted model in the user's terms, and the way to and from the design's shifted ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._design import Array, Design, per_row


def to_shifted(design: Design, slopes: Array, intercept: Array) -> Array:
    """The coefficients of the design's columns that give the same predictions."""
    shifted = intercept + np.einsum("kd,d", slopes, design.shift)
    return np.column_stack([slopes, design.constant * shifted])


@dataclass(frozen=True)
class Solution:
    slopes: Array
    intercept: Array
    n_iter: Array
    solver: str
    sketch_size: int
    history: Array  # of the relative error

    @classmethod
    def of(
        cls,
        design: Design,
        coef: Array,
        n_iter: Array,
        solver: str,
        sketch_size: int,
        history: list[float],
    ) -> Self:
        slopes = coef[:, :-1].copy()
        intercept = design.constant * coef[:, -1] - np.einsum("kd,d", slopes, design.shift)
        return cls(slopes, intercept, n_iter, solver, sketch_size, np.array(history))


def predictions(design: Design, solutions: list[Solution]) -> Array:
    """From one pass, laid out as (row, target, solution)."""
    coef = np.vstack([to_shifted(design, one.slopes, one.intercept) for one in solutions])
    z = design.forward(coef).reshape(design.n_rows, len(solutions), -1)
    return per_row(lambda part: part.swapaxes(1, 2), z)
