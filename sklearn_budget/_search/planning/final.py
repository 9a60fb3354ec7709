"""The final fit: the winner, on as many of all the rows as the rest of the budget buys."""

from collections.abc import Sequence

import numpy as np

from ..ledger import FINAL, Fit, Ledger
from .costs import Costs
from .outlook import MARGIN
from .problem import Problem
from .sizing import next_rows


class FinalFit:
    """Plans one fit after another, while a larger one is worth making."""

    def __init__(
        self, problem: Problem, costs: Costs, ledger: Ledger, winner: int, held_rows: int
    ) -> None:
        self._problem, self._costs, self._winner = problem, costs, winner
        self._n_earlier = len(ledger)
        self._held_rows = held_rows  # of the winner's model that is already at hand

    def next_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        finals = [
            r
            for r in ledger.records[self._n_earlier :]
            if r.fit.split == FINAL and r.fit.candidate == self._winner
        ]
        if running or any(record.outcome.status != "fitted" for record in finals):
            return []
        self._costs.update(ledger)
        problem = self._problem
        done = max([self._held_rows, *(record.fit.n_samples for record in finals)])
        rows = next_rows(
            problem,
            self._costs,
            ledger,
            self._winner,
            done=done,
            high=problem.n_rows,
            allowance=left - problem.cushion,
            final=True,
            grace=problem.cushion + problem.grace,
        )
        if problem.needs_all_rows and done < problem.n_rows:
            rows = self._towards_all(rows, left)
        return [Fit(self._winner, FINAL, rows, keep=True)] if rows else []

    def _towards_all(self, rows: int, left: float) -> int:
        """Where only all rows will do, a cautious fit on fewer must not take their time."""
        problem, sizes = self._problem, np.array([max(rows, 1), self._problem.n_rows])
        part, full = self._costs.expected(np.array([self._winner]), sizes, final=True)[0]
        if full > left + problem.grace or (rows and MARGIN * (part + full) <= left):
            return rows
        return problem.n_rows
