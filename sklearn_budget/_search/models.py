"""The fitted models that a search holds on to, so that it always has one to return."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .space import Space
from .trials import FINAL, Trial

BEST_HELD = 2
MOST_ASKED = 64  # each holds an open file


@dataclass(frozen=True)
class Held:
    trial: Trial
    load: Callable[[], Any]
    load_time: float


class Models:
    """At most one model for a candidate: the best few by score, and the latest asked for."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.held: dict[int, Held] = {}
        self._asked: list[int] = []

    def rows(self, candidate: int) -> int:
        return self.held[candidate].trial.n_samples if candidate in self.held else 0

    def keep_from(self, trial: Trial) -> float:
        """The least score for which this trial's model is wanted."""
        if trial.candidate in self.held and trial.split != FINAL:
            # Another fold adds nothing, though its size may differ by a row.
            return -math.inf if trial.n_samples > self.rows(trial.candidate) + 1 else math.inf
        best = self._best()
        if trial.keep or not best:
            return -math.inf
        rival = self.held[best[-1]].trial
        if trial.split != rival.split:
            return math.inf
        comparable = len(best) == BEST_HELD and trial.n_test_samples <= rival.n_test_samples
        return rival.outcome.score if comparable else -math.inf

    def add(self, model: Held) -> None:
        candidate = model.trial.candidate
        self.held[candidate] = model
        if model.trial.keep:
            self._asked = list(dict.fromkeys([candidate, *self._asked]))[:MOST_ASKED]
        self.held = {candidate: self.held[candidate] for candidate in self._best() + self._asked}

    def _best(self) -> list[int]:
        def key(candidate: int) -> tuple[float, ...]:
            trial = self.held[candidate].trial
            merit = -trial.n_test_samples, -trial.outcome.score, -trial.n_samples
            return *merit, self._space.complexity[candidate], candidate

        return sorted((c for c in self.held if self.held[c].trial.split != FINAL), key=key)[
            :BEST_HELD
        ]
