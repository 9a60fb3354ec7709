"""Scanning a source for a sample, within a share of the budget."""

import contextlib
import json
import math
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from .._design import Array
from .._engine import system
from .._engine.budget import Budget
from .._engine.fingerprint import fingerprint
from .._engine.lifecycle import stated_seed
from .._engine.messages import Due
from .._engine.timeouts import OutOfTimeError, within
from ..exceptions import PartialReadWarning
from .batches import Roles, column, rows_of, spot_check
from .blocks import Block, cut, scan
from .cluster import ClusterScan, current_client
from .feed import Feed
from .kinds import DaskSource, Source
from .order import is_sorted
from .reservoir import Drawn, Reservoir, Rule

# Of the budget: for a scan, for one that is the only reading, and for one that has no rows yet or
# finds them sorted by y.
_SCAN_SHARE, _ONLY_SHARE, _LONGEST_SHARE = 0.25, 0.4, 0.6
_PROLONGED_SHARE, _AFTER_READING = 0.8, 5.0  # and the seconds that must be left after that
# A sample has so many entries, times the root of the budget's seconds. Fitting makes copies of it,
# which together take so many bytes for each entry.
_SAMPLED_ENTRIES, _BYTES_AN_ENTRY = 1e6, 150
_LONGEST_SECONDS = 3600


@dataclass(frozen=True)
class Sample:
    """`places` has the sampled rows of each block, in the order in which blocks were read.

    `frame` has those rows in the source's order, and may have a few more after them.
    """

    frame: Any
    places: dict[Block, Array]
    n_scanned: int
    has_ended: bool
    checksum: str  # of all the rows that were scanned, if there is a checkpoint
    error: BaseException | None
    warning: Due | None

    @property
    def is_thinned(self) -> bool:
        return len(self.frame) < self.n_scanned

    @contextlib.contextmanager
    def blaming_source(self) -> Iterator[None]:
        """If a source fails after too few rows for any model, that failure is the cause."""
        try:
            yield
        except (ValueError, OutOfTimeError) as error:
            if self.error is not None:
                raise self.error from None
            if not self.has_ended:
                error.add_note(f"There was time to read only {self.n_scanned:,} rows of X.")
            raise


def rule_for(estimator: Any, roles: Roles, seconds: float, *, factor: float = 1) -> Rule:
    timely = factor * _SAMPLED_ENTRIES * math.sqrt(min(seconds, _LONGEST_SECONDS))
    most = int(min(timely, system.memory_limit() / _BYTES_AN_ENTRY))
    has_checkpoint = estimator.checkpoint is not None
    return Rule(roles, is_classifier(estimator), most, stated_seed(estimator) or 0, has_checkpoint)


