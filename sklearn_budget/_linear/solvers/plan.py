"""The choice of solver and of its preconditioners, from a model of what each costs.

Costs are nanoseconds on one core. Only their ratios matter; they were measured on the problems
of `benchmarks.linear`, and a wrong one costs time alone.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._design import Array, Design
from ...sketches import SparseSign, Uniform, _Sketch
from ..penalty import QuadraticPenalty
from ..preconditioners.schedule import LARGEST_FACTOR, Approximation, Schedule, solved_by_rows
from .solver import Solver

# Work that is not worth an iterative method's overheads.
_NEGLIGIBLE = 3e6
# Rows of a sketch for each column. With four, the error halves at each pass.
_OVERSAMPLING = (4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256)
# Hessians that a logistic fit sketches, typically.
_SKETCHES_PER_FIT = 4
_CHEAP_BLOCKS = 15  # passes: the classes' blocks then cost no more than trying a diagonal first
_SMALLEST_SKETCH = 64
_BLOCK_PASSES = 8  # to build a diagonal with its exact block, in `benchmarks.linear`
# On less data, a second level's eigenvectors cost more than the passes that it saves.
_SECOND_LEVEL_PASSES, _SECOND_LEVEL_ENTRIES = 6, 10**7
_ROUGH_STEPS = 7  # exact ones, from which it pays to round X for most of them
_MOST_ROUGH_STEPS = 200
# Beyond this order, a constrained step is found by passes over X, and not from a matrix.
_LARGEST_METRIC = 4096


@dataclass(frozen=True)
class Plan:
    solver: str
    approximations: list[Approximation]
    single_precision: bool
    rough: bool = False  # whether most products are to be taken with a rounded copy of X

    def schedule(self, rng: np.random.Generator, moments: Array) -> Schedule:
        return Schedule(self.approximations, rng, moments, single=self.single_precision)


@dataclass(frozen=True)
class _Costs:
    """Of a problem with `outputs` predictors a row, of which `coupled` share one Hessian."""

    design: Design
    outputs: int
    penalty: QuadraticPenalty
    coupled: int = 1
    by_class: bool = False
    dimension: float = math.inf  # the effective one, where it is known to be low

    @property
    def order(self) -> int:
        return self.design.n_columns * self.coupled

    @property
    def by_rows(self) -> bool:
        return self.coupled == 1 and solved_by_rows(self.design, self.penalty)

    @property
    def exact_order(self) -> int:
        return self.design.n_rows if self.by_rows else self.order

    @property
    def single_precision(self) -> bool:
        return not self.design.is_sparse and self.design.entries * self.order > 1e8

    def one_pass(self, outputs: int | None = None) -> float:
        design, k = self.design, outputs or self.outputs
        if design.is_sparse:
            entry = 1.0 + 0.5 * k
        else:
            entry = max(0.05 * design.itemsize, 0.1 * k) + (0 if design.compiled else 0.7)
        return (
            design.entries * entry
            + k * (3 * design.n_rows + 10 * design.n_columns)
            + design.latency
        )

    def _dense_gram(self, rows: int, order: int) -> float:
        return rows * order * (order / (140 if self.single_precision else 70) + 0.2)

    def _costed(self, approximation: Approximation, cost: float, order: int) -> Approximation:
        cost += order**3 / (300 if self.single_precision else 150) + 10 * order**2 + 1e5
        if not self.penalty.strength and self.design.is_sparse:
            cost += order**3 / 4  # Sparse columns are seldom independent, which takes an SVD.
        factors = self.outputs * (1 + (approximation.kind == "sample")) if self.by_class else 1
        return replace(
            approximation, by_class=self.by_class, passes=factors * cost / self.one_pass()
        )

    def exact(self) -> Approximation:
        design = self.design
        lines, width = design.n_rows, design.n_columns
        if self.by_rows:
            lines, width = width, lines
        if design.is_sparse:
            pairs = design.entries * (design.entries / lines / 2 + 2)
            gram = pairs * (1 if design.compiled and not self.by_rows else 6) + 5 * width**2
        else:
            gram = self._dense_gram(lines, width) / design.gram_speed + self.one_pass(1)
        if self.coupled > 1:
            gram = (gram + self.order**2) * self.coupled * (self.coupled + 1) / 2
        return self._costed(Approximation("exact"), gram, self.exact_order)

    def sketched(self, size: int, sketch: _Sketch | None) -> Approximation:
        """A sketch, or without one a sample of rows."""
        passes = 3 if sketch else 2 * size / self.design.n_rows
        reading = self.coupled * (passes * self.one_pass(1) + 20 * self.design.n_rows)
        approximation = Approximation(
            "sketch" if sketch else "sample", size, sketch, dimension=self.dimension
        )
        order, lines = (size, self.order) if 2 * size < self.order else (self.order, size)
        return self._costed(approximation, reading + self._dense_gram(lines, order), order)

    @property
    def spanned(self) -> int:
        return math.ceil(min(self.order, self.dimension))

    def iterations(self, size: int, tol: float) -> float:
        return 2 * math.log(3 / min(max(tol, 1e-14), 0.1)) / math.log(size / self.spanned)

    def best_size(self, sketch: _Sketch | None, draws: float, tol: float) -> int:
        """The size that balances the draws against the passes, and stays small beside X."""
        sizes = [max(ratio * self.spanned, _SMALLEST_SKETCH) for ratio in _OVERSAMPLING]
        room = self.design.n_rows * self.design.itemsize / (48 * self.coupled)
        if self.design.block_rows < self.design.n_rows:
            # Each block makes a whole sketch, which is held beside the total.
            room = min(room / 2, self.design.block_rows)
        return min(
            (size for size in sizes if size <= max(room, sizes[0])),
            key=lambda m: draws * self.sketched(m, sketch).passes + self.iterations(m, tol),
        )

    def stacked(self) -> Approximation:
        """Every class's exact block, from the products of all pairs of columns."""
        rows, width = self.design.n_rows, self.design.n_columns
        cost = rows * width**2 * (1 + self.outputs / 50) + self.outputs * (width**3 / 2 + 3 * rows)
        return Approximation("exact", by_class=True, stacked=True, passes=cost / self.one_pass())

    def diagonals(self, following: list[Approximation]) -> list[Approximation]:
        """With an exact block that is cheaper to solve with than a pass is."""
        head = int(min(self.one_pass() / self.outputs / 8, 1e6) ** 0.5)
        passes = _BLOCK_PASSES if self.design.is_sparse else 1
        first = Approximation("diagonal", head, by_class=self.coupled > 1, passes=passes)
        passes += _SECOND_LEVEL_PASSES
        is_next = self.outputs == 1 and all(passes < one.passes for one in following)
        is_large = self.design.entries >= _SECOND_LEVEL_ENTRIES
        if is_next and is_large and self.penalty.strength and self.design.has_indicators:
            return [first, replace(first, passes=passes, two_levels=True)]
        return [first]

    def factors(
        self, request: Solver, draws: float, *, sample: bool, insist: bool
    ) -> list[Approximation]:
        """Ever larger sketches, then the exact Hessian: all of them that fit in memory.

        Unless the caller insists on a sketch, none is used that costs more than the exact Hessian.
        """
        exact = [self.exact()] if self.exact_order <= LARGEST_FACTOR else []
        first = request.sketch or (None if sample else SparseSign(2))
        size = request.sketch_size or self.best_size(first, draws, request.tol)
        if self.order > LARGEST_FACTOR:
            return exact
        approximations = []
        if size < self.design.n_rows or request.sketch_size:
            approximations.append(self.sketched(size, first))
            # A sample misses what only a few rows span; a sketch of all rows does not.
            size = max(size * (2 if first else 1), 4 * self.order, _SMALLEST_SKETCH)
            approximations += [
                replace(self, dimension=math.inf).sketched(larger, SparseSign())
                for larger in (size, 2 * size)
                if 2 * larger < self.design.n_rows
            ]
        kept = int(insist)
        return (
            approximations[:kept]
            + [one for one in approximations[kept:] if one.passes < exact[0].passes]
            + exact
        )


