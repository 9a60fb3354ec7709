"""Choosing between two ways to read one column, such as day first and month first."""

import re

import numpy as np
import pandas as pd

from .._design import Array

_STRAY_SHARE = 0.05  # values that need the other notation are taken for slips, up to this share
_CONVINCING = 3  # so many values that need another notation outweigh the one that was expected


class AmbiguousError(ValueError):
    """A column can be read in two ways, and nothing says which is meant."""

    def __init__(self, example: str) -> None:
        self.example = example


def settle(
    texts: pd.Series, readings: dict[str, Array], expected: str | None
) -> tuple[str | None, Array]:
    """The notation that the texts show, if they show one, and their values.

    `readings` has the values in each of two notations, with NaN where it cannot read a text. A text
    that only one can read is evidence for that one. The evidence, or else the `expected` notation,
    decides the texts that both read differently.
    """
    first, second = sorted(readings, key=lambda name: name != expected)
    own, other = readings[first], readings[second]
    if own is other:
        return None, own
    own_only = np.count_nonzero(np.isnan(other) & ~np.isnan(own))
    other_only = np.count_nonzero(np.isnan(own) & ~np.isnan(other))
    disputed = np.flatnonzero((own != other) & ~np.isnan(own) & ~np.isnan(other))
    if len(disputed):
        is_convincing = expected is None or other_only >= min(
            _CONVINCING, _STRAY_SHARE * len(disputed)
        )
        for_own = other_only <= _STRAY_SHARE * own_only and (own_only or expected)
        for_other = own_only <= _STRAY_SHARE * other_only and other_only and is_convincing
        if not (for_own or for_other):
            raise AmbiguousError(texts.take(disputed).min())
    if other_only > own_only:
        return second, np.where(np.isnan(other), own, other)
    return first if own_only > other_only else None, np.where(np.isnan(own), other, own)


def matches(texts: pd.Series, pattern: str) -> Array:
    """Patterns keep to what Python's and Arrow's regular expressions have in common."""
    if texts.dtype == object:  # pandas would only add its own overhead to this loop
        return np.fromiter(map(re.compile(pattern).fullmatch, texts.tolist()), bool, len(texts))
    return np.array(texts.str.fullmatch(f"(?:{pattern})"), bool)
