"""The nearest point of a ball or a simplex, in the norm ``Σ change² / step``.

With a step for each coefficient, columns in different units all move at their own pace.
"""

import numpy as np

from ..._design import Array

_MOST_ROUNDS = 100


def onto_sum(values: Array, steps: Array, total: float) -> Array:
    """The nearest vector with this sum and no negative entry: ``values − level·steps``, or 0."""
    kept = np.arange(len(values))
    while True:  # Each level is too low or right, so what it leaves out stays out.
        level = (values[kept].sum() - total) / steps[kept].sum()
        above = values[kept] > level * steps[kept]
        if above.all() or not above.any():
            break
        kept = kept[above]
    out = np.zeros_like(values)
    out[kept] = np.maximum(values[kept] - level * steps[kept], 0)
    # Rounding error goes where it costs least.
    loosest = kept[steps[kept].argmax()]
    out[loosest] = max(out[loosest] + total - out.sum(), 0)
    return out


def into_l1_ball(values: Array, steps: Array, radius: float) -> Array:
    if np.abs(values).sum() <= radius:
        return values
    sizes = onto_sum(np.abs(values).ravel(), steps.ravel(), radius)
    return np.sign(values) * sizes.reshape(values.shape)


def into_l2_ball(values: Array, steps: Array, radius: float) -> Array:
    """``values / (1 + level·steps)``. One over its norm is concave in the level, so Newton's
    method rises to it."""
    level, out = 0.0, values
    for _ in range(_MOST_ROUNDS):
        norm = np.sqrt(np.sum(out**2))
        if norm <= radius * (1 + 1e-14):
            break
        level += (norm / radius - 1) / np.sum((out / norm) ** 2 * steps / (1 + level * steps))
        out = values / (1 + level * steps)
    return out * (radius / norm) if norm > radius else out
