"""Trials, and the list of finished ones from which every decision and result derives."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

FINAL = -1  # the split of a fit that draws on all rows and is not scored
WITNESSES = 3  # a split is given up when so many candidates have failed on it and none has scored


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of a fit."""

    status: Literal["planned", "scored", "fitted", "failed", "timeout"]
    score: float = math.nan  # of the metric that steers the search
    train_score: float = math.nan  # the same on its own rows, with no penalty
    test_scores: dict[str, float] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    fit_time: float = 0.0
    score_time: float = 0.0
    error: str = ""
    raised: bool = False  # or crashed, as opposed to giving a score that is not finite
    crashed: bool = False  # it took its process with it
    warming: bool = False  # it imported code, so its time says little about the next fit
    baseline: float = math.nan  # the score of a constant prediction
    predictions: np.ndarray | None = field(default=None, compare=False)  # for the validation rows
    row_time: float = 0.0  # to predict one more row, if that was measured
    handling_time: float = 0.0  # that the caller is likely to need for the model, if it came back
    # Seconds. `fit_time` and `score_time` are those of a plain fit, and so include what was saved.
    saved: float = 0.0  # by work that an earlier fit had done
    prefix_time: float = 0.0  # that a fit with the same leading steps can save
    family_time: float = 0.0  # and one that differs only in its rounds or its penalty, on top
    # Of an ensemble that was grown round by round.
    n_rounds: int = 0  # that its model has, if it stopped short of the candidate's own
    was_hurried: bool = False  # whether it was time that stopped it
    forgone: float = 0.0  # if it was given up, the score that more rounds were likely to add
    surplus: float = 0.0  # seconds by which it outlasted a plain fit; negative if it stopped short
    growing: float = 0.0  # the share of `fit_time` that the ensemble itself took


@dataclass(frozen=True, slots=True)
class Trial:
    """One fit. Two trials are equal if they ask for the same work."""

    candidate: int
    params: dict[str, Any] = field(compare=False)
    split: int
    n_samples: int
    n_test_samples: int = 0
    limit: float = math.inf  # it is cut off after this long
    reserve: float = 0.0  # or when only this much of the budget is left
    keep: bool = False  # hold on to the model whatever it scores
    train_score: bool = False  # score it on its own rows too
    baseline: bool = False  # score a constant prediction too
    predict: str | None = None  # the method whose held-out predictions are wanted
    # An ensemble may stop short of its "own" rounds, or be "free" to keep whichever are best. It
    # then ends as the candidate that has those. With neither, its fit is a plain one.
    rounds: Literal["own", "free"] | None = None
    patience: float = math.inf  # it keeps the rounds that it has after this long
    rival: float | None = None  # or once it has no hope of this score
    tolerance: float = 0.0  # or of gaining more than this
    slowed: bool = False  # whether it is the favourite again, with a lower learning rate
    # The runner fills in the rest. `parent` is the place in the history of the trial that this
    # one continues with more rows or another split. `start` and `cost` are in the budget's units.
    parent: int | None = field(default=None, compare=False)
    start: float = field(default=0.0, compare=False)
    cost: float = field(default=0.0, compare=False)
    outcome: Outcome = field(default=Outcome("planned"), compare=False)

    @property
    def is_last(self) -> bool:
        return self.keep and not self.reserve

    @property
    def is_lost(self) -> bool:
        return self.outcome.status == "timeout" or self.outcome.crashed


@dataclass
class Summary:
    """One candidate's trials, in brief."""

    # Its scored and failed trials on the most rows, by split. Whole sides count as equally large.
    top: dict[int, Trial] = field(default_factory=dict)
    whole: bool = False
    scored_rows: int = 0  # the most rows on which it was scored
    final_rows: int = 0  # the most rows on which a final fit of it finished
    spent: float = 0.0
    lost: Trial | None = None  # its smallest trial that timed out or crashed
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
        return "timeout" if self.n_lost else "skipped"  # one that was forgiven still happened


