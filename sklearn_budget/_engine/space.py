"""The candidates of a search, to which more can be added, and where each lies among the others."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from .axis import ABSENT, Axis, is_same
from .complexity import check_complexity, known_direction
from .defaults import own_values

if TYPE_CHECKING:
    from .support import Support

MAX_CANDIDATES = 1_000_000


class Space:
    """Tables have a row for each candidate, and a column for each parameter that varies.

    The first `n_listed` candidates are the user's grid or draws. Any others are proposals, which
    a space with a `support` takes.
    """

    def __init__(
        self,
        estimator: Any,
        params: list[dict[str, Any]],
        axes: list[Axis],
        known: set[str],
        complexity: object,
    ) -> None:
        self.params, self.n_listed, self.axes = params, len(params), axes
        self._untuned = own_values(estimator)
        self.own_values = dict(self._untuned)  # where a search starts
        self.support: Support | None = None
        declared = check_complexity(complexity, [axis.name for axis in axes])
        for axis in axes:
            direction = declared.get(axis.name) or known_direction(axis.name, known)
            axis.order(direction, declared=axis.name in declared)
            if axis.counts and self._is_unlimited(estimator, axis.name):
                self.own_values[axis.name] = max(axis.values)
        self.varying = [axis for axis in axes if np.ptp(axis.codes) > 0]
        # An integer that is not known to be a size may only number its values, as a seed does.
        self.may_be_labels = np.array([a.counts and not a.direction for a in self.varying], bool)
        self.nested = np.array([axis.direction != 0 for axis in self.varying], dtype=bool)
        self.seem_labels = self.may_be_labels & np.array(
            [a.is_numbering for a in self.varying], bool
        )
        self._tabulate()

    def __len__(self) -> int:
        return len(self.params)

    def add(self, proposals: Iterable[dict[str, Any]]) -> list[int]:
        """Return each proposal's candidate, which is a new one unless the space has it."""
        candidates = []
        for params in proposals:
            codes = [a.code(params[a.name]) if a.name in params else ABSENT for a in self.axes]
            same = np.ones(len(self), dtype=bool)
            for axis, code in zip(self.axes, codes, strict=True):
                same &= axis.codes == code
            candidates.append(int(same.argmax()) if same.any() else len(self))
            if not same.any():
                self.params.append(params)
                for axis, code in zip(self.axes, codes, strict=True):
                    axis.codes = np.append(axis.codes, code)
        self._tabulate()
        return candidates

    @cached_property
    def start(self) -> int:
        """The listed candidate nearest to the estimator's own values; of equals, the simplest."""
        gaps = (axis.gaps(self.own_values.get(axis.name))[: self.n_listed] for axis in self.varying)
        distance = sum(gaps, np.zeros(self.n_listed))
        return int(self.by_complexity[distance[self.by_complexity].round(12).argmin()])

    @cached_property
    def by_complexity(self) -> np.ndarray:
        return np.argsort(self.complexity[: self.n_listed], kind="stable")

    @cached_property
    def shuffled(self) -> np.ndarray:
        """The listed candidates, in a fixed order whose first few are a fair sample."""
        return np.random.default_rng(0).permutation(self.n_listed)

    @cached_property
    def chains(self) -> np.ndarray:
        """A label for each listed candidate: only those with the same label can be nested."""
        labels = np.zeros(self.n_listed, dtype=int)
        for axis, kinds in zip(self.varying, self.kinds[: self.n_listed].T, strict=True):
            codes = kinds if axis.direction else axis.codes[: self.n_listed] + 2
            labels = np.unique(labels * (len(axis.values) + 2) + codes, return_inverse=True)[1]
        return labels

    def is_untuned(self, candidate: int) -> bool:
        """Whether the candidate has the estimator's own value of each parameter that varies."""
        params, own = self.params[candidate], self._untuned
        names = (axis.name for axis in self.varying if axis.name in params)
        return all(name in own and _is_close(params[name], own[name]) for name in names)

    def kinds_with(self, are_labels: np.ndarray) -> np.ndarray:
        """`kinds`, if the values of these parameters have no order."""
        return np.where(are_labels, self._labels, self.kinds) if are_labels.any() else self.kinds

    def kin(self, candidate: int, name: str) -> list[dict[str, Any]]:
        """The listed candidates that differ from this one in no other parameter."""
        same = np.ones(self.n_listed, dtype=bool)
        for axis in self.varying:
            if axis.name != name:
                same &= axis.codes[: self.n_listed] == axis.codes[candidate]
        return [self.params[member] for member in np.flatnonzero(same).tolist()]

    def nearest(self, candidate: int, name: str, size: float) -> dict[str, Any]:
        """The candidate's parameters, with one of them as near to a size as the space allows."""
        params = self.params[candidate]
        if self.support is not None:
            return self.support.moved(params, name, size)
        sized = (p for p in self.kin(candidate, name) if isinstance(p.get(name), Real))
        return min(sized, key=lambda other: abs(other[name] - size), default=params)

    def distances(self, candidate: int, others: np.ndarray) -> np.ndarray:
        """Squared, with 1 for each parameter whose two values have no order."""
        squares = np.square(self.coordinates[others] - self.coordinates[candidate])
        return (squares + (self.kinds[others] != self.kinds[candidate])).sum(axis=1)

    def _is_unlimited(self, estimator: Any, name: str) -> bool:
        """Whether the estimator's own value of a limit means none.

        To a forest, `max_features=1.0` is all of them, and 1 is one. None is no limit in
        scikit-learn, but another library may mean its default.
        """
        (path, _, last), value = name.rpartition("__"), self.own_values.get(name, 0)
        module = type(self.own_values.get(path, estimator)).__module__
        is_none = value is None and module.startswith("sklearn.")
        return last.startswith("max_") and (is_none or repr(value) == "1.0")

    def _tabulate(self) -> None:
        places = np.array([axis.places() for axis in self.varying]).reshape(-1, 2, len(self))
        ranks, coordinates = places[:, 0].T, places[:, 1].T
        codes = np.array([axis.codes for axis in self.varying]).reshape(-1, len(self)).T
        self.kinds = np.where(np.isnan(ranks), codes + 2, 0)  # 0 for a value that has a size
        self._labels = codes + 2
        self.coordinates = np.nan_to_num(coordinates, nan=0.5)
        # One class holds another if none of its levels is lower.
        levels = np.nan_to_num(ranks[:, self.nested])
        self.levels = levels if levels.size else np.zeros((len(self), 1))
        self.complexity = self.levels.mean(axis=1)  # from 0 for the simplest to 1 for the richest


