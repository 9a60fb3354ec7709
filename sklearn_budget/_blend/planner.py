"""Which trial to make next: the one expected to cut the blend's error most for each second.

The planner reads no clock and no data, only the trials.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from .._engine.models import Held
from .._engine.samples import Samples
from .._engine.trials import FINAL
from .blending import Blend, Blender, Shares, Trials, by_candidate
from .candidates import Candidates
from .families.pacing import Allowance
from .held import FoldModels
from .ledger import Ledger
from .opening import opening_trial
from .options import LATEST_SHARE, Option, family_options, member_options, trial_on_latest_rows
from .race import Race
from .sizing import Sizing
from .thresholds import n_scorer_calls
from .trials import BlendHistory, BlendTrial

_HOPELESS = 1.35  # times the best error on the same splits: a candidate with more gets no others
# Nor does one that would cut the error by less than this share, had it all the workers' time.
_LEAST_PACE = 0.01
# The search ends after so many candidates in a row that cut the error by less than this share.
_MOST_FRUITLESS, _LEAST_GAIN = 25, 5e-4
_MOST_HELD = 12  # candidates beside the members
# Time is set aside for so many calls of the user's scorer, up to this share of the budget.
_SCORER_CALLS, _SCORER_SHARE = 30, 0.2


class BlendPlanner:
    """If `models.refits`, every member must be fitted again on all rows, which is done last.

    If the rows are dated, `n_earlier` says how many come before the latest. A `race` comes first.
    """

    def __init__(
        self,
        candidates: Candidates,
        samples: Samples,
        test_sizes: Sequence[int],
        sizing: Sizing,
        blender: Blender,
        models: FoldModels,
        *,
        slots: int,
        n_earlier: int = 0,
        race: Race | None = None,
    ) -> None:
        self._race, self._n_earlier = race, n_earlier
        self.candidates, self._samples, self._test_sizes = candidates, samples, test_sizes
        self.sizing, self.blender, self.models, self._slots = sizing, blender, models, slots
        self._considered: set[int] = set()  # for a blend
        self._compared: set[int] = set()  # for a blend that had all its splits
        self._raced: dict[int, int] = {}  # the splits on which each was last found worth finishing
        self._dropped: set[int] = set()
        self._last: Blend | None = None
        self._is_refitting = False
        # How many candidates in a row have joined the comparison without improving the blend.
        self._n_fruitless = 0
        #: Whether the search ended because nothing was left worth trying.
        self.ran_out_of_ideas = False

    def blend(self, history: BlendHistory) -> Blend | None:
        if not history.n_scored:
            return None
        self.sizing.learn(history)
        return self.blender.blend(self.models.trials(), self.sizing.n_splits_compared)

    def trimmed(
        self, shares: Shares, n_splits: int
    ) -> tuple[Shares, dict[int, list[Held[BlendTrial]]]]:
        """The weights and the models that are left once the blend predicts quickly enough."""
        error = self.blender.error_by_shares(self.models.trials(), n_splits)
        return self.models.kept(shares, self.sizing.row_limit, error)

    def next(
        self,
        history: BlendHistory,
        running: Sequence[BlendTrial],
        left: float,
        admits: Callable[[BlendTrial], bool],
    ) -> list[BlendTrial]:
        ledger = Ledger(self.candidates, self._samples, self._test_sizes, history, running)
        if (blend := self.blend(history)) is None:
            trial = opening_trial(ledger, self.sizing, left)
        else:
            self._note_progress(ledger, blend)
            left -= (reserve := self._scoring_reserve(blend))
            trial = self._improvement(ledger, blend, left) or self._refit(ledger, blend, left)
            if trial is not None and not self._is_refitting:
                trial = replace(trial, reserve=reserve)
        return [trial] if trial is not None and admits(trial) else []

    def _scoring_reserve(self, blend: Blend) -> float:
        """The seconds for the user's scorer to refine the blend, or at least to give a score."""
        self.blender.time_scorer(self.models.trials(), blend)
        call = self.blender.scoring_seconds
        n_calls, scorer = _SCORER_CALLS, self.blender.scorer
        if scorer is not None and scorer.judges_labels:
            n_calls += n_scorer_calls(self.blender.objective.n_outputs)
        return max(min(n_calls * call, _SCORER_SHARE * self.sizing.budget), call)

    def _note_progress(self, ledger: Ledger, blend: Blend) -> None:
        """Count the candidates that have added nothing, and let go of the models of the worst."""
        last, self._last = self._last, blend
        if blend.n_splits_compared >= self.sizing.n_splits_compared:
            self._compared |= blend.errors.keys()
        if new := blend.errors.keys() - self._considered:
            self._considered |= new
            is_fruitless = (
                last is not None
                and last.n_splits_compared == blend.n_splits_compared
                and blend.error >= last.error * (1 - _LEAST_GAIN)
            )
            self._n_fruitless = self._n_fruitless + len(new) if is_fruitless else 0
        others = sorted(blend.errors.keys() - blend.weights.keys(), key=blend.errors.__getitem__)
        if worst := set(others[_MOST_HELD:]) - ledger.on_latest_rows.keys():
            self.models.keep_only(ledger.trials_of.keys() - worst)

    def _improvement(self, ledger: Ledger, blend: Blend, left: float) -> BlendTrial | None:
        if self._is_refitting:  # the members must not change now
            return None
        if (race := self._race) is not None and not race.is_over:
            kept = LATEST_SHARE * self.sizing.budget if self._n_earlier else 0
            if (trial := race.next(ledger, left - kept)) is not None or not race.is_over:
                return trial
        if self.models.refits:
            due = [c for c in blend.weights if (c, FINAL) not in self.models.held]
            left -= min(1.3 * sum(map(ledger.refit_seconds, due)), 0.5 * self.sizing.budget)
        n_splits = max(blend.n_splits_compared, self.sizing.n_splits_compared)
        if (trial := self._due_split(ledger, blend, n_splits, left)) is not None:
            return trial
        if self._n_earlier and (
            trial := trial_on_latest_rows(
                ledger, self.sizing, blend, self._n_earlier, left, only_members=self.models.refits
            )
        ):
            return trial
        is_stalled = self._n_fruitless >= _MOST_FRUITLESS
        # Time is left for a fit on all rows, unless that would take much from each split's.
        n_turns = math.ceil(n_splits / self._slots) + (n_splits > 2 and not self.models.refits)
        options = [
            *self._member_options(ledger, blend, left),
            *family_options(
                ledger, self.sizing, blend, n_splits, left, n_turns=n_turns, only_untried=is_stalled
            ),
        ]
        for option in sorted(options, key=lambda option: -option.gain / (option.cost + 0.05)):
            if (trial := option.trial()) is not None:
                return trial
        candidates = self.candidates
        self.ran_out_of_ideas = is_stalled or len(candidates.exhausted) == len(candidates.families)
        return None

    def _due_split(
        self, ledger: Ledger, blend: Blend, n_splits: int, left: float
    ) -> BlendTrial | None:
        """A candidate that has been begun counts for nothing until it has all its splits."""
        scored = by_candidate(ledger.history)
        for candidate in sorted(ledger.trials_of):
            split, before = ledger.missing_split(candidate, n_splits), ledger.as_before(candidate)
            n_due = n_splits - len(scored.get(candidate, ()))
            # With several workers, a candidate may be missing from the blend only for being slower.
            is_passed = candidate in self._compared and candidate not in blend.errors
            is_affordable = before.cost * math.ceil(n_due / self._slots) < left
            is_due = is_affordable and not is_passed
            if split is None or not is_due or candidate in self._dropped:
                continue
            if self._is_hopeless(candidate, scored):
                continue
            if self._adds_little(candidate, blend, n_due * before.cost):
                self._drop(ledger, candidate)
                continue
            return ledger.trial(candidate, split, before, left)
        return None

    def _drop(self, ledger: Ledger, candidate: int) -> None:
        """The models of a family's first candidates are kept, since they may suit later dates."""
        self._dropped.add(candidate)
        self._n_fruitless += 1
        if not any(candidate in listed for listed in self.candidates.portfolios.values()):
            self.models.keep_only(ledger.trials_of.keys() - {candidate})

    def _adds_little(self, candidate: int, blend: Blend, cost: float) -> bool:
        """Whether its first splits show that the others are not worth their `cost`."""
        trials, blender = self.models.trials(), self.blender
        n_splits = blender.n_leading_splits(trials.get(candidate, {}))
        is_judged = not (self.candidates.has_few_rows or blender.is_single or blender.is_rationed)
        if not (is_judged and self._raced.get(candidate, 0) < n_splits < blend.n_splits_compared):
            return False
        self._raced[candidate] = n_splits
        gain = blender.expected_gain(trials, blend, candidate)
        return gain < _LEAST_PACE * cost / self.sizing.work

    def _is_hopeless(self, candidate: int, scored: Trials) -> bool:
        blender = self.blender
        n_splits = blender.n_leading_splits(scored.get(candidate, {}))
        if self.candidates.has_few_rows or not n_splits:
            return False
        rivals = [own for own in scored.values() if blender.n_leading_splits(own) >= n_splits]
        best = min(blender.error(splits, n_splits) for splits in rivals)
        return blender.error(scored[candidate], n_splits) > _HOPELESS * best

    def _member_options(self, ledger: Ledger, blend: Blend, left: float) -> Iterator[Option]:
        _, kept = self.trimmed(blend.weights, blend.n_splits_compared)
        n_kept = {member: len(models) for member, models in kept.items()}
        return member_options(ledger, self.sizing, self.models, blend, n_kept, left)

    def _refit(self, ledger: Ledger, blend: Blend, left: float) -> BlendTrial | None:
        """The heaviest member that has no fit on all rows yet, once the comparison is over."""
        if not self.models.refits or any(trial.split != FINAL for trial in ledger.running):
            return None
        due = blend.weights.keys() - ledger.refitted
        for candidate in sorted(due, key=lambda c: -blend.weights[c]):
            seconds = ledger.refit_seconds(candidate)
            if seconds < left * self.candidates.family_of(candidate).pace.refit_overrun:
                trial = ledger.trial(candidate, FINAL, Allowance(0, 1.5 * seconds, seconds), left)
                self._is_refitting = True
                return replace(trial, limit=math.inf, is_required=True)
        return None
