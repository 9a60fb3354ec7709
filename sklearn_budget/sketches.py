"""Random matrices S, with few rows and ``E[SᵀS] = I``, that compress a tall X to ``S X``.

Pass one, or its name, as an estimator's `sketch`. The choice changes how long a fit takes and
not its result. The names and constructor settings are public; the methods are not.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.linalg import eigh, hadamard
from sklearn.base import BaseEstimator

from ._common.checks import check_integer
from ._common.stored import Stored
from ._design import Array, Design, RowSelection, TiledDesign, gram_of, rows_reaching, spans

__all__ = ["SRHT", "CountSketch", "Gaussian", "Leverage", "SparseSign", "Uniform"]

_GAUSSIAN_ROWS = 256
_BUTTERFLY = 16
_LEVERAGE_COLUMNS, _LEVERAGE_PROBES = 4096, 16

# Takes a block of rows, its first row's number and a scale for each row; returns its part of S X.
_Apply = Callable[[TiledDesign, int, Array], Array]


def _random_bits(seed: int, start: int, stop: int, per_row: int = 1) -> Array:
    """63 random bits for each use by each row, from the row's number alone (SplitMix64)."""
    bits = np.arange(start * per_row + 1, stop * per_row + 1, dtype=np.uint64)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(31)
    return (bits >> np.uint64(1)).view(np.int64).reshape(stop - start, per_row)


def _signs(bits: Array) -> Array:
    return 1.0 - 2.0 * (bits & 1)


