"""The kernel that a given `gamma` stands for, when nothing about it is learned."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array, by_row
from .._table.spreads import unit_interval
from .encoding import basic_encoding, one_hot
from .kernels import OF_DISTANCE, Kernel
from .sample import Sample
from .transform import Transform


def fixed_kernel(kernel: Kernel, gamma: float | str, sample: Sample, *, intercept: bool) -> Kernel:
    """`kernel` with its transform and gamma. The user's own kernel has neither."""
    if kernel.is_given:
        return kernel
    X, rows, medians = sample.X, sample.rows, sample.columns.centres
    zeros, ones = np.zeros(X.shape[1]), np.ones(X.shape[1])
    if kernel.form.startswith("sobolev"):
        encoding = basic_encoding(sample, *unit_interval(X, rows, medians), dense=True)
        return replace(kernel, transform=Transform(one_hot(encoding, sample)))
    encoding = one_hot(basic_encoding(sample, zeros, ones, dense=False), sample)
    if gamma == "scale":
        gamma = 1 / (_total_variance(X, rows, sample.weights, encoding) or 1)
    elif gamma == "auto":
        gamma = 1 / encoding(X[rows[:1]]).shape[1]
    # A distance is the same from any centre, and so is a linear function with an intercept. Both
    # are most accurate from a near one.
    if kernel.form in OF_DISTANCE or (kernel.form == "linear" and intercept):
        encoding = one_hot(basic_encoding(sample, medians, ones, dense=False), sample)
    return replace(kernel, gamma=float(gamma), transform=Transform(encoding))


def _total_variance(X: Any, rows: Array, weights: Array, encode: Callable[[Any], Any]) -> float:
    """The variance of all encoded entries together, times the number of columns.

    ``gamma="scale"`` is one over it.
    """
    d = encode(X[rows[:1]]).shape[1]

    def squares(mean: float, tile: Any) -> Array:
        tile = encode(tile)
        if not sparse.issparse(tile):
            return ((tile - mean) ** 2).sum(axis=1)
        tile.data = (tile.data - mean) ** 2
        return tile @ np.ones(d) + (d - np.diff(tile.indptr)) * mean**2

    mean = weights @ by_row(lambda tile: encode(tile).sum(axis=1), X)[rows] / d
    return float(weights @ by_row(partial(squares, float(mean)), X)[rows])
