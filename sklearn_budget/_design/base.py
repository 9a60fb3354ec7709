"""The design matrix: all that a solver may ask of X, wherever X is kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import qr

from .rowwise import Array, Rowwise, Splitwise, Tally
from .threads import serial_blas
from .vectors import rows_reaching

if TYPE_CHECKING:
    from .rounded import RoundedRows

_UNEVEN = 0.25  # the deviation of the rows' lengths over their mean. That of texts is far more
_SERIAL_WORK = 1e8  # multiplications in a Gram matrix; from `benchmarks.shapes`
# Rows from which a typical value of each column is taken.
_TYPICAL_ROWS = 101


def typical_rows(weights: Array) -> Array:
    """Row numbers spread evenly over the total weight."""
    return rows_reaching(weights, (np.arange(_TYPICAL_ROWS) + 0.5) / _TYPICAL_ROWS * weights.sum())


def triangular_root(blocks: Iterable[Array]) -> Array:
    """The R of a QR decomposition of stacked blocks, taken one block at a time."""
    root = None
    for block in blocks:
        stacked = block if root is None else np.vstack([root, block])
        root = qr(stacked, mode="r", check_finite=False)[0][: stacked.shape[1]]
    assert root is not None
    return root


def _unchanged(z: Array) -> Array:
    return z


class Design(ABC):
    """The matrix ``A = [X − shift, constant]``, which is never formed.

    `shift` is a typical value of each column. It is subtracted from an entry before any product,
    so that data far from zero loses no digits. The intercept absorbs it, and is the coefficient
    of the last column; a model without one has zeros for both `shift` and `constant`.

    Coefficients are arrays of shape (outputs, n_columns). Arguments and results are numpy arrays,
    in double precision unless a `dtype` is asked for. On dask's blocks, one that has a row for each
    row of X is a `RowVector`.
    """

    is_sparse: bool
    compiled = False
    #: Nanoseconds that a pass takes however few the rows are.
    latency = 5e4
    #: How many times faster than the host it forms a Gram matrix.
    gram_speed = 1.0
    #: Whether `rounded` gives faster products, for little memory.
    can_round = False

    def __init__(self, X: Any, shift: Array, constant: float) -> None:
        self.X = X
        self.shift = shift
        self.constant = constant
        self.n_rows: int = X.shape[0]
        #: The rows of the largest block that is sketched on its own.
        self.block_rows = self.n_rows
        self.n_columns: int = X.shape[1] + 1
        self.entries: int = X.size
        self.itemsize: int = X.dtype.itemsize

    def threads(self) -> AbstractContextManager[None]:
        """The context for a solver's work. On small X, waking BLAS's threads takes longer."""
        small = self.n_rows * self.n_columns * min(self.n_rows, self.n_columns) < _SERIAL_WORK
        return serial_blas() if small else nullcontext()

    @property
    def has_indicators(self) -> bool:
        """Whether X is sparse with rows of about one length, as those of encoded categories are."""
        if not self.is_sparse:
            return False
        lengths = np.diff(self.X[:: self.n_rows // _TYPICAL_ROWS + 1].indptr)
        return bool(lengths.std() < _UNEVEN * lengths.mean())

    def rounded(self, scales: Array, weights: Array) -> "RoundedRows":
        """A rough copy, given the root mean square of each column of A."""
        raise NotImplementedError

    def total(self, function: Callable[..., Any], *vectors: Array) -> Any:
        """The sum of ``function(design, *parts)`` over the blocks of rows, wherever those are."""
        return function(self, *vectors)

    def by_row(self, function: Callable[..., Array], tail: tuple[int, ...], *vectors: Array) -> Any:
        """The same for a function that gives each row numbers of this shape, which are joined."""
        return function(self, *vectors)

    @abstractmethod
    def gram(self, weights: Array, dtype: DTypeLike) -> Array:
        """``Aᵀ diag(weights) A``, whose products may be taken in the precision `dtype`."""

    @abstractmethod
    def root(self, scale: Array) -> Array:
        """The R of a QR decomposition of ``diag(scale) A``."""

    @abstractmethod
    def outer(self) -> Array:
        """``(X − shift)(X − shift)ᵀ``."""

    @cached_property
    def kept_outer(self) -> Array:
        """The same, read-only, for Newton's method on wide X, which needs it at every step."""
        outer = self.outer()
        outer.flags.writeable = False
        return outer

    def cheap_gram(self, weights: Array, columns: Array) -> tuple[Array, Array]:
        """The first of these columns, as many as have a Gram matrix for the cost of a few passes,
        and that matrix. Only sparse columns are so cheap."""
        return columns[:0], np.empty((0, 0))

    @abstractmethod
    def columns(self, chosen: Array) -> "Design":
        """The design of these columns of X."""

    @abstractmethod
    def dense_rows(self, rows: slice, scale: Array) -> Array:
        """These rows of ``diag(scale) A``, as a dense array."""

    @abstractmethod
    def sketch(self, apply: Callable[[Any, int, Array], Array], scale: Array) -> Array:
        """``S diag(scale) A``: the sum of ``apply(block, first row number, its scale)``."""

    def forward(self, coef: Array) -> Array:
        """``A coefᵀ``, with a column for each output."""
        return self.visit(coef, _unchanged, (len(coef),))

    @abstractmethod
    def visit(
        self, coef: Array, respond: Callable[..., Array], tail: tuple[int, ...], *vectors: Array
    ) -> Array:
        """``respond(A coefᵀ, *vectors)``, a few rows at a time. Each row gives this shape."""

    @abstractmethod
    def forward_on(self, chosen: Array, coef: Array) -> Array:
        """``A[chosen] coefᵀ``, for a mask of the rows."""

    @abstractmethod
    def backward(self, values: Array) -> Array:
        """``valuesᵀ A``, with a row for each output."""

    @abstractmethod
    def moments(self, weights: Array, values: Array | None = None) -> Array:
        """The weighted sums of each column of A and of its square, as two rows.

        With a value for each row of X, a third row is ``valuesᵀ A``, from the same pass.
        """

    @abstractmethod
    def row_norms(self, weights: Array) -> Array:
        """The sum of each row's squares in ``X − shift``, with a weight for each column."""

    @abstractmethod
    def sweep(self, coef: Array, rowwise: Rowwise) -> tuple[float, Array]:
        """The weighted loss of ``A coefᵀ`` and its gradient, from one reading of each row.

        Coefficients in single precision allow the products to be taken in it.
        """

    @abstractmethod
    def sweep_splits(self, coef: Array, splitwise: Splitwise) -> Tally:
        """The same for several models, which are the rows of `coef`, still from one reading."""
