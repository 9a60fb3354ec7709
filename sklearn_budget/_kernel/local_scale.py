"""How the size of held-out residuals varies from row to row, for conformal intervals."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._design import Array
from .effects import AdditiveModel
from .transform import Lookup

_SCALE_GAIN = 2.0  # nats on unseen rows, for a term to be part of the scale


def log_sizes(residuals: Array, shares: Array) -> Array:
    """The floor keeps a residual that is tiny by chance from counting for much."""
    return np.log(abs(residuals) + 0.1 * shares @ abs(residuals) + 1e-300)


def local_scale(
    terms: Array,
    n_levels: Mapping[int, int],
    logs: Array,
    counts: Array,
    fold_shares: Array,
    folds: Array,
) -> tuple[list[Lookup], Array]:
    """The functions that add up to the log of the scale, and each row's scale by the other folds.

    `logs` are from `log_sizes`. The other arguments are as in `AdditiveModel`.
    """
    model = AdditiveModel(terms, n_levels, logs[:, None], counts, fold_shares)
    lookups = [effect.lookup for effect in model.effects() if effect.gain > _SCALE_GAIN]
    scales = np.exp(sum((lookup(terms, folds)[:, 0] for lookup in lookups), np.zeros(1)))
    return [replace(lookup, values=lookup.values[-1:]) for lookup in lookups], scales


def conformal_quantiles(values: Array, shares: Array, size: float, levels: Array) -> Array:
    """Of n values, the least stands for the level 1/(n + 1). The rows' `shares` sum to 1."""
    order = np.argsort(values)
    ranks = size * (np.cumsum(shares[order]) - shares[order] / 2) + 0.5
    return np.interp(levels, ranks / (size + 1), values[order])
