"""One round of `auto`'s planning for a booster whose rounds are free."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..trials import SearchTrial
from .boosting import Boosting
from .proposer import Proposer, contenders, is_novel, most_informative
from .round import Round
from .standings import Standings

HURRY = 2.0  # a fit is not begun if it is likely to need so many times the seconds on offer


class BoostingRound(Round):
    """Every trial has a whole training side. What time is left over goes to plain trials."""

    def __init__(
        self, standings: Standings, proposer: Proposer, look: float, running: Sequence[SearchTrial]
    ) -> None:
        super().__init__(standings, proposer, look, running)
        assert standings.boosting is not None
        self._boosting: Boosting = standings.boosting
        self._for_slowing = self._boosting.reserve(self._left)
        self._spare = min(self._spare, self._left - self._for_slowing)

    def trials(self) -> list[SearchTrial]:
        trials = self._confirm() or self._grow()
        if not trials and self._for_slowing:
            return [] if self._running else self._slow_down()
        return trials or super().trials()

    def _confirm(self) -> list[SearchTrial]:
        busy, trials = {(trial.candidate, trial.split) for trial in self._running}, []
        for candidate, split in self._boosting.next_splits():
            bound = float(self._costs.bound(candidate, self._side))
            if (candidate, split) not in busy and 2 * bound <= self._spare:
                trials.append(self._trial(candidate, split, np.inf, bound))
        return trials

    def _grow(self) -> list[SearchTrial]:
        """New candidates on the first split, each choosing its own rounds."""
        problem, history, boosting = self._problem, self._history, self._boosting
        patience = min(boosting.patience, self._spare, self._left / boosting.with_final)
        if patience <= 0:
            return []
        for candidate in boosting.first_candidates():
            if not boosting.are_grown([candidate], self._running)[0]:
                is_quick = boosting.expected([candidate])[0] <= HURRY * patience
                if is_quick or candidate == self._standings.anchor:
                    return [self._free_trial(candidate, patience, boosting.favourite)]
        pool = self._proposer.wide_pool(boosting.favourite, history, boosting.quick_rate)
        expected, forecast = boosting.expected(pool), self._standings.forecast
        able = ~boosting.are_grown(pool, self._running) & (expected <= HURRY * patience)
        weights = np.where(able, np.where(is_novel(forecast, pool, history), 0.01, 1), np.inf)
        prices = weights * (np.minimum(expected, patience) + self._batch)
        best = contenders(forecast, (pool, np.full(len(pool), problem.n_rows)), prices)
        finals, rows = (
            (pool[best], np.full(len(best), problem.n_rows)),
            np.full(len(best), self._side),
        )
        order = most_informative(forecast, finals, rows, prices[best], self._running, 0.0)
        trials, planned = list[SearchTrial](), 0.0
        for k in best[list(itertools.islice(order, len(history) // 8 + 1))]:
            if planned < self._batch and not boosting.are_grown([pool[k]], trials)[0]:
                trials.append(self._free_trial(pool[k], patience, boosting.favourite))
                planned += expected[k] / problem.slots
        return trials

    def _slow_down(self) -> list[SearchTrial]:
        boosting, patience = self._boosting, self._left / self._boosting.with_final
        if (params := boosting.slowing(patience)[0]) is None:
            return []
        (slower,) = self._problem.space.add([params])
        trial = self._free_trial(slower, patience, None)
        # The favourite's final fit is kept in reserve, but this one's will take its place.
        return [replace(trial, slowed=True, reserve=trial.reserve / 2)]

    def _free_trial(self, candidate: int, patience: float, rival: int | None) -> SearchTrial:
        trial = replace(self._trial(candidate, self._split, np.inf, patience), rival=-math.inf)
        return replace(self._against(rival, trial), rounds="free", patience=patience)
