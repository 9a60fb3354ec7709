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

from .._design import Array
from .dates import DAY, calendar

N_ANCHORS, N_FORECASTS = 3, 5
_WEEK, _YEAR = 7 * DAY, 365.2425 * DAY
_CYCLES = _YEAR, _YEAR / 12, _WEEK, DAY  # of the calendar's parts, which follow a date's column
_LATEST_SHARE, _RECENT_SHARE = 0.2, 0.08  # of all rows, and of the others
_LEAST_ROWS, _LEAST_DATES, _SAMPLED = 20, 4, 20_000

#: `(near, far, steps, start)`: so many steps on from `start`, where a step is from `far` to `near`.
Continuation = Callable[[Array, Array, Array, Array], Array]


class Timeline(TypedDict):
    """The matrix's column of dates, and the last that a model has seen.

    `span` is the seconds covered by the rows on which the forecasts were tried. The rows take
    turns to use the `last_dates` as their first anchor.
    """

    column: int
    end: float
    span: float
    last_dates: Array


@dataclass(frozen=True)
class DatedSplit:
    """`test` has some of the latest rows. The timelines are of the other rows, and of all."""

    is_latest: Array
    test: Array
    earlier: Timeline
    whole: Timeline


def split_by_date(X: Array, columns: Sequence[int], most_rows: int, seed: int) -> DatedSplit | None:
    """Of several `columns` of dates, the rows go by the latest: a sale's, and not a birth's."""
    cuts = {j: cut for j in columns if (cut := _last_earlier_date(X[:, j])) is not None}
    if not cuts:
        return None
    column = max(cuts, key=cuts.__getitem__)
    dates, cut, rng = X[:, column], cuts[column], np.random.default_rng(seed)
    latest, earlier = np.flatnonzero(dates > cut), np.sort(dates[dates <= cut])
    test = np.sort(rng.choice(latest, min(len(latest), most_rows), replace=False))
    # One date's luck would decide whether the last date is a good guide, so several are tried.
    recent = earlier[(rng.uniform(1 - _RECENT_SHARE, 1, len(test)) * len(earlier)).astype(np.intp)]
    span, end = cut - float(earlier[0]), float(dates[latest].max())
    return DatedSplit(
        dates > cut,
        test,
        Timeline(column=column, end=cut, span=span, last_dates=recent),
        Timeline(column=column, end=end, span=span, last_dates=np.array([end])),
    )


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
    rows, column = X.copy(), timeline["column"]
    rows[:, column] = dates = _anchors(X[:, column], timeline)[anchor]
    for slot, (part, cycle) in enumerate(zip(calendar(dates), _CYCLES, strict=True), column + 1):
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
    steps = (dates - known[start]) / (known[1] - known[2])
    return continued(at_anchor(1), at_anchor(2), steps, at_anchor(start))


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
