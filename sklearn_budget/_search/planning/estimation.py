"""Complexity penalties estimated from the data, for strategies that were given none.

The estimate is the gap between a small fit's training and held-out scores, taken to shrink like
1/√n. No theorem covers it.
"""

import math
from collections.abc import Callable

import numpy as np
from sklearn.isotonic import IsotonicRegression

from ..._engine.space import Space
from ..trials import SearchHistory, SearchTrial

RANGE = 64  # no class is taken to have a penalty below the largest over this


def unit_gap(trial: SearchTrial) -> float:
    """The penalty that this fit suggests for a single row; NaN if it suggests none."""
    return (trial.outcome.train_score - trial.outcome.score) * math.sqrt(trial.n_samples)


def estimated_penalty(space: Space, history: SearchHistory) -> Callable[[int, int], float]:
    """A penalty for every candidate, which never falls as the class grows."""
    latest = {r.candidate: unit_gap(r) for r in history if math.isfinite(unit_gap(r))}
    largest = max(latest.values(), default=0.0)
    gaps = np.ones(len(space))
    if largest > 0:
        # In logs on both sides, a power of the dimension is a straight line between any two fits.
        place = np.log(space.complexity + 1 / len(space))
        logs = np.log(np.maximum(list(latest.values()), largest / RANGE))
        curve = IsotonicRegression(out_of_bounds="clip").fit(place[list(latest)], logs)
        gaps = np.exp(curve.predict(place))
    return lambda candidate, n_samples: gaps[candidate] / math.sqrt(n_samples)
