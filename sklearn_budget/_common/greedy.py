"""Weights for an average, by greedy selection with replacement."""

from collections.abc import Callable

import numpy as np

from .._design import Array

STEPS = 24


def greedy_counts(
    terms: Array,
    error: Callable[[Array], Array],
    first: int,
    n_steps: int = STEPS,
    costs: Array | None = None,
) -> tuple[Array, float]:
    """How many times each row of `terms` is in the best mean that was passed, and its error.

    `error` takes one mean, or a stack of them. The `costs` of the rows in the mean sum to at most
    1.
    """
    chosen, total, path = [first], terms[first].copy(), [float(error(terms[first]))]
    for count in range(2, n_steps + 1 if len(terms) > 1 else 2):
        tried = error((total + terms) / count)
        if costs is not None:
            is_new = np.bincount(chosen, minlength=len(terms)) == 0
            tried[is_new & (costs > 1 - costs[~is_new].sum())] = np.inf
        chosen.append(int(tried.argmin()))
        total += terms[chosen[-1]]
        path.append(float(tried.min()))
    return np.bincount(chosen[: int(np.argmin(path)) + 1], minlength=len(terms)), min(path)
