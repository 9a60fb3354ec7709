"""Who would win if the comparison ended now, and what its final fit needs."""

from functools import cached_property

import numpy as np

from ..trials import History
from .costs import Costs
from .forecast import Forecast
from .problem import Problem, by_merit
from .race import Race

FINAL_SHARE = 0.68  # of the budget, for a final fit that cannot have all rows
MOST_FINAL = 0.82  # of the budget, for one that can
LEAST_FINAL = 0.35
FREE = 0.75
WORTH = 10.0
FLOOR = 0.03
CAUTION = 0.5  # deviations that are taken off a forecast, when it is to choose the winner


class Standings:
    """`anchor` is the first incumbent: the candidate with the user's own values."""

    def __init__(
        self,
        problem: Problem,
        costs: Costs,
        forecast: Forecast,
        history: History,
        anchor: int,
        left: float,
    ) -> None:
        self.problem, self.costs, self.forecast = problem, costs, forecast
        self.history, self.anchor, self.left = history, anchor, left
        tried = list(dict.fromkeys(trial.candidate for trial in forecast.trials))
        self.tried = np.array([c for c in tried if history[c].status == "scored"] or tried)
        self._rows = self.final_rows(self.tried)
        # Those that ran a whole split and can afford all rows are compared by their scores alone.
        whole = np.array([history[candidate].whole for candidate in self.tried.tolist()])
        self._raced = whole & (self._rows >= problem.n_rows)
        runners = sorted(self.tried[self._raced].tolist(), key=lambda c: c != anchor)
        self.race = Race(history, runners) if runners else None

    @cached_property
    def ranking(self) -> list[int]:
        """By the final model that each would have. The incumbent yields only to evidence."""
        finals = self.tried, np.maximum(self._rows, 1)
        merits = self.forecast.merits(finals)
        assured = merits - CAUTION * self.forecast.process.deviation(finals)
        merit = dict(zip(self.tried.tolist(), assured, strict=True))
        if race := self.race:  # it orders its runners, and any other must beat all of them
            mark = max(merits[self.tried == race.incumbent][0], assured[self._raced].max())
            merit |= {runner: mark - 1e-9 * place for place, runner in enumerate(race.order)}
        too_few = set(self.tried[self._rows < max(self.history.final_rows, 1)].tolist())
        return sorted(by_merit(self.problem, self.history, merit), key=too_few.__contains__)

    @property
    def leader(self) -> int:
        return self.ranking[0]

    @cached_property
    def reserve(self) -> float:
        """What to keep back for the leader's final fit, and for timing it beforehand."""
        problem, costs, summary = self.problem, self.costs, self.history[self.leader]
        rows = self._rows[self.tried == self.leader][0]
        if not problem.refit or rows <= summary.final_rows:
            return 0.0
        if rows < problem.n_rows:
            return LEAST_FINAL * problem.budget
        if rows <= costs.reach * summary.fitted_rows:
            return min(float(costs.bound(self.leader, rows, True)), MOST_FINAL * problem.budget)
        timing, final = costs.expected(self.leader, [rows / costs.reach, rows])
        return min(2 * timing + final, LEAST_FINAL * problem.budget)

    @property
    def time_value(self) -> float:
        """The merit that the leader's final model loses with each unit of the budget spent."""
        problem, half = self.problem, self.left / 2
        if self.reserve != LEAST_FINAL * problem.budget or self.left > FREE * problem.budget:
            return 0.0
        rows = [self.costs.expected_rows(self.leader, problem.n_rows, t, True)[0] for t in (half, 2 * half)]
        less, more = self.forecast.merits((np.full(2, self.leader), np.maximum(rows, 1)))
        return max(more - less, FLOOR) / half / WORTH

    def final_rows(self, candidates: np.ndarray) -> np.ndarray:
        """The rows that each candidate's model would have, if it won now."""
        problem, n_rows = self.problem, self.problem.n_rows
        if not problem.refit:
            return np.full(len(candidates), n_rows)

        def bought(share: float) -> np.ndarray:
            allowance = min(self.left, share * problem.budget)
            return self.costs.expected_rows(candidates, n_rows, allowance, True)

        had = np.array([self.history[candidate].fitted_rows for candidate in candidates.tolist()])
        rows = bought(MOST_FINAL)
        if problem.needs_all_rows:  # while none seems able to afford them, the cheapest is the hope
            return np.where((rows >= rows.max()) | (had >= n_rows), n_rows, 0)
        if rows.min() < n_rows and self.left > FINAL_SHARE * problem.budget:
            rows = np.where(rows < n_rows, bought(FINAL_SHARE), rows)
        return np.maximum(rows, had)
