"""A search from start to end: compare the candidates, choose one, and fit it for the last time."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .driver import Driver
from .ledger import FINAL, Fit, Ledger, Record
from .models import Held
from .planning.costs import Costs
from .planning.final import FinalFit
from .planning.problem import Policy, Problem, by_merit
from .planning.sizing import WORTHWHILE
from .results import select_rows

FINALISTS = 3  # the fewest among which a callable `refit` should get to choose
LEFTOVER = 0.15  # of the budget: less than this is not worth a second look at the candidates
ALL_ROWS_MARGIN = 2.0  # a predicted time may be out by this factor

Tabulate = Callable[[Ledger, list[int]], dict[str, Any]]


class Search:
    """`preference` lists the candidates that have a score, the winner first."""

    def __init__(self, problem: Problem, policy: Policy, costs: Costs, driver: Driver) -> None:
        self._problem, self._policy, self._costs, self._driver = problem, policy, costs, driver
        self.preference: list[int] = []
        self.out_of_reach: float | None = None  # the least cost of all rows, if needed and too high
        self._barred: set[int] = set()  # from winning, since they cannot afford all rows
        self._adopted = False

    @property
    def lacks_model(self) -> bool:
        """Whether an adopted outcome has come without its winner's model."""
        held = self._driver.models.held
        return self._adopted and self._problem.refit and self.preference[0] not in held

    def compare(self) -> None:
        self._driver.run(self._next_fits)
        self.rank(self._driver.left)

    def rank(self, left: float) -> None:
        """Order the candidates by the models that they would have if given `left`."""
        self.preference = self._policy.preference(self._driver.ledger, max(left, 0))
        if self._problem.needs_all_rows and self.preference:
            self._costs.update(self._driver.ledger)
            rows = np.array([self._problem.n_rows])
            costs = self._costs.expected(np.array(self.preference), rows, final=True)[:, 0]
            fitted = [self._driver.models.rows(c) >= rows[0] for c in self.preference]
            able = (costs <= left + self._problem.grace) | fitted
            self._barred = set(np.array(self.preference)[~able].tolist())
            self.preference = [self.preference[k] for k in np.argsort(~able, kind="stable")]
            self.out_of_reach = None if able.any() else float(costs.min())

    def adopt(self, preference: list[int]) -> None:
        """Take the outcome of the same search, which has already run to its end."""
        self.preference, self._adopted = preference, True

    def let_user_choose(self, refit: Callable[[dict[str, Any]], Any], tabulate: Tabulate) -> None:
        """Show `refit` the finalists' rows, and put its choice first."""
        ledger = _finalists(self._problem, self._driver.ledger, self._barred)
        rows = sorted(ledger.standings)
        ranking = by_merit(self._problem, ledger, ledger.mean_scores())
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
        if not (
            problem.timed and problem.has_final_fit and driver.left > LEFTOVER * problem.budget
        ):
            return
        incumbent, n_records = self.preference[0], len(driver.ledger)
        driver.run(self._next_fits)
        if len(driver.ledger) > n_records:
            self.rank(driver.left)
            self.fit_winner()
            if self._falls_short(self.preference[0], incumbent):
                self._put_first(incumbent)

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
        if problem.needs_all_rows:
            order.sort(key=lambda c: driver.models.rows(c) < problem.n_rows)
        spare = driver.left + problem.overtime
        in_time = (c for c in order if not problem.timed or held[c].load_time <= spare)
        choice = next(in_time, None)
        choice = min(held, key=lambda c: held[c].load_time) if choice is None else choice
        self._put_first(choice)
        return held[choice]

    def _next_fits(self, ledger: Ledger, running: Sequence[Fit], left: float) -> list[Fit]:
        """The policy's fits, except those that risk a fit on all rows where one is needed."""
        problem, models = self._problem, self._driver.models
        fits = self._policy.next_fits(ledger, running, left)
        at_risk = problem.needs_all_rows and problem.timed and fits and ledger.mean_scores()
        if not at_risk or any(models.rows(c) >= problem.n_rows for c in models.held):
            return fits
        self._costs.update(ledger)
        scored, rows = np.array(list(ledger.mean_scores())), np.array([problem.n_rows])
        cheapest = self._costs.expected(scored, rows, final=True).min()
        if cheapest > left:  # only further timings can show that any is affordable
            return fits
        spare = left - min(ALL_ROWS_MARGIN * cheapest, problem.budget / 2)
        candidates, sizes = np.array([(fit.candidate, fit.n_samples) for fit in fits]).T
        costs = self._costs.bound(candidates, sizes, final=False, caution=0.0)
        return list(itertools.compress(fits, np.cumsum(costs) / problem.slots <= spare))

    def _falls_short(self, challenger: int, incumbent: int) -> bool:
        """Whether the model that the challenger got, rather than was promised, is the worse."""
        ledger, rows = self._driver.ledger, self._driver.models.rows
        if rows(challenger) >= rows(incumbent):
            return False
        last = ledger.records[-1]
        if last.fit.split == FINAL and last.outcome.status != "fitted":
            return True
        # With no time left, a candidate is judged on the most rows that it has had.
        order = self._policy.preference(ledger, 0)
        judged = WORTHWHILE * rows(challenger) >= ledger.standing(challenger).timed_rows
        return not judged or incumbent in order[: order.index(challenger)]

    def _put_first(self, candidate: int) -> None:
        self.preference = list(dict.fromkeys([candidate, *self.preference]))


def _finalists(problem: Problem, ledger: Ledger, barred: set[int]) -> Ledger:
    """The fits of the candidates that were scored on the same rows, and on as many as can be.

    If every candidate ran every whole split, that is all but the barred, failures included.
    """
    if all(map(ledger.is_complete, range(len(problem.candidates)))):
        return _ledger_of(problem, (r for r in ledger if r.fit.candidate not in barred))
    scored = [r for r in ledger if r.outcome.status == "scored" and r.fit.candidate not in barred]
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
    theirs = (record for record in scored if record.fit.candidate in finalists)
    return _ledger_of(problem, (r for r in theirs if (r.fit.split, r.fit.n_samples) in shared))


def _ledger_of(problem: Problem, records: Iterable[Record]) -> Ledger:
    ledger = Ledger(problem.train_sizes)
    for record in records:
        ledger.add(record)
    return ledger
