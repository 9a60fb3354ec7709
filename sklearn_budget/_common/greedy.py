"""Weights for an average, by greedy selection with replacement."""

from collections.abc import Callable

import numpy as np

from .._design import Array

STEPS = 24


def greedy_counts(
    terms: Array, error: Callable[[Array], Array], first: int, n_steps: int = STEPS
) -> tuple[Array, float]:
    """How many times each row of `terms` is in the best mean that was passed, and its error.

    `error` takes one mean, or a stack of them.
    """
    chosen, total, path = [first], terms[first].copy(), [float(error(terms[first]))]
    for count in range(2, n_steps + 1 if len(terms) > 1 else 2):
        tried = error((total + terms) / count)
        chosen.append(int(tried.argmin()))
        total += terms[chosen[-1]]
        path.append(float(tried.min()))
    return np.bincount(chosen[: int(np.argmin(path)) + 1], minlength=len(terms)), min(path)
