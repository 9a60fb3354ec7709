"""The Hessian of a loss, as an operator: products, Gram matrices and sketches.

Coefficients here are flat, with one row for each independent problem (a target of a ridge fit).
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import combinations

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import helmert

from .._common.loss_functions import HALF_SQUARE, SOFTMAX_QUADRATIC
from .._design import (
    Array,
    Design,
    Rowwise,
    kept,
    map_ranges,
    per_row,
    random_like,
    spans,
    summed,
    triangular_root,
)
from .penalty import QuadraticPenalty
from .preconditioners.factors import plus

# Takes a scale for each row, and returns S diag(scale) A for a fixed S.
Compress = Callable[[Array], Array]

UNUSED = np.empty((0, 0))

# Rows with under this share of the mean curvature may be skipped; from `benchmarks.linear`.
_THINNED = 0.3
_PAIRED_ROWS = 256  # whose columns' products stay in the cache


class Hessian:
    """``Aᵀ diag(weights) A``. `refuse` raises for an X whose moments are not finite."""

    blocks = 1

    def __init__(
        self, design: Design, weights: Array, refuse: Callable[[], None] | None = None
    ) -> None:
        self.design = design
        self.weights = weights
        self._refuse = refuse
        self._moments: Array | None = None
        self._grams: dict[DTypeLike, Array] = {}

    @property
    def moments(self) -> Array:
        return self._measure(None) if self._moments is None else self._moments

    def check_finite(self) -> None:
        if self._moments is None:
            self._measure(None)

    def _measure(self, values: Array | None) -> Array:
        sums = self.design.moments(self.weights, values)
        if self._refuse is not None and not np.isfinite(sums[:2]).all():
            self._refuse()
        self._moments = sums[:2]
        return sums

    def free_product(self, y: Array) -> Array | None:
        """``yᵀ diag(weights) A``, if it can share the pass that finds the moments."""
        shared = self._moments is None and y.shape[1] == 1
        return self._measure(self.weights * y[:, 0])[2:] if shared else None

    def reweighted(self, weights: Array) -> "Hessian":
        return Hessian(self.design, weights, self._refuse)

    def on(self, design: Design) -> "Hessian":
        """The same for other columns of the same rows."""
        return Hessian(design, self.weights)

    def product(self, vectors: Array) -> Array:
        nothing = np.empty((self.design.n_rows, 0))
        return self.design.sweep(vectors, Rowwise(HALF_SQUARE, nothing, self.weights, UNUSED))[1]

    def gram(self, dtype: DTypeLike) -> Array:
        if dtype not in self._grams:
            self._grams = {dtype: self.design.gram(self.weights, dtype)}
        return self._grams[dtype]

    def root(self) -> Array:
        """A matrix R with RᵀR the curvature, found without squaring the condition number."""
        return self.design.root(np.sqrt(self.weights))

    def sketched_root(self, compress: Compress, rng: np.random.Generator) -> Array:
        """A matrix B with BᵀB an unbiased estimate of the curvature."""
        return compress(np.sqrt(self.weights))


@lru_cache(maxsize=4)
def contrasts(n_classes: int) -> Array:
    """Orthonormal rows that sum to zero.

    Adding a constant to every class's score changes no probability, and the penalty is least
    where the scores sum to zero. In this basis that flat direction is gone.
    """
    basis = helmert(n_classes)
    basis.flags.writeable = False
    return basis


def _class_grams(design: Design, probabilities: Array, weights: Array) -> Array:
    """The products of each pair of columns serve every class, in one matrix product."""
    left, right = np.triu_indices(width := design.n_columns)
    root = np.sqrt(weights)

    def task(start: int, stop: int) -> Array:
        sums = np.zeros((len(left), probabilities.shape[1]))
        for rows in spans(start, stop, _PAIRED_ROWS):
            if root[rows].any():
                columns, p = design.dense_rows(rows, root).T.copy(), probabilities[rows]
                pairs = np.concatenate([line * columns[j:] for j, line in enumerate(columns)])
                sums += pairs @ (p * np.maximum(1 - p, 1e-16))
        return sums

    sums = np.sum(map_ranges(task, len(root), at_most=len(root) // (4 * _PAIRED_ROWS)), axis=0)
    grams = np.empty((probabilities.shape[1], width, width))
    grams[:, left, right] = grams[:, right, left] = sums.T
    return grams


def _impurity(probabilities: Array) -> Array:
    """``Σ p(1 − p)`` for each row."""
    tiles = spans(0, len(probabilities), _PAIRED_ROWS)
    return np.concatenate([np.vecdot(p := probabilities[rows], 1 - p) for rows in tiles])


class SoftmaxHessian:
    """``Σᵢ weightᵢ (diag(pᵢ) − pᵢpᵢᵀ) ⊗ aᵢaᵢᵀ``, in the basis of `contrasts`."""

    def __init__(
        self, design: Design, weights: Array, probabilities: Array, dtype: DTypeLike = np.float64
    ) -> None:
        self.design, self._dtype = design, dtype
        self.basis = contrasts(probabilities.shape[1])
        self.blocks = len(self.basis)
        self._rows = Rowwise(SOFTMAX_QUADRATIC, probabilities, weights, UNUSED)

    @cached_property
    def weights(self) -> Array:
        """Each row's share of the curvature."""
        return self._rows.weights * per_row(_impurity, self._rows.data)

    def thinned(self, rng: np.random.Generator, dtype: DTypeLike) -> "SoftmaxHessian":
        """An unbiased estimate with cheaper products: it skips most rows of little curvature."""
        curvature = self.weights
        chance = np.minimum(curvature / (_THINNED * curvature.mean() + 1e-300), 1)
        is_drawn = random_like(chance, rng) < chance
        weights = kept(is_drawn * self._rows.weights / np.maximum(chance, 1e-300))
        return SoftmaxHessian(self.design, weights, self._rows.data, dtype)

    def classes(self) -> Iterator[Hessian]:
        """The diagonal blocks, before the change of basis."""
        for p in (self._rows.data[:, k] for k in range(self.blocks + 1)):
            yield Hessian(self.design, self._rows.weights * p * np.maximum(1 - p, 1e-16))

    def class_grams(self) -> Array:
        """The Gram matrices of `classes`, from one reading of X."""
        return self.design.total(_class_grams, self._rows.data, self._rows.weights)

    def principal_contrasts(self) -> Array:
        """Mixtures of the classes, as rows, that the loss couples least on average."""
        p, weights = self._rows.data, self._rows.weights
        mean = summed(lambda p, w: np.diag(w @ p) - (p.T * w) @ p, p, weights)
        return np.linalg.eigh(self.basis @ mean @ self.basis.T)[1].T @ self.basis

    def along(self, mixture: Array) -> Hessian:
        """The block for coefficients that move all the classes in these proportions."""

        def variance(p: Array) -> Array:
            return np.vecdot(p, (mixture - np.einsum("ik,k", p, mixture)[:, None]) ** 2)

        return Hessian(self.design, self._rows.weights * per_row(variance, self._rows.data))

    def _pairs(self) -> Iterator[tuple[Array, Hessian]]:
        """diag(p) − ppᵀ is the sum of p_a p_b (e_a − e_b)(e_a − e_b)ᵀ, in which nothing cancels."""
        p = self._rows.data
        for a, b in combinations(range(p.shape[1]), 2):
            weights = self._rows.weights * p[:, a] * p[:, b]
            yield self.basis[:, a] - self.basis[:, b], Hessian(self.design, weights)

    def product(self, vectors: Array) -> Array:
        scores = self.basis.T @ vectors.reshape(len(vectors), self.blocks, -1)
        return np.array([(self.basis @ self.class_product(each)).ravel() for each in scores])

    def class_product(self, scores: Array) -> Array:
        """The product before the change of basis, with a row for each class."""
        return self.design.sweep(scores.astype(self._dtype), self._rows)[1]

    def on(self, design: Design) -> "SoftmaxHessian":
        """The same for other columns of the same rows."""
        return SoftmaxHessian(design, self._rows.weights, self._rows.data)

    def gram(self, dtype: DTypeLike) -> Array:
        width = self.design.n_columns
        total = np.zeros((self.blocks, width, self.blocks, width))
        for difference, pair in self._pairs():
            gram = pair.gram(dtype)
            # What overflowed in single precision is refused when it is factored.
            with np.errstate(over="ignore", invalid="ignore"):
                for a in np.flatnonzero(difference):
                    total[a] += gram[:, None, :] * (difference[a] * difference)[:, None]
        return total.reshape(self.blocks * width, -1)

    def by_class(self, gram: Array) -> Array:
        """A Gram matrix over the contrasts, as one over each class's own coefficients."""
        basis, width = self.basis, self.design.n_columns
        blocks = gram.reshape(len(basis), width, len(basis), width)
        whole = np.einsum("ak,aibj,bl->kilj", basis, blocks, basis, optimize=True)
        return whole.reshape(basis.shape[1] * width, -1)

    def root(self) -> Array:
        return triangular_root(np.kron(step, pair.root()) for step, pair in self._pairs())

    def sketched_root(self, compress: Compress, rng: np.random.Generator) -> Array:
        # One random vector a row, with covariance diag(p) − ppᵀ, stands for all of its root.
        p = self._rows.data
        vectors = np.copysign(np.sqrt(p), random_like(p, rng, p.shape[1]) - 0.5)
        vectors -= p * vectors.sum(axis=1, keepdims=True)
        root = np.sqrt(self._rows.weights)
        scales = (per_row(partial(np.einsum, "k,ik", row), vectors) for row in self.basis)
        return np.hstack([compress(root * scale) for scale in scales])


AnyHessian = Hessian | SoftmaxHessian


def hessian_product(hessian: AnyHessian, penalty: QuadraticPenalty) -> Callable[[Array], Array]:
    def product(vectors: Array) -> Array:
        return plus(hessian.product(vectors), penalty.diagonal, vectors)

    return product
