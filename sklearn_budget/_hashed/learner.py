"""AdaGrad on hashed terms, batch after batch. Importing this module imports numba."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._design import Array
from .._design.threads import map_ranges
from . import kernels
from .fields import Batch
from .model import HashedModel, Recipe, widened
from .slots import multipliers

_WORDS_A_THREAD = 2**13  # of 64 slots each, in packing


@dataclass(frozen=True)
class Targets:
    """`y` has labels counted from 0, or numbers if `n_classes` is 0.

    Numbers are standardised, unless they `are_counts`, whose mean is 1 and whose link is the log.
    """

    y: Array
    weights: Array
    n_classes: int
    are_counts: bool = False

    def __getitem__(self, rows: Array | slice) -> "Targets":
        return Targets(self.y[rows], self.weights[rows], self.n_classes, self.are_counts)

    @classmethod
    def stacked(cls, parts: list[Self]) -> Self:
        y, weights = (
            np.concatenate(each) for each in zip(*((p.y, p.weights) for p in parts), strict=True)
        )
        return cls(y, weights, parts[0].n_classes, parts[0].are_counts)

    @property
    def loss(self) -> int:
        of_numbers = kernels.POISSON if self.are_counts else kernels.SQUARED_ERROR
        return {0: of_numbers, 2: kernels.LOGISTIC}.get(self.n_classes, kernels.SOFTMAX)

    def constant_margins(self) -> Array:
        if not self.n_classes:
            mean = np.average(self.y, weights=self.weights)
            return np.array([np.log(mean + 1e-6) if self.are_counts else mean])
        logs = np.log(np.bincount(self.y, self.weights, self.n_classes) + 0.5)
        return np.diff(logs) if self.n_classes == 2 else logs - logs.mean()


class Learner:
    """Several threads may `learn` at once. If two meet in a slot, one step is lost."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, (terms, start) = recipe, (recipe["terms"], recipe["start"])
        self._table = np.zeros((2 ** recipe["n_bits"], len(start) + 1), np.float32)
        self._hashing = terms.astype(np.uint32), multipliers(terms)

    @classmethod
    def resumed(cls, *models: HashedModel) -> Self:
        """From models of one recipe. Each weight counts by its sum of squared gradients."""
        learner = cls(models[0]["recipe"])
        for model in models:
            slots = np.flatnonzero(np.unpackbits(model["is_used"].view("u1"), bitorder="little"))
            kernels.merge(learner._table, slots, widened(model["entries"]))
        return learner

    def learn(
        self, batch: Batch, targets: Targets, parts: Array | None = None
    ) -> tuple[float, Array]:
        """The sum of the losses, and the margins, of each row just before it was learned."""
        recipe = self.recipe
        margins, bags = np.tile(recipe["start"].astype(np.float32), (len(targets.y), 1)), batch.bags
        loss = kernels.learn(
            self._table.ravel(),
            recipe["n_bits"],
            (batch.values, *self._hashing),
            (bags.indptr.astype(np.intp), bags.indices.astype(np.uint32), bags.data),
            (targets.loss, targets.y.astype(np.float32), targets.weights.astype(np.float32)),
            recipe["rate"],
            margins,
            np.empty((0, 0, 0), np.float32) if parts is None else parts,
        )
        return loss, margins

    def empty_parts(self, n_rows: int) -> Array:
        return np.empty((n_rows, len(self.recipe["terms"]) + 1, self._table.shape[1]), np.float32)

    def model(self) -> HashedModel:
        words, width = np.zeros(len(self._table) // 64, "<u8"), self._table.shape[1]

        def packed(start: int, stop: int) -> Array:
            entries = np.empty((64 * (stop - start), width), np.uint16)
            return entries[
                : kernels.pack(self._table[64 * start : 64 * stop], words[start:stop], entries)
            ]

        parts = map_ranges(packed, len(words), at_most=len(words) // _WORDS_A_THREAD)
        entries = np.concatenate([*parts, np.zeros((1, width), np.uint16)])
        counts = np.bitwise_count(words).astype(np.int32)
        return {
            "recipe": self.recipe,
            "is_used": words,
            "n_before": counts.cumsum(dtype=np.int32) - counts,
            "entries": entries,
        }
