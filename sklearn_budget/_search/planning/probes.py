"""Which fits on part of the rows teach the most about the final choice, for what they cost."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from ..ledger import Fit, Ledger
from .costs import REACH, Costs, rows_within
from .curves import Curves
from .outlook import Outlook
from .problem import Problem
from .sizing import next_rows

CONTENDERS = 32
SMALLEST = 16
_LEAST_TEST_ROWS = 600

# Chosen on the even data sets of benchmarks/replay.py and on simulated grids.
WORTH = 1.2  # a probe's gain counts so many times, since looking one probe ahead understates it
FINAL_SHARE = 0.68  # of the budget, at least, for a final fit that cannot have all rows
LOOK_SHARE = 0.06  # of the budget, within which a candidate's first probe need not pay its way
CLOSING_SHARE = 0.08  # of the budget, left alone once there is a final model
HORIZON = 0.7  # of the budget, at most, is assumed to be left for the final fit
OVERHEAD = 0.002  # of the budget, added to each probe's cost so that they are not too many
SCORING_SHARE = 0.3  # of a probe's time to fit
SLICE_START, SLICE_GROWTH = 0.01, 0.17  # a probe's least cost: of the budget, and of that spent
NESTED_SLICES = 3  # times as large at the start, in a grid with nested parameters
FLAT = 1.3  # more rows are always worth this multiple of the cost of the fewest
LARGEST_SHARE = 0.3  # of what is left, for one probe
STONE_SHARE = 0.2  # of what is left, for the fit that times the final one
RISK = 1.0  # deviations added to a probe's expected time
PATIENCE = 2.5  # a fit is not cut off before this multiple of its predicted time
LIMIT_PARTS = 8  # nor before it has had one of so many parts of what is left


def probe(problem: Problem, candidate: int, split: int, rows: int, test_ratio: float = 1) -> Fit:
    whole = rows >= problem.train_sizes[split]
    n_test = problem.test_sizes[split] if whole else max(int(test_ratio * rows), _LEAST_TEST_ROWS)
    return problem.fit(candidate, split, rows, n_test)


def _test_ratio(ledger: Ledger) -> float:
    """Rows to score for each row fitted, so that scoring takes a fair share of a probe's time."""
    scored = [r for r in ledger if r.outcome.status == "scored" and r.fit.n_test_samples][:12]
    ratios = [
        (r.outcome.fit_time / r.fit.n_samples)
        / max(r.outcome.score_time / r.fit.n_test_samples, 1e-12)
        for r in sorted(scored, key=lambda r: r.fit.n_samples)[-7:]
    ]
    ratio = np.clip(SCORING_SHARE * np.median(ratios or [1]), 1 / 16, 16)
    return float(2 ** np.round(np.log2(ratio)))  # in steps, so that probes share their rows


def time_limit(ledger: Ledger, fit: Fit, cost: float, left: float) -> float:
    """Generous, since a cut-off fit teaches little and its worker must start again.

    More so on more rows than ever before, where an estimator may stop to compile.
    """
    parts = 4 if fit.n_samples > ledger.most_rows or ledger.is_whole(fit) else LIMIT_PARTS
    return max(PATIENCE * cost, left / (parts + 2 * ledger.n_lost))


