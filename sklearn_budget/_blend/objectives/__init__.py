"""The losses that a blend can minimise.

To add one, subclass `NumericObjective`, and enter the class in `OBJECTIVES` and in `names.py`.
"""

from typing import Any

from .base import BlendObjective, Coding, NumericObjective
from .deviance import TweedieObjective
from .log_loss import LEAST_CHANCE, LogLossObjective
from .robust import (
    AbsoluteErrorObjective,
    HuberObjective,
    PercentageErrorObjective,
    QuantileObjective,
)
from .squared import (
    AsinhCoded,
    SquaredAsinhObjective,
    SquaredErrorObjective,
    SquaredLogObjective,
    best_bend,
)

__all__ = [
    "LEAST_CHANCE",
    "OBJECTIVES",
    "AbsoluteErrorObjective",
    "AsinhCoded",
    "BlendObjective",
    "Coding",
    "HuberObjective",
    "LogLossObjective",
    "NumericObjective",
    "PercentageErrorObjective",
    "QuantileObjective",
    "SquaredAsinhObjective",
    "SquaredErrorObjective",
    "SquaredLogObjective",
    "TweedieObjective",
    "best_bend",
    "objective_from",
]

_KINDS: list[type[BlendObjective]] = [LogLossObjective, TweedieObjective, HuberObjective]
_KINDS += [SquaredErrorObjective, SquaredAsinhObjective, SquaredLogObjective]
_KINDS += [QuantileObjective, AbsoluteErrorObjective, PercentageErrorObjective]
OBJECTIVES = {kind.name: kind for kind in _KINDS}


def objective_from(state: dict[str, Any]) -> BlendObjective:
    settings = dict(state)
    return OBJECTIVES[settings.pop("name")](**settings)
