"""The kernels, evaluated in blocks: some rows of X against a fixed set of landmarks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import imul
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse, special
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances

from .._design import Array, by_row, cast, like, namespace, on_device, spans
from .columns import as_dense, standardised, with_short_tails

Block = Callable[[Any], Array]

_ELEMENTARY = (0.5, 1.5, 2.5)  # values of nu that need no Bessel function
_FETCHED_ROWS = 10_000
_DENSE_COLUMNS = 256  # a sparse block this narrow is multiplied faster as a dense one
# A distance taken from inner products has an error of eps times the squared norms.
_SINGLE_NORM, _DOUBLE_NORM = 64.0, 1e4


@dataclass(frozen=True)
class Kernel:
    """A named kernel of ``(x − centres)·scales``, or the user's own of x as it is.

    Beyond its entry in `bends`, a scaled column grows only logarithmically.
    """

    form: Any
    centres: Array
    scales: Array
    gamma: float
    degree: int
    coef0: float
    nu: float
    bends: Array | None = None

    @property
    def is_given(self) -> bool:
        return callable(self.form) or self.form == "precomputed"

    @property
    def runs_on_device(self) -> bool:
        special = self.form == "matern" and self.nu not in (*_ELEMENTARY, math.inf)
        return not (self.is_given or special)

    def landmarks(self, points: Any, rows: Array) -> Any:
        """What must be kept of these training rows, and their numbers, to evaluate the kernel."""
        return rows if self.form == "precomputed" else points

    def against(self, landmarks: Any, dtype: DTypeLike = np.float64) -> Block:
        """The function from rows of X to their block of the kernel, as a new array."""
        if self.form == "precomputed":
            return lambda X: as_dense(X[:, landmarks]).astype(dtype)
        if callable(self.form):
            return lambda X: _called(self.form, X, landmarks).astype(dtype)
        narrow = landmarks.shape[1] <= _DENSE_COLUMNS or self.form.startswith("sobolev")
        dense = narrow or not sparse.issparse(landmarks)

        def points(X: Any) -> Any:
            X = as_dense(X) if dense else sparse.csr_array(X)
            Z = standardised(X, self.centres, self.scales)
            return Z if self.bends is None else with_short_tails(Z, self.bends)

        block = FORMS[self.form](self, points(landmarks), np.dtype(dtype))
        return lambda X: cast(block(points(X)), dtype)

    def diagonal(self, X: Any, rows: Array) -> Array:
        if self.form in OF_DISTANCE:
            return np.ones(len(rows))
        if self.form == "precomputed":
            return X.diagonal()[rows].astype(np.float64)
        if len(rows) < min(X.shape[0] / 2, _FETCHED_ROWS):
            return self._own_values(X[rows])
        return by_row(self._own_values, X)[rows]

    def _own_values(self, X: Any) -> Array:
        if callable(self.form):
            parts = (X[part] for part in spans(0, X.shape[0], 128))
            return np.concatenate([self.against(part)(part).diagonal().copy() for part in parts])
        if self.form.startswith("sobolev"):
            Z = standardised(as_dense(X), self.centres, self.scales)
            return namespace(Z).prod(_spline(self.form, Z, Z), axis=1)
        norms = _squared_norms(standardised(X, self.centres, self.scales))
        return norms if self.form == "linear" else (self.gamma * norms + self.coef0) ** self.degree


def _called(function: Callable[[Any, Any], Any], A: Any, B: Any) -> Array:
    A, B = (rows if rows.dtype in ("f4", "f8") else rows.astype(np.float64) for rows in (A, B))
    block, shape = as_dense(function(A, B)), (A.shape[0], B.shape[0])
    if block.shape != shape:
        raise ValueError(
            f"kernel(A, B) must return a matrix with a row for each row of A and a column for each "
            f"row of B, so square when A is B. Expected shape {shape}; got {block.shape}."
        )
    if not np.isfinite(block).all():
        raise ValueError("kernel(A, B) returned NaN or infinity.")
    return block


def _squared_norms(Z: Any) -> Array:
    return Z.multiply(Z).sum(axis=1) if sparse.issparse(Z) else namespace(Z).vecdot(Z, Z)


def _products(landmarks: Any) -> Block:
    columns = landmarks.T.tocsr() if sparse.issparse(landmarks) else landmarks.T
    return lambda Z: as_dense(Z @ like(columns, Z))


def _distances(Z: Any, landmarks: Array, power: int) -> Any:
    """``Σⱼ |zⱼ − lⱼ|^power`` from the differences themselves, in which nothing cancels."""
    if not on_device(Z):
        return cdist(Z, landmarks, "sqeuclidean" if power == 2 else "cityblock")
    return sum(abs(Z[:, j, None] - line) ** power for j, line in enumerate(like(landmarks.T, Z)))


def _minus_squared_distances(landmarks: Any, gamma: float, dtype: np.dtype) -> Block:
    """``−gamma·‖z − l‖²``, which for dense rows is a single matrix product."""
    norms = gamma * _squared_norms(landmarks)
    if sparse.issparse(landmarks):
        products = _products(2 * gamma * landmarks)
        return lambda Z: np.minimum(products(Z) - norms - gamma * _squared_norms(Z)[:, None], 0)
    if np.count_nonzero(norms > _SINGLE_NORM) > len(norms) / 3:
        dtype = np.dtype(np.float64)
    far = np.flatnonzero(norms > (_SINGLE_NORM if dtype == np.float32 else _DOUBLE_NORM))
    root, remote = math.sqrt(gamma), landmarks[far]
    right = np.column_stack([2 * root * landmarks, -np.ones(len(norms)), -norms])
    right[far] = 0
    right = right.astype(dtype)
    finer = None
    if len(far) and dtype == np.float32:
        finer = _minus_squared_distances(remote, gamma, np.dtype(np.float64))

    def block(Z: Array) -> Array:
        xp = namespace(Z)
        own = xp.clip(gamma * _squared_norms(Z), None, 1e30)[:, None]
        left = xp.concat([xp.clip(root * Z, -1e12, 1e12), own, xp.ones_like(own)], axis=1)
        exponents = cast(left, dtype) @ like(right, Z).T
        if len(far):
            exact = finer(Z) if finer else -gamma * _distances(Z, remote, 2)
            exponents[:, like(far, Z)] = cast(xp.clip(exact, -1e30, None), dtype)
        return exponents

    return block


def decay(exponents: Array) -> Array:
    """The exponential, in place. The floor keeps out subnormal numbers, which are slow."""
    xp = namespace(exponents)
    floor = -30 if exponents.dtype == xp.float32 else -100
    if on_device(exponents):
        return xp.exp(xp.clip(exponents, floor, 0))
    return np.exp(np.clip(exponents, floor, 0, out=exponents), out=exponents)


def _rbf(kernel: Kernel, landmarks: Any, dtype: np.dtype) -> Block:
    exponents = _minus_squared_distances(landmarks, kernel.gamma, dtype)
    return lambda Z: decay(exponents(Z))


def _with_short_indices(Z: Any) -> Any:
    """scikit-learn's sparse Manhattan distance takes only 32-bit indices."""
    if not sparse.issparse(Z):
        return Z
    parts = Z.data, Z.indices.astype(np.int32), Z.indptr.astype(np.int32)
    return sparse.csr_array(parts, shape=Z.shape).sorted_indices()


