"""Gram matrices of all splits from one reading of X, and the lasso path that they determine."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import LinAlgError

from ..._design import Array, Design, per_row, serial_blas, spans, summed
from ..penalty import ElasticNet
from ..proximal.lasso_qp import LassoQP, lasso_from_root
from ..solution import Solution
from ..solvers.solver import Solver
from .follower import Follower, PathProblem

#: Rounding in a gradient moves a step this far, as a share of the residuals' size.
NOISE = 1e-11


def split_grams(design: Design, weights: Array, counts: Array, dtype: DTypeLike) -> list[Array]:
    """``Aᵀ diag(weights · count) A`` for each column of `counts`.

    Rows that every split treats alike, such as those of one fold, are multiplied out once. Their
    sums are only ever added: the total less a fold's would lose a column that one fold dominates.
    """
    return list(design.total(partial(_split_grams, dtype), weights, counts))


def _split_grams(dtype: DTypeLike, design: Design, weights: Array, counts: Array) -> Array:
    cells = np.zeros(len(counts), np.intp)
    for count in counts.T:
        cells = cells * (int(count.max()) + 1) + count
        cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
    if cells.max() > 2 * counts.shape[1]:
        return np.array([design.gram(weights * count, dtype) for count in counts.T])
    grams = np.zeros((counts.shape[1], design.n_columns, design.n_columns))
    for cell in range(cells.max() + 1):
        inside = cells == cell
        if (times := counts[inside.argmax()]).any():
            part = design.gram(weights * inside, dtype)
            for split in np.flatnonzero(times):
                grams[split] += part if times[split] == 1 else times[split] * part
    return grams


def padded(penalty: ElasticNet) -> tuple[Array, Array]:
    """The thresholds and the ridge of a `LassoQP`, whose last coefficient is the intercept."""
    factors = np.append(penalty.factors, 0.0)
    return penalty.l1 * factors, penalty.l2 * factors


class GramFollower(Follower):
    """For the squared error and few columns. After the Gram matrices, X is not read again."""

    def __init__(self, problem: PathProblem, solver: Solver, start: Array | None = None) -> None:
        super().__init__(problem, solver, start)
        design, weights, counts = self._design, problem.rows.weights, problem.counts
        self._origin = np.zeros(design.n_columns)
        y, self._sizes = problem.datafit.y, np.empty(problem.n_splits)
        self._gradients = np.empty((problem.n_splits, design.n_columns))
        # A pass takes up to three splits, as long as their vectors stay small beside X.
        for part in spans(0, problem.n_splits, min(design.n_columns // 100 + 1, 3)):
            weighted = counts[:, part] * (weights * y)[:, None]
            self._gradients[part] = -design.backward(per_row(np.ascontiguousarray, weighted))
            self._sizes[part] = np.sqrt(summed(partial(np.einsum, "i,is"), y, weighted))
        self._roots: dict[int, Array] = {}  # for the splits whose Gram matrix has too few digits
        self._qps = [
            LassoQP(gram, self._origin if start is None else start, positive=problem.positive)
            for gram in split_grams(design, weights, counts, np.float64)
        ]

    def follow(self, penalties: Sequence[ElasticNet]) -> Iterator[list[Solution]]:
        # A split at a time, so that its matrices stay in the cache.
        with serial_blas():
            splits = range(self._problem.n_splits)
            paths = [[self._solve(split, penalty) for penalty in penalties] for split in splits]
        yield from map(list, zip(*paths, strict=True))

    def _solve(self, split: int, given: ElasticNet) -> Solution:
        qp, gradient, size = self._qps[split], self._gradients[split], self._sizes[split]
        penalty = padded(self._problem.penalty(split, given))
        if split not in self._roots:
            with suppress(LinAlgError):
                coef = qp.minimise(self._origin, gradient, *penalty, NOISE * size)
                if qp.is_trusted(partial(self._product, split)):
                    return self._solution(coef, "active_set", [0.0])
            self._roots[split] = self._design.root(np.sqrt(self._problem.weights(split)))
        coef = lasso_from_root(
            self._roots[split], -gradient, *penalty, size, positive=self._problem.positive
        )
        return self._solution(coef, "active_set", [0.0])
