"""Complexity penalties, for the `penalty` parameter of a search.

Each is called as ``penalty(params, n_samples)``, and is in the units of the score: choose `scale`
near the size of the loss. Any other function with that signature serves as well.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ._common.checks import check_number
from ._common.stored import Stored

__all__ = ["DimensionPenalty", "FastDimensionPenalty", "NormPenalty"]

_Size = str | Callable[[Mapping[str, Any]], float]


@dataclass(frozen=True)
class DimensionPenalty(Stored):
    """``scale * sqrt(d / n)``, for a class of dimension d fitted on n rows.

    Parameters
    ----------
    dimension : str or callable
        The name of the searched parameter that is d, or a function from a candidate's
        parameters to d.
    scale : float, default=1.0

    Examples
    --------
    >>> from sklearn_budget.penalties import DimensionPenalty
    >>> DimensionPenalty("k", scale=2.0)({"k": 4}, 100)
    0.4
    """

    dimension: _Size
    scale: float = 1.0

    def __call__(self, params: Mapping[str, Any], n_samples: int) -> float:
        return _scale(self.scale) * math.sqrt(
            _read("dimension", self.dimension, params) / n_samples
        )


@dataclass(frozen=True)
class FastDimensionPenalty(Stored):
    """``scale * d * log(n) / n``: the fast rate, for losses such as squared error.

    Parameters
    ----------
    dimension : str or callable
        The name of the searched parameter that is d, or a function from a candidate's
        parameters to d.
    scale : float, default=1.0

    Examples
    --------
    >>> from sklearn_budget.penalties import FastDimensionPenalty
    >>> penalty = FastDimensionPenalty(lambda params: params["degree"] + 1)
    >>> round(penalty({"degree": 3}, 100), 3)
    0.184
    """

    dimension: _Size
    scale: float = 1.0

    def __call__(self, params: Mapping[str, Any], n_samples: int) -> float:
        dimension = _read("dimension", self.dimension, params)
        return _scale(self.scale) * dimension * math.log(n_samples) / n_samples


@dataclass(frozen=True)
class NormPenalty(Stored):
    """``scale * r / sqrt(n)``, for coefficients within a ball of radius r fitted on n rows.

    Parameters
    ----------
    radius : str or callable
        The name of the searched parameter that is r, or a function from a candidate's
        parameters to r.
    scale : float, default=1.0

    Examples
    --------
    >>> from sklearn_budget.penalties import NormPenalty
    >>> NormPenalty(lambda params: params["C"] ** 0.5)({"C": 9.0}, 100)
    0.3
    """

    radius: _Size
    scale: float = 1.0

    def __call__(self, params: Mapping[str, Any], n_samples: int) -> float:
        return _scale(self.scale) * _read("radius", self.radius, params) / math.sqrt(n_samples)


def _scale(scale: float) -> float:
    return check_number("The penalty's scale", scale, at_least=0)


def _read(what: str, size: _Size, params: Mapping[str, Any]) -> float:
    if not callable(size) and size not in params:
        raise ValueError(
            f"The penalty's {what} is {size!r}, which is not among the candidate's parameters "
            f"({', '.join(params)})."
        )
    value = size(params) if callable(size) else params[size]
    return check_number(f"The penalty's {what}", value, at_least=0)
