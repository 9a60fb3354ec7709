"""Finding leaves by bit masks, after Lucchese and others' QuickScorer.

A tree's leaves are bits, from the left, in as many words as they need. For each feature and each of
its bins, a mask has the leaves that such a row can still reach. The AND of a row's masks leaves one
bit in each tree. A *block* has the words of many trees side by side, so that one vector operation
serves them all, and its masks stay in the cache while all the rows go by.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Self

import numpy as np

from .._design import Array
from .arrays import BY_SET, Trees, go_left, members_of_sets, ranges
from .features import Feature

WORDS, BITS = 64, 32
_ALL = np.uint32(2**BITS - 1)


@dataclass(frozen=True)
class Bins:
    """Each of the matrix's `sources` is binned once for all trees. See `kernels.bin_rows`."""

    sources: Array
    firsts: Array
    sizes: Array
    edges: Array

    @classmethod
    def of(cls, trees: Trees, features: list[Feature]) -> Self:
        source_of = np.array([each.source for each in features])
        sources, by_source = _grouped(source_of[trees["columns"]])
        edges, sizes = [], []
        for nodes in by_source:
            lookups = [features[k].lookup for k in np.unique(trees["columns"][nodes]).tolist()]
            if lookups[0] is not None:
                edges.append(np.empty(0))
                sizes.append(1 - max(len(lookup) for lookup in lookups if lookup is not None))
                continue
            by_set = trees["kinds"][nodes] == BY_SET
            levels = members_of_sets(trees, nodes[by_set]).astype(np.float64)
            # A level has the numbers that are cut off to it, so 0 has all between -1 and 1.
            lower = np.where(levels > 0, np.nextafter(levels, 0), -1)
            cuts = trees["thresholds"][nodes[~by_set]], lower, np.nextafter(levels + 1, 0)
            edges.append(np.unique(np.concatenate(cuts)))
            sizes.append(len(edges[-1]))
        lengths = np.array([len(each) for each in edges], np.int64)
        firsts = np.cumsum(lengths) - lengths
        return cls(sources.astype(np.int64), firsts, np.array(sizes, np.int64), np.hstack(edges))

    def examples(self, place: int, feature: Feature) -> Array:
        """The feature's value for a row in each bin of the source at this place."""
        first, size = self.firsts[place], self.sizes[place]
        if feature.lookup is not None:
            return feature.lookup.take(np.arange(1 - size), mode="clip")
        return np.append(self.edges[first : first + size], [np.inf, feature.fill])


