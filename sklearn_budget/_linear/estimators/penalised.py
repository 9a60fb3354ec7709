"""What the estimators with an elastic-net penalty share: they assemble a problem and solve it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..._common.checks import check_number
from ..._common.stand_ins import KnownNumbers
from ..._design import Array, fetched, filled
from ..datafit import Datafit
from ..hessian import Hessian
from ..path.follower import PathProblem
from ..path.following import FollowedPath, converges
from ..path.routes import solve
from ..penalty import ElasticNet
from ..solution import Solution
from ..solvers.solver import Solver
from .base import LinearModel
from .non_empty import NonEmptyColumns


def check_l1_ratio(name: str, value: object) -> float:
    if (ratio := check_number(name, value, at_least=0)) > 1:
        raise ValueError(f"{name} must be from 0 to 1; got {value!r}.")
    return ratio


@dataclass(frozen=True)
class Observations:
    """The arguments of `fit`, checked. `weights` include those of the classes."""

    X: Any
    y: Array
    datafit: Datafit
    weights: Array
    sample_weight: Array | None
    offset: Array
    classes: Array | None = None

    def fetched(self) -> "Observations":
        """With every row vector in this process."""
        datafit = replace(
            self.datafit, y=fetched(self.datafit.y), offset=fetched(self.datafit.offset)
        )
        here = Observations(**{name: fetched(value) for name, value in vars(self).items()})
        return replace(here, datafit=datafit)


class TrainingSet:
    """Observations as the solvers take them. Solutions go back through `restored`."""

    def __init__(self, model: "PenalisedModel", data: Observations) -> None:
        self.data, self.datafit = data, data.datafit
        self.constraint = getattr(model, "constraint", None)
        self.positive = getattr(model, "positive", False)
        factors = model._penalty_factors(data.X.shape[1])
        self.columns = NonEmptyColumns(data.X, every_column=self.constraint is not None)
        self.factors = self.columns.narrowed(factors[None])[0]
        self.rows: Hessian = model._design(self.columns.X, data.weights, data.datafit.n_outputs)

    def penalty(self, alpha: float, l1_ratio: float) -> ElasticNet:
        return ElasticNet.mixed(alpha, l1_ratio, self.factors)

    def path_problem(self, counts: Array) -> PathProblem:
        return PathProblem(self.rows, self.datafit, counts, self.constraint, self.positive)

    @cached_property
    def every_row(self) -> Array:
        """The `counts` of the one split that trains on all rows."""
        return filled(self.data.y, np.uint8(1), 1)

    def restored(self, solution: Solution) -> Solution:
        return self.datafit.restored(self.columns.widened(solution))


class PenalisedModel(LinearModel):
    """A family of models says how y is read and how a solution is stored."""

    max_iter: int
    _solvers: ClassVar[Collection[str]]

    def _observations(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Observations:
        raise NotImplementedError

    def _keep(self, solution: Solution, data: Observations) -> None:
        raise NotImplementedError

    def _stand_in(self, z: Array, data: Observations) -> Any:
        """For a scorer: a model of the rows that have these linear predictors."""
        return KnownNumbers(z[:, 0])

    def _store_one_output(self, solution: Solution) -> None:
        self._store(solution)
        self.coef_, self.intercept_ = solution.slopes[0], float(solution.intercept[0])
        self.n_iter_ = int(solution.n_iter[0])

    def _check_parameters(self) -> Solver:
        return self._solver(self._solvers, self.max_iter)


class SinglePenalty(PenalisedModel):
    """An estimator that is given its penalty."""

    alpha: Any
    l1_ratio: Any
    _follows_splits = True

    def _strength(self) -> tuple[float, float]:
        """Its alpha and its l1_ratio, checked."""
        alpha = check_number("alpha", self.alpha, at_least=0)
        return alpha, check_l1_ratio("l1_ratio", self.l1_ratio)

    def _fit(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> None:
        solver, strength = self._check_parameters(), self._strength()
        data = self._observations(X, y, sample_weight, offset)
        start = self._warm_start(data.datafit.n_outputs, data.X.shape[1])
        self._keep(self._solved(data, strength, solver, start), data)

    def _solved(
        self,
        data: Observations,
        strength: tuple[float, float],
        solver: Solver,
        start: tuple[Array, Array] | None,
    ) -> Solution:
        training = TrainingSet(self, data)
        if start is not None:
            start = data.datafit.internal(training.columns.narrowed(start[0]), start[1])
        penalty = training.penalty(*strength)
        problem = training.path_problem(training.every_row)
        return training.restored(solve(problem, penalty, solver, start))

    def _followed(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> FollowedPath | None:
        """The path that `_path` offers to a search."""
        if not converges(self, type(self)().max_iter):
            return None
        solver = self._check_parameters()
        training = TrainingSet(self, self._observations(X, y, sample_weight, offset))
        return FollowedPath(training, training.every_row, solver)
