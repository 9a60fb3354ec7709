"""A search of a source, whose estimator is handed a sample of it as a frame."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._engine.budget import Budget, Clock
from .._engine.messages import Due
from .._sources.batches import column, for_estimators, rows_of, without
from .._sources.kinds import Source, with_roles
from .._sources.order import is_sorted
from .._sources.sampling import Sample, Scan, rule_for
from .._table.frames import is_frame
from ..exceptions import PartialRefitWarning

_SAMPLE_FACTOR = 3  # times a blend's sample, since the user's estimator may be quick
_SCORING_SECONDS = 3600


class SampledSource:
    """X, y and the `params` of `fit`, in which a column's name has become its values."""

    def __init__(
        self, search: Any, source: Source, y: Any, params: dict[str, Any], budget: Budget | None
    ) -> None:
        """With no `budget`, the rows are for `score`."""
        weighted = [name for name in params if name.endswith("sample_weight")]
        weights = params[weighted[0]] if weighted else None
        source, roles = with_roles(source, y=y, sample_weight=weights, groups=params.get("groups"))
        checkpoint, budget = budget and search.checkpoint, budget or Clock(_SCORING_SECONDS)
        rule = rule_for(search, roles, budget.seconds_left, factor=_SAMPLE_FACTOR)
        rule = replace(rule, takes_checksums=False)  # the sample is all that the search depends on
        self.sample: Sample = Scan(source, rule, budget, checkpoint).sample()
        #: The names of the source's columns that the estimator does not get.
        self.withheld = [name for name in vars(roles).values() if name is not None]
        frame = self.sample.frame
        # Unshuffled folds of rows that are sorted by y would each be tested on values never seen.
        if (
            y is not None
            and isinstance(search.cv, Integral | None)
            and is_sorted(column(frame, roles.y))
        ):
            frame = rows_of(frame, np.random.default_rng(rule.seed).permutation(len(frame)))
        self.X, self.y, weights, groups = roles.split(for_estimators(frame))
        given = dict.fromkeys(weighted, weights) | {"groups": groups}
        self.params = params | {name: np.asarray(v) for name, v in given.items() if v is not None}

    def warnings(self) -> list[Due]:
        sample = self.sample
        text = f"The search had a sample of {len(sample.frame):,} of X's {sample.n_scanned:,} rows."
        thinned: list[Due] = [(PartialRefitWarning, text)] if sample.is_thinned else []
        return [*filter(None, [sample.warning]), *thinned]

    def check_is_whole(self) -> None:
        if self.sample.is_thinned or not self.sample.has_ended:
            raise ValueError(
                f"refit_rows is 'all', but only {len(self.sample.frame):,} rows of X could be read "
                "and held. Use refit_rows='affordable', or load X into a frame."
            )


def as_in_fit(X: Any, withheld: Sequence[Any]) -> Any:
    """A frame without the columns that `fit` took from its source."""
    if not (withheld and is_frame(X)):
        return X
    return for_estimators(without(X, withheld))
