"""A dask collection as blocks of rows, which stay where they are while functions go to them.

Blocks and vectors are results of dask graphs, never scattered data, so that the scheduler can make
again whatever a lost worker held.
"""

import copy
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any
from uuid import uuid4

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._common.extras import require
from .._common.graphs import Sealed, allow_large_graphs
from . import block_tasks
from .block_tasks import GroupCall, Parts
from .rowwise import Array
from .sparse import without_duplicates
from .storage import RemoteRows
from .vectors import ROW_RANGE, RowVector, per_row

_UNSTEADY_STEPS = "diskshuffle", "p2pshuffle", "hashjoinp2p"
_KEPT_VECTORS = 6
_SUMMANDS = 4  # that one task adds up


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__") and type(X).__module__.startswith("dask")


def check_steady(values: Any) -> None:
    """X and y are computed apart, so their rows must come in the same order every time."""
    names = {key[0] if isinstance(key, tuple) else key for key in values.__dask_graph__()}
    if any(step in str(name) for name in names for step in _UNSTEADY_STEPS):
        raise ValueError(
            "This dask collection comes from a shuffle, a sort or a merge, after which the order "
            "of its rows can change each time it is computed, so X and y might not match. Call "
            "`frame = frame.persist()` before selecting X and y."
        )


def as_scipy(block: Any) -> Any:
    """Dask's sparse arrays often have blocks of the `sparse` package."""
    return block.tocsr() if type(block).__module__.startswith("sparse.") else block


def row_blocks(X: Any) -> list[Any]:
    """The delayed blocks of a dask array, frame or series, each with all of the columns."""
    if hasattr(X, "columns") or X.ndim == 1:
        return list(X.to_delayed())
    return list((X if X.numblocks[1] == 1 else X.rechunk({1: -1})).to_delayed()[:, 0])


def _as_floats(block: Any) -> Any:
    block = check_array(
        as_scipy(block),
        accept_sparse="csr",
        dtype=(np.float64, np.float32),
        ensure_all_finite=False,
        ensure_min_samples=0,
        input_name="X",
    )
    return without_duplicates(block) if sparse.issparse(block) else block


def _describe(block: Any) -> tuple[int, int, Any]:
    return block.shape[0], block.size, block[:0].copy()


def _checked(check: Sealed, block: Any) -> Array:
    return check.value(block) if len(block) else np.empty(0)


def _length_and_first(part: Array) -> tuple[int, Array]:
    return len(part), part[:1].copy()


