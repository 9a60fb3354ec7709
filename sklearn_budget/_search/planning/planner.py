"""A search's plan from start to end: compare the candidates, choose one, and make its final fit."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from ..._engine.costs import Costs
from ..._engine.trials import FINAL
from ..models import Models
from ..reference import scored_fit
from ..trials import SearchHistory, SearchTrial
from .problem import Allocator, Problem, UsesGrace, by_merit
from .sizing import ALL_ROWS_MARGIN, FIRST_ROWS, final_trial, next_rows

FINALISTS = 3  # the fewest among which a callable `refit` should get to choose

Chooser = Callable[[SearchHistory, list[int]], int]  # from the finalists' trials and ranking


class Planner:
    """If the final fit ends early, the comparison goes on, and a new winner gets its own."""

    def __init__(
        self,
        problem: Problem,
        allocator: Allocator,
        costs: Costs,
        models: Models,
        choose: Chooser | None = None,
    ) -> None:
        self.problem, self._allocator, self.costs = problem, allocator, costs
        self._models, self._choose = models, choose
        self._ranking: list[int] = []  # as of the end of the latest comparison
        self._comparing, self._may_resume = True, choose is None
        self._n_compared = 0  # the history's length then
        self.out_of_reach: float | None = None  # the least cost of all rows, if needed and too high

    def adopt(self, ranking: list[int], history: SearchHistory) -> None:
        """Take the outcome of the same search, which has already run to its end."""
        self._ranking, self._n_compared = ranking, len(history)
        self._comparing = self._may_resume = False

    def next(
        self,
        history: SearchHistory,
        running: Sequence[SearchTrial],
        left: float,
        admits: Callable[[SearchTrial], bool],
    ) -> list[SearchTrial]:
        self.costs.update(history)
        if not self._comparing:
            if running:
                return []
            if self._is_overtaken(history):
                return list(filter(admits, self._scored_model_again(history, left)))
            if trials := list(filter(admits, self._final_fit(history, left))):
                return trials
            if not self._may_resume:
                return []
        trials = list(filter(admits, self._retrials(history, running, left)))
        if not trials and left > 0:
            trials = self._allocator.next(history, running, left)
        elif not trials and not running and isinstance(self._allocator, UsesGrace):
            trials = self._allocator.in_grace(history, left)
        if trials := list(filter(admits, self._sparing_all_rows(history, trials, left))):
            self._comparing = True
        if trials or running or not self._comparing:
            return trials
        self._rank(history, left)
        return list(filter(admits, self._final_fit(history, left)))

    def ranking(self, history: SearchHistory) -> list[int]:
        """The candidates that have a score, in the order in which their models are wanted."""
        ranking, rows = self._ranking, self._models.rows
        if self._comparing or self._is_overtaken(history):
            self.costs.update(history)
            ranking = self._allocator.ranking(history, 0.0)
        if not self.problem.has_final_fit or not (self._may_resume or self._comparing):
            return ranking
        # A new winner whose final fit fell short does not displace an earlier winner's model.
        kept = [c for c in ranking if rows(c) >= history.final_rows > 0][:1]
        return list(dict.fromkeys(kept + ranking))

    def _rank(self, history: SearchHistory, left: float) -> None:
        problem = self.problem
        ranking = self._allocator.ranking(history, max(left, 0.0))
        self._comparing, self._n_compared = False, len(history)
        needed = problem.n_rows if problem.needs_all_rows else history.final_rows
        barred = set()
        if needed and ranking:
            costs = self.costs.expected(ranking, needed, final=True)
            dear = itertools.compress(ranking, costs > left + problem.grace)
            barred = {candidate for candidate in dear if self._models.rows(candidate) < needed}
            if problem.needs_all_rows and len(barred) == len(ranking):
                self.out_of_reach, self._may_resume = float(costs.min()), False
        self._ranking = sorted(ranking, key=barred.__contains__)
        if self._choose is not None and ranking and self.out_of_reach is None:
            finalists = _finalists(problem, history, barred)
            choice = self._choose(finalists, by_merit(problem, finalists, finalists.mean_scores()))
            self._ranking = list(dict.fromkeys([choice, *self._ranking]))

    def _is_overtaken(self, history: SearchHistory) -> bool:
        """Whether anything but a successful final fit has happened since the ranking was made."""
        return any(trial.outcome.status != "fitted" for trial in history.trials[self._n_compared :])

    def _final_fit(self, history: SearchHistory, left: float) -> list[SearchTrial]:
        """The winner on more rows. With a penalty, its model is the one already fitted."""
        problem, costs = self.problem, self.costs
        if not problem.refit or not self._ranking or self.out_of_reach is not None:
            return []
        winner = self._ranking[0]
        done = self._models.rows(winner)
        if history.trials[-1].split == FINAL and _final_fit_failed(history, winner):
            return self._scored_model_again(history, left)
        if done >= problem.n_rows or (done and not problem.has_final_fit):
            return []
        rows = next_rows(problem, costs, history, winner, FINAL, done, left, problem.grace)
        # A cautious fit on most of the rows gains little over a model that has them already,
        # and is of no use where all are needed. So all are tried if they are expected to fit.
        step, full = costs.expected(winner, [rows, problem.n_rows], final=True)
        wanted = problem.needs_all_rows or 2 * done >= problem.n_rows
        if wanted and full <= left + problem.grace and (not rows or 2 * step + full > left):
            rows = problem.n_rows
        was_hurried = done and self._models.held[winner].trial.outcome.was_hurried
        if was_hurried or costs.can_shorten(winner):
            rows = self._rows_before_rounds(history, winner, rows, left)
        return [final_trial(problem, costs, winner, rows, left)] if rows else []

    def _scored_model_again(self, history: SearchHistory, left: float) -> list[SearchTrial]:
        """Repeat the winner's scored fit, if its final fit failed and it has no other model."""
        problem, winner = self.problem, self._ranking[0]
        scored = scored_fit(history, winner, problem.n_rows)
        has_model = self._models.rows(winner) or history.final_rows
        if scored is None or has_model or not _final_fit_failed(history, winner):
            return []
        again = problem.trial(
            winner, scored.split, scored.n_samples, scored.n_test_samples, keep=True
        )
        is_due = again not in history and self.costs.expected(winner, again.n_samples) <= left
        return [again] if is_due else []

    def _rows_before_rounds(
        self, history: SearchHistory, winner: int, planned: int, left: float
    ) -> int:
        """The rows for an ensemble's final fit, which needs no margin since it can stop short."""
        problem, costs, held = self.problem, self.costs, self._models.held.get(winner)
        rows = max(int(costs.expected_rows(winner, problem.n_rows, left, final=True)[0]), planned)
        done = held.trial.n_samples if held else 0
        if held and held.trial.outcome.was_hurried and left > 1.5 * held.trial.cost:
            # If even enough rounds would leave it few rows, the two share the shortfall.
            timed = history[winner].fitted_rows
            rows, done = max(rows, math.isqrt(max(rows, FIRST_ROWS) * timed)), 0
        rows = problem.whole_groups(
            FINAL, problem.n_rows if 1.25 * rows > problem.n_rows else rows, True
        )
        # A few more rows are not worth a third of the rounds.
        has_time = costs.expected(winner, rows, final=True) <= 1.5 * (left + problem.grace)
        return rows * bool(rows > done * (1 if has_time else 1.5))

    def _retrials(
        self, history: SearchHistory, running: Sequence[SearchTrial], left: float
    ) -> list[SearchTrial]:
        """Try those that failed on a suspect split on one that works, to see which is to blame."""
        if running or not (accused := history.accused()):
            return []
        split, limit = history.splits[0], left / (2 * len(accused))
        tests = max(trial.n_test_samples for trial in history if trial.split == split)
        trials = (self.problem.trial(c, split, np.inf, tests, limit=limit) for c in accused)
        return [t for t in trials if self.costs.expected(t.candidate, t.n_samples) <= limit]

    def _sparing_all_rows(
        self, history: SearchHistory, trials: list[SearchTrial], left: float
    ) -> list[SearchTrial]:
        """The trials, except those that risk the fit on all rows, where one is needed."""
        problem = self.problem
        at_risk = problem.needs_all_rows and history.final_rows < problem.n_rows
        if not (at_risk and trials and (scored := list(history.mean_scores()))):
            return trials
        cheapest = self.costs.expected(scored, problem.n_rows, final=True).min()
        if cheapest > left:  # only further timings can show that any is affordable
            return trials
        if not self.costs.exact:
            cheapest = max(cheapest, min(ALL_ROWS_MARGIN * cheapest, problem.budget / 2))
        costs = self.costs.expected(*np.array([(t.candidate, t.n_samples) for t in trials]).T)
        return list(itertools.compress(trials, np.cumsum(costs) / problem.slots <= left - cheapest))


