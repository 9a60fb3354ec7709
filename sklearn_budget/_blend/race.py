"""Spending a budget that is too short for all the rows, by the families' learning curves.

Several rich models of a few rows each would lose to the best family with the whole budget. So each
family's first candidate gets a short fit, and those that are not far behind get a longer one. The
two give a curve of error against time, and the family whose curve ends lowest gets the time that
is left. It reads no clock and no data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from .._engine.timing import LearnedCosts
from .families.base import Family
from .families.pacing import LEAST_ROWS, Allowance
from .ledger import Ledger
from .sizing import Sizing
from .trials import BlendTrial

_GROWTH = 3.0  # of the time, from the first fit to the second
_IN_TOUCH = 0.7  # of the leader's gain over a constant: a family with less gets no second fit
_SHRINKAGE = 0.7  # of what one such growth gains, over what the one before it gained
_FIRST_GAIN = 0.2  # of what a first fit has gained over a constant, that one such growth adds
_LEAST_GROWTH = 1.5  # of the time, for a last fit to be worth making
_LAST_SHARE = 0.62  # of the time, that is kept for the last fit
_FITTING_SHARE = 0.97  # of its time, before that of predicting is taken off
# Of the time that is left, at most, for a pass over the rest of a source: if its family leads, and
# if another does.
_LEADERS_PASS, _CHASERS_PASS = 0.85, 0.45
_AFTER_PASS = 2.0  # seconds that the fit after it needs. A shorter pass would only start up


@dataclass(frozen=True)
class Curve:
    """One candidate's trials in order of time, and the error of each that was scored."""

    candidate: int
    family: Family
    trials: list[BlendTrial]
    errors: list[float]
    constant_error: float

    @property
    def scored(self) -> list[BlendTrial]:
        return [trial for trial in self.trials if trial.outcome.status == "scored"]

    def is_complete(self, side: int) -> bool:
        """Whether its last fit had all the rows, and all the time that it could use."""
        last = self.scored[-1]
        has_spare = last.outcome.fit_time < last.seconds / 2 and not last.outcome.was_hurried
        return last.n_samples >= side and (has_spare or not self.family.pace.keeps_time)

    @property
    def shown_share(self) -> float:
        """Of what its family can do."""
        return self.family.pace.first_fit_shows if len(self.scored) == 1 else 1.0

    def is_open(self, side: int) -> bool:
        """Whether a longer fit could do better. It would lack what a pass has taught the last."""
        return not (self.is_complete(side) or self.trials[-1].streaming)

    def forecast(self, seconds: float, side: int) -> float:
        """Its error after so long."""
        if self.is_complete(side):
            return self.errors[-1]
        *earlier, last = self.errors
        gain = (
            _SHRINKAGE * (earlier[-1] - last)
            if earlier
            else _FIRST_GAIN * min(self.constant_error - last, last)
        )
        steps = math.log(max(seconds / self.scored[-1].seconds, 1), _GROWTH)
        return last - max(gain, 0) * (1 - _SHRINKAGE**steps) / (1 - _SHRINKAGE)

    def seconds_within(self, left: float) -> float:
        """For a fit that leaves time to predict, which takes longer for a larger model."""
        last = self.scored[-1]
        growth = max(left / (last.outcome.fit_time + last.outcome.score_time), 1)
        return max(_FITTING_SHARE * left - last.outcome.score_time * growth**0.25, left / 2)


