"""The compiled loops of trees. Importing this module compiles them, or loads them if cached."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .._design import Array
from .._design.kernels import scalar_kernel

_WORDS, _BITS = 64, 32  # as in `masks.py`. numba's cache would miss a change in another file
_BINNED_IN_STEP = 128
_IN_STEP = 16  # rows that descend a tree together, so that none waits for its own comparison


def _counting_zeros(context: Any, word: Any) -> Any:
    """The trailing zeros of an unsigned word, and its width if it is 0."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.cttz(given[0], context.get_constant(types.boolean, False).type(0))

    return word(word), generate


def _anding(context: Any, alive: Any, masks: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """AND four of the masks into `alive`, as whole vectors. A loop would test for overlaps."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        vector = ir.VectorType(ir.IntType(_BITS), _WORDS).as_pointer()
        out, first = (
            builder.bitcast(context.make_array(kind)(context, builder, array).data, vector)
            for kind, array in zip(signature.args[:2], given[:2], strict=True)
        )
        found = builder.load(out, align=4)
        for place in given[2:]:
            found = builder.and_(found, builder.load(builder.gep(first, [place]), align=4))
        builder.store(found, out, align=4)

    return types.void(alive, masks, a, b, c, d), generate


_trailing_zeros: Any = intrinsic(_counting_zeros)
_and_masks: Any = intrinsic(_anding)


def _kernel(*kinds: str) -> Callable[[Any], Any]:
    """Compiled now, for arrays in C order that may be read-only, such as "f8 2" for a matrix."""

    def kind_of(kind: str) -> Any:
        dtype, ndim, *out = kind.split()
        scalar = types.__dict__[np.dtype(dtype).name]
        return types.Array(scalar, int(ndim), "C", readonly=not out)

    def compiled(function: Any) -> Any:
        kernel: Any = scalar_kernel(function)
        kernel.compile(tuple(map(kind_of, kinds)))
        kernel.disable_compile()
        return kernel

    return compiled


@_kernel("f8 2", "i8 1", "i8 1", "i8 1", "f8 1", "u4 2 out")
def bin_rows(
    Z: Array, sources: Array, firsts: Array, sizes: Array, edges: Array, out: Array
) -> None:
    """A number's bin is the count of edges below it, and NaN's is the one after the last.

    A source without edges holds codes, and minus its `size` is the largest.
    """
    values, below = np.empty(_BINNED_IN_STEP), np.empty(_BINNED_IN_STEP, np.uint64)
    for start in range(0, len(Z), _BINNED_IN_STEP):
        n_rows = min(_BINNED_IN_STEP, len(Z) - start)
        for k in range(len(sources)):
            column, size, own = sources[k], sizes[k], edges[firsts[k] :]
            if size <= 0:
                for r in range(n_rows):
                    out[start + r, k] = min(np.int64(Z[start + r, column]), -size)
                continue
            for r in range(n_rows):
                values[r], below[r] = Z[start + r, column], 0
            left = np.uint64(size)
            while left > 1:
                half = left >> np.uint64(1)
                for r in range(n_rows):
                    is_above = own[below[r] + half - np.uint64(1)] < values[r]
                    below[r] += half & -np.uint64(is_above)
                left -= half
            for r in range(n_rows):
                bin = below[r] + np.uint64(own[below[r]] < values[r])
                out[start + r, k] = bin if values[r] == values[r] else np.uint64(size + 1)


@_kernel("u4 2", "i8 1", "u4 2", "u2 1", "u4 1", "i8 2", "i8 1", "i8 2 out")
def mask_sums(
    bins: Array,
    starts: Array,
    tests: Array,
    places: Array,
    masks: Array,
    values: Array,
    outputs: Array,
    out: Array,
) -> None:
    """The arguments are the fields of `Masks`."""
    alive, one = np.empty(_WORDS, np.uint32), np.uint64(1)
    for block in range(len(outputs)):
        first, last, own = starts[block], starts[block + 1], values[block]
        for row in range(len(bins)):
            for w in range(_WORDS):
                alive[w] = 0xFFFFFFFF
            own_bins = bins[row]
            for t in range(np.uint64(first), np.uint64(last), np.uint64(4)):
                a = tests[t, 2] + places[tests[t, 1] + own_bins[tests[t, 0]]]
                b = tests[t + one, 2] + places[tests[t + one, 1] + own_bins[tests[t + one, 0]]]
                u = t + one + one
                c = tests[u, 2] + places[tests[u, 1] + own_bins[tests[u, 0]]]
                d = tests[u + one, 2] + places[tests[u + one, 1] + own_bins[tests[u + one, 0]]]
                _and_masks(alive, masks, a, b, c, d)
            total = 0
            for w in range(np.uint64(_WORDS)):
                total += own[w * np.uint64(_BITS + 1) + np.uint64(_trailing_zeros(alive[w]))]
            out[row, outputs[block]] += total


@_kernel("f8 2", "i4 1", "i4 1", "f8 1", "i1 1", "i4 2", "i4 1", "u4 1", "i4 2 out")
def booster_leaves(
    X: Array,
    roots: Array,
    columns: Array,
    thresholds: Array,
    kinds: Array,
    children: Array,
    set_bounds: Array,
    set_words: Array,
    out: Array,
) -> None:
    """As `go_left`, from each root to a leaf."""
    for tree in range(len(roots)):
        for row in range(len(X)):
            node = roots[tree]
            while node >= 0:
                x, kind = X[row, columns[node]], kinds[node]
                if kind == 2:
                    start = set_bounds[np.int64(thresholds[node])]
                    is_left = -1 < x < 32 * (set_bounds[np.int64(thresholds[node]) + 1] - start)
                    if is_left:
                        is_left = (
                            set_words[start + (np.int64(x) >> 5)] >> (np.int64(x) & 31) & 1 > 0
                        )
                else:
                    is_left = (x <= thresholds[node]) | ((x != x) & (kind == 1))
                node = children[node, 1 - is_left]
            out[tree, row] = ~node


@_kernel("f4 2", "i4 1", "i4 1", "f4 1", "i4 1", "i4 1", "i4 1", "f4 1", "f8 2 out")
def forest_sums(
    X: Array,
    roots: Array,
    columns: Array,
    thresholds: Array,
    children: Array,
    pointers: Array,
    outputs: Array,
    values: Array,
    out: Array,
) -> None:
    """A leaf is its own child. The last arrays but one are the leaves' values, as CSR."""
    nodes = np.empty(_IN_STEP, np.uint32)
    for tree in range(len(roots)):
        for first in range(0, len(X), _IN_STEP):
            n_rows, has_moved = min(_IN_STEP, len(X) - first), True
            for k in range(n_rows):
                nodes[k] = roots[tree]
            while has_moved:
                has_moved = False
                for k in range(n_rows):
                    node = nodes[k]
                    is_right = X[np.uint64(first + k), np.uint32(columns[node])] > thresholds[node]
                    nodes[k] = children[np.uint64(2) * node + np.uint64(is_right)]
                    has_moved |= nodes[k] != node
            for k in range(n_rows):
                for entry in range(pointers[nodes[k]], pointers[nodes[k] + 1]):
                    out[first + k, outputs[entry]] += values[entry]
