"""Arrays with a row for each row of X, and the operations on them that work wherever they are.

Beside X in memory, y, the weights and the curvatures are numpy arrays. Beside dask's blocks, each
is a `RowVector`. Code that serves both uses arithmetic, reductions and the functions below.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, partialmethod, reduce
from operator import add, itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .rowwise import Array

if TYPE_CHECKING:
    from .shards import Shards

#: The name under which a formula finds the `range` of its block's rows.
ROW_RANGE = "rows"


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of other formulas, and of stored vectors, which go by their names."""

    function: Callable[..., Array]
    inputs: tuple["Formula | str", ...]


def evaluate(formula: Formula | str, known: dict[Formula | str, Any]) -> Any:
    """On one block, given its part of each stored vector."""
    if isinstance(formula, Formula) and formula not in known:
        known[formula] = formula.function(*(evaluate(one, known) for one in formula.inputs))
    return known[formula]


class RowVector(NDArrayOperatorsMixin):
    """An array whose parts stay with the blocks of X.

    Arithmetic only extends its formula, which the workers evaluate within the next task that reads
    it. A reduction over the rows is a round of communication. `stored` has the dask tasks of the
    vectors that the formula names. `sample` is one row, which gives the type and the shape.
    """

    def __init__(
        self, shards: "Shards", formula: Formula | str, stored: dict[str, Any], sample: Any
    ) -> None:
        self.shards, self.formula, self.stored, self.sample = shards, formula, stored, sample

    def __len__(self) -> int:
        return self.shards.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.sample.shape[1:]

    @property
    def ndim(self) -> int:
        return self.sample.ndim

    @property
    def size(self) -> int:
        return len(self) * self.sample.size

    @property
    def dtype(self) -> np.dtype:
        return self.sample.dtype

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """All of it, in this process."""
        return np.asarray(np.concatenate(self.shards.of_parts(np.asarray, self)), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """It is never changed in place, so use the result even where `out` is given."""
        if method != "__call__" or any(isinstance(o, np.ndarray) for o in options.pop("out", ())):
            return NotImplemented
        if ufunc is np.matmul:
            return summed(ufunc, *inputs) if inputs[0].ndim == 1 else NotImplemented
        ndim = max(map(np.ndim, inputs))
        has_rows = [np.ndim(one) == ndim and np.shape(one)[0] == len(self) for one in inputs]
        others = {place: one for place, one in enumerate(inputs) if not has_rows[place]}
        if any(isinstance(one, RowVector) for one in others.values()):
            return NotImplemented  # Broadcasting would lay its rows along another axis.
        vectors = (one for place, one in enumerate(inputs) if has_rows[place])
        return per_row(partial(_with_constants, partial(ufunc, **options), others), *vectors)

    def __getitem__(self, key: Any) -> Any:
        """Some columns, which stay where they are; or some rows, which are fetched."""
        rows = key[0] if isinstance(key, tuple) else key
        if isinstance(rows, slice) and rows == slice(None):
            return per_row(itemgetter(key), self)
        numbers = np.arange(*key.indices(len(self))) if isinstance(key, slice) else key
        distinct, places = np.unique(numbers, return_inverse=True)
        return np.concatenate(by_part(partial(_at, distinct), self, row_range(self)))[places]

    def __setitem__(self, key: Any, values: "RowVector") -> None:
        """Replace some columns, or all."""
        new = kept(per_row(partial(_assigned, key), self, values)) if key != slice(None) else values
        self.formula, self.stored, self.sample = new.formula, new.stored, new.sample

    def reshape(self, n_rows: int, *tail: int) -> Any:
        return per_row(lambda part: part.reshape(len(part), *tail), self)

    def _reduced(
        self, ufunc: np.ufunc, axis: int | None = None, where: Any = True, **options: Any
    ) -> Any:
        function = partial(ufunc.reduce, axis=axis, **options)
        if axis:
            return per_row(function, self)
        if isinstance(where, RowVector):
            return ufunc.reduce(by_part(lambda part, mask: function(part, where=mask), self, where))
        return ufunc.reduce(by_part(function, self))

    sum = partialmethod(_reduced, np.add)
    min = partialmethod(_reduced, np.minimum)
    max = partialmethod(_reduced, np.maximum)
    any = partialmethod(_reduced, np.logical_or)
    all = partialmethod(_reduced, np.logical_and)

    def mean(self, axis: int | None = None) -> Any:
        return self.sum(axis) / (self.size if axis is None else self.shape[axis])


def _with_constants(function: Any, constants: dict[int, Any], *parts: Array) -> Array:
    inputs = list(parts)
    for place, constant in constants.items():
        inputs.insert(place, constant)
    return function(*inputs)


def _at(numbers: Array, part: Array, rows: range) -> Array:
    return part[numbers[slice(*numbers.searchsorted([rows.start, rows.stop]))] - rows.start]


def _assigned(key: Any, part: Array, values: Array) -> Array:
    part = part.copy()
    part[key] = values
    return part


def _shards_of(vectors: tuple[Any, ...]) -> "Shards | None":
    return next((one.shards for one in vectors if isinstance(one, RowVector)), None)


def per_row(function: Callable[..., Array], *vectors: Any) -> Any:
    """``function(*vectors)``, where each row of the result depends on that row alone.

    Here and below, the function may be sent to a worker, and must not change its arguments.
    """
    if (shards := _shards_of(vectors)) is None:
        return function(*vectors)
    own = [shards.spread(one) for one in vectors]
    with np.errstate(all="ignore"):
        sample = function(*(one.sample for one in own))
    stored = {name: tasks for one in own for name, tasks in one.stored.items()}
    return RowVector(shards, Formula(function, tuple(one.formula for one in own)), stored, sample)


def by_part(function: Callable[..., Any], *vectors: Any) -> list[Any]:
    """The function's result for each block's rows, in order. Arrays in memory are one block."""
    shards = _shards_of(vectors)
    return [function(*vectors)] if shards is None else shards.of_parts(function, *vectors)


def summed(function: Callable[..., Any], *vectors: Any) -> Any:
    """``function(*vectors)``, where that is a sum over the rows."""
    return reduce(add, by_part(function, *vectors))


def kept(vector: Any) -> Any:
    """The same values, evaluated once, for a vector that many passes read."""
    if not (isinstance(vector, RowVector) and isinstance(vector.formula, Formula)):
        return vector
    return vector.shards.evaluated(vector)


def row_range(like: Any) -> Any:
    """An argument for the functions above: the `range` of the rows that they are given."""
    if isinstance(like, RowVector):
        return like.shards.row_range
    return range(len(like))


def filled(like: Any, value: Any, *tail: int) -> Any:
    """This value for each row, in that shape. None leaves the values unset."""

    def fill(rows: range) -> Array:
        shape = len(rows), *tail
        return np.empty(shape) if value is None else np.full(shape, value)

    return per_row(fill, row_range(like))


def random_like(like: Any, rng: np.random.Generator, *tail: int) -> Any:
    """Uniform numbers from 0 to 1. A block that is computed again draws the same ones."""
    if not isinstance(like, RowVector):
        return rng.random((len(like), *tail))
    seed = int(rng.integers(2**63))
    return per_row(
        lambda rows: np.random.default_rng([seed, rows.start]).random((len(rows), *tail)),
        row_range(like),
    )


def after_earlier_rows(
    summary: Callable[..., Any], function: Callable[..., Array], *vectors: Any
) -> Any:
    """``function(before, *parts)``, where `before` sums `summary` over all earlier blocks."""
    rows = row_range(vectors[0])
    found = by_part(lambda own, *parts: (own.start, summary(*parts)), rows, *vectors)
    starts, sums = zip(*found, strict=True)
    before = dict(zip(starts, np.cumsum([0 * sums[0], *sums[:-1]], axis=0), strict=True))
    return per_row(lambda own, *parts: function(before[own.start], *parts), rows, *vectors)


def rows_reaching(amounts: Any, marks: Array) -> Array:
    """For each mark, the first row at which the running sum of the amounts reaches it."""
    running = after_earlier_rows(np.sum, lambda before, part: before + np.cumsum(part), amounts)
    return np.minimum(summed(lambda part: part.searchsorted(marks), running), len(amounts) - 1)


def side_by_side(*vectors: Any) -> Any:
    """As columns, each of which is contiguous."""
    return per_row(lambda *parts: np.array(parts).T, *vectors)


def weighted_mean(values: Any, weights: Any) -> Any:
    """Over the rows."""
    return summed(partial(np.einsum, "i,i...->..."), weights, values) / weights.sum()
