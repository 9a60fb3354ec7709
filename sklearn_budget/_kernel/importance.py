"""How much a model's output depends on each column."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array, spans

PROBE_ROWS = 256
_MOST_SWAPS, _SWAPPED_ENTRIES = 16_000, 2**22


def importances(
    evaluate: Callable[[Any], Array], rows: Any, sources: Array | None, n_features: int
) -> Array:
    """Each feature's share of the squared changes in the output when it takes another row's value.

    `sources` has the feature of each column of `rows`, unless they are the same. Only the swaps
    that change a value are evaluated, so sparse rows cost as little as they hold.
    """
    rng, n = np.random.default_rng(0), rows.shape[0]
    rows = sparse.csr_array(rows) if sparse.issparse(rows) else rows
    others = rows[rng.permutation(n)]
    row, feature = (rows != others).nonzero()
    if sources is not None:
        row, feature = np.unique([row, sources[feature]], axis=1)
    if len(row) > _MOST_SWAPS:
        chosen = rng.choice(len(row), _MOST_SWAPS, replace=False)
        row, feature = row[chosen], feature[chosen]
    before, squares = evaluate(rows), np.zeros(len(row))
    for part in spans(0, len(row), max(_SWAPPED_ENTRIES * n // max(rows.size, 1), 1)):
        i, j = row[part], feature[part]
        if sources is not None:
            swapped = np.where(sources == j[:, None], others[i], rows[i])
        else:
            swapped = rows[i].tolil() if sparse.issparse(rows) else rows[i]
            swapped[np.arange(len(i)), j] = others[i, j]
        after = evaluate(swapped.tocsr() if sparse.issparse(rows) else swapped)
        squares[part] = np.square(after - before[i]).sum(axis=1)
    return np.bincount(feature, squares, n_features) / (squares.sum() or 1)
