"""A copy of dense X in one byte an entry, whose products are several times faster than X's own.

Importing this module imports numba.
"""

from functools import reduce
from operator import iadd

import numpy as np

from .kernels import vector_kernel
from .rowwise import Array
from .threads import map_ranges

_LARGEST = np.float32(127)
_TINY = np.float32(1e-30)
_SUMMED_ROWS = 256  # in single precision, before their sum joins the total
_TRANSPOSED_ROWS = 128


@vector_kernel
def _round_rows(
    X: Array, shift: Array, factors: Array, start: int, stop: int, out: Array, steps: Array
) -> None:
    line = np.empty(len(shift), np.float32)
    bits = line.view(np.int32)  # Sizes compare as their bits do, and integers vectorise.
    for i in range(start, stop):
        for j in range(len(line)):
            line[j] = (X[i, j] - shift[j]) * factors[j]
        top = np.int32(0)
        for j in range(len(line)):
            size = np.int32(bits[j] & np.int32(0x7FFFFFFF))
            top = size if size > top else top
        steps[i] = np.int32(top).view(np.float32) / _LARGEST + _TINY
        inverse = np.float32(1) / steps[i]
        for j in range(len(line)):
            out[i, j] = np.int32(np.rint(line[j] * inverse))


@vector_kernel
def _round_columns(
    XT: Array, shift: Array, factors: Array, start: int, stop: int, out: Array, steps: Array
) -> None:
    tile = np.empty((len(shift), _TRANSPOSED_ROWS), np.float32)
    small, top = np.empty(tile.shape, np.int8), np.empty(_TRANSPOSED_ROWS, np.float32)
    for first in range(start, stop, _TRANSPOSED_ROWS):
        count = min(_TRANSPOSED_ROWS, stop - first)
        top[:] = 0
        for j in range(len(shift)):
            centre, factor = shift[j], factors[j]
            for r in range(count):
                x = tile[j, r] = np.float32((XT[j, np.uintp(first + r)] - centre) * factor)
                top[r] = abs(x) if abs(x) > top[r] else top[r]
        for r in range(count):
            steps[first + r] = top[r] / _LARGEST + _TINY
            top[r] = np.float32(1) / steps[first + r]
        for j in range(len(shift)):
            for r in range(count):
                small[j, r] = np.int32(np.rint(tile[j, r] * top[r]))
        for r in range(count):
            for j in range(len(shift)):
                out[np.uintp(first + r), j] = small[j, r]


@vector_kernel
def _product(
    rows: Array, steps: Array, weights: Array, vector: Array, start: int, stop: int, out: Array
) -> None:
    d, single = rows.shape[1], np.float32
    sums, last = np.empty(d, single), stop - 1
    for first in range(start, stop, _SUMMED_ROWS):
        sums[:] = 0
        for i0 in range(first, min(first + _SUMMED_ROWS, stop), 4):
            # A short last four repeats a row, for nothing.
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            s0 = s1 = s2 = s3 = single(0)
            for j in range(d):
                s0 += single(rows[i0, j]) * vector[j]
                s1 += single(rows[i1, j]) * vector[j]
                s2 += single(rows[i2, j]) * vector[j]
                s3 += single(rows[i3, j]) * vector[j]
            z0 = weights[i0] * (s0 * steps[i0] + vector[d])
            z1 = weights[i1] * (s1 * steps[i1] + vector[d]) * (i1 > i0)
            z2 = weights[i2] * (s2 * steps[i2] + vector[d]) * (i2 > i1)
            z3 = weights[i3] * (s3 * steps[i3] + vector[d]) * (i3 > i2)
            out[d] += z0 + z1 + z2 + z3
            s0, s1 = single(z0 * steps[i0]), single(z1 * steps[i1])
            s2, s3 = single(z2 * steps[i2]), single(z3 * steps[i3])
            for j in range(d):
                sums[j] += (
                    single(rows[i0, j]) * s0
                    + single(rows[i1, j]) * s1
                    + single(rows[i2, j]) * s2
                    + single(rows[i3, j]) * s3
                )
        for j in range(d):
            out[j] += sums[j]


class RoundedRows:
    """Each column is divided by its scale, and each row is rounded to 255 even steps of its own.

    `matrix` is X in C order, or else its transpose. `scales` ends with the design's constant.
    """

    def __init__(
        self, matrix: Array, shift: Array, scales: Array, weights: Array, *, by_rows: bool
    ) -> None:
        n, self._scales, self._unit = len(weights), scales, weights.max()
        self._rows, self._steps = np.empty((n, len(shift)), np.int8), np.empty(n, np.float32)
        self._weights = weights / self._unit
        factors = np.divide(1, scales[:-1], out=np.zeros(len(shift)), where=scales[:-1] > 0)
        kernel, found = _round_rows if by_rows else _round_columns, (self._rows, self._steps)
        map_ranges(lambda *ends: kernel(matrix, shift, factors, *ends, *found), n, at_most=n)
        self._steps[weights == 0] = 0  # Such a row's values may be wild.
        squares = self._weights * self._steps**2 / self._weights.mean() / 12
        #: The mean square of the rounding error, as a share of a column's own; and a row's most.
        self.noise, self.worst_noise = float(squares.mean()), float(squares.max())

    def product(self, vectors: Array) -> Array:
        """About ``Aᵀ diag(weights) A v``, for a single row v."""
        scaled = vectors[0] * self._scales
        size = np.abs(scaled).max() or 1.0
        given = self._rows, self._steps, self._weights, (scaled / size).astype(np.float32)

        def task(start: int, stop: int) -> Array:
            _product(*given, start, stop, out := np.zeros(len(scaled)))
            return out

        total = reduce(iadd, map_ranges(task, len(self._rows), at_most=len(self._rows)))
        return (total * self._scales * size * self._unit)[None]
