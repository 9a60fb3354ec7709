"""Nested samples of the rows on each side of each split."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from .strata import level_codes, numbered
from .trials import FINAL

LEADING_ROWS = 3  # so many rows of each class come before any other row
RARE_ROWS = 10  # and so many come early, since resamplers and inner splits need several
LARGE_GROUP = 0.02  # of the rows: a group with more, and more than 32, is thinned like any rows
SPACING = 10  # rows brought forward for a level, or for a rare class, make a tenth of a sample


class Samples:
    """Draws rows so that a sample holds every smaller one, and keeps the splitter's row order.

    All rows share one random, stratified order. Each side then brings forward the first rows
    of its classes and, on a training side, of its columns' levels. Nothing is computed until a
    side is thinned. Given `groups`, the rows of each come together.
    """

    def __init__(
        self,
        X: Any,
        n_rows: int,
        splits: Iterable[tuple[Any, Any]],
        classes: np.ndarray | None,
        seed: int,
        groups: Any = None,
        numbers_are_levels: bool = False,
    ) -> None:
        self._groups, self._numbers_are_levels = groups, numbers_are_levels
        self._rare_rows = RARE_ROWS
        self._X, self._classes, self.seed = X, classes, seed
        self._all = np.arange(n_rows, dtype=np.min_scalar_type(-max(n_rows, 2**31 - 1)))
        # Indexing turns masks and negative numbers into plain row numbers.
        self.splits = [(self._all[train], self._all[test]) for train, test in splits]
        self._orders: dict[tuple[int, bool], np.ndarray] = {}

    def use_format_1(self) -> None:
        """Draw the samples that a checkpoint of format 1 means, since it stores only sizes."""
        self._groups, self._numbers_are_levels, self._rare_rows = None, False, LEADING_ROWS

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

    def whole_groups(self, split: int, n_samples: int, training: bool) -> int:
        """The largest size up to `n_samples` whose sample cuts no group in two, if there is one."""
        side = self._side(split, training)
        if self._groups is None or n_samples >= len(side):
            return n_samples
        units = self._units[side[self._order(split, training)[: n_samples + 1]]]
        return int(np.argmax(units == units[-1])) or n_samples

    def columns_missing_levels(self, split: int, n_samples: int) -> list[str]:
        """The columns with a level that the training side has and this sample of it lacks."""
        side, rows = self._side(split, training=True), self.train(split, n_samples)
        levels = self._levels if len(rows) < len(side) else {}
        return [name for name, of in levels.items() if not np.isin(of[side], of[rows]).all()]

    def _side(self, split: int, training: bool) -> np.ndarray:
        return self._all if split == FINAL else self.splits[split][0 if training else 1]

    def _sample(self, split: int, n_samples: int, training: bool) -> np.ndarray:
        side = self._side(split, training)
        if n_samples >= len(side):
            return side
        return side[np.sort(self._order(split, training)[:n_samples])]

    @cached_property
    def _levels(self) -> dict[str, np.ndarray]:
        return level_codes(self._X, numbers=self._numbers_are_levels)

    @cached_property
    def _units(self) -> np.ndarray:
        """For each row, the first row of its group, or itself if that group is large."""
        codes = numbered(np.ravel(self._groups))
        first = np.unique(codes, return_index=True)[1]
        large = np.bincount(codes) > max(LARGE_GROUP * self.n_rows, 32)
        return np.where(large[codes], self._all, first[codes])

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Each row's place in a random order, along which every class is evenly spread."""
        rng = np.random.default_rng(self.seed)
        rows = rng.permutation(self._all)
        if self._classes is not None:
            rows = rows[np.argsort(self._classes[rows], kind="stable")]
        spread = [(np.arange(size) + rng.random()) / size for size in self.class_sizes]
        ranks = np.empty_like(self._all)
        ranks[rows[np.argsort(np.concatenate(spread), kind="stable")]] = self._all
        return ranks

    def _order(self, split: int, training: bool) -> np.ndarray:
        """Positions within a side, in the order in which samples take them."""
        if (split, training) not in self._orders:
            self._orders[split, training] = self._arrange(self._side(split, training), training)
        return self._orders[split, training]

    def _arrange(self, side: np.ndarray, training: bool) -> np.ndarray:
        units = side if self._groups is None else self._units[side]
        # Sorting a rank and a position packed in one integer is several times quicker than argsort.
        packed = (self._ranks[units].astype(np.uint64) << 32) | np.arange(len(side), dtype="u4")
        order = np.sort(packed).astype(np.uint32)
        rows, place = side[order], np.arange(len(side), dtype=float)
        if training:
            firsts = sorted((_firsts(codes[rows]) for codes in self._levels.values()), key=len)
            _bring_forward(place, [first for first in firsts if len(first) * SPACING < len(side)])
        if self._classes is not None:
            classes = self._classes[rows]
            by_class, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
            starts, n_turns = sizes.cumsum() - sizes, self._rare_rows if training else LEADING_ROWS
            turns = [np.sort(by_class[starts[sizes > turn] + turn]) for turn in range(n_turns)]
            _bring_forward(place, turns[LEADING_ROWS:])
            for turn, first in enumerate(turns[:LEADING_ROWS]):
                place[first] = turn - LEADING_ROWS
        if self._groups is not None:  # a group comes as early as any of its rows would
            earliest = np.full(self.n_rows, np.inf)
            np.minimum.at(earliest, units[order], place)
            return order[np.lexsort((units[order], earliest[units[order]]))]
        return order[np.argsort(place, kind="stable")]


def _bring_forward(place: np.ndarray, batches: list[np.ndarray]) -> None:
    """Give each batch's rows the next of every `SPACING`-th place, unless they come sooner."""
    brought = 0
    for batch in batches:
        late = batch[place[batch] >= SPACING * brought]
        place[late] = np.minimum(place[late], SPACING * (brought + np.arange(len(late))))
        brought += len(late)


def _firsts(codes: np.ndarray) -> np.ndarray:
    """Where each distinct code first occurs, in rising order."""
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return np.sort(first[first < len(codes)])
