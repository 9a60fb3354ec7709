"""Reading a weight and a repeated row as the same thing, in a small table of measurements."""

from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array
from .._kernel.copies import recur_by_nature, row_hashes

#: With more, a copy among the rows that a model stops early on is too slight to mislead it.
MOST_OBSERVATIONS = 1000
_MOST_COPIES = 6  # of the average row: a table with more is one in which to look answers up
_ODD = np.uint64(0x9E3779B97F4A7C15)


def distinct_rows(
    X: Any, y: Array, weights: Array | None, groups: Array | None
) -> tuple[Array, Array | None]:
    """The place of one row for each set of copies, and the set's total weight.

    The places are in an order that the rows' values decide, so that a table with weights and one
    with repeated rows give the same model. Rows that are equal by nature, such as those of whole
    numbers, are separate observations: new rows will repeat them too. Then all are kept.
    """
    of_x = row_hashes(X)
    beside = y[:, None] if groups is None else np.column_stack([y, groups])
    _, first, merged = np.unique(
        of_x + row_hashes(beside) * _ODD, return_index=True, return_inverse=True
    )
    totals = np.bincount(merged, weights).astype(np.float64)
    counts = np.maximum(np.rint(totals), 1)
    if (totals == 1).all():
        return np.sort(first), None
    is_measured = ((X.data if sparse.issparse(X) else X) % 1 > 0).any()
    has_few_copies = counts.mean() < _MOST_COPIES and counts.sum() <= MOST_OBSERVATIONS
    if not (is_measured and has_few_copies) or recur_by_nature(X, first, of_x[first], counts):
        return np.arange(len(y)), weights
    order = np.lexsort((y[first], of_x[first]))
    return first[order], totals[order]
