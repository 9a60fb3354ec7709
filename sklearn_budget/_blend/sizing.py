"""How many rows, splits and seconds a candidate gets, judged from the very first fit's time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .._engine.trials import FINAL, History, Trial
from .families import Family
from .recipes import KernelRecipe

_FIRST_ENTRIES, _LEAST_ROWS = 1_000_000, 2000  # of X, in the first fit
_FIRST_SHARE = 0.1  # of the budget
# A candidate gets as many splits as leave each of them this many times the first fit's time, and
# at least so many seconds, which is what a kernel model needs to tune itself.
_EASE, _LEAST_SECONDS = 3.0, 1.1
_SHARE = 0.33
_JUDGED_ROWS = 1000  # held out over all splits: enough to compare candidates on
_LONGEST = 0.6  # of the budget, for any one fit
_FURTHEST = 4  # times the rows seen, for a fit that cannot stop itself
_SHORTEST_KERNEL = 0.5  # seconds
_ROW_SECONDS = 1.4e-4  # that a blend may take to predict a row, for each 20 s of the budget
_LEAST_FITTING, _USUAL_FITTING = 0.4, 0.8


@dataclass(frozen=True)
class Allowance:
    """For one split of a candidate: its rows, the seconds that it may take, and those expected."""

    rows: int
    seconds: float
    cost: float


class Sizing:
    """`budget` is in seconds, on each of `slots` workers. `sides` are the training sides' sizes.

    A search that continues another keeps its `depth`, or that one's members would drop out.
    """

    def __init__(
        self,
        families: Sequence[Family],
        budget: float,
        slots: int,
        sides: Sequence[int],
        test_sizes: Sequence[int],
        width: float,
        depth: int = 0,
    ) -> None:
        self._depth, self._repeats = depth, {family.name: family.repeats for family in families}
        self.budget, self._work, self._n_splits = budget, budget * slots, len(sides)
        self._side, self._least_depth = max(sides), math.ceil(_JUDGED_ROWS / max(test_sizes))
        #: The seconds that the blend may take to predict a row.
        self.row_limit = _ROW_SECONDS * max(budget / 20, 1)
        # A sample is not worth having unless it is a good deal smaller than the whole.
        rows = max(int(_FIRST_ENTRIES * min(budget / 20, 1) / max(width, 1)), _LEAST_ROWS)
        self._first_rows = self._side if self._side < 2 * rows else rows
        self._row_seconds, self._first_repeats = 0.0, 1.0

    def first(self, family: Family) -> Allowance:
        share = _SHARE if is_kernel(family) else _FIRST_SHARE
        return Allowance(self._first_rows, max(share * self.budget, _SHORTEST_KERNEL), 0.0)

    def learn(self, history: History) -> None:
        """A fit that time cut short would have taken longer."""
        first = first_fit(history)
        seconds = first.outcome.fit_time * (3 if first.outcome.was_hurried else 1)
        self._row_seconds = (seconds + 1e-3) / first.n_samples
        self._first_repeats = self._repeats[first.params["family"]]

    @property
    def depth(self) -> int:
        """The splits on which each new candidate is compared.

        Once they hold out enough rows, they grow only as the root of the time. The rest of a longer
        budget, or of further workers, buys more candidates and more thorough fits.
        """
        each = max(
            _EASE * self._row_seconds * self._side, _LEAST_SECONDS * min(self._side / 1000, 1)
        )
        affordable = _SHARE * self._work / each
        worthwhile = max(math.sqrt(2 * affordable), self._least_depth)
        return self._depth or max(int(min(affordable, worthwhile, self._n_splits)), 1)

    def allowance(self, family: Family, effort: int, depth: int, history: History) -> Allowance:
        seconds = min(effort * family.share * self._work / depth, _LONGEST * self.budget)
        own = [t for t in history if t.params["family"] == family.name and t.split != FINAL]
        done = [trial for trial in own if trial.outcome.status == "scored"]
        # What the very first fit would have taken for a row, had it treated classes as this does.
        unit = self._row_seconds * family.repeats / self._first_repeats
        row_seconds = unit * family.cost
        if recent := [trial for trial in done if not trial.outcome.warming][-2 * depth :] or done:
            row_seconds = sum(t.cost for t in recent) / sum(t.n_samples for t in recent)
        if is_kernel(family):  # which samples the rows for itself
            seconds = max(seconds, _SHORTEST_KERNEL)
            cost = min(effort * row_seconds * self._side, seconds)
            return Allowance(self._rows(2 * seconds / unit), seconds, cost)
        rows = seconds / row_seconds
        if keeps_time(family):  # it does better on many rows in haste than on few at leisure
            rows = 2 * seconds / (unit * min(family.cost, 1.5))
        lost = [trial.n_samples for trial in own if trial.outcome.status == "timeout"]
        most = min([self._side, *(n // 4 for n in lost if all(t.n_samples < n for t in done))])
        rows = min(self._rows(rows), max(most, min(self._side, 100)))
        cost = row_seconds * rows
        return Allowance(rows, seconds, min(cost, seconds) if keeps_time(family) else cost)

    def enlarged(self, family: Family, before: Allowance, seconds: float) -> Allowance | None:
        """The most rows that a candidate can have in this time, if that is twice its own."""
        growth = min(seconds, _LONGEST * self.budget) / (before.cost + 1e-3)
        rows = self._rows(before.rows * (growth if keeps_time(family) else min(growth, _FURTHEST)))
        if rows < 1.9 * before.rows:
            return None
        cost = before.cost * rows / before.rows
        return Allowance(rows, max(before.seconds, 1.2 * cost), cost)

    def _rows(self, affordable: float) -> int:
        """A whole side, or one of its halvings, so that candidates share their encodings."""
        halvings = max(math.ceil(math.log2(self._side / max(affordable, 1))), 0)
        return max(self._side >> halvings, min(self._side, _LEAST_ROWS))


def first_fit(history: History) -> Trial:
    """The scored trial that began first. With several workers, another may have ended before it."""
    scored = (trial for trial in history if trial.outcome.status == "scored")
    return min(scored, key=lambda trial: trial.start)


def had_time_to_spare(family: Family, history: History) -> bool:
    """Whether the family's latest candidate had whole sides, and never used half of its time."""
    own = [t for t in history if t.params["family"] == family.name and t.outcome.status == "scored"]
    if not own or not history[own[-1].candidate].whole:
        return False
    latest = [trial for trial in own if trial.candidate == own[-1].candidate]
    return all(t.outcome.fit_time < t.patience / 2 and not t.outcome.was_hurried for t in latest)


def fitting_share(family: Family, history: History) -> float:
    """Of a trial's time. The rest goes on predicting, and on packing and sending the model."""
    for trial in reversed(history.trials):
        if trial.params["family"] == family.name and trial.outcome.status == "scored":
            whole = trial.outcome.fit_time + trial.outcome.score_time
            share = min(trial.outcome.fit_time, trial.patience) / whole
            return min(max(share, _LEAST_FITTING), _USUAL_FITTING)
    return _USUAL_FITTING


def keeps_time(family: Family) -> bool:
    return getattr(family.estimator, "keeps_time", False)


def is_kernel(family: Family) -> bool:
    return isinstance(family.estimator, KernelRecipe)
