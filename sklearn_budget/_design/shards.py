"""A dask collection as blocks of rows, which stay where they are while functions go to them.

Blocks and vectors are results of dask graphs, never scattered data, so that the scheduler can make
again whatever a lost worker held.
"""

import copy
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any
from uuid import uuid4

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._common.extras import require
from .._common.graphs import Sealed, allow_large_graphs
from .rowwise import Array
from .sparse import without_duplicates
from .storage import RemoteRows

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
    """The delayed blocks of a dask array or frame, each with all of the columns."""
    if hasattr(X, "columns"):
        return X.to_delayed()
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


@dataclass(frozen=True)
class Partial:
    """What some blocks give together: sums, and a vector's parts by their first rows."""

    sums: Any
    parts: dict[int, Array]

    def __add__(self, other: "Partial") -> "Partial":
        return Partial(tuple(map(add, self.sums, other.sums)), self.parts | other.parts)

    def joined(self) -> Array:
        return np.concatenate([self.parts[start] for start in sorted(self.parts)])


def _run(order: Sealed, *inputs: Any) -> Any:
    """On a worker: `inputs` are a group's blocks, and then a list of parts for each vector."""
    function, starts, columns, summed = order.value
    blocks, vectors = inputs[: len(starts)], inputs[len(starts) :]
    results = (
        function(block if columns is None else block[:, columns], start, *parts)
        for block, start, *parts in zip(blocks, starts, *vectors, strict=True)
    )
    return reduce(add, results) if summed else list(results)


def _packed(part: Array) -> tuple[Array, tuple[int, ...], np.dtype]:
    """Weights are often all alike, and labels small integers, which need not travel as doubles."""
    values, flat = part, part.reshape(-1)
    if part.size and flat[0] == flat[-1] and (flat == flat[0]).all():
        values = flat[:1]
    elif part.size and flat[0] % 1 == 0:
        with np.errstate(invalid="ignore"):
            small = part.astype(np.int8)
        values = small if np.array_equal(small, part) else part
    return values, part.shape, part.dtype


def _unpacked(packed: Sealed) -> list[Array]:
    return [
        np.ascontiguousarray(np.broadcast_to(values, shape), dtype)
        for values, shape, dtype in packed.value
    ]


def _sum(*terms: Any) -> Any:
    return reduce(add, terms)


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
        self._sent: OrderedDict[tuple[Any, ...], tuple[Array, list[Any]]] = OrderedDict()
        blocks = self._persist([self._task(_as_floats, block) for block in row_blocks(X)])
        found = self._dask.compute(*(self._task(_describe, block) for block in blocks))
        lengths, sizes, (self._empty, *_) = zip(*found, strict=True)
        self._blocks = [block for block, length in zip(blocks, lengths, strict=True) if length]
        self._edges = np.cumsum([0, *filter(None, lengths)])
        self.shape, self.size = (int(self._edges[-1]), self._empty.shape[1]), sum(sizes)
        self.dtype, self.is_sparse = self._empty.dtype, sparse.issparse(self._empty)
        self.block_rows, self._groups = max(lengths), self._grouped()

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

    def _spread(self, vector: Array) -> list[Any]:
        """Each group's parts of a vector. One that was sent lately is not sent again."""
        key = vector.shape, vector.dtype, vector[:: len(vector) // 64 + 1].tobytes()
        if key not in self._sent or not np.array_equal(self._sent[key][0], vector):
            kept = np.array(vector)  # The caller may go on to change its own.
            parts = [_packed(part) for part in np.split(kept, self._edges[1:-1])]
            tasks = [
                self._task(_unpacked, Sealed([parts[i] for i in group])) for group in self._groups
            ]
            self._sent[key] = kept, self._persist(tasks)
        self._sent.move_to_end(key)
        if len(self._sent) > _KEPT_VECTORS:
            self._sent.popitem(last=False)
        return self._sent[key][1]

    def _tasks(self, function: Callable[..., Any], vectors: Sequence[Array], summed: bool) -> Any:
        spread = [self._spread(vector) for vector in vectors]
        return [
            self._task(
                _run,
                Sealed((function, self._edges[group].tolist(), self._columns, summed)),
                *(self._blocks[number] for number in group),
                *(parts[place] for parts in spread),
            )
            for place, group in enumerate(self._groups)
        ]

    def _compute(self, tasks: list[Any]) -> Any:
        return self._dask.compute(*tasks, optimize_graph=False)

    def map(self, function: Callable[..., Any], *vectors: Array) -> list[Any]:
        results = self._compute(self._tasks(partial(_without_start, function), vectors, False))
        found: dict[int, Any] = {}
        for group, own in zip(self._groups, results, strict=True):
            found.update(zip(group, own, strict=True))
        return [found[number] for number in range(len(found))]

    def total(self, function: Callable[..., Any], *vectors: Array) -> Any:
        """The sum of ``function(block, its first row's number, *parts)``, added on the workers."""
        tasks = self._tasks(function, vectors, True)
        while len(tasks) > _SUMMANDS:
            lots = (tasks[first : first + _SUMMANDS] for first in range(0, len(tasks), _SUMMANDS))
            tasks = [self._task(_sum, *lot) for lot in lots]
        return _sum(*self._compute(tasks))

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


def _without_start(function: Callable[..., Any], block: Any, start: int, *parts: Array) -> Any:
    return function(block, *parts)


def _pick(block: Any, rows: Sealed) -> Any:
    return block[rows.value]


def _current_client() -> Any:
    """The client that dask would compute on, if it has one."""
    scheduler = require("dask.base", "dask").get_scheduler()
    client = getattr(scheduler, "__self__", None)
    return client if hasattr(client, "who_has") else None
