"""The search's trials, their outcomes, and a history that can blame a split for failures."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from .._engine.trials import History, Outcome, Trial

WITNESSES = 3  # a split is given up when so many candidates have failed on it and none has scored


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchOutcome(Outcome):
    """`score` is that of the metric that steers the search."""

    train_score: float = math.nan  # the same on its own rows, with no penalty
    test_scores: dict[str, float] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    baseline: float = math.nan  # the score of a constant prediction
    predictions: np.ndarray | None = field(default=None, compare=False)  # for the validation rows
    # Seconds. `fit_time` and `score_time` are those of a plain fit, and so include what was saved.
    saved: float = 0.0  # by work that an earlier fit had done
    prefix_time: float = 0.0  # that a fit with the same leading steps can save
    family_time: float = 0.0  # that a fit can also save if only its rounds or its penalty differ
    # Of an ensemble that was grown round by round.
    n_rounds: int = 0  # that its model has, if it stopped short of the candidate's own
    was_hurried: bool = False  # whether it was time that stopped it
    forgone: float = 0.0  # if it was given up, the score that more rounds were likely to add
    surplus: float = 0.0  # seconds by which it outlasted a plain fit; negative if it stopped short
    growing: float = 0.0  # the share of `fit_time` that the ensemble itself took

    @property
    def stopped_short(self) -> bool:
        return bool(self.n_rounds)

    def at_declared_cost(self, cost: float) -> Self:
        untimed = replace(self, score_time=0.0, saved=0.0, prefix_time=0.0, family_time=0.0)
        return replace(untimed, fit_time=cost)


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchTrial(Trial):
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
    may_abandon: bool = False  # whether it ends with no model once its pace proves too slow
    slowed: bool = False  # whether it is the favourite again, with a lower learning rate
    outcome: SearchOutcome = field(default=SearchOutcome("planned"), compare=False)

    @property
    def is_last(self) -> bool:
        return self.keep and not self.reserve


class SearchHistory(History[SearchTrial]):
    """A split on which every candidate fails is put last in `splits`, and then dropped."""

    def __init__(self, train_sizes: Sequence[int], splits: Iterable[int], n_listed: int) -> None:
        super().__init__(train_sizes, splits)
        self._n_listed = n_listed
        self.dropped: dict[int, SearchTrial] = {}  # a failure on each split that fails for everyone
        self._failures: dict[int, set[int]] = defaultdict(set)
        self._proven: set[int] = set()  # splits that have given a score

    def subset(self, trials: Iterable[SearchTrial]) -> "SearchHistory":
        return SearchHistory(self._train_sizes, self.splits, self._n_listed).__iadd__(trials)

    def mean_scores(self) -> dict[int, float]:
        """Of each candidate that has a score on the most rows that it was given."""
        scores = ((candidate, summary.scores) for candidate, summary in self.summaries.items())
        return {candidate: math.fsum(own.values()) / len(own) for candidate, own in scores if own}

    def splits_due(self, candidate: int) -> list[int]:
        """The splits of which the candidate has yet to run the whole."""
        past = self[candidate]
        return [split for split in self.splits if not (past.whole and split in past.top)]

    def is_complete(self, candidate: int) -> bool:
        return not self.splits_due(candidate)

    def has_scored(self, split: int) -> bool:
        return split in self._proven

    def accused(self) -> list[int]:
        """The candidates that have failed only on a postponed split, now that another works."""
        first, failed = self.splits[0], self._failures.get(self.splits[-1], ())
        if len(failed) < WITNESSES or first not in self._proven:
            return []
        out = (c for c in sorted(failed) if self[c].whole and not self[c].lost)
        return [candidate for candidate in out if first not in self[candidate].top]

    def _compare(self, trial: SearchTrial) -> None:
        if trial.split in self.dropped:
            return
        super()._compare(trial)
        if trial.outcome.status == "scored":
            self._proven.add(trial.split)
            self._failures.pop(trial.split, None)
        elif trial.split not in self._proven and self._n_listed > WITNESSES:
            self._failures[trial.split].add(trial.candidate)
            if self.is_whole(trial) and len(self._failures[trial.split]) >= WITNESSES:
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