@dataclass(frozen=True)
class Masks:
    """Block b has the `tests` from `starts[b]` on. Each word adds one of `values` to its output.

    A test is the place of a source among the bins, a start in `places`, and a start in `masks`. Its
    mask for a bin is the one at that bin's place. A block's tests come in fours.
    """

    bins: Bins
    starts: Array
    tests: Array
    places: Array
    masks: Array
    values: Array
    outputs: Array

    @classmethod
    def of(cls, trees: Trees, features: list[Feature], values: Array, outputs: Array) -> Self:
        """`values` are the leaves' as whole numbers, and `outputs` has each tree's."""
        bins, (bit_of_leaf, spans, block_outputs) = (
            Bins.of(trees, features),
            _lay_out(trees, outputs),
        )
        table = np.zeros((len(block_outputs) * WORDS, BITS + 1), np.int64)
        table[bit_of_leaf // BITS, bit_of_leaf % BITS] = values

        # A node has an entry for each word that holds some of its leaves.
        n_words = (spans[2] - 1) // BITS - spans[0] // BITS + 1
        nodes = np.repeat(np.arange(len(n_words)), n_words)
        words = spans[0, nodes] // BITS + ranges(n_words)
        ends = (1 << np.clip(spans[:, nodes] - BITS * words, 0, BITS)).astype(np.int64)
        without_left, without_right = ~np.diff(ends, axis=0).astype(np.uint32)
        keys = (words // WORDS * len(features) + trees["columns"][nodes]) * WORDS + words % WORDS
        order = np.argsort(keys, kind="stable")
        pairs, firsts = np.unique(keys[order] // WORDS, return_index=True)

        # The first test, which passes every leaf, fills up the fours.
        n_bins = int(np.abs(bins.sizes).max()) + 2
        places, masks = [np.zeros(n_bins, np.uint16)], [np.full((1, WORDS), _ALL)]
        tests: list[list[tuple[int, int, int]]] = [[] for _ in block_outputs]
        n_places, n_masks, examples = n_bins, 1, dict[int, tuple[int, Array]]()
        for pair, entries in zip(pairs.tolist(), np.split(order, firsts[1:]), strict=True):
            block, number = divmod(pair, len(features))
            if number not in examples:
                place = int(np.searchsorted(bins.sources, features[number].source))
                examples[number] = place, bins.examples(place, features[number])
            source, by_bin = examples[number]
            distinct, own_places = _distinct(trees, nodes[entries], by_bin)
            is_left = go_left(trees, *np.broadcast_arrays(nodes[entries, None], distinct))
            kept = np.where(is_left, without_right[entries, None], without_left[entries, None])
            used, at = np.unique(words[entries] % WORDS, return_index=True)
            own = np.full((len(distinct), WORDS), _ALL)
            own[:, used] = np.bitwise_and.reduceat(kept, at).T
            tests[block].append((source, n_places, n_masks))
            places.append(own_places.astype(np.uint16))
            masks.append(own)
            n_places, n_masks = n_places + len(by_bin), n_masks + len(own)
        tests = [own + [(0, 0, 0)] * (-len(own) % 4) for own in tests]
        return cls(
            bins,
            np.cumsum([0, *map(len, tests)], dtype=np.int64),
            np.array([test for own in tests for test in own], np.uint32),
            np.concatenate(places),
            _aligned(masks),
            table.reshape(len(block_outputs), -1),
            block_outputs,
        )

    def add_sums(self, kernels: ModuleType, matrix: Array, out: Array) -> None:
        bins, found = self.bins, np.empty((len(matrix), len(self.bins.sources)), np.uint32)
        rows = np.ascontiguousarray(matrix, np.float64)
        kernels.bin_rows(rows, bins.sources, bins.firsts, bins.sizes, bins.edges, found)
        tables = self.starts, self.tests, self.places, self.masks, self.values, self.outputs
        kernels.mask_sums(found, *tables, out)


def _aligned(masks: list[Array]) -> Array:
    """End to end, from the start of a cache line, so that no load reads two lines."""
    room = np.empty(sum(own.size for own in masks) + 16, np.uint32)
    whole = room[-room.ctypes.data % 64 // 4 :][: len(room) - 16]
    np.concatenate(masks, out=whole.reshape(-1, WORDS))
    return whole


def _grouped(keys: Array) -> tuple[Array, list[Array]]:
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return distinct, np.split(order, firsts[1:])


def _distinct(trees: Trees, nodes: Array, values: Array) -> tuple[Array, Array]:
    """One value for each way in which these nodes can treat a row, and each value's way."""
    by_set = trees["kinds"][nodes] == BY_SET
    cuts = np.unique(trees["thresholds"][nodes[~by_set]])
    kinds = np.searchsorted(cuts, values) + np.isnan(values)
    if by_set.any():
        levels = np.where(np.abs(values) < 2**31, values, -1).astype(np.int64)
        is_member = np.isin(levels, members_of_sets(trees, nodes[by_set]))
        kinds += (len(cuts) + 2) * (levels + 1) * is_member
    is_used = np.bincount(kinds) > 0
    places, distinct = (np.cumsum(is_used) - 1)[kinds], np.empty(np.count_nonzero(is_used))
    distinct[places] = values
    return distinct, places


def _lay_out(trees: Trees, outputs: Array) -> tuple[Array, Array, Array]:
    """Each leaf's bit; the bits where each node starts, turns right and ends; blocks' outputs."""
    children, roots = trees["children"], trees["roots"]
    levels, n_nodes = [roots[roots >= 0]], len(children)
    while len(levels[-1]):
        levels.append((below := children[levels[-1]].ravel())[below >= 0])
    # A negative number reaches a leaf's entry from the end.
    sizes = np.ones(n_nodes + len(trees["values"]), np.int64)
    for nodes in reversed(levels):
        sizes[nodes] = sizes[children[nodes]].sum(axis=1)
    firsts, n_words, block_outputs = np.empty_like(sizes), -(-sizes[roots] // BITS), list[int]()
    for output, own in zip(*_grouped(outputs), strict=True):
        before = len(block_outputs) * WORDS + np.cumsum(n_words[own]) - n_words[own]
        firsts[roots[own]] = BITS * before
        block_outputs += [output] * -(-n_words[own].sum() // WORDS)
    for nodes in levels:
        left, right = children[nodes].T
        firsts[left], firsts[right] = firsts[nodes], firsts[nodes] + sizes[left]
    spans = np.array([firsts[:n_nodes], firsts[children[:, 1]], (firsts + sizes)[:n_nodes]])
    return firsts[n_nodes:][::-1], spans, np.array(block_outputs, np.int64)
