"""A quadratic plus a weighted L1 norm, minimised exactly, again and again as the penalty moves.

An active-set method whose factor is updated as columns enter and leave. Unlike coordinate descent,
it takes no longer when the columns are correlated.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, lapack, solve_triangular
from scipy.optimize import nnls

from ..._design import Array, spans

_MOST_ROUNDS = 200
_CACHED_ENTRIES = 2**15
_ENTERING = 16  # at once, or a share of the active columns if that is more
_ENTERING_SHARE = 0.5
# Shares of the diagonal that are added, in turn, until a factor exists. They only shorten steps.
_DAMPINGS = 1e-13, 1e-11, 1e-9, 1e-6, 1e-3
# With a larger variance inflation factor, a Gram matrix has under seven digits left for a column.
_INFLATED = 1e9
_DRIFT_DAMPING = 1e-8


def _whitener(matrix: Array, diagonal: Array) -> Array:
    """W with WWᵀ the inverse. `diagonal` sets the size of the matrix's rounding error."""
    for damping in _DAMPINGS:
        damped = matrix.copy()
        damped.flat[:: len(matrix) + 1] += damping * diagonal
        root, failed = lapack.dpotrf(damped.T, lower=True, overwrite_a=True)
        if not failed:
            return lapack.dtrtri(root, lower=True, overwrite_c=True)[0].T
    raise LinAlgError("The Hessian is not positive definite.")


