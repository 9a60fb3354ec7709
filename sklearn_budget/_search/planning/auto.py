"""The `auto` strategy. docs/strategies.md states its rules.

If the budget covers every candidate on every split, that is what it does. Otherwise it starts
from the user's own values, and tries the candidates that promise the most for their cost.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..trials import FINAL, History, Trial
from .costs import Costs
from .forecast import Forecast
from .opening import Opening
from .problem import Problem, by_merit
from .proposer import Pool, most_informative
from .race import ROW_NOISE, Race
from .sizing import next_rows, time_limit
from .sweep import Sweep

FINAL_SHARE = 0.68  # of the budget, for a final fit that cannot have all rows
MOST_FINAL = 0.82  # of the budget, for one that can
GROWTH = 0.17
RACE_SHARE = 0.35  # of the trials on whole splits, for repeating close contests on further splits
BATCH_SHARE = 0.02  # of the budget, planned at a time
CONTENDERS = 32
OPTIMISM = 1.5
CAUTION = 0.5
RETRY_SHARE = 0.1
OVERHEAD = 0.002
NEAR = 0.0


class AutoAllocator:
    def __init__(self, problem: Problem, costs: Costs) -> None:
        self._problem, self._costs, self._forecast = problem, costs, Forecast(problem)
        self._sweep, self._opening = Sweep(problem, costs), Opening(problem, costs)
        self._pool, self._own_values_added = Pool(problem.space), False

    def next(self, history: History, running: Sequence[Trial], left: float) -> list[Trial]:
        problem, opening = self._problem, self._opening
        thinned = any(
            history.is_whole(t) and t.n_test_samples < problem.test_sizes[t.split] for t in history
        )
        informed = (
            history.most_rows
            or any(map(history.is_whole, history))
            or self._costs.reach == math.inf
        )
        if (
            informed
            and not thinned
            and (trials := self._sweep.next(history, running, left)) is not None
        ):
            return trials
        if not opening.is_over and informed:
            self._add_own_values(history, left, certain=False)
        if not opening.is_over and ((trials := opening.next(history, running, left)) or running):
            return trials
        if self._add_own_values(history, left, certain=True):
            return self.next(history, running, left)
        self._forecast.update(history)
        if not self._forecast.trials:
            return []
        return Round(problem, self._costs, self._forecast, opening, history, left).trials(
            self._pool, running
        )

    def ranking(self, history: History, left: float) -> list[int]:
        problem, measured = self._problem, history.mean_scores()
        swept = len(history.summaries) >= problem.space.n_listed and all(
            map(history.is_complete, measured)
        )
        self._forecast.update(history)
        if problem.penalty is not None or swept or not self._forecast.trials:
            return by_merit(problem, history, measured)
        ranking = Round(
            problem, self._costs, self._forecast, self._opening, history, left
        ).ranking()
        return list(dict.fromkeys([*ranking, *by_merit(problem, history, measured)]))

    def _add_own_values(self, history: History, left: float, *, certain: bool) -> bool:
        """Start from the user's values themselves, once the draws are sure to outlast the budget."""
        space = self._problem.space
        if space.support is None or self._own_values_added:
            return False
        if (
            not certain
            and self._sweep.cost(history, history.most_rows or self._problem.sizes[0]) <= left
        ):
            return False
        (own,) = space.add([space.support.nearest(space.own_values, space.params[space.start])])
        self._opening.anchor = self._forecast.centre = own
        self._opening.is_over, self._own_values_added = False, True
        return True


