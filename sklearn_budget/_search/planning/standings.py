"""Who would win if the comparison ended now, and what its final fit needs."""

from functools import cached_property

import numpy as np

from ..._engine.costs import Costs
from ..trials import SearchHistory
from .boosting import Boosting
from .forecast import Forecast
from .problem import Problem, by_merit
from .race import Race

# Chosen on the replays in benchmarks/.
FINAL_SHARE = 2 / 3  # the most of the budget that is kept back for a final fit
CAUTION = 0.5  # deviations that are taken off a forecast when it is to choose the winner
MARKUP = 2.0  # on the value of the final fit's time, since forecasts overrate what trials will gain


class Standings:
    """`anchor` is the first incumbent: the candidate with the user's own values."""

    def __init__(
        self,
        problem: Problem,
        costs: Costs,
        forecast: Forecast,
        history: SearchHistory,
        anchor: int,
        left: float,
    ) -> None:
        self.problem, self.costs, self.forecast = problem, costs, forecast
        self.history, self.anchor, self.left = history, anchor, left
        self.least_reserve = 0.0  # kept back whoever leads
        tried = list(forecast.scores)
        self.tried = np.array([c for c in tried if history[c].status == "scored"] or tried)
        self._rows = self.final_rows(self.tried)
        # Those that ran a whole split and can afford all rows are compared by their scores alone.
        whole = np.array([history[candidate].whole for candidate in self.tried.tolist()])
        self._raced = whole & (self._rows >= problem.n_rows)
        runners = self.tried[self._raced].tolist()
        self.boosting: Boosting | None = None
        own, split = history[anchor].top.get(history.splits[0]), history.splits[0]
        had_all_rows = own and own.n_samples >= problem.side(split) and anchor in forecast.scores
        if problem.rounds is not None and problem.rounds.are_free and had_all_rows:
            self.boosting = Boosting(problem, costs, forecast, history, anchor)
        runners.sort(key=lambda c: (c != anchor, -forecast.means.get(c, -np.inf)))
        self.race = Race(history, runners) if runners else None

    @cached_property
    def ranking(self) -> list[int]:
        """By the final model that each would have. The incumbent yields only to evidence."""
        finals = self.tried, np.maximum(self._rows, 1)
        merits = self.forecast.merits(finals) - CAUTION * self.forecast.process.deviation(finals)
        merit = dict(zip(self.tried.tolist(), merits, strict=True))
        if race := self.race:
            # Any other must promise more than its runners, and have scored above the incumbent.
            mark, scores = merits[self._raced].max(), self.forecast.scores
            unproven = (c for c in merit if scores[c] <= scores[race.incumbent])
            merit |= {candidate: min(merit[candidate], mark - 1e-3) for candidate in unproven}
            merit |= {runner: mark - 1e-9 * place for place, runner in enumerate(race.order)}
        if self.boosting and self.boosting.winner in merit:
            merit[self.boosting.winner] = np.inf
        too_few = set(self.tried[self._rows < max(self.history.final_rows, 1)].tolist())
        unheard = set[int]()
        if (rounds := self.problem.rounds) is not None:
            latest = {trial.candidate: trial for trial in self.forecast.trials}.values()
            unheard = {t.candidate for t in latest if not rounds.speaks_for_candidate(t)}
            unheard -= {self.anchor}
            too_few |= unheard
        ranking = sorted(by_merit(self.problem, self.history, merit), key=too_few.__contains__)
        able = (c for c in ranking if c not in unheard)
        return list(dict.fromkeys([next(filter(self._is_unbeaten, able), ranking[0]), *ranking]))

    def _is_unbeaten(self, candidate: int) -> bool:
        """Whether no other scored higher on no more rows, and could have as many in the end."""
        own, tried = self.tried == candidate, self.tried.tolist()
        scores = np.array([self.forecast.scores[c] for c in tried])
        had = np.array([self.history[c].scored_rows for c in tried])
        better = (scores > scores[own]) & (had <= had[own]) & (self._rows >= self._rows[own])
        return bool(self.boosting or self._raced[own].all() or not (better & ~self._raced).any())

    @cached_property
    def reserve(self) -> float:
        """What to keep back for the leader's final fit, and for timing it beforehand."""
        problem, leader = self.problem, self.ranking[0]
        rows = self._rows[self.tried == leader][0]
        if not problem.refit or rows <= self.history[leader].final_rows:
            return self.least_reserve
        bound = float(self.costs.bound(leader, problem.n_rows, True))
        return max(min(bound, FINAL_SHARE * problem.budget), self.least_reserve)

    def time_value(self) -> float:
        """The merit that the leader's final model loses with each unit of the budget spent."""
        leader, half, n_rows = self.ranking[0], self.left / 2, self.problem.n_rows
        if not self.reserve or self.history[leader].whole:
            return 0.0
        rows = [self.costs.expected_rows(leader, n_rows, k * half, True) for k in (1, 2)]
        less, more = self.forecast.merits((np.full(2, leader), np.maximum(np.ravel(rows), 1)))
        return MARKUP * (more - less) / half

    def final_rows(self, candidates: np.ndarray) -> np.ndarray:
        """The rows that each candidate's model would have, if it won now."""
        problem, n_rows = self.problem, self.problem.n_rows
        if not problem.refit:
            return np.full(len(candidates), n_rows)
        had = np.array([self.history[candidate].fitted_rows for candidate in candidates.tolist()])
        allowance = min(self.left, FINAL_SHARE * problem.budget)
        rows = self.costs.expected_rows(candidates, n_rows, allowance, True)
        if problem.needs_all_rows:  # while none seems able to afford them, the cheapest is the hope
            return np.where((rows >= rows.max()) | (had >= n_rows), n_rows, 0)
        return np.maximum(rows, had)
