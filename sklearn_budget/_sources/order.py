"""Whether a source is sorted by y, as files often are."""

import numpy as np
import pandas as pd
from scipy.special import entr

from .._design import Array

_MOST_STRATA, _RANGES, _STRETCHES, _EXAMINED_ROWS = 32, 8, 20, 200_000
_SORTED = 0.2  # the share of the entropy of y's stratum that a row's place gives away


def strata_of(y: Array | pd.Series) -> Array:
    """Each row's value of y if there are few, or else its range among the sorted values."""
    codes, values = pd.factorize(y, sort=y.dtype.kind in "biuf", use_na_sentinel=False)
    if len(values) <= _MOST_STRATA:
        return codes
    ranges = (np.bincount(codes).cumsum() - 1) * _RANGES // len(y)
    return np.unique(ranges, return_inverse=True)[1][codes]


def is_sorted(y: Array | pd.Series) -> bool:
    """y is in the source's order. If it has one value, the others may be yet to come."""
    strata = strata_of(y[:: len(y) // _EXAMINED_ROWS + 1])
    n_strata, n_rows = strata.max() + 1, len(strata)
    cells = np.arange(n_rows) * _STRETCHES // n_rows * n_strata + strata
    shares = np.bincount(cells, minlength=_STRETCHES * n_strata).reshape(_STRETCHES, -1) / n_rows
    entropy = entr(shares.sum(axis=0)).sum()
    by_chance = _STRETCHES * (n_strata - 1) / n_rows
    given_away = entropy + entr(shares.sum(axis=1)).sum() - entr(shares).sum() - by_chance
    return bool(n_strata == 1 or given_away > _SORTED * entropy)
