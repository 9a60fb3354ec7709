"""The compiled loop of coordinate descent. Importing this module imports numba."""

from ..._design import Array
from ..._design.kernels import scalar_kernel


@scalar_kernel
def measure(indptr: Array, indices: Array, values: Array, curvature: Array, out: Array) -> None:
    """The sum of each column and of its squares, weighted by the curvature."""
    for j in range(out.shape[1]):
        first = second = 0.0
        for e in range(indptr[j], indptr[j + 1]):
            weighted = curvature[indices[e]] * values[e]
            first += weighted
            second += weighted * values[e]
        out[0, j], out[1, j] = first, second


@scalar_kernel
def epoch(
    indptr: Array,
    indices: Array,
    values: Array,
    rows: Array,
    sums: Array,
    spread: Array,
    thresholds: Array,
    ridge: Array,
    inverse_total: float,
    positive: bool,
    x: Array,
    level: float,
) -> float:
    """Minimise over each coefficient in turn, with the intercept kept at its best.

    Each of `rows` holds a row's slope, apart from the intercept's change `level`, and then its
    curvature. The new level is returned.
    """
    for j in range(len(x)):
        if spread[j] == 0:
            continue
        gradient = level * sums[j]
        for e in range(indptr[j], indptr[j + 1]):
            gradient += values[e] * rows[indices[e], 0]
        aim, new = spread[j] * x[j] - gradient, 0.0
        if aim > thresholds[j]:
            new = (aim - thresholds[j]) / (spread[j] + ridge[j])
        elif aim < -thresholds[j] and not positive:
            new = (aim + thresholds[j]) / (spread[j] + ridge[j])
        if new != x[j]:
            change, x[j] = new - x[j], new
            level -= change * sums[j] * inverse_total
            for e in range(indptr[j], indptr[j + 1]):
                rows[indices[e], 0] += change * values[e] * rows[indices[e], 1]
    return level
