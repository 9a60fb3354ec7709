"""`auto` for a booster whose rounds are free: each fit takes them from its own curve.

Candidates are compared at a learning rate that is quick. A lower rate with more rounds is nearly
always a little better, so the search ends by slowing its favourite down as far as time allows.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._engine.costs import Costs
from ..rounds import Rounds
from ..trials import SearchHistory, SearchTrial
from .forecast import Forecast
from .problem import Problem
from .race import row_noise

# Chosen on the development tables of benchmarks/tpe.py.
PATIENCE = 0.15  # of the budget, for one fit
QUICK_RATE = 0.1
SLOWING = 5.0  # the most by which the favourite's learning rate is divided
SLOWING_SHARE = 0.55  # the most of the budget that is kept back for that, with its final fit
USUAL = {"subsample": 0.8, "colsample_bytree": 0.6, "feature_fraction": 0.6, "max_features": 0.6}
OVERSHOOT = 1.6  # a curve is seen to have turned at about so many times its best round


def noise_of(score: float, trial: SearchTrial) -> float:
    """It goes with the error, which for a score such as R² is the distance from 1."""
    return row_noise(min(abs(score), abs(1 - score)), trial)


class Boosting:
    """What the history says about rounds, once the `anchor` has had a whole training side."""

    def __init__(
        self,
        problem: Problem,
        costs: Costs,
        forecast: Forecast,
        history: SearchHistory,
        anchor: int,
    ) -> None:
        assert problem.rounds is not None
        self._rounds: Rounds = problem.rounds
        self._problem, self._costs, self._forecast, self._anchor = problem, costs, forecast, anchor
        self._history = history
        self._side, self.patience = problem.side(history.splits[0]), PATIENCE * problem.budget
        self._grown = {trial.candidate: trial for trial in history if trial.rounds == "free"}
        self.slowed = next((t for t in self._grown.values() if t.slowed), None)
        own = history[anchor].top[history.splits[0]]
        if 2 * own.cost > self.patience:  # to grow it again would show little more
            self._grown.setdefault(anchor, own)
        # A fit and the final one after it, for each second of the first.
        self.with_final = 1 + problem.refit * problem.n_rows / self._side

    @cached_property
    def favourite(self) -> int:
        """The likeliest best, judging by its own scores and by its neighbours'."""
        fair = (c for c, trial in self._grown.items() if self._rounds.speaks_for_candidate(trial))
        grown = np.array([c for c in fair if c in self._forecast.scores] or [self._anchor])
        return int(grown[self._forecast.merits((grown, np.full(len(grown), self._side))).argmax()])

    @cached_property
    def winner(self) -> int:
        """The slowed booster unless it is clearly worse, or the favourite, or else the anchor."""
        history, scores, best = self._history, self._forecast.scores, self.favourite
        ours, theirs = history[best].scores, history[self._anchor].scores
        # The first split chose the favourite and its rounds, so any other is the fairer judge.
        gains = [
            ours[split] - theirs[split]
            for split in history.splits[1:]
            if split in ours and split in theirs
        ]
        if scores[best] <= scores[self._anchor] or sum(gains) < 0:
            best = self._anchor
        if (slowed := self.slowed) and slowed.candidate in scores:
            if not self._rounds.speaks_for_candidate(slowed):
                return best
            least = scores[best] - (best != self._anchor) * noise_of(scores[best], slowed)
            return slowed.candidate if scores[slowed.candidate] >= least else best
        return best

    def next_splits(self) -> list[tuple[int, int]]:
        """Another split for the favourite, and for the anchor if it lacks that one.

        The best of many scores on one split is partly luck. Further splits take that away, and
        so pass the favour on. They get up to half of the time, where fits are quick.
        """
        history, best = self._history, self.slowed.candidate if self.slowed else self.favourite
        repeated = sum(trial.cost for trial in history if trial.split != history.splits[0])
        is_quick = self._costs.expected(best, self._side) <= self.patience / 4
        is_quick &= best != self._anchor or self.slowed is not None or len(self._grown) > 1
        if not (is_quick and history[best].whole and 2 * repeated <= sum(t.cost for t in history)):
            return []
        due = history.splits_due(best)[:1]
        pair = [
            c
            for c in dict.fromkeys([best, self._anchor])
            if history[c].whole and not history[c].lost
        ]
        return [(c, split) for split in due for c in pair if split in history.splits_due(c)]

    def first_candidates(self) -> list[int]:
        """The anchor, and then the same with the sampling that usually suits a booster."""
        space, prefix = self._problem.space, self._rounds.prefix
        if space.support is None or len(self._grown) > 1:
            return [self._anchor]
        params = space.params[self._anchor]
        for name, size in ({prefix + n: s for n, s in USUAL.items()} | self.quick_rate).items():
            params = space.support.moved(params, name, size)
        (self._forecast.centre,) = space.add([params])
        return [self._anchor, self._forecast.centre]

    @property
    def quick_rate(self) -> dict[str, float]:
        """Not so high that the fewest rounds on offer would be too many."""
        rounds = self._rounds
        fewest = (rounds.stops(self._anchor) or [1])[0]
        rate = min(max(rounds.rates([self._anchor])[0], QUICK_RATE), 5 / fewest)
        return {rounds.rate_name: rate}

    def are_grown(self, candidates: ArrayLike, running: Sequence[SearchTrial]) -> np.ndarray:
        """Whether each one's family has chosen its rounds, or is doing so."""
        grown = [*self._grown, *(trial.candidate for trial in running if trial.rounds == "free")]
        families = set(self._rounds.families(grown))
        return np.array([family in families for family in self._rounds.families(candidates)])

    def expected(self, pool: Any) -> np.ndarray:
        """The time of a free fit, if rounds times learning rate end as the favourite's did."""
        rounds, best = self._rounds, [self.favourite]
        steps = OVERSHOOT * rounds.counts(best) * rounds.rates(best)
        stops = rounds.stops(self.favourite) or rounds.counts(best)
        needed = np.clip(steps / rounds.rates(pool), stops[0], stops[-1])
        return self._costs.expected(pool, self._side) * needed / rounds.counts(pool)

    def reserve(self, left: float) -> float:
        """What to keep back for the slower fit, and for the final fit of that."""
        most = min(SLOWING_SHARE * self._problem.budget, left) / self.with_final
        return self.slowing(most)[1] * self.with_final

    def slowing(self, seconds: float) -> tuple[dict[str, Any] | None, float]:
        """The favourite with a lower learning rate, and the time of its fit, within these seconds.

        One that was stopped by time is only given more of it. None if it has nothing to gain.
        """
        best, rounds, space = self.favourite, self._rounds, self._problem.space
        if self.slowed is not None or (trial := self._grown.get(best)) is None:
            return None, 0.0
        params, count, rate = space.params[best], rounds.counts([best])[0], rounds.rates([best])[0]
        room = (rounds.stops(best) or [count])[-1] / count
        factor = min(room, seconds / trial.cost)
        if trial.rounds == "free" and not trial.outcome.was_hurried:
            if rounds.rate_name not in params:
                return None, 0.0
            params = space.nearest(best, rounds.rate_name, rate / min(SLOWING, factor, room / 1.5))
            factor = rate / (params[rounds.rate_name] or rate)
        return (params, min(factor * trial.cost, seconds)) if factor > 1.3 else (None, 0.0)