def _aligned(start: int, n_rows: int, length: int) -> list[tuple[int, slice, slice]]:
    """Cut a block of rows where their numbers in the whole of X are multiples of `length`.

    Each piece is given as its group's number, its rows in the block, and its rows in the group.
    """
    pieces = []
    for group in spans(start - start % length, start + n_rows, length):
        first = max(group.start, start)
        in_block = slice(first - start, group.stop - start)
        in_group = slice(first - group.start, group.stop - group.start)
        pieces.append((group.start // length, in_block, in_group))
    return pieces


class _Sketch(Stored, BaseEstimator, ABC):
    """A family of sketches. A size and a seed pick one, however the rows are cut into blocks."""

    def _check(self) -> None:
        """Raise for a bad setting."""

    @abstractmethod
    def _draw(
        self, design: Design, weights: Array, size: int, seed: int, dtype: DTypeLike
    ) -> _Apply:
        """One sketch for these weighted rows. It applies to any other columns of them too."""

    def _tail(self, rows_for_one: float) -> float:
        """By how much more than a Gaussian sketch this one may stretch a direction."""
        return 0.5


class _Oblivious(_Sketch):
    """A sketch that does not look at the data."""

    def _draw(
        self, design: Design, weights: Array, size: int, seed: int, dtype: DTypeLike
    ) -> _Apply:
        return partial(self._apply, size=size, seed=seed, dtype=dtype)

    @abstractmethod
    def _apply(
        self,
        block: TiledDesign,
        start: int,
        scale: Array,
        *,
        size: int,
        seed: int,
        dtype: DTypeLike,
    ) -> Array:
        """``S[:, start:start + n] diag(scale) block``, for a block of n rows."""


class SparseSign(_Oblivious):
    """Add each row of X, with random signs, to a few rows of the sketch.

    Fast, and reliable on any data. Its name is ``"sparse_sign"``.

    Parameters
    ----------
    n_nonzeros : int, default=4
        Rows of the sketch that each row of X is added to. The cost grows in proportion.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from sklearn_budget import SketchedRidge
    >>> from sklearn_budget.sketches import SparseSign
    >>> X, y = make_regression(2000, 10, random_state=0)
    >>> ridge = SketchedRidge(solver="pcg", sketch=SparseSign(n_nonzeros=8), sketch_size=100)
    >>> round(ridge.fit(X, y).score(X, y), 3)
    1.0
    """

    def __init__(self, n_nonzeros: int = 4) -> None:
        self.n_nonzeros = n_nonzeros

    def _check(self) -> None:
        check_integer("n_nonzeros", self.n_nonzeros, at_least=1)

    def _apply(
        self,
        block: TiledDesign,
        start: int,
        scale: Array,
        *,
        size: int,
        seed: int,
        dtype: DTypeLike,
    ) -> Array:
        # One entry in each of several bands of the sketch, so that a row never meets itself.
        bands = min(self.n_nonzeros, size)
        edges = np.arange(bands + 1) * size // bands
        bits = _random_bits(seed, start, start + block.n_rows, bands)
        factors = _signs(bits)
        factors *= scale[:, None] / np.sqrt(bands)
        bits >>= 1
        bits %= np.diff(edges)
        bits += edges[:-1]
        pointers = np.arange(0, bits.size + 1, bands)
        mixing = sparse.csc_array((factors.ravel(), bits.ravel(), pointers), (size, block.n_rows))
        return block.combine(mixing.tocsr(), dtype)


class CountSketch(_Oblivious):
    """Add each row of X, with a random sign, to one row of the sketch.

    The cheapest sketch. It is a poor one where a few rows alone span a direction, as with rare
    one-hot columns; a fit then notices and enlarges it. Its name is ``"countsketch"``.

    Examples
    --------
    >>> from sklearn_budget import SketchedRidge
    >>> from sklearn_budget.sketches import CountSketch
    >>> SketchedRidge(sketch=CountSketch())
    SketchedRidge(sketch=CountSketch())
    """

    def _apply(
        self,
        block: TiledDesign,
        start: int,
        scale: Array,
        *,
        size: int,
        seed: int,
        dtype: DTypeLike,
    ) -> Array:
        return SparseSign(1)._apply(block, start, scale, size=size, seed=seed, dtype=dtype)


class Gaussian(_Oblivious):
    """A matrix of independent normal entries.

    The sketch that the theory describes best, and the slowest: it costs more than solving the
    problem directly. Its name is ``"gaussian"``.

    Examples
    --------
    >>> from sklearn_budget import SketchedRidge
    >>> from sklearn_budget.sketches import Gaussian
    >>> SketchedRidge(sketch=Gaussian())
    SketchedRidge(sketch=Gaussian())
    """

    def _apply(
        self,
        block: TiledDesign,
        start: int,
        scale: Array,
        *,
        size: int,
        seed: int,
        dtype: DTypeLike,
    ) -> Array:
        out = np.zeros((size, block.n_columns), dtype)
        scale = scale / np.sqrt(size)
        for group, in_block, in_group in _aligned(start, block.n_rows, _GAUSSIAN_ROWS):
            rng = np.random.default_rng([seed, group])
            normal = rng.standard_normal((in_group.stop, size), np.float32)[in_group]
            out += normal.T @ block.dense_rows(in_block, scale).astype(dtype, copy=False)
        return out


def _walsh_hadamard(rows: Array) -> Array:
    """Multiply by the Hadamard matrix of order ``len(rows)``, a power of two, in O(n log n).

    Each stage is a butterfly of 16 rows, done as a small matrix product.
    """
    shape, done = rows.shape, 1
    while done < shape[0]:
        radix = min(_BUTTERFLY, shape[0] // done)
        rows = hadamard(radix, dtype=rows.dtype) @ rows.reshape(done, radix, -1)
        done *= radix
    return rows.reshape(shape)


class SRHT(_Oblivious):
    """The subsampled randomised Hadamard transform: random signs, a fast transform, some rows.

    It takes O(n d log m) time for a sketch of m rows, for any n. Its name is ``"srht"``.

    Examples
    --------
    >>> from sklearn_budget import SketchedRidge
    >>> from sklearn_budget.sketches import SRHT
    >>> SketchedRidge(sketch=SRHT())
    SketchedRidge(sketch=SRHT())
    """

    def _apply(
        self,
        block: TiledDesign,
        start: int,
        scale: Array,
        *,
        size: int,
        seed: int,
        dtype: DTypeLike,
    ) -> Array:
        # A Hadamard matrix is the Kronecker product of two smaller ones. So a sampled row of it
        # is a row of the transform of each group of rows, signed by the group's number.
        length = 1 << (size - 1).bit_length()
        rng = np.random.default_rng(seed)
        within, across = rng.permutation(length)[:size], rng.integers(2**62, size=size)
        scale = scale * _signs(_random_bits(seed, start, start + block.n_rows)[:, 0]) / size**0.5
        out = np.zeros((size, block.n_columns), dtype)
        for group, in_block, in_group in _aligned(start, block.n_rows, length):
            padded = np.zeros((length, block.n_columns), dtype)
            padded[in_group] = block.dense_rows(in_block, scale)
            signs = _signs(np.bitwise_count(across & group)).astype(dtype)
            out += signs[:, None] * _walsh_hadamard(padded)[within]
        return out


class Uniform(_Sketch):
    """A sample of the rows, each as likely as any other.

    It reads no other row, and misses what only a few rows span; a fit then notices and replaces
    it. Its name is ``"uniform"``.

    Examples
    --------
    >>> from sklearn_budget import SketchedRidge
    >>> from sklearn_budget.sketches import Uniform
    >>> SketchedRidge(sketch=Uniform())
    SketchedRidge(sketch=Uniform())
    """

    def _draw(
        self, design: Design, weights: Array, size: int, seed: int, dtype: DTypeLike
    ) -> _Apply:
        count = max(int((is_counted := weights > 0).sum()), 1)
        ranks = np.random.default_rng(seed).choice(count, min(size, count), replace=False)
        rows = rows_reaching(is_counted, np.sort(ranks) + 1)
        return RowSelection(rows, np.full(len(rows), (count / len(rows)) ** 0.5), dtype)

    def _tail(self, rows_for_one: float) -> float:
        return rows_for_one**0.5  # where a sampled row is alone in its direction


class Leverage(_Sketch):
    """A sample of the rows, by an estimate of how alone each is in its direction.

    It keeps the rare rows that `Uniform` misses, for the price of a first sketch and another pass.
    Past 4,096 columns, the estimate ignores their correlation. Its name is ``"leverage"``.

    Examples
    --------
    >>> from sklearn_budget import SketchedRidge
    >>> from sklearn_budget.sketches import Leverage
    >>> SketchedRidge(sketch=Leverage())
    SketchedRidge(sketch=Leverage())
    """

    def _draw(
        self, design: Design, weights: Array, size: int, seed: int, dtype: DTypeLike
    ) -> _Apply:
        rng, d = np.random.default_rng(seed), design.n_columns
        squares = design.moments(weights)[1]
        scale = np.divide(1, np.sqrt(squares), out=np.zeros(d), where=squares > 0)
        probes = rng.standard_normal((_LEVERAGE_PROBES, d))
        if d <= _LEVERAGE_COLUMNS:
            first = SparseSign()._draw(design, weights, 3 * d + 32, seed, np.float64)
            values, vectors = eigh(gram_of(design.sketch(first, np.sqrt(weights)) * scale))
            probes = probes / np.sqrt(np.maximum(values, 1e-14 * values[-1] + 1e-300)) @ vectors.T
        scores = weights * np.square(design.forward(probes * scale)).sum(axis=1)
        scores += weights * scores.sum() / (4 * weights.sum() or 1)  # in case an estimate is low
        return RowSelection.drawn(scores, size, rng, dtype)

    def _tail(self, rows_for_one: float) -> float:
        return 1.5


_BY_NAME: dict[str, type[_Sketch]] = {
    "sparse_sign": SparseSign,
    "countsketch": CountSketch,
    "srht": SRHT,
    "gaussian": Gaussian,
    "uniform": Uniform,
    "leverage": Leverage,
}
