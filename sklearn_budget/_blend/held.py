"""The models that a search holds on to."""

import math
from collections.abc import Collection
from statistics import fmean

from .._search.models import Held
from .._search.trials import FINAL, Trial
from .blending import Trials, by_candidate
from .trimming import trimmed


class FoldModels:
    """One for each candidate and split, as pickled bytes.

    A model of all the rows is averaged with those of the folds. With `refits`, it replaces them.
    """

    def __init__(self, *, refits: bool) -> None:
        self.refits = refits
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
        """The models to predict with, in the order in which they are worth keeping.

        Of splits that grow with time, the early ones have seen too little to take part.
        """
        final = self.held.get((candidate, FINAL))
        if final is not None and self.refits:
            return [final]
        folds = [m for key, m in self.held.items() if key[0] == candidate and m is not final]
        most = max(model.trial.n_samples for model in folds)
        folds = [model for model in folds if model.trial.n_samples >= 0.6 * most]
        if final is None:
            return folds
        return [*folds, final] if final.trial.outcome.was_hurried else [final, *folds]

    def kept(
        self, shares: dict[int, float], limit: float
    ) -> tuple[dict[int, float], dict[int, list[Held]]]:
        """The weights and the models of a blend that predicts a row within `limit` seconds."""
        held = {member: self.of(member) for member in shares}
        costs = {member: self.row_time(member) for member in shares}
        shares, counts = trimmed(shares, costs, {c: len(held[c]) for c in held}, limit)
        return shares, {member: held[member][: counts[member]] for member in shares}

    def row_time(self, candidate: int) -> float:
        """What a row costs to predict, on average, with one of the candidate's models.

        Only one fold's model was timed, and any of all the rows. A booster's others differ from
        them by their rounds.
        """
        trials = [model.trial for key, model in self.held.items() if key[0] == candidate]
        timed = max((trial.outcome for trial in trials), key=lambda outcome: outcome.row_time)
        if not timed.n_rounds:
            return timed.row_time
        rounds = [model.trial.outcome.n_rounds for model in self.of(candidate)]
        # That of all the rows may be the only one to be kept.
        least = max((t.outcome.row_time for t in trials if t.split == FINAL), default=0.0)
        return max(timed.row_time * fmean(rounds) / timed.n_rounds, least)
