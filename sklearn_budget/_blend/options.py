"""The things that a blend could spend on next, each with its expected gain and its cost.

A new candidate may join the blend. A member may get another model to average, from all the rows or
from another split. And a member that has seen only a sample may get more rows.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from .._engine.trials import FINAL
from .blending import Blend
from .families.base import Family
from .families.pacing import LEAST_SECONDS, Allowance
from .held import FoldModels
from .ledger import Ledger
from .sizing import Sizing, first_fit, fitting_share, had_time_to_spare
from .trials import LATEST, BlendTrial
from .trimming import VARIANCE

# Shares of the error that a family's next candidate is expected to remove: in any case, and in
# addition if the family has all the weight.
_PRIOR_GAIN, _WEIGHTED_GAIN = 0.001, 0.01
_MORE_ROWS = 0.1  # the share of it that far more rows would remove
# Of the workers' time, for all the fits that are judged on the latest rows, and for any one.
LATEST_SHARE, _ONE_LATEST_SHARE = 0.25, 0.08


@dataclass(frozen=True)
class Option:
    """`gain` is a share of the error, and `cost` is in seconds on one worker."""

    gain: float
    cost: float
    trial: Callable[[], BlendTrial | None]


def member_options(
    ledger: Ledger,
    sizing: Sizing,
    models: FoldModels,
    blend: Blend,
    n_kept: Mapping[int, int],
    left: float,
) -> Iterator[Option]:
    """`n_kept` has the number of models of each member that predicts quickly enough to be kept."""

    def option(gain: float, candidate: int, split: int, allowance: Allowance) -> Option:
        return Option(
            gain, allowance.cost, partial(ledger.trial, candidate, split, allowance, left)
        )

    for candidate, weight in blend.weights.items():
        before, family = ledger.as_before(candidate), ledger.candidates.family_of(candidate)
        share = fitting_share(family, ledger.history)
        whole = _on_all_rows(ledger, models, candidate, before)
        if whole is not None and candidate in n_kept and whole.cost < share * left:
            # If no further model is quick enough to keep, this one takes the place of a fold's.
            gain = _averaging_gain(n_kept[candidate]) + _MORE_ROWS * (1 - ledger.side / whole.rows)
            yield option(weight * gain, candidate, FINAL, whole)
        split = ledger.missing_split(candidate, len(ledger.order))
        if split is not None and 1.1 * before.cost < left:
            count = ledger.order.index(split) + (not models.refits)
            yield option(weight * _averaging_gain(count), candidate, split, before)
        past = ledger.history[candidate]
        is_busy = any(trial.candidate == candidate for trial in ledger.running)
        is_sound = not past.n_lost and past.status == "scored"
        more = sizing.enlarged(family, before, share * left)
        if more is not None and is_sound and not is_busy:
            gain = weight * _MORE_ROWS * (1 - before.rows / more.rows)
            yield option(gain, candidate, ledger.order[0], more)


def family_options(
    ledger: Ledger,
    sizing: Sizing,
    blend: Blend,
    n_splits: int,
    left: float,
    *,
    n_turns: int,
    only_untried: bool,
) -> Iterator[Option]:
    """A new candidate of each family, on `n_splits` that take `n_turns` of the workers."""
    candidates, history = ledger.candidates, ledger.history

    def trial(family: Family, allowance: Allowance) -> BlendTrial | None:
        if (candidate := ledger.new_candidate(family, ledger.relative_errors(family))) is None:
            return None
        return ledger.trial(candidate, ledger.order[0], allowance, left)

    # The opening fit does not show what its family can do, unless it had all that it needed.
    first = first_fit(history, candidates.families)
    was_stinted = first.n_samples < ledger.train_sizes[first.split] or first.outcome.was_hurried
    shown = ledger.trials_of.keys() - (
        {first.candidate} if was_stinted and not sizing.racers else set()
    )
    counts = Counter(candidates.family_of(candidate).name for candidate in shown)
    for name, family in candidates.families.items():
        pace, n_tried = family.pace, counts[name]
        if name in candidates.exhausted or (n_tried and only_untried):
            continue
        if pace.differs_only_in_time and n_tried and had_time_to_spare(family, history):
            candidates.exhausted.add(name)
            continue
        allowance = sizing.allowance(family, pace.effort(n_tried), n_splits, history)
        each = fitting_share(family, history) * left / n_turns
        if each < allowance.cost * pace.least_time_share:
            continue
        allowance = replace(allowance, seconds=min(allowance.seconds, each))
        weight = sum(w for c, w in blend.weights.items() if candidates.family_of(c) is family)
        gain = (_PRIOR_GAIN + _WEIGHTED_GAIN * weight) / n_tried if n_tried else family.promise
        yield Option(gain, n_splits * allowance.cost, partial(trial, family, allowance))


def trial_on_latest_rows(
    ledger: Ledger, sizing: Sizing, blend: Blend, n_earlier: int, left: float, *, only_members: bool
) -> BlendTrial | None:
    """For a member, or one of a family's first candidates, which may suit later rows better."""
    judged, candidates = ledger.on_latest_rows, ledger.candidates
    spent = sum(trial.cost or trial.seconds for trial in judged.values())
    firsts = [c for listed in candidates.portfolios.values() for c in listed if not only_members]
    for candidate in [*sorted(blend.weights, key=lambda c: -blend.weights[c]), *firsts]:
        if candidate in judged or ledger.history[candidate].status != "scored":
            continue
        before = ledger.as_before(candidate)
        seconds, cost = before.seconds, before.cost
        if candidates.family_of(candidate).pace.keeps_time:
            seconds = min(seconds, max(_ONE_LATEST_SHARE * sizing.work, LEAST_SECONDS))
            cost = min(cost, 1.2 * seconds)
        if cost < min(left, LATEST_SHARE * sizing.work - spent):
            allowance = Allowance(min(before.rows, n_earlier), seconds, cost)
            return ledger.trial(candidate, LATEST, allowance, left)
    return None


def _averaging_gain(n_models: int) -> float:
    """The share of a member's error that is removed by averaging one model more than it has."""
    return VARIANCE / max(n_models * (n_models + 1), 1)


def _on_all_rows(
    ledger: Ledger, models: FoldModels, candidate: int, before: Allowance
) -> Allowance | None:
    """For a member's optional fit on all rows, unless it has had one or could not finish it.

    A booster that was short of time on its folds can finish, since it is told its rounds.
    """
    if any(trial.n_seen > ledger.n_rows for trial in ledger.trials_of[candidate]):
        return None  # it has learned from a source, beside which the held-out rows are few
    if models.refits or candidate in ledger.refitted or before.rows < ledger.n_rows:
        return None
    outcomes = [model.trial.outcome for model in models.of_folds(candidate)]
    if all(outcome.was_hurried and not outcome.equivalent_rounds for outcome in outcomes):
        return None
    growth = ledger.n_rows / ledger.side
    return Allowance(ledger.n_rows, growth * before.seconds, growth * before.cost)
