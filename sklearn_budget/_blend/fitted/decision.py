"""From the probabilities of classes to a label."""

import numpy as np

from ..._design import Array

#: For two classes, the probability above which the second is predicted. For more, one number for
#: each, and the class whose probability is the most times its number is predicted.
Threshold = float | Array


def as_threshold(for_each_class: Array) -> Threshold:
    shares = for_each_class / for_each_class.sum()
    return float(shares[1]) if len(shares) == 2 else shares


def decided(chances: Array, threshold: Threshold | None) -> Array:
    """Each row's class, counted from 0. Without a threshold, it is the most probable."""
    if threshold is None:
        return chances.argmax(axis=1)
    if np.shape(threshold) != (shape := () if chances.shape[1] == 2 else chances.shape[1:]):
        wanted = f"a number for each of the {shape[0]} classes" if shape else "one number"
        raise ValueError(f"threshold_ must be {wanted}; got {threshold!r}.")
    if not shape:
        return (chances[:, 1] > threshold).astype(np.intp)
    return (chances / threshold).argmax(axis=1)
