"""A design over dask's blocks: each operation is that of the blocks' own designs, put together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .base import Design, triangular_root
from .local import local_design
from .rowwise import Array, RowLoss, Rowwise, Splitwise, Tally
from .selection import RowSelection
from .shards import Partial, Shards
from .sparse import cheap_columns


@dataclass(frozen=True)
class _BlockCall:
    """What a worker needs to make a block's design. The methods run there."""

    shift: Array
    constant: float
    compiled: bool

    def design(self, block: Any) -> Design:
        return local_design(block, self.shift, self.constant, compiled=self.compiled)

    def each(self, method: str, settings: dict[str, Any], block: Any, *parts: Array) -> Any:
        return getattr(self.design(block), method)(*parts, **settings)

    def term(self, method: str, settings: dict[str, Any], block: Any, _: int, *parts: Array) -> Any:
        return self.each(method, settings, block, *parts)

    def sketch(self, apply: Callable[..., Array], block: Any, start: int, scale: Array) -> Array:
        return apply(self.design(block), start, scale)

    def pick(self, selection: RowSelection, block: Any, start: int) -> Partial:
        return Partial((), {start: selection.within(self.design(block), start)})

    def visit(self, coef: Array, respond: Any, tail: Any, block: Any, *parts: Array) -> Array:
        return self.design(block).visit(coef, respond, tail, *parts)

    def sweep_splits(
        self, coef: Array, loss: RowLoss, splits: Array, block: Any, _: int, *parts: Array
    ) -> Tally:
        return self.design(block).sweep_splits(coef, Splitwise(loss, splits, *parts))

    def sweep(
        self,
        coef: Array,
        loss: RowLoss,
        k: int,
        block: Any,
        start: int,
        data: Array,
        weights: Array,
        *offset: Array,
    ) -> Partial:
        rowwise = Rowwise(loss, data, weights, np.empty((len(weights), k)), *offset)
        sums = self.design(block).sweep(coef, rowwise)
        return Partial(sums, {start: _for_sending(rowwise.curvature)})


def _for_sending(curvature: Array) -> Array:
    """It only steers the solver, so single precision will do, unless it is probabilities."""
    in_range = curvature.shape[1] == 1 and 1e-30 < curvature.min() <= curvature.max() < 1e30
    return curvature.astype(np.float32) if in_range else curvature


class ShardedDesign(Design):
    """Each operation is one round of communication."""

    X: Shards
    latency = 3e7

    def __init__(self, X: Shards, shift: Array, constant: float, *, compiled: bool) -> None:
        super().__init__(X, shift, constant)
        self.is_sparse, self.compiled = X.is_sparse, compiled
        self.block_rows, self._call = X.block_rows, _BlockCall(shift, constant, compiled)

    def _fetched(self, rows: slice) -> Design:
        return replace(self._call, compiled=False).design(self.X[rows])

    def _total(self, method: str, *vectors: Array, **settings: Any) -> Array:
        return self.X.total(partial(self._call.term, method, settings), *vectors)

    def _each(self, method: str, *vectors: Array, **settings: Any) -> list[Array]:
        return self.X.map(partial(self._call.each, method, settings), *vectors)

    def gram(self, weights: Array, dtype: DTypeLike) -> Array:
        return self._total("gram", weights, dtype=dtype)

    def cheap_gram(self, weights: Array, columns: Array) -> tuple[Array, Array]:
        if not (self.is_sparse and len(kept := cheap_columns(self.X, columns))):
            return super().cheap_gram(weights, columns)
        return kept, self.columns(kept).gram(weights, np.float64)[:-1, :-1]

    def moments(self, weights: Array, values: Array | None = None) -> Array:
        return self._total("moments", weights, *([] if values is None else [values]))

    def forward(self, coef: Array) -> Array:
        return np.concatenate(self._each("forward", coef=coef))

    def forward_on(self, chosen: Array, coef: Array) -> Array:
        return np.concatenate(self._each("forward_on", chosen, coef=coef))

    def sweep_splits(self, coef: Array, splitwise: Splitwise) -> Tally:
        task = partial(self._call.sweep_splits, coef, splitwise.loss, splitwise.splits)
        return self.X.total(task, *splitwise.by_row)

    def backward(self, values: Array) -> Array:
        return self._total("backward", values)

    def root(self, scale: Array) -> Array:
        return triangular_root(self._each("root", scale))

    def row_norms(self, weights: Array) -> Array:
        return np.concatenate(self._each("row_norms", weights=weights))

    def sketch(self, apply: Callable[[Design, int, Array], Array], scale: Array) -> Array:
        if isinstance(apply, RowSelection):
            return self.X.total(partial(self._call.pick, apply.scaled(scale))).joined()
        return self.X.total(partial(self._call.sketch, apply), scale)

    def visit(
        self, coef: Array, respond: Callable[..., Array], tail: tuple[int, ...], *vectors: Array
    ) -> Array:
        return np.concatenate(self.X.map(partial(self._call.visit, coef, respond, tail), *vectors))

    def sweep(self, coef: Array, rowwise: Rowwise) -> tuple[float, Array]:
        task = partial(self._call.sweep, coef, rowwise.loss, rowwise.curvature.shape[1])
        offset = [rowwise.offset] if rowwise.offset.size else []
        swept = self.X.total(task, rowwise.data, rowwise.weights, *offset)
        if rowwise.curvature.size:
            rowwise.curvature[:] = swept.joined()
        return swept.sums

    def columns(self, chosen: Array) -> Design:
        narrow = self.X.columns(chosen)
        return ShardedDesign(narrow, self.shift[chosen], self.constant, compiled=self.compiled)

    # Only data with fewer rows than columns is asked for these two, which fetch it.

    def outer(self) -> Array:
        return self._fetched(slice(None)).outer()

    def dense_rows(self, rows: slice, scale: Array) -> Array:
        part = self._fetched(rows)
        return part.dense_rows(slice(0, part.n_rows), scale[rows])
