"""A design over dask's blocks: each operation is that of the blocks' own designs, put together."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .base import Design, triangular_root
from .block_tasks import Partial
from .local import local_design
from .rowwise import Array, Rowwise, Splitwise, Tally
from .selection import RowSelection
from .shards import Shards
from .sparse import cheap_columns


class ShardedDesign(Design):
    """Each operation is one round of communication. A result for each row stays with its block."""

    X: Shards
    latency = 3e7

    def __init__(self, X: Shards, shift: Array, constant: float, *, compiled: bool) -> None:
        super().__init__(X, shift, constant)
        self.is_sparse, self.compiled, self.block_rows = X.is_sparse, compiled, X.block_rows
        # The functions that go to the workers may hold this, but never the design itself.
        self._local = partial(local_design, shift=shift, constant=constant, compiled=compiled)

    def total(self, function: Callable[..., Any], *vectors: Array) -> Any:
        local = self._local
        return self.X.total(lambda block, _, *parts: function(local(block), *parts), *vectors)

    def by_row(self, function: Callable[..., Array], tail: tuple[int, ...], *vectors: Array) -> Any:
        local = self._local
        return self.X.stored(lambda block, *parts: function(local(block), *parts), tail, *vectors)

    def _each(self, function: Callable[..., Array], *vectors: Array) -> list[Array]:
        local = self._local
        return self.X.map(lambda block, *parts: function(local(block), *parts), *vectors)

    def gram(self, weights: Array, dtype: DTypeLike) -> Array:
        return self.total(lambda block, part: block.gram(part, dtype), weights)

    def cheap_gram(self, weights: Array, columns: Array) -> tuple[Array, Array]:
        if not (self.is_sparse and len(kept := cheap_columns(self.X, columns))):
            return super().cheap_gram(weights, columns)
        return kept, self.columns(kept).gram(weights, np.float64)[:-1, :-1]

    def moments(self, weights: Array, values: Array | None = None) -> Array:
        vectors = [weights] if values is None else [weights, values]
        return self.total(lambda block, *parts: block.moments(*parts), *vectors)

    def forward(self, coef: Array) -> Array:
        return self.by_row(lambda block: block.forward(coef), (len(coef),))

    def forward_on(self, chosen: Array, coef: Array) -> Array:
        return np.concatenate(self._each(lambda block, part: block.forward_on(part, coef), chosen))

    def backward(self, values: Array) -> Array:
        return self.total(lambda block, part: block.backward(part), values)

    def root(self, scale: Array) -> Array:
        return triangular_root(self._each(lambda block, part: block.root(part), scale))

    def row_norms(self, weights: Array) -> Array:
        return self.by_row(lambda block: block.row_norms(weights), ())

    def sketch(self, apply: Callable[[Design, int, Array], Array], scale: Array) -> Array:
        local = self._local
        if not isinstance(apply, RowSelection):
            return self.X.total(lambda block, start, part: apply(local(block), start, part), scale)

        def picked(block: Any, start: int, part: Array) -> Partial:
            return Partial((), {start: apply.within(local(block), start, part)})

        return self.X.total(picked, scale).joined()

    def visit(
        self, coef: Array, respond: Callable[..., Array], tail: tuple[int, ...], *vectors: Array
    ) -> Array:
        return self.by_row(
            lambda block, *parts: block.visit(coef, respond, tail, *parts), tail, *vectors
        )

    def sweep(self, coef: Array, rowwise: Rowwise) -> tuple[float, Array]:
        local, loss, k = self._local, rowwise.loss, rowwise.curvature.shape[1]
        vectors = rowwise.data, rowwise.weights, *[rowwise.offset] * bool(rowwise.offset.size)

        def swept(block: Any, data: Array, weights: Array, *offset: Array) -> tuple[Array, Partial]:
            own = Rowwise(loss, data, weights, np.empty((len(weights), k)), *offset)
            return own.curvature, Partial(local(block).sweep(coef, own), {})

        if not rowwise.curvature.size:
            return self.X.total(lambda block, _, *parts: swept(block, *parts)[1], *vectors).sums
        rowwise.curvature[:], total = self.X.stored_with_total(swept, (k,), *vectors)
        return total.sums

    def sweep_splits(self, coef: Array, splitwise: Splitwise) -> Tally:
        on_block = partial(Splitwise, splitwise.loss, splitwise.splits)
        return self.total(
            lambda block, *parts: block.sweep_splits(coef, on_block(*parts)), *splitwise.by_row
        )

    def columns(self, chosen: Array) -> Design:
        narrow = self.X.columns(chosen)
        return ShardedDesign(narrow, self.shift[chosen], self.constant, compiled=self.compiled)

    # Only data with fewer rows than columns is asked for these two, which fetch it.

    def outer(self) -> Array:
        return self._local(self.X[:], compiled=False).outer()

    def dense_rows(self, rows: slice, scale: Array) -> Array:
        part = self._local(self.X[rows], compiled=False)
        return part.dense_rows(slice(0, part.n_rows), scale[rows])
