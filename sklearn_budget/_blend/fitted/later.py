"""The blend for rows that are dated after the training range."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypedDict

import numpy as np

from ..._design import Array
from ..._table.timeline import Timeline, mixed_forecast
from ..objectives import BlendObjective
from .correction import Correction, corrected


class LaterBlend(TypedDict):
    """`weights` has a row for each of the `models`' members, and a column for each forecast.

    What they leave of 1 goes to the `constant`. Each member has one of the `corrections`. `shift`
    is added last, to move a quantile as far out as the larger errors of later rows need.
    """

    timeline: Timeline
    models: list[list[bytes]]
    weights: Array
    constant: Any
    corrections: list[Correction | None]
    shift: float


def predict_later(
    blend: LaterBlend,
    members: Sequence[Callable[[Array], Array]],
    X: Array,
    objective: BlendObjective,
) -> Array:
    total = (1 - blend["weights"].sum()) * np.repeat([blend["constant"]], len(X), axis=0)
    for member, own, weights in zip(members, blend["corrections"], blend["weights"], strict=True):
        predict = partial(_corrected, member, own)
        total += mixed_forecast(predict, X, blend["timeline"], weights, objective.continued)
    return total + blend["shift"]


def _corrected(predict: Callable[[Array], Array], own: Correction | None, X: Array) -> Array:
    return corrected(predict(X), own)
