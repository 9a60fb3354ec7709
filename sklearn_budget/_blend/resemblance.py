"""Finding the objective that a regressor's own scorer most resembles.

The scorer is shown a few made-up predictions, which err in different ways. The objective that
ranks them most as it does will steer the search.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from .._design import Array
from .objectives import (
    AbsoluteErrorObjective,
    NumericObjective,
    PercentageErrorObjective,
    QuantileObjective,
    SquaredErrorObjective,
    SquaredLogObjective,
    TweedieObjective,
)

# Each made-up prediction's correlation with y, and its bias, both as normal scores.
_PROBES = [(0.0, -0.5), (0.0, 0.2), (0.0, 1.0), (0.5, -0.6), (0.5, 0.0), (0.5, 0.4), (0.5, 1.0)]
_PROBES += [(0.8, -0.8), (0.8, -0.2), (0.8, 0.2), (0.8, 0.6), (0.95, -0.4), (0.95, 0), (0.95, 0.4)]
N_PROBES = len(_PROBES)
# Of two that resemble a scorer equally, the earlier is taken.
_KNOWN = [SquaredErrorObjective(), AbsoluteErrorObjective(), PercentageErrorObjective()]
_KNOWN += [SquaredLogObjective(), *map(TweedieObjective, (1.0, 1.5, 2.0))]
_KNOWN += [QuantileObjective(level / 100) for level in range(1, 100)]


def closest_objective(
    score: Callable[[Array], float], y: Array, weights: Array | None, every_y: Array
) -> NumericObjective:
    """`score` takes predictions of `y`. The objective must be defined for `every_y`."""
    rng, normal = np.random.default_rng(0), ndtri(rankdata(y) / (len(y) + 1))
    floor = 0.1 * y[y > 0].min(initial=y.mean()) if y.min() >= 0 else -np.inf
    probes = []
    for correlation, bias in _PROBES:
        noise = correlation * np.sqrt(1 - correlation**2) * rng.standard_normal(len(y))
        levels = ndtr(correlation**2 * normal + noise + bias)
        probes.append(np.maximum(np.quantile(y, levels), floor))
    scores = np.array([score(probe) for probe in probes])
    if not (np.isfinite(scores).all() and np.ptp(scores)):
        return _KNOWN[0]
    ends = np.array([every_y.min(), np.abs(every_y).min(), every_y.max()])

    def resemblance(objective: NumericObjective) -> float:
        try:
            objective.check_target(ends, None)
        except ValueError:
            return -np.inf
        losses = objective.mean_loss(objective.row_terms(np.array(probes), y), y, weights)
        linear = max(_correlation(scores, -form) for form in (losses, np.sqrt(np.abs(losses))))
        return round(linear + _correlation(rankdata(scores), rankdata(-losses)), 9)

    return max(_KNOWN, key=resemblance)


def _correlation(a: Array, b: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.corrcoef(a, b)[0, 1], nan=-1))
