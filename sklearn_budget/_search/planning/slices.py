"""The `uniform` strategy, and equal slices of the budget for other strategies to give out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..ledger import Fit, Ledger
from .costs import Costs
from .problem import Problem, by_merit
from .race import paired_scores
from .sizing import next_rows

TEST_ROWS = 2000  # on the wall clock, every class is scored on the same so many rows


def at_risk(left: float, ledger: Ledger) -> float:
    """How much of what is left one fit may overrun into: less, the more fits have been lost."""
    return left / (5 + 2 * ledger.n_lost)


class UniformPolicy:
    """Every class gets the same slice, and the best score wins."""

    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs = problem, costs
        self._reserve = problem.budget / 2 if problem.has_final_fit else 0.0
        self._slices: Slices | None = None
        if problem.needs_all_rows and problem.cost is not None:
            everyone, rows = problem.candidates.shuffled, np.array([problem.n_rows])
            self._reserve = max(self._reserve, costs.expected(everyone, rows, final=True).min())

    def next_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        if self._slices is None:
            everyone = self._problem.candidates.by_complexity
            size = self._slice_of(left - self._reserve, len(everyone))
            self._slices = Slices(self._problem, self._costs, ledger, everyone, size)
        return self._slices.next_fits(ledger, running, left - self._reserve, self._reserve)

    def preference(self, ledger: Ledger, left: float) -> list[int]:
        return by_merit(self._problem, ledger, paired_scores(ledger, self._problem.split_order))

    def _slice_of(self, total: float, count: int) -> float:
        return total / max(count / self._problem.slots, 1)


class Slices:
    """Spends a slice on each member: on the most rows that it buys, then on further splits."""

    def __init__(
        self, problem: Problem, costs: Costs, ledger: Ledger, members: np.ndarray, size: float
    ) -> None:
        self._problem, self._costs, self._size = problem, costs, size
        # What each open member had spent before its slice began.
        self._open = {member: ledger.standing(member).spent for member in members.tolist()}

    def next_fits(
        self, ledger: Ledger, running: Sequence[Fit], spare: float, reserve: float
    ) -> list[Fit]:
        if spare <= 0 and self._problem.timed:
            return []
        self._costs.update(ledger)
        busy, fits, closed = {fit.candidate for fit in running}, [], []
        for member, before in self._open.items():
            if member in busy:
                continue
            allowance = self._size - (ledger.standing(member).spent - before)
            if fit := self._next_fit(ledger, member, min(allowance, spare)):
                # The slice is a plan; only a fit that is far over it is cut off.
                limit = max(2 * allowance, at_risk(spare, ledger))
                fits.append(replace(fit, limit=limit, reserve=reserve))
            else:
                closed.append(member)
            # Each timing improves the next prediction, so on the wall clock few are planned ahead.
            if self._problem.timed and len(fits) >= max(self._problem.slots, len(ledger) // 10):
                break
        for member in closed:
            del self._open[member]
        return fits

    def _next_fit(self, ledger: Ledger, member: int, allowance: float) -> Fit | None:
        problem, standing = self._problem, ledger.standing(member)
        if standing.lost:
            return None
        if standing.whole:
            split = next((s for s in problem.split_order if s not in standing.top), None)
            if split is None:
                return None
            rows = problem.train_sizes[split]
            cost = self._costs.bound(np.array([member]), np.array([rows]), final=False)[0]
            return problem.fit(member, split, rows, TEST_ROWS) if cost <= allowance else None
        split = problem.split_order[0]
        rows = next_rows(
            problem,
            self._costs,
            ledger,
            member,
            done=standing.n_samples,
            high=problem.train_sizes[split],
            allowance=allowance,
            final=False,
        )
        return problem.fit(member, split, rows, TEST_ROWS) if rows else None
