"""Nested samples of the rows on each side of each split."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from .ledger import FINAL
from .strata import level_codes

LEADING_ROWS = 3  # so many rows of each class come before any other row
LEVEL_SPACING = 10  # rows brought forward for their level make at most a tenth of a sample


class Samples:
    """Draws rows so that a sample holds every smaller one, and keeps the splitter's row order.

    All rows share one random, stratified priority. Each side then brings forward the first rows
    of its classes and, on a training side, of its columns' levels. Nothing is computed until a
    side is thinned.
    """

    def __init__(
        self,
        X: Any,
        n_rows: int,
        splits: Iterable[tuple[Any, Any]],
        classes: np.ndarray | None,
        seed: int,
    ) -> None:
        self._X, self._classes, self.seed = X, classes, seed
        self._all = np.arange(n_rows, dtype=np.min_scalar_type(-max(n_rows, 2**31 - 1)))
        # Indexing turns masks and negative numbers into plain row numbers.
        self.splits = [(self._all[train], self._all[test]) for train, test in splits]
        self._orders: dict[tuple[int, bool], np.ndarray] = {}

    @property
    def n_rows(self) -> int:
        return len(self._all)

    @cached_property
    def class_sizes(self) -> np.ndarray:
        counts = np.array([self.n_rows]) if self._classes is None else np.bincount(self._classes)
        return counts[counts > 0]

    def split_order(self) -> list[int]:
        """The order in which to use the splits: the latest first if they run forward in time."""
        order = list(range(len(self.splits)))
        if all(test.size and train.max() < test.min() for train, test in self.splits):
            order.sort(key=lambda split: -self.splits[split][1].max())
        return order

    def train(self, split: int, n_samples: int) -> np.ndarray:
        """Rows to fit on: from a split's training side, or from all rows for `FINAL`."""
        return self._sample(split, n_samples, training=True)

    def test(self, split: int, n_samples: int) -> np.ndarray:
        """Rows to score on."""
        return self._sample(split, n_samples, training=False)

    def columns_missing_levels(self, split: int, n_samples: int) -> list[str]:
        """The columns with a level that the training side has and this sample of it lacks."""
        side, rows = self._side(split, training=True), self.train(split, n_samples)
        if len(rows) == len(side):
            return []
        return [
            name
            for name, codes in self._levels.items()
            if _count_distinct(codes[rows]) < _count_distinct(codes[side])
        ]

    def _side(self, split: int, training: bool) -> np.ndarray:
        return self._all if split == FINAL else self.splits[split][0 if training else 1]

    def _sample(self, split: int, n_samples: int, training: bool) -> np.ndarray:
        side = self._side(split, training)
        if n_samples >= len(side):
            return side
        if (split, training) not in self._orders:
            self._orders[split, training] = self._order(side, training)
        return side[np.sort(self._orders[split, training][:n_samples])]

    @cached_property
    def _levels(self) -> dict[str, np.ndarray]:
        return level_codes(self._X)

    @cached_property
    def _priority(self) -> np.ndarray:
        """A number in [0, 1) for each row, evenly spaced within each class."""
        rng = np.random.default_rng(self.seed)
        rows = rng.permutation(self._all)
        if self._classes is not None:
            narrow = self._classes.astype(np.min_scalar_type(self._classes.max()))  # radix sort
            rows = rows[np.argsort(narrow[rows], kind="stable")]
        priority = np.empty(self.n_rows)
        priority[rows] = np.concatenate(
            [(np.arange(size) + rng.random()) / size for size in self.class_sizes]
        )
        return priority

    def _order(self, side: np.ndarray, training: bool) -> np.ndarray:
        """Positions within `side`, in the order in which samples take them."""
        order = np.argsort(self._priority[side]).astype(side.dtype)
        rows = side[order]
        place = np.arange(len(side), dtype=float)
        if training:
            firsts = sorted((_firsts(codes[rows]) for codes in self._levels.values()), key=len)
            brought = 0
            for first in firsts:
                if len(first) * LEVEL_SPACING < len(side):
                    late = first[place[first] >= LEVEL_SPACING * brought]
                    slots = LEVEL_SPACING * (brought + np.arange(len(late)))
                    place[late] = np.minimum(place[late], slots)
                    brought += len(late)
        if self._classes is not None:
            classes = self._classes[rows] + 1
            for turn in range(LEADING_ROWS):
                first = _firsts(classes)
                first = first[classes[first] > 0]
                place[first], classes[first] = turn - LEADING_ROWS, 0
        return order[np.argsort(place, kind="stable")]


def _firsts(codes: np.ndarray) -> np.ndarray:
    """Where each distinct code first occurs, in rising order."""
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return np.sort(first[first < len(codes)])


def _count_distinct(codes: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(codes)))
