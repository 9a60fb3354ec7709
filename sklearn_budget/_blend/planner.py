"""Which trial to make next: the one expected to cut the blend's error most for each second.

There are three things to spend on. A new candidate may join the blend. A member may get another
model to average with its others, from all the rows or from another split. And a member that has
seen only a sample may get more rows. The planner reads no clock and no data, only the trials.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from .._engine.samples import Samples
from .._engine.space import Space
from .._engine.trials import FINAL, History, Trial
from .._search.models import Held
from .blending import Blend, Blender, Shares, Trials, by_candidate
from .families import Family
from .held import FoldModels
from .proposals import propose
from .sizing import (
    Allowance,
    Sizing,
    first_fit,
    fitting_share,
    had_time_to_spare,
    is_kernel,
    keeps_time,
)

# Shares of the error that a family's next candidate is expected to remove: in any case, and if the
# family has all the weight.
_HOPE, _WEIGHTED_HOPE = 0.002, 0.025
_VARIANCE = 0.05  # the share of one fold model's error that averaging many would remove
_MORE_ROWS = 0.1  # the share of it that far more rows would remove
_HOPELESS = 1.35  # times the best error on the same splits: a candidate with more gets no others
_IDLE, _GAIN = 25, 5e-4  # the search ends after so many candidates in a row that gain less
_FEW_ROWS = 300  # with fewer, tuning would fit the noise, so only the portfolios are tried
_MOST_FAILURES = 3  # of a family that has never worked
_MOST_HELD = 12  # candidates beside the members
# Time is set aside for so many calls of the user's scorer, up to this share of the budget.
_SCORER_CALLS, _SCORER_SHARE = 30, 0.2


def _averaging_gain(n_models: int) -> float:
    """The share of a member's error that is removed by averaging one model more than it has."""
    return _VARIANCE / max(n_models * (n_models + 1), 1)


@dataclass(frozen=True)
class _Option:
    """`gain` is a share of the error, and `cost` is in seconds on one worker."""

    gain: float
    cost: float
    trial: Callable[[], Trial | None]


