"""Reading a weight and a repeated row as the same thing."""

from typing import Any

import numpy as np

from .._design import Array
from .._kernel.copies import recur_by_nature, row_hashes

_ODD = np.uint64(0x9E3779B97F4A7C15)


def distinct_rows(
    X: Any, y: Array, weights: Array | None, groups: Array | None
) -> tuple[Array, Array | None]:
    """The place of one row for each set of copies, and the set's total weight.

    A copy among the rows that a model stops early on would vouch for its original. The places are
    in an order that the rows' values decide, so that a table with weights and one with repeated
    rows give the same model. Where X takes few values, equal rows are separate observations, and
    all are kept.
    """
    of_x = row_hashes(X)
    beside = y[:, None] if groups is None else np.column_stack([y, groups])
    _, first, merged = np.unique(
        of_x + row_hashes(beside) * _ODD, return_index=True, return_inverse=True
    )
    totals = np.bincount(merged, weights).astype(np.float64)
    if (totals == 1).all():
        return np.sort(first), None
    counts = np.maximum(np.rint(totals), 1)
    if recur_by_nature(X, first, of_x[first], counts):
        return np.arange(len(y)), weights
    order = np.lexsort((y[first], of_x[first]))
    return first[order], totals[order]
