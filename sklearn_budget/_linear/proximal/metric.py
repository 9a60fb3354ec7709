"""The Hessian of a quadratic model, as a matrix where that fits and by passes where it does not.

Vectors have a row for each target of a ridge fit. Any other fit has one row, in which the classes
lie end to end.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky

from ..._design import Array
from ..hessian import AnyHessian, Hessian, SoftmaxHessian

# Of each diagonal entry. It only shortens steps, and keeps dependent columns from being fatal.
_DAMPING = 1e-13
# Rounding in the gradient then moves a step this far, relatively, in directions that are flat.
DRIFT = 2e-9


def upper_root(matrix: Array) -> Array:
    """Cholesky's factor, with as much more damping as rounding makes necessary."""
    for damping in 10.0 ** np.arange(-12, 0):
        try:
            return cholesky(matrix, check_finite=False)
        except LinAlgError:
            matrix = matrix + np.diag(damping * matrix.diagonal())
    raise LinAlgError("The Hessian is not positive definite.")


def _by_class(gram: Array, hessian: AnyHessian) -> Array:
    """A constraint applies to each class's coefficients, and not to their contrasts."""
    return hessian.by_class(gram) if isinstance(hessian, SoftmaxHessian) else gram


class Metric(ABC):
    """The data's curvature, whose diagonal is `squares`, plus a `penalty` for each coefficient."""

    margin = 1.0

    def __init__(self, squares: Array, penalty: Array, width: int) -> None:
        self.width, self.is_slope = width, np.arange(len(squares)) % width < width - 1
        # An empty column is damped as the lightest other is, since a sum may have to move it.
        filled = np.where(squares > 0, squares, np.min(squares, where=squares > 0, initial=1e150))
        filled = filled if squares.any() else squares
        self.penalty = np.maximum(penalty + _DAMPING * filled, 1e-150)
        self.diagonal = np.where(penalty > 0, squares, filled) + self.penalty

    @abstractmethod
    def _data_product(self, vectors: Array) -> Array: ...

    @abstractmethod
    def _data_block(self, places: Array) -> Array: ...

    def can_factor(self, places: Array) -> bool:
        return True

    def product(self, vectors: Array, rows: slice = slice(None)) -> Array:
        return self._data_product(vectors) + self.penalty[rows] * vectors

    def norm(self, vectors: Array) -> float:
        return abs(np.sum(vectors * self.product(vectors))) ** 0.5

    def block(self, row: int, places: Array) -> Array:
        return self._data_block(places) + np.diag(self.penalty[row, places])

    def learn(self, steps: Array, changes: Array) -> None:  # noqa: B027
        """Take note that these steps changed the gradient of the data's loss by so much."""


class MatrixMetric(Metric):
    def __init__(self, gram: Array, hessian: AnyHessian, penalty: Array, margin: float) -> None:
        self._gram, self.margin = _by_class(gram.astype(np.float64), hessian), margin
        super().__init__(self._gram.diagonal(), penalty, hessian.design.n_columns)

    def _data_product(self, vectors: Array) -> Array:
        return vectors @ self._gram

    def _data_block(self, places: Array) -> Array:
        return self._gram[np.ix_(places, places)]

    def solver(self, extra: Array) -> Callable[[Array], Array]:
        """Solves with this added to the diagonal. Rows with equal penalties share a factor."""
        groups: dict[bytes, list[int]] = {}
        for row, penalty in enumerate(self.penalty):
            groups.setdefault(penalty.tobytes(), []).append(row)
        factors = [
            (rows, upper_root(self._gram + np.diag(self.penalty[rows[0]] + extra)))
            for rows in groups.values()
        ]

        def solve(vectors: Array) -> Array:
            out = np.empty_like(vectors)
            for rows, root in factors:
                out[rows] = cho_solve((root, False), vectors[rows].T, check_finite=False).T
            return out

        return solve

    def learn(self, steps: Array, changes: Array) -> None:
        """BFGS's update, which corrects a sketch along the directions that matter."""
        for step, change in zip(steps[:4], changes, strict=False):
            image = self._gram @ step
            expected, found = step @ image, step @ change
            if expected > 1e-9 * step**2 @ self._gram.diagonal() and 0.1 < found / expected < 100:
                pair = np.array([change, image])
                self._gram += pair.T @ (pair / [[found], [-expected]])


class OperatorMetric(Metric):
    """Exact. Blocks come from the few columns that a sparse solution uses."""

    _LARGEST_BLOCK = 1500

    def __init__(self, hessian: AnyHessian, penalty: Array) -> None:
        self._hessian = hessian
        parts = [hessian] if isinstance(hessian, Hessian) else list(hessian.classes())
        self._classes, self._columns, self._gram = len(parts), np.arange(0), np.empty((0, 0))
        squares = np.concatenate([part.moments[1] for part in parts])
        super().__init__(squares, penalty, hessian.design.n_columns)

    def _data_product(self, vectors: Array) -> Array:
        if isinstance(self._hessian, Hessian):
            return self._hessian.product(vectors)
        return self._hessian.class_product(vectors.reshape(self._classes, -1)).reshape(1, -1)

    def _columns_of(self, places: Array) -> Array:
        return np.union1d(places % self.width, [self.width - 1])

    def can_factor(self, places: Array) -> bool:
        return len(self._columns_of(places)) * self._classes <= self._LARGEST_BLOCK

    def _data_block(self, places: Array) -> Array:
        if not np.isin(columns := self._columns_of(places), self._columns).all():
            narrow = self._hessian.on(self._hessian.design.columns(columns[:-1]))
            self._columns, self._gram = columns, _by_class(narrow.gram(np.float64), narrow)
        within = self._columns.searchsorted(places % self.width)
        within += places // self.width * len(self._columns)
        return self._gram[np.ix_(within, within)]


@dataclass(frozen=True)
class QuadraticModel:
    """A quadratic about a feasible `origin`. Solving it to within `goal` is always enough."""

    metric: Metric
    origin: Array
    gradient: Array
    goal: float

    def gradient_at(self, coef: Array) -> Array:
        return self.gradient + self.metric.product(coef - self.origin)


@dataclass(frozen=True)
class Minimum:
    """A feasible point, the term's subgradient there, and its distance from the true minimum."""

    coef: Array
    subgradient: Array
    doubt: float = 0.0
    stiffness: float | None = None
    cut_off: bool = False  # whether the search for it ran out of steps
