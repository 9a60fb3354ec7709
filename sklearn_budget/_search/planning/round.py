"""One round of `auto`'s planning: the next trials, from the standings and the budget left."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._engine.trials import FINAL
from ..trials import SearchTrial
from .boosting import noise_of
from .proposer import Proposer, contenders, is_novel, most_informative
from .race import row_noise
from .sizing import next_rows
from .standings import Standings

# Chosen on benchmarks/replay.py and benchmarks/replay_tables.py.
RACE_SHARE = 0.35  # further splits for close contests, for each trial on the first split
BATCH_SHARE = 0.015  # of the budget, planned at a time. It is also added to each trial's price
GROWTH = 0.15  # of what has been spent, added to the allowance for a trial on a sample
TRIES = 3  # for a candidate that is cut off before it has a score


class Round:
    """`look` is the allowance for a first look at a candidate."""

    def __init__(
        self, standings: Standings, proposer: Proposer, look: float, running: Sequence[SearchTrial]
    ) -> None:
        self._standings, self._proposer, self._look = standings, proposer, look
        problem, history, self._left = standings.problem, standings.history, standings.left
        self._problem, self._costs, self._history = problem, standings.costs, history
        self._running, self._busy = running, {trial.candidate for trial in running}
        self._leader, self._spare = standings.ranking[0], self._left - standings.reserve
        self._split, self._batch = history.splits[0], BATCH_SHARE * problem.budget
        self._sizes, self._side = problem.sizes_on(self._split), problem.side(self._split)
        self._on_whole_splits = history[standings.anchor].whole and history[self._leader].whole

    def trials(self) -> list[SearchTrial]:
        repeats = sum(trial.split not in (self._split, FINAL) for trial in self._history)
        due = repeats < RACE_SHARE * (len(self._history) - repeats)
        return (
            self._retry()
            or self._score_defaults()
            or (self._repeat(contested_only=True) if due else [])
            or self._escape_baseline(all_in=False)
            or self._explore()
            or self._repeat(contested_only=False)
            or ([] if self._running else self._escape_baseline(all_in=True) or self._time_leader())
        )

    def _trial(self, candidate: int, split: int, rows: float, bound: float) -> SearchTrial:
        """Cutting a trial off costs a worker, so it may first overrun for as long as that takes."""
        problem, reserve = self._problem, self._standings.reserve
        restart = problem.restart_bound(self._history)
        limit = 2 * bound + min(restart, problem.budget / 4)
        # When it is too late for a new worker, the final fit is better served by waiting.
        in_time = reserve > 0 and 2 * bound + restart <= self._spare
        reserve = reserve + restart if in_time else reserve / 2
        tests: float = self._standings.forecast.trials[0].n_test_samples
        tests = tests if tests < problem.test_sizes[self._split] else np.inf
        return problem.trial(candidate, split, rows, tests, limit=limit, reserve=reserve)

    def _retry(self) -> list[SearchTrial]:
        """More rows for a candidate that has only ever failed."""
        for candidate, past in self._history.summaries.items():
            if not (past.scored_rows or past.lost or past.whole or candidate in self._busy):
                rows = self._problem.size_from(3 * past.n_samples, self._split)
                bound = float(self._costs.bound(candidate, rows))
                if bound <= min(self._left / 10, self._spare):
                    return [self._trial(candidate, self._split, rows, bound)]
        return []

    def _score_defaults(self) -> list[SearchTrial]:
        """Once a leader has run a whole split, so do the user's own values, as its rival."""
        anchor, history = self._standings.anchor, self._history
        if history[anchor].whole or history[anchor].lost or anchor in self._busy:
            return []
        expected = float(self._costs.expected(anchor, self._side))
        if (
            history[self._leader].whole
            and expected <= min(self._spare, self._problem.budget / 2) / 2
        ):
            return [self._trial(anchor, self._split, np.inf, expected)]
        return []

    def _repeat(self, *, contested_only: bool) -> list[SearchTrial]:
        """Further splits for the incumbent and its closest rivals."""
        history, race, trials, planned = (
            self._history,
            self._standings.race,
            list[SearchTrial](),
            0.0,
        )
        if race is None or (contested_only and race.incumbent != self._leader):
            return []
        cells = race.next_splits(contested_only)
        if self._costs.expected(race.incumbent, self._side) * len(history.splits) < self._batch:
            cells += [(race.incumbent, s) for s in history.splits]
        busy = {(trial.candidate, trial.split) for trial in self._running}
        for candidate, split in dict.fromkeys(cells):
            if (candidate, split) in busy or split in history[candidate].top:
                continue
            bound = float(self._costs.bound(candidate, self._side))
            if planned + bound <= self._spare and not history[candidate].lost:
                trials.append(self._trial(candidate, split, np.inf, bound))
                if (planned := planned + bound / self._problem.slots) >= RACE_SHARE * self._batch:
                    break
        return trials

    def _explore(self) -> list[SearchTrial]:
        """New candidates, or more rows for old ones, on the first split."""
        problem, history, standings = self._problem, self._history, self._standings
        if self._spare <= 0:
            return []
        pool = self._proposer.pool(self._leader, history)
        finals = standings.final_rows(pool)
        rows = self._wanted_rows(pool, finals)
        expected = self._unpaid(pool, rows, self._costs.expected(pool, rows))
        able = (rows > 0) & (finals >= max(history.final_rows, 1)) & (expected <= self._spare)
        able &= ~np.isin(pool, list(self._busy))
        # A kind of candidate of which nothing is known goes first.
        weights = np.where(
            able, np.where(is_novel(standings.forecast, pool, history), 0.01, 1), np.inf
        )
        finals = np.maximum(finals, 1)
        best = contenders(standings.forecast, (pool, finals), weights * (expected + self._batch))
        pool, finals, weights = pool[best], finals[best], weights[best]
        rows, expected, bounds = self._within_risk(pool, rows[best], novel=weights < 1)
        expected = self._unpaid(pool, rows, expected)
        room = self._room(pool, bounds, raced=(rows >= self._side) & (finals >= problem.n_rows))
        prices = np.where(room >= 0, weights * (expected + self._batch), np.inf)
        trials, planned, options = (
            list[SearchTrial](),
            0.0,
            ((pool, finals), rows, prices, self._running),
        )
        for k in most_informative(standings.forecast, *options, standings.time_value()):
            if planned <= room[k]:
                trial = self._trial(pool[k], self._split, rows[k], bounds[k])
                if problem.rounds is not None:
                    trial = replace(trial, rounds="own", patience=trial.limit)
                    trial = self._against(self._leader, trial)
                trials.append(trial)
                planned += expected[k] / problem.slots
            if planned >= self._batch or len(trials) > len(history) // 8:
                break
        if trials and not self._on_whole_splits and not any(t.baseline for t in history):
            trials[0] = replace(trials[0], baseline=True)
        return trials

    def _against(self, rival: int | None, trial: SearchTrial) -> SearchTrial:
        """A booster is to stop once it has no hope of the rival's score on as many rows."""
        theirs = (t for t in self._standings.forecast.trials if t.candidate == rival)
        if not (scores := [t.outcome.score for t in theirs if t.n_samples == trial.n_samples]):
            return trial
        noise = noise_of(scores[-1], trial)
        return replace(trial, rival=scores[-1] - noise, tolerance=noise / 2)

    def _unpaid(self, pool: np.ndarray, rows: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """The costs, less the work that earlier trials have done."""
        kin = self._problem.kinship
        return (
            costs if kin is None else costs * kin.shares_now(pool, self._split, rows, self._history)
        )

    def _wanted_rows(self, pool: np.ndarray, finals: np.ndarray) -> np.ndarray:
        """The rows of each candidate's next trial on the first split; 0 if it is to have none."""
        problem, pasts = self._problem, [self._history[candidate] for candidate in pool.tolist()]
        had = np.array([past.n_samples for past in pasts])
        table = self._costs.expected(pool[:, None], self._sizes)
        # Small samples favour over-simple models, so trials grow as the search goes on.
        allowance = min(self._look + GROWTH * (problem.budget - self._left), self._spare / 2)
        rows = self._largest(pool, table - table[:, :1] <= allowance)
        if self._on_whole_splits:  # samples are a last resort, for those that cannot have a split
            affordable = (finals >= problem.n_rows) & (2.5 * table[:, -1] <= self._left)
            demand = table[affordable & (had < self._side), -1].sum() / problem.slots
            rows = np.where(affordable, self._side, rows * (demand <= self._spare))
        for k, past in enumerate(pasts):
            if past.lost and (past.top or past.lost.outcome.crashed or past.n_lost >= TRIES):
                rows[k] *= rows[k] < past.lost.n_samples
        return np.where((rows > had) & ((rows <= finals) | (had == 0)), rows, 0)

    def _within_risk(
        self, pool: np.ndarray, wanted: np.ndarray, novel: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Rows, expected costs and bounds. The less is known of a cost, the fewer the rows."""
        expected = self._costs.expected(pool[:, None], self._sizes)
        bounds, stake = self._costs.bound(pool[:, None], self._sizes), 2 * self._look
        safe = self._largest(pool, bounds - expected <= np.maximum(stake, bounds[:, :1]))
        if self._on_whole_splits:
            safe[bounds[:, -1] <= self._spare / 2] = self._side
        else:  # a first look that takes long is given up, and made again if there is time
            quickest = min(trial.cost for trial in self._standings.forecast.trials)
            bounds[novel] = np.minimum(bounds[novel], max(self._look, 2 * quickest))
        rows = np.clip(wanted, self._sizes[0], safe)
        cells = np.arange(len(pool)), np.searchsorted(self._sizes, rows)
        return rows, expected[cells], np.minimum(bounds, 2 * expected + stake)[cells]

    def _room(self, pool: np.ndarray, bounds: np.ndarray, raced: np.ndarray) -> np.ndarray:
        """What each trial leaves beyond the leader's final fit and, if it is raced, its own."""
        problem = self._problem
        own = self._costs.bound(pool, problem.n_rows, True) * raced * problem.refit
        lost = np.array([self._history[candidate].lost is not None for candidate in pool.tolist()])
        restart = problem.restart_bound(self._history)
        needs = bounds + lost * (bounds + restart)  # to be cut off again, and replaced
        return np.minimum(self._left - own, self._spare) - needs

    def _largest(self, pool: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """For each candidate, the size before the first not allowed; but more than it has had."""
        had = np.array([self._history[candidate].n_samples for candidate in pool.tolist()])
        least = np.minimum(np.searchsorted(self._sizes, 1.5 * had), len(self._sizes) - 1)
        return self._sizes[np.maximum(np.cumprod(allowed, axis=1).sum(axis=1) - 1, least)]

    def _escape_baseline(self, *, all_in: bool) -> list[SearchTrial]:
        """While nothing beats a constant prediction, more rows for the richest that falls below it.

        That candidate overfits, so it alone may gain much from them. A final fit of the others is
        worth no more than the constant, so in the end nothing is kept back for one.
        """
        space, history, trials = self._problem.space, self._history, self._standings.forecast.trials
        constant = max((t.outcome.baseline for t in trials if t.baseline), default=math.nan)
        scores = self._standings.forecast.scores
        noise = 2 * row_noise(max(map(abs, scores.values())), trials[0])
        if not max(scores.values()) <= constant + noise or self._problem.penalty is not None:
            return []
        below = [c for c in self._standings.tried.tolist() if scores[c] < constant - noise]
        untried = [c for c in space.by_complexity.tolist() if c not in history.summaries][-1:]
        if not below and not untried:
            return []
        past = history[richest := max(below + untried, key=space.complexity.__getitem__)]
        if richest in self._busy or past.lost or past.whole:
            return []
        if all_in and richest in below:
            return self._largest_trial(richest, self._split)
        rows = min(4 * past.n_samples or history.most_rows, self._side)
        bound = float(self._costs.bound(richest, rows))
        return [self._trial(richest, self._split, rows, bound)] * (bound <= 0.75 * self._spare)

    def _time_leader(self) -> list[SearchTrial]:
        """Score the fit that times the leader's final one, so that it is evidence as well."""
        leader, past = self._leader, self._history[self._leader]
        if not self._problem.refit or past.whole or past.lost:
            return []
        if not self._problem.has_final_fit:  # the model that is returned is one that was scored
            return self._largest_trial(leader, self._split)
        for trial in self._largest_trial(leader, FINAL):
            informative = min(trial.n_samples, self._costs.reach * past.scored_rows) < self._side
            if informative and self._costs.expected(leader, trial.n_samples) <= self._left / 3:
                return [trial]
        return []

    def _largest_trial(self, candidate: int, towards: int) -> list[SearchTrial]:
        """The next step towards spending all that is left on one fit of the candidate."""
        state = self._problem, self._costs, self._history
        done, grace = self._history[candidate].fitted_rows, self._problem.grace
        rows = next_rows(*state, candidate, towards, done, self._left, grace)
        trial = self._trial(candidate, self._split, rows, math.inf)
        return [replace(trial, reserve=0.0, keep=True)] if rows else []
