"""The objective of every classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, log_softmax, softmax

from ..._design import Array
from .base import BlendObjective, Coding

LEAST_CHANCE = 1e-7


@dataclass(frozen=True)
class LogLossObjective(BlendObjective):
    """A fold may lack some classes. Its model is fitted to the others, counted from 0 again."""

    n_classes: int

    name, scorer_name, is_classification = "log_loss", "neg_log_loss", True

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    def row_terms(self, predicted: Array, y: Array) -> Array:
        """The probability given to each row's true class."""
        return predicted[np.arange(len(y)), y]

    def row_losses(self, terms: Array, y: Array) -> Array:
        return -np.log(terms + LEAST_CHANCE)

    def inverse_link(self, raw: Array) -> Array:
        return softmax(np.outer(raw, [0, 1]) if raw.ndim == 1 else raw, axis=1)

    def raw_losses(self, raw: Array, y: Array) -> Array:
        """Two classes have one output, which is the second one's log odds."""
        if raw.shape[1] == 1:
            return np.logaddexp(0, (1 - 2 * y) * raw[:, 0])
        return -log_softmax(raw, axis=1)[np.arange(len(y)), y]

    def raw_slopes(self, raw: Array, y: Array) -> Array:
        if raw.shape[1] == 1:
            return expit(raw) - y[:, None]
        slopes = softmax(raw, axis=1)
        slopes[np.arange(len(y)), y] -= 1
        return slopes

    def raw_start(self, y: Array, weights: Array) -> tuple[Array, float]:
        logs = np.log(np.bincount(y, weights))
        return (logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()), 1.0

    def best_constant(self, y: Array, weights: Array | None) -> Any:
        totals = np.bincount(y, weights, self.n_classes)
        return totals / totals.sum()

    def as_predictions(self, y: Array) -> Any:
        return sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), y)), (len(y), self.n_classes))

    def continued(self, near: Array, far: Array, steps: Array, start: Array) -> Array:
        logs = np.log(np.array([near, far, start]) + LEAST_CHANCE)
        return softmax(logs[2] + steps[:, None] * (logs[0] - logs[1]), axis=1)

    def lightgbm_settings(self, y: Array) -> dict[str, Any]:
        # Without a bound, a leaf of a nearly pure class can take a step that never recovers.
        settings, n_present = {"objective": "binary", "max_delta_step": 3}, y.max() + 1
        many = {"objective": "multiclass", "num_class": n_present}
        return settings | many if n_present > 2 else settings

    def as_columns(self, y: Array) -> Array:
        indicators = y[:, None] == np.arange(self.n_classes)
        return (indicators[:, 1:] if self.n_classes == 2 else indicators).astype(np.float64)

    def learn_coding(self, y: Array, *, rescale: bool) -> Coding:
        return {"present": np.flatnonzero(np.bincount(y))}

    def encode(self, y: Array, coding: Coding) -> Array:
        return (
            y if len(coding["present"]) == self.n_classes else np.searchsorted(coding["present"], y)
        )

    def decode(self, outputs: Array, coding: Coding) -> Array:
        chances = np.zeros((len(outputs), self.n_classes))
        chances[:, coding["present"]] = outputs
        return chances

    def as_returned(self, predicted: Array) -> Array:
        """With no probability of quite 0."""
        return (predicted + LEAST_CHANCE) / (predicted + LEAST_CHANCE).sum(axis=1, keepdims=True)
