"""A model of how long fits take, from those timed so far."""

import math
from dataclasses import replace

import numpy as np

from ..ledger import FINAL, Ledger, Record
from .costs import REACH, Costs, DeclaredCosts, interpolate
from .problem import Problem
from .surface import Observations, Prior, Surface, Tuner

MAX_TIMINGS = 150


def costs_of(problem: Problem) -> Costs:
    return TimedCosts(problem) if problem.cost is None else DeclaredCosts(problem.cost)


def _typical_log_time(sizes: np.ndarray) -> np.ndarray:
    """A fixed cost, then a little more than linear growth: a + b·n^p."""
    return math.log(0.01) + np.log1p((sizes / 500) ** 1.1)


def _drifting_slope(
    level: float, slope: float, drift: float, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """Covariance of a curve in log n whose slope wanders, so that its latest slope carries on."""
    s, t = np.log(a), np.log(b)
    low, high = np.maximum(np.minimum(s, t) - 3, 0), np.maximum(np.maximum(s, t) - 3, 0)
    return level**2 + slope**2 * (s - 5) * (t - 5) + drift * low**2 * (3 * high - low) / 6


_PRIOR = Prior(
    shared=lambda a, b: _drifting_slope(3.0, 0.3, 0.04, a, b),
    own=lambda a, b: _drifting_slope(1.1, 0.16, 0.016, a, b),
    length=1.2,
    nugget=0.02,
    confidence=8,
)


class TimedCosts:
    """A Gaussian process on log time. Past its reach it assumes at least linear growth."""

    def __init__(self, problem: Problem) -> None:
        self._tuner = Tuner(problem.candidates, _PRIOR, tune_noise=False)
        self._surface: Surface | None = None
        self._n_records, self._reach = 0, 64.0
        most = max(problem.n_rows, *problem.train_sizes, 4)
        self._log_grid = np.linspace(0, math.log(most), 2 * most.bit_length())
        self._timings: dict[tuple[int, int], Record] = {}
        self._lost_rows = np.full(len(problem.candidates), math.inf)
        self._lost_cost = np.zeros(len(problem.candidates))

    def update(self, ledger: Ledger) -> None:
        news, self._n_records = ledger.records[self._n_records :], len(ledger)
        for record in news:
            fit, standing = record.fit, ledger.standings[record.fit.candidate]
            self._reach = max(self._reach, REACH * standing.timed_rows)
            lost = standing.lost
            self._lost_rows[fit.candidate] = lost.fit.n_samples if lost else math.inf
            self._lost_cost[fit.candidate] = 3 * lost.cost if lost else 0
            if record.outcome.status != "failed":
                # Noise only ever adds time, so the quickest of repeated fits is the truest.
                earlier = self._timings.pop((fit.candidate, fit.n_samples), record)
                self._timings[fit.candidate, fit.n_samples] = min(earlier, record, key=_total)
        if news and self._timings:
            self._refit()

    def expected(self, candidates: np.ndarray, sizes: np.ndarray, *, final: bool) -> np.ndarray:
        place = np.interp(np.log(sizes), self._log_grid, np.arange(len(self._log_grid)))
        return np.maximum(
            np.exp(interpolate(self._log_table(candidates, final), place[None])),
            self._floor(candidates[:, None], sizes),
        )

    def bound(
        self, candidates: np.ndarray, sizes: np.ndarray, *, final: bool, caution: float = 1.0
    ) -> np.ndarray:
        trusted = np.minimum(sizes, self._reach)
        distinct, row = np.unique(candidates, return_inverse=True)
        place = np.interp(np.log(trusted), self._log_grid, np.arange(len(self._log_grid)))
        logs = interpolate(self._log_table(distinct, final)[row], place[:, None])[:, 0]
        deviation = 2.0 if self._surface is None else self._surface.deviation(candidates, trusted)
        bound = np.exp(logs + caution * (deviation + 0.05)) * np.square(sizes / trusted)
        return np.maximum(bound, self._floor(candidates, sizes))

    def _log_table(self, candidates: np.ndarray, final: bool) -> np.ndarray:
        grid = np.exp(self._log_grid)
        logs = np.tile(_typical_log_time(grid), (len(candidates), 1))
        if self._surface is not None:
            weights = self._final_weights if final else self._surface.weights
            logs += self._surface.mean(candidates, grid, weights)
        # Beyond the reach, each step of the table rises at least linearly.
        least = np.diff(np.maximum(self._log_grid - math.log(self._reach), 0))
        logs[:, 1:] = np.where(least > 0, np.maximum(np.diff(logs), least), np.diff(logs))
        return np.cumsum(logs, axis=1)

    def _floor(self, candidates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A fit that was cut off would have taken longer, and so would any larger one."""
        return (sizes >= self._lost_rows[candidates]) * self._lost_cost[candidates]

    def _refit(self) -> None:
        records = sorted(self._timings.values(), key=lambda r: r.fit.n_samples)[-MAX_TIMINGS:]
        candidates = np.array([record.fit.candidate for record in records])
        sizes = np.array([record.fit.n_samples for record in records], dtype=float)
        totals = np.array([_total(record) for record in records])
        scoring = np.array([record.outcome.score_time for record in records])
        unscored = np.array(
            [r.fit.split == FINAL or r.outcome.status == "timeout" for r in records]
        )
        fitting = np.maximum(totals - scoring, 1e-6)
        for index in np.flatnonzero(unscored):
            # Assume that scoring would have taken the share that it took in the latest fit.
            alike = np.flatnonzero(~unscored & (candidates == candidates[index]))
            if alike.size:
                totals[index] *= totals[alike[-1]] / fitting[alike[-1]]
        doubt = np.array([_doubt(record) for record in records])
        typical = _typical_log_time(sizes)
        seen = Observations(candidates, sizes, np.log(totals) - typical, np.diag(doubt**2))
        surface = self._tuner.surface(seen, len(self._timings))
        # A one-off delay, such as a compiler or a busy machine, must not bend the curve.
        # On the most rows yet, though, it may be the curve.
        if (delayed := (surface.surprises() > 3) & (sizes < sizes.max())).any():
            seen = replace(seen, noise=np.diag(np.where(delayed, doubt + 0.7, doubt) ** 2))
            surface = self._tuner.surface(seen, len(self._timings))
        self._surface, self._final_weights = surface, surface.weights_for(np.log(fitting) - typical)


def _total(record: Record) -> float:
    return max(record.cost, 1e-5) * (2 if record.outcome.status == "timeout" else 1)


def _doubt(record: Record) -> float:
    """How far the log of a timing may be from what the same fit would take again."""
    if record.outcome.status == "timeout" or record.outcome.warming:
        return 1.5
    return 0.05 + min(0.002 / _total(record), 0.3)
