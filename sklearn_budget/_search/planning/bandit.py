"""The `bandit` strategy, for classes that are not nested."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..._engine.costs import Costs
from ..._engine.trials import FINAL
from ..trials import SearchHistory, SearchTrial
from .estimation import unit_gap
from .problem import Problem
from .sizing import next_rows, time_limit
from .uniform import TEST_ROWS, UniformAllocator


class BanditAllocator(UniformAllocator):
    """Plays the class whose optimistic score, had it the whole budget, is the highest.

    A fit starts from nothing, so each play of a class gets twice the time of its last.
    """

    def __init__(
        self, problem: Problem, costs: Costs, *, opening: float, spread: float | None
    ) -> None:
        super().__init__(problem, costs)
        self._spread, self._side = spread, problem.side(problem.split_order[0])
        total = (problem.budget - self._reserve) * problem.slots
        self._quantum = opening * total / len(problem.space)
        self._unaffordable: set[int] = set()
        self._decided: int | None = None

    def next(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        spare = left - self._reserve
        away = {trial.candidate for trial in running} | self._unaffordable
        for candidate in self._problem.space.by_complexity.tolist():
            summary = history[candidate]
            if candidate not in away and not summary.scored_rows and not summary.is_out:
                if trials := self._play(history, candidate, spare):
                    return trials
                self._unaffordable.add(candidate)
        indices = self._indices(history)
        for candidate in sorted(indices, key=lambda c: -indices[c]):
            if candidate in away:
                continue
            trials = self._play(history, candidate, spare)
            # A class that cannot grow would stay on top, and take every quantum that is left.
            self._decided = candidate if not trials and not running else None
            return trials
        return []

    def ranking(self, history: SearchHistory, left: float) -> list[int]:
        ranking = super().ranking(history, left)
        quanta = {candidate: history[candidate].spent for candidate in ranking}
        if self._decided in quanta:
            quanta[self._decided] += max(left - self._reserve, 0)
            if history[self._decided].whole:
                quanta[self._decided] = math.inf
        return sorted(ranking, key=lambda c: (history[c].status != "scored", -quanta[c]))

    def _play(self, history: SearchHistory, candidate: int, spare: float) -> list[SearchTrial]:
        problem, costs, summary = self._problem, self._costs, history[candidate]
        split, allowance, rows = history.splits[0], max(self._quantum, summary.spent), 0
        # Where fixed costs dominate, it takes several quanta to buy more rows.
        while rows < min(1.4 * summary.n_samples + 1, self._side) and allowance < 2 * spare:
            done, most = summary.n_samples, min(allowance, spare)
            rows = next_rows(problem, costs, history, candidate, split, done=done, allowance=most)
            allowance *= 2
        if not rows:
            return []
        trial = problem.trial(
            *(candidate, split, rows, TEST_ROWS),
            limit=time_limit(history, allowance / 2, spare),
            reserve=self._reserve,
            keep=True,
            train_score=problem.penalty is None,
        )
        return [trial]

    def _indices(self, history: SearchHistory) -> dict[int, float]:
        problem, plays = self._problem, defaultdict(list)
        for trial in history:
            summary = history[trial.candidate]
            usable = summary.status == "scored" and not summary.lost
            if usable and trial.outcome.status == "scored" and trial.split != FINAL:
                plays[trial.candidate].append(trial)
        if not plays:
            return {}
        spread = self._spread or _spread(list(plays.values()))
        roots = math.sqrt(math.log(len(problem.space))) + math.sqrt(math.log(len(history)))
        best_rows = self._costs.expected_rows(list(plays), self._side, problem.budget)
        indices = {}
        for (candidate, (*_, last)), most in zip(plays.items(), best_rows.tolist(), strict=True):
            n = last.n_samples
            if problem.penalty is None:
                # The training score already exceeds the held-out one by the estimated penalty.
                gap = max(np.nan_to_num(unit_gap(last)), 0)
                optimism = last.outcome.score + gap / math.sqrt(n) - gap / math.sqrt(max(most, n))
            else:
                now, at_best = (problem.penalty(last.params, rows) for rows in (n, max(most, n)))
                optimism = last.outcome.train_score + now - at_best
            # A class that has seen every row has no more to show.
            exhausted = n >= self._side
            indices[candidate] = (
                last.outcome.score if exhausted else optimism + spread * roots / math.sqrt(n)
            )
        return indices


def _spread(plays: list[list[SearchTrial]]) -> float:
    """The deviation of one row's loss, from how scores move as samples grow."""

    def score(trial: SearchTrial) -> float:
        outcome = trial.outcome
        return outcome.score if trial.n_test_samples else outcome.train_score

    moves = [
        abs(score(b) - score(a)) / math.sqrt(1 / a.n_samples - 1 / b.n_samples)
        for trials in plays
        for a, b in pairwise(trials)
        if b.n_samples > a.n_samples
    ]
    if moves:
        return 1.5 * float(np.median(moves))
    return float(np.std([score(trials[-1]) for trials in plays]))
