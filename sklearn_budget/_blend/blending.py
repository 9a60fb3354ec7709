"""Choosing a weighted mean of candidates on their held-out predictions, by greedy selection.

The method is Caruana, Niculescu-Mizil, Crew and Ksikes's: add whichever candidate helps most, with
replacement. The search is steered by the log loss or the squared error, which are quick to compute
and sensitive. The user's own scorer has the last word.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .._design import Array
from .._engine.trials import FINAL, Trial
from .calibration import LEAST_CHANCE, best_power, sharpened

#: For each candidate, its trial on each split.
Trials = dict[int, dict[int, Trial]]
#: For each member of a blend, its weight. They sum to 1.
Shares = dict[int, float]
#: Of predictions for some rows, given with their numbers. Higher is better.
Scorer = Callable[[Array, Array], float]

_STEPS, _FURTHER_STEPS = 24, 12


def row_terms(predicted: Array, y: Array) -> Array:
    """What the loss needs of each row: its residual, or the chance given to its true class."""
    return predicted - y if predicted.ndim == 1 else predicted[np.arange(len(y)), y]


def mean_loss(terms: Array, weights: Array | None, labelled: bool) -> Any:
    """The log loss or the squared error, along the last axis."""
    losses = -np.log(terms + LEAST_CHANCE) if labelled else np.square(terms)
    return losses.mean(axis=-1) if weights is None else losses @ weights / (weights.sum() or 1)


def by_candidate(trials: Iterable[Trial]) -> Trials:
    """The scored ones. A later trial replaces an earlier one on the same split."""
    found: Trials = defaultdict(dict)
    for trial in trials:
        if trial.outcome.status == "scored" and trial.split != FINAL:
            found[trial.candidate][trial.split] = trial
    return dict(found)


@dataclass(frozen=True)
class Blend:
    """`weights` were chosen on the first `depth` splits, where it has this `error`.

    An error is the log loss or the RMSE. `errors` has that of each candidate that was considered.
    """

    weights: Shares
    depth: int
    error: float
    errors: dict[int, float]


class Blender:
    """`test_rows` gives the rows that are predicted for a split, and `order` lists the splits.

    With `single`, a blend has one member: the best by `scorer`, if there is one. Given
    `class_shares`, each candidate's probabilities are sharpened about them before any other use.
    """

    def __init__(
        self,
        y: Array,
        weights: Array | None,
        test_rows: Callable[[int], Array],
        order: Sequence[int],
        scorer: Scorer | None,
        *,
        labelled: bool,
        single: bool,
        class_shares: Array | None,
    ) -> None:
        self._y, self._weights, self._test_rows, self.order = y, weights, test_rows, order
        self._scorer, self.labelled, self._single = scorer, labelled, single
        self.class_shares = class_shares
        self._powers: dict[Any, float] = {}
        self._errors: dict[Any, float] = {}
        self._blends: dict[Any, Blend] = {}
        self._scores: dict[Any, float] = {}
        #: What the latest call of the user's scorer took, or 0 before the first.
        self.scoring_seconds = 0.0

    def depth_of(self, splits: dict[int, Trial]) -> int:
        """How many of the first splits are all there."""
        return next(
            (k for k, split in enumerate(self.order) if split not in splits), len(self.order)
        )

    def n_rows(self, depth: int) -> int:
        return len(self._rows(depth))

    def _rows(self, depth: int) -> Array:
        return np.concatenate([self._test_rows(split) for split in self.order[:depth]])

    def _targets(self, depth: int) -> tuple[Array, Array | None]:
        rows = self._rows(depth)
        return self._y[rows], None if self._weights is None else self._weights[rows]

    def _key(self, splits: dict[int, Trial], depth: int) -> tuple[float, ...]:
        """What tells these trials from any others."""
        trials = [splits[split] for split in self.order[:depth]]
        return trials[0].candidate, *(trial.start for trial in trials)

    def _as_fitted(self, splits: dict[int, Trial], depth: int) -> Array:
        parts: list[Any] = [splits[split].outcome.predictions for split in self.order[:depth]]
        return np.concatenate(parts)

    def power(self, splits: dict[int, Trial], depth: int) -> float:
        """By which a candidate's probabilities are sharpened."""
        if self.class_shares is None:
            return 1.0
        if (key := self._key(splits, depth)) not in self._powers:
            given = self._as_fitted(splits, depth), *self._targets(depth), self.class_shares
            self._powers[key] = best_power(*given)
        return self._powers[key]

    def _predicted(self, splits: dict[int, Trial], depth: int) -> Array:
        predicted = self._as_fitted(splits, depth)
        if self.class_shares is None:
            return predicted
        return sharpened(predicted, self.power(splits, depth), self.class_shares)

    def _error_of(self, terms: Array, weights: Array | None) -> Array:
        losses = mean_loss(terms, weights, self.labelled)
        return np.maximum(losses, 0) if self.labelled else np.sqrt(losses)

    def error(self, splits: dict[int, Trial], depth: int) -> float:
        """One candidate's log loss or RMSE on its first splits."""
        if (key := self._key(splits, depth)) not in self._errors:
            y, weights = self._targets(depth)
            terms = row_terms(self._predicted(splits, depth), y)
            self._errors[key] = float(self._error_of(terms, weights))
        return self._errors[key]

    def error_by_shares(self, trials: Trials, depth: int) -> Callable[[Shares], float]:
        """The log loss or RMSE of a blend, as a function of its weights that is quick to repeat."""
        y, weights = self._targets(depth)

        @cache
        def terms(candidate: int) -> Array:
            return row_terms(self._predicted(trials[candidate], depth), y)

        def error(shares: Shares) -> float:
            blended: Any = sum(share * terms(candidate) for candidate, share in shares.items())
            return float(self._error_of(blended, weights))

        return error

    def blend(self, trials: Trials, depth: int) -> Blend | None:
        """Of the candidates that have `depth` splits, or as many as any has.

        If all the members have more splits, the choice is made again on those.
        """
        depths = {candidate: self.depth_of(splits) for candidate, splits in trials.items()}
        depth = min(depth, max(depths.values(), default=0))
        while depth:
            blend = self._select(
                {c: trials[c] for c in sorted(trials) if depths[c] >= depth}, depth
            )
            if depth == (depth := min(depths[member] for member in blend.weights)):
                return blend
        return None

    def _select(self, trials: Trials, depth: int) -> Blend:
        key = tuple(self._key(splits, depth) for splits in trials.values())
        if key in self._blends:
            return self._blends[key]
        (y, weights), candidates = self._targets(depth), list(trials)
        terms = np.array([row_terms(self._predicted(trials[c], depth), y) for c in trials])
        own = self._error_of(terms, weights)
        merits = -own
        if self._single and self._scorer is not None:
            merits = np.array([self.score(trials, {c: 1.0}, depth) for c in candidates])
        chosen = [int(np.lexsort((own, -np.nan_to_num(merits, nan=-np.inf)))[0])]
        total, path = terms[chosen[0]].copy(), [own[chosen[0]]]
        for count in range(2, 2 if self._single or len(own) == 1 else _STEPS + 1):
            tried = self._error_of((total + terms) / count, weights)
            chosen.append(int(tried.argmin()))
            total += terms[chosen[-1]]
            path.append(tried.min())
        counts = np.bincount(chosen[: int(np.argmin(path)) + 1], minlength=len(own))
        shares = {
            c: n / counts.sum() for c, n in zip(candidates, counts.tolist(), strict=True) if n
        }
        errors = dict(zip(candidates, own.tolist(), strict=True))
        self._blends[key] = Blend(shares, depth, float(min(path)), errors)
        return self._blends[key]

    def score(self, trials: Trials, shares: Shares, depth: int) -> float:
        """By the user's scorer, or else minus the log loss or the squared error."""
        key = tuple((self._key(trials[c], depth), share) for c, share in shares.items())
        if key not in self._scores:
            predicted: Any = sum(w * self._predicted(trials[c], depth) for c, w in shares.items())
            if self._scorer is not None:
                began = time.perf_counter()
                self._scores[key] = self._scorer(predicted, self._rows(depth))
                self.scoring_seconds = time.perf_counter() - began
            else:
                y, weights = self._targets(depth)
                loss = mean_loss(row_terms(predicted, y), weights, self.labelled)
                self._scores[key] = -float(loss)
        return self._scores[key]

    def time_scorer(self, trials: Trials, blend: Blend) -> None:
        """Call the user's scorer once, so that time can be set aside for it."""
        if self._scorer is not None and not self.scoring_seconds:
            self.score(trials, blend.weights, blend.depth)

    def refined(self, trials: Trials, blend: Blend, has_time: Callable[[], bool]) -> Shares:
        """Move the weights towards whichever candidate raises the user's score, while one does."""
        shares = blend.weights
        if self._scorer is None or self._single or not has_time():
            return shares
        best = self.score(trials, shares, blend.depth)  # NaN if the scorer refuses this blend
        for step in (1.0, *[0.25] * _FURTHER_STEPS):
            start = shares
            for candidate in sorted(blend.errors, key=blend.errors.__getitem__):
                if not has_time():
                    return shares
                moved = {c: w * (1 - step) for c, w in start.items() if step < 1}
                moved[candidate] = moved.get(candidate, 0) + step
                score = self.score(trials, moved, blend.depth)
                if np.isfinite(score) and not score <= best + 1e-12 * abs(best):
                    shares, best = moved, score
            if shares is start and step < 1:
                break
        return shares
