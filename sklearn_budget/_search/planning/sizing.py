"""How to spend an allowance on one candidate: the largest fit that it buys."""

import math

from ..._engine.costs import Costs
from ..._engine.trials import FINAL
from ..trials import SearchHistory
from .problem import Problem

FIRST_ROWS = 64  # of a fit about whose time nothing is known
WORTHWHILE = 1.15  # on the clock, a fit on fewer rows than this multiple of the last is not made


def next_rows(
    problem: Problem,
    costs: Costs,
    history: SearchHistory,
    candidate: int,
    split: int,
    done: int,
    allowance: float,
    grace: float = 0.0,
) -> int:
    """The rows for the next fit of a candidate that has had `done`; 0 if none is worth making.

    The fit is expected to end within the allowance, and unlikely to outlast the `grace` after it.
    While the largest such fit is out of the cost model's reach, the next is a timing fit.
    """
    high, final, timed = problem.side(split), split == FINAL, history[candidate].fitted_rows
    if done >= high:
        return 0
    rows = costs.safe_rows(candidate, high, allowance + grace, final)
    if not costs.exact and not timed:
        rows = min(max(FIRST_ROWS, 2 * problem.min_rows, 4 * done), high) * (allowance > 0)
    elif not costs.exact and rows < high:
        ideal = int(costs.expected_rows(candidate, high, allowance, final)[0])
        # What is left after a timing fit on a third of the rows buys three quarters of them.
        goal = int(costs.expected_rows(candidate, high, 0.75 * allowance, final)[0])
        rows = min(rows, ideal)
        if goal > WORTHWHILE * rows and goal / costs.reach > 1.5 * timed:
            rows = min(rows, math.ceil(goal / costs.reach))
        if rows < WORTHWHILE * done:  # no larger fit is safe, but there is nothing to lose
            rows = min(ideal, int(costs.reach * timed))
        rows = high if rows >= 0.95 * high else rows * (rows >= WORTHWHILE * done)
    rows = problem.whole_groups(split, rows, True)
    return rows if rows > done else 0


def time_limit(history: SearchHistory, bound: float, left: float) -> float:
    """When to cut a trial off. That teaches little and costs a worker, so it is late.

    A trial may overrun into a share of what is left, which shrinks with each one lost.
    """
    return max(2 * bound, left / (4 + 2 * history.n_lost), 0.2)
