"""Every candidate on every split, as `GridSearchCV` does it, for when the budget allows."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..._engine.costs import Costs
from ..trials import WITNESSES, SearchHistory, SearchTrial
from .problem import Problem
from .sizing import time_limit

SAMPLE = 300  # candidates from whose costs those of all are estimated


class Sweep:
    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs, space = problem, costs, problem.space
        self._order = np.append(space.start, space.shuffled[space.shuffled != space.start])
        kin = problem.kinship
        self._turns = self._order if kin is None else kin.together(self._order)

    def cost(self, history: SearchHistory, rows: float) -> float:
        """Of the fits that are missing, if each had so many rows."""
        missing = self._missing(history)
        if not (sample := self._order[missing[self._order] > 0][:SAMPLE]).size:
            return 0.0
        expected, shares = self._costs.expected(sample, rows), np.ones(len(missing))
        if (kin := self._problem.kinship) is not None:
            shares[self._turns] = kin.shares_in_turn(self._turns, history)
        mean = np.average(expected, weights=missing[sample] * shares[sample] + 1e-12)
        return float(mean * (missing @ shares) / self._problem.slots)

    def next(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial] | None:
        """Trials towards the whole sweep, or None if that is out of reach."""
        problem, costs, side = self._problem, self._costs, round(np.mean(self._problem.train_sizes))
        whole = (t for t in history if history.is_whole(t) and t.outcome.status == "scored")
        thinned = any(trial.n_test_samples < problem.test_sizes[trial.split] for trial in whole)
        if thinned or (total := self.cost(history, side)) > left:
            return None
        # The winner may be the dearest candidate, and any one fit may be slower than expected.
        sample, reserve = self._order[:SAMPLE], 0.0
        if problem.has_final_fit and history.final_rows < problem.n_rows:
            dearest = sample[costs.expected(sample, side).argmax()]
            reserve = float(costs.bound(dearest, problem.n_rows, final=True))
        if total and max(total, float(costs.bound(sample, side).max())) + reserve > left:
            return None
        if not (cells := list(itertools.islice(self._cells(history, running), SAMPLE))):
            return [] if running else self._second_chance(history, left, reserve)[:1]
        bounds = costs.bound([candidate for candidate, _ in cells], side).tolist()
        return [
            problem.trial(*cell, np.inf, limit=time_limit(history, bound, left), reserve=reserve)
            for cell, bound in zip(cells, bounds, strict=True)
        ]

    def _cells(
        self, history: SearchHistory, running: Sequence[SearchTrial]
    ) -> Iterator[tuple[int, int]]:
        """Candidates and splits to run. A new split may fail for all, so it gets only a few.

        Not where work is shared: those few would be kin, and other workers would repeat their work.
        """
        busy = {(trial.candidate, trial.split) for trial in running}
        unfinished = self._turns[self._missing(history)[self._turns] > 0].tolist()
        for split in history.splits:
            due = (c for c in unfinished if split in history.splits_due(c))
            cells = ((candidate, split) for candidate in due if (candidate, split) not in busy)
            is_wary = not history.has_scored(split) and self._problem.kinship is None
            if is_wary and (few := list(itertools.islice(cells, WITNESSES))):
                yield from few
                return
            yield from cells

    def _second_chance(
        self, history: SearchHistory, left: float, reserve: float
    ) -> list[SearchTrial]:
        """With nothing else to do, more time for those that were cut off once and could finish."""
        reserve += self._problem.restart_bound(history) * (reserve > 0)
        trials, spare = [], left - reserve
        for candidate, past in history.summaries.items():
            splits = history.splits_due(candidate)
            if past.lost and not past.lost.outcome.crashed and past.n_lost == 1 and splits:
                limits = {"limit": spare / len(splits), "reserve": reserve}
                if limits["limit"] > 1.5 * past.lost.cost:
                    trials.append(self._problem.trial(candidate, splits[0], np.inf, **limits))
        return trials

    def _missing(self, history: SearchHistory) -> np.ndarray:
        """How many splits each listed candidate has yet to run."""
        missing = np.full(len(self._problem.space), len(history.splits))
        for candidate, summary in history.summaries.items():
            missing[candidate] -= summary.whole * len(summary.top)
            missing[candidate] *= summary.lost is None
        return missing[: self._problem.space.n_listed]