def _too_large(solver: str, order: int) -> ValueError:
    return ValueError(
        f"solver={solver!r} would factor a {order:,} × {order:,} matrix, and its limit is "
        f"{LARGEST_FACTOR:,} a side. Use solver='auto', which needs no such factor."
    )


def plan_ridge(
    design: Design,
    n_targets: int,
    request: Solver,
    penalty: QuadraticPenalty,
    dimension: float = math.inf,
) -> Plan:
    costs = _Costs(design, n_targets, penalty, dimension=dimension)
    solver, exact = request.name, costs.exact()
    if solver == "direct" and costs.exact_order > LARGEST_FACTOR:
        raise _too_large(solver, costs.exact_order)
    asked = request.sketch is not None or request.sketch_size is not None
    narrow = costs.order**2 <= design.entries
    insist = solver in ("pcg", "ihs") and (asked or narrow)
    approximations = costs.factors(request, 1, sample=False, insist=insist)
    if solver == "auto":
        if not approximations:
            direct = False
        elif exact.passes * costs.one_pass() < 3 * _NEGLIGIBLE:
            direct = True
        elif design.is_sparse:
            direct = exact.passes < 50
        else:
            first = approximations[0]
            direct = first.kind == "exact" or first.size <= costs.spanned
            direct = direct or (
                exact.passes + 3 < first.passes + costs.iterations(first.size, request.tol)
            )
        solver = "direct" if direct else "pcg"
    if solver == "direct":
        # In single precision the factor is only a preconditioner, which many targets make dear.
        return Plan(solver, [exact], costs.single_precision and exact.passes > 2)
    if not approximations or (
        not insist and (design.is_sparse or approximations[0].kind == "exact")
    ):
        approximations = costs.diagonals(approximations) + approximations
    first = approximations[0]
    may_round = design.can_round and n_targets == 1 and solver == "pcg" and not asked
    # Rough steps are more in number, which a low max_iter would not allow for.
    may_round &= request.stopping.max_iter >= _MOST_ROUGH_STEPS
    rough = may_round and first.kind == "sketch" and first.size > costs.spanned
    rough = rough and costs.iterations(first.size, request.tol) > _ROUGH_STEPS
    return Plan(solver, approximations, costs.single_precision, rough)


