"""One run of a Newton-like solver, from its plan to its solution."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ..._design import Array
from ..hessian import Hessian, hessian_product
from ..penalty import Penalty, QuadraticPenalty
from ..preconditioners.factors import dots
from ..proximal.newton import feasible_step, proximal_newton
from ..proximal.term import ProximalTerm
from .cg import conjugate_gradient
from .driver import Iterate, Run, run
from .newton import SOLVERS
from .objective import Objective, Point
from .plan import for_proximal, plan_newton
from .solver import Solver

_CHECK_STEPS, _CHECK_ACCURACY = 30, 0.2


class Descent:
    def __init__(
        self,
        rows: Hessian,
        outputs: int,
        penalty: Penalty,
        term: ProximalTerm | None,
        solver: Solver,
    ) -> None:
        tied = term is not None and term.ties_columns
        self.quadratic = QuadraticPenalty.build(
            penalty.l2, rows.moments, penalty.factors, least_norm=False, tied=tied
        )
        plan = plan_newton(rows.design, outputs, solver, self.quadratic)
        self._term, self._stopping, self._method = term, solver.stopping, SOLVERS[plan.solver]
        if term is not None:
            fresh = plan.solver in ("newton", "newton_sketch")
            self._method = partial(proximal_newton, term=term, fresh=fresh)
            plan = for_proximal(plan, rows.design, outputs)
        self.name = plan.solver
        self.schedule = plan.schedule(solver.rng, rows.moments)
        is_held = bool(penalty.l2 and penalty.factors.all())
        #: Whether some coefficient could grow for ever.
        self.unbounded = not is_held and (term is None or not term.confines)

    def _first(self, objective: Objective, warm: Array | None) -> Point:
        """The better of the baseline and the warm start, once they are feasible."""
        baseline, term = objective.baseline, self._term
        points = [baseline] if term is None else []
        coefs = [] if warm is None else [objective.flatten(warm)]
        if term is not None:
            coefs = [term.prox(coef, 0.0) for coef in (baseline.coef, *coefs)]
            if np.array_equal(coefs[0], baseline.coef):
                points, coefs = [baseline], coefs[1:]
            else:
                coefs.append(feasible_step(objective, coefs[0], self.schedule, term))
        with np.errstate(over="ignore", invalid="ignore"):
            points += map(objective.at, coefs)

        def value(point: Point) -> float:
            total = point.value + (term.terms(point.coef).sum() if term else 0)
            return np.inf if np.isnan(total) else total

        if not np.isfinite((first := min(points, key=value)).value):
            raise ValueError(
                "The loss is not finite at the starting point, which has the feasible "
                "coefficients nearest to zero. Rescale X, y or the offset, or widen any constraint."
            )
        return first

    def _needs_check(self, objective: Objective) -> bool:
        is_estimate = self._term is None and self.name != "newton"
        rows = objective.design, objective.weights
        return is_estimate and self.schedule.may_mislead(*rows, objective.penalty)

    def _checked(self, objective: Objective, point: Point, iterate: Iterate) -> Iterate:
        """With the length of Newton's step under the true Hessian, which trusts no sketch."""
        assert self.schedule.latest is not None
        product = hessian_product(point.hessian, objective.flat_penalty)
        steps = conjugate_gradient(product, self.schedule.latest, 0 * point.coef, -point.gradient)
        first = step = next(steps)
        for step in islice(steps, _CHECK_STEPS):
            if step.error <= _CHECK_ACCURACY * first.error:
                break
        length = np.sqrt(np.abs(dots(step.x, point.gradient)))
        # The fit's size is measured again too: one wild row inflates its estimate from gradients.
        move = point.coef - objective.baseline.coef
        size = abs(dots(move, point.hessian.product(move))[0]) ** 0.5
        error = np.maximum(iterate.error, length)
        return replace(iterate, error=error, size=np.minimum(iterate.size, size))

    def run(
        self,
        objective: Objective,
        warm: Array | None,
        hopeless: Callable[[Point, bool], bool] | None = None,
    ) -> Run:
        """`hopeless(point, close)` ends the run where it shows that there is no minimum."""
        tol = self._stopping.tol

        def iterates() -> Iterator[Iterate]:
            before = self._first(objective, warm)
            for point, iterate in self._method(objective, before, self.schedule, tol):
                if iterate.relative_error <= tol and self._needs_check(objective):
                    iterate = self._checked(objective, point, iterate)
                close = iterate.relative_error <= tol
                done = hopeless is not None and hopeless(point, close)
                yield replace(
                    iterate,
                    provisional=close and (iterate.provisional or objective.sliding(before, point)),
                )
                if done:
                    return
                before = point

        with objective.design.threads():
            return run(iterates(), self._stopping)
