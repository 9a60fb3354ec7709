"""The `coarse` and `fast_rate` strategies, which fit only the classes of a coarse grid."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._engine.costs import Costs
from ..trials import SearchHistory, SearchTrial
from .cover import smallest_cover
from .estimation import estimated_penalty
from .problem import Problem
from .sizing import time_limit
from .uniform import TEST_ROWS, Slices, UniformAllocator

PILOT_SHARE = 0.1  # of the budget, for timing a few classes and estimating their penalties


class CoarseAllocator(UniformAllocator):
    """Only the classes of the grid get a slice, so that each slice is large."""

    def __init__(self, problem: Problem, costs: Costs, *, ratio: float, loss_bound: float) -> None:
        super().__init__(problem, costs)
        self._ratio, self._loss_bound = ratio, loss_bound
        self._pilot: Slices | None = None
        self._size = 0  # the number of slices, once the grid is drawn

    def next(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        if not self._size:
            if (trials := self._pilot_trials(history, running, left)) or running:
                return trials
            self._share_out(history, self._draw_grid(history, left - self._reserve))
        return self._spend(history, running, left)

    def _share_out(self, history: SearchHistory, grid: np.ndarray) -> None:
        self._slices = Slices(self._problem, self._costs, history, grid, self._slice)

    def _spend(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        return super().next(history, running, left)

    def _pilot_trials(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        problem, order = self._problem, self._problem.space.by_complexity
        estimating = problem.penalty is None
        if self._costs.exact and not estimating:  # there is nothing to learn
            return []
        if self._pilot is None:
            # Grids are spaced evenly or geometrically in the dimension, so take some of each.
            ranks = np.linspace(1, len(order), 4)
            if estimating:
                ranks = np.append(ranks, np.geomspace(1, len(order), 6))
            members = order[np.unique(ranks.round().astype(int)) - 1]
            size = self._slice_of(PILOT_SHARE * left, len(members))
            self._pilot = Slices(problem, self._costs, history, members, size)
        trials = self._pilot.next(history, running, left, left / 2)
        return [replace(trial, train_score=estimating) for trial in trials]

    def _draw_grid(self, history: SearchHistory, total: float) -> np.ndarray:
        problem = self._problem
        self._penalty = estimated_penalty(problem.space, history)
        if (penalty := problem.penalty) is not None:
            self._penalty = lambda candidate, rows: penalty(problem.space.params[candidate], rows)

        def penalties(classes: np.ndarray, size: int) -> np.ndarray:
            """γᵢ(nᵢ(T/s)) for each class, and infinity for one that cannot be fitted at all."""
            rows = self._rows(classes, self._slice_of(total, size))
            pairs = zip(classes.tolist(), rows.tolist(), strict=True)
            return np.array([self._penalty(c, n) if n else math.inf for c, n in pairs])

        grid, self._size = smallest_cover(problem.space, penalties, self._ratio, self._loss_bound)
        self._slice = self._slice_of(total, self._size)
        return grid

    def _rows(self, classes: np.ndarray, allowance: float) -> np.ndarray:
        split = self._problem.split_order[0]
        rows = self._costs.expected_rows(classes, self._problem.side(split), allowance)
        return np.array([self._problem.whole_groups(split, n, True) for n in rows.tolist()])


class FastRateAllocator(CoarseAllocator):
    """The largest class wins that beats each smaller one refitted on its own rows."""

    def __init__(
        self, problem: Problem, costs: Costs, *, ratio: float, loss_bound: float, weight: float
    ) -> None:
        super().__init__(problem, costs, ratio=ratio, loss_bound=loss_bound)
        self._weight = weight
        self._own_rows: dict[int, int] = {}

    def ranking(self, history: SearchHistory, left: float) -> list[int]:
        ranking = super().ranking(history, left)
        scores = self._training_scores(history)
        rows = {i: n for i, n in self._own_rows.items() if (i, n) in scores}

        def passes(i: int) -> bool:
            def merit(j: int) -> float:
                return scores.get((j, rows[i]), math.inf) - self._weight * self._penalty(j, rows[j])

            # A comparison that was never made is lost.
            return all(merit(i) >= merit(j) for j in rows if self._holds(i, j))

        passing = [i for i in ranking if i in rows and passes(i)]
        largest = [i for i in passing if not any(self._holds(k, i) for k in passing)]
        return list(dict.fromkeys(largest + passing + ranking))

    def _share_out(self, history: SearchHistory, grid: np.ndarray) -> None:
        grid = grid[np.argsort(self._problem.space.complexity[grid], kind="stable")]
        rows = self._rows(grid, self._slice / self._size)
        self._own_rows = {c: n for c, n in zip(grid.tolist(), rows.tolist(), strict=True) if n}

    def _spend(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        problem, split = self._problem, history.splits[0]
        asked = {(trial.candidate, trial.n_samples) for trial in running}
        asked |= {(t.candidate, t.n_samples) for t in history if t.train_score or problem.penalty}
        pairs = list(self._own_rows.items())
        pairs += [(j, n) for i, n in pairs for j in self._own_rows if self._holds(i, j)]
        return [
            problem.trial(
                *(candidate, split, n, TEST_ROWS),
                limit=time_limit(history, self._slice / 2, left),
                reserve=self._reserve,
                keep=n == self._own_rows[candidate],
                train_score=problem.penalty is None,
            )
            for candidate, n in dict.fromkeys(pairs)
            if (candidate, n) not in asked and not history[candidate].lost
        ]

    def _holds(self, larger: int, smaller: int) -> bool:
        space = self._problem.space
        alike = larger != smaller and space.chains[larger] == space.chains[smaller]
        return bool(alike and (space.levels[larger] >= space.levels[smaller]).all())

    def _training_scores(self, history: SearchHistory) -> dict[tuple[int, int], float]:
        return {
            (trial.candidate, trial.n_samples): trial.outcome.train_score
            for trial in history
            if trial.outcome.status == "scored" and math.isfinite(trial.outcome.train_score)
        }
