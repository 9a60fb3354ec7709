"""The `uniform` strategy, and equal slices of the budget for other strategies to give out."""

import math
from collections.abc import Sequence

import numpy as np

from ..._engine.costs import Costs
from ..trials import SearchHistory, SearchTrial
from .problem import Problem, by_merit
from .race import paired_scores
from .sizing import next_rows, time_limit

TEST_ROWS = 2000  # on the wall clock, every class is scored on the same so many rows


class UniformAllocator:
    """Every class gets the same slice, and the best score wins."""

    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs = problem, costs
        self._reserve = problem.budget / 2 if problem.has_final_fit else 0.0
        self._slices: Slices | None = None
        if problem.needs_all_rows and costs.exact:  # else nothing is known yet
            least = costs.expected(problem.space.shuffled, problem.n_rows, final=True).min()
            self._reserve = max(self._reserve, least)

    def next(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        if self._slices is None:
            everyone = self._problem.space.by_complexity
            size = self._slice_of(left - self._reserve, len(everyone))
            self._slices = Slices(self._problem, self._costs, history, everyone, size)
        return self._slices.next(history, running, left - self._reserve, self._reserve)

    def ranking(self, history: SearchHistory, left: float) -> list[int]:
        return by_merit(self._problem, history, paired_scores(history))

    def _slice_of(self, total: float, count: int) -> float:
        return total / max(count / self._problem.slots, 1)


class Slices:
    """Spends a slice on each member: on the most rows that it buys, then on further splits."""

    def __init__(
        self,
        problem: Problem,
        costs: Costs,
        history: SearchHistory,
        members: np.ndarray,
        size: float,
    ) -> None:
        self._problem, self._costs, self._size = problem, costs, size
        # What each open member had spent before its slice began.
        self._open = {member: history[member].spent for member in members.tolist()}

    def next(
        self, history: SearchHistory, running: Sequence[SearchTrial], spare: float, reserve: float
    ) -> list[SearchTrial]:
        problem, costs, trials, closed = self._problem, self._costs, list[SearchTrial](), []
        busy = {trial.candidate for trial in running}
        # Each timing improves the next prediction, so on the wall clock few are planned ahead.
        most = max(problem.slots, len(history) // 10) if not costs.exact else math.inf
        for member, before in self._open.items():
            if len(trials) >= most or spare < 0:
                break
            if member in busy:
                continue
            allowance = self._size - (history[member].spent - before)
            split, rows = self._next_size(history, member, min(allowance, spare))
            if not rows:
                closed.append(member)
                continue
            limits = {"limit": time_limit(history, allowance, spare), "reserve": reserve}
            trials.append(problem.trial(member, split, rows, TEST_ROWS, **limits))
        for member in closed:
            del self._open[member]
        return trials

    def _next_size(self, history: SearchHistory, member: int, allowance: float) -> tuple[int, int]:
        """A split, and the rows to take from it: 0 if the member is to have no more."""
        problem, costs, summary = self._problem, self._costs, history[member]
        splits = history.splits_due(member)
        if summary.lost or not splits:
            return 0, 0
        split, side = splits[0], problem.side(splits[0])
        if summary.whole:
            return split, side if costs.bound(member, side) <= allowance else 0
        rows = next_rows(problem, costs, history, member, split, summary.n_samples, allowance)
        return split, rows
