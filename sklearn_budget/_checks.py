"""Checks of parameters, whose errors name the parameter, the value and what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np


def check_number(
    name: str,
    value: object,
    *,
    at_least: float | None = None,
    above: float | None = None,
    infinite: bool = False,
) -> float:
    """Return `value` as a float, if it is a real number in range."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if (
            (math.isfinite(number) or (infinite and number == math.inf))
            and (at_least is None or number >= at_least)
            and (above is None or number > above)
        ):
            return number
    allowed = "a number" if infinite else "a finite number"
    if at_least is not None:
        allowed += f" of at least {at_least:g}"
    if above is not None:
        allowed += f" above {above:g}"
    raise ValueError(f"{name} must be {allowed}; got {value!r}.")


def check_integer(name: str, value: object, *, at_least: int) -> int:
    """Return `value` as an int, if it is an integer of at least `at_least`."""
    if isinstance(value, Integral) and int(value) >= at_least:
        return int(value)
    raise ValueError(f"{name} must be an integer of at least {at_least}; got {value!r}.")


def check_flag(name: str, value: object) -> bool:
    """Return `value`, if it is True or False."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_option(name: str, value: object, options: Collection[str]) -> str:
    """Return `value`, if it is one of the named options."""
    if isinstance(value, str) and value in options:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
