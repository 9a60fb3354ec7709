"""Plans made of fits on whole splits: all that there are, or else a race."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..ledger import Fit, Ledger
from .costs import Costs
from .outlook import MARGIN
from .probes import probe, time_limit
from .problem import Problem
from .race import Race

SAMPLE = 300  # candidates from whose costs those of all are estimated
BATCH_SHARE = 0.05  # of the budget, planned at a time
LAST_ENTRY = 0.1  # of the budget: with less to spare, a newcomer could not prove itself

Wanted = Iterable[tuple[int, int]]  # pairs of a candidate and a split


class WholeSplits:
    """One round of planning."""

    def __init__(
        self, problem: Problem, costs: Costs, ledger: Ledger, running: Sequence[Fit], left: float
    ) -> None:
        self._problem, self._costs, self._ledger, self._left = problem, costs, ledger, left
        self._busy = {(fit.candidate, fit.split) for fit in running}

    def sweep(self) -> list[Fit] | None:
        """Fits towards every candidate on every split, or None if that is out of reach."""
        problem, ledger, left = self._problem, self._ledger, self._left
        if problem.timed and not ledger.n_scored and not ledger.n_whole:
            return None
        missing = np.full(len(problem.candidates), len(problem.split_order))
        for candidate, standing in ledger.standings.items():
            missing[candidate] -= standing.whole * len(standing.top)
            missing[candidate] *= standing.lost is None
        order, shuffled = problem.candidates.by_complexity, problem.candidates.shuffled
        sample = shuffled[missing[shuffled] > 0][:SAMPLE]
        if not sample.size:
            return [] if self._busy else self._second_chance()
        each = self._each(sample)
        total = np.average(each, weights=missing[sample]) * missing.sum() / problem.slots
        wanted = itertools.product(problem.split_order, order[missing[order] > 0].tolist())
        fits = self._new((candidate, split) for split, candidate in wanted)
        if not problem.timed:
            return self._if_affordable(list(fits)) if total <= 2 * left else None
        reserve = self._reserve(sample)
        dearest = sample[np.argsort(each)[-8:]]
        sides = np.full(len(dearest), max(problem.train_sizes))
        riskiest = self._costs.bound(dearest, sides, final=False).max()
        if ledger.n_scored and max(total, riskiest) + reserve > left:
            return None
        return self._batch(fits, reserve, most=500)

    def race(self, splits: Sequence[int], newcomers: np.ndarray) -> list[Fit]:
        """Further splits for the front runners, in turn with a first one for newcomers."""
        standings = self._ledger.standings
        front = Race(self._ledger, splits).hopeful()
        reserve = self._reserve(np.array(front[:3] or newcomers[:3]))
        repeats = self._new(
            (candidate, split)
            for candidate in front
            for split in [s for s in splits if s not in standings[candidate].top][:1]
        )
        entries = self._new((candidate, splits[0]) for candidate in newcomers.tolist())
        if self._left - reserve < LAST_ENTRY * self._problem.budget:
            fits = itertools.chain(repeats, entries)
        else:
            turns = itertools.zip_longest(repeats, entries)
            fits = itertools.chain.from_iterable(filter(None, turn) for turn in turns)
        return self._batch(fits, reserve, most=max(len(self._ledger) // 4, 4))

    def _second_chance(self) -> list[Fit]:
        """With nothing else to do, more time for one that was cut off, if it could yet finish."""
        problem = self._problem
        reserve = self._reserve(np.empty(0, dtype=int))
        for candidate, standing in self._ledger.standings.items():
            lost = standing.lost
            if lost is None or lost.outcome.crashed or standing.n_lost > 1:
                continue
            splits = [s for s in problem.split_order if not standing.whole or s not in standing.top]
            limit = (self._left - reserve) / max(len(splits), 1)
            if splits and limit > 1.5 * lost.cost:
                fit = probe(problem, candidate, splits[0], problem.train_sizes[splits[0]])
                return [replace(fit, limit=limit, reserve=reserve)]
        return []

    def _if_affordable(self, fits: list[Fit]) -> list[Fit] | None:
        problem = self._problem
        assert problem.cost is not None
        costs = [problem.cost(fit.candidate, fit.n_samples) for fit in fits]
        if problem.has_final_fit:
            everyone = range(len(problem.candidates))
            costs.append(max(problem.cost(candidate, problem.n_rows) for candidate in everyone))
        return fits if math.fsum(costs) <= self._left else None

    def _batch(self, fits: Iterator[Fit], reserve: float, most: int) -> list[Fit]:
        """The first of the fits that are affordable."""
        first = list(itertools.islice(fits, most))
        costs = self._each(np.array([fit.candidate for fit in first])).tolist() if first else []
        batch, planned = [], 0.0
        for fit, cost in zip(first, costs, strict=True):
            if planned + cost <= self._left - reserve:
                limit = time_limit(self._ledger, fit, cost, self._left)
                # With few splits, a candidate can be slower than that and still finish them.
                limit = max(
                    limit, self._left / (len(self._problem.split_order) + 2 + self._ledger.n_lost)
                )
                batch.append(replace(fit, limit=limit, reserve=reserve))
                planned += cost / self._problem.slots
            if planned > BATCH_SHARE * self._problem.budget:
                break
        return batch

    def _new(self, wanted: Wanted) -> Iterator[Fit]:
        for candidate, split in wanted:
            standing = self._ledger.standing(candidate)
            done = standing.lost or (standing.whole and split in standing.top)
            if not done and (candidate, split) not in self._busy:
                yield probe(self._problem, candidate, split, self._problem.train_sizes[split])

    def _each(self, candidates: np.ndarray) -> np.ndarray:
        """What a fit on a whole split costs each."""
        side = round(float(np.mean(self._problem.train_sizes)))
        return self._costs.expected(candidates, np.array([side]), final=False)[:, 0]

    def _reserve(self, others: np.ndarray) -> float:
        """What to keep back for the final fit of the best so far, or of one of `others`."""
        problem, scores = self._problem, self._ledger.mean_scores()
        if not problem.has_final_fit or not scores:
            return 0.0
        likely = np.append(others, max(scores, key=scores.__getitem__))
        dearest = self._costs.expected(likely, np.array([problem.n_rows]), final=True).max()
        return float(dearest) * (MARGIN if problem.timed else 1) + problem.cushion
