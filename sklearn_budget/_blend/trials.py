"""The blend's trials and their outcomes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .._design import Array
from .._engine.trials import History, Outcome, Trial

LATEST = -2  # the split of a fit that is judged on the rows with the latest dates


@dataclass(frozen=True, slots=True, kw_only=True)
class BlendOutcome(Outcome):
    """`score` is minus the objective's mean loss."""

    predictions: Array | None = field(default=None, compare=False)  # for the held-out rows
    row_time: float = 0.0  # seconds to predict one more row, if that was measured
    # As in `FitResult`.
    was_hurried: bool = False
    equivalent_rounds: int = 0
    n_seen: int = 0
    size: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class BlendTrial(Trial):
    seconds: float = math.inf  # that its family is asked to keep to
    is_required: bool = False  # a fit on all rows that is to replace the models of the folds
    streaming: float = 0.0  # the seconds for a pass over the rest of the source, before the fit
    ends_race: bool = False  # then far more rests on it than on any other fit
    outcome: BlendOutcome = field(default=BlendOutcome("planned"), compare=False)

    @property
    def family(self) -> str:
        return self.params["family"]

    @property
    def n_seen(self) -> int:
        return self.outcome.n_seen or self.n_samples

    @property
    def is_last(self) -> bool:
        return self.is_required or self.ends_race


class BlendHistory(History[BlendTrial]):
    """The trials on the latest rows are kept apart, since they say nothing of the folds."""

    def __init__(self, train_sizes: Sequence[int], splits: Iterable[int]) -> None:
        super().__init__(train_sizes, splits)
        self.on_latest_rows: list[BlendTrial] = []

    @property
    def every_trial(self) -> list[BlendTrial]:
        return sorted([*self, *self.on_latest_rows], key=lambda trial: trial.start + trial.cost)

    def _add(self, trial: BlendTrial) -> None:
        if trial.split == LATEST:
            self.on_latest_rows.append(trial)
        else:
            super()._add(trial)
