"""The first trials of `auto`: the user's own values, on more and more rows.

They time the estimator, and so settle on how many rows the candidates are compared.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._engine.costs import Costs
from ..trials import SearchHistory, SearchTrial
from .problem import Problem
from .sizing import FIRST_ROWS, time_limit

# Shares of the budget, chosen on benchmarks/replay.py and benchmarks/replay_tables.py.
LOOK_SHARE = 0.04  # for the first look at a candidate, on a sample
ALL_LOOKS = 0.2  # for a first look at each of the unrelated kinds of candidate
WHOLE_LOOKS = 3.75  # if a whole split takes no more than so many looks, samples do not pay
LEAST_ROUNDS = 8  # that a look must be able to grow, if it is to time them
LEAST_TEST_ROWS = 1000


class Opening:
    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs, space = problem, costs, problem.space
        kinds = space.kinds_with(space.seem_labels)
        n_kinds = max((len(np.unique(column)) for column in kinds.T), default=1)
        self.look = problem.budget * min(LOOK_SHARE, ALL_LOOKS / n_kinds)
        self._whole = max(WHOLE_LOOKS * self.look, problem.budget / 20)
        self._patience = self._whole  # for an ensemble, which then keeps the rounds that it has
        self._prefers_rows = problem.rounds is not None and problem.rounds.are_free
        if self._prefers_rows:
            self._whole *= 2  # samples would choose too few rounds
        self.anchor = space.start  # the user's own values, unless they fail

    def next(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        """Nothing, once the anchor has had all the rows that it is worth."""
        space, split = self._problem.space, history.splits[0]
        anchor = history[self.anchor]
        if anchor.is_out and (split in anchor.top or not anchor.top):
            others = space.shuffled[~np.isin(space.shuffled, list(history.summaries))]
            if history.has_scored(split) or not others.size:
                return []
            self.anchor = int(others[0])
        if any(trial.candidate == self.anchor for trial in running):
            return []
        return self._next_size(history, left)

    def _next_size(self, history: SearchHistory, left: float) -> list[SearchTrial]:
        problem, costs, anchor, split = self._problem, self._costs, self.anchor, history.splits[0]
        last = history[anchor].top.get(split)
        if history[anchor].lost or (last and history.is_whole(last)):
            return []
        if history[anchor].whole or (last and last.outcome.status == "failed"):
            # It failed: perhaps for want of rows, or on a split that has since been put last.
            rows = problem.size_from(3 * history[anchor].n_samples, split)
        elif last and last.outcome.was_hurried:
            return self._time_rounds(last)
        elif last is None and not costs.exact and not history.most_rows:
            rows = problem.size_from(max(FIRST_ROWS, 2 * problem.min_rows), split)
        else:
            rows = self._worthwhile_rows(last, problem.sizes_on(split), left)
            if not costs.exact and len(history) == 1 and last and 3 * last.cost < left:
                # One timing cannot tell a fixed cost, or a slow start, from the cost of the rows.
                rows = max(rows, problem.size_from(1.5 * last.n_samples, split))
            if last is not None and rows <= last.n_samples:
                return []
        bound = float(costs.bound(anchor, rows))
        limit = max(time_limit(history, bound, left), left / 3, 1)
        if not history.n_scored and len(history.summaries.keys() | {anchor}) >= len(problem.space):
            limit = math.inf  # there is no other candidate to turn to
        test_rows = self._test_rows(history, last, rows)
        trial = problem.trial(anchor, split, rows, test_rows, limit=limit, rounds="own")
        patience = self._patience * (1 if rows < problem.side(split) else 2)
        if trial.rounds and (not history.most_rows or 3 * bound > patience):
            trial = replace(trial, patience=patience, limit=max(limit, 2 * patience))
        return [trial]

    def _time_rounds(self, last: SearchTrial) -> list[SearchTrial]:
        """An ensemble that is too long for any sample shows how a round's time grows with rows."""
        problem, is_whole = self._problem, last.n_samples >= self._problem.side(last.split)
        if is_whole or last.outcome.n_rounds * self.look < LEAST_ROUNDS * last.cost:
            return []
        rows = problem.size_from(3 * last.n_samples, last.split)
        trial = problem.trial(self.anchor, last.split, rows, last.n_test_samples, rounds="own")
        return [replace(trial, patience=self.look, limit=last.limit)]

    def _worthwhile_rows(self, last: SearchTrial | None, sizes: np.ndarray, left: float) -> int:
        bounds = self._costs.bound(self.anchor, sizes)
        expected = self._costs.expected(self.anchor, sizes)
        allowance = self._whole if expected[-1] <= self._whole else self.look
        # A booster's time may grow only as the root of the rows, and then a whole split may pay.
        factor = sizes[-1] / last.n_samples if last else math.inf
        hope = last.cost * math.sqrt(factor) if last else math.inf
        if self._prefers_rows and factor <= 100 and hope <= self._problem.budget / 2:
            return int(sizes[-1])  # if that is a mistake, it keeps the rounds that it has
        if hope <= self._whole and not self._costs.exact:
            allowance = max(allowance, 0.6 * self._whole)
        # A fixed cost is paid on any number of rows, so the fewest would be a false economy.
        allowance = max(allowance, 1.3 * expected[0])
        wanted = (expected <= allowance) & (bounds <= min(3 * allowance, left / 2))
        return int(sizes[max(int(np.cumprod(wanted).sum()) - 1, 0)])

    def _test_rows(self, history: SearchHistory, last: SearchTrial | None, rows: int) -> float:
        """As many validation rows as can be scored in a quarter of a trial's time."""
        scored = history.comparable()
        if last is None or last.outcome.status != "scored" or len(history.summaries) > 2:
            return scored[0].n_test_samples if scored else LEAST_TEST_ROWS  # so that they compare
        allowance = (self._whole if rows >= self._problem.side(last.split) else self.look) / 4
        # A kernel machine or a nearest-neighbour model predicts more slowly for having more rows.
        seconds = last.outcome.score_time * math.sqrt(rows / last.n_samples)
        return last.n_test_samples * max(allowance / max(seconds, 1e-9), 1)
