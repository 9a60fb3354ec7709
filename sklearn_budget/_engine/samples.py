"""Nested samples of the rows on each side of each split."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .splits import Splits
from .strata import level_codes, numbered
from .trials import FINAL

LEADING_ROWS = 3  # so many rows of each class come before any other row
RARE_ROWS = 10  # and so many come early, since resamplers and inner splits need several
LARGE_GROUP = 0.02  # of the rows: a group with more, and more than 32, is thinned like any rows
SPACING = 10  # rows brought forward for a level, or for a rare class, make a tenth of a sample
HEAD = 2**17  # of a side with over four times as many rows, only about so many are arranged


@dataclass(frozen=True)
class SampleRules:
    rare_rows: int = RARE_ROWS
    arranges_all_rows: bool = False  # of a side, however long it is
    heeds_groups: bool = True
    heeds_numeric_levels: bool = True


class Samples:
    """Draws rows so that a sample holds every smaller one, and keeps the splitter's row order.

    All rows share one random, stratified order. Each side then brings forward the first rows
    of its classes and, on a training side, of its columns' levels. Nothing is computed until a
    side is thinned. Given `groups`, the rows of each come together. Of a very large side, a random
    part is arranged so, and the rest follows in no order.
    """

    def __init__(
        self,
        X: Any,
        splits: Splits,
        classes: np.ndarray | None,
        seed: int,
        groups: Any = None,
        numbers_are_levels: bool = False,
    ) -> None:
        self._groups, self._numbers_are_levels = groups, numbers_are_levels
        self._rare_rows, self._head = RARE_ROWS, HEAD
        self._X, self.splits, self._classes, self.seed = X, splits, classes, seed
        self._all, self.n_rows = splits.all, len(splits.all)
        self._orders: dict[tuple[int, bool], np.ndarray] = {}
        self._drawn: dict[tuple[int, int, bool], np.ndarray] = {}  # the latest used comes last

    def follow(self, rules: SampleRules) -> None:
        """Before any sample is drawn. A checkpoint stores only sizes, so its rules must hold."""
        self._rare_rows = rules.rare_rows
        self._head = self.n_rows if rules.arranges_all_rows else HEAD
        self._groups = self._groups if rules.heeds_groups else None
        self._numbers_are_levels &= rules.heeds_numeric_levels

    @property
    def has_groups(self) -> bool:
        return self._groups is not None

    @cached_property
    def class_sizes(self) -> np.ndarray:
        counts = np.array([self.n_rows]) if self._classes is None else np.bincount(self._classes)
        return counts[counts > 0]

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
        units = self._units[side[self._first(split, training, n_samples + 1)]]
        return int(np.argmax(units == units[-1])) or n_samples

    def columns_missing_levels(self, split: int, n_samples: int) -> list[str]:
        """The columns with a level that the training side has and this sample of it lacks."""
        side, rows = self._side(split, training=True), self.train(split, n_samples)
        levels = self._levels if len(rows) < len(side) else {}
        # The first test is quick, and nearly always settles it.
        return [
            name
            for name, of in levels.items()
            if (n_held := len(_firsts(of[rows]))) <= of.max() - of.min()
            and n_held < len(_firsts(of[side]))
        ]

    def _side(self, split: int, training: bool) -> np.ndarray:
        return self._all if split == FINAL else self.splits.side(split, training)

    def _sample(self, split: int, n_samples: int, training: bool) -> np.ndarray:
        side = self._side(split, training)
        if n_samples >= len(side):
            return side
        # A draw from a long side is slow, and the winner's is wanted again after the deadline.
        if (rows := self._drawn.pop(key := (split, n_samples, training), None)) is None:
            rows = side[np.sort(self._first(split, training, n_samples))]
        self._drawn[key] = rows
        while sum(map(len, self._drawn.values())) > self.n_rows:
            del self._drawn[next(iter(self._drawn))]
        return rows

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
        return _ranks(self.n_rows, self._classes, np.random.default_rng(self.seed))

    def _first(self, split: int, training: bool, count: int) -> np.ndarray:
        """The first positions within a side, in the order in which samples take them."""
        side, key = self._side(split, training), (split, training)
        if key not in self._orders and self._groups is None and len(side) > 4 * self._head:
            rng = np.random.default_rng([self.seed, split + 1, training])
            head = self._draw_head(side, training, rng)
            classes = None if self._classes is None else self._classes[side[head]]
            ranks = _ranks(len(head), classes, rng)
            self._orders[key] = head[self._arrange(side[head], ranks, training)]
        elif key not in self._orders:
            ranks = self._ranks[side if self._groups is None else self._units[side]]
            self._orders[key] = self._arrange(side, ranks, training)
        if count <= len(order := self._orders[key]):
            return order[:count]
        # Each further row has a random key, and the least are taken. A shuffle would be slower.
        keys = np.random.default_rng([self.seed, split + 1, 2 + training]).random(len(side), "f4")
        keys[order] = -1
        last = np.partition(keys, count - 1)[count - 1]
        below = np.flatnonzero(keys < last)
        return np.append(below, np.flatnonzero(keys == last)[: count - len(below)])

    def _draw_head(self, side: np.ndarray, training: bool, rng: np.random.Generator) -> np.ndarray:
        """Random positions, and some for each class or level of which those hold too few."""
        head = np.unique(rng.integers(len(side), size=self._head))
        wanted = [(codes, 1) for codes in (self._levels.values() if training else [])]
        for codes, least in wanted + [(c, RARE_ROWS) for c in [self._classes] if c is not None]:
            is_scarce = np.bincount(codes[side[head]], minlength=int(codes.max()) + 1) < least
            if is_scarce[codes.min() :].any() and len(is_scarce) * SPACING < len(side):
                places = rng.permutation(np.flatnonzero(is_scarce[codes[side]]))
                turns = _turns(codes[side[places]], least)
                head = np.union1d(head, places[np.concatenate(turns)])
        return head

    def _arrange(self, side: np.ndarray, ranks: np.ndarray, training: bool) -> np.ndarray:
        # Sorting a rank and a position packed in one integer is several times quicker than argsort.
        packed = (ranks.astype(np.uint64) << 32) | np.arange(len(side), dtype="u4")
        order = np.sort(packed).astype(np.uint32)
        rows, place = side[order], np.arange(len(side), dtype=float)
        if training:
            firsts = sorted((_firsts(codes[rows]) for codes in self._levels.values()), key=len)
            _bring_forward(place, [first for first in firsts if len(first) * SPACING < len(side)])
        if self._classes is not None:
            turns = _turns(self._classes[rows], self._rare_rows if training else LEADING_ROWS)
            _bring_forward(place, turns[LEADING_ROWS:])
            for turn, first in enumerate(turns[:LEADING_ROWS]):
                place[first] = turn - LEADING_ROWS
        if self._groups is not None:  # a group comes as early as any of its rows would
            units, earliest = self._units[rows], np.full(self.n_rows, np.inf)
            np.minimum.at(earliest, units, place)
            return order[np.lexsort((units, earliest[units]))]
        return order[np.argsort(place, kind="stable")]


def _ranks(count: int, classes: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Each row's place in a random order, along which every class is evenly spread."""
    rows, sizes = rng.permutation(count), np.array([count])
    if classes is not None:
        rows, sizes = rows[np.argsort(classes[rows], kind="stable")], np.bincount(classes)
    spread = [(np.arange(size) + rng.random()) / size for size in sizes[sizes > 0]]
    ranks = np.empty(count, dtype=np.uint32)
    ranks[rows[np.argsort(np.concatenate(spread), kind="stable")]] = np.arange(count)
    return ranks


def _turns(codes: np.ndarray, count: int) -> list[np.ndarray]:
    """Where each distinct code occurs for the first time, where for the second, and so on."""
    by_code, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    return [
        np.sort(by_code[(sizes.cumsum() - sizes)[sizes > turn] + turn]) for turn in range(count)
    ]


def _bring_forward(place: np.ndarray, batches: list[np.ndarray]) -> None:
    """Give each batch's rows the next of every `SPACING`-th place, unless they come sooner."""
    brought = 0
    for batch in batches:
        late = batch[place[batch] >= SPACING * brought]
        place[late] = np.minimum(place[late], SPACING * (brought + np.arange(len(late))))
        brought += len(late)


def _firsts(codes: np.ndarray) -> np.ndarray:
    """Where each distinct code first occurs, in rising order."""
    first = np.full(int(codes.max()) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return np.sort(first[first < len(codes)])
