"""The first trials of `auto`: the user's own values, on more and more rows.

They time the estimator, and so settle on how many rows the candidates are compared.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..trials import History, Trial
from .costs import Costs
from .problem import Problem
from .sizing import FIRST_ROWS, time_limit

WHOLE_SHARE = 0.15  # of the budget: if a whole split takes no more, samples do not pay
LOOK_SHARE = 0.04  # of the budget, for the first look at a candidate on a sample
ALL_LOOKS = 0.2  # of the budget, for a first look at each of the unrelated kinds of candidate
LEAST_TEST_ROWS = 1000
SCORING_SHARE = 0.5


class Opening:
    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs = problem, costs
        n_kinds = len(np.unique(problem.space.kinds[problem.space.shuffled[:300]], axis=0))
        self.look = problem.budget * min(LOOK_SHARE, ALL_LOOKS / n_kinds)
        self.anchor = problem.space.start  # the user's own values, unless they fail

    def next(self, history: History, running: Sequence[Trial], left: float) -> list[Trial]:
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

    def _next_size(self, history: History, left: float) -> list[Trial]:
        problem, costs, anchor, split = self._problem, self._costs, self.anchor, history.splits[0]
        last, sizes = history[anchor].top.get(split), problem.sizes_on(split)
        if history[anchor].lost or (last and history.is_whole(last)):
            return []
        bounds, expected = costs.bound(anchor, sizes), costs.expected(anchor, sizes)
        whole = WHOLE_SHARE * problem.budget
        if last is not None and last.outcome.status == "failed":  # perhaps for want of rows
            rows = problem.size_from(3 * last.n_samples, split)
        elif last is None and costs.reach < math.inf and not history.most_rows:
            rows = problem.size_from(max(FIRST_ROWS, 2 * problem.min_rows), split)
        else:
            allowance = whole if expected[-1] <= whole else self.look
            # A fixed cost is paid on any number of rows, so the fewest would be a false economy.
            allowance = max(allowance, 1.3 * expected[0])
            wanted = (expected <= allowance) & (bounds <= min(3 * allowance, left / 2))
            rows = sizes[max(np.cumprod(wanted).sum() - 1, 0)]
            if costs.reach < math.inf and len(history) == 1 and last and 4 * last.cost < left:
                # One timing cannot tell a fixed cost, or a slow start, from the cost of the rows.
                rows = max(rows, problem.size_from(3 * last.n_samples, split))
            if last is not None and rows <= last.n_samples:
                return []
        bound = float(costs.bound(anchor, rows))
        # With no other candidate to turn to, there is no point in cutting this one off.
        alone = (
            len(history.summaries.keys() | {anchor}) >= len(problem.space) and not history.n_scored
        )
        limit = math.inf if alone else max(time_limit(history, bound, left), left / 3, min(left, 1))
        return [
            problem.trial(anchor, split, rows, self._test_rows(history, last, rows), limit=limit)
        ]

    def _test_rows(self, history: History, last: Trial | None, rows: int) -> float:
        """As many validation rows as can be scored in a fair share of a trial's time."""
        if last is None or last.outcome.status != "scored":
            earlier = (t.n_test_samples for t in history if t.outcome.status == "scored")
            return self._costs.test_rows(max([LEAST_TEST_ROWS, *earlier]))
        whole = rows >= self._problem.side(last.split)
        allowance = SCORING_SHARE * (WHOLE_SHARE * self._problem.budget if whole else self.look)
        # A kernel machine or a nearest-neighbour model predicts more slowly for having more rows.
        growth = math.sqrt(rows / last.n_samples)
        more = allowance / max(last.outcome.score_time * growth, 1e-9)
        return self._costs.test_rows(last.n_test_samples * max(more, 1))