class _ActiveInverse:
    """The inverse of ``gram + diag(ridge)`` on the active `columns`, as ``half @ half.T``."""

    def __init__(self, gram: Array, ridge: Array) -> None:
        self._gram, self.ridge = gram, ridge
        self.columns, self._room = np.arange(0), np.empty((0, 0))
        self._rows = np.empty((0, len(gram)))  # the Gram matrix's, for those columns

    @property
    def half(self) -> Array:
        return self._room[: len(self.columns), : len(self.columns)]

    def solve(self, vector: Array) -> Array:
        return self.half @ (vector @ self.half)

    def product(self, x: Array) -> Array:
        """``gram @ x``, for an x that is zero outside the active columns."""
        return x[self.columns] @ self._rows[: len(self.columns)]

    def add(self, columns: Array) -> None:
        if not len(columns):
            return
        old, new, half = len(self.columns), len(self.columns) + len(columns), self.half
        rows = self._gram[columns]
        cross, block = rows.take(self.columns, axis=1) @ half, rows.take(columns, axis=1)
        block.flat[:: len(columns) + 1] += self.ridge[columns]
        corner = _whitener(block - cross @ cross.T if old else block, block.diagonal())
        if new > len(self._room):
            self._room = np.empty((min(new + new // 4, len(self._gram)),) * 2)
            self._room[:old, :old], before = half, self._rows[:old]
            self._rows = np.empty((len(self._room), len(self._gram)))
            self._rows[:old] = before
        self._rows[old:new] = rows
        self._room[:old, old:new] = -(corner.T @ cross @ half.T).T
        self._room[old:new, :old], self._room[old:new, old:new] = 0, corner
        self.columns = np.append(self.columns, columns)

    def remove(self, places: Array) -> None:
        """Reflect `half` so that these rows lie in its last columns, and drop both."""
        if not len(places):
            return
        half, kept = self.half, len(self.columns) - len(places)
        if kept:
            packed, factors = np.linalg.qr(half[places, ::-1].T, mode="raw")
            used = factors != 0
            mirrors = (np.triu(packed, 1) + np.eye(*packed.shape))[used, ::-1].copy()
            # All the reflections together are I − Vᵀ T⁻¹ V, for this triangular T.
            triangle = np.triu(mirrors @ mirrors.T, 1) + np.diag(1 / factors[used])
            update = solve_triangular(triangle, mirrors[:, :kept], check_finite=False)
        holes = places[places < kept]
        last = np.delete(np.arange(kept, len(half)), places[places >= kept] - kept)
        half[holes], self.columns[holes] = half[last], self.columns[last]
        self._rows[holes], self.columns = self._rows[last], self.columns[:kept]
        for part in spans(0, kept, _CACHED_ENTRIES // len(half) + 1):
            half[part, :kept] -= half[part] @ mirrors.T @ update


class LassoQP:
    """Minimises ``gᵀd + ½ dᵀ gram d + ½ Σ ridge·x² + Σ thresholds·|x|``, where ``d = x − origin``.

    The last coefficient is the intercept. With `positive`, no other may be negative. `coef` is the
    latest minimum, from which the next search starts.
    """

    def __init__(self, gram: Array, coef: Array, *, positive: bool = False) -> None:
        self.gram, self.coef, self._positive = gram, coef.copy(), positive
        self._inverse: _ActiveInverse | None = None
        self._thresholds = np.inf
        self.dependent = np.zeros(len(gram), dtype=bool)  # as far as `is_trusted` has found

    def minimise(
        self, origin: Array, gradient: Array, thresholds: Array, ridge: Array, noise: float
    ) -> Array:
        """`noise` is the length of a step that rounding could cause. It may raise LinAlgError."""
        x, diagonal = self.coef.copy(), self.gram.diagonal() + ridge
        usable, kinked = self.gram.diagonal() > 0, thresholds > 0
        kinked[:-1] |= self._positive
        if thresholds.max() > 2 * self._thresholds:  # To build up again is cheaper than to prune.
            x[kinked] = 0
        x[~usable], self._thresholds = 0, thresholds.max()
        # Rounding would make free columns that depend on each other drift, so they are damped.
        damping = _DRIFT_DAMPING * diagonal * (self.dependent & ~kinked & (ridge == 0))
        inverse = self._inverse_on(usable & (~kinked | (x != 0)), ridge + damping)
        at_zero = gradient - self.gram @ origin if origin.any() else gradient
        signs, moved = np.sign(x) * kinked, np.inf
        for rounds in range(_MOST_ROUNDS):
            slope = at_zero + inverse.product(x) + ridge * x
            entering = np.arange(0)
            if rounds:  # First the active columns move, which leaves fewer that want to enter.
                excess = (-slope if self._positive else np.abs(slope)) - thresholds
                urge = np.where(usable & kinked & (x == 0), excess, 0)
                entering = self._most_eager(urge, diagonal, noise)
                signs[entering] = -np.sign(slope[entering])
                inverse.add(entering)
            active = inverse.columns.copy()
            pull = (slope + thresholds * signs)[active]
            before, x[active] = x[active], self._within_signs(x[active], pull, signs[active])
            inverse.remove(np.flatnonzero(kinked[active] & (x[active] == 0)))
            moved, earlier = abs(pull @ (x[active] - before)) ** 0.5, moved
            if not moved < 1e20 * noise + 1e-300:
                break
            if rounds and moved <= (noise if len(entering) else max(100 * noise, 1e-6 * earlier)):
                self.coef = x
                return x.copy()
        self._inverse = None
        raise LinAlgError("The active set did not settle.")

    def is_trusted(self, product: Callable[[Array], Array]) -> bool:
        """Whether the Gram matrix had the digits that the latest minimum needed.

        Active columns that it shows as dependent are harmless if they really are, as the levels of
        a category are. They may also only seem so, beside one row of huge values. `product`, which
        multiplies by the design itself, tells the two apart.
        """
        assert self._inverse is not None
        active, half = self._inverse.columns, self._inverse.half
        diagonal = self.gram.diagonal()[active]
        doubtful = np.flatnonzero(np.vecdot(half, half) * diagonal > _INFLATED)
        if self.dependent[active[doubtful]].all():
            return True
        direction, shares = np.zeros(len(self.gram)), 2 + np.cos(doubtful**2.0)
        direction[active] = half @ (shares * np.sqrt(diagonal[doubtful]) @ half[doubtful])
        if not np.sum(product(direction) ** 2) < 1e-21 * (diagonal @ direction[active] ** 2):
            return False
        self.dependent[active[doubtful]] = True
        return True

    def _inverse_on(self, wanted: Array, ridge: Array) -> _ActiveInverse:
        inverse = self._inverse
        if inverse is not None and np.array_equal(inverse.ridge, ridge):
            unwanted = np.flatnonzero(~wanted[inverse.columns])
            if 4 * len(unwanted) <= len(inverse.columns):
                inverse.remove(unwanted)
                wanted[inverse.columns] = False
                inverse.add(np.flatnonzero(wanted))
                return inverse
        self._inverse = _ActiveInverse(self.gram, ridge)
        self._inverse.add(np.flatnonzero(wanted))
        return self._inverse

    def _most_eager(self, urge: Array, diagonal: Array, noise: float) -> Array:
        assert self._inverse is not None
        eager = np.flatnonzero(urge > noise * np.sqrt(diagonal) / 100)
        most = max(_ENTERING, int(_ENTERING_SHARE * len(self._inverse.columns)))
        return eager[np.argsort(-urge[eager] / np.sqrt(diagonal[eager]), kind="stable")[:most]]

    def _within_signs(self, x: Array, pull: Array, signs: Array) -> Array:
        """The minimum over the active columns, if none with a sign may pass zero.

        Those that would pass it get multipliers, from a small non-negative least-squares problem.
        """
        assert self._inverse is not None
        half = self._inverse.half
        target = free = x - self._inverse.solve(pull)
        watched = np.zeros(len(x), dtype=bool)
        while (wrong := (signs * target < 0) & ~watched).any():
            watched |= wrong
            normals = half[watched] * signs[watched, None]
            lengths = np.linalg.norm(normals, axis=1)
            normals /= lengths[:, None]
            root, slack = np.linalg.qr(normals.T, mode="r"), (signs * free)[watched] / lengths
            aim = solve_triangular(root, -slack, trans="T", check_finite=False)
            size = np.abs(aim).max()
            try:
                multipliers = size * nnls(root, aim / size, maxiter=30 * len(aim))[0]
            except (RuntimeError, ValueError) as error:
                raise LinAlgError(str(error)) from error
            target = free + half @ (multipliers @ normals)
            target[np.flatnonzero(watched)[multipliers > 0]] = 0
        target[signs * target < 0] = 0
        return target


def lasso_from_root(
    root: Array, moment: Array, thresholds: Array, ridge: Array, size: float, *, positive: bool
) -> Array:
    """The same minimum about zero, from R with RᵀR the Gram matrix: slower, with twice the digits.

    Its dual is a least-distance problem, which Lawson and Hanson reduce to non-negative least
    squares. `moment` is minus the gradient at zero, and `size` is the norm of the targets.
    """
    stacked = np.vstack([root, np.diag(np.sqrt(ridge))[ridge > 0]])
    lengths = np.linalg.norm(stacked, axis=0)
    used = np.flatnonzero(lengths)
    if not (size and len(used)):
        return np.zeros(len(moment))
    falling = used[used == len(moment) - 1] if positive else used
    columns, signs = np.append(used, falling), np.repeat([1, -1], [len(used), len(falling)])
    limits = (signs * moment[columns] - thresholds[columns]) / size
    system = np.vstack([signs * stacked[:, columns], limits]) / lengths[columns]
    shares = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(columns))[0]
    scale = size / (1 - system[-1] @ shares)
    return np.bincount(columns, signs * shares * scale / lengths[columns], len(moment))
