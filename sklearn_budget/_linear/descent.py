"""One run of a Newton-like solver, from its plan to its solution."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._design import Array, Design
from .carryover import Carryover, RecallingLadder
from .curvature import Penalty
from .driver import Iterate, Outcome, Stopping, run
from .ladder import Ladder
from .newton import SOLVERS
from .objective import Objective, Point
from .plan import Request, for_path, for_region, plan_newton
from .proximal.newton import feasible_step, proximal_newton
from .proximal.region import Region


class Descent:
    def __init__(
        self,
        design: Design,
        moments: Array,
        outputs: int,
        alpha: float,
        region: Region | None,
        request: Request,
        rng: np.random.Generator,
        carryover: Carryover | None = None,
    ) -> None:
        plan = plan_newton(design, outputs, request, unpenalised=alpha == 0)
        if carryover is not None and region is None and outputs == 1 and request.solver == "auto":
            plan = for_path(plan)
        self.name, self._region, self._solver = plan.solver, region, SOLVERS[plan.solver]
        if region is not None:
            plan, fresh = (
                for_region(plan, design, outputs),
                self.name in ("newton", "newton_sketch"),
            )
            self._solver = partial(proximal_newton, region=region, fresh=fresh)
        self.ladder = Ladder(plan.rungs, rng, moments, single=plan.single_precision)
        if carryover is not None and region is None:
            settings = plan.rungs, rng, moments
            carryover.ladder = carryover.ladder or RecallingLadder(
                *settings, single=plan.single_precision
            )
            self.ladder, carryover.ladder.may_recall = carryover.ladder, True
        self._carryover = carryover
        tied = region is not None and region.ties_columns
        self.penalty = Penalty.build(alpha, moments, least_norm=False, tied=tied)
        self.unbounded = not alpha and (region is None or not region.confines)

    def _first(self, objective: Objective, warm: Array | None) -> Point:
        """The better of the baseline and the warm start, once they are feasible."""
        baseline, region = objective.baseline, self._region
        points = [baseline] if region is None else []
        coefs = [] if warm is None else [objective.flatten(warm)]
        if self._carryover is not None:
            coefs = [self._carryover.corrected(coef, self.penalty) for coef in coefs]
        if region is not None:
            coefs = [region.prox(coef, 0.0) for coef in (baseline.coef, *coefs)]
            if not np.array_equal(coefs[0], baseline.coef):
                coefs.append(feasible_step(objective, coefs[0], self.ladder, region))
        with np.errstate(over="ignore", invalid="ignore"):
            points += map(objective.at, coefs)

        def value(point: Point) -> float:
            slopes = objective.by_output(point.coef)[:, :-1]
            total = point.value + (region.l1 * np.abs(slopes).sum() if region else 0)
            return np.inf if np.isnan(total) else total

        if not np.isfinite((first := min(points, key=value)).value):
            raise ValueError(
                "The loss is not finite at the starting point, which has the feasible "
                "coefficients nearest to zero. Rescale X or y, or widen any constraint."
            )
        return first

    def run(
        self,
        objective: Objective,
        warm: Array | None,
        stopping: Stopping,
        hopeless: Callable[[Point, bool], bool] | None = None,
    ) -> Outcome:
        """`hopeless(point, close)` ends the run where it shows that there is no minimum."""

        def iterates() -> Iterator[Iterate]:
            before = self._first(objective, warm)
            for point, iterate in self._solver(objective, before, self.ladder, stopping.tol):
                close = iterate.relative_error <= stopping.tol
                done = hopeless is not None and hopeless(point, close)
                yield replace(
                    iterate,
                    provisional=close and (iterate.provisional or objective.sliding(before, point)),
                )
                if done:
                    return
                before = point

        with objective.design.threads():
            return run(iterates(), stopping)
