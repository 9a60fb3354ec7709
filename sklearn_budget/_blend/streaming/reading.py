"""From a source to the sample that the families are fitted on."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._engine.budget import Budget
from ..._sources.batches import Roles
from ..._sources.kinds import Source, as_source, frame_with_roles, with_roles
from ..._sources.sampling import Sample, Scan, rule_for
from ..._table.frames import is_frame
from ..._table.inference import Uses
from ..._table.schema import Schema
from ..data import Training, read_training
from ..families import Models
from .iterator import IteratorPass
from .rest import RepeatableRest, Rest

# A frame with more entries for each second of the budget would take much of it to convert.
_CONVERTED_ENTRIES_A_SECOND, _LEAST_ENTRIES = 3_000_000, 20_000_000


def source_of(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any, seconds: float
) -> tuple[Source, Roles] | None:
    """None if X is to be converted whole. A `cv` of the user's own may name any of its rows."""
    roles = {"y": y, "sample_weight": sample_weight, "groups": groups}
    if (source := as_source(X)) is not None:
        if y is None:
            raise ValueError("X is read in batches, so y must name one of its columns; got None.")
        refuse_offset(offset)
        return with_roles(source, **roles)
    if not is_frame(X) or estimator.cv is not None or y is None or offset is not None:
        return None
    is_large = np.prod(X.shape) > max(_CONVERTED_ENTRIES_A_SECOND * seconds, _LEAST_ENTRIES)
    if not (is_large and len(X) > X.shape[1] ** 2):
        return None
    is_plain = all(
        v is None or isinstance(v, str) or np.shape(v) == (len(X),) for v in roles.values()
    )
    return frame_with_roles(X, **roles) if is_plain else None


def refuse_offset(offset: Any) -> None:
    if offset is not None:
        raise ValueError(
            "X is read in batches, so it takes no offset. For counts, give the rate as y and the "
            "exposure as sample_weight, with loss='poisson': that is the same model."
        )


class SourceReading:
    """Making it scans the source."""

    def __init__(self, estimator: Any, source: Source, roles: Roles, budget: Budget) -> None:
        self._estimator, self._source, self._roles, self._budget = estimator, source, roles, budget
        rule = rule_for(estimator, roles, budget.total)
        # Other splits would hold out rows, or groups, whose like the pass has seen.
        self._may_pass = Models.of(estimator.models).streams and estimator.cv is None
        self._may_pass &= estimator.monotonic_cst is None
        self._iterator: IteratorPass | None = None
        self.sample: Sample
        scan = Scan(source, rule, budget, estimator.checkpoint, is_only=not source.is_repeatable)
        if source.is_repeatable:
            self.sample = scan.sample()
        else:
            learns = self._may_pass and roles.groups is None
            self._iterator = IteratorPass(scan, roles, self._read, learns=learns)
            self.sample, self._window = self._iterator.run()

    def training(self) -> tuple[Training, Rest | None]:
        sample, rest = self.sample, None
        if self._iterator is not None:
            data, rest = self._iterator.training(sample, self._window)
            self._iterator = self._window = None
        else:
            data = self._read(sample.frame, len(sample.frame) / sample.n_scanned, None)
            if sample.is_thinned:
                rest = RepeatableRest(self._source, self._roles, sample, may_pass=self._may_pass)
        return replace(data, unsampled=sample.checksum if rest else None), rest

    def _read(self, frame: Any, share: float, schema: Schema | None) -> Training:
        # A column that is constant at the start of a stream, such as its day, may vary later.
        keeps_constants = share < 1 and not self._source.is_repeatable
        uses = Uses(calendar=True, words=True, constants=keeps_constants, sampled_share=share)
        given = self._roles.split(frame)
        try:
            return read_training(self._estimator, *given, self._budget, uses, schema)
        except ValueError as error:
            if share < 1:
                error.add_note("Any rows named here are counted in a sample of X.")
            raise
