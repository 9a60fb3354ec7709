"""Gaussian-process regression over candidates and sample sizes.

The value at a candidate and a size is a curve that all share plus the candidate's own curve, and
own curves are alike for candidates that are near each other. What counts as near may
drift: on more rows, a richer class behaves as a simpler one did on fewer.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from ..candidates import Candidates

SizeKernel = Callable[[np.ndarray, np.ndarray], np.ndarray]  # broadcasts over numbers of rows

TUNING_POINTS = 100  # the latest observations, on which settings are tuned


@dataclass(frozen=True)
class Prior:
    shared: SizeKernel
    own: SizeKernel
    length: float  # typical distance along a parameter, out of 1, over which curves differ
    nugget: float  # the share of an own curve's variance that no neighbour explains
    confidence: float  # how many observations the prior's amplitude is worth
    drift: float = 0.0  # the power of the rows by which the values of nested parameters move


@dataclass(frozen=True)
class Settings:
    """What is tuned to the observations, each as a multiple of the prior's value."""

    lengths: tuple[float, ...]
    noise: float = 1.0
    drift: float = 1.0


@dataclass(frozen=True)
class Observations:
    candidates: np.ndarray
    sizes: np.ndarray
    values: np.ndarray  # less the prior's mean
    noise: np.ndarray  # their errors' covariance

    def latest(self, count: int) -> "Observations":
        rows = slice(-count, None)
        return Observations(
            self.candidates[rows], self.sizes[rows], self.values[rows], self.noise[rows, rows]
        )


def matern(distance: np.ndarray) -> np.ndarray:
    scaled = math.sqrt(3) * np.abs(distance)
    return (1 + scaled) * np.exp(-scaled)


