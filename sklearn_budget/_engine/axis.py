"""One parameter of a search: its values, and where each lies between the least and the greatest."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from .complexity import size_of

ABSENT = -1  # the code of a candidate that does not set the parameter
MOST_LABELS = 32  # a search can afford a first look at each of about so many values


class Axis:
    """`codes` has an entry for each candidate, which is a position in `values`.

    A value with a size has a rank and a coordinate, both in [0, 1] and rising with complexity.
    Ranks are evenly spaced. Coordinates are logarithms for counts and scales, and ranks otherwise.
    """

    def __init__(self, name: str, n_candidates: int) -> None:
        self.name, self.codes = name, np.full(n_candidates, ABSENT)
        self.values: list[Any] = []
        self._index: dict[object, int] = {}

    def code(self, value: Any) -> int:
        plain = isinstance(value, str | int | float | np.generic | None)
        key = (type(value), value) if plain else id(value)
        if key not in self._index:
            self._index[key] = len(self.values)
            self.values.append(value)
        return self._index[key]

    def order(self, direction: int, *, declared: bool) -> None:
        """Fix the scale. Declared values that have no sizes are taken in the order listed."""
        self.direction, self._declared = direction, declared
        self._sizes = np.array([self.size(value) for value in self.values])
        self._as_listed = declared and not np.isfinite(self._sizes).any()
        if self._as_listed:
            self._sizes = np.arange(len(self.values), dtype=float)
        self._knots = knots = np.unique(self._sizes[~np.isnan(self._sizes)])
        self._ranks = self._coordinates = np.arange(len(knots)) / max(len(knots) - 1, 1)
        positive = knots[(knots > 0) & (knots < math.inf)]
        self.log_range = float(np.log(positive[-1] / positive[0])) if len(positive) else 0.0
        self.counts = counts = all(isinstance(value, Integral) for value in self.values)
        # Draws that reach almost to 0, as those of `uniform(0, 1)` do, are not a scale.
        if len(positive) == len(knots) > 1 and (counts or knots[1] < 2 * knots[0]):
            logs = np.log(knots / knots[0]) / self.log_range
            if counts or np.diff(logs).max() < 0.05:
                self._coordinates = logs

    @property
    def is_numbering(self) -> bool:
        """Whether the values are a few integers, whose steps do not widen as a scale's do."""
        widening = np.diff(self._knots, 2)
        is_scale = widening.any() and bool((widening >= 0).all())
        return self.counts and len(self._knots) <= MOST_LABELS and not is_scale

    def size(self, value: Any) -> float:
        return size_of(self.name.rpartition("__")[2], value, self._declared)

    def places(self) -> np.ndarray:
        """The candidates' ranks and their coordinates, with NaN where a value has no size."""
        added = [self.size(value) for value in self.values[len(self._sizes) :]]
        self._sizes = np.append(self._sizes, added)
        sizes = np.append(self._sizes, np.nan)  # the NaN is what ABSENT indexes
        scales = self._ranks, self._coordinates
        return np.array([self._place(sizes, scale)[self.codes] for scale in scales])

    def coordinate(self, value: Any) -> float:
        return float(self._place(np.array([self.size(value)]), self._coordinates)[0])

    def size_at(self, coordinate: float) -> float:
        """The inverse of `coordinate`, between the least and greatest finite sizes listed."""
        finite = np.isfinite(self._knots)
        place = 1 - coordinate if self.direction < 0 else coordinate
        knots = self._coordinates[finite], self._knots[finite]
        return float(np.interp(place, *knots)) if finite.any() else math.nan

    def gaps(self, own: Any) -> np.ndarray:
        """Each candidate's squared distance from a value, or from the middle if it has no size."""
        place = math.nan if own is None or self._as_listed else self.coordinate(own)
        gaps = np.square(self.places()[1] - (0.5 if math.isnan(place) else place))
        same = np.array([*(is_same(value, own) for value in self.values), True])[self.codes]
        return np.where(same, 0, np.nan_to_num(gaps, nan=1.0) + 0.25 * math.isnan(place))

    def _place(self, sizes: np.ndarray, scale: np.ndarray) -> np.ndarray:
        if not scale.size:
            return np.full(len(sizes), np.nan)
        knots, finite = (np.clip(x, -1e300, 1e300) for x in (self._knots, sizes))
        places = np.where(np.isnan(sizes), np.nan, np.interp(finite, knots, scale))
        return 1 - places if self.direction < 0 else places


def is_same(value: Any, other: Any) -> bool:
    """Whether two values mean the same. Estimators and tuples do if they print alike."""
    if hasattr(value, "get_params") or isinstance(value, tuple):
        return type(value) is type(other) and repr(value) == repr(other)
    return value is other or (np.isscalar(value) and np.isscalar(other) and bool(value == other))
