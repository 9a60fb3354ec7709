"""Getting a first score, and giving more rows to candidates that fail on few."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..ledger import Fit, Ledger
from .costs import Costs
from .probes import SMALLEST, probe, time_limit
from .problem import Problem
from .sizing import FIRST_ROWS

FIRST_SHARE = 0.02  # of the budget, at most, for the first fit if costs are declared
RETRY_SHARE = 0.15  # of what is left, at most, for one more try


def first_fit(
    problem: Problem, costs: Costs, ledger: Ledger, running: Sequence[Fit], split: int, left: float
) -> list[Fit]:
    """A small fit of an untried candidate: at first a middling one of the simpler half."""
    tried = ledger.standings.keys() | {fit.candidate for fit in running}
    order = problem.candidates.by_complexity
    modest = order[: (len(order) + 1) // 2]
    first = modest[problem.candidates.remoteness[modest].argmin()]
    line = itertools.chain([first], problem.candidates.shuffled)
    candidate = next((int(c) for c in line if c not in tried), None)
    if candidate is None:
        return []
    sizes = problem.sizes[
        : max(np.searchsorted(problem.sizes, max(1.5 * FIRST_ROWS, 4 * problem.min_rows)), 1)
    ]
    sizes = sizes[sizes >= min(SMALLEST, sizes[-1])]
    if not problem.timed:
        if costs.expected(np.array([candidate]), sizes[:1], final=False) > FIRST_SHARE * left:
            untried = np.setdiff1d(order, list(tried))
            candidate = int(untried[costs.expected(untried, sizes[:1], final=False).argmin()])
        cheap = costs.expected(np.array([candidate]), sizes, final=False)[0] <= FIRST_SHARE * left
        sizes = sizes[: max(np.count_nonzero(cheap), 1)]
    # With no other candidate to turn to, there is no point in cutting this one off.
    limit = math.inf if len(tried) + 1 >= len(order) else max(left / 3, min(left, 1.0))
    return [replace(probe(problem, candidate, split, sizes[-1]), limit=limit)]


def retry(
    problem: Problem, costs: Costs, ledger: Ledger, running: Sequence[Fit], split: int, left: float
) -> list[Fit]:
    """A larger fit of a candidate that has only ever failed, if one is affordable."""
    busy = {fit.candidate for fit in running}
    for candidate, standing in ledger.standings.items():
        settled = (
            standing.scored_rows or standing.lost or (standing.whole and split in standing.top)
        )
        if settled or candidate in busy:
            continue
        larger = problem.sizes[
            problem.sizes >= max(3 * standing.n_samples, ledger.fewest_useful_rows())
        ]
        rows = larger[0] if larger.size and not standing.whole else problem.n_rows
        fit = probe(problem, candidate, split, rows)
        cost = costs.expected(np.array([candidate]), np.array([fit.n_samples]), final=False).item()
        if ledger.n_scored and cost <= RETRY_SHARE * left:
            return [replace(fit, limit=time_limit(ledger, fit, cost, left), reserve=left / 2)]
        if not ledger.n_scored and (problem.timed or cost <= left):
            return [replace(fit, limit=left / 2)]
    return []