class History:
    """Trials in the order in which they finished, and a summary of each tried candidate."""

    def __init__(self, train_sizes: Sequence[int], splits: Iterable[int], n_listed: int) -> None:
        self._train_sizes, self._n_listed = train_sizes, n_listed
        self.trials: list[Trial] = []
        self.summaries: dict[int, Summary] = {}
        self.splits = list(splits)  # in order of use, without those that were dropped
        self.dropped: dict[int, Trial] = {}  # a failure on each split that fails for everyone
        self.n_scored = self.n_lost = self.most_rows = self.final_rows = 0
        self._failures: dict[int, set[int]] = defaultdict(set)
        self._proven: set[int] = set()  # splits that have given a score

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.trials)

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, candidate: int) -> Summary:
        return self.summaries.get(candidate) or Summary()

    def __iadd__(self, trials: Iterable[Trial]) -> Self:
        for trial in trials:
            self._add(trial)
        return self

    def subset(self, trials: Iterable[Trial]) -> "History":
        return History(self._train_sizes, self.splits, self._n_listed).__iadd__(trials)

    def mean_scores(self) -> dict[int, float]:
        """Of each candidate that has a score on the most rows that it was given."""
        scores = ((candidate, summary.scores) for candidate, summary in self.summaries.items())
        return {candidate: math.fsum(own.values()) / len(own) for candidate, own in scores if own}

    def comparable(self) -> list[Trial]:
        """The first split's scores on its largest validation sample. A scorer may be a sum."""
        trials = [t for t in self if t.split == self.splits[0] and t.outcome.status == "scored"]
        most = max((trial.n_test_samples for trial in trials), default=0)
        return [trial for trial in trials if trial.n_test_samples == most]

    def splits_due(self, candidate: int) -> list[int]:
        """The splits of which the candidate has yet to run the whole."""
        past = self[candidate]
        return [split for split in self.splits if not (past.whole and split in past.top)]

    def is_complete(self, candidate: int) -> bool:
        return not self.splits_due(candidate)

    def is_whole(self, trial: Trial) -> bool:
        """Whether the trial used all of its split's training side, and grew all its rounds."""
        is_scored = trial.split != FINAL and not trial.outcome.n_rounds
        return is_scored and trial.n_samples >= self._train_sizes[trial.split]

    def has_scored(self, split: int) -> bool:
        return split in self._proven

    def accused(self) -> list[int]:
        """Those that have failed only on a split that was put off, now that another one works."""
        first, failed = self.splits[0], self._failures.get(self.splits[-1], ())
        if len(failed) < WITNESSES or first not in self._proven:
            return []
        out = (c for c in sorted(failed) if self[c].whole and not self[c].lost)
        return [candidate for candidate in out if first not in self[candidate].top]

    def forgive_timeouts(self) -> None:
        """With a new budget, a candidate that ran out of time may have another go."""
        for summary in self.summaries.values():
            if summary.lost is not None and not summary.lost.outcome.crashed:
                summary.lost = None
        self.n_lost = 0

    def _add(self, trial: Trial) -> None:
        summary = self.summaries.setdefault(trial.candidate, Summary())
        status = trial.outcome.status
        summary.spent += trial.cost
        if status in ("scored", "fitted"):
            summary.latest, self.most_rows = len(self), max(self.most_rows, trial.n_samples)
            if summary.lost is not None and summary.lost.cost <= trial.cost:
                summary.lost = None  # it was only slow
        self.trials.append(trial)
        if trial.is_lost:
            self.n_lost += 1
            summary.n_lost += 1
            if summary.lost is None or trial.n_samples <= summary.lost.n_samples:
                summary.lost = trial
        if status == "fitted":
            summary.final_rows = max(summary.final_rows, trial.n_samples)
            self.final_rows = max(self.final_rows, trial.n_samples)
        if status == "timeout" or trial.split == FINAL or trial.split in self.dropped:
            return
        whole = self.is_whole(trial)
        is_larger = whole or trial.n_samples > summary.n_samples or not summary.scored_rows
        if is_larger and not summary.whole:
            summary.top, summary.whole = {trial.split: trial}, whole
        elif whole or (not summary.whole and trial.n_samples == summary.n_samples):
            summary.top[trial.split] = trial
        if status == "scored":
            summary.scored_rows = max(summary.scored_rows, trial.n_samples)
            self.n_scored += 1
            self._proven.add(trial.split)
            self._failures.pop(trial.split, None)
        elif trial.split not in self._proven and self._n_listed > WITNESSES:
            self._failures[trial.split].add(trial.candidate)
            if whole and len(self._failures[trial.split]) >= WITNESSES:
                self.splits.sort(key=lambda split: split == trial.split)  # try the others first
        self._drop_failing_splits()

    def _drop_failing_splits(self) -> None:
        """Blame a split, and not the candidates, when those that fail on it score on another."""
        for split, failed in list(self._failures.items()):
            blameless = [c for c in failed if self[c].scored_rows and split in self[c].top]
            if len(blameless) >= WITNESSES:
                self.dropped[split] = self[blameless[0]].top[split]
                self.splits.remove(split)
                for candidate in self._failures.pop(split):
                    self[candidate].top.pop(split, None)
