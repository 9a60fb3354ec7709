"""What each candidate has been given so far, and so what its next trial would be."""

import itertools
from collections.abc import Sequence

from .._engine.samples import Samples
from .._engine.trials import FINAL
from .blending import by_candidate
from .candidates import Candidates
from .families.base import Family
from .families.pacing import Allowance
from .sizing import fitting_share
from .trials import LATEST, BlendHistory, BlendTrial


class Ledger:
    """The finished and the running trials, at one moment of planning."""

    def __init__(
        self,
        candidates: Candidates,
        samples: Samples,
        test_sizes: Sequence[int],
        history: BlendHistory,
        running: Sequence[BlendTrial],
    ) -> None:
        self.candidates, self._samples, self._test_sizes = candidates, samples, test_sizes
        self.history, self.running = history, running
        self.n_rows, self.order = samples.n_rows, samples.splits.order
        self.train_sizes = samples.splits.train_sizes
        #: The training rows of the first split.
        self.side = self.train_sizes[self.order[0]]
        #: Each candidate's trials on the splits.
        self.trials_of: dict[int, list[BlendTrial]] = {}
        #: The candidates whose fit on all rows has been begun.
        self.refitted: set[int] = set()
        #: Each candidate's trial on the latest rows.
        self.on_latest_rows: dict[int, BlendTrial] = {}
        for begun in [*history, *history.on_latest_rows, *running]:
            if begun.split == FINAL:
                self.refitted.add(begun.candidate)
            elif begun.split == LATEST:
                self.on_latest_rows[begun.candidate] = begun
            else:
                self.trials_of.setdefault(begun.candidate, []).append(begun)

    def trial(self, candidate: int, split: int, allowance: Allowance, left: float) -> BlendTrial:
        """A trial has a limit, which stops a fit that overruns its allowance by far."""
        rows, share = self.n_rows, fitting_share(self.candidates.family_of(candidate), self.history)
        seconds = min(allowance.seconds, share * left)
        if split == LATEST:
            rows = allowance.rows
        elif split != FINAL:
            side = min(allowance.rows, self.train_sizes[split])
            rows = self._samples.whole_groups(split, side, True)
        n_test = 0 if split in (FINAL, LATEST) else self._test_sizes[split]
        limit = max(2.5 * allowance.seconds, 3 * allowance.cost) + 1
        params = self.candidates.space.params[candidate]
        return BlendTrial(candidate, params, split, rows, n_test, limit=limit, seconds=seconds)

    def new_candidate(self, family: Family, errors: dict[int, float]) -> int | None:
        return self.candidates.next_of(family, self.history, self.trials_of.keys(), errors)

    def missing_split(self, candidate: int, n_splits: int) -> int | None:
        """The first of so many splits that the candidate has not begun, unless it has failed."""
        own = self.trials_of[candidate]
        # A candidate that timed out in the opening may since have worked on fewer rows.
        since = [*itertools.dropwhile(lambda t: t.outcome.status == "timeout", own[:-1]), own[-1]]
        if any(trial.outcome.status in ("failed", "timeout") for trial in since):
            return None
        begun = {trial.split for trial in since}
        return next((split for split in self.order[:n_splits] if split not in begun), None)

    def as_before(self, candidate: int) -> Allowance:
        """The most rows that the candidate has been given, and what a split of so many has cost."""
        own = self.trials_of[candidate]
        done = [trial for trial in own if trial.outcome.status == "scored"]
        rows = max(trial.n_samples for trial in done or own)
        done = [trial for trial in done if trial.n_samples > 0.6 * rows]  # not an earlier sample
        warm = [trial for trial in done if not trial.outcome.warming] or done
        cost = sum(trial.cost for trial in warm) / len(warm) if warm else own[0].seconds / 2
        return Allowance(self.n_rows if rows >= self.side else rows, own[-1].seconds, cost)

    def refit_seconds(self, candidate: int) -> float:
        before = self.as_before(candidate)
        return 1.3 * before.cost * self.n_rows / min(before.rows, self.side) + 0.05

    def relative_errors(self, family: Family) -> dict[int, float]:
        """Its candidates' losses over the best on the same splits, so that any two compare."""
        scored = by_candidate(self.history)
        best = {
            split: min(-own[split].outcome.score for own in scored.values() if split in own)
            for split in {split for own in scored.values() for split in own}
        }
        return {
            c: -sum(t.outcome.score for t in own.values()) / (sum(best[s] for s in own) or 1)
            for c, own in scored.items()
            if self.candidates.family_of(c) is family
        }
