"""The fitted models that a search holds on to, so that it always has one to return."""

import math

from .._engine.models import Held
from .._engine.space import Space
from .._engine.trials import FINAL
from .trials import SearchTrial

BEST_HELD = 2
MOST_ASKED = 64  # each holds an open file


class Models:
    """At most one model for a candidate: the best few by score, and the latest asked for."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.held: dict[int, Held[SearchTrial]] = {}
        self._asked: list[int] = []

    def rows(self, candidate: int) -> int:
        return self.held[candidate].trial.n_samples if candidate in self.held else 0

    def keep_from(self, trial: SearchTrial) -> float:
        """The least score for which this trial's model is wanted."""
        if trial.candidate in self.held and trial.split != FINAL:
            if (earlier := self.held[trial.candidate].trial).outcome.was_hurried:
                return earlier.outcome.score  # more rows may bring it fewer rounds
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

    def add(self, model: Held[SearchTrial]) -> None:
        # A fit that chose its own rounds may end as a candidate that has a larger model already.
        if (trial := model.trial).rounds == "free" and trial.n_samples < self.rows(trial.candidate):
            return
        self.held[model.trial.candidate] = model
        if model.trial.keep:
            self.ask_for(model.trial.candidate)
        self.held = {c: self.held[c] for c in self._best() + self._asked if c in self.held}

    def ask_for(self, candidate: int) -> None:
        """Hold on to the candidate's model whatever it scores."""
        self._asked = list(dict.fromkeys([candidate, *self._asked]))[:MOST_ASKED]

    def _best(self) -> list[int]:
        ranked = sorted(
            (-t.n_test_samples, -t.outcome.score, -t.n_samples, self._space.complexity[c], c)
            for c, model in self.held.items()
            if (t := model.trial).split != FINAL
        )
        return [candidate for *_, candidate in ranked[:BEST_HELD]]
