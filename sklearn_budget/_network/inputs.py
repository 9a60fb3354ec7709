"""A table's rows as a network takes them: bounded numbers, flags, and codes to embed."""

from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from .._design import Array
from .._table.codes import code_slots

_MOST_INDICATORS = 12  # a category with more levels gets an embedding
_MOST_EMBEDDED, _LEAST_LEVEL_ROWS = 500, 8  # any other level shares the embedding of rare ones
_MOST_CURVED, _LEAST_CURVED_VALUES = 64, 4
_SAMPLED_ROWS = 2000
_BOUND = 3.0  # interquartile ranges from the median, which no number passes


class Inputs(TypedDict):
    """In order: the `numbers`, a flag for each missing value of the `flagged`, and indicators.

    The first `n_curved` numbers also get cosines. `indicated` has a row of columns and a row of
    codes. `embedded` has a row of columns, and a row of how many codes each tells apart.
    """

    numbers: Array
    centres: Array
    scales: Array
    n_curved: int
    flagged: Array
    indicated: Array
    embedded: Array


def learn_inputs(rows: Array, categories: list[int], n_plain: int) -> Inputs:
    """A category's codes count from its commonest level. The last `n_plain` get no cosines."""
    numbers = np.setdiff1d(np.arange(rows.shape[1]), categories)
    some = np.sort(rows[:: len(rows) // _SAMPLED_ROWS + 1, numbers].astype(np.float64), axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(some), axis=0) - 1, 0)
    places = np.rint(np.outer([0, 0.25, 0.5, 0.75, 1], last)).astype(np.intp)
    least, low, centres, high, most = np.nan_to_num(np.take_along_axis(some, places, axis=0))
    scales = np.where(high > low, high - low, np.where(most > least, (most - least) / 2, 1))
    is_curved = np.count_nonzero(some[1:] > some[:-1], axis=0) + 1 >= _LEAST_CURVED_VALUES
    is_curved &= (numbers < rows.shape[1] - n_plain) & (np.cumsum(is_curved) <= _MOST_CURVED)
    order = np.argsort(~is_curved, kind="stable")
    # Columns that are missing together need only one flag.
    is_missing = np.isnan(rows[:: len(rows) // _SAMPLED_ROWS + 1, numbers])
    flagged = {
        is_missing[:, j].tobytes(): numbers[j] for j in np.flatnonzero(is_missing.any(axis=0))
    }
    indicated, embedded = [], []
    for column in categories:
        counts = np.bincount(code_slots(rows[:, column]))[1:]
        if len(counts) <= _MOST_INDICATORS:
            indicated += [(column, code) for code in range(len(counts))]
        elif n_common := np.count_nonzero(counts >= _LEAST_LEVEL_ROWS):
            embedded.append((column, min(n_common, _MOST_EMBEDDED)))
    return Inputs(
        numbers=numbers[order],
        centres=centres[order],
        scales=scales[order],
        n_curved=int(is_curved.sum()),
        flagged=np.array(list(flagged.values()), np.intp),
        indicated=np.array(indicated, np.intp).reshape(-1, 2).T,
        embedded=np.array(embedded, np.intp).reshape(-1, 2).T,
    )


def encoded(inputs: Inputs, rows: Any) -> tuple[Array, Array]:
    """The dense inputs, and each category's row in the one table of embeddings."""
    rows = rows.toarray() if sparse.issparse(rows) else rows
    with np.errstate(over="ignore"):
        z = (rows.take(inputs["numbers"], axis=1) - inputs["centres"]) / inputs["scales"]
    z = z.clip(-1e6, 1e6).astype(np.float32)
    z[np.isnan(z)] = 0
    z /= np.sqrt(1 + np.square(z / _BOUND))
    (indicated, codes), (embedded, sizes) = inputs["indicated"], inputs["embedded"]
    flags = np.isnan(rows.take(inputs["flagged"], axis=1)), rows.take(indicated, axis=1) == codes
    levels = np.fmin(rows.take(embedded, axis=1), sizes).astype(np.intp)
    return np.hstack([z, *flags], dtype=np.float32), levels + np.cumsum(sizes + 1) - sizes - 1
