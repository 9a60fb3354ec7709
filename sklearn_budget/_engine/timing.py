"""A fit's time as a distribution, learned from the fits timed so far."""

import math
from functools import partial
from typing import Generic

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from .complexity import LINEAR_IN_TIME
from .gaussian import MOST_POINTS, GaussianProcess, Prior
from .space import Space
from .trials import History, TrialT

QUANTILE = 0.9  # of a fit's time, which is planned for
JITTER = 0.07  # between the logs of two timings of the same fit


def _curves(level: float, drift: float, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Covariance of a curve in log n whose slope wanders, so that its latest slope carries on."""
    s, t = np.maximum(np.log(a) - 3, 0), np.maximum(np.log(b) - 3, 0)
    low, high = np.minimum(s, t), np.maximum(s, t)
    return level**2 + 0.09 * (s - 2) * (t - 2) + drift * low**2 * (3 * high - low) / 6


# Fitted to the times in the development cases of benchmarks/replay.py.
_PRIOR = Prior(partial(_curves, 3, 0.02), partial(_curves, 1.9, 0.05), 1.2, nugget=0.007, weight=4)


class LearnedCosts(Generic[TrialT]):
    """A Gaussian process on log time, whose spread is set by its own past errors.

    Beyond its reach, time is expected to grow at least linearly, and may grow quadratically.
    """

    exact, reach = False, 3.0

    def __init__(
        self, space: Space, history: History[TrialT], min_rows: int, max_rows: int
    ) -> None:
        """A fit has from `min_rows` to `max_rows`. `history` is the one to use until an update."""
        self._space, self._history, self._n_trials, self._min_rows = space, history, 0, min_rows
        self._process, most = GaussianProcess(space, _PRIOR), max(max_rows, 4)
        self._log_sizes = np.linspace(0, math.log(most), 2 * most.bit_length())
        self._timings: dict[tuple[int, int], TrialT] = {}
        self._tables: dict[int, np.ndarray] = {}
        self._slopes = [
            axis.log_range if axis.name.endswith(LINEAR_IN_TIME) else abs(axis.direction)
            for axis in space.varying
        ]

    def update(self, history: History[TrialT]) -> None:
        news = history.trials[self._n_trials :]
        self._history, self._n_trials = history, len(history)
        for trial in news:
            if trial.outcome.status != "failed":
                # Noise only ever adds time, so the quickest of repeated fits is the truest.
                earlier = self._timings.pop((trial.candidate, trial.n_samples), trial)
                self._timings[trial.candidate, trial.n_samples] = min(
                    earlier, trial, key=self._seconds
                )
        if news and self._timings:
            self._tables.clear()
            self._fit()

    def expected(self, candidates: ArrayLike, rows: ArrayLike, final: bool = False) -> np.ndarray:
        each, sizes = np.broadcast_arrays(np.asarray(candidates, dtype=int), rows)
        distinct, row = np.unique(each, return_inverse=True)
        table, grid = self._log_table(distinct, final), self._log_sizes
        place = np.interp(np.log(np.maximum(sizes, 1)), grid, np.arange(len(grid)))
        below = np.minimum(place.astype(int), len(grid) - 2)
        low, high = table[row, below], table[row, below + 1]
        return np.exp(low + (place - below) * (high - low))

    def bound(self, candidates: ArrayLike, rows: ArrayLike, final: bool = False) -> np.ndarray:
        return self._bound(candidates, rows, final, self._history.most_rows)

    def expected_rows(
        self, candidates: ArrayLike, high: int, allowance: float, final: bool = False
    ) -> np.ndarray:
        logs = self._log_table(each := np.ravel(candidates), final)
        logs = logs + np.log(self._needed_share(each, final))[:, None]
        return self._rows_within(logs, high, allowance)

    def safe_rows(self, candidate: int, high: int, allowance: float, final: bool = False) -> int:
        timed_rows = self._history[candidate].fitted_rows
        bounds = self._bound(candidate, np.exp(self._log_sizes), final, timed_rows)
        bounds = bounds * self._needed_share(np.array([candidate]), final)
        return int(self._rows_within(np.log(bounds)[None], high, allowance)[0])

    def can_shorten(self, candidate: int) -> bool:
        return bool(self._needed_share(np.array([candidate]), final=True)[0] < 1)

    def _needed_share(self, candidates: np.ndarray, final: bool) -> np.ndarray:
        """The share of its time without which each candidate's fit gives no model."""
        return np.ones(len(candidates))

    def _plain_seconds(self, trial: TrialT) -> float:
        """What the same fit would take again, from the start."""
        return trial.cost + trial.outcome.handling_time

    def _seconds(self, trial: TrialT) -> float:
        seconds = max(self._plain_seconds(trial), 1e-5)
        return seconds * (2 if trial.outcome.status == "timeout" else 1)

    def _doubt(self, trial: TrialT) -> float:
        """How far the log of a timing may be from what the same fit would take again."""
        if trial.outcome.status == "timeout" or trial.outcome.warming:
            return 1.5
        return JITTER + min(0.002 / self._seconds(trial), 0.3)  # messages take a millisecond or two

    def _bound(
        self, candidates: ArrayLike, rows: ArrayLike, final: bool, timed_rows: int
    ) -> np.ndarray:
        each, sizes = np.broadcast_arrays(np.asarray(candidates, dtype=int), np.maximum(rows, 1))
        spread = 2.0
        if self._timings:
            doubt = self._process.deviation((each.ravel(), sizes.ravel())).reshape(each.shape)
            spread = np.sqrt(doubt**2 + self._process.noise_scale * JITTER**2)
        trusted = np.minimum(sizes, max(self.reach * timed_rows, 64))
        near, far = self.expected(each, [trusted, sizes], final)
        return np.maximum(far, near * np.square(sizes / trusted)) * np.exp(ndtri(QUANTILE) * spread)

    def _rows_within(self, logs: np.ndarray, high: int, allowance: float) -> np.ndarray:
        limit, grid = math.log(max(allowance, 1e-300)), self._log_sizes
        logs = np.maximum.accumulate(logs, axis=1)
        below = np.clip((logs <= limit).sum(axis=1) - 1, 0, len(grid) - 2)
        low, top = (logs[np.arange(len(logs)), below + step] for step in (0, 1))
        share = np.clip((limit - low) / np.maximum(top - low, 1e-12), 0, 1)
        rows = np.minimum(np.exp(grid[below] + share * grid[1]).round().astype(int), high)
        return np.where((low <= limit) & (rows >= min(self._min_rows, high)), rows, 0)

    def _typical(self, candidates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A fixed cost, then about linear growth; more for more iterations, or a richer class."""
        places = self._space.coordinates
        richness = (places[candidates] - places[self._space.start]) @ self._slopes
        return math.log(0.01) + np.log1p((sizes / 500) ** 1.1) + richness

    def _log_table(self, candidates: np.ndarray, final: bool) -> np.ndarray:
        """Log times, with a row for each candidate and a column for each of `_log_sizes`."""
        if new := [c for c in candidates.tolist() if c not in self._tables]:
            self._tables.update(zip(new, self._tabulate(np.array(new)), strict=True))
        return np.array([self._tables[c][int(final)] for c in candidates.tolist()])

    def _tabulate(self, candidates: np.ndarray) -> np.ndarray:
        """For each candidate, a curve with scoring and a curve without."""
        sizes = np.exp(self._log_sizes)
        logs = np.stack([self._typical(candidates[:, None], sizes)] * 2, axis=1)
        if self._timings:
            logs += self._process.table(candidates, sizes, self._weights)
        reach = math.log(max(self.reach * self._history.most_rows, 64))
        least = np.diff(np.maximum(self._log_sizes - reach, 0))
        logs[..., 1:] = np.where(least > 0, np.maximum(np.diff(logs), least), np.diff(logs))
        logs = np.cumsum(logs, axis=2)
        # A fit that was cut off would have taken longer, and so would any larger one.
        for row, candidate in enumerate(candidates.tolist() if self._history.n_lost else []):
            if lost := self._history[candidate].lost:
                larger = self._log_sizes + self._log_sizes[1] >= math.log(lost.n_samples)
                logs[row, :, larger] = np.maximum(
                    logs[row, :, larger], math.log(self._seconds(lost))
                )
        return logs

    def _fit(self) -> None:
        trials = sorted(self._timings.values(), key=lambda trial: trial.n_samples)[-MOST_POINTS:]
        seen = tuple(np.array([(trial.candidate, trial.n_samples) for trial in trials]).T)
        totals = np.array([self._seconds(trial) for trial in trials])
        fitting = np.maximum(totals - [trial.outcome.score_time for trial in trials], 1e-6)
        # Fewer rows cannot take longer: such a fit was delayed, as a worker's first often is.
        larger = (seen[0][:, None] == seen[0]) & (seen[1][:, None] <= seen[1])
        delays = np.log(totals / np.where(larger, totals, np.inf).min(axis=1))
        doubt, typical = 3 * delays + list(map(self._doubt, trials)), self._typical(*seen)
        self._process.fit(seen, np.log(totals) - typical, doubt**2, len(self._timings))
        self._weights = self._process.solve(np.log([totals, fitting]).T - typical[:, None])