class Surface:
    """The posterior. Tables have a row for each candidate and a column for each size."""

    def __init__(
        self, space: Candidates, prior: Prior, settings: Settings, seen: Observations
    ) -> None:
        self._space, self._prior, self.seen = space, prior, seen
        self._metric = _Metric(space, prior, settings)
        covariance = self._kernel(seen.candidates, seen.sizes, seen.candidates, seen.sizes)
        self._factor = _factor(covariance + settings.noise * seen.noise)
        self.weights = cho_solve((self._factor, True), seen.values, check_finite=False)
        self.amplitude = _amplitude(prior, seen.values @ self.weights, len(seen.values))
        self.noise_scale = self.amplitude * settings.noise

    def distances(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Squared, between candidates on the same number of rows."""
        return np.tensordot(self._metric.scales, self._space.separation(left, right), axes=1)

    def mean(
        self, candidates: np.ndarray, sizes: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        weights = self.weights if weights is None else weights
        seen, prior = self.seen, self._prior
        own = weights[:, None] * prior.own(seen.sizes[:, None], sizes)
        shared = weights @ prior.shared(seen.sizes[:, None], sizes)
        squares = self.distances(candidates, seen.candidates)

        def alike(size: float) -> np.ndarray:
            shift = np.log(size / seen.sizes)
            return self._metric.likeness(squares, candidates, seen.candidates, shift)

        if not self._metric.drift:
            return alike(1) @ own + shared
        return (
            np.column_stack([alike(n) @ column for n, column in zip(sizes, own.T, strict=True)])
            + shared
        )

    def weights_for(self, values: np.ndarray) -> np.ndarray:
        """The weights that other values, observed at the same points, would have."""
        return cho_solve((self._factor, True), values, check_finite=False)

    def deviation(self, candidates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """At each pair of a candidate and a size."""
        variance = self._prior.own(sizes, sizes) + self._prior.shared(sizes, sizes)
        explained = np.square(self._whiten(candidates, sizes)).sum(axis=0)
        return np.sqrt(self.amplitude * np.maximum(variance - explained, 1e-12))

    def covariance(self, candidates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Among pairs of a candidate and a size."""
        white = self._whiten(candidates, sizes)
        prior = self._kernel(candidates, sizes, candidates, sizes)
        return self.amplitude * (prior - white.T @ white)

    def surprises(self) -> np.ndarray:
        """How far each observation lies above what the others predict, in deviations."""
        precision = cho_solve((self._factor, True), np.eye(len(self.weights)), check_finite=False)
        return self.weights / np.sqrt(np.diag(precision) * self.amplitude)

    def _whiten(self, candidates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        cross = self._kernel(self.seen.candidates, self.seen.sizes, candidates, sizes)
        return solve_triangular(self._factor, cross, lower=True, check_finite=False)

    def _kernel(
        self, left: np.ndarray, left_sizes: np.ndarray, right: np.ndarray, right_sizes: np.ndarray
    ) -> np.ndarray:
        shift = np.log(left_sizes)[:, None] - np.log(right_sizes)
        alike = self._metric.likeness(_tabulated(self.distances, left, right), left, right, shift)
        own, shared = (
            _tabulated(lambda a, b, kernel=kernel: kernel(a[:, None], b), left_sizes, right_sizes)  # type: ignore[misc]
            for kernel in (self._prior.own, self._prior.shared)
        )
        return alike * own + shared


class Tuner:
    """Builds surfaces, and improves their settings whenever the observations have grown enough."""

    def __init__(self, space: Candidates, prior: Prior, *, tune_noise: bool) -> None:
        self._space, self._prior, self._tune_noise = space, prior, tune_noise
        self._settings = Settings((1.0,) * space.n_dimensions)
        self._due = 6

    def surface(self, seen: Observations, n_finished: int) -> Surface:
        if n_finished >= self._due:
            self._due = math.ceil(1.25 * n_finished)
            self._tune(seen.latest(TUNING_POINTS))
        return Surface(self._space, self._prior, self._settings, seen)

    def _tune(self, seen: Observations) -> None:
        """One round of coordinate search on the marginal likelihood, with log-normal priors."""
        prior, count = self._prior, len(seen.values)
        squares = self._space.separation(seen.candidates, seen.candidates)
        shift = np.log(seen.sizes[:, None] / seen.sizes)
        own, shared = (k(seen.sizes[:, None], seen.sizes) for k in (prior.own, prior.shared))

        def misfit(settings: Settings) -> float:
            metric = _Metric(self._space, prior, settings)
            scaled = np.tensordot(metric.scales, squares, axes=1)
            alike = metric.likeness(scaled, seen.candidates, seen.candidates, shift)
            covariance = alike * own + shared
            factor = _factor(covariance + settings.noise * seen.noise)
            white = solve_triangular(factor, seen.values, lower=True, check_finite=False)
            amplitude = _amplitude(prior, white @ white, count)
            strain = np.square(np.log(settings.lengths) / 0.7).sum()
            strain += (math.log(settings.noise) / 1.5) ** 2 + (math.log(settings.drift) / 0.8) ** 2
            fit = (count + prior.confidence) * math.log(amplitude)
            return fit + 2 * np.log(np.diag(factor)).sum() + strain

        def moved(settings: Settings, axis: int, step: float) -> Settings:
            if axis == -2:
                return replace(settings, drift=settings.drift * step)
            if axis == -1:
                return replace(settings, noise=settings.noise * step**2)
            lengths = list(settings.lengths)
            lengths[axis] *= step
            return replace(settings, lengths=tuple(lengths))

        best = misfit(self._settings)
        for axis in range(-2 if self._tune_noise else 0, self._space.n_dimensions):
            for step in (1.5, 1 / 1.5):
                trial = moved(self._settings, axis, step)
                if (value := misfit(trial)) < best:
                    self._settings, best = trial, value
                    break


class _Metric:
    def __init__(self, space: Candidates, prior: Prior, settings: Settings) -> None:
        self._space, self._nugget = space, prior.nugget
        self.scales = 1 / np.square(prior.length * np.array(settings.lengths))
        self.drift = prior.drift * settings.drift if space.pace.any() else 0.0

    def likeness(
        self, squares: np.ndarray, left: np.ndarray, right: np.ndarray, shift: np.ndarray
    ) -> np.ndarray:
        """From squared distances, when the left has e to the `shift` times the right's rows."""
        if self.drift:
            pull = self.scales * self._space.pace
            ahead, behind = (pull @ self._space.coordinates[:, side] for side in (left, right))
            moved = self.drift * shift
            squares = squares + moved * (
                moved * (pull @ self._space.pace) - 2 * (ahead[:, None] - behind)
            )
        near = matern(np.sqrt(np.maximum(squares, 0)))
        return (1 - self._nugget) * near + self._nugget * (left[:, None] == right)


def _tabulated(kernel: SizeKernel, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Evaluate a kernel once for each pair of distinct values."""
    (rows, row_of), (columns, column_of) = (
        np.unique(x, return_inverse=True) for x in (left, right)
    )
    return kernel(rows, columns)[row_of][:, column_of]


def _amplitude(prior: Prior, energy: float, count: int) -> float:
    return (energy + prior.confidence) / (count + prior.confidence)


def _factor(covariance: np.ndarray) -> np.ndarray:
    covariance[np.diag_indices_from(covariance)] += 1e-8
    return cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)
