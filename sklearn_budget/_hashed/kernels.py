"""The compiled loops of a pass. Importing this module imports numba."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .._design import Array
from .._design.kernels import scalar_kernel
from .slots import GOLDEN

SQUARED_ERROR, LOGISTIC, SOFTMAX, POISSON = range(4)
LARGEST_LINK = (
    15.0  # the log of a count over its mean, beyond which a slope's square could overflow
)
_PRIOR_SQUARES = 0.1  # added to a slot's sum of squared gradients, so that its first step is modest
_AHEAD = 4  # rows by which slots are fetched before they are used. It must be a power of two
_ROWS_IN_STEP = 256
_CROSS_BITS = 17  # of the table in which a cross is tried, which then stays in the cache


def _prefetching(context: Any, array: Any, place: Any) -> Any:
    """Ask for `array[place]` to be brought into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, given[0]).data
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.bitcast(builder.gep(data, [given[1]]), pointer)
        builder.call(function, [address, number(0), number(3), number(1)])

    return types.void(array, place), generate


_prefetch: Any = intrinsic(_prefetching)


@scalar_kernel
def _slot(key: np.uint64, n_bits: int) -> np.uint64:
    return ((key ^ (key >> np.uint64(32))) * np.uint64(GOLDEN)) >> np.uint64(64 - n_bits)


@scalar_kernel
def bin_numbers(X: Array, columns: Array, edges: Array, n_edges: Array, out: Array) -> None:
    """A binary search of many rows in step, so that none waits for a comparison to be decided."""
    first = out.shape[1] - len(columns)
    values, below = np.empty(_ROWS_IN_STEP), np.empty(_ROWS_IN_STEP, np.uint64)
    for start in range(0, len(X), _ROWS_IN_STEP):
        n_rows = min(_ROWS_IN_STEP, len(X) - start)
        for place in range(len(columns)):
            step = np.uint64(1)
            while 2 * step <= n_edges[place]:
                step += step
            for k in range(n_rows):
                values[k], below[k] = X[start + k, columns[place]], 0
            while step:
                lower = edges[place, step - np.uint64(1) :]
                for k in range(n_rows):
                    below[k] += step & -np.uint64(lower[below[k]] < values[k])
                step >>= np.uint64(1)
            for k in range(n_rows):
                bin = (below[k] + np.uint64(1)) * np.uint64(values[k] == values[k])
                out[start + k, first + place] = bin


@scalar_kernel
def hash_rows(values: Array, pointers: Array, hashes: Array, out: Array) -> None:
    """Of each row's fields and bag."""
    for row in range(len(values)):
        key = np.uint64(0)
        for field in range(values.shape[1]):
            key = (key + np.uint64(values[row, field])) * np.uint64(GOLDEN)
        for entry in range(pointers[row], pointers[row + 1]):
            key = (key + np.uint64(hashes[entry])) * np.uint64(GOLDEN)
        out[row] = _slot(key, 64)


@scalar_kernel
def mark(marks: Array, places: Array, bits: Array) -> None:
    for k in range(len(places)):
        marks[places[k]] |= bits[k]


@scalar_kernel
def _gradients(loss: int, margins: Array, y: float, out: Array) -> float:
    """The row's loss, and in `out` its slope along each margin."""
    if loss == SQUARED_ERROR:
        out[0] = margins[0] - y
        return out[0] * out[0]
    if loss == POISSON:
        margin = min(margins[0], LARGEST_LINK)
        out[0] = math.exp(margin) - y
        return 2 * (out[0] + y * (math.log(y + 1e-30) - margin))
    if loss == LOGISTIC:
        chance = 1 / (1 + math.exp(-margins[0]))
        out[0] = chance - y
        return -math.log(max(chance if y else 1 - chance, 1e-7))
    top, total = margins[0], 0.0
    for k in range(len(margins)):
        top = max(top, margins[k])
    for k in range(len(margins)):
        out[k] = math.exp(margins[k] - top)
        total += out[k]
    for k in range(len(margins)):
        out[k] /= total
    value = -math.log(max(out[int(y)], 1e-7))
    out[int(y)] -= 1
    return value


