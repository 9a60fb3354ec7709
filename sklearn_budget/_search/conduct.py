"""A search from start to end: compare the candidates, choose one, and fit it for the last time."""

from collections import defaultdict
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from .driver import Driver
from .ledger import FINAL, Ledger
from .models import Held
from .planning.costs import Costs
from .planning.final import FinalFit
from .planning.problem import Policy, Problem, by_merit
from .results import select_rows

FINALISTS = 3  # the fewest among which a callable `refit` should get to choose
LEFTOVER = 0.15  # of the budget: less than this is not worth a second look at the candidates

Tabulate = Callable[[Ledger, list[int]], dict[str, Any]]


class Search:
    """`preference` lists the candidates that have a score, the winner first."""

    def __init__(self, problem: Problem, policy: Policy, costs: Costs, driver: Driver) -> None:
        self._problem, self._policy, self._costs, self._driver = problem, policy, costs, driver
        self.preference: list[int] = []
        self.out_of_reach: float | None = None  # the least cost of all rows, if needed and too high
        self._adopted = False

    def compare(self) -> None:
        self._driver.run(self._policy.next_fits)
        self.rank()

    def rank(self) -> None:
        self.preference = self._policy.preference(self._driver.ledger, max(self._driver.left, 0))
        if self._problem.needs_all_rows and self.preference:
            self._costs.update(self._driver.ledger)
            rows = np.array([self._problem.n_rows])
            costs = self._costs.expected(np.array(self.preference), rows, final=True)[:, 0]
            fitted = [self._driver.models.rows(c) >= rows[0] for c in self.preference]
            able = (costs <= self._driver.left + self._problem.grace) | fitted
            self.preference = [self.preference[k] for k in np.argsort(~able, kind="stable")]
            self.out_of_reach = None if able.any() else float(costs.min())

    def adopt(self, preference: list[int]) -> None:
        """Take the outcome of the same search, which has already run to its end."""
        self.preference, self._adopted = preference, True

    def let_user_choose(self, refit: Callable[[dict[str, Any]], Any], tabulate: Tabulate) -> None:
        """Show `refit` the finalists' rows, and put its choice first."""
        ledger = _finalists(self._problem, self._driver.ledger)
        rows, ranking = (
            sorted(ledger.standings),
            by_merit(self._problem, ledger, ledger.mean_scores()),
        )
        index = refit(select_rows(tabulate(ledger, ranking), rows))
        if not isinstance(index, Integral):
            raise TypeError(f"refit must return an integer; got {index!r}.")
        if not 0 <= int(index) < len(rows):
            raise IndexError(f"refit returned {index}, out of range for {len(rows)} finalists.")
        self._put_first(rows[int(index)])

    def fit_winner(self) -> None:
        """Fit the first candidate. With a penalty, its model is the one already fitted."""
        winner, models = self.preference[0], self._driver.models
        if self._problem.has_final_fit or winner not in models.held:
            final = FinalFit(
                self._problem, self._costs, self._driver.ledger, winner, models.rows(winner)
            )
            self._driver.run(final.next_fits)

    def use_the_rest(self) -> None:
        """A cautious final fit ends early. The time that it leaves may find a better candidate."""
        problem, driver = self._problem, self._driver
        if problem.timed and problem.has_final_fit and driver.left > LEFTOVER * problem.budget:
            n_records = len(driver.ledger)
            driver.run(self._policy.next_fits)
            if len(driver.ledger) > n_records:
                self.rank()
                self.fit_winner()

    def settle(self) -> Held | None:
        """The winner's model, or else the incumbent, whose candidate then comes first."""
        driver, problem = self._driver, self._problem
        held = driver.models.held
        if not held:
            return None
        order = [candidate for candidate in self.preference[:1] if candidate in held]
        finals = [record.outcome.status for record in driver.ledger if record.fit.split == FINAL]
        lost = bool(finals) and finals[-1] != "fitted" and not self._adopted
        if not order or (lost and held[order[0]].record.fit.split != FINAL):
            # The winner was chosen for a fit that it never got, so the best model at hand stands.
            order = [c for c in self._policy.preference(driver.ledger, 0) if c in held]
        order += list(held)
        spare = driver.left + problem.overtime
        in_time = (c for c in order if not problem.timed or held[c].load_time <= spare)
        choice = next(in_time, None)
        choice = min(held, key=lambda c: held[c].load_time) if choice is None else choice
        self._put_first(choice)
        return held[choice]

    def _put_first(self, candidate: int) -> None:
        self.preference = list(dict.fromkeys([candidate, *self.preference]))


def _finalists(problem: Problem, ledger: Ledger) -> Ledger:
    """The fits of the candidates that were scored on the same rows, and on as many as can be.

    If every candidate ran every whole split, that is all of them, failures included.
    """
    if all(map(ledger.is_complete, range(len(problem.candidates)))):
        return ledger
    scored = [record for record in ledger if record.outcome.status == "scored"]
    entrants = defaultdict(set)
    for record in scored:
        entrants[record.fit.split, record.fit.n_samples].add(record.fit.candidate)
    enough = min(FINALISTS, max(map(len, entrants.values())))
    rungs = sorted(entrants, key=lambda rung: (-rung[1], -len(entrants[rung])))
    first = next(rung for rung in rungs if len(entrants[rung]) >= enough)
    shared, finalists = {first}, entrants[first]
    if first[1] >= problem.train_sizes[first[0]]:
        for rung in ((split, problem.train_sizes[split]) for split in problem.split_order):
            if len(finalists & entrants[rung]) >= enough:
                shared, finalists = shared | {rung}, finalists & entrants[rung]
    subset = Ledger(problem.train_sizes)
    for record in scored:
        if record.fit.candidate in finalists and (record.fit.split, record.fit.n_samples) in shared:
            subset.add(record)
    return subset
