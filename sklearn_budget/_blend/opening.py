"""The trials that are made before any candidate has a score."""

from collections import Counter
from dataclasses import replace

from .candidates import MOST_FAILURES
from .ledger import Ledger
from .sizing import Sizing
from .trials import BlendTrial


def opening_trial(ledger: Ledger, sizing: Sizing, left: float) -> BlendTrial | None:
    """A quick first model from each family in turn, and on fewer rows after each timeout."""
    if (again := _on_another_split(ledger, sizing, left)) is not None:
        return again
    families, split = sizing.openers, ledger.order[0]
    begun = Counter(trial.family for trial in [*ledger.history, *ledger.running])
    late = [t for t in ledger.history if t.split == split and t.outcome.status == "timeout"]
    for family in sorted(families, key=lambda family: begun[family.name]):
        if ledger.running and (begun[family.name] or family.pace.waits_for_first_timing):
            continue
        own = [trial for trial in late if trial.family == family.name]
        candidate = own[-1].candidate if own else ledger.new_candidate(family, {})
        if candidate is not None and len(own) <= MOST_FAILURES:
            first = sizing.first(family)
            first = replace(first, rows=max(first.rows >> 2 * len(own), 100))
            trial = ledger.trial(candidate, split, first, left)
            # A sole family on few rows has nothing smaller to fall back on.
            tries = len(families) + (first.rows >= 1000)
            return replace(trial, limit=max(trial.limit, left / tries, family.start_seconds))
    return None


def _on_another_split(ledger: Ledger, sizing: Sizing, left: float) -> BlendTrial | None:
    """The first candidate again, for a worker that would otherwise wait for its first timing.

    A family that stops at its deadline needs no fallback, so no other family is begun beside it.
    """
    if sizing.racers or not ledger.running or ledger.history.n_scored < len(ledger.history):
        return None
    first = ledger.running[0]
    family = ledger.candidates.family_of(first.candidate)
    split = ledger.missing_split(first.candidate, len(ledger.order))
    if split is None or not family.pace.keeps_time:
        return None
    trial = ledger.trial(first.candidate, split, sizing.first(family), left)
    return replace(trial, limit=first.limit)
