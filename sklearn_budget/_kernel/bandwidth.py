"""``gamma="adaptive"``: a bandwidth and a scale for each column, learned on a pilot sample."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics.pairwise import euclidean_distances

from .._design import Array, serial_blas
from .columns import as_dense, entry_variance, standardised, unit_interval, with_short_tails
from .kernels import OF_DISTANCE, Kernel, decay
from .narrowing import narrowed
from .pilot import Pilot, draw_pilot
from .sample import Sample

_COARSE_ROWS, _MOST_ROWS = 300, 900
_OWN_SCALES = 1000  # further columns, which vary least often, share one scale
_RIDGES = (1e-4, 1e-2, 0.2, 3.0)
_BEND = 3.0  # spreads from the median, which for a normal column is 3.8 deviations
_SCALE_DOUBT, _GAMMA_DOUBT = 1.5, 2.0  # prior deviations of log scale², and of log gamma
_EVALUATIONS = (500, _MOST_ROWS), (60, 24)  # by the pilot's rows, whose cube each one costs
_NATS = 3.0  # by which a learned kernel must explain the pilot better than a plainer one


def calibrate(
    kernel: Kernel, gamma: float | str, sample: Sample, Y: Array, say: Callable[[str], None]
) -> Kernel:
    """`kernel` with the centres, scales and gamma that the `gamma` parameter asks for."""
    X, rows, d = sample.X, sample.rows, sample.X.shape[1]
    if kernel.is_given:
        return kernel
    if kernel.form.startswith("sobolev"):
        ranges = unit_interval(X, rows)
        return replace(kernel, centres=ranges.centres, scales=ranges.scales)
    if gamma == "adaptive":
        return _adapt(kernel, sample, Y, say)
    if isinstance(gamma, str):
        gamma = 1 / (d * (entry_variance(X, rows, sample.weights) if gamma == "scale" else 1) or 1)
    # A distance is the same from any centre, and most accurate from a near one.
    centres = sample.columns.centres if kernel.form in OF_DISTANCE else kernel.centres
    return replace(kernel, centres=centres, gamma=float(gamma))


def _adapt(kernel: Kernel, sample: Sample, Y: Array, say: Callable[[str], None]) -> Kernel:
    """`kernel` with its centres, scales and gamma learned.

    The scales are always learned with the rbf kernel; any other then chooses only its gamma.
    """
    columns, total = sample.columns, int(sample.counts.sum())
    varying = max(int(np.count_nonzero(columns.scales)), 1)
    kernel = replace(kernel, centres=columns.centres, scales=columns.scales, gamma=1 / varying)
    coarse = draw_pilot(sample, Y, _COARSE_ROWS)
    pilot = draw_pilot(sample, Y, int(min(30 * total**0.35, _MOST_ROWS)))
    if not (columns.scales.any() and coarse.Y.any() and pilot.Y.any()):
        return kernel

    def rows(of: Pilot) -> Any:
        return sample.X[sample.rows[of.places]]

    with serial_blas():  # threads gain little on matrices this small, and can lose a lot
        first = _Relevance(coarse, standardised(rows(coarse), kernel.centres, kernel.scales))
        relevance = _Relevance(pilot, standardised(rows(pilot), kernel.centres, kernel.scales))
        gammas = relevance.usual_gamma * 4.0 ** np.arange(-2, 6)
        gamma, ridge = _best_of(coarse, gammas, lambda g: decay(-g * first.distances))
        weights = relevance.learn(gamma, ridge)
        gamma = weights[columns.scales > 0].mean()
        kernel = replace(kernel, scales=columns.scales * np.sqrt(weights / gamma), gamma=gamma)
        if kernel.form in OF_DISTANCE:
            kernel = replace(kernel, bends=_BEND * np.sqrt(weights / gamma))
        if kernel.form not in ("rbf", "linear"):
            points = rows(coarse)

            def square(g: float) -> Array:
                K = replace(kernel, gamma=g).against(points)(points)
                return K / (K.diagonal().mean() or 1)

            middle = (gamma / varying) ** 0.5 if kernel.form == "laplacian" else gamma
            gamma, _ = _best_of(coarse, middle * 2.0 ** np.arange(-5, 3), square)
    kernel = narrowed(replace(kernel, gamma=float(gamma)), sample, Y)
    say(f"gamma {kernel.gamma:.3g}, with scales learned on {len(pilot.places)} rows")
    return kernel


def _best_of(pilot: Pilot, gammas: Array, square: Callable[[float], Array]) -> tuple[float, float]:
    """The best gamma and ridge, where a gamma pays for its distance from the middle ones."""
    misfits = np.array([[pilot.misfit(K, r)[0] for r in _RIDGES] for K in map(square, gammas)])
    misfits += (np.log(gammas / gammas[2]) / _GAMMA_DOUBT)[:, None] ** 2 / 2
    i, j = np.unravel_index(np.nan_to_num(misfits, nan=np.inf).argmin(), misfits.shape)
    return float(gammas[i]), _RIDGES[j]


class _Relevance:
    """The pilot's misfit as a function of the weights w in ``exp(−Σⱼ wⱼ·(xⱼ − x′ⱼ)²)``."""

    def __init__(self, pilot: Pilot, Z: Any) -> None:
        self._pilot, self._n_columns = pilot, Z.shape[1]
        Z = with_short_tails(Z, np.full(Z.shape[1], _BEND))
        order = np.argsort(-(filled := (Z != 0).sum(axis=0)), kind="stable")
        order = order[filled[order] > 0]
        self._own, shared = np.sort(order[:_OWN_SCALES]), order[_OWN_SCALES:]
        self._Z = as_dense(Z[:, self._own])
        self._shared = euclidean_distances(Z[:, shared], squared=True) if len(shared) else 0.0
        self.distances = self._weighted(np.ones(len(self._own))) + self._shared
        apart = self.distances[self.distances > 1e-9]
        self.usual_gamma = 1 / np.median(apart) if len(apart) else 1.0

    def _weighted(self, weights: Array) -> Array:
        Z = self._Z * np.sqrt(weights)
        distances, norms = (-2 * Z) @ Z.T, np.einsum("ij,ij->i", Z, Z)
        distances += norms
        distances += norms[:, None]
        return distances

    def _misfit(self, logs: Array) -> tuple[float, Array]:
        """Of the logs of the ridge, of gamma, and of each column's weight over gamma."""
        ridge, gamma = np.exp(logs[:2])
        weights = gamma * np.exp(logs[2:])
        K = decay(-self._weighted(weights) - gamma * self._shared)
        value, slope = self._pilot.misfit(K, ridge, slope=True)
        by_ridge = ridge * slope.diagonal() @ (1 / self._pilot.weights)
        slope *= K
        spread = slope.sum(axis=1) @ self._Z**2 - np.einsum("ij,ij->j", self._Z, slope @ self._Z)
        by_weights = -2 * weights * spread
        by_gamma = by_weights.sum() - (gamma * np.sum(slope * self._shared))
        surprise = (logs[1] - np.log(self.usual_gamma)) / _GAMMA_DOUBT
        doubts = logs[2:] / _SCALE_DOUBT
        value += (surprise**2 + doubts @ doubts) / 2
        gradient = [by_ridge, by_gamma + surprise / _GAMMA_DOUBT]
        return value, np.concatenate([gradient, by_weights + doubts / _SCALE_DOUBT])

    def _minimise(self, start: Array, reach: float, evaluations: int) -> tuple[float, Array]:
        usual, n = np.log(self.usual_gamma), len(self._pilot.places)
        bounds = [(-14, 7), (usual - 7, usual + 9), *[(-2 * reach, reach)] * len(self._own)]

        def per_row(logs: Array) -> tuple[float, Array]:  # so that the first step is modest
            value, gradient = self._misfit(logs)
            return value * 4 / n, gradient * 4 / n

        options = {"maxfun": evaluations, "gtol": 0.4 / n, "ftol": 0}
        found = minimize(
            per_row, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return found.fun * n / 4, found.x

    def learn(self, gamma: float, ridge: float) -> Array:
        """A weight for each column: the usual one, a learned one for all, or each its own."""
        d, evaluations = len(self._own), int(np.interp(len(self._Z), *_EVALUATIONS))
        usual = np.concatenate([[7, np.log(self.usual_gamma)], np.zeros(d)])
        start = np.concatenate([np.log([ridge, gamma]), np.zeros(d)])
        common = self._minimise(start, 0, evaluations // 6)
        choices = [(self._misfit(usual)[0] - _NATS, usual), common]
        if d > 1:
            start = np.concatenate([[min(common[1][0], 0)], common[1][1:]])
            value, logs = self._minimise(start, 6, evaluations)
            # Each scale pays a nat, as in Akaike's criterion, or they would fit the pilot's noise.
            choices.append((value + _NATS + min(d, len(self._Z) / 4), logs))
        _, logs = min(choices, key=lambda choice: choice[0])
        weights = np.full(self._n_columns, np.exp(logs[1]))
        weights[self._own] *= np.exp(logs[2:])
        return weights
