"""A hashed model, and any boosted trees that correct it from its terms."""

from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from ..._design import Array, spans
from ..._hashed.fields import as_batch
from ..._hashed.model import HashedModel, margins_and_parts
from ..._table.schema import MatrixLayout

_MOST_WEIGHTS = 128  # of terms times outputs: with more, the trees get only each output's sum
_ENTRIES_AT_ONCE = 2**19


class Stack(TypedDict):
    """The trees also get the matrix's columns of `numbers`."""

    hashed: HashedModel
    trees: Any
    numbers: list[int]


def n_tree_columns(n_terms: int, n_outputs: int, n_numbers: int) -> int:
    n_weights = (n_terms + 1) * n_outputs
    return n_outputs + n_terms + 1 + n_weights * (n_weights <= _MOST_WEIGHTS) + n_numbers


def tree_columns(margins: Array, parts: Array, X: Any, numbers: list[int]) -> Array:
    """The margins, how much each term has been seen, its weights, and the numbers."""
    has_weights = parts.shape[1] * margins.shape[1] <= _MOST_WEIGHTS
    columns = [margins, parts.reshape(len(parts), -1) if has_weights else parts[:, :, -1]]
    if numbers:
        columns.append(X[:, numbers].toarray() if sparse.issparse(X) else X[:, numbers])
    return np.hstack(columns, dtype=np.float32)


def raw_outputs(
    stack: Stack, X: Any, layout: MatrixLayout, tree_sums: Callable[[Array], Array] | None
) -> Array:
    """One column, or with over two classes a column for each."""
    model, recipe, outputs = stack["hashed"], stack["hashed"]["recipe"], []
    width = len(recipe["terms"]) * len(recipe["start"]) + X.size // X.shape[0]
    for span in spans(0, X.shape[0], _ENTRIES_AT_ONCE // width + 1):
        margins, parts = margins_and_parts(model, as_batch(recipe["fields"], X[span], layout))
        if tree_sums is not None:
            columns = tree_columns(margins, parts, X[span], stack["numbers"])
            margins += tree_sums(columns)
        outputs.append(margins)
    return np.concatenate(outputs)