class Round:
    """One round of planning, from the scores so far and the budget that is left."""

    def __init__(
        self,
        problem: Problem,
        costs: Costs,
        forecast: Forecast,
        opening: Opening,
        history: History,
        left: float,
    ) -> None:
        self._problem, self._costs, self._forecast = problem, costs, forecast
        self._opening, self._history, self._left = opening, history, left
        self._split, self._side = history.splits[0], problem.side(history.splits[0])
        self._test_rows = forecast.trials[0].n_test_samples
        self._whole = history[opening.anchor].whole
        self._horizon = min(left, MOST_FINAL * problem.budget)
        tried = dict.fromkeys([t.candidate for t in forecast.trials])
        self._tried = np.array([c for c in tried if history[c].status == "scored"] or list(tried))
        self._race: Race | None = None

    def ranking(self) -> list[int]:
        """By the final model that each would have. The incumbent yields only to evidence."""
        problem, history, tried = self._problem, self._history, self._tried
        rows = self._final_rows(tried)
        finals = tried, np.maximum(rows, 1)
        merits = self._forecast.merits(finals)
        assured = merits - CAUTION * self._forecast.process.deviation(finals)
        raced = np.array([history[c].whole for c in tried.tolist()]) & (rows >= problem.n_rows)
        if raced.any():
            order = np.flatnonzero(raced)[
                np.argsort(tried[raced] != self._opening.anchor, kind="stable")
            ]
            self._race = race = Race(history, tried[order].tolist())
            # The race orders its own runners, and the incumbent's forecast is the mark for others.
            places = np.argsort(np.argsort(-race.assured, kind="stable"))
            mark = max(merits[tried == race.incumbent][0], assured[raced].max())
            assured[order] = mark - 1e-9 * places
        assured[rows < max(history.final_rows, 1)] -= 1e3
        return by_merit(problem, history, dict(zip(tried.tolist(), assured, strict=True)))

    def trials(self, pool: Pool, running: Sequence[Trial]) -> list[Trial]:
        self._leader = self.ranking()[0]
        self._reserve = self._reserve_for(self._leader)
        self._busy = {trial.candidate for trial in running}
        history, repeats = (
            self._history,
            [t for t in self._history if t.split not in (self._split, FINAL)],
        )
        due = len(repeats) < RACE_SHARE * (len(history) - len(repeats))
        return (
            self._retry()
            or (due and self._repeat(running, contested_only=True))
            or self._test_ignorance(running, all_in=False)
            or self._explore(pool, running)
            or self._repeat(running, contested_only=False)
            or (
                []
                if running
                else self._test_ignorance(running, all_in=True) or self._confirm_leader()
            )
        )

    def _final_rows(self, candidates: np.ndarray) -> np.ndarray:
        """The rows that each candidate's model would have, if it won now."""
        problem, costs, horizon = self._problem, self._costs, self._horizon
        if not problem.refit:
            return np.full(len(candidates), problem.n_rows)
        had = np.array([self._history[c].fitted_rows for c in candidates.tolist()])
        rows = costs.expected_rows(candidates, problem.n_rows, horizon, True)
        if problem.needs_all_rows:  # while none seems able to afford them, the cheapest is the hope
            return np.where((rows >= rows.max()) | (had >= problem.n_rows), problem.n_rows, 0)
        if (partial := rows < problem.n_rows).any() and horizon > FINAL_SHARE * problem.budget:
            rows[partial] = costs.expected_rows(
                candidates[partial], problem.n_rows, FINAL_SHARE * problem.budget, True
            )
        return np.maximum(rows, had)

    def _reserve_for(self, candidate: int) -> float:
        """What to keep back for the candidate's final fit, and for timing it beforehand."""
        problem, costs, summary = self._problem, self._costs, self._history[candidate]
        rows = self._final_rows(np.array([candidate]))[0]
        if not problem.refit or rows <= summary.final_rows:
            return 0.0
        if rows < problem.n_rows:
            return FINAL_SHARE * problem.budget
        if rows <= costs.reach * summary.fitted_rows:
            return float(costs.bound(candidate, rows, True))
        step, full = costs.expected(candidate, [rows / costs.reach, rows])
        return float(2 * step + full)

    def _trial(
        self, candidate: int, split: int, rows: float, bound: float, **options: bool
    ) -> Trial:
        whole = self._test_rows >= self._problem.test_sizes[self._split]
        # A trial that runs late may eat into a final fit only if that can do with fewer rows.
        reserve = (
            self._reserve
            if self._whole
            else min(self._reserve, max(self._left - 2 * bound, self._reserve / 2))
        )
        limit = time_limit(self._history, bound, self._left)
        test_rows = np.inf if whole else self._test_rows
        return self._problem.trial(
            candidate, split, rows, test_rows, limit=limit, reserve=reserve, **options
        )

    def _retry(self) -> list[Trial]:
        """More rows for a candidate that has only ever failed."""
        sizes = self._problem.sizes
        for candidate, summary in self._history.summaries.items():
            if not (
                summary.scored_rows or summary.lost or summary.whole or candidate in self._busy
            ):
                rows = sizes[min(np.searchsorted(sizes, 3 * summary.n_samples), len(sizes) - 1)]
                rows = np.inf if rows == sizes[-1] else rows
                bound = float(self._costs.bound(candidate, min(rows, self._side)))
                if bound <= min(RETRY_SHARE * self._left, self._left - self._reserve):
                    return [self._trial(candidate, self._split, rows, bound)]
        return []

    def _repeat(self, running: Sequence[Trial], *, contested_only: bool) -> list[Trial]:
        """Further splits for the incumbent and its closest rivals."""
        if self._race is None:
            return []
        busy, history = {(trial.candidate, trial.split) for trial in running}, self._history
        cells = [
            (c, s)
            for c, s in self._race.next_splits(contested_only)
            if (c, s) not in busy and not history[c].lost
        ]
        bounds = self._costs.bound([c for c, _ in cells], self._side).tolist() if cells else []
        trials, planned = [], 0.0
        for (candidate, split), bound in zip(cells, bounds, strict=True):
            if (
                planned < BATCH_SHARE * self._problem.budget * RACE_SHARE
                and planned + bound <= self._left - self._reserve
            ):
                trials.append(self._trial(candidate, split, np.inf, bound))
                planned += bound / self._problem.slots
        return trials

    def _explore(self, pool: Pool, running: Sequence[Trial]) -> list[Trial]:
        problem, costs, history, forecast = (
            self._problem,
            self._costs,
            self._history,
            self._forecast,
        )
        spare, budget = self._left - self._reserve, problem.budget
        if spare <= 0:
            return []
        others = np.append(
            self._tried[self._tried != self._leader], pool.around(self._leader, history)
        )
        others = others[[not history[c].whole and not history[c].is_out for c in others.tolist()]]
        candidates = np.append(self._leader, others).astype(int)
        finals = self._final_rows(candidates)
        rows = self._next_sizes(candidates, finals, spare)
        expected = costs.expected(candidates, np.maximum(rows, 1))
        able = (rows > 0) & (finals >= max(history.final_rows, 1)) & (expected <= spare)
        able &= ~np.isin(candidates, list(self._busy))
        points = candidates, np.maximum(finals, 1)
        merits, doubt = forecast.merits(points), forecast.process.deviation(points)
        from scipy.special import ndtr

        z = (merits - merits[0]) / doubt
        hopes = np.where(
            able,
            doubt * (z * ndtr(z) + np.exp(-z * z / 2) / 2.5066) / (expected + OVERHEAD * budget),
            -1,
        )
        hopes[0] = np.inf
        best = np.argsort(-hopes, kind="stable")[: min(CONTENDERS, 1 + able[1:].sum())]
        candidates, finals, rows, expected = (
            candidates[best],
            np.maximum(finals[best], 1),
            np.maximum(rows[best], 1),
            expected[best],
        )
        bounds = costs.bound(candidates, rows)
        # A trial must leave time for the leader's final fit, and one on a whole split for its own.
        own = (
            costs.bound(candidates, problem.n_rows, True)
            * (rows >= self._side)
            * (finals >= problem.n_rows)
            * problem.refit
        )
        room = self._left - np.maximum(own, self._reserve) - bounds
        prices = np.where(able[best] & (room >= 0), expected + OVERHEAD * budget, np.inf)
        pending = (
            np.array([(t.candidate, t.n_samples) for t in running], dtype=int).reshape(-1, 2).T
        )
        trials, planned = [], 0.0
        for k in most_informative(
            forecast, (candidates, finals), (candidates, rows), prices, tuple(pending)
        ):
            if planned <= room[k]:
                unknown = (
                    not self._whole
                    and not trials
                    and not running
                    and not any(t.baseline for t in history)
                )
                trials.append(
                    self._trial(candidates[k], self._split, rows[k], bounds[k], baseline=unknown)
                )
                planned += expected[k] / problem.slots
            if planned >= BATCH_SHARE * budget or len(trials) > len(history) // 8:
                break
        return trials

    def _next_sizes(self, candidates: np.ndarray, finals: np.ndarray, spare: float) -> np.ndarray:
        """The rows of each candidate's next trial on the first split; 0 if it is to have none."""
        problem, costs, history = self._problem, self._costs, self._history
        sizes = np.append(problem.sizes[:-1][problem.sizes[:-1] < self._side], self._side)
        summaries = [history[c] for c in candidates.tolist()]
        had = np.array([summary.n_samples for summary in summaries])
        table = costs.expected(candidates[:, None], sizes)
        # Small samples favour over-simple models, so trials grow as the search goes on.
        look = min(self._opening.look + GROWTH * (problem.budget - self._left), spare / 2)
        cheap = (table <= np.maximum(look, 1.3 * table[:, :1])) & (
            sizes <= 4 * costs.reach * history.most_rows
        )
        step = np.maximum(
            np.cumprod(cheap, axis=1).sum(axis=1) - 1, np.searchsorted(sizes, 1.5 * had)
        )
        rows = sizes[np.minimum(step, len(sizes) - 1)]
        if self._whole:
            affordable = (finals >= problem.n_rows) & (2.5 * table[:, -1] <= self._left)
            rows = np.where(
                affordable,
                self._side,
                rows * (not affordable[1:].any()) * (finals < problem.n_rows),
            )
        lost = np.array(
            [summary.lost.n_samples if summary.lost else np.inf for summary in summaries]
        )
        return np.where((rows > had) & (rows < lost) & ((rows <= finals) | (had == 0)), rows, 0)

    def _test_ignorance(self, running: Sequence[Trial], *, all_in: bool) -> list[Trial]:
        """While nothing beats a constant prediction, more rows for the richest that falls below it.

        That candidate overfits, so it alone may gain much from them. A final fit of the others is
        worth no more than the constant, and nothing is kept back for it.
        """
        problem, history, trials = self._problem, self._history, self._forecast.trials
        constant = max((t.outcome.baseline for t in trials if t.baseline), default=math.nan)
        scores = [trial.outcome.score for trial in trials]
        noise = 2 * ROW_NOISE * max(map(abs, scores)) / math.sqrt(self._test_rows or self._side)
        if not max(scores) <= constant + noise or problem.penalty is not None:
            return []
        complexity = problem.space.complexity
        untried = (
            c for c in problem.space.by_complexity[::-1].tolist() if c not in history.summaries
        )
        below = [
            c
            for c in self._tried.tolist()
            if history[c].scores.get(self._split, math.inf) < constant - noise
        ]
        richest = max(below or [next(untried, self._leader)], key=complexity.__getitem__)
        summary = history[richest]
        if richest in self._busy or summary.lost or summary.whole or (summary.top and not below):
            return []
        if all_in and below:
            rows = next_rows(
                problem,
                self._costs,
                history,
                richest,
                self._split,
                done=summary.n_samples,
                allowance=self._left,
            )
            self._reserve = 0.0
            return [self._trial(richest, self._split, rows, self._left, keep=True)] if rows else []
        rows = min(4 * summary.n_samples or history.most_rows, self._side)
        bound = float(self._costs.bound(richest, rows))
        return (
            [self._trial(richest, self._split, rows, bound)]
            if bound <= (self._left - self._reserve) * 0.75
            else []
        )

    def _confirm_leader(self) -> list[Trial]:
        """Score the fit that times the leader's final one, so that it is evidence as well."""
        problem, costs, history, leader = self._problem, self._costs, self._history, self._leader
        summary = history[leader]
        if not problem.refit or summary.whole or summary.lost:
            return []
        if problem.penalty is not None:  # the model that is returned is one that was scored
            rows = next_rows(
                problem,
                costs,
                history,
                leader,
                self._split,
                done=summary.n_samples,
                allowance=self._left,
                grace=problem.grace,
            )
            return (
                [problem.trial(leader, self._split, rows, keep=True)]
                if rows and not problem.needs_all_rows
                else []
            )
        rows = next_rows(
            problem,
            costs,
            history,
            leader,
            FINAL,
            done=summary.fitted_rows,
            allowance=self._left,
            grace=problem.grace,
        )
        if (
            not rows
            or rows >= self._side
            or (cost := float(costs.bound(leader, rows))) > self._left / 2
        ):
            return []
        self._reserve = 0.0
        return [replace(self._trial(leader, self._split, rows, cost, keep=True), limit=math.inf)]
