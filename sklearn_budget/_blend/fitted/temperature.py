"""Temperature scaling about the classes' overall shares.

The new probability is in proportion to ``share * (probability / share) ** power``.
"""

import numpy as np
from scipy.special import softmax

from ..._design import Array
from ..objectives import LEAST_CHANCE


def log_ratios(chances: Array, shares: Array) -> Array:
    """With a row for each class, since sums across a few long rows are quick."""
    return np.log((chances.T + LEAST_CHANCE) / shares[:, None], order="C")


def temperature_scaled(chances: Array, power: float, shares: Array) -> Array:
    if power == 1:
        return chances
    return softmax(power * log_ratios(chances, shares) + np.log(shares)[:, None], axis=0).T
