"""Every candidate on every split, as `GridSearchCV` does it, for when the budget allows."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..trials import WITNESSES, History, Trial
from .costs import Costs
from .problem import Problem
from .sizing import time_limit

SAMPLE = 300  # candidates from whose costs those of all are estimated


class Sweep:
    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs = problem, costs

    def cost(self, history: History, rows: float) -> float:
        """Of the fits that are missing, if each had so many rows."""
        missing = self._missing(history)
        sample = self._problem.space.shuffled
        sample = sample[missing[sample] > 0][:SAMPLE]
        if not sample.size:
            return 0.0
        mean = np.average(self._costs.expected(sample, rows), weights=missing[sample])
        return float(mean * missing.sum() / self._problem.slots)

    def next(self, history: History, running: Sequence[Trial], left: float) -> list[Trial] | None:
        """Trials towards the whole sweep, or None if that is out of reach."""
        problem, costs, side = self._problem, self._costs, round(np.mean(self._problem.train_sizes))
        if any(history.is_whole(t) and t.n_test_samples < problem.test_sizes[t.split] for t in history):
            return None  # these were scored on a sample, and do not compare with the rest
        if (total := self.cost(history, side)) > left:
            return None
        # The winner may be the dearest candidate, and the dearest fit may be slower than expected.
        sample = self._order[:SAMPLE]
        dearest = sample[costs.expected(sample, side).argmax()]
        reserve = 0.0
        if problem.has_final_fit and history.final_rows < problem.n_rows:
            reserve = float(costs.bound(dearest, problem.n_rows, final=True))
        if total and max(total, costs.bound(sample, side).max()) + reserve > left:
            return None
        busy, missing = {(t.split, t.candidate) for t in running}, self._missing(history)
        cells = (
            (split, c)
            for split, c in itertools.product(
                history.splits, self._order[missing[self._order] > 0].tolist()
            )
            if (split, c) not in busy and not (history[c].whole and split in history[c].top)
        )
        first = list(itertools.islice(cells, SAMPLE))
        if unproven := [s for s in history.splits if not history.has_scored(s)]:
            # Such a split may fail for every candidate, so only a few are sent to it at first.
            first = first[
                : next((k for k, (s, _) in enumerate(first) if s in unproven), SAMPLE) + WITNESSES
            ]
        bounds = costs.bound([c for _, c in first], side).tolist() if first else []
        return [
            problem.trial(c, split, np.inf, limit=time_limit(history, bound, left), reserve=reserve)
            for (split, c), bound in zip(first, bounds, strict=True)
        ] or ([] if running else self._second_chance(history, left - reserve, reserve))

    @cached_property
    def _order(self) -> np.ndarray:
        """The user's own values, then the candidates most unlike them, then the rest."""
        space = self._problem.space
        first, nearest = [space.start], np.inf
        for _ in range(WITNESSES - 1):
            nearest = np.minimum(nearest, space.distances(first[-1], space.shuffled))
            first.append(space.shuffled[np.argmax(nearest)])
        return np.append(
            list(dict.fromkeys(first)), space.shuffled[~np.isin(space.shuffled, first)]
        )

    def _missing(self, history: History) -> np.ndarray:
        """How many splits each listed candidate has yet to run."""
        missing = np.full(len(self._problem.space), len(history.splits))
        for candidate, summary in history.summaries.items():
            missing[candidate] -= summary.whole * len(summary.top)
            missing[candidate] *= summary.lost is None
        return missing[: self._problem.space.n_listed]

    def _second_chance(self, history: History, spare: float, reserve: float) -> list[Trial]:
        """With nothing else to do, more time for one that was cut off, if it could yet finish."""
        for candidate, summary in history.summaries.items():
            lost, done = summary.lost, summary.top if summary.whole else {}
            splits = [split for split in history.splits if split not in done]
            if lost and not lost.outcome.crashed and summary.n_lost == 1 and splits:
                if (limit := spare / len(splits)) > 1.5 * lost.cost:
                    return [
                        self._problem.trial(
                            candidate, splits[0], np.inf, limit=limit, reserve=reserve
                        )
                    ]
        return []
