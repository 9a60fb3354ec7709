"""Choosing a weighted mean of candidates on their held-out predictions, by greedy selection.

The method is Caruana, Niculescu-Mizil, Crew and Ksikes's: add whichever candidate helps most, with
replacement. The search is steered by the objective, which is quick to compute and sensitive.
The user's own scorer has the last word, in `refining.py`.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from .._common.greedy import STEPS, greedy_counts
from .._design import Array
from .._engine.gaussian import expected_gain
from .._engine.trials import FINAL
from .calibration import best_power
from .correction import best_correction
from .fitted.correction import Correction, corrected
from .fitted.decision import Threshold
from .fitted.temperature import temperature_scaled
from .objectives import BlendObjective
from .scoring import UsersScorer
from .trials import BlendTrial

#: For each candidate, its trial on each split.
Trials = dict[int, dict[int, BlendTrial]]
#: For each member of a blend, its weight. They sum to 1.
Shares = dict[int, float]

_MOST_STARTS = 3
_TRIED_SHARES = np.array([[0.15], [0.4], [1.0]])
_HALVINGS, _STEPS_OF_HALF, _LEAST_HALVED, _MOST_HALVED = 4, 8, 100, 8000  # the last two are rows


def by_candidate(trials: Iterable[BlendTrial]) -> Trials:
    """The scored ones. A later trial replaces an earlier one on the same split."""
    found: Trials = defaultdict(dict)
    for trial in trials:
        if trial.outcome.status == "scored" and trial.split != FINAL:
            found[trial.candidate][trial.split] = trial
    return dict(found)


@dataclass(frozen=True)
class Blend:
    """`weights` were chosen on the first splits, where the blend has this `error`.

    An error is the objective's. `errors` has that of each candidate that was considered.
    """

    weights: Shares
    n_splits_compared: int
    error: float
    errors: dict[int, float]


class Blender:
    """`test_rows` gives the rows that are predicted for a split, and `order` lists the splits.

    With `single`, a blend has one member: the best by `scorer`, if there is one. Given
    `class_shares`, each candidate's probabilities are first temperature-scaled about them, by a
    power of at least `least_power`. Its numbers are corrected, and kept from going under `least`.
    `mean` is as in `best_correction`.
    `row_cost` gives the share of a `predict_budget` that one of a candidate's models takes.
    """

    def __init__(
        self,
        y: Array,
        weights: Array | None,
        test_rows: Callable[[int], Array],
        order: Sequence[int],
        scorer: UsersScorer | None,
        *,
        objective: BlendObjective,
        single: bool,
        class_shares: Array | None,
        least_power: float = 1.0,
        mean: float | None = None,
        least: float = -np.inf,
        row_cost: Callable[[int], float] | None = None,
    ) -> None:
        self.y, self._weights, self._test_rows, self.order = y, weights, test_rows, order
        self.scorer, self.objective, self.is_single = scorer, objective, single
        self.class_shares, self._least_power, self.least = class_shares, least_power, least
        self._mean = mean
        self._row_cost = row_cost
        self._corrections: dict[Any, Correction | None] = {}
        self._powers: dict[Any, float] = {}
        self._errors: dict[Any, float] = {}
        self._blends: dict[Any, Blend] = {}
        self._scores: dict[Any, float] = {}
        #: What the latest call of the user's scorer took, or 0 before the first.
        self.scoring_seconds = 0.0

    @property
    def is_refined(self) -> bool:
        """Whether a scorer judges the predictions. A scorer of labels leaves them to the loss."""
        return self.scorer is not None and self.scorer.judges_predictions

    @property
    def is_rationed(self) -> bool:
        """Whether a `predict_budget` limits the members."""
        return self._row_cost is not None

    def can_afford(self, shares: Shares) -> bool:
        return self._row_cost is None or sum(map(self._row_cost, shares)) <= 1

    def has_each_class(self, rows: Array, times: int) -> bool:
        """Whether each class among these rows has so many of them. Numbers always do."""
        counts = np.bincount(self.y[rows]) if self.objective.is_classification else np.zeros(1)
        return bool(counts[counts > 0].min(initial=times) >= times)

    def decide_by(self, threshold: Threshold) -> None:
        if self.scorer is not None and self.scorer.judges_labels:
            self.scorer.threshold = threshold
            self._scores.clear()

    def n_leading_splits(self, splits: dict[int, BlendTrial]) -> int:
        """How many of the first splits are all there."""
        return next(
            (k for k, split in enumerate(self.order) if split not in splits), len(self.order)
        )

    def n_rows(self, n_splits: int) -> int:
        return len(self._rows(n_splits))

    def _rows(self, n_splits: int) -> Array:
        return np.concatenate([self._test_rows(split) for split in self.order[:n_splits]])

    def _targets(self, n_splits: int) -> tuple[Array, Array | None]:
        rows = self._rows(n_splits)
        return self.y[rows], None if self._weights is None else self._weights[rows]

    def _key(self, splits: dict[int, BlendTrial], n_splits: int) -> tuple[float, ...]:
        """What tells these trials from any others."""
        trials = [splits[split] for split in self.order[:n_splits]]
        return trials[0].candidate, *(trial.start for trial in trials)

    def _as_fitted(self, splits: dict[int, BlendTrial], n_splits: int) -> Array:
        parts: list[Any] = [splits[split].outcome.predictions for split in self.order[:n_splits]]
        return np.concatenate(parts)

    def power(self, splits: dict[int, BlendTrial], n_splits: int) -> float:
        """That of a candidate's temperature scaling."""
        if self.class_shares is None:
            return 1.0
        if (key := self._key(splits, n_splits)) not in self._powers:
            given = self._as_fitted(splits, n_splits), *self._targets(n_splits), self.class_shares
            self._powers[key] = best_power(*given, self._least_power)
        return self._powers[key]

    def correction(self, splits: dict[int, BlendTrial], n_splits: int) -> Correction | None:
        if not self.objective.is_corrected:
            return None
        if (key := self._key(splits, n_splits)) not in self._corrections:
            given = self._as_fitted(splits, n_splits), *self._targets(n_splits)
            self._corrections[key] = best_correction(self.objective, *given, self._mean)
        return self._corrections[key]

    def _predicted(self, splits: dict[int, BlendTrial], n_splits: int) -> Array:
        predicted = self._as_fitted(splits, n_splits)
        if not self.objective.is_classification:
            return np.maximum(corrected(predicted, self.correction(splits, n_splits)), self.least)
        if self.class_shares is None:
            return predicted
        return temperature_scaled(predicted, self.power(splits, n_splits), self.class_shares)

    def error(self, splits: dict[int, BlendTrial], n_splits: int) -> float:
        """One candidate's error on its first splits."""
        if (key := self._key(splits, n_splits)) not in self._errors:
            y, weights = self._targets(n_splits)
            terms = self.objective.row_terms(self._predicted(splits, n_splits), y)
            self._errors[key] = float(self.objective.error(terms, y, weights))
        return self._errors[key]

    def trial_error(self, trial: BlendTrial) -> float:
        """Of a trial on the first split."""
        return self.error({trial.split: trial}, 1)

    def constant_error(self) -> float:
        """On the first split."""
        (y, weights), objective = self._targets(1), self.objective
        predicted = np.repeat([objective.best_constant(y, weights)], len(y), axis=0)
        return float(objective.error(objective.row_terms(predicted, y), y, weights))

    def error_by_shares(self, trials: Trials, n_splits: int) -> Callable[[Shares], float]:
        """The error of a blend, as a function of its weights that is quick to repeat."""
        y, weights = self._targets(n_splits)

        @cache
        def terms(candidate: int) -> Array:
            return self.objective.row_terms(self._predicted(trials[candidate], n_splits), y)

        def error(shares: Shares) -> float:
            blended: Any = sum(share * terms(candidate) for candidate, share in shares.items())
            return float(self.objective.error(blended, y, weights))

        return error

    def expected_gain(self, trials: Trials, blend: Blend, candidate: int) -> float:
        """The share of the error that a candidate may remove, by the few splits that it has.

        It is mixed into the blend there. The gain is uncertain, and a loss would not be kept.
        """
        n_splits, objective = self.n_leading_splits(trials[candidate]), self.objective
        y, weights = self._targets(n_splits)
        blended = objective.row_terms(self.held_out(trials, blend.weights, n_splits)[1], y)
        own = objective.row_terms(self._predicted(trials[candidate], n_splits), y)
        losses = objective.row_losses(blended, y)
        gains = losses - objective.row_losses(blended + _TRIED_SHARES * (own - blended), y)
        shares = np.full(len(y), 1 / len(y)) if weights is None else weights / (weights.sum() or 1)
        means = gains @ shares
        doubts = np.linalg.norm((gains - means[:, None]) * shares, axis=1)
        if not (loss := losses @ shares) > 0:
            return 0.0
        return float(expected_gain(means / loss, doubts / loss).max()) * objective.error_power

    def steadier(self, trials: Trials, blend: Blend) -> Shares:
        """The mean of the weights that random halves of the rows choose, if the rows are few.

        Among candidates that the rows cannot tell apart, one choice would follow their noise.
        """
        (y, weights), candidates = (
            self._targets(n_splits := blend.n_splits_compared),
            list(blend.errors),
        )
        if not _LEAST_HALVED <= len(y) <= _MOST_HALVED or self.is_rationed:
            return blend.weights
        terms = np.array(
            [self.objective.row_terms(self._predicted(trials[c], n_splits), y) for c in candidates]
        )
        rng, totals = np.random.default_rng(0), np.zeros(len(candidates))
        for _ in range(_HALVINGS):
            for half in np.array_split(rng.permutation(len(y)), 2):
                own, given = terms.take(half, axis=1), None if weights is None else weights[half]
                error = partial(self.objective.error, y=y[half], weights=given)
                counts = greedy_counts(own, error, int(error(own).argmin()), _STEPS_OF_HALF)[0]
                totals += counts / counts.sum()
        totals[totals < min(totals.sum() / STEPS, totals.max())] = 0
        return {c: float(w / totals.sum()) for c, w in zip(candidates, totals, strict=True) if w}

    def blend(self, trials: Trials, n_splits: int) -> Blend | None:
        """Of the candidates that have so many splits, or as many as any has.

        If all the members have more splits, the choice is made again on those.
        """
        counts = {c: self.n_leading_splits(splits) for c, splits in trials.items()}
        n_splits = min(n_splits, max(counts.values(), default=0))
        while n_splits:
            blend = self._select(
                {c: trials[c] for c in sorted(trials) if counts[c] >= n_splits}, n_splits
            )
            if n_splits == (n_splits := min(counts[member] for member in blend.weights)):
                return blend
        return None

    def _select(self, trials: Trials, n_splits: int) -> Blend:
        key = tuple(self._key(splits, n_splits) for splits in trials.values())
        if key in self._blends:
            return self._blends[key]
        (y, weights), candidates = self._targets(n_splits), list(trials)
        terms = np.array(
            [self.objective.row_terms(self._predicted(trials[c], n_splits), y) for c in trials]
        )
        own = self.objective.error(terms, y, weights)
        merits = -own
        if self.is_single and self.is_refined:
            merits = np.array([self.score(trials, {c: 1.0}, n_splits) for c in candidates])
        order, costs = np.lexsort((own, -np.nan_to_num(merits, nan=-np.inf))), None
        firsts = order[:1]
        if self._row_cost is not None:
            # A slow first member may crowd out quick ones, so ever quicker first ones are tried.
            costs = np.array([self._row_cost(c) for c in candidates])
            order = order[costs[order] <= max(costs.min(), 1)]
            firsts = order[costs[order] == np.minimum.accumulate(costs[order])]
            firsts = firsts[: 1 if self.is_single else _MOST_STARTS]
        error = partial(self.objective.error, y=y, weights=weights)
        n_steps = 1 if self.is_single else STEPS
        tried = (greedy_counts(terms, error, first, n_steps, costs) for first in firsts.tolist())
        counts, least = min(tried, key=lambda found: found[1])
        shares = {
            c: n / counts.sum() for c, n in zip(candidates, counts.tolist(), strict=True) if n
        }
        errors = dict(zip(candidates, own.tolist(), strict=True))
        self._blends[key] = Blend(shares, n_splits, least, errors)
        return self._blends[key]

    def held_out(self, trials: Trials, shares: Shares, n_splits: int) -> tuple[Array, Array]:
        """The rows of the first splits, and a blend's predictions for them."""
        predicted: Any = sum(w * self._predicted(trials[c], n_splits) for c, w in shares.items())
        return self._rows(n_splits), predicted

    def as_scored(
        self, splits: dict[int, BlendTrial], most: int
    ) -> tuple[Array, Array, Correction | None]:
        """Up to so many held-out rows, one candidate's own predictions, and their correction."""
        n_splits = self.n_leading_splits(splits)
        step = self.n_rows(n_splits) // most + 1
        predicted = self._as_fitted(splits, n_splits)[::step]
        return self._rows(n_splits)[::step], predicted, self.correction(splits, n_splits)

    def score_of(self, rows: Array, predicted: Array) -> float:
        """By the user's scorer, or else minus the objective's mean loss."""
        if self.scorer is None:
            y, weights = self.y[rows], None if self._weights is None else self._weights[rows]
            terms = self.objective.row_terms(predicted, y)
            return -float(self.objective.mean_loss(terms, y, weights))
        began = time.perf_counter()
        score = self.scorer(predicted, rows)
        self.scoring_seconds = time.perf_counter() - began
        return score

    def score(self, trials: Trials, shares: Shares, n_splits: int) -> float:
        key = tuple((self._key(trials[c], n_splits), share) for c, share in shares.items())
        if key not in self._scores:
            self._scores[key] = self.score_of(*self.held_out(trials, shares, n_splits))
        return self._scores[key]

    def time_scorer(self, trials: Trials, blend: Blend) -> None:
        """Call the user's scorer once, so that time can be set aside for it."""
        if self.scorer is not None and not self.scoring_seconds:
            self.score(trials, blend.weights, blend.n_splits_compared)