class Prober:
    """One round of choosing by the knowledge gradient.

    A probe is worth the rise that it is expected to bring in the final model's merit, by changing
    which candidate is chosen. Its price is the merit that the final model loses with its time.
    """

    def __init__(
        self,
        problem: Problem,
        costs: Costs,
        curves: Curves,
        ledger: Ledger,
        outlook: Outlook,
        splits: Sequence[int],
        left: float,
    ) -> None:
        self._problem, self._costs, self._curves = problem, costs, curves
        self._ledger, self._outlook, self._splits, self._left = ledger, outlook, splits, left
        self._horizon = min(left, HORIZON * problem.budget)
        self._test_ratio = _test_ratio(ledger)
        self._values = outlook.values(self._horizon)
        self._leader = int(np.argmax(self._values))
        rows = outlook.final_rows(self._horizon)
        self._rows = np.maximum(rows, 1).astype(float)
        self._reserve = 0.0
        if ledger.n_final:
            self._reserve = CLOSING_SHARE * problem.budget
        elif problem.refit:
            complete = rows[self._leader] >= problem.sizes[-1]
            self._reserve = (
                outlook.final_costs[self._leader, -1] + problem.cushion
                if complete
                else FINAL_SHARE * problem.budget
            )

    def choose(self, running: Sequence[Fit]) -> list[Fit]:
        """The best probes, enough of them to be worth a round of planning."""
        problem, outlook = self._problem, self._outlook
        contenders = self._contenders()
        options = self._options(contenders, running)
        if not options:
            return []
        members, fits = np.array([member for member, _ in options]), [fit for _, fit in options]
        fits += [fit for fit in running if fit.split >= 0]
        candidates = np.array([fit.candidate for fit in fits])
        sizes = np.array([fit.n_samples for fit in fits], dtype=float)
        count, chosen = len(options), list[Fit]()
        expected = self._costs.bound(candidates[:count], sizes[:count], final=False, caution=RISK)
        spare = self._left - self._reserve
        open_ = (expected <= spare) & (expected <= LARGEST_SHARE * self._left)

        covariance = self._curves.surface.covariance(
            np.append(candidates, outlook.pool[contenders]),
            np.append(sizes, self._rows[contenders]),
        )
        noise = self._curves.noise(sizes, np.array([fit.n_test_samples for fit in fits]))

        def suppose_known(index: int) -> None:
            column = covariance[index] / math.sqrt(max(covariance[index, index], 0) + noise[index])
            covariance[:] -= np.outer(column, column)

        for index in range(count, len(fits)):
            suppose_known(index)
        prices = np.where(self._is_first_look(members, expected), 0, self._prices(expected))
        overhead = OVERHEAD * problem.budget
        planned = 0.0
        while planned < overhead * problem.slots and len(chosen) < 16:
            spread = np.sqrt(np.maximum(np.diag(covariance)[:count], 0) + noise[:count])
            gains = _knowledge_gradient(
                self._values[contenders], covariance[len(fits) :, :count] / spread
            )
            open_ &= expected <= spare - planned / problem.slots
            yields = np.where(open_ & (WORTH * gains >= prices), gains / (expected + overhead), -1)
            if yields[best := int(yields.argmax())] < 0:
                break
            chosen.append(self._limited(fits[best], expected[best], members[best]))
            open_ &= members != members[best]
            planned += expected[best]
            suppose_known(best)
        return chosen

    def vouch_for_leader(self) -> list[Fit]:
        """The winner needs a score of its own, and a timing near the size of its final fit."""
        problem, outlook, left = self._problem, self._outlook, self._left
        leader = int(np.argmax(outlook.values(left)))
        candidate, split = int(outlook.pool[leader]), self._splits[0]
        side, target = problem.train_sizes[split], outlook.final_rows(left)[leader]
        tried = outlook.tried_rows[leader]
        if tried >= side or outlook.lost_rows[leader] <= target:
            return []
        if problem.refit and not problem.has_final_fit:  # this fit is the one that is returned
            rows = next_rows(
                problem,
                self._costs,
                self._ledger,
                candidate,
                done=tried,
                high=side,
                allowance=left - problem.cushion,
                final=False,
                grace=problem.cushion + problem.grace,
            )
            return [replace(probe(problem, candidate, split, rows), keep=True)] if rows else []
        if not problem.refit:
            wanted = 0
        elif problem.timed and target > 1.3 * REACH * outlook.timed_rows[leader]:
            # Where time grows steeply, a third of the rows says too little about it.
            by_time = rows_within(outlook.final_costs[[leader]], problem.sizes, STONE_SHARE * left)
            wanted = max(math.ceil(target / REACH), min(by_time[0], target // 2))
        else:
            wanted = 0 if outlook.scored_rows[leader] else max(target // 16, SMALLEST)
        sizes = np.unique(np.geomspace(1, min(max(wanted, 1), side), 48).round().astype(int))
        sizes = sizes[sizes >= max(1.15 * tried, problem.min_rows)]
        if not sizes.size:
            return []
        bounds = self._costs.bound(np.full(len(sizes), candidate), sizes, final=False)
        safe = np.flatnonzero(bounds <= (left / 2 if problem.has_final_fit else left))
        if not safe.size:
            return []
        fit = probe(problem, candidate, split, sizes[safe[-1]], self._test_ratio)
        return [
            replace(fit, limit=time_limit(self._ledger, fit, bounds[safe[-1]], left), keep=True)
        ]

    def _contenders(self) -> np.ndarray:
        """Indices into the pool of those that might yet be the best, the leader first."""
        able = np.flatnonzero(np.isfinite(self._values))
        many = len(able) > CONTENDERS
        hopes = (self._outlook.hopes(self._horizon) if many else self._values)[able]
        hopes[able == self._leader] = np.inf
        return able[np.argsort(-hopes, kind="stable")[:CONTENDERS]]

    def _options(self, contenders: np.ndarray, running: Sequence[Fit]) -> list[tuple[int, Fit]]:
        """For each contender, a few sizes above its largest so far, or else another split."""
        problem, outlook = self._problem, self._outlook
        side = problem.train_sizes[self._splits[0]]
        smallest = max(SMALLEST, self._ledger.fewest_useful_rows())
        rungs = np.append(problem.sizes[(problem.sizes >= smallest) & (problem.sizes < side)], side)
        # Small samples favour over-simple models, so probes grow as the search goes on.
        # With nested parameters that bias is the main risk, and one probe speaks for many.
        nested = problem.candidates.pace.any()
        least = SLICE_START * (NESTED_SLICES if nested else 1) * problem.budget
        least += SLICE_GROWTH * (problem.budget - self._left)
        pairs = np.repeat(outlook.pool[contenders], len(rungs)), np.tile(rungs, len(contenders))
        costs = self._costs.bound(*pairs, final=False, caution=0.0 if nested else RISK)
        costs, spare = costs.reshape(-1, len(rungs)), self._left - self._reserve
        least = np.clip(spare / 3, least / 2 if nested else 0, least)
        enough = np.maximum(least, FLAT * costs[:, :1])
        floors = rungs[np.maximum(np.cumprod(costs <= enough, axis=1).sum(axis=1) - 1, 0)]
        busy, options = {fit.candidate for fit in running}, []
        for member, floor in zip(contenders.tolist(), floors, strict=True):
            candidate = int(outlook.pool[member])
            standing = self._ledger.standing(candidate)
            if candidate in busy:
                continue
            if standing.whole:
                others = [split for split in self._splits if split not in standing.top]
                steps = [(split, problem.train_sizes[split]) for split in others[:1]]
            else:
                steps = [
                    (self._splits[0], rows)
                    for rows in rungs[rungs >= max(floor, standing.n_samples + 1)][:4]
                ]
            options += [
                (member, probe(problem, candidate, split, rows, self._test_ratio))
                for split, rows in steps
                if rows < outlook.lost_rows[member]
                and (rows <= self._rows[member] or rows == floor)
            ]
        return options

    def _is_first_look(self, members: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """A few scores make the curves too sure of the candidates that they have not seen."""
        spent = self._problem.budget - self._left
        early = spent + costs <= LOOK_SHARE * self._problem.budget
        return early & (self._outlook.tried_rows[members] == 0)

    def _prices(self, costs: np.ndarray) -> np.ndarray:
        if not self._problem.refit:
            return np.zeros(len(costs))
        shares = np.array([0, 0.1, 0.3, 0.6])
        best = [self._outlook.values(self._left * (1 - share)).max() for share in shares]
        losses = np.nan_to_num(best[0] - np.array(best), posinf=1e3)
        return np.interp(costs / max(self._left, 1e-100), shares, losses)

    def _limited(self, fit: Fit, bound: float, member: int) -> Fit:
        limit = time_limit(self._ledger, fit, bound, self._left)
        # A probe that runs late may eat into the final fit, but only so far.
        reserve = min(self._reserve, max(self._left - 3 * bound, 0.7 * self._reserve))
        return replace(fit, limit=limit, reserve=reserve, keep=member == self._leader)


def _knowledge_gradient(values: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """For each probe, the expected gain from the likeliest overtaking of the leader (row 0).

    `shifts` is how far each contender's value moves for each deviation of a probe's result.
    """
    swing = np.maximum(np.abs(shifts - shifts[0]), 1e-12)
    z = np.maximum((values - values[0])[:, None] / swing, -30)
    gains = swing * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
    return np.maximum(gains.max(axis=0), 0)
