"""A uniform sample of rows whose number is not known: those with the least random keys."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._design import Array
from .._table.frames import wrapped
from .batches import Roles, checksum, column, row_width, rows_of, stacked
from .blocks import Block

_SLACK = 1.3  # times the rows that are wanted, from which they are thinned
_MOST_LABELS = 1000


@dataclass(frozen=True)
class Drawn:
    """Some rows of a block: their `places` in it, and their `keys`.

    `examples` has a row for each of the block's `labels`, which thinning might lose.
    """

    block: Block
    frame: Any
    places: Array
    keys: Array
    checksum: int
    labels: list[Any] = field(default_factory=list)
    examples: Any = None

    def thinned(self, threshold: float) -> "Drawn":
        if len(kept := np.flatnonzero(is_kept := self.keys < threshold)) == len(self.keys):
            return self
        frame = rows_of(self.frame, is_kept)
        return replace(self, frame=frame, places=self.places[kept], keys=self.keys[kept])


@dataclass(frozen=True)
class Rule:
    """How rows are drawn. The same rule gives the same sample of the same blocks."""

    roles: Roles
    is_classification: bool
    most_entries: int
    seed: int
    takes_checksums: bool

    def most_rows(self, frame: Any) -> int:
        return max(self.most_entries // row_width(frame), 2)

    def draw(self, block: Block, frame: Any, known: Container[Any] = ()) -> Drawn:
        """It has no examples of the `known` labels."""
        keys = np.random.default_rng([self.seed, block.part, block.start]).random(len(frame), "f4")
        total = checksum(frame) if self.takes_checksums else 0
        drawn = Drawn(block, frame, np.arange(len(frame), dtype=np.int32), keys, total)
        if all(label in known for label in self.labels(frame)):
            return drawn
        y = column(frame, self.roles.y)
        codes, values = pd.factorize(y if self.is_classification else y.isna(), False, False)
        rows = np.searchsorted(np.maximum.accumulate(codes), range(min(len(values), _MOST_LABELS)))
        labels = _as_labels(values[: len(rows)].tolist())
        return replace(drawn, labels=labels, examples=rows_of(frame, rows))

    def labels(self, frame: Any) -> list[Any]:
        """A numeric y is labelled by whether it is missing."""
        if self.roles.y is None:
            return []
        y = wrapped(frame).get_column(self.roles.y)
        return _as_labels(
            (y if self.is_classification else y.is_null()).unique()[:_MOST_LABELS].to_list()
        )


def _as_labels(values: list[Any]) -> list[Any]:
    return [None if pd.isna(value) else value for value in values]


class Reservoir:
    """`most_rows` must be set before any is added. Frames of rows that it lets go of are added to
    `overflow`, if that is a list.
    """

    def __init__(self, rule: Rule) -> None:
        self._rule, self.most_rows, self.threshold = rule, 0, 1.0
        self.pieces: list[Drawn] = []  # in the order in which they were read
        self.overflow: list[Any] | None = None
        self.examples: dict[Any, Any] = {}
        self._n_held = self.n_scanned = 0

    def add(self, drawn: Drawn) -> None:
        for row, label in enumerate(drawn.labels):
            if label not in self.examples and len(self.examples) < _MOST_LABELS:
                self.examples[label] = rows_of(drawn.examples, slice(row, row + 1))
        self.pieces.append(self._thinned(replace(drawn, labels=[], examples=None)))
        self._n_held += len(self.pieces[-1].keys)
        self.n_scanned += drawn.block.n_rows
        if self._n_held > _SLACK * self.most_rows:
            self._thin()

    def _thin(self) -> None:
        self.threshold = min(self.most_rows / self.n_scanned, self.threshold)
        for place, piece in enumerate(self.pieces):
            self.pieces[place] = self._thinned(piece)
        self._n_held = sum(len(piece.keys) for piece in self.pieces)

    def _thinned(self, piece: Drawn) -> Drawn:
        if self.overflow is not None and (is_lost := piece.keys >= self.threshold).any():
            self.overflow.append(rows_of(piece.frame, is_lost))
        return piece.thinned(self.threshold)

    def in_source_order(self) -> list[Drawn]:
        self._thin()
        return sorted((piece for piece in self.pieces if len(piece.keys)), key=lambda p: p.block)

    def frame(self) -> Any:
        """The sample in the source's order, and then a row for each label that it would lack."""
        frame = stacked([piece.frame for piece in self.in_source_order()])
        present = set(self._rule.labels(frame)) if self.threshold < 1 else self.examples
        lacking = [row for label, row in self.examples.items() if label not in present]
        return stacked([frame, *lacking])
