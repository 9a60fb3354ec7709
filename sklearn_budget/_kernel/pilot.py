"""Exact kernel ridge regression on a few hundred rows, as a judge of kernels."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack

from .._design import Array
from .sample import Sample, Split

_ROWS_A_CLASS = 12
_MOST_SPLITS = 5


@dataclass(frozen=True)
class Pilot:
    """Places in the sample, their centred targets, and weights with a mean of 1."""

    places: Array
    Y: Array
    weights: Array
    splits: list[Split]

    def misfit(self, K: Array, ridge: float, *, slope: bool = False) -> tuple[float, Array]:
        """How badly K and the ridge predict held-out rows, in nats; if asked, its slope by K."""
        noisy = K.copy()
        noisy.flat[:: len(K) + 1] += ridge / self.weights
        return (self._on_splits if self.splits else self._left_out)(noisy, slope)

    def _left_out(self, noisy: Array, slope: bool) -> tuple[float, Array]:
        n, k = self.Y.shape
        root = lapack.dtrtri(lapack.dpotrf(noisy.T, overwrite_a=True)[0], overwrite_c=True)[0]
        A = root @ root.T
        dual = A @ self.Y
        errors = dual / A.diagonal()[:, None]
        energy = np.sum(self.weights @ errors**2)
        value = k**0.5 * n / 2 * np.log(energy)
        if not slope:
            return value, np.empty(0)
        pulls = errors * (self.weights / A.diagonal())[:, None]
        half = A * np.sqrt(np.sum(pulls * errors, axis=1))
        pushed = A @ pulls / 2
        cross = np.hstack([pushed, dual]) @ np.hstack([dual, pushed]).T
        return value, k**0.5 * n / energy * (half @ half.T - cross)

    def _on_splits(self, noisy: Array, slope: bool) -> tuple[float, Array]:
        energy, derivative = 1e-300, np.zeros_like(noisy)
        for split in self.splits:
            train, test = np.flatnonzero(split.train), np.flatnonzero(split.test)
            root = lapack.dpotrf(noisy[np.ix_(train, train)])[0], False
            dual, across = cho_solve(root, self.Y[train]), noisy[np.ix_(test, train)]
            errors = self.Y[test] - across @ dual
            pulls = errors * self.weights[test, None]
            energy += np.sum(pulls * errors)
            if slope:
                derivative[np.ix_(test, train)] -= pulls @ dual.T
                derivative[np.ix_(train, train)] += cho_solve(root, across.T @ pulls) @ dual.T
        tested = np.count_nonzero(sum(split.test for split in self.splits)) * self.Y.shape[1] ** 0.5
        return tested / 2 * np.log(energy), tested / energy * (derivative + derivative.T) / 2


def draw_pilot(sample: Sample, Y: Array, size: int) -> Pilot:
    """About `size` observations, spread evenly through the sample, with some of every class."""
    rng, ends = np.random.default_rng(0), np.cumsum(sample.counts)
    totals = np.bincount(sample.strata, sample.counts)
    least = min(_ROWS_A_CLASS, size // (2 * len(totals)))
    wanted = np.minimum(totals, np.maximum(np.ceil(totals * size / totals.sum()), least))
    marks = [
        first + (np.arange(n) + rng.random(int(n))) * total / n
        for first, total, n in zip(np.cumsum(totals) - totals, totals, wanted, strict=True)
    ]
    places = np.searchsorted(ends, np.concatenate(marks), side="right")
    weights = sample.weights[places] / sample.counts[places]
    weights = np.maximum(weights / weights.mean(), 1e-12)
    sides = (Split(split.train[places], split.test[places]) for split in sample.splits)
    splits = [split for split in sides if split.train.any() and split.test.any()]
    targets = Y[places] - Y[places[0]]
    targets -= weights @ targets / len(places)
    return Pilot(places, targets, weights, splits[:: -(-len(splits) // _MOST_SPLITS) or 1])
