"""The blend for rows that are dated after the training range."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np

from ..._design import Array
from ..._table.timeline import Timeline, mixed_forecast
from ..objective import BlendObjective


class LaterBlend(TypedDict):
    """`weights` has a row for each of the `models`' members, and a column for each forecast.

    What they leave of 1 goes to the `constant`.
    """

    timeline: Timeline
    models: list[list[bytes]]
    weights: Array
    constant: Any


def predict_later(
    blend: LaterBlend,
    members: Sequence[Callable[[Array], Array]],
    X: Array,
    objective: BlendObjective,
) -> Array:
    total = (1 - blend["weights"].sum()) * np.repeat([blend["constant"]], len(X), axis=0)
    for predict, weights in zip(members, blend["weights"], strict=True):
        total += mixed_forecast(predict, X, blend["timeline"], weights, objective.continued)
    return total
