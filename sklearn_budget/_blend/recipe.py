"""What a search has settled, as plain data from which the same blend can be fitted again."""

from typing import Any, TypedDict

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
    """`models` are the user's own, if the members are. The rest is as in the fitted blend."""

    objective: dict[str, Any]
    classes: list[Any] | None
    models: Any
    most_numbers: int | None
    members: list[RecipeMember]
    weights: list[float]
    later: LaterRecipe | None
    is_temperature_scaled: bool
    constant_share: float
    rescaling: tuple[float, float]
    prior_rows: float | None
    threshold: Any
