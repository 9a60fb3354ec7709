"""The `coarse` and `fast_rate` strategies, which fit only the classes of a coarse grid."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..ledger import Fit, Ledger
from .costs import Costs
from .cover import smallest_cover
from .estimation import estimated_penalty
from .problem import Problem
from .sizing import affordable_rows
from .slices import TEST_ROWS, Slices, UniformPolicy, at_risk

PILOT_SHARE = 0.1  # of the budget, for timing a few classes and estimating their penalties


class CoarsePolicy(UniformPolicy):
    """Only the classes of the grid get a slice, so that each slice is large."""

    def __init__(self, problem: Problem, costs: Costs, *, ratio: float, loss_bound: float) -> None:
        super().__init__(problem, costs)
        self._ratio, self._loss_bound = ratio, loss_bound
        self._pilot: Slices | None = None
        self._grid: np.ndarray | None = None
        self._slice = 0.0

    def next_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        if self._grid is None:
            if (fits := self._pilot_fits(ledger, running, left)) or running:
                return fits
            self._draw_grid(ledger, left - self._reserve)
        return self._spend(ledger, running, left)

    def _spend(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        if self._slices is None:
            assert self._grid is not None
            self._slices = Slices(self._problem, self._costs, ledger, self._grid, self._slice)
        return super().next_fits(ledger, running, left)

    def _pilot_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        problem, order = self._problem, self._problem.candidates.by_complexity
        estimating = problem.penalty is None
        if not problem.timed and not estimating:
            return []
        if self._pilot is None:
            # Grids are spaced evenly or geometrically in the dimension, so take some of each.
            ranks = np.linspace(1, len(order), 4)
            if estimating:
                ranks = np.append(ranks, np.geomspace(1, len(order), 6))
            members = order[np.unique(ranks.round().astype(int)) - 1]
            size = self._slice_of(PILOT_SHARE * left, len(members))
            self._pilot = Slices(problem, self._costs, ledger, members, size)
        fits = self._pilot.next_fits(ledger, running, left, left / 2)
        return [replace(fit, train_score=estimating) for fit in fits]

    def _draw_grid(self, ledger: Ledger, total: float) -> None:
        problem = self._problem
        self._costs.update(ledger)
        self._penalty = problem.penalty or estimated_penalty(problem.candidates, ledger)

        def penalties(classes: np.ndarray, size: int) -> np.ndarray:
            """γᵢ(nᵢ(T/s)) for each class, and infinity for one that cannot be fitted at all."""
            rows = self._rows(classes, self._slice_of(total, size))
            pairs = zip(classes.tolist(), rows.tolist(), strict=True)
            return np.array([self._penalty(c, n) if n else math.inf for c, n in pairs])

        self._grid, self._size = smallest_cover(
            problem.candidates, penalties, self._ratio, self._loss_bound
        )
        self._slice = self._slice_of(total, self._size)

    def _rows(self, classes: np.ndarray, allowance: float) -> np.ndarray:
        side = self._problem.train_sizes[self._problem.split_order[0]]
        return affordable_rows(self._problem, self._costs, classes, side, allowance)


class FastRatePolicy(CoarsePolicy):
    """The largest class wins that beats each smaller one refitted on its own rows."""

    def __init__(
        self, problem: Problem, costs: Costs, *, ratio: float, loss_bound: float, weight: float
    ) -> None:
        super().__init__(problem, costs, ratio=ratio, loss_bound=loss_bound)
        self._weight = weight
        self._own_rows: dict[int, int] | None = None

    def preference(self, ledger: Ledger, left: float) -> list[int]:
        ranking = super().preference(ledger, left)
        fits = self._training_scores(ledger)
        rows = {i: n for i, n in (self._own_rows or {}).items() if (i, n) in fits}

        def passes(i: int) -> bool:
            def merit(j: int) -> float:
                return fits.get((j, rows[i]), math.inf) - self._weight * self._penalty(j, rows[j])

            # A comparison that was never made is lost.
            return all(merit(i) >= merit(j) for j in rows if self._holds(i, j))

        passing = [i for i in ranking if i in rows and passes(i)]
        largest = [i for i in passing if not any(self._holds(k, i) for k in passing)]
        return list(dict.fromkeys(largest + passing + ranking))

    def _spend(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        problem, split = self._problem, self._problem.split_order[0]
        if self._own_rows is None:
            assert self._grid is not None
            grid = self._grid[np.argsort(problem.candidates.complexity[self._grid], kind="stable")]
            rows = self._rows(grid, self._slice / self._size)
            self._own_rows = {c: n for c, n in zip(grid.tolist(), rows.tolist(), strict=True) if n}
        asked = {(fit.candidate, fit.n_samples) for fit in running}
        asked |= {
            (record.fit.candidate, record.fit.n_samples)
            for record in ledger
            if record.fit.train_score or problem.penalty is not None
        }
        pairs = [(i, n) for i, n in self._own_rows.items()]
        pairs += [(j, n) for i, n in pairs for j in self._own_rows if self._holds(i, j)]
        return [
            replace(
                problem.fit(candidate, split, n, TEST_ROWS),
                limit=max(self._slice, at_risk(left, ledger)),
                reserve=self._reserve,
                keep=n == self._own_rows[candidate],
                train_score=problem.penalty is None,
            )
            for candidate, n in dict.fromkeys(pairs)
            if (candidate, n) not in asked and not ledger.standing(candidate).lost
        ]

    def _holds(self, larger: int, smaller: int) -> bool:
        space = self._problem.candidates
        alike = larger != smaller and space.chains[larger] == space.chains[smaller]
        return bool(alike and (space.levels[larger] >= space.levels[smaller]).all())

    def _training_scores(self, ledger: Ledger) -> dict[tuple[int, int], float]:
        return {
            (record.fit.candidate, record.fit.n_samples): record.outcome.train_score
            for record in ledger
            if record.outcome.status == "scored" and math.isfinite(record.outcome.train_score)
        }
