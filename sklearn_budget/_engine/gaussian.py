"""Gaussian-process regression over candidates and sample sizes, for both scores and times.

The value at a candidate and a size is a curve that all share plus the candidate's own curve, and
own curves are alike for candidates that are near each other. An integer parameter may only label
its values, so whether its neighbours are alike is learned too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from .axis import MOST_LABELS
from .space import Space

SizeKernel = Callable[[np.ndarray, np.ndarray], np.ndarray]  # broadcasts over numbers of rows
Points = tuple[np.ndarray, np.ndarray]  # candidates, and the rows of each

MOST_POINTS = 150  # the cost of planning grows with the cube of this
APART = 2.5  # the distance between two values that have no order
# Log odds that change how integers are taken. To trust an order wrongly costs far more than to
# overlook one. Chosen on benchmarks/replay.py.
ODDS_FOR_ORDER, ODDS_FOR_LABELS = 10.0, 3.0


@dataclass(frozen=True)
class Prior:
    shared: SizeKernel
    own: SizeKernel
    length: float  # typical distance along a parameter, out of 1, over which curves differ
    nugget: float  # the share of an own curve's variance that no neighbour explains
    weight: int  # how many observations the prior's amplitude counts as


class GaussianProcess:
    """Each parameter's length, and the level of noise, are tuned as observations come in."""

    def __init__(self, space: Space, prior: Prior) -> None:
        self._space, self._prior = space, prior
        self._logs = np.zeros(len(space.varying) + 1)  # of the factors on the lengths and the noise
        self._due = 6
        self.are_labels = space.seem_labels.copy()  # for each parameter, whether it has no order
        self.heeded = np.ones(len(space.varying))  # 0 for a parameter that is to make no difference

    def fit(self, seen: Points, values: np.ndarray, noise: np.ndarray, count: int) -> None:
        """`noise` is each value's variance. They were chosen from `count` observations."""
        self._seen, self._values, self._noise = seen, values, noise
        if count >= self._due:
            self._due = math.ceil(1.3 * count)
            self._tune()
            self._choose_labels()
        elif count <= MOST_LABELS:  # while the answer still decides which values get a first look
            self._choose_labels()
        self._factorise()
        self.weights = self.solve(values)

    @property
    def noise_scale(self) -> float:
        return self.amplitude * math.exp(2 * self._logs[-1])

    @property
    def kinds(self) -> np.ndarray:
        """The space's `kinds`, with those of the integers that are taken as labels."""
        return self._space.kinds_with(self.are_labels)

    def solve(self, values: np.ndarray) -> np.ndarray:
        """The weights that other values, observed at the same points, would have."""
        return cho_solve((self._factor, True), values, check_finite=False)

    def mean(self, points: Points) -> np.ndarray:
        return self._kernel(points, self._seen) @ self.weights

    def table(self, candidates: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Means by candidate, by column of `weights`, and by size."""
        rows = self._seen[1][:, None]
        alike = self._likeness(candidates, self._seen[0])
        own = weights[:, :, None] * self._prior.own(rows, sizes)[:, None]
        return np.tensordot(alike, own, 1) + weights.T @ self._prior.shared(rows, sizes)

    def deviation(self, points: Points) -> np.ndarray:
        variance = self._prior.own(points[1], points[1]) + self._prior.shared(points[1], points[1])
        explained = np.square(self._whiten(points)).sum(axis=0)
        return np.sqrt(self.amplitude * np.maximum(variance - explained, 1e-12))

    def covariance(self, points: Points) -> np.ndarray:
        white = self._whiten(points)
        return self.amplitude * (self._kernel(points, points) - white.T @ white)

    def _factorise(self) -> float:
        """Return minus twice the log posterior of the settings, up to a constant."""
        noise = math.exp(2 * self._logs[-1]) * self._noise + 1e-8
        covariance = self._kernel(self._seen, self._seen) + np.diag(noise)
        self._factor = cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)
        # Each of these is the error in predicting one observation from those before it.
        errors = solve_triangular(self._factor, self._values, lower=True, check_finite=False)
        count = len(errors) + self._prior.weight
        self.amplitude = (errors @ errors + self._prior.weight) / count
        misfit = count * math.log(self.amplitude) + 2 * np.log(np.diag(self._factor)).sum()
        return misfit + 2 * self._logs @ self._logs

    def _tune(self) -> None:
        """One round of coordinate search."""
        best = self._factorise()
        for axis in range(len(self._logs)):
            for step in (0.4, -0.4):
                self._logs[axis] += step
                if (value := self._factorise()) < best:
                    best = value
                    break
                self._logs[axis] -= step

    def _choose_labels(self) -> None:
        """Take each integer parameter as labels or as sizes, whichever fits the values better."""
        for axis in np.flatnonzero(self._space.may_be_labels):
            usual = self.are_labels[axis] = self._space.seem_labels[axis]
            misfit, self.are_labels[axis] = self._factorise(), not usual
            if self._factorise() + 2 * (ODDS_FOR_ORDER if usual else ODDS_FOR_LABELS) >= misfit:
                self.are_labels[axis] = usual

    def _whiten(self, points: Points) -> np.ndarray:
        cross = self._kernel(self._seen, points)
        return solve_triangular(self._factor, cross, lower=True, check_finite=False)

    def _kernel(self, left: Points, right: Points) -> np.ndarray:
        sizes, row = np.unique(left[1], return_inverse=True)
        own = self._likeness(left[0], right[0]) * self._prior.own(sizes[:, None], right[1])[row]
        return own + self._prior.shared(sizes[:, None], right[1])[row]

    def _likeness(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        places, kinds, nugget = self._space.coordinates, self.kinds, self._prior.nugget
        lengths = self._prior.length * np.exp(self._logs[:-1])
        scales = self.heeded * ~self.are_labels / lengths
        squares = cdist(places[left] * scales, places[right] * scales, "sqeuclidean")
        for one, other, length in zip(kinds[left].T, kinds[right].T, lengths, strict=True):
            if one.any() or other.any():
                squares += (one[:, None] != other) * (APART / length) ** 2
        return (1 - nugget) * matern(np.sqrt(squares)) + nugget * (left[:, None] == right)


def matern(distance: np.ndarray) -> np.ndarray:
    scaled = math.sqrt(3) * np.abs(distance)
    return (1 + scaled) * np.exp(-scaled)


def expected_gain(mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """The mean of the positive part of a normal variable."""
    z = np.maximum(mean / np.maximum(deviation, 1e-12), -30)
    return deviation * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
