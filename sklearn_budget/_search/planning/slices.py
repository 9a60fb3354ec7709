"""The `uniform` and `coarse` strategies: an equal slice of the budget for each of some classes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..ledger import Fit, Ledger
from .costs import Costs
from .cover import smallest_cover
from .problem import Problem, by_merit
from .sizing import affordable_rows, next_rows

TEST_ROWS = 2000  # on the wall clock, every class is scored on the same so many rows
PILOT_SHARE = 0.1  # of the budget, for timing a few classes before the coarse grid is drawn


class UniformPolicy:
    """Every class gets the same slice, and the best score wins."""

    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs = problem, costs
        self._reserve = problem.budget / 2 if problem.has_final_fit else 0.0
        self._slices: Slices | None = None

    def next_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        if self._slices is None:
            everyone = self._problem.candidates.by_complexity
            self._slices = self._share(everyone, ledger, left - self._reserve)
        return self._slices.next_fits(ledger, running, left - self._reserve, self._reserve)

    def preference(self, ledger: Ledger, left: float) -> list[int]:
        return by_merit(self._problem, ledger, ledger.mean_scores())

    def _share(self, members: np.ndarray, ledger: Ledger, total: float, count: int = 0) -> "Slices":
        count = count or len(members)
        size = total * min(self._problem.slots / count, 1)
        return Slices(self._problem, self._costs, ledger, members.tolist(), size)


class CoarsePolicy(UniformPolicy):
    """Only the classes of a coarse grid get a slice, so that each slice is large."""

    def __init__(self, problem: Problem, costs: Costs, *, ratio: float, loss_bound: float) -> None:
        super().__init__(problem, costs)
        self._ratio, self._loss_bound = ratio, loss_bound
        self._pilot: Slices | None = None

    def next_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        problem = self._problem
        if self._slices is None:
            if problem.timed:
                if self._pilot is None:
                    by_complexity = problem.candidates.by_complexity
                    spread = np.unique(np.linspace(0, len(by_complexity) - 1, 4).astype(int))
                    self._pilot = self._share(by_complexity[spread], ledger, PILOT_SHARE * left)
                if (fits := self._pilot.next_fits(ledger, running, left, left / 2)) or running:
                    return fits
            self._costs.update(ledger)
            members, count = smallest_cover(
                problem.candidates,
                lambda classes, s: self._penalties(classes, left * min(problem.slots / s, 1)),
                self._ratio,
                self._loss_bound,
            )
            self._slices = self._share(members, ledger, left, count)
        return super().next_fits(ledger, running, left)

    def _penalties(self, classes: np.ndarray, allowance: float) -> np.ndarray:
        """γᵢ(nᵢ) for each class, and infinity for one that the allowance cannot fit at all."""
        problem = self._problem
        assert problem.penalty is not None
        rows = affordable_rows(problem, self._costs, classes, problem.n_rows, allowance)
        pairs = zip(classes.tolist(), rows.tolist(), strict=True)
        return np.array([problem.penalty(c, n) if n else math.inf for c, n in pairs])


class Slices:
    """Spends a slice on each member: on the most rows that it buys, then on further splits."""

    def __init__(
        self, problem: Problem, costs: Costs, ledger: Ledger, members: list[int], size: float
    ) -> None:
        self._problem, self._costs, self._size = problem, costs, size
        # What each open member had spent before its slice began.
        self._open = {member: ledger.standing(member).spent for member in members}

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
                limit = max(2 * allowance, spare / (5 + 2 * ledger.n_lost))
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
