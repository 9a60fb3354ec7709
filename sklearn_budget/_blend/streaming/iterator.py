"""An iterator can be read only once, so it is sampled and learned in the same reading.

Rows first wait in a window of the latest. They then go to the reservoir, and the pass learns those
that the reservoir lets go of. So neither holds a row that the pass has seen.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..._engine.timeouts import OutOfTimeError, within
from ..._hashed.fields import Fields
from ..._hashed.model import with_classes
from ..._sources.batches import Roles, column, stacked
from ..._sources.order import is_sorted
from ..._sources.reservoir import Drawn
from ..._sources.sampling import Sample, Scan
from ..._table.encodings import MOST_LEVELS
from ..._table.schema import Schema, parts_of
from ..data import Training
from ..distinct import distinct_rows
from ..families.one_pass import MOST_CLASSES, TUNING_SHARE
from .rest import Rest

_EXPECTED_ROWS_A_SECOND = 2_000_000  # by which the table of weights is sized
_HASH_BITS = 30
_NOTABLE_SHARE, _MOST_LEARNED = 0.01, 0.6  # of the sample, that the pass has had copies of
_MOST_NEW_CLASSES = 4

#: Reads a frame as a sample of this share of the rows, by a schema if there is one.
Reader = Callable[[Any, float, Schema | None], Training]


def _has_many_levels(fields: Fields) -> bool:
    return bool(fields["sizes"].max() > MOST_LEVELS)


def _misfit(head: Training, data: Training) -> str:
    """Why a model of rows like the first cannot go on to the sample, if it cannot."""
    assert head.schema is not None and data.schema is not None
    for first, last in zip(head.schema["columns"], data.schema["columns"], strict=True):
        if parts_of(first) != parts_of(last):
            return f"column {last['name']!r} changed its type on the way. Name it in column_types."
    if head.classes is not None and data.classes is not None:
        is_known = np.isin(head.classes, data.classes).all()
        if not is_known or len(data.classes) > len(head.classes) + _MOST_NEW_CLASSES:
            return "its first rows lacked many classes. Shuffle it, or give it as another source."
    return ""


class IteratorPass:
    """The first rows that the reservoir holds settle how rows are read, and the model's recipe."""

    def __init__(self, scan: Scan, roles: Roles, read: Reader, *, learns: bool) -> None:
        self._scan, self._roles, self._read = scan, roles, read
        self._may_use_latest = learns
        scan.reservoir.overflow = [] if learns else None
        self._head: Training | None = None
        self._encoder: Any = None
        self._n_rows, self._error, self._rng = 0, "", np.random.default_rng(0)

    def run(self) -> tuple[Sample, Any]:
        """The scan's sample, and the frame of the latest rows if those are to take its place."""
        reservoir, latest, n_latest = self._scan.reservoir, deque[Drawn](), 0
        for drawn in self._scan.blocks():
            latest.append(drawn)
            n_latest += len(drawn.keys)
            while n_latest - len(latest[0].keys) >= reservoir.most_rows:
                n_latest -= len(latest[0].keys)
                reservoir.add(latest.popleft())
                self._learn_overflow()
        window = None
        if not self._scan.has_ended and self._may_use_latest and reservoir.n_scanned:
            window, reservoir.overflow = [drawn.frame for drawn in latest], None
        while latest:
            reservoir.add(latest.popleft())
            self._learn_overflow()
        if self._scan.is_sorted():
            window = self._head = None
        self._learn_overflow()
        reservoir.overflow = None
        # A row of each label comes first, so that no class is lost or only held out.
        frame = stacked([*reservoir.examples.values(), *window]) if window else None
        return self._scan.finished(), frame

    def training(self, sample: Sample, window: Any) -> tuple[Training, Rest | None]:
        frame, head = sample.frame if window is None else window, self._head
        if len(frame) >= sample.n_scanned:
            return self._read(frame, 1.0, None), None
        data = self._read(frame, len(frame) / sample.n_scanned, head.schema if head else None)
        rest = Rest(sample)
        rest.holds_out_latest = window is not None
        if head is None:
            return data, rest
        if fault := _misfit(head, data):
            rest.note(0, 0, fault)
        elif (unlearned := self._without_learned(data)) is None:
            rest.note(0, 0, "it repeats its rows, so that none was left to judge the pass by.")
        else:
            data, model = unlearned, self._learner.model()
            if head.classes is not None and data.classes is not None:
                shares = np.bincount(data.y) / len(data.y)
                model = with_classes(model, np.searchsorted(data.classes, head.classes), shares)
                self._encoder.objective = data.objective
                self._encoder.coding = {"present": np.arange(len(shares))}
            rest.streamed = self._encoder.streamed(model, self._n_rows)
            rest.note(self._n_rows, self._encoder.n_unusable, self._error)
        return data, rest

    def _without_learned(self, data: Training) -> Training | None:
        """A row of which the pass has learned a copy gets no weight. None if too few are left."""
        rows, hashes = self._encoder.rows_at_risk(data)
        rows, fill = rows[self._learned.has(hashes)], self._learned.fill
        if len(rows) - fill * len(hashes) <= _NOTABLE_SHARE * len(data.y):
            return data
        weights = np.ones(len(data.y)) if data.weights is None else data.weights.copy()
        weights[rows] = 0
        return replace(data, weights=weights) if len(rows) < _MOST_LEARNED * len(weights) else None

    def _learn_overflow(self) -> None:
        reservoir = self._scan.reservoir
        if not (frames := reservoir.overflow):
            return
        reservoir.overflow, left = [], self._scan.latest - time.perf_counter()
        try:
            if self._encoder is None:
                started = within(left, "", lambda: self._start(left))
                if started is None:
                    raise OutOfTimeError
                self._head, self._encoder, self._learner, self._learned = started
                if self._head.layout.texts or _has_many_levels(self._encoder.recipe["fields"]):
                    self._scan.prolong()
            if left > 0:
                chunk = self._encoder.chunk(stacked(frames))
                self._learned.add(chunk.hashes())
                self._n_rows += chunk.teach(self._learner, self._rng, self._scan.latest)
        except OutOfTimeError:
            reservoir.overflow = None
        except ValueError as error:  # a fault of the whole table is met again in the sample
            reservoir.overflow, self._error = None, repr(error)

    def _start(self, seconds: float) -> tuple[Training, Any, Any, Any] | None:
        """None if no pass can be made."""
        from ..._hashed.learner import Learner
        from .chunks import Encoder, Marks

        frame = stacked([piece.frame for piece in self._scan.reservoir.pieces])
        if is_sorted(column(frame, self._roles.y)):
            return None
        n_rows = max(int(_EXPECTED_ROWS_A_SECOND * seconds), 2 * len(frame))
        head = self._read(frame, len(frame) / n_rows, None)
        if head.classes is not None and len(head.classes) > MOST_CLASSES:
            return None
        assert head.schema is not None
        distinct = distinct_rows(head, [c["name"] for c in head.schema["columns"]], merges=False)
        rows = np.arange(len(distinct.data.y))
        encoder = Encoder.of(distinct, self._roles, rows, TUNING_SHARE * seconds / 2, n_rows)
        return (
            replace(head, given=None, matrix=None),
            encoder,
            Learner(encoder.recipe),
            Marks(_HASH_BITS),
        )