def _is_close(value: Any, other: Any) -> bool:
    """Whether two values are the same, but for rounding such as `np.logspace`'s."""
    are_floats = isinstance(value, float) and isinstance(other, float)
    return math.isclose(value, other) if are_floats else is_same(value, other)


def grid_space(estimator: Any, param_grid: Any, complexity: object = None) -> Space:
    """List a grid in `ParameterGrid`'s order, after checking its size and names."""
    grids = [dict(sorted(grid.items())) for grid in ParameterGrid(param_grid).param_grid]
    if not grids:
        raise ValueError("param_grid is an empty list, so there is nothing to search.")
    if (count := sum(math.prod(map(len, grid.values())) for grid in grids)) > MAX_CANDIDATES:
        raise ValueError(
            f"param_grid has {count:,} candidates, and at most {MAX_CANDIDATES:,} can be "
            "listed. CoarseRandomSearchCV takes the same lists, and draws from them."
        )
    return _space_of(estimator, grids, complexity)


def listed_space(estimator: Any, params: list[dict[str, Any]], complexity: object = None) -> Space:
    """Place candidates that were drawn at random."""
    grids = [{name: [value] for name, value in candidate.items()} for candidate in params]
    return _space_of(estimator, grids, complexity)


def _space_of(estimator: Any, grids: list[dict[str, Any]], complexity: object) -> Space:
    sizes = [math.prod(map(len, grid.values())) for grid in grids]
    count, params, axes = sum(sizes), list[dict[str, Any]](), dict[str, Axis]()
    shapes = {}  # one grid for each set of names and of steps swapped in
    for grid, size in zip(grids, sizes, strict=True):
        rows, repeat = slice(len(params), len(params) + size), size
        for name, values in grid.items():
            axis = axes.get(name) or axes.setdefault(name, Axis(name, count))
            codes, repeat = np.array([axis.code(value) for value in values]), repeat // len(values)
            axis.codes[rows].reshape(-1, len(values), repeat)[:] = codes[:, None]
        params += [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
        steps = (id(v) for values in grid.values() for v in values if hasattr(v, "get_params"))
        shapes[*grid, *steps] = grid
    known = {name for grid in shapes.values() for name in _settable_names(estimator, grid)}
    return Space(estimator, params, list(axes.values()), known, complexity)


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
