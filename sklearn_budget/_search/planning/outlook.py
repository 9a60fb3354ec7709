"""What the final model of each promising candidate would be worth, for the time that is left."""

import numpy as np

from ..ledger import Ledger
from .costs import REACH, Costs, interpolate, rows_within
from .curves import Curves
from .problem import Problem

OPTIMISM = 1.5  # deviations
MARGIN = 1.25  # a final fit is planned to take this much less than the time that it has


class Outlook:
    """Tables of cost and merit for a pool of candidates, at the problem's sizes."""

    def __init__(
        self, problem: Problem, costs: Costs, curves: Curves, ledger: Ledger, pool: np.ndarray
    ) -> None:
        self.pool, self._problem, self._curves, sizes = pool, problem, curves, problem.sizes
        standings = [ledger.standing(candidate) for candidate in pool.tolist()]
        self.scored_rows = np.array([standing.scored_rows for standing in standings])
        self.timed_rows = np.array([standing.timed_rows for standing in standings])
        self.tried_rows = np.array([standing.n_samples for standing in standings])
        self.lost_rows = np.array([s.lost.fit.n_samples if s.lost else np.inf for s in standings])
        self.merits = curves.table(pool, sizes)
        # Noise can tilt a curve downwards, but more rows are not expected to harm.
        beyond = sizes >= np.maximum(self.scored_rows, 1)[:, None]
        rising = np.maximum.accumulate(np.where(beyond, self.merits, -np.inf), axis=1)
        self.merits = np.maximum(self.merits, rising)
        self.final_costs = costs.expected(pool, sizes, final=problem.has_final_fit)
        if problem.timed:
            # A fit far larger than any timed needs a stepping stone first.
            stones = costs.expected(pool, np.maximum(sizes / REACH, 1), final=False)
            far = sizes > REACH * self.timed_rows[:, None]
            self.final_costs = MARGIN * self.final_costs + far * stones

    def final_rows(self, left: float) -> np.ndarray:
        """The rows that each candidate's model would have if all that is left went to it."""
        if not self._problem.refit:
            return np.full(len(self.pool), self._problem.sizes[-1])
        rows = rows_within(self.final_costs, self._problem.sizes, left)
        rows = np.maximum(np.where(rows < self.lost_rows, rows, 0), self.timed_rows)
        if not self._problem.needs_all_rows:
            return rows
        # While none seems able to afford all rows, the cheapest is the only hope.
        able = (rows >= self._problem.n_rows) | (
            self.final_costs[:, -1] <= self.final_costs[:, -1].min()
        )
        return np.where(able, self._problem.n_rows, 0)

    def values(self, left: float) -> np.ndarray:
        """The expected merit of those models; minus infinity where there would be none."""
        rows, logs = self.final_rows(left), np.log(self._problem.sizes)
        place = np.interp(np.log(np.maximum(rows, 1)), logs, np.arange(len(logs)))
        return np.where(rows > 0, interpolate(self.merits, place[:, None])[:, 0], -np.inf)

    def hopes(self, left: float) -> np.ndarray:
        """What those models might be worth, if the doubts about them turn out well."""
        rows = np.maximum(self.final_rows(left), 1).astype(float)
        return self.values(left) + OPTIMISM * self._curves.surface.deviation(self.pool, rows)
