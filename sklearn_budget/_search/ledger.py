"""The list of finished fits, from which every decision and result derives."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

FINAL = -1  # the split of a fit that draws on all rows and is not scored

Status = Literal["scored", "fitted", "failed", "timeout"]


@dataclass(frozen=True, slots=True)
class Fit:
    """A fit that a strategy asks for."""

    candidate: int
    split: int
    n_samples: int
    n_test_samples: int = 0
    limit: float = math.inf  # it is cut off after this long
    reserve: float = 0.0  # or when only this much of the budget is left
    keep: bool = False  # hold on to the model whatever it scores
    train_score: bool = False  # score it on its own rows too


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of a fit."""

    status: Status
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


@dataclass(frozen=True, slots=True)
class Record:
    """A finished fit: when it began and what it cost, in the budget's units."""

    fit: Fit
    outcome: Outcome
    start: float
    cost: float


@dataclass
class Standing:
    """Where one candidate stands."""

    # Its scored and failed fits on the most rows, by split. Whole sides count as equally large.
    top: dict[int, Record] = field(default_factory=dict)
    whole: bool = False
    scored_rows: int = 0  # the most rows on which it was scored
    timed_rows: int = 0  # the most rows on which a fit of it finished
    spent: float = 0.0
    lost: Record | None = None  # its smallest fit that timed out or crashed
    n_lost: int = 0

    @property
    def n_samples(self) -> int:
        return max((record.fit.n_samples for record in self.top.values()), default=0)

    @property
    def scores(self) -> dict[int, float]:
        """Its scores on the most rows, by split."""
        outcomes = ((split, record.outcome) for split, record in self.top.items())
        return {split: outcome.score for split, outcome in outcomes if outcome.status == "scored"}

    @property
    def mean_score(self) -> float:
        scores = self.scores
        return math.fsum(scores.values()) / len(scores) if scores else math.nan

    @property
    def is_out(self) -> bool:
        """Whether it failed where more rows cannot help, or was lost before it had a score."""
        failed = bool(self.top) and not self.scores and (self.whole or self.scored_rows > 0)
        return failed or (self.lost is not None and not self.scored_rows)

    @property
    def status(self) -> str:
        if self.top:
            return "scored" if len(self.scores) == len(self.top) else "failed"
        if self.lost:
            return self.lost.outcome.status
        return "timeout" if self.n_lost else "skipped"  # one that was forgiven still happened


class Ledger:
    """Records in the order in which they finished, and each tried candidate's standing."""

    def __init__(self, train_sizes: Sequence[int]) -> None:
        self._train_sizes = train_sizes
        self.records: list[Record] = []
        self.standings: dict[int, Standing] = {}
        self.n_scored = self.n_whole = self.n_lost = self.n_final = self.most_rows = 0
        self.scored_splits: set[int] = set()
        self.failed_splits: Counter[int] = Counter()  # failures on the whole of each

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def __len__(self) -> int:
        return len(self.records)

    def standing(self, candidate: int) -> Standing:
        return self.standings.get(candidate) or Standing()

    def mean_scores(self) -> dict[int, float]:
        """Of each candidate that has a score on the most rows that it was given."""
        return {c: standing.mean_score for c, standing in self.standings.items() if standing.scores}

    def fewest_useful_rows(self) -> int:
        """The fewest rows that have given a score, if fewer have only ever failed; else 0."""
        sizes = (r.fit.n_samples for r in self.records if r.outcome.status == "scored")
        least = min(sizes, default=0)
        failed = any(r.outcome.status == "failed" and r.fit.n_samples < least for r in self.records)
        return least if failed else 0

    def is_complete(self, candidate: int) -> bool:
        """Whether the candidate has run the whole of every split."""
        standing = self.standing(candidate)
        return standing.whole and len(standing.top) == len(self._train_sizes)

    def is_whole(self, fit: Fit) -> bool:
        """Whether the fit used all of its split's training side."""
        return fit.split != FINAL and fit.n_samples >= self._train_sizes[fit.split]

    def forgive_timeouts(self) -> None:
        """With a new budget, a candidate that ran out of time may have another go."""
        for standing in self.standings.values():
            if standing.lost is not None and not standing.lost.outcome.crashed:
                standing.lost = None
        self.n_lost = self.n_final = 0

    def add(self, record: Record) -> None:
        fit, outcome = record.fit, record.outcome
        self.records.append(record)
        standing = self.standings.setdefault(fit.candidate, Standing())
        standing.spent += record.cost
        self.n_final += outcome.status == "fitted"
        if outcome.status in ("scored", "fitted"):
            standing.timed_rows = max(standing.timed_rows, fit.n_samples)
            self.most_rows = max(self.most_rows, fit.n_samples)
            if standing.lost is not None and standing.lost.cost <= record.cost:
                standing.lost = None  # it was only slow
        if outcome.status == "timeout" or outcome.crashed:
            self.n_lost += 1
            standing.n_lost += 1
            if standing.lost is None or fit.n_samples <= standing.lost.fit.n_samples:
                standing.lost = record
        if outcome.status == "timeout" or fit.split == FINAL:
            return
        whole = self.is_whole(fit)
        self.n_whole += whole
        if outcome.status == "scored":
            standing.scored_rows = max(standing.scored_rows, fit.n_samples)
            self.n_scored += 1
            self.scored_splits.add(fit.split)
        else:
            self.failed_splits[fit.split] += whole
        if not standing.whole and (whole or fit.n_samples > standing.n_samples):
            standing.top, standing.whole = {fit.split: record}, whole
        elif whole or (not standing.whole and fit.n_samples == standing.n_samples):
            standing.top[fit.split] = record
