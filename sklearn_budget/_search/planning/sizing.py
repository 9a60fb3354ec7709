"""How to spend an allowance on one candidate: the largest fit that it buys."""

import math

import numpy as np

from ..._engine.costs import Costs
from ..._engine.trials import FINAL
from ..trials import SearchHistory, SearchTrial
from .problem import Problem

ALL_ROWS_MARGIN = 2.0  # on the clock, times the expected cost of a fit that must not be cut off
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


def final_trial(problem: Problem, costs: Costs, winner: int, rows: int, left: float) -> SearchTrial:
    """An ensemble that may meet the deadline is grown so that it can stop there."""
    is_at_risk = 3 * costs.bound(winner, rows, final=True) > left
    return problem.trial(winner, FINAL, rows, keep=True, rounds="own" if is_at_risk else None)


def extended_time(seconds: dict[int, float], n_rows: int) -> float:
    """A fixed cost plus a power of the rows, at least linear, through the three largest timings.

    It is infinite unless there are three, and each took longer than the one before.
    """
    if len(seconds) < 3:
        return math.inf
    rows, times = np.array(sorted(seconds.items())[-3:]).T
    slopes, middles = np.diff(times) / np.diff(rows), (rows[1:] + rows[:-1]) / 2
    if slopes.min() <= 0:
        return math.inf
    power = 1 + max(math.log(slopes[1] / slopes[0]) / math.log(middles[1] / middles[0]), 0)
    shares = (rows / n_rows) ** min(power, 3)
    return float(times[2] + (times[2] - times[1]) * (1 - shares[2]) / (shares[2] - shares[1]))


def time_limit(history: SearchHistory, bound: float, left: float) -> float:
    """When to cut a trial off. That teaches little and costs a worker, so it is late.

    A trial may overrun into a share of what is left, which shrinks with each one lost.
    """
    return max(2 * bound, left / (4 + 2 * history.n_lost), 0.2)
