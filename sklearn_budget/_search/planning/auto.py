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
from .untuned import UntunedFit

LEAST_TRIAL_SECONDS = 0.003  # to send a trial to a worker, clone and score the model, and hear back


class AutoAllocator:
    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs, self._forecast = problem, costs, Forecast(problem)
        self._sweep, self._opening = Sweep(problem, costs), Opening(problem, costs)
        self._proposer = Proposer(problem.space)
        self._own_values_due = problem.space.support is not None
        n_fits = problem.space.n_listed * len(problem.split_order) / problem.slots
        self._least_sweep_seconds = LEAST_TRIAL_SECONDS * n_fits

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
        elif self._own_values_due and left < self._least_sweep_seconds:
            self._start_from_own_values()
        trials = opening.next(history, running, left)
        untuned = self._untuned(history, running, left)
        if spared := untuned.sparing(trials):
            return spared
        if any(t.candidate == opening.anchor and t.split == history.splits[0] for t in running):
            return []  # the rows for the others depend on it
        if self._own_values_due:
            self._start_from_own_values()
            return self.next(history, running, left)
        if (standings := untuned.standings) is not None:
            standings.least_reserve = untuned.reserve
            kind = BoostingRound if standings.boosting else Round
            # Rivals get no look at a booster's time until the opening has measured it.
            if not (trials and untuned.is_pending and self._problem.rounds):
                trials = kind(standings, self._proposer, opening.look, running).trials()
        return untuned.sparing(trials) or ([] if running else untuned.next())

    def in_grace(self, history: SearchHistory, left: float) -> list[SearchTrial]:
        """A quick untuned fit can still be made, if setting up has taken a very short budget."""
        if self._own_values_due and not history.trials:
            self._start_from_own_values()
        return self._untuned(history, [], left).next()

    def ranking(self, history: SearchHistory, left: float) -> list[int]:
        problem, scores = self._problem, history.mean_scores()
        measured = by_merit(problem, history, scores)
        swept = len(history.summaries) >= problem.space.n_listed
        if problem.penalty is not None or (swept and all(map(history.is_complete, scores))):
            return measured
        return list(dict.fromkeys([*self._untuned(history, [], left).ranking, *measured]))

    def _untuned(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> UntunedFit:
        problem, costs, forecast = self._problem, self._costs, self._forecast
        forecast.update(history)
        anchor = self._opening.anchor
        standings = (
            Standings(problem, costs, forecast, history, anchor, left) if forecast.trials else None
        )
        return UntunedFit(problem, costs, history, running, anchor, left, standings)

    def _start_from_own_values(self) -> None:
        """Add the user's values to a random search whose draws outlast the budget."""
        space = self._problem.space
        assert space.support is not None
        (own,) = space.add([space.support.nearest(space.own_values, space.params[space.start])])
        self._opening.anchor = self._forecast.centre = own
        self._own_values_due = False
