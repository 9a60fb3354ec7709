"""Which columns' effects are straight enough, at each end, to be continued beyond it."""

from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array
from .._table.schema import MatrixLayout
from .._table.screening import most_telling
from .._table.timeline import DATE_WIDTH
from .fitted.trends import STRETCHES, Trends

_ROWS, _MOST_COLUMNS, _WIDEST = 2000, 40, 2500
_ROWS_A_TERM, _PRIOR_ROWS = 4, 10
_BEYOND_CHANCE = 3.0  # standard errors
_STRAYS = 3
_LEAST_NOISE = 0.01  # of y's spread


def learn_trends(X: Any, layout: MatrixLayout, targets: Array, least: float) -> Trends | None:
    """`targets` are from `codes.as_targets`.

    An additive model is fitted, with a rise for each third of each range. If the two outer rises
    are beyond chance, the trend reaches as many thirds as the lesser is times their difference and
    its standard error.
    """
    if sparse.issparse(X) or X.shape[1] > _WIDEST or not targets.size:
        return None
    some, Y = X[:: len(X) // _ROWS + 1], targets[:: len(X) // _ROWS + 1].astype(np.float64)
    Y = (Y - Y.mean(axis=0)) / (Y.std(axis=0) + 1e-300)
    low, high = np.fmin.reduce(X), np.fmax.reduce(X)
    skipped = {*layout.categories, *layout.texts}
    skipped |= {date + part for date in layout.dates for part in range(1, DATE_WIDTH)}
    with np.errstate(over="ignore", invalid="ignore"):
        varying = np.flatnonzero((high > low) & (high - low < 1e150)).tolist()
    numbers = [j for j in varying if j not in skipped]
    count = min(len(some) // (_ROWS_A_TERM * STRETCHES), _MOST_COLUMNS)
    if not (numbers and count):
        return None
    columns = np.array(most_telling(some, numbers, Y, count))
    low, high = _ends(some[:, columns].astype(np.float64), low[columns], high[columns])
    places = (some[:, columns] - low) / (high - low) * STRETCHES
    ramps = np.clip(places[:, :, None] - np.arange(STRETCHES), 0, 1).reshape(len(some), -1)
    levels = [_level_means(some[:, j], Y[:, 0]) for j in list(layout.categories)[:count]]
    rises, errors = _fitted(np.column_stack([ramps, *levels]), Y)
    rises = rises[: ramps.shape[1]].reshape(len(columns), STRETCHES, -1)
    errors = errors[: ramps.shape[1]].reshape(len(columns), STRETCHES)
    thirds = np.array([_reach(rises[:, pair], errors[:, pair]) for pair in ([0, 1], [-1, -2])])
    kept = thirds.any(axis=0)
    if not kept.any():
        return None
    ends, reaches = np.array([low, high]), thirds * (high - low) / STRETCHES
    return {
        "columns": columns[kept],
        "ends": ends[:, kept],
        "reaches": reaches[:, kept],
        "least": least,
    }


def _ends(some: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The ranges, but for an end that a few stray values have put ten times as far out."""
    ordered, counts = np.sort(some, axis=0), np.count_nonzero(~np.isnan(some), axis=0)
    places, strays = np.arange(some.shape[1]), np.minimum(_STRAYS, counts // 10)
    first, last = ordered[strays, places], ordered[counts - 1 - strays, places]
    reach = np.where(last > first, 10 * (last - first), np.inf)
    return np.where(first - low > reach, first, low), np.where(high - last > reach, last, high)


def _level_means(codes: Array, y: Array) -> Array:
    levels = codes.astype(np.intp)
    return (np.bincount(levels, y) / (np.bincount(levels) + _PRIOR_ROWS))[levels]


def _fitted(terms: Array, Y: Array) -> tuple[Array, Array]:
    """Least squares, with standard errors. Terms that the rows cannot tell apart get huge ones."""
    is_known = ~np.isnan(terms)
    means = np.nansum(terms, axis=0) / np.maximum(is_known.sum(axis=0), 1)
    terms = np.where(is_known, terms - means, 0)
    inverse = np.linalg.inv(terms.T @ terms + 1e-6 * np.eye(terms.shape[1]))
    coefficients = inverse @ (terms.T @ Y)
    variance = np.square(Y - terms @ coefficients).sum() / (len(Y) - terms.shape[1])
    return coefficients, np.sqrt(max(variance, _LEAST_NOISE**2) * inverse.diagonal())


def _reach(rises: Array, errors: Array) -> Array:
    """In thirds of the range. The arguments have the outer and the middle third on axis 1."""
    sizes = np.linalg.norm(rises, axis=2)
    is_trend = (sizes > _BEYOND_CHANCE * errors).all(axis=1) & (rises.prod(axis=1).sum(axis=1) > 0)
    doubt = errors[:, 0] + np.linalg.norm(rises[:, 0] - rises[:, 1], axis=1)
    return is_trend * sizes.min(axis=1) / doubt
