"""The models that a blend holds on to."""

import math
from collections.abc import Callable, Collection
from statistics import fmean, median

from .._engine.models import Held
from .._engine.trials import FINAL
from .blending import Shares, Trials, by_candidate
from .trials import BlendTrial
from .trimming import affordable_members, model_counts, worthwhile_members

_MORE_ROUNDS = 1.1  # on all rows, than on a fold


class FoldModels:
    """One for each candidate and split, as pickled bytes.

    A model of all the rows is averaged with those of the folds. With `refits`, it replaces them.
    If it `is_thrifty`, it keeps no model that adds little for its time to predict.
    """

    def __init__(self, *, refits: bool, is_thrifty: bool = False) -> None:
        self.refits, self._is_thrifty = refits, is_thrifty
        self.held: dict[tuple[int, int], Held[BlendTrial]] = {}

    def add(self, model: Held[BlendTrial]) -> None:
        stored = model.read()  # at once, since a model that waits holds an open file
        self.held[model.trial.candidate, model.trial.split] = Held(model.trial, lambda: stored, 0.0)

    def trials(self) -> Trials:
        return by_candidate(model.trial for model in self.held.values())

    def keep_only(self, candidates: Collection[int]) -> None:
        self.held = {key: model for key, model in self.held.items() if key[0] in candidates}

    def _of_splits(self, candidate: int) -> list[Held[BlendTrial]]:
        return [m for (own, split), m in self.held.items() if own == candidate and split != FINAL]

    def of_folds(self, candidate: int) -> list[Held[BlendTrial]]:
        """Without the models of a sample or of an early split in time, which saw too little."""
        own = self._of_splits(candidate)
        most = max(model.trial.n_samples for model in own)
        return [model for model in own if model.trial.n_samples >= 0.6 * most]

    def usual_rounds(self, candidate: int) -> float:
        """Of the candidate's fold models, or 0 if its family has no rounds."""
        return median(model.trial.outcome.equivalent_rounds for model in self.of_folds(candidate))

    def final_rounds(self, candidate: int) -> int:
        """For a fit on all rows."""
        return math.ceil(_MORE_ROUNDS * self.usual_rounds(candidate))

    def of(self, candidate: int) -> list[Held[BlendTrial]]:
        """The models to predict with, in the order in which they are worth keeping.

        No score vouches for the model of all the rows. So if time cut it short, it is used only if
        it has as many rounds as the folds' models.
        """
        final = self.held.get((candidate, FINAL))
        if final is None:
            return self.of_folds(candidate)
        if self.refits:
            return [final]
        outcome = final.trial.outcome
        is_sound = (
            not outcome.was_hurried or 0 < self.usual_rounds(candidate) <= outcome.equivalent_rounds
        )
        return [final] * is_sound + self.of_folds(candidate)

    def kept(
        self, shares: Shares, limit: float, error: Callable[[Shares], float]
    ) -> tuple[Shares, dict[int, list[Held[BlendTrial]]]]:
        """The weights and the models of a blend that predicts a row within `limit` seconds."""
        costs = {member: self.row_time(member) for member in shares}
        if self._is_thrifty:
            shares = worthwhile_members(shares, costs, error)
        shares = affordable_members(shares, costs, limit, error)
        held = {member: self.of(member) for member in shares}
        counts = model_counts(
            shares, costs, {c: len(held[c]) for c in held}, limit, is_thrifty=self._is_thrifty
        )
        return shares, {member: held[member][: counts[member]] for member in shares}

    def row_time(self, candidate: int) -> float:
        """What a row costs to predict, on average, with one of the candidate's models.

        Only one fold's model has its time, and the model of all the rows if there is one. The time
        of a booster's other models is in proportion to their rounds.
        """
        outcomes = [model.trial.outcome for model in self._of_splits(candidate)]
        timed = max(outcomes, key=lambda outcome: outcome.row_time)
        used = [model.trial for model in self.of(candidate)]
        growth = (
            fmean(t.outcome.equivalent_rounds for t in used) / timed.equivalent_rounds
            if timed.equivalent_rounds
            else 1
        )
        # The model of all the rows may be the only one to be kept.
        least = used[0].outcome.row_time if used[0].split == FINAL else 0.0
        return max(timed.row_time * growth, least)
