"""What a search has settled, as plain data from which the same blend can be fitted again."""

import copy
from typing import Any, TypedDict

import numpy as np

from .._design import Array
from .fitted.correction import Correction


class RecipeMember(TypedDict):
    """It minimises `objective`, and averages `n_seeds` fits of at most `most_rows` rows.

    `rounds`, `size` and `seconds` are as in `FitRequest`.
    """

    candidate: int
    family: str
    settings: dict[str, Any]
    objective: dict[str, Any]
    rounds: int
    size: int
    seconds: float
    most_rows: int | None
    n_seeds: int
    power: float
    correction: Correction | None


class LaterRecipe(TypedDict):
    """As in `LaterBlend`."""

    members: list[RecipeMember]
    weights: Array
    shift: float


class Recipe(TypedDict):
    """`models` are the user's own, by name. The rest is as in the fitted blend.

    `level` is that of the y for which the corrections and shifts were made.
    """

    objective: dict[str, Any]
    classes: list[Any] | None
    models: dict[str, Any]
    most_numbers: int | None
    members: list[RecipeMember]
    weights: list[float]
    later: LaterRecipe | None
    is_temperature_scaled: bool
    constant_share: float
    rescaling: tuple[float, float]
    prior_rows: float | None
    threshold: Any
    level: tuple[float, float]


def level_of(y: Array, weights: Array | None) -> tuple[float, float]:
    """Its mean, and its mean distance from that."""
    mean = np.average(y, weights=weights)
    return float(mean), float(np.average(np.abs(y - mean), weights=weights))


def at_level(recipe: Recipe, level: tuple[float, float]) -> Recipe:
    """For a y that has moved or grown: whatever is in its units moves and grows with it."""
    (old_mean, old_spread), (mean, spread), moved = recipe["level"], level, copy.deepcopy(recipe)
    growth = spread / old_spread if spread and old_spread else 1.0
    offset, later = mean - growth * old_mean, moved["later"]
    for member in [*moved["members"], *(later["members"] if later else [])]:
        if (own := member["correction"]) is not None:
            member["correction"] = Correction(
                knots=growth * own["knots"] + offset,
                values=growth * own["values"] + offset,
                # Only a deviance has a floor, which must stay positive.
                least=own["least"] * (mean / old_mean if own["least"] > 0 else 1),
            )
    factor, shift = recipe["rescaling"]
    moved["rescaling"] = factor, growth * shift
    if later is not None:
        later["shift"] *= growth
    return moved
