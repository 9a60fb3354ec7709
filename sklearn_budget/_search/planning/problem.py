"""What a strategy may know about a search, and what it must answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..._engine.costs import PerCandidate
from ..._engine.space import Space
from ..._engine.trials import FINAL
from ..reuse.kinship import Kinship
from ..rounds import Rounds
from ..trials import SearchHistory, SearchTrial


@dataclass(frozen=True)
class Problem:
    space: Space
    budget: float
    n_rows: int
    train_sizes: Sequence[int]
    test_sizes: Sequence[int]
    split_order: Sequence[int]
    min_rows: int = 2  # the smallest sample that holds every class
    min_test_rows: float = 0  # the smallest validation sample that shows the rarer classes
    slots: int = 1  # how many trials spend the same stretch of the budget
    grace: float = 0.0  # how far past the budget a final fit may run
    restart: float = 2.0  # seconds to replace a worker whose trial was cut off, until it is timed
    refit: bool = True
    needs_all_rows: bool = False  # only a candidate that can afford them may win
    chooses_winner: bool = True  # False if a callable `refit` does
    penalty: PerCandidate | None = None  # None for the held-out criterion
    # From a split, a size and whether it is for training, to a size that cuts no group in two.
    whole_groups: Callable[[int, int, bool], int] = lambda split, n_samples, training: n_samples
    kinship: Kinship | None = None  # None if no work is shared
    rounds: Rounds | None = None  # None if no fit can stop short of its rounds

    @property
    def has_final_fit(self) -> bool:
        return self.refit and (self.penalty is None or self.needs_all_rows)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Rising sample sizes at which candidates are compared: halvings of the training side."""
        side = self.train_sizes[self.split_order[0]]
        halvings = np.ceil(side / 2.0 ** np.arange(side.bit_length())).astype(int)
        sizes = halvings[halvings >= max(self.min_rows, 16)].tolist()
        return np.unique([self.whole_groups(self.split_order[0], n, True) for n in [*sizes, side]])

    def sizes_on(self, split: int) -> np.ndarray:
        """The same, ending with the whole of this split's training side."""
        return np.append(self.sizes[:-1][self.sizes[:-1] < self.side(split)], self.side(split))

    def size_from(self, rows: float, split: int) -> int:
        """The first of those sizes that has so many rows, or else the last."""
        sizes = self.sizes_on(split)
        return int(sizes[min(int(np.searchsorted(sizes, rows)), len(sizes) - 1)])

    def restart_bound(self, history: SearchHistory) -> float:
        """Seconds to keep for a new worker. Like a trial, it may take twice as long as before."""
        return max(self.restart, 2 * history.slowest_restart)

    def side(self, split: int) -> int:
        return self.n_rows if split == FINAL else self.train_sizes[split]

    def history(self) -> SearchHistory:
        return SearchHistory(self.train_sizes, self.split_order, self.space.n_listed)

    def trial(
        self, candidate: int, split: int, rows: float, test_rows: float = np.inf, **options: Any
    ) -> SearchTrial:
        """A trial, cut to the split's sizes."""
        n_samples, n_test = self.whole_groups(split, int(min(rows, self.side(split))), True), 0
        if split != FINAL:
            n_test = int(min(max(test_rows, self.min_test_rows), self.test_sizes[split]))
            n_test = self.whole_groups(split, n_test, False)
        params = self.space.params[candidate]
        options |= {"rounds": None} if self.rounds is None else {}
        return SearchTrial(int(candidate), params, split, n_samples, n_test, **options)


class Allocator(Protocol):
    """A strategy at work on one problem."""

    def next(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        """Trials to make, in order. None, with none running, ends the comparison."""

    def ranking(self, history: SearchHistory, left: float) -> list[int]:
        """The candidates that have a score, the best first, with `left` for a final fit."""


@runtime_checkable
class UsesGrace(Protocol):
    """An allocator that may have a last fit to make when the budget has run out."""

    def in_grace(self, history: SearchHistory, left: float) -> list[SearchTrial]: ...


def by_merit(problem: Problem, history: SearchHistory, merit: dict[int, float]) -> list[int]:
    """Sort candidates by merit. A tie goes to more rows, the simpler, then the grid's order."""

    def key(candidate: int) -> tuple[bool, float, int, float, int]:
        return (
            history[candidate].status != "scored",
            # Means of the same scores in another order must tie.
            -float(f"{merit[candidate]:.14g}"),
            -history[candidate].n_samples,
            problem.space.complexity[candidate],
            candidate,
        )

    return sorted(merit, key=key)
