"""Predicting rows that are dated after the training range.

No model knows those dates, so it is asked about the same row at dates that it does know: the last
date, the same time of the last year, and the same time of an earlier year. A *forecast* is one of
those answers, or one with the trend between the last two carried on.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypedDict

import numpy as np

from ..._design import Array
from ..._table.dates import DAY, calendar
from ..objective import BlendObjective

N_ANCHORS, N_FORECASTS = 3, 5
_WEEK, _YEAR = 7 * DAY, 365.2425 * DAY
_CYCLES = _YEAR, _YEAR / 12, _WEEK, DAY  # of the calendar's parts, which follow a date's column


class Timeline(TypedDict):
    """The matrix's column of dates, and the last that a model has seen.

    `span` is the seconds covered by the rows on which the forecasts were tried. The rows take
    turns to use the `last_dates` as their first anchor.
    """

    column: int
    end: float
    span: float
    last_dates: Array


class LaterBlend(TypedDict):
    """`weights` has a row for each of the `models`' members, and a column for each forecast.

    What they leave of 1 goes to the `constant`.
    """

    timeline: Timeline
    models: list[list[bytes]]
    weights: Array
    constant: Any


def are_later(X: Array, timeline: Timeline) -> Array:
    return X[:, timeline["column"]] > timeline["end"]


def anchors(dates: Array, timeline: Timeline) -> Array:
    """The three known dates for each later one. Under two years, a third stands for a year."""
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
    rows[:, column] = dates = anchors(X[:, column], timeline)[anchor]
    for slot, (part, cycle) in enumerate(zip(calendar(dates), _CYCLES, strict=True), column + 1):
        if timeline["span"] < (2 if anchor else 1) * cycle:
            rows[:, slot] = part
    return rows


def forecast(
    number: int,
    at_anchor: Callable[[int], Array],
    dates: Array,
    timeline: Timeline,
    objective: BlendObjective,
) -> Array:
    """`at_anchor` gives a model's predictions for the rows at one of their three anchors."""
    if number < N_ANCHORS:
        return at_anchor(number)
    known, start = anchors(dates, timeline), number - N_ANCHORS
    steps = (dates - known[start]) / (known[1] - known[2])
    return objective.continued(at_anchor(1), at_anchor(2), steps, start=at_anchor(start))


def predict_later(
    blend: LaterBlend,
    members: Sequence[Callable[[Array], Array]],
    X: Array,
    objective: BlendObjective,
) -> Array:
    timeline, weights = blend["timeline"], blend["weights"]
    total = (1 - weights.sum()) * np.repeat([blend["constant"]], len(X), axis=0)
    for predict, own in zip(members, weights, strict=True):
        at_anchor = cache(lambda anchor, predict=predict: predict(redated(X, timeline, anchor)))
        for number in np.flatnonzero(own).tolist():
            given = at_anchor, X[:, timeline["column"]], timeline, objective
            total += own[number] * forecast(number, *given)
    return total