class Race:
    """`error` gives that of a scored trial, on the scale of `constant_error`.

    With `may_stream`, the rows are a sample of a source over which a pass can still be made.
    """

    def __init__(
        self,
        sizing: Sizing,
        costs: LearnedCosts[BlendTrial],
        error: Callable[[BlendTrial], float],
        constant_error: float,
        *,
        may_stream: bool = False,
    ) -> None:
        self._sizing, self._costs, self._may_stream = sizing, costs, may_stream
        self._error, self._constant_error = error, constant_error
        self._seconds = 0.0  # that were left when it began
        self.is_over = False

    def next(self, ledger: Ledger, left: float) -> BlendTrial | None:
        """None while it waits for a trial, and once it `is_over`."""
        self._seconds = self._seconds or left + self._sizing.probe_seconds
        curves, spare = self._curves(ledger), left - _LAST_SHARE * self._seconds
        if (trial := self._first_fit(ledger, curves, left, spare)) is not None:
            return trial
        if any(not running.ends_race for running in ledger.running):
            return None
        scored = [c for c in curves if c.trials and c.trials[-1].outcome.status == "scored"]
        contenders = self._in_touch(scored, ledger.side)
        trial = (
            self._second_fit(ledger, contenders, left, spare)
            or self._streamed_fit(ledger, contenders, left)
            or self._last_fit(ledger, contenders, left)
        )
        if trial is None:
            self.is_over = True
            self._drop_hopeless(ledger, curves)
        return trial

    def _first_fit(
        self, ledger: Ledger, curves: list[Curve], left: float, spare: float
    ) -> BlendTrial | None:
        """All but the quickest must come from the time that the last fit can `spare`."""
        seconds = self._sizing.probe_seconds
        for curve in curves:
            first = self._sizing.first(curve.family)
            has_time = left > 4 * seconds if first.seconds == seconds else spare > first.seconds
            if has_time and not curve.trials:
                trial = ledger.trial(curve.candidate, ledger.order[0], first, left)
                return replace(trial, limit=max(trial.limit, curve.family.start_seconds))
        for curve in curves:
            is_late = [trial.outcome.status for trial in curve.trials] == ["timeout"]
            if is_late and spare > _GROWTH * seconds:
                return self._trial(ledger, curve, _GROWTH * seconds, left)
        return None

    def _second_fit(
        self, ledger: Ledger, curves: list[Curve], left: float, spare: float
    ) -> BlendTrial | None:
        """A pass comes first: its first fit was mostly setting up, and says least of its speed."""
        curves = sorted(curves, key=lambda curve: not curve.family.pace.sees_every_row)
        for curve in curves if len(curves) > 1 else []:
            seconds = _GROWTH * curve.trials[-1].seconds
            if len(curve.scored) == 1 and curve.is_open(ledger.side) and spare > seconds:
                return self._trial(ledger, curve, seconds, left)
        return None

    def _drop_hopeless(self, ledger: Ledger, curves: list[Curve]) -> None:
        """Beside a pass over a source, a model of the sample may have nothing to add."""
        fits = (trial for curve in curves for trial in curve.scored)
        if any(trial.n_seen > ledger.n_rows for trial in fits):
            gains = {c.family.name: self._constant_error - c.errors[-1] for c in curves if c.errors}
            names = {name for name in gains if gains[name] >= _IN_TOUCH * max(gains.values())}
            ledger.candidates.exhausted |= ledger.candidates.families.keys() - names

    def _curves(self, ledger: Ledger) -> list[Curve]:
        curves, candidates = [], ledger.candidates
        for family in self._sizing.racers:
            trials = ledger.trials_of.get(candidate := candidates.portfolios[family.name][0], [])
            trials = [trial for trial in trials if trial.split == ledger.order[0]]
            errors = [self._error(trial) for trial in trials if trial.outcome.status == "scored"]
            curves.append(Curve(candidate, family, trials, errors, self._constant_error))
        return curves

    def _trial(self, ledger: Ledger, curve: Curve, seconds: float, left: float) -> BlendTrial:
        """With as many rows as the time buys. After a timeout, it starts again with fewer."""
        last, side = curve.trials[-1], ledger.side
        if last.outcome.status == "timeout":
            rows = max(last.n_samples // 4, min(LEAST_ROWS // 4, side))
        elif curve.family.pace.sees_every_row:
            rows = side
        elif curve.family.pace.keeps_time:
            rows = curve.family.pace.rows_in(seconds, last)
        else:
            self._costs.update(ledger.history)
            rows = max(
                int(self._costs.expected_rows(curve.candidate, side, seconds)[0]), last.n_samples
            )
        allowance = Allowance(min(rows, side), seconds, seconds)
        return ledger.trial(curve.candidate, ledger.order[0], allowance, left)

    def _in_touch(self, curves: list[Curve], side: int) -> list[Curve]:
        """The best first, by their errors at the time of a second fit."""
        seconds = _GROWTH * self._sizing.probe_seconds
        curves = sorted(curves, key=lambda curve: curve.forecast(seconds, side))
        gains = [self._constant_error - curve.forecast(seconds, side) for curve in curves]
        best = max(gains, default=0)
        pairs = zip(curves, gains, strict=True)
        return [c for c, gain in pairs if best <= 0 or gain >= _IN_TOUCH * c.shown_share * best]

    def _long_fit(self, ledger: Ledger, curve: Curve, left: float) -> BlendTrial:
        trial = self._trial(ledger, curve, seconds := curve.seconds_within(left), left)
        return replace(trial, seconds=seconds, limit=math.inf, ends_race=True)

    def _streamed_fit(self, ledger: Ledger, curves: list[Curve], left: float) -> BlendTrial | None:
        """No other family can have the source's other rows, so one that is in touch gets them."""
        for curve in curves:
            if self._may_stream and curve.family.streams:
                self._may_stream = False
                share = _LEADERS_PASS if curve is curves[0] else _CHASERS_PASS
                streaming = min(share * left, left - _AFTER_PASS)
                earlier = max(trial.streaming for trial in curve.trials)
                if streaming > max(_LEAST_GROWTH * earlier, _AFTER_PASS):
                    return replace(self._long_fit(ledger, curve, left), streaming=streaming)
        return None

    def _last_fit(self, ledger: Ledger, curves: list[Curve], left: float) -> BlendTrial | None:
        """For the curve that ends lowest, and then the next, if it may yet beat what is known."""
        best = min((min(curve.errors) for curve in curves), default=0)
        for curve in sorted(curves, key=lambda curve: curve.forecast(left, ledger.side)):
            seconds, last = curve.seconds_within(left), curve.trials[-1]
            may_lead = curve.forecast(seconds, ledger.side) <= best
            if curve.is_open(ledger.side) and may_lead and seconds > _LEAST_GROWTH * last.seconds:
                return self._long_fit(ledger, curve, left)
        return None
