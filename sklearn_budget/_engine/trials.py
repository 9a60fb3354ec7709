"""Trials, and the list of finished ones from which every decision and result derives."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Generic, Literal, Self, TypeVar

FINAL = -1  # the split of a fit that draws on all rows and is not scored


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of a fit. A client's subclass adds whatever else its job reports."""

    status: Literal["planned", "scored", "fitted", "failed", "timeout", "abandoned"]
    score: float = math.nan  # on the held-out rows; higher is better
    fit_time: float = 0.0
    score_time: float = 0.0
    error: str = ""
    raised: bool = False  # or crashed, as opposed to giving a score that is not finite
    crashed: bool = False  # it took its process with it
    warming: bool = False  # it imported code, so its time says little about the next fit
    handling_time: float = 0.0  # that the caller is likely to need for the model, if it came back

    @classmethod
    def of(cls, outcome: "Outcome") -> Self:
        """The outcome as this class. An executor reports a timeout or a crash as the base class."""
        return cls(**{item.name: getattr(outcome, item.name) for item in fields(outcome)})

    @property
    def stopped_short(self) -> bool:
        """Whether the fit did less than its candidate's parameters ask for."""
        return False

    def at_declared_cost(self, cost: float) -> Self:
        """The outcome with no measured time in it."""
        return replace(self, fit_time=cost, score_time=0.0)


@dataclass(frozen=True, slots=True)
class Trial:
    """One fit. Two trials are equal if they ask for the same work.

    A client's subclass adds what else it asks of a fit, and declares its own class of `outcome`.
    """

    candidate: int
    params: dict[str, Any] = field(compare=False)
    split: int
    n_samples: int
    n_test_samples: int = 0
    limit: float = math.inf  # it is cut off after this long
    reserve: float = 0.0  # or when only this much of the budget is left
    # The runner fills in the rest. `parent` is the place in the history of the trial that this
    # one continues with more rows or another split. `start` and `cost` are in the budget's units.
    parent: int | None = field(default=None, compare=False)
    start: float = field(default=0.0, compare=False)
    cost: float = field(default=0.0, compare=False)
    outcome: Outcome = field(default=Outcome("planned"), compare=False)

    @property
    def is_last(self) -> bool:
        """Whether its model is the one to return, so that it may run a little past the budget."""
        return False

    @property
    def is_lost(self) -> bool:
        return self.outcome.status == "timeout" or self.outcome.crashed


TrialT = TypeVar("TrialT", bound=Trial)


@dataclass
class Summary(Generic[TrialT]):
    """One candidate's trials, in brief."""

    # Its scored and failed trials on the most rows, by split. Whole sides count as equally large.
    top: dict[int, TrialT] = field(default_factory=dict)
    whole: bool = False
    scored_rows: int = 0  # the most rows on which it was scored
    final_rows: int = 0  # the most rows on which a final fit of it finished
    spent: float = 0.0
    lost: TrialT | None = None  # its smallest trial that timed out or crashed
    n_lost: int = 0
    latest: int | None = None  # the place in the history of its last trial that gave a model

    @property
    def n_samples(self) -> int:
        return max((trial.n_samples for trial in self.top.values()), default=0)

    @property
    def fitted_rows(self) -> int:
        return max(self.scored_rows, self.final_rows)

    @property
    def scores(self) -> dict[int, float]:
        """Its scores on the most rows, by split."""
        return {s: t.outcome.score for s, t in self.top.items() if t.outcome.status == "scored"}

    @property
    def is_out(self) -> bool:
        """Whether it failed where more rows cannot help, or was lost before it had a score."""
        if self.status == "failed" and self.top:
            return self.whole or self.scored_rows > 0 or self.lost is not None
        return self.lost is not None and not self.scored_rows

    @property
    def status(self) -> str:
        if self.top:
            return "scored" if len(self.scores) == len(self.top) else "failed"
        if self.lost:
            return self.lost.outcome.status
        return "timeout" if self.n_lost else "skipped"  # a forgiven timeout still happened


class History(Generic[TrialT]):
    """Trials in the order in which they finished, and a summary of each tried candidate."""

    def __init__(self, train_sizes: Sequence[int], splits: Iterable[int]) -> None:
        self._train_sizes = train_sizes
        self.trials: list[TrialT] = []
        self.summaries: dict[int, Summary[TrialT]] = {}
        self.splits = list(splits)  # in order of use
        self.n_scored = self.n_lost = self.most_rows = self.final_rows = 0
        self.slowest_restart = 0.0  # the longest wait between a lost trial and the next one

    def __iter__(self) -> Iterator[TrialT]:
        return iter(self.trials)

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, candidate: int) -> Summary[TrialT]:
        return self.summaries.get(candidate) or Summary()

    def __iadd__(self, trials: Iterable[TrialT]) -> Self:
        for trial in trials:
            self._add(trial)
        return self

    def comparable(self) -> list[TrialT]:
        """The first split's scores on its largest validation sample. A scorer may be a sum."""
        trials = [t for t in self if t.split == self.splits[0] and t.outcome.status == "scored"]
        most = max((trial.n_test_samples for trial in trials), default=0)
        return [trial for trial in trials if trial.n_test_samples == most]

    def is_whole(self, trial: TrialT) -> bool:
        """Whether the trial used all of its split's training side, and did not stop short."""
        is_scored = trial.split >= 0 and not trial.outcome.stopped_short
        return is_scored and trial.n_samples >= self._train_sizes[trial.split]

    def forgive_timeouts(self) -> None:
        """With a new budget, a candidate that ran out of time may have another go."""
        for summary in self.summaries.values():
            if summary.lost is not None and not summary.lost.outcome.crashed:
                summary.lost = None
        self.n_lost = 0

    def _add(self, trial: TrialT) -> None:
        summary = self.summaries.setdefault(trial.candidate, Summary())
        status = trial.outcome.status
        summary.spent += trial.cost
        if status in ("scored", "fitted"):
            summary.latest, self.most_rows = len(self), max(self.most_rows, trial.n_samples)
            if summary.lost is not None and summary.lost.cost <= trial.cost:
                summary.lost = None  # it was only slow
        if self.trials and (last := self.trials[-1]).is_lost:
            self.slowest_restart = max(self.slowest_restart, trial.start - last.start - last.cost)
        self.trials.append(trial)
        if trial.is_lost:
            self.n_lost += 1
            summary.n_lost += 1
            if summary.lost is None or trial.n_samples <= summary.lost.n_samples:
                summary.lost = trial
        if status == "fitted":
            summary.final_rows = max(summary.final_rows, trial.n_samples)
            self.final_rows = max(self.final_rows, trial.n_samples)
        if status != "timeout" and trial.split != FINAL:
            self._compare(trial)

    def _compare(self, trial: TrialT) -> None:
        """Count a trial that was scored on a split, or failed on it."""
        summary, whole = self[trial.candidate], self.is_whole(trial)
        is_larger = whole or trial.n_samples > summary.n_samples or not summary.scored_rows
        if is_larger and not summary.whole:
            summary.top, summary.whole = {trial.split: trial}, whole
        elif whole or (not summary.whole and trial.n_samples == summary.n_samples):
            summary.top[trial.split] = trial
        if trial.outcome.status == "scored":
            summary.scored_rows = max(summary.scored_rows, trial.n_samples)
            self.n_scored += 1
