"""Learning curves: what each candidate would score on any number of rows."""

import numpy as np

from ..trials import History, Trial
from .gaussian import MOST_POINTS, GaussianProcess, Points, Prior, matern
from .problem import Problem
from .race import paired_scores

# The prior, in merits. Chosen on the development cases of benchmarks/replay.py.
RISE = 1.5  # from a small sample to all rows
RICH_RISE = 1.0  # more, for the richest candidate than for the simplest
LEVEL, SLOPE, BEND = 0.65, 0.9, 0.3  # deviations of a candidate's own curve
BOWL = 0.5  # less, for each squared unit of distance from the estimator's own values
PIVOT = 0.35
LENGTH, NUGGET, DRIFT = 0.75, 0.05, 0.1  # see `Prior`
NOISE, SLACK = 0.75, 0.017
GAP_QUANTILE = 0.6
WORST = 2.3
APART = 2.5
WEIGHT = 40.0


def comparable(history: History) -> list[Trial]:
    """The scored trials on the first split that share its largest validation sample.

    A scorer may be a sum, so scores on validation samples of different sizes never meet.
    """
    trials = [t for t in history if t.split == history.splits[0] and t.outcome.status == "scored"]
    most = max((trial.n_test_samples for trial in trials), default=0)
    return [trial for trial in trials if trial.n_test_samples == most]


class Forecast:
    """Predicts merits: scores, transformed so that a few very bad ones do not dominate."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._n_trials = problem, 0
        self.centre = problem.space.start
        prior = Prior(
            shared=lambda a, b: self._curves(2.0, 1.0, 0.4, a, b),
            own=lambda a, b: self._curves(LEVEL, SLOPE, BEND, a, b),
            length=LENGTH,
            nugget=NUGGET,
            apart=APART,
            weight=WEIGHT,
            drift=DRIFT,
        )
        self.process = GaussianProcess(problem.space, prior)
        self.trials: list[Trial] = []

    def update(self, history: History) -> None:
        if self._n_trials == len(history):
            return
        self._n_trials, self.trials = len(history), comparable(history)
        if not self.trials:
            return
        means = paired_scores(history)
        whole = [history.is_whole(t) and t.candidate in means for t in self.trials]
        rows = [
            (t.candidate, t.n_samples, means[t.candidate], len(history[t.candidate].top))
            if is_whole
            else (t.candidate, t.n_samples, t.outcome.score, 1)
            for t, is_whole in zip(self.trials, whole, strict=True)
        ]
        table = np.array(sorted(rows, key=lambda row: -row[2]))
        table[:, 2] = _merits(table[:, 2])
        if len(table) > MOST_POINTS:  # keep the best, and an even spread of the rest
            rest = np.linspace(half := MOST_POINTS // 2, len(table) - 1, half).astype(int)
            table = table[[*range(half), *rest]]
        seen, merits = (table[:, 0].astype(int), table[:, 1]), table[:, 2]
        noise = self._variance(seen[1]) / table[:, 3] + SLACK * merits**2
        self.process.fit(seen, merits - self._typical(seen), noise, len(rows))

    def merits(self, points: Points) -> np.ndarray:
        return self.process.mean(points) + self._typical(points)

    def noise(self, sizes: np.ndarray) -> np.ndarray:
        """The variance of a merit measured after training on so many rows."""
        return self.process.noise_scale * self._variance(sizes)

    def _variance(self, sizes: np.ndarray) -> np.ndarray:
        return NOISE * (1 / sizes + 1 / (self.trials[0].n_test_samples or sizes)) + 0.0005

    def _progress(self, sizes: np.ndarray) -> np.ndarray:
        """0 for a small sample and 1 for all rows."""
        small = min(self._problem.n_rows / 16, 64.0)
        return (small**-0.08 - sizes**-0.08) / (small**-0.08 - self._problem.n_rows**-0.08)

    def _typical(self, points: Points) -> np.ndarray:
        """More rows help, and they help richer classes more."""
        space, progress = self._problem.space, self._progress(points[1])
        richness = space.complexity[points[0]] - 0.5
        remoteness = np.square(space.coordinates[points[0]] - space.coordinates[self.centre]).sum(
            axis=1
        )
        return RISE * (progress - 1) + RICH_RISE * richness * (progress - 0.5) - BOWL * remoteness

    def _curves(
        self, level: float, slope: float, bend: float, a: np.ndarray, b: np.ndarray
    ) -> np.ndarray:
        s, t = self._progress(a) - PIVOT, self._progress(b) - PIVOT
        return level**2 + slope**2 * s * t + bend**2 * matern((s - t) / 0.6)


def _merits(scores: np.ndarray) -> np.ndarray:
    """Minus the log of the gap to a little above the best score, whose own merit is 0."""
    gaps = scores.max() - scores
    if not gaps.any():
        return gaps
    return np.maximum(-np.log1p(gaps / np.quantile(gaps[gaps > 0], GAP_QUANTILE)), -WORST)
