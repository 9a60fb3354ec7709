"""The `bandit` strategy, for classes that are not nested."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..ledger import FINAL, Fit, Ledger, Record
from .costs import Costs
from .estimation import unit_gap
from .problem import Problem
from .sizing import affordable_rows, next_rows
from .slices import TEST_ROWS, UniformPolicy, at_risk


class BanditPolicy(UniformPolicy):
    """Plays the class whose optimistic score, had it the whole budget, is the highest.

    A fit starts from nothing, so each play of a class gets twice the time of its last.
    """

    def __init__(
        self, problem: Problem, costs: Costs, *, opening: float, spread: float | None
    ) -> None:
        super().__init__(problem, costs)
        self._spread, self._split = spread, problem.split_order[0]
        self._side = problem.train_sizes[self._split]
        total = (problem.budget - self._reserve) * problem.slots
        self._quantum = opening * total / len(problem.candidates)
        self._unaffordable: set[int] = set()
        self._decided: int | None = None

    def next_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        spare = left - self._reserve
        self._costs.update(ledger)
        away = {fit.candidate for fit in running} | self._unaffordable
        for candidate in self._problem.candidates.by_complexity.tolist():
            standing = ledger.standing(candidate)
            if candidate not in away and not standing.scored_rows and not standing.is_out:
                if fits := self._play(ledger, candidate, spare):
                    return fits
                self._unaffordable.add(candidate)
        indices = self._indices(ledger)
        for candidate in sorted(indices, key=lambda c: -indices[c]):
            if candidate in away:
                continue
            fits = self._play(ledger, candidate, spare)
            # A class that cannot grow would stay on top, and take every quantum that is left.
            self._decided = candidate if not fits and not running else None
            return fits
        return []

    def preference(self, ledger: Ledger, left: float) -> list[int]:
        ranking = super().preference(ledger, left)
        quanta = {candidate: ledger.standings[candidate].spent for candidate in ranking}
        if self._decided in quanta:
            quanta[self._decided] += max(left - self._reserve, 0)
            if ledger.standings[self._decided].whole:
                quanta[self._decided] = math.inf
        return sorted(ranking, key=lambda c: (ledger.standings[c].status != "scored", -quanta[c]))

    def _play(self, ledger: Ledger, candidate: int, spare: float) -> list[Fit]:
        problem, standing = self._problem, ledger.standing(candidate)
        allowance, rows = max(self._quantum, standing.spent), 0
        # Where fixed costs dominate, it takes several quanta to buy more rows.
        while rows < min(1.4 * standing.n_samples + 1, self._side) and allowance < 2 * spare:
            rows = next_rows(
                problem,
                self._costs,
                ledger,
                candidate,
                done=standing.n_samples,
                high=self._side,
                allowance=min(allowance, spare),
                final=False,
            )
            allowance *= 2
        if not rows:
            return []
        fit = problem.fit(candidate, self._split, rows, TEST_ROWS)
        limit = max(allowance, at_risk(spare, ledger))
        estimating = problem.penalty is None
        return [replace(fit, limit=limit, reserve=self._reserve, keep=True, train_score=estimating)]

    def _indices(self, ledger: Ledger) -> dict[int, float]:
        problem, plays = self._problem, defaultdict(list)
        for record in ledger:
            standing = ledger.standings[record.fit.candidate]
            usable = standing.status == "scored" and not standing.lost
            if usable and record.outcome.status == "scored" and record.fit.split != FINAL:
                plays[record.fit.candidate].append(record)
        if not plays:
            return {}
        spread = self._spread or _spread(list(plays.values()))
        roots = math.sqrt(math.log(len(problem.candidates))) + math.sqrt(math.log(len(ledger)))
        best_rows = affordable_rows(
            problem, self._costs, np.array(list(plays)), self._side, problem.budget
        )
        indices = {}
        for (candidate, (*_, last)), most in zip(plays.items(), best_rows.tolist(), strict=True):
            n = last.fit.n_samples
            if problem.penalty is None:
                # The training score already exceeds the held-out one by the estimated penalty.
                gap = max(np.nan_to_num(unit_gap(last)), 0)
                optimism = last.outcome.score + gap / math.sqrt(n) - gap / math.sqrt(max(most, n))
            else:
                now, at_best = (problem.penalty(candidate, rows) for rows in (n, max(most, n)))
                optimism = last.outcome.train_score + now - at_best
            # A class that has seen every row has no more to show.
            exhausted = n >= self._side
            indices[candidate] = (
                last.outcome.score if exhausted else optimism + spread * roots / math.sqrt(n)
            )
        return indices


def _spread(plays: list[list[Record]]) -> float:
    """The deviation of one row's loss, from how scores move as samples grow."""

    def score(record: Record) -> float:
        outcome = record.outcome
        return outcome.score if record.fit.n_test_samples else outcome.train_score

    moves = [
        abs(score(b) - score(a)) / math.sqrt(1 / a.fit.n_samples - 1 / b.fit.n_samples)
        for records in plays
        for a, b in pairwise(records)
        if b.fit.n_samples > a.fit.n_samples
    ]
    if moves:
        return 1.5 * float(np.median(moves))
    return float(np.std([score(records[-1]) for records in plays]))