def sample_first(plan: Plan) -> Plan:
    """On most dense data, a plain sample steers as well as a sketch that has to read every row."""
    first = plan.approximations[0]
    if first.kind != "sketch":
        return plan
    sample = replace(first, sketch=Uniform(), on_trial=True)
    return replace(plan, approximations=[sample, *plan.approximations])


def plan_newton(design: Design, outputs: int, request: Solver, penalty: QuadraticPenalty) -> Plan:
    """`outputs` is the number of classes of a multinomial model, and otherwise 1."""
    whole = _Costs(design, outputs, penalty, coupled=max(outputs - 1, 1))
    solver, exact = request.name, whole.exact()
    insist = solver in ("newton_sketch", "sketch_lbfgs")
    draws = 3 * _SKETCHES_PER_FIT if solver == "newton_sketch" else _SKETCHES_PER_FIT
    sample = solver != "newton_sketch" and not design.is_sparse
    approximations = whole.factors(request, draws, sample=sample, insist=insist)
    if solver == "auto":
        if not approximations:
            solver = "newton_cg"
        elif exact.passes * whole.one_pass() < _NEGLIGIBLE:
            solver = "newton"
        elif approximations[0].kind != "exact" and approximations[0].passes < 30:
            solver = "sketch_lbfgs"
        else:
            solver = "newton" if exact.passes < 15 else "newton_cg"
    if solver == "newton_cg":
        first = whole.diagonals(approximations)
        if outputs > 1:
            by_class = replace(whole, coupled=1, by_class=True)
            blocks = by_class.factors(request, draws, sample=sample, insist=False)
            if blocks and blocks[0].kind == "sample":
                # What slows these blocks is mostly the classes' coupling, which no sketch mends.
                blocks = [one for one in blocks if one.kind != "sketch"]
                first = first if blocks[0].passes > _CHEAP_BLOCKS else []
            stacked = by_class.stacked()
            is_cheap = stacked.passes <= min([_CHEAP_BLOCKS, *(one.passes for one in blocks)])
            if (
                is_cheap
                and request.sketch is request.sketch_size is None
                and design.gram_speed == 1
            ):
                first, blocks = [], [stacked]
            dearest = blocks[-1].passes if blocks else 0
            approximations = blocks + [one for one in approximations if one.passes > dearest]
        approximations = first + approximations
    elif not approximations:
        raise _too_large(solver, whole.exact_order)
    elif solver == "newton":
        approximations = [exact]
    return Plan(solver, approximations, whole.single_precision)


def for_proximal(plan: Plan, design: Design, classes: int = 1) -> Plan:
    """The part of a plan that gives a metric for a proximal step."""
    diagonal, exact = Approximation("diagonal"), Approximation("exact")
    if design.n_columns * classes > _LARGEST_METRIC:
        kept = [diagonal]
    elif design.n_columns > max(4 * design.n_rows, 1000):
        kept = [diagonal, exact]
    elif design.is_sparse and plan.approximations[0].kind == "diagonal":
        kept = [exact]
    else:
        drawn = (one for one in plan.approximations if one.kind in ("sample", "sketch"))
        kept = [*(one for one in drawn if not one.by_class), exact]
    return replace(plan, solver="proximal_newton", approximations=kept)
