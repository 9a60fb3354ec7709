"""An L1 path on many columns, by solving it on the few that might be active.

Several penalties are solved on one working set. One pass over X then checks the optimality
conditions of all the other columns for all of them, and ranks the columns for the next set.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..._design import Array, filled, per_row
from ..datafit import Datafit
from ..hessian import Hessian
from ..penalty import ElasticNet
from ..solution import Solution
from ..solvers.solver import Solver
from .follower import Follower, PathProblem

_SPARE = 200  # columns of a working set that are not active yet: so many, or up to half of it
#: The most columns of a working set whose Gram matrix is factored.
LARGEST_GRAM = 4096
_MOST_AHEAD = 16  # penalties that one pass checks
# A penalty under this share of the last is reached in steps, each of which needs few new columns.
_LONGEST_STEP = 0.6

Narrow = Callable[[PathProblem], type[Follower]]


def _weighted_slopes(datafit: Datafit, weights: Array, z: Array) -> Array:
    z = np.where(weights > 0, z.T + datafit.shifts, 0)
    return np.ascontiguousarray((datafit.loss.derivatives(z, datafit.y)[1] * weights).T)


class Screening(Follower):
    """For one split and one output. `narrow` chooses the follower for a working set."""

    def __init__(
        self, problem: PathProblem, solver: Solver, start: Array | None = None, *, narrow: Narrow
    ) -> None:
        super().__init__(problem, solver, start)
        self._narrow, self._weights, self._ahead = narrow, problem.weights(0), 4
        self._latest = np.zeros(self._design.n_columns) if start is None else start
        if start is None and self._design.constant:
            self._latest[-1] = problem.datafit.best_constant(self._weights)
        z = filled(self._weights, self._latest[-1], 1)
        self._pull = self._pulls(z if start is None else self._design.forward(start[None]))[0]

    def _pulls(self, z: Array) -> Array:
        """How strongly the loss pulls each slope from zero, for each column of predictors."""
        slopes = per_row(*self._problem.datafit.on_blocks(_weighted_slopes), self._weights, z)
        gradient = self._design.backward(slopes)[:, :-1]
        return -gradient if self._problem.positive else np.abs(gradient)

    def follow(self, penalties: Sequence[ElasticNet]) -> Iterator[list[Solution]]:
        queue, working = self._with_steps(penalties), np.arange(0)
        while queue:
            batch = [penalty for penalty, _ in queue[: self._ahead]]
            working = self._working_set(batch[0], working)
            solutions, z = self._solve_on(working, batch)
            passed = 0
            for penalty, solution, pull in zip(batch, solutions, self._pulls(z), strict=False):
                self._pull, self._latest = pull, self._coef(solution)
                excess = pull - self._problem.penalty(0, penalty).thresholds * (1 + 1e-10)
                excess[working] = 0
                if excess.max() > 0:
                    break
                passed += 1
                if queue.pop(0)[1]:
                    yield [solution]
            self._ahead = min(passed + 1 + passed * (passed == len(batch)), _MOST_AHEAD)
            working = working[: 0 if passed else None]  # If it fell short at once, it only grows.

    def _with_steps(self, penalties: Sequence[ElasticNet]) -> list[tuple[ElasticNet, bool]]:
        """The penalties to solve, and whether each was asked for."""
        queue, first = [], self._problem.penalty(0, penalties[0])
        held = first.thresholds > 0
        level = penalties[0].l1 * np.max(self._pull[held] / first.thresholds[held])
        for penalty in penalties:
            while (level := _LONGEST_STEP * level) > penalty.l1:
                times = level / penalty.l1
                queue.append((replace(penalty, l1=level, l2=times * penalty.l2), False))
            queue.append((penalty, True))
            level = penalty.l1
        return queue

    def _working_set(self, penalty: ElasticNet, kept: Array) -> Array:
        needed = (self._latest[:-1] != 0) | (penalty.factors == 0)
        needed[kept] = True
        urge = np.where(needed, np.inf, self._pull / np.where(needed, 1, penalty.factors))
        count = int(needed.sum())
        room = LARGEST_GRAM - count if count + _SPARE <= LARGEST_GRAM else count
        size = min(count + max(_SPARE, min(count, room)), len(urge))
        return np.sort(np.argpartition(-urge, size - 1)[:size])

    def _solve_on(self, working: Array, batch: list[ElasticNet]) -> tuple[list[Solution], Array]:
        """Solutions over all columns, of which only these are used, and their predictors."""
        design = self._design.columns(working)
        problem = replace(self._problem, rows=Hessian(design, self._problem.rows.weights))
        batch, start = [penalty.on(working) for penalty in batch], self._latest[[*working, -1]]
        follower = self._narrow(problem)(problem, self._solver, start)
        solutions, coefs = [], []
        for (solution,) in follower.follow(batch):
            slopes = np.zeros((1, self._design.n_columns - 1))
            slopes[:, working] = solution.slopes
            solutions.append(replace(solution, slopes=slopes))
            coefs.append(follower._coef(solution))
        return solutions, design.forward(np.array(coefs))
