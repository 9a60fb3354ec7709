"""Predicting rows that are dated after the training range.

No model knows those dates, so it is asked about the same row at dates that it does know: the last
date, the same time of the last year, and the same time of an earlier year. A *forecast* is one of
those answers, or one with the trend between the last two carried on.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypedDict

import numpy as np

from ..._design import Array
from ..._table.dates import DAY
from ..objective import BlendObjective

N_ANCHORS, N_FORECASTS = 3, 5
_WEEK, _YEAR = 7 * DAY, 365.2425 * DAY


class Timeline(TypedDict):
    """The matrix's column of dates, and the first and the last that a model has seen."""

    column: int
    start: float
    end: float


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
    end, span = timeline["end"], timeline["end"] - timeline["start"]
    period = _YEAR if span >= 2 * _YEAR else span / 3

    def back(periods: Any) -> Any:
        """In whole weeks, so that the day of the week and the time of day stay."""
        return np.round(periods * period / _WEEK) * _WEEK if period > _WEEK else periods * period

    recent = dates - back(np.ceil((dates - end) / period))
    return np.array([np.full(len(dates), end), recent, recent - back(max(span / 3 // period, 1))])


def redated(X: Array, timeline: Timeline, anchor: int) -> Array:
    rows, column = X.copy(), timeline["column"]
    rows[:, column] = anchors(X[:, column], timeline)[anchor]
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
    blend: LaterBlend, members: list[Callable[[Array], Array]], X: Array, objective: BlendObjective
) -> Array:
    timeline, weights = blend["timeline"], blend["weights"]
    total = (1 - weights.sum()) * np.repeat([blend["constant"]], len(X), axis=0)
    for predict, own in zip(members, weights, strict=True):
        at_anchor = cache(lambda anchor, predict=predict: predict(redated(X, timeline, anchor)))
        for number in np.flatnonzero(own).tolist():
            given = at_anchor, X[:, timeline["column"]], timeline, objective
            total += own[number] * forecast(number, *given)
    return total