class Scan:
    """One reading of a source, which keeps a sample.

    With a `checkpoint`, it repeats an earlier scan of a source that began with the same rows, so
    that the sample does not depend on the budget or the clock.
    """

    def __init__(
        self, source: Source, rule: Rule, budget: Budget, checkpoint: Any, *, is_only: bool = False
    ) -> None:
        """With `is_only`, the source will not be read again, so this reading gets more time."""
        self._source, self._rule, self._checkpoint = source, rule, checkpoint
        now, left = time.perf_counter(), budget.seconds_left
        self._seconds = left
        self.deadline = now + (_ONLY_SHARE if is_only else _SCAN_SHARE) * left
        self.latest, self._last = now + _LONGEST_SHARE * left, now + left
        if left == math.inf and not source.is_repeatable:
            raise ValueError(
                "An iterator may never end, so it needs a budget in seconds, not cost."
            )
        self.reservoir, self._has_rows = Reservoir(rule), False
        self._is_extended = False if is_only else None  # whether it goes on past its `deadline`
        self._n_scanned, self._most_scanned, self._record = 0, math.inf, Path()
        self._feed: Feed[Any]

    def sample(self) -> Sample:
        if not isinstance(self._source, DaskSource) or (client := current_client()) is None:
            for drawn in self.blocks():
                self.reservoir.add(drawn)
            return self.finished()
        scanning, n_scanned = ClusterScan(client, self._source, self._rule, self._begin), 0
        with Feed(scanning.counts(), self._current_deadline) as self._feed:
            for n_scanned in self._feed:
                self._has_rows = n_scanned > 0
                if n_scanned >= self._most_scanned:
                    break
        gather = partial(scanning.gather, n_scanned)
        for drawn in within(self._last - time.perf_counter(), "reading X", gather):
            self.reservoir.add(drawn)
        return self.finished()

    def blocks(self) -> Iterator[Drawn]:
        """Whole, for the reservoir."""
        batches = scan(self._source, self._rule.roles, spread=True)
        with Feed(batches, self._current_deadline) as self._feed:
            for block, frame in cut(self._noted(self._feed)):
                if not self._n_scanned:
                    self._begin(block, self._rule.most_rows(frame))
                if (rest := self._most_scanned - self._n_scanned) < len(frame):
                    frame = rows_of(frame, slice(int(rest)))
                    block = block._replace(n_rows=len(frame), check=spot_check(frame))
                self._n_scanned += len(frame)
                yield self._rule.draw(block, frame, self.reservoir.examples)
                if self._n_scanned >= self._most_scanned:
                    break

    def prolong(self) -> None:
        """For a pass that gains more from further rows than other models would from the time."""
        longest = self._last - max((1 - _PROLONGED_SHARE) * self._seconds, _AFTER_READING)
        self.deadline = max(self.deadline, longest)
        self.latest = max(self.latest, self.deadline + 0.2 * (self._last - self.deadline))

    @property
    def has_ended(self) -> bool:
        return self._feed.has_ended

    def finished(self) -> Sample:
        feed, reservoir = self._feed, self.reservoir
        if not reservoir.n_scanned:
            if feed.has_ended:
                raise ValueError("X has no rows. An iterator has none once it has been read.")
            raise feed.error or OutOfTimeError("waiting for the first rows of X")
        frame, pieces = reservoir.frame(), reservoir.pieces
        if self._record.name and (feed.has_ended or reservoir.threshold < 1) and not feed.error:
            self._record.parent.mkdir(parents=True, exist_ok=True)
            n_scanned = math.inf if feed.has_ended else reservoir.n_scanned
            (draft := self._record.with_suffix(f".{os.getpid()}")).write_text(
                json.dumps([reservoir.most_rows, n_scanned])
            )
            draft.replace(self._record)
        places = {piece.block: piece.places for piece in pieces}
        total = fingerprint(self._source.n_parts, [piece.checksum for piece in pieces])
        ending = feed.has_ended, total, feed.error, self._warning()
        return Sample(frame, places, reservoir.n_scanned, *ending)

    def is_sorted(self) -> bool:
        if (name := self._rule.roles.y) is None or not self.reservoir.n_scanned:
            return False
        pieces = self.reservoir.in_source_order()
        return is_sorted(pd.concat([column(p.frame, name) for p in pieces], ignore_index=True))

    def _noted(self, batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            self._has_rows = True
            yield batch

    def _begin(self, first: Block, most_rows: int) -> int:
        """The most rows that the sample may have."""
        if self._checkpoint is not None and self._source.is_repeatable:
            name = fingerprint(repr(replace(self._rule, most_entries=0)), tuple(first))
            self._record = Path(self._checkpoint) / f"sample-{name}.json"
            if self._record.exists():
                most_rows, self._most_scanned = json.loads(self._record.read_text())
                self._is_extended = True
        self.reservoir.most_rows = most_rows
        return most_rows

    def _current_deadline(self) -> float:
        if self._has_rows and self._is_extended is None and time.perf_counter() > self.deadline:
            self._is_extended = self.is_sorted()
        return self.latest if self._is_extended or not self._has_rows else self.deadline

    def _warning(self) -> Due | None:
        feed, rows = self._feed, f"{self.reservoir.n_scanned:,} rows"
        if feed.has_ended:
            return None
        if feed.error is not None:
            text = f"Reading X failed after {rows}, so the model has only those: {feed.error!r}"
        elif self.is_sorted():
            text = f"X seems to be sorted by y, and there was time to read only {rows}. They may "
            text += "not be typical. Give it more time, or shuffle it."
        elif self._source.n_parts == 1:
            text = f"X had not ended when the time for reading did. Its first {rows} were read."
        elif self.reservoir.threshold == 1:
            text = f"X was slow to read, so the model has only {rows}."
        else:
            return None
        return PartialReadWarning, text
