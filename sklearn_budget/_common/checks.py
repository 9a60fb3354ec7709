"""Checks of parameters, whose errors name the parameter, the value and what is allowed."""

import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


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


def check_coverage(coverage: object) -> float:
    """That of a prediction interval."""
    if (share := check_number("coverage", coverage, above=0)) >= 1:
        raise ValueError(f"coverage must be below 1, such as 0.9 for 90%; got {coverage!r}.")
    return share


def check_option(name: str, value: object, options: Collection[str]) -> str:
    """Return `value`, if it is one of the named options."""
    if isinstance(value, str) and value in options:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_generator(random_state: Any) -> np.random.Generator:
    """The generator that `random_state` stands for."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    try:
        return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    except ValueError as error:
        raise ValueError(
            "random_state must be None, an integer from 0 to 2**32 - 1, or a numpy random "
            f"generator; got {random_state!r}."
        ) from error


def check_directory(name: str, value: Any) -> None:
    if value is not None and not isinstance(value, str | os.PathLike):
        raise ValueError(f"{name} must be None or a directory; got {value!r}.")
