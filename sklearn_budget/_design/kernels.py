"""Serial numba kernels over a range of rows, for C-ordered, F-ordered and CSR data.

Each subtracts the shift from an entry before multiplying, and accumulates in double precision.
They are plain loops, which compile several times faster than array expressions, and share one
file because numba's cache notices a change only in a function's own file.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .rowwise import Array, Fused

Kernel = Callable[..., Any]

_HALF_SQUARE = int(Fused.HALF_SQUARE)
_SQUARED_ERROR = int(Fused.SQUARED_ERROR)
_LOGISTIC = int(Fused.LOGISTIC)
_SOFTMAX = int(Fused.SOFTMAX)
_POISSON = int(Fused.POISSON)
_GAMMA = int(Fused.GAMMA)
_TWEEDIE = int(Fused.TWEEDIE)
_NEGATIVE_BINOMIAL = int(Fused.NEGATIVE_BINOMIAL)
_PREDICTOR = int(Fused.PREDICTOR)
_DEVIANCES = _LOGISTIC, _POISSON, _GAMMA, _TWEEDIE, _NEGATIVE_BINOMIAL, int(Fused.BINOMIAL)

# Rows, or entries, that stay in the cache between a pass's two products.
_ROW_ENTRIES = 2048
_SHORT_TILE, _TALL_TILE, _LONG_ROW = 32, 64, 200  # BLAS has a quick way for products so small
_CSR_ROWS, _CACHED_SLOPES = 256, 2**16
_COLUMN_ROWS = 1024
_FETCHED = 128  # entries of a dense row, at a time
_AHEAD = np.uintp(128)  # entries of a sparse X


def _compile(fastmath: set[str], function: Kernel, **options: str) -> Kernel:
    jit = partial(numba.njit, nogil=True, fastmath=fastmath, error_model="numpy", **options)
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # No directory for the cache can be written.
        return jit(cache=False)(function)


# Sums may be reordered, to vectorise them; NaN and infinity must still propagate.
vector_kernel = partial(_compile, {"reassoc", "contract", "nsz"})
# Vectorised, a sparse row's sum would gather its terms, which takes up to twice as long.
scalar_kernel = partial(_compile, {"contract"})


def _typed_prefetch(_: Any, array: Any, place: Any) -> Any:
    """Have the processor begin to fetch an entry, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        word = ir.IntType(32)
        form = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], form)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read; nearest cache; data
        return context.get_dummy_value()

    return numba.void(array, numba.uintp), emit


_prefetch: Kernel = intrinsic(_typed_prefetch)


