"""Learning curves: what each candidate would score on any number of rows."""

from functools import partial

import numpy as np

from ..._engine.gaussian import MOST_POINTS, GaussianProcess, Points, Prior, matern
from ..trials import SearchHistory, SearchTrial
from .problem import Problem
from .race import paired_scores

# The prior, in merits. Chosen on benchmarks/replay.py and benchmarks/replay_tables.py.
BOWL = 2.0  # lost for each squared unit of distance from the estimator's own values
FREE_BOWL = 0.3  # the same for a booster that chooses its rounds, which mends most far corners
WORST = -2.3


class Forecast:
    """Predicts merits: scores, transformed so that a few very bad ones do not dominate."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._n_trials, self.centre = problem, 0, problem.space.start
        shared, own = partial(self._curves, 2.0, 1.0, 0.4), partial(self._curves, 0.65, 0.9, 0.3)
        self.process = GaussianProcess(problem.space, Prior(shared, own, 0.5, 0.05, weight=40))
        self.trials: list[SearchTrial] = []  # those on the first split whose scores compare
        self._bowl = BOWL
        # Where the estimator's own value has no place, the centre is only a guess.
        values = [(axis, problem.space.own_values.get(axis.name)) for axis in problem.space.varying]
        self._has_own_value = [
            any(v is None for v in axis.values)
            if value is None
            else not np.isnan(axis.coordinate(value))
            for axis, value in values
        ]

    def update(self, history: SearchHistory) -> None:
        if self._n_trials == len(history):
            return
        self._n_trials, self.trials = len(history), history.comparable()
        if not self.trials:
            return
        self.means = means = paired_scores(history)
        self.scores = {trial.candidate: trial.outcome.score for trial in self.trials}  # the latest

        def observe(trial: SearchTrial) -> tuple[float, ...]:
            score, n_splits = trial.outcome.score, 1
            if history.is_whole(trial) and trial.candidate in means:
                score, n_splits = means[trial.candidate], len(history[trial.candidate].top)
            return score + trial.outcome.forgone, n_splits, trial.candidate, trial.n_samples

        table = np.array(sorted(map(observe, self._informative()), reverse=True))
        table[:, 0] = _merits(table[:, 0])
        if len(table) > MOST_POINTS:  # keep the best, and an even spread of the rest
            rest = np.linspace(half := MOST_POINTS // 2, len(table) - 1, half).astype(int)
            table = table[[*range(half), *rest]]
        merits, n_splits, candidates, sizes = table.T
        seen, noise = (candidates.astype(int), sizes), self.variance(sizes) / n_splits
        self.process.fit(seen, merits - self._typical(seen), noise, len(self.trials))

    def _informative(self) -> list[SearchTrial]:
        """Once fits choose their own rounds, a merit is that of a candidate's best round."""
        rounds, free = self._problem.rounds, [t for t in self.trials if t.rounds == "free"]
        if rounds is None or not free:
            return self.trials
        self.process.heeded[rounds.axis] = 0
        self._bowl = FREE_BOWL
        # The last of a family counts.
        trials = [t for t in self.trials if t.rounds != "free"] + free
        families = rounds.families([trial.candidate for trial in trials])
        return list(dict(zip(families, trials, strict=True)).values())

    def merits(self, points: Points) -> np.ndarray:
        return self.process.mean(points) + self._typical(points)

    def variance(self, sizes: np.ndarray) -> np.ndarray:
        """Of a merit measured after training on so many rows, up to the process's `noise_scale`."""
        return 0.75 * (1 / sizes + 1 / (self.trials[0].n_test_samples or sizes)) + 0.0005

    def _progress(self, sizes: np.ndarray) -> np.ndarray:
        """0 for a small sample and 1 for all rows."""
        small = min(self._problem.n_rows / 16, 64.0)
        return (small**-0.08 - sizes**-0.08) / (small**-0.08 - self._problem.n_rows**-0.08)

    def _typical(self, points: Points) -> np.ndarray:
        """More rows help, above all a rich class. The far corners of a space are mostly poor."""
        places = self._problem.space.coordinates
        placed = self._has_own_value * self.process.heeded * ~self.process.are_labels
        remoteness = np.square(places[points[0]] - places[self.centre]) @ placed
        progress, richness = self._progress(points[1]), self._problem.space.complexity[points[0]]
        return (1 + 2 * richness) * (progress - 1) - self._bowl * remoteness

    def _curves(
        self, level: float, slope: float, bend: float, a: np.ndarray, b: np.ndarray
    ) -> np.ndarray:
        """Covariance of a learning curve whose level, slope and bends have these deviations."""
        s, t = self._progress(a) - 0.35, self._progress(b) - 0.35
        return level**2 + slope**2 * s * t + bend**2 * matern((s - t) / 0.6)


def _merits(scores: np.ndarray) -> np.ndarray:
    """Minus the log of the gap to a little above the best score, whose own merit is 0."""
    gaps = scores.max() - scores
    typical = np.quantile(gaps[gaps > 0], 0.6) if gaps.any() else 1
    return np.maximum(-np.log1p(gaps / typical), WORST)