def _final_fit_failed(history: SearchHistory, candidate: int) -> bool:
    finals = [t for t in history if (t.candidate, t.split) == (candidate, FINAL)]
    return bool(finals) and finals[-1].outcome.status == "failed"


def _finalists(problem: Problem, history: SearchHistory, barred: set[int]) -> SearchHistory:
    """The trials of the candidates that were scored on the same rows, and on as many as can be.

    If every candidate ran every whole split, that is all but the barred, failures included.
    """
    trials = [trial for trial in history if trial.candidate not in barred]
    if all(map(history.is_complete, range(problem.space.n_listed))):
        return history.subset(trials)
    scored = [trial for trial in trials if trial.outcome.status == "scored"]
    entrants = defaultdict(set)
    for trial in scored:
        entrants[trial.split, trial.n_samples, trial.n_test_samples].add(trial.candidate)
    enough = min(FINALISTS, max(map(len, entrants.values())))
    rungs = sorted(entrants, key=lambda rung: (-rung[1], -len(entrants[rung])))
    first = next(rung for rung in rungs if len(entrants[rung]) >= enough)
    shared, finalists = {first}, entrants[first]
    for rung in rungs if first[1] >= problem.side(first[0]) else []:
        if rung[1] >= problem.side(rung[0]) and len(finalists & entrants[rung]) >= enough:
            shared, finalists = shared | {rung}, finalists & entrants[rung]
    theirs = (trial for trial in scored if trial.candidate in finalists)
    return history.subset(t for t in theirs if (t.split, t.n_samples, t.n_test_samples) in shared)
