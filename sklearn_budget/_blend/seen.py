"""How far to trust the training rows that have the same X as a row to predict.

Folds keep such rows together, so the members are chosen for new rows. Here each held-out row is
predicted again, from the members and from the other rows with its X.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._design import Array
from .._table.copies import FEW_ROWS
from .distinct import DistinctRows
from .fitted.memory import Memory, row_keys
from .objectives import BlendObjective

_MOST_JUDGED = 10_000


@dataclass(frozen=True)
class Remembered:
    """The objective's mean loss on the `n_rows` that had copies, with the memory and without."""

    memory: Memory
    n_rows: int
    loss: float
    loss_without: float


class SeenRows:
    def __init__(self, rows: DistinctRows, objective: BlendObjective) -> None:
        assert rows.copies is not None
        assert rows.recurring is not None
        given, recurring, self._objective = rows.given, rows.recurring, objective
        self._ids, self._n_distinct = rows.copies.ids, len(rows.data.y)
        self._places = recurring if rows.places is None else rows.places[recurring]
        self._y = (
            given.y[recurring] if objective.is_classification else given.y[recurring] / rows.y_unit
        )
        weights = np.ones(len(recurring)) if given.weights is None else given.weights[recurring]
        self._weights = weights / weights.mean()
        keys = row_keys(given.matrix[recurring], given.layout, self._ids)
        self._keys, self._key_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self._has_copy = sizes[self._key_of] > 1
        self._counts = np.bincount(self._key_of, self._weights)
        self._targets = objective.as_predictions(self._y)
        by_key = sparse.csr_array((self._weights, (self._key_of, np.arange(len(keys)))))
        self._sums = by_key @ self._targets

    def remembered(self, held_out: Array, predicted: Array) -> Remembered | None:
        """None if too few of the `held_out` rows have copies, or if those do not help."""
        place_of = np.full(self._n_distinct, -1)
        place_of[held_out] = np.arange(len(held_out))
        judged = np.flatnonzero(self._has_copy & (place_of[self._places] >= 0))
        judged = judged[:: len(judged) // _MOST_JUDGED + 1]
        keys, y, weights = self._key_of[judged], self._y[judged], self._weights[judged]
        if (n_keys := len(np.unique(keys))) < FEW_ROWS:
            return None
        sums, own = (_dense(part) for part in (self._sums[keys], self._targets[judged]))
        others = np.maximum(self._counts[keys] - weights, 1e-12)
        means = ((sums.T - weights * own.T).clip(0 if sums.ndim == 2 else -np.inf) / others).T
        objective = self._objective
        of_copies = objective.row_terms(means, y)
        of_members = objective.row_terms(predicted[place_of[self._places[judged]]], y)
        # Copies that agreed so many times may still disagree about once in so many.
        priors = np.geomspace(1 / n_keys, 100, 30)
        trust = others / (others + priors[:, None])
        losses = objective.mean_loss(trust * of_copies + (1 - trust) * of_members, y, weights)
        without = float(objective.mean_loss(of_members, y, weights))
        if losses.min() >= without:
            return None
        memory = self.memory(float(priors[losses.argmin()]))
        return Remembered(memory, len(judged), float(losses.min()), without)

    def memory(self, prior_rows: float) -> Memory:
        return {
            "ids": self._ids,
            "keys": self._keys,
            "counts": self._counts,
            "sums": self._sums,
            "prior_rows": prior_rows,
        }


def _dense(rows: Array) -> Array:
    return rows.toarray() if sparse.issparse(rows) else rows  # type: ignore[attr-defined]