@partial(vector_kernel, inline="always")
def _prefetch_ahead(X: Array, row: int, left: int, right: int) -> None:
    """What lies a little further on in memory than this part of a row. It may lie past X's end."""
    for j in range(left, right, 64 // X.itemsize):
        _prefetch(X, np.uintp(np.intp(row) * X.shape[1] + j + 2 * _FETCHED))


@partial(vector_kernel, inline="always")
def _deviance(
    code: int, parameter: float, z: float, y: float, known: float
) -> tuple[float, float, float]:
    """One row's loss, slope and curvature. `known` is the part that depends on y alone."""
    if code == _LOGISTIC:  # y is ±1
        margin = y * z
        odds = math.exp(-abs(margin))
        likelier = 1.0 / (1.0 + odds)
        value = math.log1p(odds) + 0.5 * (abs(margin) - margin)
        return value, -y * likelier * (odds if margin > 0 else 1.0), odds * likelier * likelier
    if code == _POISSON:
        mean = math.exp(z)
        return mean - y - y * (z - known), mean - y, mean
    if code == _GAMMA:
        ratio = math.exp(known - z)
        return ratio - 1.0 - (known - z), 1.0 - ratio, ratio
    if code == _TWEEDIE:
        low, high = 1.0 - parameter, 2.0 - parameter
        rising, falling = math.exp(high * z), y * math.exp(low * z) if y else 0.0
        bend = high * rising - low * falling if high > 0 else rising
        return rising / high - falling / low + known, rising - falling, bend
    if code == _NEGATIVE_BINOMIAL:
        mean = math.exp(z)
        share = 1.0 / (1.0 + parameter * mean)
        value = (y + 1.0 / parameter) * math.log1p(parameter * mean) - y * z + known
        return value, (mean - y) * share, mean * share * share * (1.0 + parameter * y)
    odds = math.exp(-abs(z))
    likelier = 1.0 / (1.0 + odds)
    rarer, miss = odds * likelier, (z > 0) - y
    return (
        math.log1p(odds) + miss * z + known,
        miss - (rarer if z > 0 else -rarer),
        rarer * likelier,
    )


@vector_kernel
def _respond_by_split(loss: Any, rows: Array, count: int, z: Array) -> float:
    """As `_respond`, where each output is another split's model. See `Splitwise`."""
    code, parameter, data, weights, offset, counts, splits, reference, tally = loss
    for c in range(z.shape[0]):
        split = splits[c]
        own = split if reference.shape[1] > 1 else 0
        total = curvature = moved = 0.0
        least = tally[3, c]
        for r in range(count):
            i = rows[r]
            weight = weights[i] * counts[split, i]
            if weight == 0:
                z[c, r] = 0.0
                continue
            predictor = z[c, r] + offset[i, 0] if offset.size else z[c, r]
            value, slope, bend = _deviance(code, parameter, predictor, data[i, 0], data[i, -1])
            total += weight * value
            curvature += weight * bend
            moved += weight * abs(bend - reference[i, own])
            if bend + 1e-300 < least * reference[i, own]:
                least = (bend + 1e-300) / reference[i, own]
            z[c, r] = weight * slope
        tally[0, c] += total
        tally[1, c] += curvature
        tally[2, c] += moved
        tally[3, c] = least
    return 0.0


@vector_kernel
def _respond(
    loss: Any,
    rows: Array,
    count: int,
    z: Array,
) -> float:
    """Turn predictors z[output, r] of the first `count` rows into weighted slopes; sum the loss."""
    if len(loss) > 6:  # which the compiler decides
        return _respond_by_split(loss, rows, count, z)
    code, parameter, data, weights, offset, curvature = loss
    k = z.shape[0]
    total = 0.0
    if code == _HALF_SQUARE:
        for c in range(k):
            for r in range(count):
                slope = weights[rows[r]] * z[c, r]
                total += 0.5 * slope * z[c, r]
                z[c, r] = slope
        return total
    for r in range(count):
        i = rows[r]
        weight = weights[i]
        if offset.size:
            for c in range(k):
                z[c, r] += offset[i, c]
        if weight == 0 and curvature.size:  # or a loss that overflows would turn the sum into NaN
            for c in range(k):
                z[c, r] = 0.0
        if code == _SQUARED_ERROR:
            for c in range(k):
                residual = z[c, r] - data[i, c]
                total += 0.5 * weight * residual * residual
                z[c, r] = weight * residual
        elif code == _PREDICTOR:
            for c in range(k):
                curvature[i, c], z[c, r] = z[c, r], 0.0
        elif code in _DEVIANCES:
            value, slope, bend = _deviance(code, parameter, z[0, r], data[i, 0], data[i, -1])
            total += weight * value
            curvature[i, 0], z[0, r] = bend, weight * slope
        elif code == _SOFTMAX:
            label = int(data[i, 0])
            top = z[0, r]
            for c in range(k):
                top = z[c, r] if z[c, r] > top else top
            deficit = top - z[label, r]
            others = 0.0
            for c in range(k):
                z[c, r] = math.exp(z[c, r] - top)
                others += 0.0 if c == label else z[c, r]
            mass = others + z[label, r]
            total += weight * (deficit + math.log(mass) if deficit > 0 else math.log1p(others))
            for c in range(k):
                curvature[i, c] = z[c, r] / mass
                z[c, r] = weight * curvature[i, c]
            z[label, r] = -weight * others / mass
        else:
            mean = 0.0
            for c in range(k):
                mean += data[i, c] * z[c, r]
            for c in range(k):
                deviation = z[c, r] - mean
                z[c, r] = weight * data[i, c] * deviation
                total += 0.5 * z[c, r] * deviation
    return total


@vector_kernel
def _rows_sweep(
    X: Array,
    shift: Array,
    slopes: Array,
    intercept: Array,
    loss: Any,
    start: int,
    stop: int,
    out: Array,
) -> float:
    # Rows go in fours, from distant quarters of the range: four streams keep the memory bus fuller
    # than one. While a four is fetched, the last batch's is added to the gradient from the cache.
    k, d = slopes.shape
    quarter = (stop - start + 3) // 4
    fours = _ROW_ENTRIES // (4 * d) + 1
    z, rows = np.empty((k, 4 * fours)), np.empty(4 * fours, np.uintp)
    last = np.empty(4 * fours, np.uintp)
    total, count = 0.0, np.intp(0)
    for r in range(len(rows)):
        rows[r] = start
    for first in range(0, quarter + fours, fours):
        # A short batch is filled with a row whose slope is set to zero.
        for r in range(len(rows)):
            last[r], rows[r] = rows[r], start
        for r in range(count, len(rows)):
            for c in range(k):
                z[c, r] = 0.0
        count = np.intp(0)
        for i in range(first, first + fours if first + fours < quarter else quarter):
            for part in range(4):
                if start + i + part * quarter < stop:
                    rows[count] = start + i + part * quarter
                    count += 1
        for r in range(0, len(rows), 4):
            i0, i1, i2, i3 = rows[r], rows[r + 1], rows[r + 2], rows[r + 3]
            h0, h1, h2, h3 = last[r], last[r + 1], last[r + 2], last[r + 3]
            for c in range(k):
                s0 = s1 = s2 = s3 = intercept[c]
                t0, t1, t2, t3 = z[c, r], z[c, r + 1], z[c, r + 2], z[c, r + 3]
                for left in range(0, d, _FETCHED):
                    right = min(left + _FETCHED, d)
                    for row in range(r, r + 4 * (c == 0)):
                        _prefetch_ahead(X, rows[row], left, right)
                    for j in range(np.uintp(left), np.uintp(right)):
                        centre, slope = shift[j], slopes[c, j]
                        s0 += (X[i0, j] - centre) * slope
                        s1 += (X[i1, j] - centre) * slope
                        s2 += (X[i2, j] - centre) * slope
                        s3 += (X[i3, j] - centre) * slope
                        out[c, j] += (
                            (X[h0, j] - centre) * t0
                            + (X[h1, j] - centre) * t1
                            + (X[h2, j] - centre) * t2
                            + (X[h3, j] - centre) * t3
                        )
                out[c, d] += t0 + t1 + t2 + t3
                z[c, r], z[c, r + 1], z[c, r + 2], z[c, r + 3] = s0, s1, s2, s3
        total += _respond(loss, rows, count, z)
    return total


@vector_kernel
def tiles_sweep(
    X: Array,
    shift: Array,
    wanted: Array,
    slopes: Array,
    intercept: Array,
    loss: Any,
    start: int,
    stop: int,
    out: Array,
) -> float:
    # For many outputs, of X in C order: BLAS multiplies a shifted tile while it is in the cache, in
    # the precision of `slopes`. Unless `wanted` is empty, rows where it is 0 are not read.
    k, d = slopes.shape
    height = _SHORT_TILE if d > _LONG_ROW else _TALL_TILE
    tile, z = np.zeros((height, d), slopes.dtype), np.empty((k, height), slopes.dtype)
    part, rows, total = np.empty((k, d), slopes.dtype), np.empty(height, np.uintp), 0.0
    quarter, turn = (stop - start + 3) // 4, 0
    while turn < 4 * quarter:
        # Rows come from four distant quarters, as above. A short tile repeats a row, for nothing.
        count = np.intp(0)
        while count < height and turn < 4 * quarter:
            i = start + turn // 4 + turn % 4 * quarter
            if i < stop and (len(wanted) == 0 or wanted[i] != 0):
                rows[count] = i
                count += 1
            turn += 1
        for r in range(count, height):
            rows[r] = start
        for r in range(0, height, 4):
            i0, i1, i2, i3 = rows[r], rows[r + 1], rows[r + 2], rows[r + 3]
            for j in range(d):
                centre = shift[j]
                tile[r, j], tile[r + 1, j] = X[i0, j] - centre, X[i1, j] - centre
                tile[r + 2, j], tile[r + 3, j] = X[i2, j] - centre, X[i3, j] - centre
        np.dot(slopes, tile.T, z)
        for c in range(k):
            for r in range(height):
                z[c, r] = z[c, r] + intercept[c] if r < count else 0.0
        total += _respond(loss, rows, count, z)
        np.dot(z, tile, part)
        for c in range(k):
            for j in range(d):
                out[c, j] += part[c, j]
            for r in range(count):
                out[c, d] += z[c, r]
    return total


@vector_kernel
def _rows_moments(
    X: Array, shift: Array, weights: Array, values: Array, start: int, stop: int, out: Array
) -> None:
    quarter = (stop - start + 3) // 4
    for i0 in range(start, start + quarter):
        # A short last four repeats its first row, for nothing.
        in1, in2, in3 = i0 + quarter < stop, i0 + 2 * quarter < stop, i0 + 3 * quarter < stop
        i1, i2, i3 = i0 + in1 * quarter, i0 + in2 * 2 * quarter, i0 + in3 * 3 * quarter
        w0, w1, w2, w3 = weights[i0], in1 * weights[i1], in2 * weights[i2], in3 * weights[i3]
        v0, v1, v2, v3 = values[i0], in1 * values[i1], in2 * values[i2], in3 * values[i3]
        for j in range(X.shape[1]):
            centre = shift[j]
            x0, x1 = X[i0, j] - centre, X[i1, j] - centre
            x2, x3 = X[i2, j] - centre, X[i3, j] - centre
            out[0, j] += w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3
            out[1, j] += w0 * x0 * x0 + w1 * x1 * x1 + w2 * x2 * x2 + w3 * x3 * x3
            out[2, j] += v0 * x0 + v1 * x1 + v2 * x2 + v3 * x3


@vector_kernel
def _rows_norms(X: Array, shift: Array, weights: Array, start: int, stop: int, out: Array) -> None:
    for i in range(start, stop):
        total = 0.0
        for j in range(X.shape[1]):
            x = X[i, j] - shift[j]
            total += weights[j] * x * x
        out[i] = total


@vector_kernel
def _rows_mix(
    X: Array,
    shift: Array,
    constant: float,
    pointers: Array,
    rows: Array,
    factors: Array,
    start: int,
    stop: int,
    out: Array,
) -> None:
    d = X.shape[1]
    line = np.empty(d + 1)
    for r in range(start, stop):
        first, end = np.intp(pointers[r]), np.intp(pointers[r + 1])
        if end == first + 1:
            i0, f0 = rows[first], factors[first]
            for j in range(d):
                out[r, j] = (X[i0, j] - shift[j]) * f0
            out[r, d] = constant * f0
            continue
        for j in range(d + 1):
            line[j] = 0.0
        grouped = end - ((end - first) % 4 == 1)
        for e in range(first, grouped, 4):
            # A short last four repeats its first row, for nothing.
            e2, e3 = e + 2 * (e + 2 < end), e + 3 * (e + 3 < end)
            i0, i1, i2, i3 = rows[e], rows[e + 1], rows[e2], rows[e3]
            f0, f1 = factors[e], factors[e + 1]
            f2, f3 = factors[e2] * (e2 > e), factors[e3] * (e3 > e)
            for j in range(d):
                centre = shift[j]
                line[j] += (
                    (X[i0, j] - centre) * f0
                    + (X[i1, j] - centre) * f1
                    + (X[i2, j] - centre) * f2
                    + (X[i3, j] - centre) * f3
                )
            line[d] += constant * (f0 + f1 + f2 + f3)
        for e in range(grouped, end):
            i0, f0 = rows[e], factors[e]
            for j in range(d):
                line[j] += (X[i0, j] - shift[j]) * f0
            line[d] += constant * f0
        for j in range(d + 1):
            out[r, j] = line[j]


@vector_kernel
def _columns_sweep(
    XT: Array,
    shift: Array,
    slopes: Array,
    intercept: Array,
    loss: Any,
    start: int,
    stop: int,
    out: Array,
) -> float:
    k, d = slopes.shape
    z, rows = np.empty((k, _COLUMN_ROWS)), np.empty(_COLUMN_ROWS, np.uintp)
    total = 0.0
    for first in range(start, stop, _COLUMN_ROWS):
        count = _COLUMN_ROWS if first + _COLUMN_ROWS < stop else stop - first
        for c in range(k):
            for r in range(count):
                z[c, r], rows[r] = intercept[c], first + r
        # Columns go in fours, as rows do above. A short last four repeats a column, for nothing.
        for j0 in range(0, d, 4):
            j1, j2, j3 = j0 + (j0 + 1 < d), j0 + 2 * (j0 + 2 < d), j0 + 3 * (j0 + 3 < d)
            m0, m1, m2, m3 = shift[j0], shift[j1], shift[j2], shift[j3]
            for c in range(k):
                s0, s1 = slopes[c, j0], slopes[c, j1] * (j1 > j0)
                s2, s3 = slopes[c, j2] * (j2 > j0), slopes[c, j3] * (j3 > j0)
                for r in range(count):
                    i = np.uintp(first + r)
                    z[c, r] += (
                        (XT[j0, i] - m0) * s0
                        + (XT[j1, i] - m1) * s1
                        + (XT[j2, i] - m2) * s2
                        + (XT[j3, i] - m3) * s3
                    )
        total += _respond(loss, rows, count, z)
        # Backwards, since the columns read last are the ones still in the cache.
        for j0 in range((d - 1) // 4 * 4, -1, -4):
            j1, j2, j3 = j0 + (j0 + 1 < d), j0 + 2 * (j0 + 2 < d), j0 + 3 * (j0 + 3 < d)
            m0, m1, m2, m3 = shift[j0], shift[j1], shift[j2], shift[j3]
            for c in range(k):
                s0 = s1 = s2 = s3 = 0.0
                for r in range(count):
                    i, slope = np.uintp(first + r), z[c, r]
                    s0 += (XT[j0, i] - m0) * slope
                    s1 += (XT[j1, i] - m1) * slope
                    s2 += (XT[j2, i] - m2) * slope
                    s3 += (XT[j3, i] - m3) * slope
                out[c, j0] += s0
                out[c, j1] += s1 * (j1 > j0)
                out[c, j2] += s2 * (j2 > j0)
                out[c, j3] += s3 * (j3 > j0)
        for c in range(k):
            for r in range(count):
                out[c, d] += z[c, r]
    return total


@vector_kernel
def _columns_moments(
    XT: Array, shift: Array, weights: Array, values: Array, start: int, stop: int, out: Array
) -> None:
    for j in range(XT.shape[0]):
        first = second = third = 0.0
        for i in range(np.uintp(start), np.uintp(stop)):
            x = XT[j, i] - shift[j]
            first += weights[i] * x
            second += weights[i] * x * x
            third += values[i] * x
        out[0, j], out[1, j], out[2, j] = first, second, third


@vector_kernel
def _columns_norms(
    XT: Array, shift: Array, weights: Array, start: int, stop: int, out: Array
) -> None:
    for i in range(start, stop):
        out[i] = 0.0
    for j in range(XT.shape[0]):
        centre, weight = shift[j], weights[j]
        for row in range(np.uintp(start), np.uintp(stop)):
            x = XT[j, row] - centre
            out[row] += weight * x * x


@vector_kernel
def _columns_mix(
    XT: Array,
    shift: Array,
    constant: float,
    targets: Array,
    rows: Array,
    factors: Array,
    start: int,
    stop: int,
    out: Array,
) -> None:
    # Entries come in the order of their rows: a long column is read straight through, and only
    # the short result is written at random.
    line = np.empty(out.shape[1])
    for j in range(start, stop):
        for r in range(len(line)):
            line[r] = 0.0
        if j < len(XT):
            centre = shift[j]
            for e in range(len(rows)):
                line[targets[e]] += factors[e] * (XT[j, rows[e]] - centre)
        else:
            for e in range(len(rows)):
                line[targets[e]] += factors[e] * constant
        for r in range(len(line)):
            out[j, r] = line[r]


class DenseKernels(NamedTuple):
    sweep: Kernel
    moments: Kernel
    norms: Kernel
    mix: Kernel


BY_ROWS = DenseKernels(_rows_sweep, _rows_moments, _rows_norms, _rows_mix)
BY_COLUMNS = DenseKernels(_columns_sweep, _columns_moments, _columns_norms, _columns_mix)


@scalar_kernel
def csr_sweep(
    indptr: Array,
    indices: Array,
    values: Array,
    shift: Array,
    any_shift: bool,
    slopes: Array,
    intercept: Array,
    loss: Any,
    start: int,
    stop: int,
    out: Array,
) -> float:
    d, k = slopes.shape
    is_wide, last = d > _CACHED_SLOPES, np.uintp(len(indices) - 1)
    z, rows = np.empty((k, _CSR_ROWS)), np.empty(_CSR_ROWS, np.uintp)
    line = np.empty(k)
    plain = k == 1 and not any_shift
    flat_slopes, flat_out = slopes.reshape(-1), out.reshape(-1)
    total = 0.0
    for first in range(start, stop, _CSR_ROWS):
        count = min(_CSR_ROWS, stop - first)
        for r in range(count):
            i = rows[r] = np.uintp(first + r)
            if plain:
                product = intercept[0]
                for e in range(indptr[i], indptr[first + r + 1]):
                    if is_wide:
                        _prefetch(flat_slopes, indices[min(e + _AHEAD, last)])
                    product += values[e] * flat_slopes[indices[e]]
                z[0, r] = product
                continue
            for c in range(k):
                line[c] = intercept[c]
            for e in range(indptr[i], indptr[first + r + 1]):
                j = indices[e]
                x = values[e] - shift[j]
                for c in range(k):
                    line[c] += x * slopes[j, c]
            for c in range(k):
                z[c, r] = line[c]
        total += _respond(loss, rows, count, z)
        for r in range(count):
            i = np.uintp(first + r)
            if plain:
                slope = z[0, r]
                for e in range(indptr[i], indptr[first + r + 1]):
                    if is_wide:
                        _prefetch(flat_out, indices[min(e + _AHEAD, last)])
                    flat_out[indices[e]] += values[e] * slope
                out[d, 0] += slope
                continue
            for c in range(k):
                line[c] = z[c, r]
                out[d, c] += line[c]
            for e in range(indptr[i], indptr[first + r + 1]):
                j = indices[e]
                x = values[e] - shift[j]
                for c in range(k):
                    out[j, c] += x * line[c]
    return total


@vector_kernel
def csr_moments(
    indptr: Array,
    indices: Array,
    values: Array,
    shift: Array,
    any_shift: bool,
    weights: Array,
    factors: Array,
    start: int,
    stop: int,
    out: Array,
) -> None:
    last = np.uintp(len(indices) - 1)
    for i in range(start, stop):
        weight, factor = weights[i], factors[i]
        for e in range(indptr[i], indptr[i + 1]):
            _prefetch(out, np.uintp(3 * indices[min(e + _AHEAD, last)]))
            j = indices[e]
            x = values[e] - shift[j] if any_shift else values[e]
            out[j, 0] += weight * x
            out[j, 1] += weight * x * x
            out[j, 2] += factor * x


@vector_kernel
def csr_half_gram(
    indptr: Array,
    indices: Array,
    values: Array,
    shift: Array,
    any_shift: bool,
    constant: float,
    positions: Array,
    weights: Array,
    start: int,
    stop: int,
    out: Array,
) -> None:
    """Add each pair of a row's entries once, for the columns with a position of 0 or more."""
    where = np.empty(len(out), np.uintp)
    line, last = np.empty(len(out)), np.uintp(len(indices) - 1)
    for i in range(start, stop):
        if weights[i] == 0:
            continue
        count = 0
        for e in range(indptr[i], indptr[i + 1]):
            _prefetch(positions, indices[min(e + _AHEAD, last)])
            j = indices[e]
            where[count] = positions[j]
            line[count] = values[e] - shift[j] if any_shift else values[e]
            count += positions[j] >= 0
        where[count], line[count] = len(out) - 1, constant
        for a in range(count + 1):
            row, x = where[a], weights[i] * line[a]
            for b in range(a):
                out[row, where[b]] += x * line[b]
            out[row, row] += 0.5 * x * line[a]


@scalar_kernel
def csr_pick(
    indptr: Array,
    indices: Array,
    values: Array,
    positions: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Copy the entries whose columns have a position of 0 or more, into arrays as long as X's."""
    pointers, columns, picked = out
    end, last = np.intp(0), np.uintp(len(indices) - 1)
    for i in range(len(indptr) - 1):
        for e in range(indptr[i], indptr[i + 1]):
            _prefetch(positions, indices[min(e + _AHEAD, last)])
            columns[end], picked[end] = positions[indices[e]], values[e]
            end += positions[indices[e]] >= 0
        pointers[i + 1] = end


@vector_kernel
def csr_mix(
    indptr: Array,
    indices: Array,
    values: Array,
    shift: Array,
    constant: float,
    pointers: Array,
    rows: Array,
    factors: Array,
    start: int,
    stop: int,
    out: Array,
) -> None:
    for r in range(start, stop):
        for m in range(pointers[r], pointers[r + 1]):
            i, factor = np.intp(rows[m]), factors[m]
            for e in range(indptr[i], indptr[i + 1]):
                out[r, indices[e]] += factor * (values[e] - shift[indices[e]])
            out[r, len(shift)] += factor * constant
