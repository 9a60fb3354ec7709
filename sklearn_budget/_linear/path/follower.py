"""A regularisation path on several training sets at once, and the general way to follow it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._design import Array
from ..datafit import Datafit
from ..hessian import Hessian
from ..penalty import ElasticNet
from ..problem import LinearProblem
from ..solution import Solution, to_shifted
from ..solvers.minimise import minimise
from ..solvers.solver import Solver
from .ridge import solve_path

NEIGHBOURS = 3  # earlier solutions from which a start is extrapolated
_MOST_LEVERAGE = 10  # of those solutions together on the start; even steps give 7


@dataclass(frozen=True)
class PathProblem:
    """`counts` has a column for each split: how many times it trains on each row."""

    rows: Hessian
    datafit: Datafit
    counts: Array
    constraint: Any = None
    positive: bool = False

    @property
    def n_splits(self) -> int:
        return self.counts.shape[1]

    @cached_property
    def totals(self) -> list[float]:
        return [float(self.weights(split).sum()) for split in range(self.n_splits)]

    def weights(self, split: int) -> Array:
        return self.rows.weights * self.counts[:, split]

    def penalty(self, split: int, given: ElasticNet) -> ElasticNet:
        return self.datafit.penalty(given, self.totals[split])

    def only(self, split: int) -> Self:
        return replace(self, counts=self.counts[:, split : split + 1])

    def training_rows(self, split: int) -> Hessian:
        is_whole = np.all(self.counts[:, split] == 1)
        return self.rows if is_whole else self.rows.reweighted(self.weights(split))

    def single(self, split: int, given: ElasticNet, rows: Hessian | None = None) -> LinearProblem:
        """One fit of the path. `rows` are the split's `training_rows`, if they are at hand."""
        rows, penalty = rows or self.training_rows(split), self.penalty(split, given)
        return LinearProblem(rows, self.datafit, penalty, self.constraint, self.positive)


class Trail:
    """The latest penalties of a path, from which the next solution can be extrapolated."""

    def __init__(self) -> None:
        self._logs: list[float] = []
        self._l1_ratio = math.nan

    def shares(self, penalty: ElasticNet) -> Array:
        """Weights for the latest solutions, oldest first, of a polynomial in log alpha.

        The penalty then joins the trail. If it leads nowhere, the last solution has all the weight.
        """
        alpha = penalty.l1 + penalty.l2
        here, l1_ratio = (math.log(alpha), penalty.l1 / alpha) if alpha else (0.0, math.nan)
        logs = self._logs if abs(l1_ratio - self._l1_ratio) < 1e-9 else []
        self._logs, self._l1_ratio = [*logs, here][-NEIGHBOURS:], l1_ratio
        while len(logs) > 1:
            if len(set(logs)) == len(logs):
                shares = [math.prod((b - here) / (b - a) for b in logs if b != a) for a in logs]
                if sum(map(abs, shares)) <= _MOST_LEVERAGE:
                    return np.array(shares)
            logs = logs[1:]
        return np.ones(1)


def mixed(shares: Array, values: Sequence[Array]) -> Array:
    """The combination of the last of these values."""
    return np.tensordot(shares, np.array(values[-len(shares) :]), 1)


class Follower(ABC):
    """A solver that keeps what it has learned from one penalty for the next.

    `start` has the coefficients of the design's columns, for a path with one split and output.
    """

    #: The Hessian of the last split's loss near its latest solution, if the follower has one.
    hessian: Array | None = None

    def __init__(self, problem: PathProblem, solver: Solver, start: Array | None = None) -> None:
        self._problem, self._solver = problem, solver
        self._design = problem.rows.design

    @abstractmethod
    def follow(self, penalties: Sequence[ElasticNet]) -> Iterator[list[Solution]]:
        """For each penalty in turn, the solution of each split. Strongest first is fastest."""

    def _solution(self, coef: Array, name: str, history: list[float]) -> Solution:
        n_iter = np.array([max(len(history) - 1, 1)], dtype=np.int32)
        return Solution.of(self._design, np.atleast_2d(coef), n_iter, name, 0, history)

    def _coef(self, solution: Solution) -> Array:
        return to_shifted(self._design, solution.slopes, solution.intercept)[0]

    def _product(self, split: int, direction: Array) -> Array:
        return self._design.forward(direction[None])[:, 0] * np.sqrt(self._problem.weights(split))

    def _rescued(self, split: int, penalty: ElasticNet, coef: Array) -> Solution:
        """For a fit that defeats the follower. The general solver warns if it fails too."""
        near = self._solution(coef, "", [])
        start = near.slopes, near.intercept
        return minimise(self._problem.single(split, penalty), self._solver.quiet, start)


class WarmStarts(Follower):
    """For any problem: each fit starts from where the last few solutions point."""

    def __init__(self, problem: PathProblem, solver: Solver, start: Array | None = None) -> None:
        super().__init__(problem, solver, start)
        self._rows, self._trail = problem.training_rows(0), Trail()
        self._found = [] if start is None else [self._solution(start, "", [])]

    def follow(self, penalties: Sequence[ElasticNet]) -> Iterator[list[Solution]]:
        for penalty in penalties:
            shares, found, start = self._trail.shares(penalty), self._found, None
            if found:
                slopes = mixed(shares, [one.slopes for one in found])
                if not penalty.is_smooth:  # A slope that was zero, or is passing it, stays there.
                    slopes[slopes * found[-1].slopes <= 0] = 0
                shifted = [to_shifted(self._design, one.slopes, one.intercept) for one in found]
                start = slopes, mixed(shares, shifted)[:, -1] - slopes @ self._design.shift
            problem = self._problem.single(0, penalty, self._rows)
            solution = minimise(problem, self._solver.quiet, start)
            self._found = [*found, solution][-NEIGHBOURS:]
            yield [solution]


class RidgeFollower(Follower):
    """For the squared error under a plain ridge penalty: one decomposition serves the path."""

    def follow(self, penalties: Sequence[ElasticNet]) -> Iterator[list[Solution]]:
        problem = self._problem
        alphas = np.array([problem.penalty(0, penalty).l2 for penalty in penalties])
        y = problem.datafit.y[:, None]
        for solution in solve_path(problem.training_rows(0), y, alphas, self._solver.quiet):
            yield [solution]
