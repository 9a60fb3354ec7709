"""The observations that tuning uses, and batches of them with their splits."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..._design import Array
from ..sample import N_FOLDS, Sample


@dataclass(frozen=True)
class Batch:
    """Observations in `cells`, each of which lies on the same side of every split.

    `train` and `test` say, for each split and cell, whether the cell is on that side.
    """

    observations: Array
    cells: list[slice]
    train: Array
    test: Array


class Pool:
    """Up to about `size` observations: a row that stands for several appears several times.

    A fifth of the splits are check splits. The gradient steps never see their test rows, which can
    therefore say whether those steps have helped.
    """

    def __init__(self, sample: Sample, size: int) -> None:
        some, places = sample.thinned(size)
        copies = np.ceil(some.counts * min(size / some.counts.sum(), 1)).astype(np.intp)
        own = np.repeat(np.arange(len(copies)), copies)
        turn = np.arange(len(own)) - np.repeat(np.cumsum(copies) - copies, copies)
        self.places, self.folds = places[own], some.folds[own]
        self.weights = (some.weights / copies)[own] * len(own)
        if some.splits:
            self._train, self._test = (np.array(some.splits)[:, :, own] > 0).swapaxes(0, 1)
        else:
            self.folds = ((self.folds + turn) % N_FOLDS).astype(np.int8)
            self._test = self.folds == np.arange(N_FOLDS)[:, None]
            self._train = ~self._test
        self._rng = np.random.default_rng(0)
        self._order = self._rng.permutation(len(own))
        splits = np.arange(len(self._test))
        self._checking, self._learning = (
            splits[::-N_FOLDS],
            np.setdiff1d(splits, splits[::-N_FOLDS]),
        )
        unseen = ~self._test[self._checking].any(axis=0)
        self._learning = self._learning[
            (self._train[self._learning] & unseen).any(axis=1)
            & (self._test[self._learning] & unseen).any(axis=1)
        ]
        if not len(self._learning):  # a single split has to serve both purposes
            self._learning, unseen = self._checking, np.ones_like(unseen)
        self._learnable = np.flatnonzero(unseen)

    def __len__(self) -> int:
        return len(self.places)

    def landmarks(self, rank: int) -> Array:
        """Random distinct rows. Those for a lower rank come first."""
        some = self._order[: 8 * rank]
        return some[np.sort(np.unique(self.places[some], return_index=True)[1])][:rank]

    def whole(self, size: int) -> Batch:
        """The same observations at every call, on splits of both kinds."""
        return self._batch(self._order[-size:], np.arange(len(self._test)))

    def checking(self, size: int) -> Batch:
        """The same observations at every call, on the check splits."""
        # Test rows are cheap, since no Gram matrix is made of them, so they get twice their share.
        tested = self._test[self._checking].any(axis=0)[self._order]
        chosen = np.append(self._order[~tested][-size:], self._order[tested][-size // 2 :])
        return self._batch(chosen, self._checking)

    def learning(self, size: int) -> Batch:
        """Fresh observations at every call, on the other splits."""
        chosen = self._learnable
        if size < len(chosen):
            chosen = self._rng.choice(chosen, size, replace=False)
        return self._batch(chosen, self._rng.permutation(self._learning))

    def _batch(self, chosen: Array, splits: Array) -> Batch:
        splits = splits[:: -(-len(splits) // N_FOLDS)]
        sides = np.vstack([self._train[splits][:, chosen], self._test[splits][:, chosen]])
        patterns = (1 << np.arange(len(sides))) @ sides
        order = np.argsort(patterns, kind="stable")
        edges = np.append(np.flatnonzero(np.diff(patterns[order], prepend=-1)), len(order))
        train, test = np.split(sides[:, order[edges[:-1]]], 2)
        return Batch(chosen[order], [slice(*pair) for pair in pairwise(edges)], train, test)
