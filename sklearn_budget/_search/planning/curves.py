"""Learning curves: what each candidate would score on any number of rows."""

import numpy as np

from ..ledger import Ledger, Record
from .problem import Problem
from .surface import Observations, Prior, Surface, Tuner, matern

MAX_SCORES = 200

# The prior, in merits. Chosen on the even data sets of benchmarks/replay.py and on simulated grids.
DECAY = 0.08  # curves are nearly straight in n to the power of minus this
RISE = 1.5  # from a small sample to all rows
RICH_RISE = 1.0  # more, for the richest candidate than for the simplest
LEVEL, SLOPE, BEND = 0.65, 0.9, 0.3  # deviations of a candidate's own curve
BOWL = 0.6  # less in a corner of the grid than in its middle, where users expect the best
PIVOT = 0.35  # how far along that curve its level is taken
BEND_LENGTH = 0.6
LENGTH, NUGGET, DRIFT = 0.75, 0.05, 0.5  # see `Prior`
NOISE, NOISE_FLOOR = 0.75, 0.0005  # a variance times the rows, and one that no rows remove
SLACK = 0.017  # more variance, for the square of the merit: poor scores need not be fitted well
SHARED_LUCK = 0.65  # as a share of the noise
GAP_QUANTILE = 0.6  # of the gaps to the best score, which is the unit of merit
GAP_WEIGHT = 0.2  # the power of its rows by which a fit counts in that quantile
WORST = 2.3  # no merit is below minus this


class Curves:
    """Fits a surface to merits: scores, transformed so that a few very bad ones do not dominate."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._smallest = min(problem.n_rows / 16, 64.0)
        prior = Prior(
            shared=lambda a, b: self._kernel(2.0, 1.0, 0.4, a, b),
            own=lambda a, b: self._kernel(LEVEL, SLOPE, BEND, a, b),
            length=LENGTH,
            nugget=NUGGET,
            confidence=4,
            drift=DRIFT,
        )
        self._tuner = Tuner(problem.candidates, prior, tune_noise=True)
        self._scored: list[Record] = []
        self._n_records = 0
        self.surface: Surface

    def update(self, ledger: Ledger) -> None:
        """Take in new records. At least one must have been scored."""
        news = [r for r in ledger.records[self._n_records :] if r.outcome.status == "scored"]
        self._n_records = len(ledger)
        if not news:
            return
        self._scored += news
        records = self._most_telling()
        candidates, sizes, tests, splits = np.array(
            [(r.fit.candidate, r.fit.n_samples, r.fit.n_test_samples, r.fit.split) for r in records]
        ).T
        merits = _merits(np.array([record.outcome.score for record in records]), sizes)
        tests = np.maximum(tests, (tests == 0) * sizes)
        # Fits that share rows share part of their luck.
        overlap = 1 / np.maximum.outer(tests, tests) + (sizes[:, None] == sizes) / sizes
        luck = SHARED_LUCK * NOISE * (splits[:, None] == splits) * overlap
        noise = np.diag(self._variance(sizes, tests) + SLACK * merits**2) + luck
        values = merits - self._typical(candidates, sizes)
        self.surface = self._tuner.surface(
            Observations(candidates, sizes.astype(float), values, noise), len(self._scored)
        )

    def table(self, candidates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Expected merits, a row for each candidate and a column for each size."""
        return self.surface.mean(candidates, sizes) + self._typical(candidates[:, None], sizes)

    def noise(self, sizes: np.ndarray, tests: np.ndarray) -> np.ndarray:
        """The variance of a merit measured on so many rows."""
        return self.surface.noise_scale * self._variance(sizes, np.where(tests > 0, tests, sizes))

    def _most_telling(self) -> list[Record]:
        """All scores, or else the best and an even spread of the rest; the smaller fits first."""
        records = self._scored
        if len(records) > MAX_SCORES:
            best = sorted(records, key=lambda r: r.outcome.score)[-MAX_SCORES // 2 :]
            chosen = set(map(id, best))
            others = [record for record in records if id(record) not in chosen]
            spread = np.linspace(0, len(others) - 1, MAX_SCORES // 2).astype(int)
            records = best + [others[index] for index in spread]
        return sorted(records, key=lambda record: record.fit.n_samples)

    def _progress(self, sizes: np.ndarray) -> np.ndarray:
        """0 for a small sample and 1 for all rows, on a scale that straightens curves."""
        small, full = self._smallest**-DECAY, self._problem.n_rows**-DECAY
        return (small - sizes**-DECAY) / (small - full)

    def _typical(self, candidates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """More rows help, and they help richer classes more."""
        richness = self._problem.candidates.complexity[candidates] - 0.5
        progress = self._progress(sizes)
        bowl = BOWL * self._problem.candidates.remoteness[candidates]
        return RISE * (progress - 1) + RICH_RISE * richness * (progress - 0.5) - bowl

    def _kernel(
        self, level: float, slope: float, bend: float, a: np.ndarray, b: np.ndarray
    ) -> np.ndarray:
        s, t = self._progress(a) - PIVOT, self._progress(b) - PIVOT
        return level**2 + slope**2 * s * t + bend**2 * matern((s - t) / BEND_LENGTH)

    @staticmethod
    def _variance(sizes: np.ndarray, tests: np.ndarray) -> np.ndarray:
        return NOISE * (1 / sizes + 1 / tests) + NOISE_FLOOR


def _merits(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Minus the log of the gap to a little above the best score, whose own merit is 0."""
    gaps = scores.max() - scores
    behind = gaps > 0
    if not behind.any():
        return gaps
    weights = sizes[behind] ** GAP_WEIGHT
    unit = np.quantile(gaps[behind], GAP_QUANTILE, weights=weights, method="inverted_cdf")
    return np.maximum(-np.log1p(gaps / unit), -WORST)
