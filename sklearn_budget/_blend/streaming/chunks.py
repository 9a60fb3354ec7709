"""A source's frames as a pass takes them. Importing this module compiles the pass."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._design import Array
from ..._hashed.fields import Batch
from ..._hashed.kernels import mark
from ..._hashed.learner import Learner, Targets
from ..._hashed.model import Recipe
from ..._hashed.passes import one_pass, shuffled
from ..._hashed.start import choose_recipe, compiled_batch, row_hashes
from ..._sources.batches import Roles
from ..._table.frames import Frame
from ..._table.levels import Indexes
from ..._table.reader import read_weighted
from ..._table.recurrence import Recurrence, are_rare
from ..._table.schema import Column, Schema
from ..._table.targets import numeric_target
from ..data import Training
from ..distinct import DistinctRows
from ..families.base import Streamed
from ..families.one_pass import objective_of_pass
from ..goal import Goal
from ..objectives import BlendObjective, Coding, NumericObjective, TweedieObjective


class Marks:
    """A bit for each hash's first `n_bits`. So it also `has` a share `fill` of all other hashes."""

    def __init__(self, n_bits: int) -> None:
        self._shift, self._bytes = np.uint64(64 - n_bits), np.zeros(2**n_bits // 8, np.uint8)

    def add(self, hashes: Array) -> None:
        mark(self._bytes, *self._places(hashes))

    def has(self, hashes: Array) -> Array:
        places, bits = self._places(hashes)
        return self._bytes[places] & bits > 0

    @property
    def fill(self) -> float:
        return float(np.bitwise_count(self._bytes[: 2**20]).mean()) / 8

    def _places(self, hashes: Array) -> tuple[Array, Array]:
        places = (hashes >> self._shift).astype(np.intp)
        return places >> 3, np.uint8(1) << (places & 7).astype(np.uint8)


@dataclass(frozen=True)
class Chunk:
    batch: Batch
    targets: Targets

    def __len__(self) -> int:
        return len(self.targets.y)

    def take(self, rows: Array) -> "Chunk":
        return Chunk(self.batch.take(rows), self.targets[rows])

    @classmethod
    def stacked(cls, parts: list[Self]) -> Self:
        batches, targets = [part.batch for part in parts], [part.targets for part in parts]
        return (
            parts[0] if len(parts) == 1 else cls(Batch.stacked(batches), Targets.stacked(targets))
        )

    def cut(self, start: int, stop: int) -> "Chunk":
        batch = Batch(self.batch.values[start:stop], self.batch.bags[start:stop])
        return Chunk(batch, self.targets[start:stop])

    def hashes(self) -> Array:
        return row_hashes(self.batch)

    def teach(self, learner: Learner, rng: np.random.Generator, deadline: float) -> int:
        """In a random order. It returns the rows that there was time for."""
        order = shuffled(len(self), rng)
        return one_pass(learner, self.batch.take, self.targets, order, deadline).n_rows


@dataclass
class Encoder:
    """It reads rows as the sample was read. A y beyond `y_range` is moved to its end, so that a
    mistyped value cannot spoil the pass.

    Rows of `held_groups` are left out, and so are those whose hashes are in `held_hashes`.
    """

    recipe: Recipe
    numbers: list[int]
    objective: BlendObjective
    coding: Coding
    roles: Roles
    schema: Schema
    classes: Array | None
    target: Column | None
    wanted: BlendObjective  # for which `objective` stands in
    y_unit: float
    y_range: tuple[float, float]
    mean_weight: float
    held_groups: Any = None
    held_hashes: Marks | None = None
    n_unusable: int = 0  # rows so far whose y or weight was missing, or whose label was unknown
    _indexes: Indexes = field(default_factory=dict)

    @classmethod
    def of(
        cls, distinct: DistinctRows, roles: Roles, rows: Array, seconds: float, n_rows: int
    ) -> Self:
        """It chooses the model's recipe on these rows of the sample, for a pass over `n_rows`."""
        data, objective = distinct.data, objective_of_pass(Goal(distinct.data.objective))
        coding = objective.learn_coding(data.y, rescale=True)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        n_classes = 0 if data.classes is None else len(data.classes)
        y, are_counts = objective.encode(data.y, coding), isinstance(objective, TweedieObjective)
        targets = Targets(y, weights / weights.mean(), n_classes, are_counts)
        order = np.random.default_rng(0).permutation(rows)
        found = choose_recipe(data.matrix.__getitem__, data.layout, targets, order, seconds, n_rows)
        assert data.schema is not None
        given = distinct.given.weights
        return cls(
            *(*found, objective, coding, roles, data.schema, data.classes, data.target),
            wanted=data.objective,
            y_unit=distinct.y_unit,
            y_range=(data.y.min(), data.y.max()),
            mean_weight=1.0 if given is None else given[given > 0].mean(),
        )

    def rows_at_risk(self, data: Training) -> tuple[Array, Array]:
        """The rows of a sample whose y a copy in the pass would give away, and their hashes."""
        hashes = row_hashes(compiled_batch(self.recipe["fields"], data.matrix, data.layout))
        rows = np.flatnonzero(are_rare(hashes) & Recurrence.of(hashes, data.y).allows_copies)
        return rows, hashes[rows]

    def streamed(self, model: Any, n_rows: int) -> Streamed:
        return Streamed(model, self.numbers, self.objective, self.coding, n_rows)

    def chunk(self, frame: Any, sampled: Array | slice = slice(0)) -> Chunk:
        """Without the `sampled` rows."""
        X, labels, given_weights, groups = self.roles.split(frame)
        y, weights = self._y(labels), np.ones(len(frame), np.float32)
        if given_weights is not None:
            weights = given_weights.to_numpy(np.float32, na_value=np.nan) / self.mean_weight
        is_usable = np.isfinite(y + weights) & (weights >= 0)
        self.n_unusable += int(np.count_nonzero(~is_usable))
        is_kept = is_usable & (weights > 0)
        read = read_weighted(Frame(X), self.schema, is_kept, self._indexes)
        batch = compiled_batch(self.recipe["fields"], *read)
        is_kept[sampled] = False
        if self.held_groups is not None:
            is_kept &= ~groups.isin(self.held_groups).to_numpy(bool)
        if self.held_hashes is not None:
            is_kept &= ~self.held_hashes.has(row_hashes(batch))
        n_classes = 0 if self.classes is None else len(self.classes)
        targets = Targets(y, weights, n_classes, isinstance(self.objective, TweedieObjective))
        return Chunk(batch, targets).take(np.flatnonzero(is_kept))

    def _y(self, given: pd.Series) -> Array:
        if self.classes is not None:
            codes, labels = given.factorize()
            place_of = {label: place for place, label in enumerate(self.classes.tolist())}
            places = [place_of.get(label, np.nan) for label in labels.tolist()]
            return np.array([*places, np.nan], np.float32)[codes]
        y = pd.Series(numeric_target(given, self.roles.y, self.target)[0])
        return self.encoded(y.to_numpy(np.float64, na_value=np.nan))

    def encoded(self, y: Array) -> Array:
        """From numbers in the user's units, or labels counted from 0."""
        if self.classes is not None:
            return y
        assert isinstance(self.wanted, NumericObjective)
        is_usable = np.isfinite(y) & ~self.wanted.target_rule(y)[0]
        y = np.where(is_usable, (y / self.y_unit).clip(*self.y_range), np.nan)
        return self.objective.encode(y, self.coding).astype(np.float32)
