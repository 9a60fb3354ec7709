"""The values that a random search may take, from which it proposes candidates beyond its draws."""

import bisect
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .axis import Axis, is_same

NEIGHBOURS, STEP = 30, 0.2  # proposed around each new leader, and how far along each coordinate
MOST_COUNTED = 1_000_000  # of a distribution's integers

# One of the user's dicts, by position, and for each name a number or a position in its list.
Recipe = tuple[int, dict[str, float]]


class Support:
    def __init__(self, distributions: Any, axes: list[Axis]) -> None:
        self._grids = [distributions] if isinstance(distributions, Mapping) else list(distributions)
        self._axes = {axis.name: axis for axis in axes}

    def recipe(self, params: dict[str, Any]) -> Recipe | None:
        """The parameters as plain numbers, which a journal can store; None if they have none."""
        for number, grid in enumerate(self._grids):
            if grid.keys() == params.keys():
                entries = {name: _entry(grid[name], value) for name, value in params.items()}
                if None not in entries.values():
                    return number, {name: e for name, e in entries.items() if e is not None}
        return None

    def params(self, recipe: Recipe) -> dict[str, Any]:
        grid, entries = self._grids[recipe[0]], recipe[1]
        return {n: e if hasattr(grid[n], "rvs") else grid[n][e] for n, e in entries.items()}

    def counts(self, grid: int, name: str) -> Sequence[int]:
        """The positive integers that a dict holds for a name; with no end, to the largest drawn."""
        values = self._grids[grid][name]
        if isinstance(values, range):
            rising = values[:: 1 if values.step > 0 else -1]
            return rising[bisect.bisect_left(rising, 1) :]
        if hasattr(values, "pmf") and hasattr(values, "support"):
            low, high = values.support()
            high = high if np.isfinite(high) else max(self._axes[name].values)
            counts = np.arange(max(int(low), 1), min(int(high), MOST_COUNTED) + 1)
            held = counts[values.pmf(counts) > 0]
            return range(held[0], held[-1] + 1) if len(held) == len(counts) > 0 else held.tolist()
        listed = () if hasattr(values, "rvs") else values
        return sorted(
            {int(value) for value in listed if isinstance(value, Integral) and int(value) > 0}
        )

    def moved(self, params: dict[str, Any], name: str, size: float) -> dict[str, Any]:
        """The parameters, with one of them as near to this size as it may be."""
        if name not in params or (recipe := self.recipe(params)) is None:
            return params
        axis, values = self._axes[name], self._grids[recipe[0]][name]
        if (entry := self._entry_at(values, axis, axis.coordinate(size), params[name])) is None:
            return params
        return params | {name: self.params((recipe[0], {name: entry}))[name]}

    def nearest(self, own: dict[str, Any], draw: dict[str, Any]) -> dict[str, Any]:
        """The draw, with each value replaced by the estimator's own, or else by the nearest."""
        if (recipe := self.recipe(draw)) is None:
            return draw
        grid, entries = self._grids[recipe[0]], recipe[1]
        for name in entries:
            value, axis = own.get(name), self._axes[name]
            entry = _entry(grid[name], value) if name in own else None
            if entry is None or (isinstance(draw[name], Integral) and entry % 1):
                place = np.nan if value is None else axis.coordinate(value)
                entry = self._entry_at(grid[name], axis, np.nan_to_num(place, nan=0.5), draw[name])
            entries[name] = entries[name] if entry is None else entry
        return self.params(recipe)

    def neighbour(
        self, params: dict[str, Any], step: float, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Move about half of the values, each by a normal step along its coordinate."""
        if (recipe := self.recipe(params)) is None:
            return params
        grid, entries = self._grids[recipe[0]], recipe[1]
        for name in [name for name in entries if rng.random() < 0.5]:
            values, axis = grid[name], self._axes[name]
            place = axis.coordinate(params[name]) + rng.normal(0, step)
            if np.isnan(place) and not hasattr(values, "rvs"):
                entries[name] = int(rng.integers(len(values)))
            elif (entry := self._entry_at(values, axis, place, params[name])) is not None:
                entries[name] = entry
        return self.params(recipe)

    @staticmethod
    def _entry_at(values: Any, axis: Axis, place: float, like: Any) -> float | None:
        if not np.isfinite((size := axis.size_at(place)) + axis.size(like)):
            return None
        if hasattr(values, "rvs"):
            tidy = round(size) if isinstance(like, Integral) else float(f"{size:.12g}")
            return _entry(values, tidy)
        # A long list is thinned, since a proposal need only be near its mark.
        positions = range(0, len(values), len(values) // 100 + 1)
        gaps = [abs(axis.size(values[position]) - size) for position in positions]
        return positions[np.nan_to_num(gaps, nan=np.inf).argmin()]


def _entry(values: Any, value: Any) -> float | None:
    """The value's entry in a recipe, or None if the list or distribution does not hold it."""
    if isinstance(values, range):
        is_held = isinstance(value, Integral) and int(value) in values
        return values.index(int(value)) if is_held else None
    if not hasattr(values, "rvs"):
        return next((k for k, other in enumerate(values) if is_same(other, value)), None)
    density = getattr(values, "pmf", None) or getattr(values, "pdf", None)
    if not isinstance(value, Real) or density is None or not density(value) > 0:
        return None
    return round(float(value)) if hasattr(values, "pmf") and not float(value) % 1 else float(value)
