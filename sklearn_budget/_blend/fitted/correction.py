"""A rising function that turns a model's numbers into those that the objective asks for."""

from typing import TypedDict

import numpy as np

from ..._design import Array


class Correction(TypedDict):
    """It is linear between its `knots`, has its mean slope beyond them, and stays above `least`."""

    knots: Array
    values: Array
    least: float


def corrected(predicted: Array, correction: Correction | None) -> Array:
    if correction is None:
        return predicted
    knots, values = correction["knots"], correction["values"]
    slope = np.ptp(values) / np.ptp(knots) if len(knots) > 1 else 1.0
    beyond = predicted - predicted.clip(knots[0], knots[-1])
    return np.maximum(np.interp(predicted, knots, values) + slope * beyond, correction["least"])
