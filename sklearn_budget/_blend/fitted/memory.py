"""What the training rows with the same X say about a row that has been seen before."""

from hashlib import blake2b
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from ..._design import Array
from ..._table.hashing import row_hashes
from ..._table.schema import MatrixLayout


class Memory(TypedDict):
    """For each of the sorted `keys`, the `counts` of its rows and the `sums` of their targets.

    The sums of classes are a sparse matrix. The members' prediction counts as `prior_rows` more.
    """

    ids: list[int]  # the matrix's columns that are no part of a key
    keys: Array
    counts: Array
    sums: Any
    prior_rows: float


def row_keys(matrix: Any, layout: MatrixLayout, ids: list[int]) -> Array:
    """Hashes that are the same in any batch, and after a trip through a file."""
    rows = matrix.astype(np.float64)
    for column, texts in layout.texts.items():  # a text's number is only its place in this batch
        digests = (blake2b(text.encode(errors="replace"), digest_size=6).digest() for text in texts)
        rows[:, column] = np.array([*map(int.from_bytes, digests)])[rows[:, column].astype(np.intp)]
    values = rows.data if sparse.issparse(rows) else rows
    has_fraction = np.abs(values - np.rint(values)) > 0
    values[has_fraction] = values[has_fraction].astype(np.float32)
    return row_hashes(rows, ids)


def with_memory(memory: Memory, predicted: Array, matrix: Any, layout: MatrixLayout) -> Array:
    """In place, move the prediction of each row that was seen toward the mean of its targets."""
    keys = row_keys(matrix, layout, memory["ids"])
    places = np.minimum(np.searchsorted(memory["keys"], keys), len(memory["keys"]) - 1)
    places = places[is_seen := memory["keys"][places] == keys]
    sums, totals = memory["sums"][places], memory["counts"][places] + memory["prior_rows"]
    sums = sums.toarray() if sparse.issparse(sums) else sums
    predicted[is_seen] = ((sums + memory["prior_rows"] * predicted[is_seen]).T / totals).T
    return predicted
