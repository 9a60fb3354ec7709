"""The choice of solver and of its preconditioners, from a model of what each costs.

Costs are nanoseconds on one core. Only their ratios matter; they were measured on the problems
of `benchmarks.linear`, and a wrong one costs time alone.
"""

import math
from dataclasses import dataclass, replace

from .._design import Design
from ..sketches import SparseSign, Uniform, _Sketch
from .ladder import LARGEST_FACTOR, Rung, solved_by_rows

# Work that is not worth an iterative method's overheads.
_NEGLIGIBLE = 3e6
# Rows of a sketch for each column. With four, the error halves at each pass.
_OVERSAMPLING = (4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256)
# Hessians that a logistic fit sketches, typically.
_SKETCHES_PER_FIT = 4
_SMALLEST_SKETCH = 64
_PATH_HESSIAN = 15  # passes: about what an exact Hessian saves the fits of a path that share it
_BLOCK_PASSES = 8  # to build a diagonal with its exact block, in `benchmarks.linear`
# Beyond this order, a constrained step is found by passes over X, and not from a matrix.
_LARGEST_METRIC = 4096


@dataclass(frozen=True)
class Request:
    """The user's settings. None stands for "auto"."""

    solver: str
    sketch: _Sketch | None
    sketch_size: int | None
    tol: float


@dataclass(frozen=True)
class Plan:
    solver: str
    rungs: list[Rung]
    single_precision: bool


@dataclass(frozen=True)
class _Costs:
    """Of a problem with `outputs` predictors a row, of which `coupled` share one Hessian."""

    design: Design
    outputs: int
    coupled: int = 1
    by_class: bool = False
    unpenalised: bool = False
    dimension: float = math.inf  # the effective one, where it is known to be low

    @property
    def order(self) -> int:
        return self.design.n_columns * self.coupled

    @property
    def by_rows(self) -> bool:
        return self.coupled == 1 and solved_by_rows(self.design)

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

    def _rung(self, rung: Rung, cost: float, order: int) -> Rung:
        cost += order**3 / (300 if self.single_precision else 150) + 10 * order**2 + 1e5
        if self.unpenalised and self.design.is_sparse:
            cost += order**3 / 4  # Sparse columns are seldom independent, which takes an SVD.
        factors = self.outputs if self.by_class else 1
        return replace(rung, by_class=self.by_class, passes=factors * cost / self.one_pass())

    def exact(self) -> Rung:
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
        return self._rung(Rung("exact"), gram, self.exact_order)

    def sketched(self, size: int, sketch: _Sketch | None) -> Rung:
        """A sketch, or without one a sample of rows."""
        passes = 3 if sketch else 2 * size / self.design.n_rows
        reading = self.coupled * (passes * self.one_pass(1) + 20 * self.design.n_rows)
        rung = Rung("sketch" if sketch else "sample", size, sketch, dimension=self.dimension)
        order, lines = (size, self.order) if 2 * size < self.order else (self.order, size)
        return self._rung(rung, reading + self._dense_gram(lines, order), order)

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

    def diagonal(self) -> Rung:
        """With an exact block that is cheaper to solve with than a pass is."""
        head = int(min(self.one_pass() / self.outputs / 8, 1e6) ** 0.5)
        passes = _BLOCK_PASSES if self.design.is_sparse else 1
        return Rung("diagonal", head, by_class=self.outputs > 1, passes=passes)

    def factors(self, request: Request, draws: float, *, sample: bool, insist: bool) -> list[Rung]:
        """Ever larger sketches, then the exact Hessian: all of them that fit in memory.

        Unless the caller insists on a sketch, none is used that costs more than the exact Hessian.
        """
        exact = [self.exact()] if self.exact_order <= LARGEST_FACTOR else []
        first = request.sketch or (None if sample else SparseSign(2))
        size = request.sketch_size or self.best_size(first, draws, request.tol)
        if self.order > LARGEST_FACTOR:
            return exact
        rungs = []
        if size < self.design.n_rows or request.sketch_size:
            rungs.append(self.sketched(size, first))
            # A sample misses what only a few rows span; a sketch of all rows does not.
            size = max(size * (2 if first else 1), 4 * self.order, _SMALLEST_SKETCH)
            rungs += [
                replace(self, dimension=math.inf).sketched(larger, SparseSign())
                for larger in (size, 2 * size)
                if 2 * larger < self.design.n_rows
            ]
        kept = int(insist)
        return rungs[:kept] + [r for r in rungs[kept:] if r.passes < exact[0].passes] + exact