class Shards(RemoteRows):
    """On a cluster the blocks are persisted, and a pass is one task for each thread of a worker.

    Without one they are computed anew in each pass, so that they need not fit in memory.
    """

    def __init__(self, X: Any) -> None:
        self._dask = require("dask", "dask")
        check_steady(X)
        allow_large_graphs()
        self._client = _current_client()
        self._columns: Array | None = None
        self._sent: OrderedDict[tuple[Any, ...], tuple[Array, RowVector]] = OrderedDict()
        blocks = self._persist([self._task(_as_floats, block) for block in row_blocks(X)])
        found = self._dask.compute(*(self._task(_describe, block) for block in blocks))
        lengths, sizes, (self._empty, *_) = zip(*found, strict=True)
        self._blocks = [block for block, length in zip(blocks, lengths, strict=True) if length]
        self._edges = np.cumsum([0, *filter(None, lengths)])
        self.shape, self.size = (int(self._edges[-1]), self._empty.shape[1]), sum(sizes)
        self.dtype, self.is_sparse = self._empty.dtype, sparse.issparse(self._empty)
        self.block_rows, self._groups = max(lengths), self._grouped()
        #: Whether y and its like stay with the blocks, as they do if longer than the coefficients.
        self.keeps_vectors = self.shape[0] > self.shape[1] + 1

    def _task(self, function: Callable[..., Any], *inputs: Any) -> Any:
        name = f"sklearn_budget-{function.__name__.strip('_')}-{uuid4().hex}"
        return self._dask.delayed(function, name=name, traverse=False)(*inputs, dask_key_name=name)

    def _persist(self, tasks: list[Any]) -> list[Any]:
        return list(self._dask.persist(*tasks)) if self._client else tasks

    def _grouped(self) -> list[list[int]]:
        """The blocks of each task."""
        numbers = range(len(self._blocks))
        if self._client is None:
            return [[number] for number in numbers]
        holders, threads = self._client.who_has(self._blocks), self._client.nthreads()
        held: dict[str, list[int]] = {}
        for number, block in enumerate(self._blocks):
            held.setdefault(min(holders.get(block.key, ()), default=""), []).append(number)
        return [
            part.tolist()
            for worker, own in held.items()
            for part in np.array_split(own, min(threads.get(worker, len(own)), len(own)))
        ]

    def _beside(self, group: list[int]) -> list[Any]:
        """A further input for a task, which makes the scheduler run it where the group is."""
        return [self._blocks[group[0]]] if self._client else []

    def _vector(self, tasks: list[Any], sample: Array) -> RowVector:
        """Of each group's `Parts`. They are kept even without a cluster, since they are small."""
        name = uuid4().hex
        return RowVector(
            self, name, {name: self._dask.persist(*tasks, optimize_graph=False)}, sample
        )

    @property
    def row_range(self) -> RowVector:
        """Its part for each block is the `range` of that block's rows."""
        return RowVector(self, ROW_RANGE, {}, range(1))

    def sent(self, values: Array) -> RowVector:
        """An array of this process, on the workers."""
        if not values.size or not values.strides[0]:  # Every row is the same.
            row = values[0].copy()
            return per_row(lambda own: np.full((len(own), *row.shape), row), self.row_range)
        parts = [block_tasks.packed(part) for part in np.split(values, self._edges[1:-1])]
        tasks = [
            self._task(block_tasks.unpacked, Sealed([parts[i] for i in own]), *self._beside(own))
            for own in self._groups
        ]
        return self._vector(tasks, values[:1].copy())

    def spread(self, values: Array | RowVector) -> RowVector:
        """As `sent`, but an array that was sent lately is not sent again."""
        if isinstance(values, RowVector):
            return values
        if not values.size or not values.strides[0]:
            return self.sent(values)
        key = values.shape, values.dtype, values[:: len(values) // 64 + 1].tobytes()
        if key not in self._sent or not np.array_equal(self._sent[key][0], values):
            copied = np.array(values)  # The caller may go on to change its own.
            self._sent[key] = copied, self.sent(copied)
        self._sent.move_to_end(key)
        if len(self._sent) > _KEPT_VECTORS:
            self._sent.popitem(last=False)
        return self._sent[key][1]

    def aligned(self, values: Any, check: Callable[[Any], Array]) -> Any:
        """A dask collection, checked block by block and cut as X is.

        If its rows are not as many as X's, the result is an array of its shape, for the caller to
        refuse.
        """
        check_steady(values)
        checked = (self._task(_checked, Sealed(check), block) for block in row_blocks(values))
        blocks = self._dask.persist(*checked)
        found = self._compute([self._task(_length_and_first, block) for block in blocks])
        edges = np.cumsum([0, *(length for length, _ in found)])
        sample = next((first for length, first in found if length), np.zeros(1))
        if edges[-1] != self.shape[0]:
            return np.broadcast_to(sample, (edges[-1], *sample.shape[1:]))
        tasks = []
        for group in self._groups:
            places: dict[int, int] = {}
            cuts = [
                [(places.setdefault(i, len(places)), rows) for i, rows in _overlaps(edges, own)]
                for own in self._ranges(group)
            ]
            inputs = [*(blocks[i] for i in places), *self._beside(group)]
            tasks.append(self._task(block_tasks.recut, Sealed(cuts), *inputs))
        return self._vector(tasks, sample)

    def _ranges(self, group: list[int]) -> list[range]:
        return [range(self._edges[i], self._edges[i + 1]) for i in group]

    def _tasks(
        self, function: Any, collect: Any, vectors: Sequence[Any], *, reads_blocks: bool = True
    ) -> list[Any]:
        """A `GroupCall` for each group."""
        own = [self.spread(vector) for vector in vectors]
        stored = {name: tasks for vector in own for name, tasks in vector.stored.items()}
        call = partial(GroupCall, function, collect, [one.formula for one in own], list(stored))
        return [
            self._task(
                block_tasks.run,
                Sealed(call(self._ranges(group), self._columns, reads_blocks)),
                *(tasks[place] for tasks in stored.values()),
                *([self._blocks[i] for i in group] if reads_blocks else self._beside(group)),
            )
            for place, group in enumerate(self._groups)
        ]

    def _compute(self, tasks: list[Any]) -> Any:
        return self._dask.compute(*tasks, optimize_graph=False)

    def _in_order(self, tasks: list[Any]) -> list[Any]:
        found: dict[int, Any] = {}
        for group, own in zip(self._groups, self._compute(tasks), strict=True):
            found.update(zip(group, own, strict=True))
        return [found[number] for number in range(len(found))]

    def _added(self, tasks: list[Any]) -> Any:
        while len(tasks) > _SUMMANDS:
            lots = (tasks[first : first + _SUMMANDS] for first in range(0, len(tasks), _SUMMANDS))
            tasks = [self._task(block_tasks.sum_of, *lot) for lot in lots]
        return block_tasks.added(self._compute(tasks))

    def map(self, function: Callable[..., Any], *vectors: Any) -> list[Any]:
        return self._in_order(self._tasks(function, list, vectors))

    def of_parts(self, function: Callable[..., Any], *vectors: Any) -> list[Any]:
        """As `map`, for a function that does not read X."""
        return self._in_order(self._tasks(function, list, vectors, reads_blocks=False))

    def total(self, function: Callable[..., Any], *vectors: Any) -> Any:
        """The sum of ``function(block, its first row's number, *parts)``, added on the workers."""

        def term(block: Any, rows: range, *parts: Array) -> Any:
            return function(block, rows.start, *parts)

        return self._added(self._tasks(term, block_tasks.added, [self.row_range, *vectors]))

    def evaluated(self, vector: RowVector) -> RowVector:
        tasks = self._tasks(np.asarray, Parts, [vector], reads_blocks=False)
        return self._vector(tasks, vector.sample)

    def stored(self, function: Callable[..., Array], tail: tuple[int, ...], *vectors: Any) -> Any:
        """``function(block, *parts)``, which gives each row numbers of this shape, as a vector."""
        vector = self._vector(self._tasks(function, Parts, vectors), np.ones((1, *tail)))
        return vector if self.keeps_vectors else np.asarray(vector)

    def stored_with_total(
        self, function: Callable[..., Any], tail: tuple[int, ...], *vectors: Any
    ) -> tuple[RowVector, Any]:
        """The function gives the rows' numbers and a term of a sum, from one pass."""
        tasks = self._tasks(function, block_tasks.with_total, vectors)
        vector = self._vector(tasks, np.ones((1, *tail)))
        (kept,) = vector.stored.values()
        return vector, self._added([self._task(block_tasks.total_of, parts) for parts in kept])

    def __getitem__(self, rows: Array | slice) -> Any:
        rows = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        owners = np.searchsorted(self._edges, rows, side="right") - 1
        tasks = [
            self._task(_pick, self._blocks[i], Sealed(rows[owners == i] - self._edges[i]))
            for i in np.unique(owners)
        ]
        parts = [self._empty, *self._compute(tasks)]
        stacked = sparse.vstack(parts, format="csr") if self.is_sparse else np.vstack(parts)
        stacked = stacked[np.argsort(np.argsort(owners, kind="stable"))]
        return stacked if self._columns is None else stacked[:, self._columns]

    def columns(self, chosen: Array) -> "Shards":
        other = copy.copy(self)
        other._columns = chosen if self._columns is None else self._columns[chosen]
        other.shape = self.shape[0], len(chosen)
        other.size = self.size * len(chosen) // self.shape[1]
        return other


def fetched(values: Any) -> Any:
    """A row vector in this process; or X such that its design gives numpy arrays."""
    if isinstance(values, Shards):
        values = copy.copy(values)
        values.keeps_vectors = False
    return np.asarray(values) if isinstance(values, RowVector) else values


def _overlaps(edges: Array, rows: range) -> list[tuple[int, slice]]:
    """The blocks between these edges that hold some of the rows, and where in each."""
    first, last = edges.searchsorted([rows.start, rows.stop - 1], side="right") - 1
    return [
        (number, slice(max(rows.start - start, 0), rows.stop - start))
        for number, (start, stop) in enumerate(pairwise(edges[first : last + 2]), first)
        if stop > start
    ]


def _pick(block: Any, rows: Sealed) -> Any:
    return block[rows.value]


def _current_client() -> Any:
    """The client that dask would compute on, if it has one."""
    scheduler = require("dask.base", "dask").get_scheduler()
    client = getattr(scheduler, "__self__", None)
    return client if hasattr(client, "who_has") else None
