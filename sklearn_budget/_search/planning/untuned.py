"""The untuned fit: the estimator's own values on all rows, which `auto` must not do worse than.

While that fit is within reach, its time is kept back, and only a candidate that has been shown to
beat it can win.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._engine.costs import Costs
from ..._engine.trials import FINAL
from ..trials import SearchHistory, SearchTrial
from .forecast import Forecast
from .opening import LEAST_TEST_ROWS, LOOK_SHARE
from .problem import Problem
from .race import CONTEST, luckiest_gain, row_noise
from .sizing import ALL_ROWS_MARGIN, FIRST_ROWS, extended_time, final_trial
from .standings import Standings

# On fewer rows, a booster's time is mostly that of its leaves, and says little about more rows.
LEAF_BOUND_ROWS = 20_000
# Shares of the time that the untuned fit may not need: for rivals, and for one more timing.
RIVALS_SHARE, TIMING_SHARE = 1 / 4, 1 / 2
FIXED_COST = 1.3  # timings on different rows that are within this factor show only a fixed cost


class UntunedFit:
    """What the history says about the untuned fit.

    `anchor` is the search's first candidate. `standings` is None until there is a score.
    """

    def __init__(
        self,
        problem: Problem,
        costs: Costs,
        history: SearchHistory,
        running: Sequence[SearchTrial],
        anchor: int,
        left: float,
        standings: Standings | None,
    ) -> None:
        self._problem, self._costs, self._history = problem, costs, history
        self._anchor, self._left, self.standings = anchor, left, standings
        self._split = history.splits[0]
        own = [trial for trial in [*history, *running] if trial.candidate == anchor]
        self._timings = [trial for trial in own if trial.outcome.status == "scored"]
        is_begun = any((t.split, t.n_samples) == (FINAL, problem.n_rows) for t in own)
        applies = (
            problem.has_final_fit
            and problem.chooses_winner
            and problem.penalty is None
            and problem.space.is_untuned(anchor)
            and history[anchor].status in ("skipped", "scored")
            and history[anchor].lost is None
        )
        self._is_made = applies and history[anchor].final_rows >= problem.n_rows
        self._is_within_reach = (
            applies
            and not is_begun
            and self._least_cost <= left + problem.grace
            and self._next_step is not None
        )
        self.is_pending = self._is_within_reach and history.final_rows < problem.n_rows

    @cached_property
    def ranking(self) -> list[int]:
        """The standings, led by the best candidate that is no worse than the untuned fit."""
        if (standings := self.standings) is None:
            return []
        ranking, anchor = standings.ranking, self._anchor
        if not self._timings or not (self._is_made or self._is_within_reach):
            return ranking
        able = (c for c in ranking if c == anchor or self._is_beaten_by(c, standings))
        return list(dict.fromkeys([next(able, anchor), *ranking]))

    @cached_property
    def reserve(self) -> float:
        """What to keep back for the untuned fit.

        A rival that leads on whole splits may yet lose on further splits, so it frees no time.
        """
        if not self.is_pending or not (self._timings or self._costs.exact):
            return 0.0
        if not (self._is_unbeaten or self._history[self._anchor].whole):
            return 0.0
        bound = float(self._costs.bound(self._anchor, self._problem.n_rows, final=True))
        budget = self._problem.budget
        but_for_rivals = budget - RIVALS_SHARE * (budget - self._expected)
        return min(bound, ALL_ROWS_MARGIN * self._expected, max(but_for_rivals, self._expected))

    def sparing(self, trials: list[SearchTrial]) -> list[SearchTrial]:
        """The trials that leave time for the untuned fit, each cut off before that fit is due."""
        if self._is_made:
            return [complete for trial in trials for complete in self._unhurried(trial)]
        if not self.reserve:
            return trials
        spared, spare = [], self._left - self.reserve
        for trial in map(self._without_leap, trials):
            expected = float(self._costs.expected(trial.candidate, trial.n_samples))
            if min(expected, trial.patience) <= spare:
                spared.append(replace(trial, reserve=max(trial.reserve, self._expected)))
            elif trial.candidate == self._anchor and expected <= self._timing_allowance:
                spared.append(trial)
        return spared

    def next(self) -> list[SearchTrial]:
        """The next step towards the untuned fit, unless it is out of reach or a rival is better."""
        is_due = self.is_pending and self._is_unbeaten
        return [self._next_step] if is_due and self._next_step is not None else []

    @cached_property
    def _next_step(self) -> SearchTrial | None:
        """A first score, a timing, or the fit itself."""
        problem, costs, anchor = self._problem, self._costs, self._anchor
        if not self._timings:
            return problem.trial(anchor, self._split, self._first_rows, LEAST_TEST_ROWS, keep=True)
        is_safe = costs.bound(anchor, problem.n_rows, final=True) <= self._left + problem.grace
        if not is_safe and not self._can_abandon and (timing := self._timing()):
            return timing
        is_likely = self._expected <= self._left + problem.grace or self._shows_only_fixed_cost
        if not (is_likely or self._is_booster or costs.can_shorten(anchor)):
            return None
        trial = final_trial(problem, costs, anchor, problem.n_rows, self._left)
        return replace(trial, may_abandon=self._can_abandon and not is_safe)

    @property
    def _is_unbeaten(self) -> bool:
        return not self._timings or self.ranking[0] == self._anchor

    def _is_beaten_by(self, rival: int, standings: Standings) -> bool:
        """A lead must be more than luck. On samples, it must also be likely to hold up."""
        problem, history, forecast = self._problem, self._history, standings.forecast
        theirs = [trial for trial in forecast.trials if trial.candidate == rival][-1]
        ours = [
            trial
            for trial in forecast.trials
            if trial.candidate == self._anchor and not trial.outcome.stopped_short
        ]
        if not ours:
            return False
        seconds = max(self._left, 0) + problem.grace
        rows = int(self._costs.expected_rows(rival, problem.n_rows, seconds, final=True)[0])
        rows = max(rows, history[rival].fitted_rows)
        are_whole = min(theirs.n_samples, ours[-1].n_samples) >= problem.side(theirs.split)
        are_equals = are_whole and rows >= problem.n_rows
        if are_equals and len(history[self._anchor].scores) > 1:
            return True  # the standings have compared the two on further splits
        own = max(trial.outcome.score for trial in ours)
        luck = luckiest_gain(len(standings.tried), row_noise(own, ours[-1]))
        if theirs.outcome.score - own <= luck:
            return False
        if are_equals:
            return True
        most_gain, is_sure = self._curve_extended
        is_clear = theirs.outcome.score - own > luck + most_gain
        return is_clear and (is_sure or self._leads(rival, rows, forecast))

    @cached_property
    def _curve_extended(self) -> tuple[float, bool]:
        """What all rows would add to the anchor's score, if each doubling added as its last did.

        Also whether that extends the curve by no more than the stretch that was measured.
        """
        whole = (t for t in self._timings if t.split == self._split and not t.outcome.stopped_short)
        curve = sorted({math.log(t.n_samples): t.outcome.score for t in whole}.items())
        if len(curve) < 2:
            return 0.0, False
        (before, earlier), (last, score) = curve[-2:]
        rest = math.log(self._problem.n_rows) - last
        return abs(score - earlier) / (last - before) * rest, rest <= last - curve[0][0]

    def _leads(self, rival: int, rows: int, forecast: Forecast) -> bool:
        """Whether the rival on these rows is forecast to beat the untuned fit, beyond doubt."""
        fits = np.array([rival, self._anchor]), np.array([rows, self._problem.n_rows])
        contrast = np.array([1, -1])
        doubt = math.sqrt(max(contrast @ forecast.process.covariance(fits) @ contrast, 0))
        return bool(contrast @ forecast.merits(fits) > CONTEST * doubt)

    def _without_leap(self, trial: SearchTrial) -> SearchTrial:
        """Fewer rows for the anchor, to show its curve or lest a slow trial take the reserve."""
        problem, costs, rows = self._problem, self._costs, trial.n_samples
        if trial.candidate != self._anchor or problem.rounds:
            return trial
        if not self._timings:  # with declared costs, its first trial may be its only one
            is_sample = rows < problem.side(trial.split)
            rows = min(problem.size_from(rows / 4, trial.split), rows) if is_sample else rows
        elif rows > (trusted := costs.reach * self._history[self._anchor].scored_rows):
            is_safe = costs.bound(self._anchor, rows) * (1 + problem.n_rows / rows) <= self._left
            rows = rows if is_safe else problem.size_from(trusted / 2, trial.split)
        return replace(trial, n_samples=rows)

    def _unhurried(self, trial: SearchTrial) -> list[SearchTrial]:
        """Only a score with all of the anchor's rounds can be compared with a rival's."""
        if trial.candidate != self._anchor or trial.rounds != "own":
            return [trial]
        is_in_time = self._costs.expected(self._anchor, trial.n_samples) <= self._left / 2
        return [replace(trial, patience=self._left, limit=math.inf)] * bool(is_in_time)

    def _timing(self) -> SearchTrial | None:
        """A scored fit on more rows, which brings all rows nearer to the reach of the timings."""
        problem, costs, last = self._problem, self._costs, self._timings[-1]
        timed = self._history[self._anchor].scored_rows
        if costs.reach * timed >= problem.n_rows or last.outcome.stopped_short:
            return None
        sizes = problem.sizes_on(self._split)
        is_useful = (sizes >= 2 * timed) & (sizes < 2 * problem.n_rows / costs.reach)
        sizes = sizes[is_useful & (costs.expected(self._anchor, sizes) <= self._timing_allowance)]
        if not sizes.size:
            return None
        options = {"keep": True, "rounds": "own"}
        return problem.trial(self._anchor, self._split, sizes[-1], last.n_test_samples, **options)

    @cached_property
    def _expected(self) -> float:
        """Far beyond its timings the cost model is cautious, so their own trend counts too."""
        n_rows = self._problem.n_rows
        expected = float(self._costs.expected(self._anchor, n_rows, final=True))
        if self._costs.exact or self._problem.rounds is not None:
            return expected
        plain = (trial for trial in self._timings if not trial.outcome.warming)
        seconds = {t.n_samples: t.outcome.fit_time + t.outcome.handling_time for t in plain}
        return min(expected, extended_time(seconds, n_rows))

    @cached_property
    def _least_cost(self) -> float:
        """An optimistic cost of the untuned fit, with that of a first score if there is none."""
        if self._costs.exact:
            first = 0 if self._timings else self._costs.expected(self._anchor, self._first_rows)
            return self._expected + float(first)
        if not self._timings:
            return 0.0
        n_rows, largest = self._problem.n_rows, max(self._timings, key=lambda t: t.n_samples)
        timed = float(self._costs.expected(self._anchor, largest.n_samples, final=True))
        if self._costs.reach * largest.n_samples >= n_rows and not self._is_booster:
            return min(timed * n_rows / largest.n_samples, self._expected)
        least = self._expected / ALL_ROWS_MARGIN
        if self._can_abandon:
            return min(least, timed * max(n_rows / max(largest.n_samples, LEAF_BOUND_ROWS), 1))
        return min(least, timed) if self._shows_only_fixed_cost else least

    @cached_property
    def _shows_only_fixed_cost(self) -> bool:
        """Whether no timing has grown with the rows, and a few more would use up the budget."""
        seconds = [trial.outcome.fit_time for trial in self._timings]
        is_flat = seconds[-1] <= FIXED_COST * min(seconds)
        is_dear = min(seconds) > LOOK_SHARE * self._problem.budget
        return is_flat and is_dear and not self._costs.exact

    @property
    def _timing_allowance(self) -> float:
        if self._costs.exact:
            return 0.0
        if self._can_abandon:  # the fit on all rows times itself
            return LOOK_SHARE * self._problem.budget
        return TIMING_SHARE * (self._left - self._least_cost)

    @property
    def _first_rows(self) -> int:
        problem = self._problem
        rows = 0 if self._costs.exact else max(FIRST_ROWS, 2 * problem.min_rows)
        return problem.size_from(rows, self._split)

    @property
    def _is_booster(self) -> bool:
        return self._problem.rounds is not None and self._problem.rounds.is_booster

    @property
    def _can_abandon(self) -> bool:
        """Whether a fit on all rows shows its pace within a few rounds."""
        return self._problem.rounds is not None and self._problem.rounds.reports_each_round
