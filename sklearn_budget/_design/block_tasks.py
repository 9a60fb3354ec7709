"""What runs on dask's workers: a function on a group of blocks, and the making of vectors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .._common.graphs import Sealed
from .rowwise import Array
from .vectors import ROW_RANGE, Formula, evaluate


class Parts:
    """A stored vector's part for each block of a group, and any total from the same pass."""

    def __init__(self, arrays: Iterable[Array], total: Any = None) -> None:
        self.arrays, self.total = list(arrays), total

    def __sizeof__(self) -> int:
        """By this, the scheduler sends a task to the parts and not the parts to a task."""
        return sum(array.nbytes for array in self.arrays)


@dataclass(frozen=True)
class Partial:
    """What some blocks give together: sums, and a vector's parts by their first rows."""

    sums: Any
    parts: dict[int, Array]

    def __add__(self, other: "Partial") -> "Partial":
        return Partial(tuple(map(add, self.sums, other.sums)), self.parts | other.parts)

    def joined(self) -> Array:
        return np.concatenate([self.parts[start] for start in sorted(self.parts)])


@dataclass(frozen=True)
class GroupCall:
    """`function` gets a block, if it `reads_blocks`, and then the values of `formulas`.

    `names` are those of the stored vectors, and `collect` makes one result of the blocks' results.
    """

    function: Callable[..., Any]
    collect: Callable[[Iterator[Any]], Any]
    formulas: list[Formula | str]
    names: list[str]
    rows: list[range]
    columns: Array | None
    reads_blocks: bool


def run(sealed: Sealed, *inputs: Any) -> Any:
    """`inputs` are the `Parts` of each stored vector, and then blocks of the group."""
    call: GroupCall = sealed.value
    stored, blocks = inputs[: len(call.names)], inputs[len(call.names) :]

    def on_block(place: int) -> Any:
        known: dict[Formula | str, Any] = {ROW_RANGE: call.rows[place]}
        known |= {name: own.arrays[place] for name, own in zip(call.names, stored, strict=True)}
        parts = [evaluate(formula, known) for formula in call.formulas]
        if not call.reads_blocks:
            return call.function(*parts)
        block = blocks[place] if call.columns is None else blocks[place][:, call.columns]
        return call.function(block, *parts)

    with np.errstate(all="ignore"):  # The caller checks the results.
        return call.collect(map(on_block, range(len(call.rows))))


def added(terms: Iterable[Any]) -> Any:
    return reduce(add, terms)


def sum_of(*terms: Any) -> Any:
    return added(terms)


def with_total(results: Iterator[tuple[Array, Any]]) -> Parts:
    arrays, total = [], None
    for array, term in results:
        arrays.append(array)
        total = term if total is None else total + term
    return Parts(arrays, total)


def total_of(parts: Parts) -> Any:
    return parts.total


def packed(part: Array) -> tuple[Array, tuple[int, ...], np.dtype]:
    """Weights are often all alike, and labels small integers, which need not travel as doubles."""
    values, flat = part, part.reshape(-1)
    if part.size and flat[0] == flat[-1] and (flat == flat[0]).all():
        values = flat[:1]
    elif part.size and part.dtype.kind in "iuf" and flat[0] % 1 == 0:
        with np.errstate(invalid="ignore"):
            small = part.astype(np.int8)
        values = small if np.array_equal(small, part) else part
    return values, part.shape, part.dtype


def unpacked(sealed: Sealed, *_: Any) -> Parts:
    return Parts(
        np.ascontiguousarray(np.broadcast_to(values, shape), dtype)
        for values, shape, dtype in sealed.value
    )


def recut(sealed: Sealed, *inputs: Any) -> Parts:
    """Each part is joined from slices of the `inputs`, which are listed by their places."""
    return Parts(
        np.concatenate([inputs[place][rows] for place, rows in pieces]) for pieces in sealed.value
    )
