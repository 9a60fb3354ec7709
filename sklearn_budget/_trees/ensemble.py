"""Many boosters as one, which predicts from the matrix that they share."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._design import Array, map_ranges, spans
from .arrays import Trees, go_left, joined
from .compiler import compiled_kernels
from .features import Feature, Features
from .masks import BITS, WORDS, Masks

_WALKERS = 2**16  # pairs of a row and a tree that descend together, so that they stay in the cache
_MASKED_ROWS = 1000  # of a batch that is worth building the masks for
_TILE_ROWS = 4096
# Seconds on the machine of benchmarks/serving.py: for a word's leaf and for each of its features.
_WORD_SECONDS, _TEST_SECONDS, _STEP_SECONDS = 6e-10, 5e-11, 4e-9


class Ensemble:
    """Each booster's column j is its `features[j]`. Its outputs follow those of the one before.

    Leaves are added up as whole numbers, so no sum depends on the order of the trees, the method or
    the batch. A monotone booster then stays monotone to the last digit.
    """

    def __init__(self, boosters: Sequence[Trees], features: Sequence[Sequence[Feature]]) -> None:
        listed, columns, outputs, first = list[Feature](), [], [], 0
        for booster, own in zip(boosters, features, strict=True):
            used, places = np.unique(booster["columns"], return_inverse=True)
            columns.append((len(listed) + places).astype(np.int32))
            listed += [own[column] for column in used.tolist()]
            outputs.append(first + np.arange(len(booster["roots"])) % booster["n_outputs"])
            first += booster["n_outputs"]
        self._trees = trees = joined(list(boosters), columns)
        self._features, self._outputs = Features.of(listed), np.concatenate(outputs)
        self._by_output = np.argsort(self._outputs, kind="stable")
        self._firsts = np.unique(self._outputs[self._by_output], return_index=True)[1]
        largest = np.abs(trees["values"]).max() * np.bincount(self._outputs).max()
        self._unit = np.ldexp(1.0, max(np.frexp(largest)[1] - 62, -1000))
        self._values = np.rint(trees["values"] / self._unit).astype(np.int64)

    @cached_property
    def _masks(self) -> Masks:
        return Masks.of(self._trees, self._features.listed, self._values, self._outputs)

    @cached_property
    def _suits_masks(self) -> bool:
        return len(self._trees["kinds"]) > 0 and np.less(*self._row_seconds())

    def _row_seconds(self) -> tuple[float, float]:
        """By masks, and by walking."""
        return row_seconds(self._trees, self._features.sources[self._trees["columns"]])

    def sums(self, matrix: Array) -> Array:
        """A column for each output."""
        n_rows, n_trees = len(matrix), len(self._outputs)
        out = np.zeros((n_rows, self._trees["n_outputs"]), np.int64)
        kernels = compiled_kernels(n_rows, n_trees)
        is_masked = "_masks" in vars(self) or (n_rows >= _MASKED_ROWS and self._suits_masks)
        masks = self._masks if kernels and is_masked else None

        def work(start: int, stop: int) -> None:
            for rows in spans(start, stop, _TILE_ROWS if masks else _WALKERS // n_trees + 1):
                if masks and kernels:
                    masks.add_sums(kernels, matrix[rows], out[rows])
                    continue
                values = self._features(matrix[rows])
                leaves = np.empty((n_trees, len(values)), np.int32)
                (kernels.booster_leaves if kernels else self._walk)(values, *self._arrays, leaves)
                found = self._values.take(leaves[self._by_output])
                out[rows] = np.add.reduceat(found, self._firsts).T

        map_ranges(work, n_rows, at_most=n_rows // _MASKED_ROWS if kernels else 1)
        return out * self._unit

    @property
    def _arrays(self) -> list[Array]:
        trees = self._trees
        nodes = trees["roots"], trees["columns"], trees["thresholds"], trees["kinds"]
        return [*nodes, trees["children"], trees["set_bounds"], trees["set_words"]]

    def _walk(self, X: Array, *arrays: Array) -> None:
        """As `kernels.booster_leaves`, a level at a time."""
        trees, leaves = self._trees, arrays[-1].reshape(-1)
        nodes, places = np.repeat(trees["roots"], len(X)), np.arange(len(leaves))
        starts = np.tile(np.arange(len(X)) * X.shape[1], len(trees["roots"]))
        while True:
            leaves[places] = ~nodes
            if not len(going := np.flatnonzero(nodes >= 0)):
                return
            nodes, places, starts = nodes.take(going), places.take(going), starts.take(going)
            is_left = go_left(trees, nodes, X.take(starts + trees["columns"].take(nodes)))
            nodes = trees["children"].take(2 * nodes + ~is_left)


def tree_seconds(n_leaves: float, n_features: int) -> float:
    """What one more tree is expected to add, by masks, to a row of a large batch."""
    return float(np.ceil(n_leaves / BITS)) * (_WORD_SECONDS + n_features * _TEST_SECONDS)


def row_seconds(trees: Trees, columns: Array) -> tuple[float, float]:
    """What a row of a large batch is expected to take: by masks, and by a compiled walk."""
    n_trees, n_leaves = len(trees["roots"]), len(trees["values"])
    n_words = max(n_trees * np.ceil(n_leaves / n_trees / BITS), WORDS * trees["n_outputs"])
    n_tests = len(np.unique(columns[: WORDS * n_leaves // n_trees]))
    depth = 1.5 * np.log2(n_leaves / n_trees)
    return n_words * (_WORD_SECONDS + n_tests * _TEST_SECONDS), n_trees * depth * _STEP_SECONDS
