"""The fold models that a search holds on to."""

import math
from collections.abc import Collection
from statistics import fmean

from .._search.models import Held
from .._search.trials import FINAL, Trial
from .blending import Trials, by_candidate


class FoldModels:
    """One for each candidate and split, as pickled bytes."""

    def __init__(self) -> None:
        self.held: dict[tuple[int, int], Held] = {}

    def keep_from(self, trial: Trial) -> float:
        return -math.inf

    def ask_for(self, candidate: int) -> None:
        """Every model is kept until the planner drops it."""

    def add(self, model: Held) -> None:
        stored = model.read()  # at once, since each one that waits holds an open file
        self.held[model.trial.candidate, model.trial.split] = Held(model.trial, lambda: stored, 0.0)

    def trials(self) -> Trials:
        return by_candidate(model.trial for model in self.held.values())

    def keep_only(self, candidates: Collection[int]) -> None:
        self.held = {key: model for key, model in self.held.items() if key[0] in candidates}

    def of(self, candidate: int) -> list[Held]:
        """The models to predict with: the one refitted on all rows, or else those of the folds.

        Of splits that grow with time, the early ones have seen too little to take part.
        """
        if (candidate, FINAL) in self.held:
            return [self.held[candidate, FINAL]]
        own = [model for key, model in self.held.items() if key[0] == candidate]
        most = max(model.trial.n_samples for model in own)
        return [model for model in own if model.trial.n_samples >= 0.6 * most]

    def row_time(self, candidate: int) -> float:
        """What a row costs to predict, on average, with one of the candidate's models.

        Only one fold's model was timed. A booster's others differ from it by their rounds.
        """
        outcomes = [model.trial.outcome for key, model in self.held.items() if key[0] == candidate]
        timed = max(outcomes, key=lambda outcome: outcome.row_time)
        if not timed.n_rounds:
            return timed.row_time
        rounds = fmean(model.trial.outcome.n_rounds for model in self.of(candidate))
        return timed.row_time * rounds / timed.n_rounds
