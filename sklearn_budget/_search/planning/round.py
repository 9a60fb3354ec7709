"""One round of `auto`'s planning: the next trials, from the standings and the budget left."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..trials import FINAL, Trial
from .proposer import Proposer, contenders, is_novel, most_informative
from .race import ROW_NOISE
from .sizing import next_rows
from .standings import Standings

RACE_SHARE = 0.35  # further splits for close contests, for each trial on the first split
BATCH_SHARE = 0.02  # of the budget, planned at a time
GROWTH = 0.17  # of what has been spent, added to the allowance for a trial on a sample
OVERHEAD = 0.002
PATIENCE = 2.0
LIMIT = 0.0
RISK = 1.0
RETRY_SHARE = 0.1
TRIES = 3
FIRST = 2.0
NOVEL = 0.3


class Round:
    """`look` is the allowance for a first look at a candidate."""

    def __init__(
        self, standings: Standings, proposer: Proposer, look: float, running: Sequence[Trial]
    ) -> None:
        self._standings, self._proposer, self._look = standings, proposer, look
        self._problem, self._costs = standings.problem, standings.costs
        self._history, self._left = standings.history, standings.left
        self._running, self._busy = running, {trial.candidate for trial in running}
        self._spare = self._left - standings.reserve
        self._split = self._history.splits[0]
        self._sizes = self._problem.sizes_on(self._split)
        self._side = int(self._sizes[-1])
        self._test_rows = standings.forecast.trials[0].n_test_samples
        self._on_whole_splits = self._history[standings.anchor].whole

    def trials(self) -> list[Trial]:
        repeats = sum(trial.split not in (self._split, FINAL) for trial in self._history)
        due = repeats < RACE_SHARE * (len(self._history) - repeats)
        return (
            self._retry()
            or (self._repeat(contested_only=True) if due else [])
            or self._test_ignorance(all_in=False)
            or self._explore()
            or self._repeat(contested_only=False)
            or ([] if self._running else self._test_ignorance(all_in=True) or self._time_leader())
        )

    def _trial(self, candidate: int, split: int, rows: float, bound: float) -> Trial:
        """Cutting a trial off costs a worker, so it may first overrun for as long as that takes."""
        problem, reserve = self._problem, self._standings.reserve
        limit = PATIENCE * bound + min(problem.restart, self._left / 4) + LIMIT * self._left
        if not self._on_whole_splits:  # the final fit can do with fewer rows, if this one is late
            reserve = min(reserve, max(self._left - PATIENCE * bound, reserve / 2))
        thinned = self._test_rows < problem.test_sizes[self._split]
        test_rows = self._test_rows if thinned else np.inf
        return problem.trial(candidate, split, rows, test_rows, limit=limit, reserve=reserve)

    def _retry(self) -> list[Trial]:
        """More rows for a candidate that has only ever failed."""
        for candidate, summary in self._history.summaries.items():
            if not (summary.scored_rows or summary.lost or summary.whole or candidate in self._busy):
                rows = self._problem.size_from(3 * summary.n_samples, self._split)
                bound = float(self._costs.bound(candidate, rows))
                if bound <= min(RETRY_SHARE * self._left, self._spare):
                    return [self._trial(candidate, self._split, rows, bound)]
        return []

    def _repeat(self, *, contested_only: bool) -> list[Trial]:
        """Further splits for the incumbent and its closest rivals."""
        race, busy = self._standings.race, {(t.candidate, t.split) for t in self._running}
        cells = race.next_splits(contested_only) if race else []
        cells = [cell for cell in cells if cell not in busy and not self._history[cell[0]].lost]
        bounds = self._costs.bound([c for c, _ in cells], self._side).tolist() if cells else []
        trials, planned = [], 0.0
        for (candidate, split), bound in zip(cells, bounds, strict=True):
            if planned + bound <= self._spare:
                trials.append(self._trial(candidate, split, np.inf, bound))
                planned += bound / self._problem.slots
            if planned >= RACE_SHARE * BATCH_SHARE * self._problem.budget:
                break
        return trials

    def _explore(self) -> list[Trial]:
        """New candidates, or more rows for old ones, on the first split."""
        problem, costs, history = self._problem, self._costs, self._history
        standings, forecast = self._standings, self._standings.forecast
        if self._spare <= 0:
            return []
        pool = self._proposer.pool(standings.leader, history)
        finals = standings.final_rows(pool)
        rows = self._wanted_rows(pool, finals)
        costs_now = costs.expected(pool, rows)
        able = (rows > 0) & (finals >= max(history.final_rows, 1)) & (costs_now <= self._spare)
        able &= ~np.isin(pool, list(self._busy))
        finals, overhead = np.maximum(finals, 1), OVERHEAD * problem.budget
        discounts = np.where(able, 1.0, np.inf)
        if self._left > (1 - NOVEL) * problem.budget:
            discounts[is_novel(problem.space, pool, history)] *= 0.01
        best = contenders(forecast, (pool, finals), discounts * (costs_now + overhead))
        pool, finals, discounts = pool[best], finals[best], discounts[best]
        rows, expected, bounds = self._within_risk(pool, rows[best])
        cheapest = min(trial.cost for trial in forecast.trials)
        if not self._on_whole_splits:
            bounds = np.where(discounts < 1, np.minimum(bounds, max(FIRST * self._look, 2 * cheapest)), bounds)
        # A trial must leave time for the leader's final fit, and one on a whole split for its own.
        own = costs.bound(pool, problem.n_rows, True) * problem.refit
        own *= (rows >= self._side) & (finals >= problem.n_rows)
        room = np.minimum(self._left - own, self._spare) - bounds
        prices = np.where(room >= 0, discounts * (expected + overhead), np.inf)
        trials, planned = list[Trial](), 0.0
        for k in most_informative(forecast, (pool, finals), rows, prices, self._running, standings.time_value):
            if planned <= room[k]:
                trials.append(self._trial(pool[k], self._split, rows[k], bounds[k]))
                planned += expected[k] / problem.slots
            if planned >= BATCH_SHARE * problem.budget or len(trials) > len(history) // 8:
                break
        if trials and not self._on_whole_splits and not any(t.baseline for t in history):
            trials[0] = replace(trials[0], baseline=True)
        return trials

    def _wanted_rows(self, pool: np.ndarray, finals: np.ndarray) -> np.ndarray:
        """The rows of each candidate's next trial on the first split; 0 if it is to have none."""
        problem, sizes = self._problem, self._sizes
        summaries = [self._history[candidate] for candidate in pool.tolist()]
        had = np.array([summary.n_samples for summary in summaries])
        table = self._costs.expected(pool[:, None], sizes)
        # Small samples favour over-simple models, so trials grow as the search goes on.
        allowance = min(self._look + GROWTH * (problem.budget - self._left), self._spare / 2)
        rows = self._largest(table <= np.maximum(allowance, 1.3 * table[:, :1]), had)
        if self._on_whole_splits:  # samples are only for those that cannot afford all rows
            affordable = (finals >= problem.n_rows) & (2.5 * table[:, -1] <= self._left)
            sampled = (finals < problem.n_rows) & ~affordable[had < self._side].any()
            rows = np.where(affordable, self._side, rows * sampled)
        # One that was cut off may have another go, with more time, if it has no score yet.
        barred = [
            s.lost.n_samples if s.lost and (s.top or s.lost.outcome.crashed or s.n_lost >= TRIES) else np.inf
            for s in summaries
        ]
        return np.where((rows > had) & (rows < barred) & ((rows <= finals) | (had == 0)), rows, 0)

    def _within_risk(self, pool: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, ...]:
        """Rows, expected costs and bounds. The less is known of a cost, the fewer the rows."""
        had = np.array([self._history[candidate].n_samples for candidate in pool.tolist()])
        expected = self._costs.expected(pool[:, None], self._sizes)
        bounds = self._costs.bound(pool[:, None], self._sizes)
        safe = self._largest(bounds - expected <= np.maximum(RISK * self._look, 0.3 * bounds[:, :1]), had)
        if self._on_whole_splits:
            safe[bounds[:, -1] <= self._spare / 2] = self._side
        rows = np.maximum(np.minimum(wanted, safe), self._sizes[0])
        cells = np.arange(len(pool)), np.searchsorted(self._sizes, rows)
        expected, bounds = expected[cells], bounds[cells]
        return rows, expected, np.minimum(bounds, 2 * expected + RISK * self._look)

    def _largest(self, allowed: np.ndarray, had: np.ndarray) -> np.ndarray:
        """For each row of a table over sizes, the last of the first allowed; but more than it had."""
        steps = np.cumprod(allowed, axis=1).sum(axis=1) - 1
        steps = np.maximum(steps, np.searchsorted(self._sizes, 1.5 * had))
        return self._sizes[np.minimum(steps, len(self._sizes) - 1)]

    def _test_ignorance(self, *, all_in: bool) -> list[Trial]:
        """While nothing beats a constant prediction, more rows for the richest that falls below it.

        That candidate overfits, so it alone may gain much from them. A final fit of the others is
        worth no more than the constant, so in the end nothing is kept back for one.
        """
        problem, history, split = self._problem, self._history, self._split
        trials = self._standings.forecast.trials
        constant = max((t.outcome.baseline for t in trials if t.baseline), default=math.nan)
        scores = [trial.outcome.score for trial in trials]
        noise = 2 * ROW_NOISE * max(map(abs, scores)) / math.sqrt(self._test_rows or self._side)
        if not max(scores) <= constant + noise or problem.penalty is not None:
            return []
        latest = {trial.candidate: trial.outcome.score for trial in trials}
        below = [c for c in self._standings.tried.tolist() if latest[c] < constant - noise]
        untried = [c for c in problem.space.by_complexity.tolist() if c not in history.summaries]
        if not (below or untried):
            return []
        richest = max(below or untried[-1:], key=problem.space.complexity.__getitem__)
        summary = history[richest]
        if richest in self._busy or summary.lost or summary.whole:
            return []
        if all_in and below:
            return self._largest_trial(richest, split)
        rows = min(4 * summary.n_samples or history.most_rows, self._side)
        bound = float(self._costs.bound(richest, rows))
        return [self._trial(richest, split, rows, bound)] if bound <= 0.75 * self._spare else []

    def _time_leader(self) -> list[Trial]:
        """Score the fit that times the leader's final one, so that it is evidence as well."""
        problem, leader = self._problem, self._standings.leader
        if not problem.refit or self._history[leader].whole or self._history[leader].lost:
            return []
        if not problem.has_final_fit:  # the model that is returned is one that was scored
            return self._largest_trial(leader, self._split)
        return [
            trial
            for trial in self._largest_trial(leader, FINAL)
            if trial.n_samples < self._side
            and self._costs.bound(leader, trial.n_samples) <= self._left / 2
        ]

    def _largest_trial(self, candidate: int, towards: int) -> list[Trial]:
        """The next step towards spending all that is left on one fit of the candidate."""
        problem, done = self._problem, self._history[candidate].fitted_rows
        rows = next_rows(
            *(problem, self._costs, self._history, candidate, towards),
            done=done,
            allowance=self._left,
            grace=problem.grace,
        )
        trial = self._trial(candidate, self._split, rows, math.inf) if rows else None
        return [replace(trial, reserve=0.0, keep=True)] if trial else []
