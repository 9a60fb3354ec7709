"""Rows that are dated after the training range, and the latest training rows that stand for them.

No model knows those dates, so it is asked about the same row at dates that it does know, which are
the row's *anchors*: the last date, the same time of the last year, and the same time of an earlier
year. A *forecast* is one of those answers, or one with the trend between the last two carried on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from .._design import Array
from .dates import DAY, calendar

N_ANCHORS, N_FORECASTS = 3, 5
_WEEK, _YEAR = 7 * DAY, 365.2425 * DAY
_CYCLES = _YEAR, _YEAR / 12, _WEEK, DAY  # of the calendar's parts, which follow a date's column
DATE_WIDTH = 1 + len(_CYCLES)
_LATEST_SHARE, _RECENT_SHARE = 0.2, 0.08  # of all rows, and of the others
_LEAST_ROWS, _LEAST_DATES, _SAMPLED = 6, 4, 20_000
_LEAST_CORRELATION = 0.5  # with the rows' dates, of a column of dates that moves with them

#: `(near, far, steps, start)`: so many steps on from `start`, where a step is from `far` to `near`.
Continuation = Callable[[Array, Array, Array, Array], Array]


class Timeline(TypedDict):
    """The matrix's column of dates, and the last that a model has seen.

    `span` is the seconds covered by the rows on which the forecasts were tried. The rows take
    turns to use the `last_dates` as their first anchor. The dates in `companions` move with those
    in `column`, as a delivery does with its order. No forecast is below `least`.
    """

    column: int
    end: float
    span: float
    last_dates: Array
    companions: list[int]
    least: Array


@dataclass(frozen=True)
class DatedSplit:
    """`test` has some of the latest rows. The timelines are of the other rows, and of all."""

    is_latest: Array
    test: Array
    earlier: Timeline
    whole: Timeline


def least_forecast(y: Array) -> Array:
    """0 for a target that is never negative."""
    return np.where(y.min(axis=0) < 0, -np.inf, 0)


def split_by_date(
    X: Array, columns: Sequence[int], least: Array, most_rows: int, seed: int
) -> DatedSplit | None:
    """Of several `columns` of dates, the rows go by the latest: a sale's, and not a birth's."""
    cuts = {j: cut for j in columns if (cut := _last_earlier_date(X[:, j])) is not None}
    if not cuts:
        return None
    column = max(cuts, key=cuts.__getitem__)
    dates, cut, rng = X[:, column], cuts[column], np.random.default_rng(seed)
    usual = _without_strays(np.sort(dates[~np.isnan(dates)]))
    earlier, end = usual[usual <= cut], float(usual[-1])
    latest = np.flatnonzero(is_latest := (dates > cut) & (dates <= end))
    if not len(latest) or cut <= usual[0]:
        return None
    test = np.sort(rng.choice(latest, min(len(latest), most_rows), replace=False))
    # One date's luck would decide whether the last date is a good guide, so several are tried.
    recent = earlier[(rng.uniform(1 - _RECENT_SHARE, 1, len(test)) * len(earlier)).astype(np.intp)]
    ranks = pd.DataFrame(X[:: len(X) // _SAMPLED + 1, list(columns)], columns=columns).rank()
    companions = [
        j for j, r in ranks.corr()[column].items() if j != column and r > _LEAST_CORRELATION
    ]
    whole = Timeline(
        column=column,
        end=end,
        span=cut - float(usual[0]),
        last_dates=np.array([end]),
        companions=companions,
        least=least,
    )
    return DatedSplit(is_latest, test, whole | {"end": cut, "last_dates": recent}, whole)


def _without_strays(dates: Array) -> Array:
    """Of sorted dates. A stray, such as 1970 or 9999, is cut off by a gap as long as the bulk."""
    tenth = len(dates) // 10
    gaps = np.flatnonzero(np.diff(dates) > max(dates[-1 - tenth] - dates[tenth], _WEEK)) + 1
    first = gaps[gaps <= tenth].max(initial=0)
    return dates[first : gaps[gaps >= len(dates) - tenth].min(initial=len(dates))]


def _last_earlier_date(dates: Array) -> float | None:
    """None if the dates are too few, or mostly missing."""
    some = dates[:: len(dates) // _SAMPLED + 1]
    known = np.sort(some[~np.isnan(some)])
    if 2 * len(known) <= len(some) or len(distinct := np.unique(known)) < _LEAST_DATES:
        return None
    cut = min(known[int((1 - _LATEST_SHARE) * len(known))], distinct[-2])
    return float(cut) if cut > known[0] and np.count_nonzero(known > cut) >= _LEAST_ROWS else None


def are_later(X: Array, timeline: Timeline) -> Array:
    return X[:, timeline["column"]] > timeline["end"]


def _anchors(dates: Array, timeline: Timeline) -> Array:
    """Under two years, a third of the span stands for a year."""
    end, span = timeline["end"], timeline["span"]
    period = _YEAR if span >= 2 * _YEAR else span / 3

    def back(periods: Any) -> Any:
        """In whole weeks, so that the day of the week and the time of day stay."""
        return np.round(periods * period / _WEEK) * _WEEK if period > _WEEK else periods * period

    recent = dates - back(np.ceil((dates - end) / period))
    last = np.resize(timeline["last_dates"], len(dates))
    return np.array([last, recent, recent - back(max(span / 3 // period, 1))])


def redated(X: Array, timeline: Timeline, anchor: int) -> Array:
    """A row keeps its place in a cycle, such as the year, only if the cycle has been seen whole.

    Otherwise that place is the date by another name. A trend needs the cycle seen twice.
    """
    rows, own = X.copy(), X[:, timeline["column"]]
    known = _anchors(own, timeline)[anchor]
    for column in (timeline["column"], *timeline["companions"]):
        rows[:, column] = dates = known + (X[:, column] - own)
        parts = zip(calendar(dates), _CYCLES, strict=True)
        for slot, (part, cycle) in enumerate(parts, column + 1):
            if timeline["span"] < (2 if anchor else 1) * cycle:
                rows[:, slot] = part
    return rows


def forecast(
    number: int,
    at_anchor: Callable[[int], Array],
    dates: Array,
    timeline: Timeline,
    continued: Continuation,
) -> Array:
    """`at_anchor` gives a model's predictions for the rows at one of their anchors."""
    if number < N_ANCHORS:
        return at_anchor(number)
    known, start = _anchors(dates, timeline), number - N_ANCHORS
    # A trend is carried on for at most as long as it has been seen.
    steps = np.minimum(dates - known[start], timeline["span"]) / (known[1] - known[2])
    return np.maximum(
        continued(at_anchor(1), at_anchor(2), steps, at_anchor(start)), timeline["least"]
    )


def mixed_forecast(
    predict: Callable[[Array], Array],
    X: Array,
    timeline: Timeline,
    weights: Array,
    continued: Continuation,
) -> Array:
    """The weighted sum of one model's forecasts for these later rows."""
    at_anchor = cache(lambda anchor: predict(redated(X, timeline, anchor)))
    given = at_anchor, X[:, timeline["column"]], timeline, continued
    return np.sum([weights[k] * forecast(k, *given) for k in np.flatnonzero(weights).tolist()], 0)
