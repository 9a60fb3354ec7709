"""When a growing ensemble stops, and how many of its rounds it keeps."""

import bisect
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .pace import Pace

GROWING = 0.9  # of a fit's time limit. The rest is for scoring the model and sending it back
SERIALISATIONS = 5  # a booster is written out and read in by its library, and again to be sent
STEP = 1.2  # between the numbers of rounds at which a booster is scored


@dataclass(frozen=True)
class Growth:
    """What a fit of an ensemble may do other than grow the rounds that its parameters say."""

    seconds: float = math.inf  # when these are over, it keeps the rounds that it has
    rival: float | None = None  # if given, it is scored as it grows, and stops if it cannot win
    tolerance: float = 0.0  # or cannot gain more than this
    stops: Sequence[int] = ()  # rising numbers of rounds, of which it may keep the best
    may_abandon: bool = False  # whether it raises `TooSlowError` if most rounds will not fit


class Curve:
    """The scores of one fit as it grows. `rate` is its learning rate, and `began` when it began.

    `score` takes predictions for the validation rows. Without it, only time ends the fit early.
    """

    def __init__(
        self,
        growth: Growth,
        own_rounds: int,
        rate: float,
        began: float,
        score: Callable[[np.ndarray], float] | None,
    ) -> None:
        self._own, self._rate, self._score = own_rounds, rate, score
        self._rival = -math.inf if growth.rival is None else growth.rival
        self._ends = began + GROWING * growth.seconds
        self._began = time.perf_counter()
        self._stops = growth.stops if score and len(growth.stops) else (own_rounds,)
        self._marks, self._scores = self._choose_marks(), dict[int, float]()
        self._tolerance, self.grown = growth.tolerance, 0
        self._is_late = self._is_hopeless = False
        self._pace = Pace() if growth.may_abandon else None
        self._finishing = 0.0  # seconds for each round, after the last has grown
        self.forgone = 0.0  # the score that more rounds were likely to add, when it was given up

    @property
    def most(self) -> int:
        return int(self._stops[-1])

    @property
    def is_scored(self) -> bool:
        return self._score is not None

    @property
    def seconds_left(self) -> float:
        return self._ends - time.perf_counter() - self._finishing * self.grown

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    @property
    def was_hurried(self) -> bool:
        """Whether it stopped while more rounds would have raised its score."""
        if self.grown >= self.most or self._is_hopeless:
            return False
        return not self._scores or self.kept * STEP > self.grown

    @property
    def kept(self) -> int:
        """The best of the stops that were reached, or else all the rounds."""
        return max(self._reached(), key=self._scores.__getitem__, default=self.grown)

    def observe(self, rounds: int, predict: Callable[[], np.ndarray], last: bool = False) -> None:
        """Note another round. It is scored if it is a mark, or the `last` before a decision."""
        self.grown = rounds
        if self._score is None or not (last or rounds in self._marks):
            return
        try:
            score = self._score(predict())
        except Exception:  # if the fault is the scorer's, scoring the finished model will show it
            score = math.nan
        self._scores[rounds] = score
        if not math.isfinite(score):
            self._score, self._scores, self._stops = None, {}, (max(self._own, rounds),)

    def weigh(self, serialise: Callable[[], object]) -> None:
        """Time the model's serialisation, once. On few rows that takes longer than growing it."""
        if not self._finishing and 3 * self.seconds > self.seconds_left:
            began = time.perf_counter()
            serialise()
            self._finishing = SERIALISATIONS * (time.perf_counter() - began) / self.grown

    def goes_on(self) -> bool:
        if self._pace is not None:
            self._pace.review(self.grown, self.most, self.seconds_left)
        if self.grown >= self.most or self.seconds_left < 0:
            self._is_late = self.grown < self.most
            return False
        if self.grown in self._scores:
            own = (self._scores[rounds] + self._tolerance for rounds in self._reached())
            self._is_hopeless = (hope := self._hope()) <= max([self._rival, *own])
            if self._is_hopeless:
                self.forgone = max(hope - max(self._scores.values()), 0) / 2
        return not self._is_hopeless

    def end(self, predict: Callable[[], np.ndarray] | None = None) -> None:
        """The library has returned. A fit that stopped itself is a whole one of the next stop."""
        if self._is_late or self._is_hopeless or self.grown >= self.most:
            return
        self._stops = self._stops[: bisect.bisect_left(self._stops, self.grown) + 1]
        self.grown = self.most
        if predict is not None:
            self.observe(self.grown, predict, last=True)

    def _reached(self) -> list[int]:
        return [rounds for rounds in self._scores if self._stop_from(rounds) == rounds]

    def _stop_from(self, rounds: int) -> int:
        return int(self._stops[min(bisect.bisect_left(self._stops, rounds), len(self._stops) - 1)])

    def _choose_marks(self) -> set[int]:
        first = max(min(0.5 / self._rate, self.most / 32), 1)
        ladder = np.ceil(first * STEP ** np.arange(math.log(self.most / first, STEP))).astype(int)
        return {*ladder.tolist(), *map(self._stop_from, ladder.tolist()), self.most}

    def _hope(self) -> float:
        """The most that the score is likely to reach, from its gains over two doublings."""
        rounds, scores = np.array(list(self._scores.items())).T
        if rounds[-1] < 4 * rounds[0]:
            return math.inf
        earlier, last = np.diff(np.interp(rounds[-1] / [4, 2, 1], rounds, scores))
        if last <= 0:  # a score such as accuracy may not move until the predictions have gone far
            has_moved = np.ptp(scores) > 0 and rounds[-1] * self._rate >= 2
            return scores[-1] if has_moved else math.inf
        in_time = self.grown * (1 + self.seconds_left / self.seconds)
        doublings = math.log2(min(self.most, in_time) / self.grown)
        # Gains that have begun to shrink are taken to shrink more slowly from here on.
        ratio = max(math.sqrt(last / earlier), 0.85) if earlier > last else 2.0
        return scores[-2:].max() + last * ratio * (1 - ratio**doublings) / (1 - ratio)
