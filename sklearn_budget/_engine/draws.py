"""Candidates drawn at random from lists and distributions."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler


@contextmanager
def allowing_fewer_draws() -> Iterator[None]:
    """`n_iter` is only a ceiling, so lists with fewer combinations are no mistake."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The total space of parameters")
        yield


def draws(space: Any, n_iter: int, seed: int) -> Iterator[dict[str, Any]]:
    """`ParameterSampler`'s draws, also from lists with more combinations than it can number."""
    try:
        yield from ParameterSampler(space, n_iter, random_state=seed)
    except OverflowError:
        rng, grids = np.random.default_rng(seed), [space] if isinstance(space, Mapping) else space
        for _ in range(n_iter):
            grid = grids[rng.integers(len(grids))]
            yield {name: grid[name][rng.integers(len(grid[name]))] for name in sorted(grid)}
