"""The fitted models that a search holds on to, so that it always has one to return."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .ledger import FINAL, Fit, Record

BEST_HELD = 2
MOST_ASKED = 64  # each holds an open file


@dataclass(frozen=True)
class Held:
    record: Record
    load: Callable[[], Any]
    load_time: float


class Models:
    """At most one model for a candidate: the best few by score, and the latest asked for."""

    def __init__(self, complexity: np.ndarray) -> None:
        self._complexity = complexity
        self.held: dict[int, Held] = {}
        self._asked: list[int] = []

    def rows(self, candidate: int) -> int:
        return self.held[candidate].record.fit.n_samples if candidate in self.held else 0

    def keep_from(self, fit: Fit) -> float:
        """The least score for which this fit's model is wanted."""
        if fit.candidate in self.held and fit.split != FINAL:
            # Another fold adds nothing, though its size may differ by a row.
            return -math.inf if fit.n_samples > self.rows(fit.candidate) + 1 else math.inf
        best = self._best()
        if fit.keep or len(best) < BEST_HELD:
            return -math.inf
        return self.held[best[-1]].record.outcome.score

    def add(self, model: Held) -> None:
        fit = model.record.fit
        self.held[fit.candidate] = model
        if fit.keep:
            self._asked = [fit.candidate, *(c for c in self._asked if c != fit.candidate)][
                :MOST_ASKED
            ]
        self.held = {candidate: self.held[candidate] for candidate in self._best() + self._asked}

    def _best(self) -> list[int]:
        ranked = sorted(
            (-record.outcome.score, -record.fit.n_samples, self._complexity[candidate], candidate)
            for candidate, model in self.held.items()
            if (record := model.record).fit.split != FINAL
        )
        return [candidate for *_, candidate in ranked[:BEST_HELD]]
