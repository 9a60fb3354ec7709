"""The rows of a source that are not in its sample."""

import time
from typing import TYPE_CHECKING

import numpy as np

from ..._design import Array
from ..._engine.messages import Due
from ..._engine.timeouts import OutOfTimeError, within
from ..._sources.batches import Roles, column
from ..._sources.cluster import current_client
from ..._sources.kinds import DaskSource, Source
from ..._sources.order import is_sorted, strata_of
from ..._sources.sampling import Sample
from ...exceptions import PartialReadWarning
from ..distinct import DistinctRows
from ..families.base import Streamed
from ..families.one_pass import TUNING_SHARE

if TYPE_CHECKING:
    from .mixing import Strata

_HASH_BITS = 27
_PACKING = 1.15  # times its seconds: a pass that has not given its model by then is given up


class Rest:
    """`streamed` is what a pass has learned from them, once there has been one.

    An iterator's rows were learned as they were read, if at all, so they await no pass.
    """

    holds_out_latest = awaits_pass = False

    def __init__(self, sample: Sample) -> None:
        self.n_rows, self.has_ended = sample.n_scanned, sample.has_ended
        self.streamed: Streamed | None = None
        self.seconds = 0.0  # that `learn` took
        self.warnings: list[Due] = []

    def learn(self, distinct: DistinctRows, held_out: Array, seconds: float) -> None:
        """`held_out` are the rows of the sample on which the model will be judged."""
        raise NotImplementedError

    def note(self, n_rows: int, n_unusable: int, error: str) -> None:
        if n_unusable:
            text = f"{n_unusable:,} rows were left out: their y or sample_weight was missing or "
            text += "infinite, their y was out of the loss's range, or their label was new."
            self.warnings.append((UserWarning, text))
        if error:
            text = f"The pass over X has only {n_rows:,} rows beyond the sample: {error}"
            self.warnings.append((PartialReadWarning, text))


class RepeatableRest(Rest):
    """It is read again if the planner finds a pass worth its time."""

    def __init__(self, source: Source, roles: Roles, sample: Sample, *, may_pass: bool) -> None:
        super().__init__(sample)
        self._source, self._roles, self._sample = source, roles, sample
        self.awaits_pass = may_pass

    def learn(self, distinct: DistinctRows, held_out: Array, seconds: float) -> None:
        self.awaits_pass, deadline = False, time.perf_counter() + seconds
        try:
            self.streamed, ending = within(
                _PACKING * seconds, "", lambda: self._learn(distinct, held_out, deadline)
            )
        except OutOfTimeError:
            ending = 0, 0, "it ran out of time."
        except Exception as error:  # a cluster's, since the sample's models can do without it
            ending = 0, 0, repr(error)
        self.seconds = seconds + time.perf_counter() - deadline
        self.note(*ending)

    def _learn(
        self, distinct: DistinctRows, held_out: Array, deadline: float
    ) -> tuple[Streamed, tuple[int, int, str]]:
        from .chunks import Encoder, Marks
        from .passes import learn_on_cluster, learn_source

        is_held = np.zeros(len(distinct.data.y), bool)
        is_held[held_out] = True
        tuning = TUNING_SHARE * (deadline - time.perf_counter())
        encoder = Encoder.of(distinct, self._roles, np.flatnonzero(~is_held), tuning, self.n_rows)
        if len(hashes := encoder.rows_at_risk(distinct.given)[1]):
            encoder.held_hashes = Marks(_HASH_BITS)
            encoder.held_hashes.add(hashes)
        if self._roles.groups is not None:
            is_held = (
                is_held if distinct.places is None else np.append(is_held, False)[distinct.places]
            )
            encoder.held_groups = column(self._sample.frame, self._roles.groups)[is_held].unique()
        strata = self._strata(encoder.encoded(distinct.given.y))
        client, seconds = current_client(), deadline - time.perf_counter()
        if isinstance(self._source, DaskSource) and client is not None:
            learned = learn_on_cluster(client, self._source, encoder, strata, seconds)
        else:
            learned = learn_source(self._source, encoder, strata, seconds)
        if learned is None:
            raise OutOfTimeError
        ending = learned.n_rows, learned.n_unusable, learned.error
        return encoder.streamed(learned.model, learned.n_rows), ending

    def _strata(self, y: Array) -> "Strata":
        """From the sample's encoded y. One stratum will do unless the source is sorted."""
        from .mixing import Strata

        sampled = self._sample.places
        blocks = sorted(sampled)
        of_rows = np.repeat(np.arange(len(blocks)), [len(sampled[block]) for block in blocks])
        y = y[: len(of_rows)]
        if not is_sorted(y):
            return Strata(np.empty(0), np.ones(1), sampled, [list(sampled)])
        strata, turns = strata_of(y), {block: turn for turn, block in enumerate(sampled)}
        own = [strata == stratum for stratum in range(strata.max() + 1)]
        blocks_of = [
            sorted((blocks[b] for b in np.unique(of_rows[rows])), key=turns.__getitem__)
            for rows in own
        ]
        edges = np.array([y[rows].max() for rows in own[:-1]])
        return Strata(edges, np.bincount(strata) / len(y), sampled, blocks_of)
