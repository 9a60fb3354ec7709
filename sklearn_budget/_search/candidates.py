"""The candidates of a search, and where each lies among the others."""

import itertools
import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from .complexity import check_complexity, known_direction, log_range, positions

MAX_CANDIDATES = 1_000_000
ABSENT = -1
MIN_LOG_RANGE = 4.0  # a narrower parameter, such as a depth, is a log of the class's size


@dataclass(frozen=True)
class Axis:
    """One parameter. `codes` and `position` have an entry for each candidate."""

    name: str
    values: list[Any]
    codes: np.ndarray  # index into `values`, or ABSENT
    position: np.ndarray  # in [0, 1], rising with complexity if `nested`; NaN if it has no order
    nested: bool


class Candidates:
    """A list of parameter settings, with the order and distances that strategies use."""

    def __init__(self, params: list[dict[str, Any]], axes: list[Axis]) -> None:
        self.params = params
        self.axes = axes
        self._varying = [axis for axis in axes if np.ptp(axis.codes) > 0]

    def __len__(self) -> int:
        return len(self.params)

    @property
    def n_dimensions(self) -> int:
        return len(self._varying)

    @cached_property
    def levels(self) -> np.ndarray:
        """Candidates by nested parameters: one class holds another if no level is lower."""
        columns = [np.nan_to_num(axis.position) for axis in self._varying if axis.nested]
        return np.column_stack(columns) if columns else np.zeros((len(self), 1))

    @cached_property
    def complexity(self) -> np.ndarray:
        """From 0 for the simplest candidate to 1 for the richest."""
        return self.levels.mean(axis=1)

    @cached_property
    def by_complexity(self) -> np.ndarray:
        return np.argsort(self.complexity, kind="stable")

    @cached_property
    def shuffled(self) -> np.ndarray:
        """A fixed order whose first few are a fair sample."""
        return np.random.default_rng(0).permutation(len(self))

    @cached_property
    def chains(self) -> np.ndarray:
        """A label for each candidate: only those with the same label can be nested."""
        labels = np.zeros(len(self), dtype=int)
        for axis in self._varying:
            ordered = axis.nested & ~np.isnan(axis.position)
            codes = np.where(ordered, 0, axis.codes + 2)
            labels = np.unique(labels * (len(axis.values) + 2) + codes, return_inverse=True)[1]
        return labels

    @cached_property
    def coordinates(self) -> np.ndarray:
        """A row for each varying parameter. A value with no order lies in the middle."""
        rows = [np.nan_to_num(axis.position, nan=0.5) for axis in self._varying]
        return np.array(rows).reshape(self.n_dimensions, len(self))

    @cached_property
    def pace(self) -> np.ndarray:
        """How far along each parameter a factor of e in its value goes; 0 if it is not nested."""
        ranges = [max(log_range(axis.name, axis.values), MIN_LOG_RANGE) for axis in self._varying]
        return np.array([axis.nested for axis in self._varying]) / np.array(ranges)

    @cached_property
    def remoteness(self) -> np.ndarray:
        """From 0 in the middle of every ordered parameter to 1 in a corner."""
        return np.square(2 * self.coordinates - 1).sum(axis=0) / max(self.n_dimensions, 1)

    def separation(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Squared distances along each varying parameter, and 1 more between unrelated values."""
        squares = np.square(self.coordinates[:, left, None] - self.coordinates[:, None, right])
        return squares + (self._kinds[:, left, None] != self._kinds[:, None, right])

    @cached_property
    def _kinds(self) -> np.ndarray:
        rows = [np.where(np.isnan(axis.position), axis.codes, -2) for axis in self._varying]
        return np.array(rows, dtype=np.int32).reshape(self.n_dimensions, len(self))


def grid_candidates(estimator: Any, param_grid: Any, complexity: object = None) -> Candidates:
    """List a grid in `ParameterGrid`'s order, after checking its size and names."""
    grids = [dict(sorted(grid.items())) for grid in ParameterGrid(param_grid).param_grid]
    sizes = [math.prod(map(len, grid.values())) for grid in grids]
    if not grids:
        raise ValueError("param_grid is an empty list, so there is nothing to search.")
    if sum(sizes) > MAX_CANDIDATES:
        raise ValueError(
            f"param_grid has {sum(sizes):,} candidates, and at most {MAX_CANDIDATES:,} can be "
            "listed. CoarseRandomSearchCV takes the same lists, and draws from them."
        )
    known = {name for grid in grids for name in _settable_names(estimator, grid)}

    params: list[dict[str, Any]] = []
    columns: dict[str, _Column] = {}
    for grid, size in zip(grids, sizes, strict=True):
        rows, repeat = slice(len(params), len(params) + size), size
        for name, values in grid.items():
            column = columns.setdefault(name, _Column(sum(sizes)))
            repeat //= len(values)
            codes = np.repeat([column.code(value) for value in values], repeat)
            column.codes[rows] = np.tile(codes, size // len(codes))
        params += [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]

    return _placed(params, columns, known, complexity)


def listed_candidates(
    estimator: Any, params: list[dict[str, Any]], complexity: object
) -> Candidates:
    """Place candidates that were drawn at random."""
    columns: dict[str, _Column] = {}
    known: set[str] = set()
    shapes = set()
    for row, candidate in enumerate(params):
        for name, value in candidate.items():
            column = columns.get(name) or columns.setdefault(name, _Column(len(params)))
            column.codes[row] = column.code(value)
        shape = tuple((name, hasattr(v, "get_params") and id(v)) for name, v in candidate.items())
        if shape not in shapes:
            shapes.add(shape)
            known |= _settable_names(estimator, {name: [v] for name, v in candidate.items()})
    return _placed(params, columns, known, complexity)


def _placed(
    params: list[dict[str, Any]], columns: dict[str, "_Column"], known: set[str], complexity: object
) -> Candidates:
    declared = check_complexity(complexity, columns)
    axes = [column.axis(name, declared, known) for name, column in columns.items()]
    return Candidates(params, axes)


class _Column:
    """Collects the distinct values of one parameter."""

    def __init__(self, n_candidates: int) -> None:
        self.codes = np.full(n_candidates, ABSENT)
        self._values: list[Any] = []
        self._index: dict[object, int] = {}

    def code(self, value: Any) -> int:
        plain = isinstance(value, str | int | float | np.generic | None)
        key = (type(value), value) if plain else id(value)
        if key not in self._index:
            self._index[key] = len(self._values)
            self._values.append(value)
        return self._index[key]

    def axis(self, name: str, declared: Mapping[str, int], known: Container[str]) -> Axis:
        direction = declared.get(name) or known_direction(name, known)
        places = positions(name, self._values, declared=name in declared)
        # The NaN at the end is what ABSENT indexes.
        places = np.append(1 - places if direction < 0 else places, np.nan)
        return Axis(name, self._values, self.codes, places[self.codes], nested=direction != 0)


def _settable_names(estimator: Any, grid: Mapping[str, Sequence[Any]]) -> set[str]:
    """Set the grid's parameters on a copy, which raises on an unknown name; return all names.

    Which names exist depends on the steps that the grid swaps in, so each of those is tried.
    """
    first = {name: values[0] for name, values in grid.items()}
    swaps = [
        {name: value}
        for name, values in grid.items()
        if any(other.startswith(f"{name}__") for other in grid)
        for value in values[1:]
    ]
    return {
        name
        for swap in [{}, *swaps]
        for name in clone(estimator).set_params(**clone(first | swap, safe=False)).get_params()
    }
