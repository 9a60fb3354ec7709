"""Shapley values of the user's columns, against a background of rows.

A column's value is its mean effect on the prediction when it joins a random set of the row's other
columns, while the rest come from a background row. The model is only asked for predictions.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from .._design import Array
from .._table.schema import MatrixLayout

KEPT_ROWS, BACKGROUND_ROWS = 256, 64
_KEPT_ENTRIES, _KEPT_LETTERS = 200_000, 500_000
_PREDICTIONS = 2048  # for one row, unless it takes more to use each background row
_ENTRIES_AT_ONCE = 2**20


class Rows(TypedDict):
    """Rows of the matrix, and the fields of their `MatrixLayout`."""

    matrix: Any
    layout: dict[str, Any]


def typical_rows(matrix: Any, layout: MatrixLayout, y: Array, weights: Array | None) -> Rows:
    """Evenly spaced in y by weight, and in an order of which any start is so too."""
    rng, n_rows = np.random.default_rng(0), len(y)
    pool = rng.choice(n_rows, min(n_rows, 50 * KEPT_ROWS), replace=False)
    pool = pool[np.argsort(y[pool], kind="stable")]
    ends = np.cumsum(np.ones(len(pool)) if weights is None else weights[pool])
    letters = sum(len(own[int(matrix[k, j])]) for j, own in layout.texts.items() for k in pool[:20])
    size = max(matrix.size / n_rows / _KEPT_ENTRIES, letters / 20 / _KEPT_LETTERS, 1 / KEPT_ROWS)
    # Van der Corput's sequence: each number's binary digits, mirrored about the point.
    levels = [(int(f"{k:08b}"[::-1], 2) + 0.5) / KEPT_ROWS for k in range(max(int(1 / size), 16))]
    shift = (KEPT_ROWS / min(BACKGROUND_ROWS, len(levels)) - 1) / 2 / KEPT_ROWS
    rows = matrix[pool[np.searchsorted(ends, (np.array(levels) + shift) % 1 * ends[-1])]]
    texts = {}
    for column, own in layout.texts.items():
        used, rows[:, column] = np.unique(rows[:, column].astype(np.intp), return_inverse=True)
        texts[column] = [own[code] for code in used.tolist()]
    return Rows(matrix=rows, layout=vars(layout) | {"texts": texts})


def beside(matrix: Any, layout: MatrixLayout, others: Rows) -> tuple[Any, MatrixLayout]:
    """The others, stored as the matrix is, and a layout that serves both."""
    rows = others["matrix"]
    if sparse.issparse(matrix):
        return sparse.csr_matrix(rows), layout
    rows = rows.toarray() if sparse.issparse(rows) else rows.copy()
    for column, own in layout.texts.items():
        rows[:, column] += len(own)
    texts = {j: own + others["layout"]["texts"][j] for j, own in layout.texts.items()}
    return rows, replace(layout, texts=texts)


def shapley_values(
    predict: Callable[[Any], Array], matrix: Any, background: Any, sources: Array, n_features: int
) -> Array:
    """Of shape (rows, features, outputs). `sources` has each matrix column's feature.

    A row's values sum to its prediction less the background's mean.
    """
    values = []
    for place in range(matrix.shape[0]):
        row, others, active = matrix[place : place + 1], background, np.arange(len(sources))
        if sparse.issparse(matrix):
            active = np.union1d(row.indices, background.indices)
            row, others = row[:, active].toarray(), background[:, active].toarray()
        features, owners = np.unique(sources[active], return_inverse=True)
        own = _of_row(_from_columns(predict, active, matrix), row[0], others, owners)
        values.append(np.zeros((n_features, own.shape[1])))
        values[-1][features] = own
    return np.array(values) / background.shape[0]


def _from_columns(predict: Callable[[Any], Array], active: Array, like: Any) -> Any:
    def of_columns(rows: Array) -> Array:
        if not sparse.issparse(like):
            return predict(rows)
        own = sparse.csr_matrix(rows)
        parts = own.data, active[own.indices], own.indptr
        return predict(sparse.csr_matrix(parts, (len(rows), like.shape[1])))

    return of_columns


def _of_row(predict: Callable[[Array], Array], row: Array, others: Array, owners: Array) -> Array:
    """Summed over the `others`. Only the features in which two rows differ can play a part."""
    n_features, rng = owners.max(initial=-1) + 1, np.random.default_rng(0)
    differs = (others != row) & ~(np.isnan(others) & np.isnan(row))
    games, most = [], _PREDICTIONS // min(len(others), BACKGROUND_ROWS)
    for other, columns in zip(others, differs, strict=True):
        players = np.unique(owners[columns])
        games.append((other, players, *_coalitions(len(players), most, rng)))
    total: Any = None
    for batch in _batches(games, _ENTRIES_AT_ONCE // max(len(row), 1)):
        mixed = []
        for other, players, coalitions, _ in batch:
            is_own = np.zeros((len(coalitions), n_features), bool)
            is_own[:, players] = coalitions
            mixed.append(np.where(is_own[:, owners], row, other))
        found = predict(np.vstack(mixed))
        parts = np.split(found.reshape(len(found), -1), np.cumsum([*map(len, mixed)])[:-1])
        total = np.zeros((n_features, parts[0].shape[1])) if total is None else total
        for (_, players, _, shares), worths in zip(batch, parts, strict=True):
            total[players] += shares @ worths
    return total


def _batches(games: list[Any], most_rows: int) -> Iterator[list[Any]]:
    batch, n_rows = list[Any](), 0
    for game in games:
        if batch and n_rows + len(game[2]) > most_rows:
            yield batch
            batch, n_rows = [], 0
        batch.append(game)
        n_rows += len(game[2])
    yield batch


def _coalitions(n: int, most: int, rng: np.random.Generator) -> tuple[Array, Any]:
    """Sets of n players, and the matrix that takes their worths to the players' values.

    If there may be so many, they are all the sets, and the values are exact. Otherwise they grow
    along random orders, each forward and backward, which is exact for interactions of two.
    """
    if n < 20 and 2**n <= most:
        sets = np.arange(2**n)[:, None] >> np.arange(n) & 1 > 0
        by_size = np.array([*(1 / (n * math.comb(n - 1, size)) for size in range(n)), 0])
        sizes = sets.sum(axis=1, keepdims=True)
        return sets, np.where(sets, by_size[sizes - 1], -by_size[sizes]).T
    ranks = np.array([rng.permutation(n) for _ in range(max(most // (2 * n), 1))])
    ranks = np.vstack([ranks, n - 1 - ranks])
    # Every order shares the empty set, which is first, and the whole, which is second.
    between = (ranks[:, None, :] < np.arange(1, n)[:, None]).reshape(-1, n)
    sets = np.vstack([np.zeros(n, bool), np.ones(n, bool), between])
    firsts = 2 + (n - 1) * np.arange(len(ranks))[:, None]
    without = np.where(ranks == 0, 0, firsts + ranks - 1)
    within = np.where(ranks == n - 1, 1, firsts + ranks)
    signs, places = np.repeat([1, -1], ranks.size) / len(ranks), np.append(within, without)
    players = np.tile(np.arange(n), 2 * len(ranks))
    return sets, sparse.coo_array((signs, (players, places)), (n, len(sets)))
