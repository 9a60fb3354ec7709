"""The kernels, evaluated in blocks: some rows of X against a fixed set of landmarks."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import reduce
from operator import imul
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse, special
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances

from .._design import Array, cast, like, namespace, on_device, over_tiles, spans, to_host
from .._table.spreads import as_dense
from .transform import Transform

Block = Callable[[Any], Array]

_ELEMENTARY = (0.5, 1.5, 2.5)  # values of nu that need no Bessel function
_FETCHED_ROWS = 10_000
OWN_BLOCK = 32  # rows of the user's own kernel that are evaluated together for their diagonal
# A distance taken from inner products has an error of eps times the squared norms.
_SINGLE_NORM, _DOUBLE_NORM = 64.0, 1e4


@dataclass(frozen=True)
class Kernel:
    """A named kernel of the points that `transform` gives, or the user's own of plain rows."""

    form: Any
    gamma: float
    degree: int
    coef0: float
    nu: float
    transform: Transform | None = None

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        transform = state["transform"] and Transform.restore(state["transform"])
        return replace(cls(**state), transform=transform)

    def state(self) -> dict[str, Any]:
        """As plain containers and arrays, so that a pickle names no private class."""
        return vars(self) | {"transform": self.transform and asdict(self.transform)}

    @property
    def is_given(self) -> bool:
        return callable(self.form) or self.form == "precomputed"

    @property
    def runs_on_device(self) -> bool:
        special = self.form == "matern" and self.nu not in (*_ELEMENTARY, math.inf)
        return not (self.is_given or special)

    def points(self, X: Any, folds: Array | None = None) -> Any:
        """What the kernel compares. Training rows come with their `folds`, and new ones without."""
        return X if self.transform is None else self.transform(X, folds)

    def landmarks(self, points: Any, rows: Array) -> Any:
        """What the kernel needs of these training points, and their row numbers, as landmarks."""
        return rows if self.form == "precomputed" else points

    def against(self, landmarks: Any, dtype: DTypeLike = np.float64) -> Block:
        """The function from points to their block of the kernel, as a new array."""
        if self.form == "precomputed":
            return lambda X: as_dense(X[:, landmarks]).astype(dtype)
        if callable(self.form):
            return lambda X: _called(self.form, X, landmarks).astype(dtype)
        block = FORMS[self.form](self, landmarks, np.dtype(dtype))
        return lambda Z: cast(block(Z), dtype)

    def diagonal(self, X: Any, rows: Array, folds: Array) -> Array:
        """For these rows of X, which are in these folds."""
        if self.form in OF_DISTANCE:
            return np.ones(len(rows))
        if self.form == "precomputed":
            return X.diagonal()[rows].astype(np.float64)
        if len(rows) < min(X.shape[0] / 2, _FETCHED_ROWS):
            return self._own_values(X[rows], folds)
        every = np.zeros(X.shape[0], folds.dtype)
        every[rows] = folds
        return np.concatenate(over_tiles(self._own_values, X, every))[rows]

    def _own_values(self, X: Any, folds: Any) -> Array:
        if callable(self.form):
            parts = (X[part] for part in spans(0, X.shape[0], OWN_BLOCK))
            return np.concatenate([self.against(part)(part).diagonal().copy() for part in parts])
        Z = self.points(X, to_host(folds))
        if self.form.startswith("sobolev"):
            return namespace(Z).prod(_spline(self.form, Z, Z), axis=1)
        norms = squared_norms(Z)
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


def squared_norms(Z: Any) -> Array:
    return Z.multiply(Z).sum(axis=1) if sparse.issparse(Z) else namespace(Z).vecdot(Z, Z)


def _products(landmarks: Any) -> Block:
    columns = landmarks.T.tocsr() if sparse.issparse(landmarks) else landmarks.T
    return lambda Z: as_dense(Z @ like(columns, Z))


def _distances(Z: Any, landmarks: Array, power: int) -> Any:
    """``Σⱼ |zⱼ − lⱼ|^power`` from the differences themselves, in which nothing cancels."""
    if not on_device(Z):
        return cdist(Z, landmarks, "sqeuclidean" if power == 2 else "cityblock")
    return sum(abs(Z[:, j, None] - line) ** power for j, line in enumerate(like(landmarks.T, Z)))


def _minus_squared_distances(
    landmarks: Any, gamma: float, dtype: np.dtype, single_norm: float = _SINGLE_NORM
) -> Block:
    """``−gamma·‖z − l‖²``, which for dense rows is a single matrix product.

    Single precision serves for the landmarks whose scaled squared norm is up to `single_norm`.
    """
    norms = gamma * squared_norms(landmarks)
    if sparse.issparse(landmarks):
        products = _products(2 * gamma * landmarks)
        return lambda Z: np.minimum(products(Z) - norms - gamma * squared_norms(Z)[:, None], 0)
    if np.count_nonzero(norms > single_norm) > len(norms) / 3:
        dtype = np.dtype(np.float64)
    far = np.flatnonzero(norms > (single_norm if dtype == np.float32 else _DOUBLE_NORM))
    root, remote = math.sqrt(gamma), landmarks[far]
    right = np.column_stack([2 * root * landmarks, -np.ones(len(norms)), -norms])
    right[far] = 0
    right = right.astype(dtype)
    finer = None
    if len(far) and dtype == np.float32:
        finer = _minus_squared_distances(remote, gamma, np.dtype(np.float64))

    def block(Z: Array) -> Array:
        xp = namespace(Z)
        own = xp.clip(gamma * squared_norms(Z), None, 1e30)[:, None]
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


def _hyperbolic(kernel: Kernel, landmarks: Any, dtype: np.dtype) -> Block:
    """``exp(nu − √(nu² + 2·nu·gamma·r²))``: rbf nearby, with exponential tails.

    It tends to the rbf kernel as nu grows, and to ``exp(−r)`` as nu shrinks. Unlike that one it has
    no cusp to magnify rounding, so it can be computed in single precision.
    """
    nu = kernel.nu
    if nu == math.inf:
        return _rbf(kernel, landmarks, dtype)
    single_norm = 2 * _SINGLE_NORM / float(np.clip(nu, 0.05, 1))
    exponents = _minus_squared_distances(landmarks, 2 * kernel.gamma, dtype, single_norm)

    def block(Z: Any) -> Array:
        # Written as −2q / (1 + √(1 + 2q/nu)), in which nothing cancels when nu is large.
        doubled = cast(exponents(Z), dtype)
        root = doubled * (-1 / nu)
        root += 1
        root = abs(root) ** 0.5 if on_device(Z) else np.sqrt(np.abs(root, out=root), out=root)
        root += 1
        doubled /= root
        return decay(doubled)

    return block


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
    """A product over the columns. One in which every landmark is 0 gives a factor of 1."""
    varying = np.flatnonzero(landmarks.any(axis=0)).tolist() or [0]
    return lambda Z: reduce(
        imul, (_spline(kernel.form, Z[:, j, None], like(landmarks[:, j], Z)) for j in varying)
    )


FORMS: dict[str, Callable[[Kernel, Any, np.dtype], Block]] = {
    "rbf": _rbf,
    "laplacian": _laplacian,
    "matern": _matern,
    "hyperbolic": _hyperbolic,
    "polynomial": _polynomial,
    "linear": _linear,
    "sobolev1": _sobolev,
    "sobolev2": _sobolev,
}
OF_DISTANCE = ("rbf", "laplacian", "matern", "hyperbolic")
