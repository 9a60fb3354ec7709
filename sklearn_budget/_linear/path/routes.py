"""The choice of a follower for a path, from its loss, its penalty and the shape of X."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from ..._common.progress import Bar
from ..._design import Array, RemoteRows
from ..datafit import SquaredError
from ..penalty import ElasticNet
from ..problem import Start
from ..solution import Solution, to_shifted
from ..solvers.minimise import minimise
from ..solvers.solver import Solver
from .block import BlockFollower
from .coordinate import CoordinateFollower
from .follower import Follower, PathProblem, RidgeFollower, WarmStarts
from .gram import GramFollower
from .screening import LARGEST_GRAM, Screening

# The most columns whose Gram matrix is kept: whatever the rows, where they are no fewer, and where
# they are many times as many. From `benchmarks.paths`.
_FEW, _SOME, _MANY = 300, 1000, LARGEST_GRAM
_TALL = 8


def _has_gram(problem: PathProblem, penalty: ElasticNet) -> bool:
    design = problem.rows.design
    n, d = design.n_rows, design.n_columns - 1
    if (
        design.is_sparse and penalty.is_smooth
    ):  # Passes are cheap, and every penalty needs a factor.
        return d <= _FEW
    return d <= _FEW or d <= min(n, _SOME) or (not design.is_sparse and d <= min(n / _TALL, _MANY))


def _on_working_set(problem: PathProblem) -> type[Follower]:
    design = problem.rows.design
    if design.n_columns - 1 <= LARGEST_GRAM:
        return GramFollower if isinstance(problem.datafit, SquaredError) else BlockFollower
    return WarmStarts if isinstance(design.X, RemoteRows) else CoordinateFollower


def route(problem: PathProblem, penalty: ElasticNet, solver: Solver) -> type[Follower]:
    design, is_squared = problem.rows.design, isinstance(problem.datafit, SquaredError)
    if is_squared and penalty.is_smooth and not problem.positive and np.all(penalty.factors == 1):
        return RidgeFollower
    # Without a penalty the solution may be endless or not unique, which the general solver reports.
    is_held = (penalty.l1 or penalty.l2) and penalty.factors.any()
    is_known = is_squared or problem.datafit.is_likelihood
    if not (is_held and is_known and solver.is_automatic and problem.constraint is None):
        return WarmStarts
    if _has_gram(problem, penalty):
        return GramFollower if is_squared else BlockFollower
    if penalty.is_smooth:
        return WarmStarts
    is_local = not isinstance(design.X, RemoteRows)
    return (
        CoordinateFollower if design.is_sparse and is_local and design.n_rows > _FEW else Screening
    )


def _made(
    kind: type[Follower], problem: PathProblem, solver: Solver, start: Array | None
) -> Follower:
    if kind is Screening:
        return Screening(problem, solver, start, narrow=_on_working_set)
    return kind(problem, solver, start)


def shares_passes(kind: type[Follower]) -> bool:
    """Whether it takes several splits at once."""
    return kind in (GramFollower, BlockFollower)


def solve(
    problem: PathProblem, penalty: ElasticNet, solver: Solver, start: Start | None
) -> Solution:
    """One fit on one split. A follower pays for an L1 penalty on many columns, or a small lasso."""
    kind = route(problem, penalty, solver)
    is_small = kind is GramFollower and problem.rows.design.n_columns <= _FEW + 1
    if not (kind in (Screening, CoordinateFollower) or (is_small and not penalty.is_smooth)):
        return minimise(problem.single(0, penalty), solver, start)
    problem.rows.check_finite()
    coef = None if start is None else to_shifted(problem.rows.design, *start)[0]
    with Bar.of(solver.stopping.name, solver.stopping.verbose) as bar:
        (solution,) = next(_made(kind, problem, solver, coef).follow([penalty]))
        bar.show(1, f"{np.count_nonzero(solution.slopes)} columns in use")
    return solution


class PathSolver:
    """Solves any penalties on the problem's splits. Its followers are kept for the next ones."""

    def __init__(self, problem: PathProblem, solver: Solver) -> None:
        problem.rows.check_finite()
        self._problem, self._solver = problem, solver
        self._followers: dict[type[Follower], list[Follower]] = {}
        #: As in `Follower`, for the latest solutions.
        self.hessian: Array | None = None

    def follow(self, penalties: Sequence[ElasticNet]) -> Iterator[list[Solution]]:
        """For each penalty in turn, the solution of each split."""
        problem, solver = self._problem, self._solver
        for kind, run in groupby(penalties, lambda penalty: route(problem, penalty, solver)):
            if kind not in self._followers:
                apart = [problem.only(split) for split in range(problem.n_splits)]
                parts = [problem] if shares_passes(kind) else apart
                self._followers[kind] = [_made(kind, part, solver, None) for part in parts]
            followers, listed = self._followers[kind], list(run)
            for found in zip(*(follower.follow(listed) for follower in followers), strict=True):
                self.hessian = followers[-1].hessian
                yield [solution for solutions in found for solution in solutions]
