"""Scoring a kernel on batches, and the gradient of that score by the learned parameters."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from ..._design import Array
from ..costs import POOL_ENTRIES, POOL_ROWS
from ..encoding import for_final_fit, robust_encoding, with_effects
from ..kernels import OF_DISTANCE, Kernel
from ..pivots import points_at
from ..sample import Sample
from ..transform import NARROW, Transform
from .batches import Batch, Pool
from .parameters import MetricSpace, Parameters
from .ridge import BatchKernel, SplitFits
from .scores import Score, class_score, regression_score

_MOST_POOLED = 2**17
_SINGLE_ROWS = 1500  # from which single precision saves time worth having


def _pool_rows(entries_a_row: float) -> int:
    return int(max(POOL_ENTRIES / max(entries_a_row, 1), POOL_ROWS))


class Validator:
    """For a kernel that is fixed, so that only its ridge and rank are open."""

    def __init__(self, kernel: Kernel, sample: Sample, Y: Array, width: float) -> None:
        self.sample, self._kernel, self.width = sample, kernel, width
        self.pool = Pool(sample, min(_pool_rows(width), _MOST_POOLED))
        self._Y = Y[self.pool.places]
        self._Y = self._Y - self.pool.weights @ self._Y / len(self._Y)
        self._shares = np.bincount(sample.strata, sample.weights)
        #: The error of the best constant, in the units of a `Score`.
        self.trivial_error = -xlogy(self._shares, self._shares).sum() if sample.labelled else 1.0

    def kernel(self, parameters: Parameters) -> Kernel:
        """The kernel that the final fit would use."""
        return self._kernel

    def _of_points(self, parameters: Parameters) -> Kernel:
        return self._kernel

    def _points(self, parameters: Parameters, observations: Array) -> Any:
        return points_at(self._kernel, self.sample, self.pool.places[observations])

    def _on_points(
        self, parameters: Parameters, batch: Batch, both: Array, points: Any
    ) -> BatchKernel:
        """`both` are the batch's observations and then the landmarks, and `points` are theirs."""
        n, pool, kernel = len(batch.observations), self.pool, self._of_points(parameters)
        rows = self.sample.rows[pool.places[both[n:]]]
        Y, weights = self._Y[both[:n]], pool.weights[both[:n]]
        single = len(pool) >= _SINGLE_ROWS
        return BatchKernel(kernel, points[:n], points[n:], rows, batch, Y, weights, single=single)

    def on(self, parameters: Parameters, batch: Batch, rank: int) -> BatchKernel:
        both = np.append(batch.observations, self.pool.landmarks(rank))
        return self._on_points(parameters, batch, both, self._points(parameters, both))

    def score(self, batch: Batch, fits: SplitFits) -> Score:
        tested = batch.observations[fits.tested]
        if not len(tested):
            return Score(0.0, 1.0, np.empty(0), fits.predicted)
        weights = self.pool.weights[tested]
        if not self.sample.labelled:
            return regression_score(fits.predicted, self._Y[tested], weights)
        labels = self.sample.strata[self.pool.places[tested]]
        return class_score(fits.predicted, labels, weights, self._shares)


class MetricValidator(Validator):
    """For a kernel whose metric is learned. Only a `flexible` one warps and mixes its columns."""

    def __init__(self, kernel: Kernel, sample: Sample, Y: Array, *, flexible: bool) -> None:
        d, X = sample.X.shape[1], sample.X
        encoding = robust_encoding(sample, short_tails=kernel.form in OF_DISTANCE)
        flexible &= d <= NARROW or bool(sample.columns.n_levels)
        stored = d if encoding.dense else X.size / X.shape[0]
        self._encoding, layout = with_effects(encoding, sample, Y, _pool_rows(d), details=flexible)
        super().__init__(kernel, sample, Y, len(layout.groups) if encoding.dense else stored)
        coordinates = self._encoding(X[sample.rows[self.pool.places]], self.pool.folds)
        #: The form that is validated. Only the hyperbolic one, which includes rbf, has gradients.
        self.layout, self.form = layout, "hyperbolic"
        self.space = MetricSpace(coordinates, layout, flexible=flexible)
        self.width = min(self.width, len(self.space.own)) if encoding.dense else self.width

    def kernel(self, parameters: Parameters) -> Kernel:
        transform = Transform(
            for_final_fit(self._encoding, self.layout), self.space.metric(parameters)
        )
        return replace(self._of_points(parameters), transform=transform)

    def _of_points(self, parameters: Parameters) -> Kernel:
        gamma, nu = (math.exp(parameters[name][0]) for name in ("gamma", "nu"))
        nu = nu if self.form == "hyperbolic" else self._kernel.nu
        return replace(self._kernel, form=self.form, gamma=gamma, nu=nu)

    def _points(self, parameters: Parameters, observations: Array) -> Any:
        return self.space.points(parameters, observations)

    def gradient(self, parameters: Parameters, batch: Batch, rank: int) -> Parameters:
        """Of the mean nats on the batch's test sides."""
        both = np.append(batch.observations, self.pool.landmarks(rank))
        points = self.space.points(parameters, both)
        found = self._on_points(parameters, batch, both, points)
        fits = found.fit(math.exp(parameters["ridge"][0]))
        slopes = found.slopes(fits, self.score(batch, fits).slopes, self.space.index)
        by_point = np.vstack([slopes.by_point, slopes.by_landmark])
        settings = {name: np.array([getattr(slopes, name)]) for name in ("gamma", "ridge", "nu")}
        return self.space.gradient(parameters, both, points, by_point) | settings
