"""The compiled pass of a multinomial model that has more classes than X has columns.

Its loops run along the classes, which the other kernels take one at a time.
"""

import math
from typing import Any

import numpy as np

from .kernels import scalar_kernel, vector_kernel
from .rowwise import Array, Fused

_SOFTMAX = int(Fused.SOFTMAX)
_TILE_ROWS = 64
_LOG_2 = 0.693147180369123816490, 1.90821492927058770002e-10  # its first 32 bits, and the rest
_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_UNDERFLOW = -708.0


@scalar_kernel
def _exponentiate(z: Array, top: float, powers: Array) -> None:
    """``exp(z − top)`` in place, to the last digit or two. Unlike libm's, this loop vectorises."""
    bits = powers.view(np.int64)
    for c in range(len(z)):
        x = z[c] - top
        twos = np.rint((x if x > _UNDERFLOW else _UNDERFLOW) / math.log(2))
        rest = x - twos * _LOG_2[0] - twos * _LOG_2[1]
        total = 0.0
        for term in _SERIES:
            total = total * rest + term
        z[c], bits[c] = 0.0 if x < _UNDERFLOW else total, np.int64(np.int32(twos) + 1023) << 52
    for c in range(len(z)):
        z[c] *= powers[c]


@vector_kernel
def _softmax(z: Array, label: int, weight: float, probabilities: Array) -> float:
    """Turn one row's predictors into weighted slopes, and return its weighted loss."""
    top = z[0]
    for c in range(len(z)):
        top = z[c] if z[c] > top else top
    deficit = top - z[label]
    _exponentiate(z, top, probabilities)
    odds, z[label], others = z[label], 0.0, 0.0
    for c in range(len(z)):
        others += z[c]
    share = 1 / (others + odds)
    for c in range(len(z)):
        probabilities[c] = z[c] * share
        z[c] *= weight * share
    z[label], probabilities[label] = -weight * others * share, odds * share
    return weight * (deficit - math.log(share) if deficit > 0 else math.log1p(others))


@vector_kernel
def _quadratic(z: Array, probabilities: Array, weight: float) -> float:
    """The same for the product with the Hessian."""
    mean = total = 0.0
    for c in range(len(z)):
        mean += probabilities[c] * z[c]
    for c in range(len(z)):
        deviation = z[c] - mean
        z[c] = weight * probabilities[c] * deviation
        total += z[c] * deviation
    return total / 2


@vector_kernel
def classes_sweep(
    X: Array, shift: Array, coef: Array, loss: Any, start: int, stop: int, out: Array
) -> float:
    """`coef` and `out` have a column for each class, and the intercepts as their last row."""
    code, _, data, weights, offset, curvature = loss
    d, k = len(shift), coef.shape[1]
    tile, z, part = np.ones((_TILE_ROWS, d + 1)), np.empty((_TILE_ROWS, k)), np.empty(out.shape)
    rows, total, i = np.empty(_TILE_ROWS, np.intp), 0.0, start
    while i < stop:
        count = 0
        while count < _TILE_ROWS and i < stop:
            if weights[i] != 0:
                for j in range(d):
                    tile[count, j] = X[i, j] - shift[j]
                rows[count] = i
                count += 1
            elif curvature.size:
                curvature[i] = 1 / k
            i += 1
        np.dot(tile, coef, z)
        for r in range(count):
            row = rows[r]
            for c in range(k if offset.size else 0):
                z[r, c] += offset[row, c]
            if code == _SOFTMAX:
                total += _softmax(z[r], int(data[row, 0]), weights[row], curvature[row])
            else:
                total += _quadratic(z[r], data[row], weights[row])
        z[count:] = 0
        np.dot(tile.T, z, part)
        for j in range(d + 1):
            for c in range(k):
                out[j, c] += part[j, c]
    return total
