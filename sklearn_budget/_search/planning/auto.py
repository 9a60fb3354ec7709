"""The `auto` strategy. docs/strategies.md states its rules.

If the budget covers every candidate on every split, that is what it does. Otherwise it starts
from the user's own values, and tries the candidates that promise the most for their cost.
"""

from collections.abc import Sequence

from ..._engine.costs import Costs
from ..trials import SearchHistory, SearchTrial
from .boosting_round import BoostingRound
from .forecast import Forecast
from .opening import Opening
from .problem import Problem, by_merit
from .proposer import Proposer
from .round import Round
from .standings import Standings
from .sweep import Sweep


class AutoAllocator:
    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs, self._forecast = problem, costs, Forecast(problem)
        self._sweep, self._opening = Sweep(problem, costs), Opening(problem, costs)
        self._proposer = Proposer(problem.space)
        self._own_values_due = problem.space.support is not None

    def next(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        opening, sweep = self._opening, self._sweep
        if history.most_rows or any(map(history.is_whole, history)) or self._costs.exact:
            if (trials := sweep.next(history, running, left)) is not None:
                return trials
            rows = history.most_rows or self._problem.sizes[0]
            if self._own_values_due and sweep.cost(history, rows) > left:
                self._start_from_own_values()
        if trials := opening.next(history, running, left):
            return trials
        if any(t.candidate == opening.anchor and t.split == history.splits[0] for t in running):
            return []  # the rows for the others depend on it
        if self._own_values_due:
            self._start_from_own_values()
            return self.next(history, running, left)
        if (standings := self._standings(history, left)) is None:
            return []
        kind = BoostingRound if standings.boosting else Round
        return kind(standings, self._proposer, opening.look, running).trials()

    def ranking(self, history: SearchHistory, left: float) -> list[int]:
        problem, scores = self._problem, history.mean_scores()
        measured = by_merit(problem, history, scores)
        swept = len(history.summaries) >= problem.space.n_listed
        if problem.penalty is not None or (swept and all(map(history.is_complete, scores))):
            return measured
        standings = self._standings(history, left)
        return list(dict.fromkeys([*(standings.ranking if standings else []), *measured]))

    def _standings(self, history: SearchHistory, left: float) -> Standings | None:
        self._forecast.update(history)
        if not self._forecast.trials:
            return None
        anchor = self._opening.anchor
        return Standings(self._problem, self._costs, self._forecast, history, anchor, left)

    def _start_from_own_values(self) -> None:
        """Add the user's values to a random search whose draws outlast the budget."""
        space = self._problem.space
        assert space.support is not None
        (own,) = space.add([space.support.nearest(space.own_values, space.params[space.start])])
        self._opening.anchor = self._forecast.centre = own
        self._own_values_due = False
