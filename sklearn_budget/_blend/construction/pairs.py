"""Candidate features of two columns: arithmetic, and a number's mean within a category."""

import itertools
from collections.abc import Collection

import numpy as np

from ..._design import Array, spans
from ..._table.codes import code_slots
from ..._table.constructed import GroupMean, arithmetic, as_features
from .screening import Screen, best_places

_MOST_PAIRS, _MOST_COMPARED = 400, 200  # pairs that are tried, and numbers that they are among
_ROUGH_ROWS, _FINALISTS = 1500, 200
_PARENTS, _PARTNERS, _CLEARLY = 5, 30, 1.1  # of a second stage
_MOST_GROUPED, _LEAST_LEVELS, _PRIOR_ROWS = 6, 4, 2.0


def first_pairs(columns: Array, numbers: list[int], dates: list[int], importances: Array) -> Array:
    """Every operation on the likeliest pairs. Dates are only subtracted from each other.

    A pair is likely if both numbers matter. It is also if they move together, since a tree then
    cannot see their difference.
    """
    ranked = np.array(sorted(numbers, key=lambda j: -importances[j])[:_MOST_COMPARED], np.intp)
    later, earlier = np.tril_indices(len(ranked), -1)
    if len(later) > _MOST_PAIRS:
        ranks = columns[ranked, :_ROUGH_ROWS].argsort(axis=1).argsort(axis=1)
        likeness = np.abs(np.corrcoef(ranks))[later, earlier]
        places = np.argsort(np.argsort(-likeness))
        chosen = np.argsort(np.minimum(places, np.arange(len(later))))[:_MOST_PAIRS]
        later, earlier = later[chosen], earlier[chosen]
    pairs = _with_operations(ranked[earlier], ranked[later])
    spans_of_time = [(0, a, b) for b, a in itertools.combinations(dates[:_PARTNERS], 2)]
    return np.vstack([pairs, np.array(spans_of_time, np.intp).reshape(-1, 3)])


def second_pairs(first: Array, n_columns: int, numbers: list[int], importances: Array) -> Array:
    """Of the leading results of the `first`, with each other and with a third number."""
    partners = sorted(numbers, key=lambda j: -importances[j])[:_PARTNERS]
    pairs = [
        (n_columns + place, other)
        for place, (_, *own) in enumerate(first[:_PARENTS].tolist())
        for other in [*partners, *range(n_columns, n_columns + place)]
        if other not in own
    ]
    return _with_operations(*np.array(pairs, np.intp).reshape(-1, 2).T)


def _with_operations(left: Array, right: Array) -> Array:
    return np.column_stack([np.tile(np.arange(4), len(left)), left.repeat(4), right.repeat(4)])


def best_pairs(pairs: Array, operands: Array, screen: Screen, count: int) -> Array:
    """The best first. If there are many, few rows choose the finalists.

    A pair must say clearly more than an operand that is itself constructed.
    """

    def merits(pairs: Array, operands: Array) -> Array:
        parts = (
            as_features(arithmetic(pairs[part], operands)) for part in spans(0, len(pairs), 64)
        )
        return np.concatenate([[], *map(screen.merits, parts)])

    if len(pairs) > 2 * _FINALISTS and operands.shape[1] > 2 * _ROUGH_ROWS:
        pairs = pairs[best_places(merits(pairs, operands[:, :_ROUGH_ROWS]), _FINALISTS)]
    found, least = merits(pairs, operands), np.full(len(operands), -np.inf)
    least[screen.n_columns :] = _CLEARLY * screen.merits(as_features(operands[screen.n_columns :]))
    is_better = found > least[pairs[:, 1:]].max(axis=1)
    return pairs[is_better][best_places(found[is_better], count)]


def group_means(
    columns: Array, numbers: list[int], categories: Collection[int], importances: Array
) -> list[GroupMean]:
    """Of the numbers that matter most, within the categories that have most levels."""
    sizes = {j: int(np.fmax.reduce(columns[j], initial=-1)) + 2 for j in categories}
    found = []
    for category in sorted(sizes, key=lambda j: -sizes[j])[:_MOST_GROUPED]:
        codes = code_slots(columns[category])
        for number in sorted(numbers, key=lambda j: -importances[j])[:_MOST_GROUPED]:
            is_known = ~np.isnan(values := as_features(columns[number]).astype(np.float64))
            if sizes[category] <= _LEAST_LEVELS or not is_known.any():
                continue
            own, values = codes[is_known], values[is_known]
            sums = np.bincount(own, values, sizes[category]) + _PRIOR_ROWS * values.mean()
            means = sums / (np.bincount(own, minlength=sizes[category]) + _PRIOR_ROWS)
            found += [
                GroupMean(number=number, category=category, is_deviation=is_less, means=means)
                for is_less in (False, True)
            ]
    return found
