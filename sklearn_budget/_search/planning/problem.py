"""What a strategy may know about a search, and what it must answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ..candidates import Candidates
from ..ledger import Fit, Ledger

PerCandidate = Callable[[int, int], float]  # of a candidate and a number of rows


@dataclass(frozen=True)
class Problem:
    candidates: Candidates
    budget: float
    n_rows: int
    train_sizes: Sequence[int]
    test_sizes: Sequence[int]
    split_order: Sequence[int]
    min_rows: int = 2  # the smallest sample that holds every class
    min_test_rows: int = 0  # the smallest validation sample that shows the rarer classes
    slots: int = 1  # how many fits spend the same stretch of the budget
    refit: bool = True
    needs_all_rows: bool = False  # only a candidate that can afford them may win
    cost: PerCandidate | None = None  # None on the wall clock
    penalty: PerCandidate | None = None  # None for the held-out criterion

    @property
    def timed(self) -> bool:
        return self.cost is None

    @property
    def has_final_fit(self) -> bool:
        return self.refit and (self.penalty is None or self.needs_all_rows)

    @property
    def overtime(self) -> float:
        """How long past its budget the search may take to return."""
        return 0.05 * self.budget + 0.5 if self.timed else 0.0

    @property
    def grace(self) -> float:
        """The part of the overtime that a late final fit may have. The rest is for returning it."""
        return 0.6 * self.overtime

    @property
    def cushion(self) -> float:
        """Kept back beside a final fit's own time, for planning it and for delays."""
        return 0.1 * self.overtime

    @cached_property
    def sizes(self) -> np.ndarray:
        """Rising sample sizes at which costs and scores are tabulated: halvings, then all rows."""
        side = self.train_sizes[self.split_order[0]]
        halvings = np.ceil(side / 2.0 ** np.arange(side.bit_length())).astype(int)
        return np.union1d(halvings[halvings >= self.min_rows], [side, max(side, self.n_rows)])

    def fit(self, candidate: int, split: int, n_samples: int, n_test_samples: int) -> Fit:
        """A scored fit, cut to the split's sizes. Scoring is thinned only if it costs time."""
        n_test = self.test_sizes[split]
        if self.timed:
            n_test = min(n_test, max(n_test_samples, self.min_test_rows))
        return Fit(int(candidate), split, int(min(n_samples, self.train_sizes[split])), int(n_test))


class Policy(Protocol):
    """A strategy at work on one problem."""

    def next_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        """Fits to make, in order. None, with none running, ends the comparison."""

    def preference(self, ledger: Ledger, left: float) -> list[int]:
        """The candidates that have a score, the best first, with `left` for a final fit."""


def by_merit(problem: Problem, ledger: Ledger, merit: dict[int, float]) -> list[int]:
    """Sort candidates by merit. A tie goes to more rows, the simpler, then the grid's order."""

    def key(candidate: int) -> tuple[bool, float, int, float, int]:
        standing = ledger.standings[candidate]
        return (
            standing.status != "scored",
            # Means of the same scores in another order must tie.
            -float(f"{merit[candidate]:.14g}"),
            -standing.n_samples,
            problem.candidates.complexity[candidate],
            candidate,
        )

    return sorted(merit, key=key)
