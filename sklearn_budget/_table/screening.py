"""Choosing some columns of a table that is too wide to model whole."""

import numpy as np

from .._design import Array, spans

_MOST_ROWS = 5000  # that are examined


def most_telling(X: Array, columns: list[int], targets: Array, count: int) -> list[int]:
    """So many of the columns, in their order: those that say most about y, each on its own.

    A column's merit is its squared correlation with the targets, plus that of its distance from its
    mean, which shows a U-shaped effect. This sees y, so it is given training rows only.
    """
    if len(columns) <= count:
        return columns
    X, Y = (part[:: len(X) // _MOST_ROWS + 1] for part in (X, targets))
    Y, merits = _unit_columns(Y.astype(np.float64)), np.empty(X.shape[1])
    for span in spans(0, X.shape[1], 2**16 // len(X) + 1):
        block = _unit_columns(X[:, span].astype(np.float64))
        both = Y.T @ block, Y.T @ _unit_columns(np.abs(block))
        merits[span] = np.square(both).sum(axis=(0, 1))
    return [
        columns[place] for place in np.sort(np.argsort(-merits[columns], kind="stable")[:count])
    ]


def _unit_columns(block: Array) -> Array:
    """In place, give each column a mean of 0 and a length of 1. A missing value becomes 0."""
    if (is_missing := np.isnan(block)).any():
        block[is_missing] = 0
        block += is_missing * (block.sum(axis=0) / np.maximum((~is_missing).sum(axis=0), 1))
    block -= block.mean(axis=0)
    block /= np.sqrt(np.einsum("ij,ij->j", block, block)) + 1e-300
    return block