@scalar_kernel
def learn(
    table: Array,
    n_bits: int,
    hashing: tuple[Array, Array, Array],
    bags: tuple[Array, Array, Array],
    targets: tuple[int, Array, Array],
    rate: float,
    margins: Array,
    parts: Array,
) -> float:
    """One step of AdaGrad for each row. It returns the weighted sum of their progressive losses.

    A slot of the flat `table` has each output's weight, and then one sum of squared gradients.
    `margins` holds where the rows start from, and gets what was predicted before each was learned.
    `parts`, unless it is empty, gets what `model.margins_and_parts` would have given then.
    """
    values, terms, factors = hashing
    pointers, hashes, sizes = bags
    loss, y, weights = targets
    n_rows, n_outputs = margins.shape[0], margins.shape[1]
    one, last = np.uint64(1), np.uint64(n_outputs)
    width, n_terms, total = last + one, len(terms), 0.0
    places, slopes = np.empty((2 * _AHEAD, n_terms), np.uint64), np.empty(n_outputs, np.float32)
    bag = np.empty(len(hashes), np.uint64)  # of which only the longest row's part is touched
    for row in range(-_AHEAD, n_rows):
        coming = row + _AHEAD
        if coming < n_rows:
            for t in range(n_terms):
                key = factors[t, 3]
                for k in range(3):
                    key += np.uint64(values[coming, terms[t, k]]) * factors[t, k]
                place = places[coming & (2 * _AHEAD - 1), t] = _slot(key, n_bits) * width
                _prefetch(table, place)
        if row < 0:
            continue
        turn, start = row & (2 * _AHEAD - 1), pointers[row]
        n_entries = pointers[row + 1] - start
        for e in range(n_entries):
            bag[e] = _slot((np.uint64(hashes[start + e]) + one) * np.uint64(GOLDEN), n_bits) * width
            _prefetch(table, bag[e])
        for k in range(last):
            of_terms, of_bag = np.float32(0), np.float32(0)
            for t in range(n_terms):
                of_terms += table[places[turn, t] + k]
            for e in range(n_entries):
                of_bag += table[bag[e] + k] * sizes[start + e]
            margins[row, k] += of_terms + of_bag
            if len(parts):
                parts[row, n_terms, k] = of_bag
        if len(parts):
            parts[row, n_terms, last] = n_entries
            for t in range(n_terms):
                for k in range(last):
                    parts[row, t, k] = table[places[turn, t] + k]
                parts[row, t, last] = math.sqrt(table[places[turn, t] + last])
        total += weights[row] * _gradients(loss, margins[row], y[row], slopes)
        squares, step, prior = np.float32(0), np.float32(rate), np.float32(_PRIOR_SQUARES)
        for k in range(last):
            slopes[k] *= weights[row]
            squares += slopes[k] * slopes[k]
        for t in range(n_terms):
            place = places[turn, t]
            table[place + last] += squares
            scale = step / np.sqrt(table[place + last] + prior)
            if n_outputs == 1:
                table[place] -= scale * slopes[0]
                continue
            for k in range(last):
                table[place + k] -= scale * slopes[k]
        for e in range(n_entries):
            place, size = bag[e], sizes[start + e]
            table[place + last] += squares * size * size
            scale = step * size / np.sqrt(table[place + last] + prior)
            for k in range(last):
                table[place + k] -= scale * slopes[k]
    return total


@scalar_kernel
def pack(table: Array, is_used: Array, entries: Array) -> int:
    """Fill in those of a stored model, and count the used slots."""
    last, n_used, root = table.shape[1] - 1, 0, np.empty(1, np.float32)
    bits, root_bits = table.view(np.uint32), root.view(np.uint32)
    for slot in range(len(table)):
        root[0] = np.sqrt(table[slot, last])
        for k in range(last):
            entries[n_used, k] = (bits[slot, k] + 2**15) >> 16
        entries[n_used, last] = (root_bits[0] + 2**15) >> 16
        is_used[slot >> 6] |= np.uint64(root[0] > 0) << np.uint64(slot & 63)
        n_used += root[0] > 0
    return n_used


@scalar_kernel
def merge(table: Array, slots: Array, entries: Array) -> None:
    """Add a stored model's `entries` to the table: squares by their sum, weights by their mean."""
    last = table.shape[1] - 1
    for row in range(len(slots)):
        slot, squares = slots[row], entries[row, last] ** 2 + np.float32(1e-20)
        table[slot, last] += squares
        for k in range(last):
            table[slot, k] += (entries[row, k] - table[slot, k]) * squares / table[slot, last]


@scalar_kernel
def cross_gain(
    fields: tuple[Array, Array, Array],
    factors: Array,
    slopes: Array,
    curvatures: Array,
    prior: float,
    is_kept: bool,
) -> float:
    """What one more term would cut from the progressive loss, to second order.

    Each row takes the Newton step of the earlier rows in its slot, shrunk by the curvature `prior`.
    If the term `is_kept`, the `slopes` are changed to what it leaves.
    """
    sums, gain = np.zeros((2**_CROSS_BITS, 2), np.float32), 0.0
    for row in range(len(slopes)):
        key = factors[3] + np.uint64(fields[0][row]) * factors[0]
        key += np.uint64(fields[1][row]) * factors[1] + np.uint64(fields[2][row]) * factors[2]
        slot, slope, curvature = _slot(key, _CROSS_BITS), slopes[row], curvatures[row]
        step = -sums[slot, 0] / (sums[slot, 1] + np.float32(prior))
        gain -= step * (slope + np.float32(0.5) * curvature * step)
        sums[slot, 0] += slope
        sums[slot, 1] += curvature
        if is_kept:
            slopes[row] += curvature * step
    return gain