class BlendPlanner:
    """If `models.refits`, every member must be fitted again on all rows, which is done last."""

    def __init__(
        self,
        families: Sequence[Family],
        space: Space,
        portfolios: dict[str, list[int]],
        samples: Samples,
        test_sizes: Sequence[int],
        sizing: Sizing,
        blender: Blender,
        models: FoldModels,
        *,
        slots: int,
    ) -> None:
        self.families = {family.name: family for family in families}
        self._space, self._portfolios, self._samples = space, portfolios, samples
        self._test_sizes, self.sizing, self.blender = test_sizes, sizing, blender
        self.models, self._slots = models, slots
        self._order, self._exhausted = samples.splits.order, set[str]()
        self._is_small = samples.n_rows < _FEW_ROWS
        self._considered: set[int] = set()  # for a blend
        self._compared: set[int] = set()  # for a blend that had all its splits
        self._last: Blend | None = None
        self._is_refitting = False
        #: How many candidates in a row have joined the comparison without improving the blend.
        self.n_idle = 0
        #: Whether the search ended because nothing was left worth trying.
        self.ran_out_of_ideas = False

    def blend(self, history: History) -> Blend | None:
        if not history.n_scored:
            return None
        self.sizing.learn(history)
        return self.blender.blend(self.models.trials(), self.sizing.depth)

    def trimmed(self, shares: Shares, depth: int) -> tuple[Shares, dict[int, list[Held]]]:
        """The weights and the models that are left once the blend predicts quickly enough."""
        error = self.blender.error_by_shares(self.models.trials(), depth)
        return self.models.kept(shares, self.sizing.row_limit, error)

    def next(
        self,
        history: History,
        running: Sequence[Trial],
        left: float,
        admits: Callable[[Trial], bool],
    ) -> list[Trial]:
        self._history, self._running = history, running
        self._trials_of: dict[int, list[Trial]] = {}  # each candidate's, on the splits
        self._refitted: set[int] = set()  # those whose fit on all rows has been begun
        for begun in [*history, *running]:
            if begun.split == FINAL:
                self._refitted.add(begun.candidate)
            else:
                self._trials_of.setdefault(begun.candidate, []).append(begun)
        if (blend := self.blend(history)) is None:
            trial = self._opening(left)
        else:
            self._note_progress(blend)
            reserve = self._scoring_reserve(blend)
            trial = self._improvement(blend, left - reserve) or self._refit(blend, left - reserve)
            if trial is not None and not self._is_refitting:
                trial = replace(trial, reserve=reserve)
        return [trial] if trial is not None and admits(trial) else []

    def _scoring_reserve(self, blend: Blend) -> float:
        """The seconds for the user's scorer to adjust the weights, or at least to give a score."""
        self.blender.time_scorer(self.models.trials(), blend)
        call = self.blender.scoring_seconds
        return max(min(_SCORER_CALLS * call, _SCORER_SHARE * self.sizing.budget), call)

    def _family(self, candidate: int) -> Family:
        return self.families[self._space.params[candidate]["family"]]

    def _trial(self, candidate: int, split: int, allowance: Allowance, left: float) -> Trial:
        """One that does not keep time itself is cut off once it has taken far too long."""
        rows, share = self._samples.n_rows, fitting_share(self._family(candidate), self._history)
        patience = min(allowance.seconds, share * left)
        if split != FINAL:
            side = min(allowance.rows, self._samples.splits.train_sizes[split])
            rows = self._samples.whole_groups(split, side, True)
        n_test = 0 if split == FINAL else self._test_sizes[split]
        limit = max(2.5 * allowance.seconds, 3 * allowance.cost) + 1
        params = self._space.params[candidate]
        return Trial(candidate, params, split, rows, n_test, limit=limit, patience=patience)

    def _opening(self, left: float) -> Trial | None:
        """A quick first model from each family in turn, and on fewer rows after each timeout."""
        if (again := self._opening_again(left)) is not None:
            return again
        begun = Counter(trial.params["family"] for trial in [*self._history, *self._running])
        firsts = (trial for trial in self._history if trial.split == self._order[0])
        late = [trial for trial in firsts if trial.outcome.status == "timeout"]
        for family in sorted(self.families.values(), key=lambda family: begun[family.name]):
            if self._running and (begun[family.name] or is_kernel(family)):
                continue  # its share of the time is worth waiting to know
            own = [trial for trial in late if trial.params["family"] == family.name]
            candidate = own[-1].candidate if own else self._new_candidate(family, {})
            if candidate is not None and len(own) <= _MOST_FAILURES:
                first = self.sizing.first(family)
                first = replace(first, rows=max(first.rows >> 2 * len(own), 100))
                trial = self._trial(candidate, self._order[0], first, left)
                # A sole family on few rows has nothing smaller to fall back on.
                tries = len(self.families) + (first.rows >= 1000)
                return replace(trial, limit=max(trial.limit, left / tries))
        return None

    def _opening_again(self, left: float) -> Trial | None:
        """The first candidate on another split, for a worker that would otherwise wait for it.

        One that keeps time needs no other family to stand in, and its time sizes all later fits.
        """
        if not self._running or self._history.n_scored < len(self._history):
            return None
        candidate = self._running[0].candidate
        family, split = self._family(candidate), self._missing_split(candidate, len(self._order))
        if split is None or not keeps_time(family):
            return None
        trial = self._trial(candidate, split, self.sizing.first(family), left)
        return replace(trial, limit=self._running[0].limit)

    def _new_candidate(self, family: Family, errors: dict[int, float]) -> int | None:
        tried = self._trials_of.keys()
        own = [c for c in self._history.summaries if self._family(c) is family]
        if len(own) >= _MOST_FAILURES and not any(self._history[c].scored_rows for c in own):
            return None
        candidate = next((c for c in self._portfolios[family.name] if c not in tried), None)
        if candidate is None and not (self._is_small and family.portfolio):
            candidate = propose(self._space, family.name, errors, tried)
        if candidate is None:
            self._exhausted.add(family.name)
        return candidate

    def _note_progress(self, blend: Blend) -> None:
        """Count the candidates that have added nothing, and let go of the models of the worst."""
        last, self._last = self._last, blend
        if blend.depth >= self.sizing.depth:
            self._compared |= blend.errors.keys()
        if new := blend.errors.keys() - self._considered:
            self._considered |= new
            comparable = last is not None and last.depth == blend.depth
            idle = last is not None and comparable and blend.error >= last.error * (1 - _GAIN)
            self.n_idle = self.n_idle + len(new) if idle else 0
        others = sorted(blend.errors.keys() - blend.weights.keys(), key=blend.errors.__getitem__)
        if worst := set(others[_MOST_HELD:]):
            self.models.keep_only(self._trials_of.keys() - worst)

    def _missing_split(self, candidate: int, depth: int) -> int | None:
        """The first of so many splits that the candidate has not begun, unless it has failed."""
        own = self._trials_of[candidate]
        # One that was late in the opening may since have worked on fewer rows.
        since = [*itertools.dropwhile(lambda t: t.outcome.status == "timeout", own[:-1]), own[-1]]
        if any(trial.outcome.status in ("failed", "timeout") for trial in since):
            return None
        begun = {trial.split for trial in since}
        return next((split for split in self._order[:depth] if split not in begun), None)

    def _as_before(self, candidate: int) -> Allowance:
        """The most rows that the candidate has been given, and what a split of so many has cost."""
        own = self._trials_of[candidate]
        done = [trial for trial in own if trial.outcome.status == "scored"]
        rows = max(trial.n_samples for trial in done or own)
        done = [trial for trial in done if trial.n_samples > 0.6 * rows]  # not an earlier sample
        warm = [trial for trial in done if not trial.outcome.warming] or done
        cost = sum(trial.cost for trial in warm) / len(warm) if warm else own[0].patience / 2
        is_whole = rows >= self._samples.splits.train_sizes[self._order[0]]
        return Allowance(self._samples.n_rows if is_whole else rows, own[-1].patience, cost)

    def _is_hopeless(self, candidate: int, scored: Trials) -> bool:
        depth = self.blender.depth_of(scored.get(candidate, {}))
        if self._is_small or not depth:
            return False
        rivals = [splits for splits in scored.values() if self.blender.depth_of(splits) >= depth]
        best = min(self.blender.error(splits, depth) for splits in rivals)
        return self.blender.error(scored[candidate], depth) > _HOPELESS * best

    def _refit_seconds(self, candidate: int) -> float:
        before = self._as_before(candidate)
        side = self._samples.splits.train_sizes[self._order[0]]
        return 1.3 * before.cost * self._samples.n_rows / min(before.rows, side) + 0.05

    def _improvement(self, blend: Blend, left: float) -> Trial | None:
        if self._is_refitting:  # the members must not change now
            return None
        if self.models.refits:
            due = [c for c in blend.weights if (c, FINAL) not in self.models.held]
            left -= min(1.3 * sum(map(self._refit_seconds, due)), 0.5 * self.sizing.budget)
        depth, scored = max(blend.depth, self.sizing.depth), by_candidate(self._history)
        # A candidate that has been begun counts for nothing until it has all its splits.
        for candidate in sorted(self._trials_of):
            split, before = self._missing_split(candidate, depth), self._as_before(candidate)
            n_due = depth - len(scored.get(candidate, ()))
            # With several workers, one may be missing from the blend only because it is slower.
            is_passed = candidate in self._compared and candidate not in blend.errors
            is_affordable = before.cost * math.ceil(n_due / self._slots) < left
            is_due = is_affordable and not is_passed
            if split is not None and is_due and not self._is_hopeless(candidate, scored):
                return self._trial(candidate, split, before, left)
        options = [*self._member_options(blend, left), *self._family_options(blend, depth, left)]
        for option in sorted(options, key=lambda option: -option.gain / (option.cost + 0.05)):
            if (trial := option.trial()) is not None:
                return trial
        self.ran_out_of_ideas = self.n_idle >= _IDLE or len(self._exhausted) == len(self.families)
        return None

    def _on_all_rows(self, candidate: int, before: Allowance) -> Allowance | None:
        """For a member's optional fit on all rows, unless it has had one or could not finish it.

        A booster that was short of time on its folds can finish, since it is told its rounds.
        """
        n_rows = self._samples.n_rows
        if self.models.refits or candidate in self._refitted or before.rows < n_rows:
            return None
        outcomes = [model.trial.outcome for model in self.models.of_folds(candidate)]
        if all(outcome.was_hurried and not outcome.n_rounds for outcome in outcomes):
            return None
        growth = n_rows / self._samples.splits.train_sizes[self._order[0]]
        return Allowance(n_rows, growth * before.seconds, growth * before.cost)

    def _member_options(self, blend: Blend, left: float) -> Iterator[_Option]:
        def option(gain: float, candidate: int, split: int, allowance: Allowance) -> _Option:
            return _Option(
                gain, allowance.cost, lambda: self._trial(candidate, split, allowance, left)
            )

        _, kept = self.trimmed(blend.weights, blend.depth)
        for candidate, weight in blend.weights.items():
            before, family = self._as_before(candidate), self._family(candidate)
            share = fitting_share(family, self._history)
            whole = self._on_all_rows(candidate, before)
            if whole is not None and candidate in kept and whole.cost < share * left:
                # If no further model is quick enough to keep, this one takes the place of a fold's.
                unseen = 1 - self._samples.splits.train_sizes[self._order[0]] / whole.rows
                gain = _averaging_gain(len(kept[candidate])) + _MORE_ROWS * unseen
                yield option(weight * gain, candidate, FINAL, whole)
            split = self._missing_split(candidate, len(self._order))
            if split is not None and 1.1 * before.cost < left:
                count = self._order.index(split) + (not self.models.refits)
                yield option(weight * _averaging_gain(count), candidate, split, before)
            past = self._history[candidate]
            is_busy = any(trial.candidate == candidate for trial in self._running)
            is_sound = not past.n_lost and past.status == "scored"
            more = self.sizing.enlarged(family, before, share * left)
            if more is not None and is_sound and not is_busy:
                gain = weight * _MORE_ROWS * (1 - before.rows / more.rows)
                yield option(gain, candidate, self._order[0], more)

    def _family_options(self, blend: Blend, depth: int, left: float) -> Iterator[_Option]:
        # The opening fit does not show what its family can do, unless it had all that it needed.
        first = first_fit(self._history)
        is_sampled = first.n_samples < self._samples.splits.train_sizes[first.split]
        shown = self._trials_of.keys() - (
            {first.candidate} if is_sampled or first.outcome.was_hurried else set()
        )
        counts = Counter(self._family(candidate).name for candidate in shown)
        # Time is left for a fit on all rows, unless that would take much from each split's.
        n_turns = math.ceil(depth / self._slots) + (depth > 2 and not self.models.refits)
        for name, family in self.families.items():
            if name in self._exhausted or (counts[name] and self.n_idle >= _IDLE):
                continue
            weight = sum(w for c, w in blend.weights.items() if self._family(c) is family)
            gain = (
                (_HOPE + _WEIGHTED_HOPE * weight) / counts[name] if counts[name] else family.promise
            )
            if is_kernel(family) and counts[name] and had_time_to_spare(family, self._history):
                self._exhausted.add(name)  # its further candidates differ only in having more
                continue
            effort = 2 ** counts[name] if is_kernel(family) else 1
            allowance = self.sizing.allowance(family, effort, depth, self._history)
            # One that keeps time can make do with less, but not if an earlier one had as much.
            each = fitting_share(family, self._history) * left / n_turns
            if each < allowance.cost * (0.6 if keeps_time(family) else 1):
                continue
            allowance = replace(allowance, seconds=min(allowance.seconds, each))

            def trial(family: Family = family, allowance: Allowance = allowance) -> Trial | None:
                errors = {c: e for c, e in self._errors().items() if self._family(c) is family}
                candidate = self._new_candidate(family, errors)
                return (
                    None
                    if candidate is None
                    else self._trial(candidate, self._order[0], allowance, left)
                )

            yield _Option(gain, depth * allowance.cost, trial)

    def _errors(self) -> dict[int, float]:
        """Each candidate's loss over the best on the same splits, so that any two compare."""
        scored = by_candidate(self._history)
        best = {
            split: min(-own[split].outcome.score for own in scored.values() if split in own)
            for split in {split for own in scored.values() for split in own}
        }
        return {
            c: -sum(t.outcome.score for t in own.values()) / (sum(best[s] for s in own) or 1)
            for c, own in scored.items()
        }

    def _refit(self, blend: Blend, left: float) -> Trial | None:
        """The heaviest member that has no fit on all rows yet, once the comparison is over."""
        if not self.models.refits or any(trial.split != FINAL for trial in self._running):
            return None
        due = blend.weights.keys() - self._refitted
        for candidate in sorted(due, key=lambda c: -blend.weights[c]):
            seconds = self._refit_seconds(candidate)
            if seconds < left * (2 if keeps_time(self._family(candidate)) else 1.3):
                trial = self._trial(candidate, FINAL, Allowance(0, 1.5 * seconds, seconds), left)
                self._is_refitting = True
                return replace(trial, limit=math.inf, keep=True)
        return None