def _too_large(solver: str, order: int) -> ValueError:
    return ValueError(
        f"solver={solver!r} would factor a {order:,} × {order:,} matrix, and its limit is "
        f"{LARGEST_FACTOR:,} a side. Use solver='auto', which needs no such factor."
    )


def plan_ridge(
    design: Design,
    n_targets: int,
    request: Request,
    *,
    unpenalised: bool,
    dimension: float = math.inf,
) -> Plan:
    costs = _Costs(design, n_targets, unpenalised=unpenalised, dimension=dimension)
    solver, exact = request.solver, costs.exact()
    if solver == "direct" and costs.exact_order > LARGEST_FACTOR:
        raise _too_large(solver, costs.exact_order)
    asked = request.sketch is not None or request.sketch_size is not None
    narrow = costs.order**2 <= design.entries
    insist = solver in ("pcg", "ihs") and (asked or narrow)
    rungs = costs.factors(request, 1, sample=False, insist=insist)
    if solver == "auto":
        if not rungs:
            direct = False
        elif exact.passes * costs.one_pass() < 3 * _NEGLIGIBLE:
            direct = True
        elif design.is_sparse:
            direct = exact.passes < 50
        else:
            first = rungs[0]
            direct = first.kind == "exact" or first.size <= costs.spanned
            direct = direct or (
                exact.passes + 3 < first.passes + costs.iterations(first.size, request.tol)
            )
        solver = "direct" if direct else "pcg"
    if solver == "direct":
        # In single precision the factor is only a preconditioner, which many targets make dear.
        return Plan(solver, [exact], costs.single_precision and exact.passes > 2)
    if not rungs or (not insist and (design.is_sparse or rungs[0].kind == "exact")):
        rungs.insert(0, replace(costs.diagonal(), by_class=False))
    return Plan(solver, rungs, costs.single_precision)


def sample_first(rungs: list[Rung]) -> list[Rung]:
    """On most dense data, a plain sample steers as well as a sketch that has to read every row."""
    if rungs[0].kind != "sketch":
        return rungs
    return [replace(rungs[0], sketch=Uniform(), on_trial=True), *rungs]


def plan_newton(design: Design, outputs: int, request: Request, *, unpenalised: bool) -> Plan:
    """`outputs` is the number of classes of a multinomial model, and otherwise 1."""
    whole = _Costs(design, outputs, coupled=max(outputs - 1, 1), unpenalised=unpenalised)
    solver, exact = request.solver, whole.exact()
    insist = solver in ("newton_sketch", "sketch_lbfgs")
    draws = 3 * _SKETCHES_PER_FIT if solver == "newton_sketch" else _SKETCHES_PER_FIT
    sample = solver != "newton_sketch" and not design.is_sparse
    rungs = whole.factors(request, draws, sample=sample, insist=insist)
    if solver == "auto":
        if not rungs:
            solver = "newton_cg"
        elif exact.passes * whole.one_pass() < _NEGLIGIBLE:
            solver = "newton"
        elif rungs[0].kind != "exact" and rungs[0].passes < 30:
            solver = "sketch_lbfgs"
        else:
            solver = "newton" if exact.passes < 15 else "newton_cg"
    if solver == "newton_cg":
        if outputs > 1:
            by_class = replace(whole, coupled=1, by_class=True)
            blocks = by_class.factors(request, draws, sample=sample, insist=False)
            dearest = blocks[-1].passes if blocks else 0
            rungs = blocks + [rung for rung in rungs if rung.passes > dearest]
        rungs = [whole.diagonal(), *rungs]
    elif not rungs:
        raise _too_large(solver, whole.exact_order)
    elif solver == "newton":
        rungs = [exact]
    return Plan(solver, rungs, whole.single_precision)


def for_path(plan: Plan) -> Plan:
    """Along a path one Hessian serves several fits, so the exact one is worth more of its cost."""
    exact = plan.rungs[-1]
    if plan.solver == "newton_cg" or exact.kind != "exact" or exact.passes > _PATH_HESSIAN:
        return plan
    return replace(plan, solver="sketch_lbfgs", rungs=[exact])


def for_region(plan: Plan, design: Design, classes: int = 1) -> Plan:
    """The part of a plan that gives a metric for a constrained step."""
    order = design.n_columns * classes
    if order > _LARGEST_METRIC:
        return replace(plan, rungs=[Rung("diagonal")])
    if design.n_columns > max(4 * design.n_rows, 1000):
        return replace(plan, rungs=[Rung("diagonal"), Rung("exact")])
    sketching = not design.is_sparse or plan.rungs[0].kind != "diagonal"
    rungs = [r for r in plan.rungs if r.kind in ("sample", "sketch") and not r.by_class]
    return replace(plan, rungs=[*(rungs if sketching else []), Rung("exact")])
