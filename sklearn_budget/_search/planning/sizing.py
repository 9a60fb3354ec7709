"""How to spend an allowance on one candidate: the largest fit that it buys."""

import math

import numpy as np

from ..ledger import Ledger
from .costs import REACH, Costs, most_rows, rows_within
from .problem import Problem

FIRST_ROWS = 64  # of a fit about whose time nothing is known
CAUTION = 1.2  # deviations, for a fit that would be a loss if it ran late
# The power by which time grows may exceed its prediction by the second figures, when the prediction
# is the first. Estimators that go over their data many times slow down once it outgrows a cache.
STEEPENING = (0.8, 1.4), (0.1, 0.9)
WORTHWHILE = 1.15  # a fit on fewer rows than this multiple of the last is not worth making


def affordable_rows(
    problem: Problem, costs: Costs, candidates: np.ndarray, high: int, allowance: float
) -> np.ndarray:
    """The rows, up to `high`, on which each candidate is expected to be scored in the allowance."""
    if problem.cost is not None:
        low = min(problem.min_rows, high)
        return np.array(
            [most_rows(problem.cost, c, low, high, allowance) for c in candidates.tolist()]
        )
    sizes = np.append(problem.sizes[problem.sizes < high], high)
    return rows_within(costs.expected(candidates, sizes, final=False), sizes, allowance)


def next_rows(
    problem: Problem,
    costs: Costs,
    ledger: Ledger,
    candidate: int,
    *,
    done: int,
    high: int,
    allowance: float,
    final: bool,
    grace: float = 0.0,
) -> int:
    """The rows for the candidate's next fit, which has had `done`; 0 if none is worth making.

    On the wall clock, that is a stepping stone while the largest fit is too far from any timed.
    The fit is expected to end within the allowance, and unlikely to outlast the `grace` after it.
    """
    if done >= high:
        return 0
    if problem.cost is not None:
        rows = most_rows(problem.cost, candidate, min(problem.min_rows, high), high, allowance)
        return rows if rows > done else 0
    standing = ledger.standing(candidate)
    if not standing.timed_rows:
        return min(max(FIRST_ROWS, 2 * problem.min_rows, 4 * done), high) if allowance > 0 else 0
    sizes = np.unique(np.geomspace(max(done, problem.min_rows), high, 24).round().astype(int))
    one, same = np.array([candidate]), np.full(len(sizes), candidate)
    bounds = costs.bound(same, sizes, final=final, caution=CAUTION)
    expected = costs.expected(one, sizes, final=final)
    # A bound holds for neighbours' timings too, but a large fit should rest on its own.
    leap = np.maximum(sizes / standing.timed_rows, 1)
    last = costs.expected(one, np.array([standing.timed_rows]), final=final).item()
    power = np.log(expected[0] / last) / np.log(np.maximum(leap, 1.01))
    steeper = expected[0] * leap ** np.interp(power, *STEEPENING)
    bounds = np.maximum(bounds, steeper) * np.maximum(leap / REACH, 1)
    safe = int(rows_within(bounds[None], sizes, allowance + grace)[0])
    if safe >= high:
        return high
    ideal = int(rows_within(expected, sizes, allowance)[0])
    safe = min(safe, ideal)
    if ideal > 1.4 * REACH * standing.timed_rows:
        # What is left after a stone at a third of the rows buys about three quarters of `ideal`.
        roomy = expected[0, -1] * 1.5 <= allowance
        stone = min(math.ceil((high if roomy else 0.75 * ideal) / REACH), safe)
        if stone >= 1.5 * done:
            return stone
    return safe if safe >= WORTHWHILE * done else 0
