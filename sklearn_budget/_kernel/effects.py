"""An additive model of the targets, in which each term has a smoothed and cross-fitted effect.

For a category, this is target encoding, adjusted for the other columns. It shows what a kernel with
a few thousand landmarks cannot find alone: how a thousand levels differ, or what happened on each
day of a year. A level's effect has an independent normal prior, and a number's is a random walk
along its knots. The marginal likelihood sets the size of each.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .._design import Array
from .sample import N_FOLDS
from .transform import Lookup

_MOST_KNOTS, _ROWS_A_KNOT = 512, 16
_SWEEPS = 3
_LEVEL_RIDGES = 2.0 ** np.arange(-4, 17)
# The random walk is tried at smoothings that leave it about this many degrees of freedom.
_WALK_FREEDOM = np.array([0.03, 0.5, 1.5, 4, 10, 25, 60, 150, 500])
_SMOOTH = 3  # the place in that list of the roughest effect that a kernel finds by itself


def quantile_knots(x: Array, most: int) -> Array:
    """The distinct values if they are few, and otherwise the distinct ones of so many quantiles."""
    ordered = np.sort(x)
    knots = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if len(knots) > most:
        knots = np.interp(np.linspace(0, len(x) - 1, most), np.arange(len(x)), ordered)
    # Knots that only rounding keeps apart would come and go with the column's units.
    return knots[np.diff(knots, prepend=-np.inf) > 1e-9 * np.abs(knots)]


@dataclass(frozen=True)
class Effect:
    """`gain` is what it adds to the log-likelihood of rows that it has not seen.

    `detail` is the part of that which a smooth curve would miss, and `optimism` is how much more it
    adds on the rows that it has seen.
    """

    lookup: Lookup
    gain: float
    detail: float
    optimism: float


class _Term:
    """One term's bins, and its effect on each."""

    def __init__(self, x: Array, knots: Array | None, size: int, weights: Array, k: int) -> None:
        self.knots, self.size = knots, size
        nearest = x if knots is None else np.searchsorted((knots[1:] + knots[:-1]) / 2, x)
        self.bins = nearest.astype(np.int32)
        self.mass, self.values = np.bincount(self.bins, weights, size), np.zeros((size, k))
        self.ridges = (
            _LEVEL_RIDGES if knots is None else weights.sum() * size / 4 / _WALK_FREEDOM**2
        )
        self.choice = 0

    def sums(self, values: Array) -> Array:
        return np.column_stack([np.bincount(self.bins, v, self.size) for v in values.T])

    def smooth(self, mass: Array, sums: Array, choice: int) -> tuple[Array, float]:
        """The posterior mean, and the log-determinant that the marginal likelihood pays for it."""
        ridge = self.ridges[choice]
        if self.knots is None:
            return sums / (mass + ridge)[:, None], np.log1p(mass / ridge).sum()
        diagonal = mass + 2 * ridge + 1e-9
        diagonal[[0, -1]] -= ridge
        pivots, _, values, _ = lapack.dptsv(diagonal, np.full(self.size - 1, -ridge), sums)
        return values, np.log(np.abs(pivots)).sum() - (self.size - 1) * np.log(ridge)

    def refit(self, sums: Array, variance: float) -> None:
        fits = [self.smooth(self.mass, sums, choice) for choice in range(len(self.ridges))]
        evidence = [np.sum(sums * fit) / variance - sums.shape[1] * price for fit, price in fits]
        self.choice = int(np.argmax(evidence))
        self.values = fits[self.choice][0]


class AdditiveModel:
    """Fitted by backfitting.

    `weights` sum to the number of observations. `shares` says how much of each row's weight is in
    each fold. `n_levels` names the terms to use, with the number of codes of each, or 0 for a
    number.
    """

    def __init__(
        self, terms: Array, n_levels: Mapping[int, int], Y: Array, weights: Array, shares: Array
    ) -> None:
        self._weights, self._shares = weights, shares
        self._terms: dict[int, _Term] = {}
        most = int(np.clip(weights.sum() // _ROWS_A_KNOT, 4, _MOST_KNOTS))
        for column, size in n_levels.items():
            x = np.ascontiguousarray(terms[:, column])
            knots = None if size else quantile_knots(x, most)
            if knots is None or (size := len(knots)) > 1:
                self._terms[column] = _Term(x, knots, size, weights, Y.shape[1])
        self.mean = weights @ Y / weights.sum()
        self._residuals = Y - self.mean
        for _ in range(_SWEEPS):
            for term in self._terms.values():
                self._residuals += term.values[term.bins]
                weighted = weights[:, None] * self._residuals
                term.refit(term.sums(weighted), self._variance(weighted))
                self._residuals -= term.values[term.bins]

    def _variance(self, weighted: Array) -> float:
        squares = np.einsum("ik,ik->", weighted, self._residuals)
        return max(float(squares / self._weights.sum() / weighted.shape[1]), 1e-12)

    def effects(self, *, only_detailed: bool = False) -> Iterator[Effect]:
        """With `only_detailed`, a number whose effect is smooth is left out."""
        variance = self._variance(self._weights[:, None] * self._residuals)
        for column, term in self._terms.items():
            if only_detailed and term.knots is not None and term.choice <= _SMOOTH:
                continue
            partial = self._weights[:, None] * (self._residuals + term.values[term.bins])
            masses = term.sums(self._weights[:, None] * self._shares).T
            sums = np.array([term.sums(share[:, None] * partial) for share in self._shares.T])
            versions, gain = _cross_fit(term, masses, sums, term.choice)
            smooth = 0.0 if term.knots is None else _cross_fit(term, masses, sums, _SMOOTH)[1]
            lookup = Lookup(column, term.knots, np.array([*versions, term.values]))
            seen = np.sum(term.values * (2 * sums.sum(axis=0) - term.mass[:, None] * term.values))
            yield Effect(lookup, *np.array([gain, gain - smooth, seen - gain]) / variance / 2)


def _cross_fit(term: _Term, masses: Array, sums: Array, choice: int) -> tuple[Array, float]:
    """The effect without each fold, and how far those lower the folds' squared errors."""
    versions = np.array(
        [
            term.smooth(np.maximum(term.mass - masses[f], 0), sums.sum(axis=0) - sums[f], choice)[0]
            for f in range(N_FOLDS)
        ]
    )
    return versions, float(np.sum(versions * (2 * sums - masses[:, :, None] * versions)))