def _laplacian(kernel: Kernel, landmarks: Any, dtype: np.dtype) -> Block:
    landmarks = _with_short_indices(landmarks)

    def block(Z: Any) -> Array:
        if sparse.issparse(Z):
            distances = manhattan_distances(_with_short_indices(Z), landmarks)
        else:
            distances = _distances(Z, landmarks, 1)
        return decay(cast(-kernel.gamma * distances, dtype))

    return block


def _matern(kernel: Kernel, landmarks: Any, dtype: np.dtype) -> Block:
    """Its length scale is ``1/√(2·gamma)``, so that it tends to the rbf kernel as nu grows."""
    nu = kernel.nu
    if nu == math.inf:
        return _rbf(kernel, landmarks, dtype)
    exponents = _minus_squared_distances(landmarks, 4 * nu * kernel.gamma, np.dtype(np.float64))

    def block(Z: Any) -> Array:
        xp = namespace(Z)
        if nu < 1 and not sparse.issparse(Z):  # the kernel's cusp would magnify rounding
            squares = 4 * nu * kernel.gamma * _distances(Z, landmarks, 2)
        else:
            squares = -exponents(Z)
        r = xp.sqrt(xp.clip(squares, 0, (100 + 2 * nu) ** 2))
        if nu in _ELEMENTARY:
            r = cast(r, dtype)
            return decay(-r) * (1 if nu == 0.5 else 1 + r if nu == 1.5 else 1 + r + r * r / 3)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = nu * np.log(r / 2) + np.log(2 * special.kve(nu, r)) - r - special.gammaln(nu)
        return decay(np.where(np.isfinite(logs), logs, 0))

    return block


def _polynomial(kernel: Kernel, landmarks: Any, _: np.dtype) -> Block:
    products = _products(landmarks)
    return lambda Z: (kernel.gamma * products(Z) + kernel.coef0) ** kernel.degree


def _linear(_: Kernel, landmarks: Any, __: np.dtype) -> Block:
    return _products(landmarks)


def _spline(form: str, a: Any, b: Any) -> Any:
    """The kernel of linear or of cubic splines on [0, 1]. It is 1 for a constant column."""
    xp = namespace(a)
    a, b = xp.clip(a, 0, 1), xp.clip(b, 0, 1)
    low = xp.minimum(a, b)
    return 1 + low if form == "sobolev1" else 1 + a * b + low**2 * (3 * xp.maximum(a, b) - low) / 6


def _sobolev(kernel: Kernel, landmarks: Array, _: np.dtype) -> Block:
    """A product over the columns."""
    varying = np.flatnonzero(kernel.scales).tolist() or [0]
    return lambda Z: reduce(
        imul, (_spline(kernel.form, Z[:, j, None], like(landmarks[:, j], Z)) for j in varying)
    )


FORMS: dict[str, Callable[[Kernel, Any, np.dtype], Block]] = {
    "rbf": _rbf,
    "laplacian": _laplacian,
    "matern": _matern,
    "polynomial": _polynomial,
    "linear": _linear,
    "sobolev1": _sobolev,
    "sobolev2": _sobolev,
}
OF_DISTANCE = ("rbf", "laplacian", "matern")
