"""Choosing the landmarks for a given rank, and decomposing the kernel that they span."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from .._common.loss_functions import SQUARED_ERROR
from .._design import Array, serial_blas
from .factor import Factor
from .kernels import Kernel
from .objectives import ScaledLoss
from .pivots import NO_PIVOTS, Pivots, all_pivots, more_pivots
from .plan import TimePlan
from .sample import Sample
from .spectrum import Spectrum, decompose
from .tiles import memory_limit
from .trace import squared_trace

_SERIAL_RANK = 800


def check_size(n_components: int | str | None, n_rows: int) -> None:
    """Refuse a square block of the kernel that would pass the memory limit."""
    if isinstance(n_components, str):
        return
    side = n_rows if n_components is None else min(n_components, n_rows)
    if 8 * side**2 > memory_limit():
        what = "the exact kernel" if side == n_rows else "the landmarks' kernel"
        raise ValueError(
            f"With n_components={n_components}, {what} on {side:,} rows would need "
            f"{8 * side**2 / 1e9:,.2f} GB, and a few times that to decompose. The limit is "
            f"{memory_limit() / 1e9:.2f} GB (working_memory in sklearn.set_config). "
            "Use n_components='auto', or a smaller number."
        )


def blas_for(rank: int) -> AbstractContextManager[None]:
    """On small matrices, BLAS's threads gain nothing and take the cores from our own."""
    return serial_blas() if rank <= _SERIAL_RANK else nullcontext()


def _thinned(weights: Array, landmarks: Array) -> Array:
    """Weights on fewer rows. A classifier needs its spectrum only to precondition its steps."""
    stride = max(len(weights) // max(3 * len(landmarks), 10_000), 1)
    thinned = np.zeros_like(weights)
    thinned[::stride], thinned[landmarks] = stride * weights[::stride], weights[landmarks]
    return thinned


def _errors(spectrum: Spectrum, Y: Array) -> Array:
    """Each row's weighted squared error. Landmarks do most for a classifier where it errs."""
    rate = 1 / spectrum.values.sum()
    trace = squared_trace(spectrum, rate)
    errors = (spectrum.fitted(rate, trace.steps[trace.risk.argmin()]) - Y) ** 2
    return errors @ np.ones(Y.shape[1]) * spectrum.factor.sample.weights + 1e-300


def factorise(
    kernel: Kernel,
    sample: Sample,
    objective: ScaledLoss,
    rank: int,
    plan: TimePlan,
    *,
    rounding: float,
    intercept: bool,
    rng: np.random.Generator,
    say: Callable[[str], None],
) -> Spectrum:
    """The spectrum of a factor of this rank, or of less if the plan finds time running short."""
    n, labelled, Y = len(sample.rows), sample.labelled, objective.stand_in
    if rank >= n:
        factor = Factor(kernel, sample, all_pivots(kernel, sample, rounding))
        return decompose(factor, factor.moments(sample.weights, Y)[0], intercept=intercept)

    # A first pass at a quarter of the rank costs little. It finds the rows that lie apart, and
    # those on which a classifier errs.
    with plan.spending(plan.costs.first_pass(n, rank)), blas_for(rank // 4):
        pivots = more_pivots(kernel, sample, NO_PIVOTS, np.ones(n), rank // 4 + 1, rounding, rng)
        factor = Factor(kernel, sample, pivots)
        moments, explained = factor.moments(sample.weights, Y)
        unexplained, importance = factor.unexplained(explained), None
        if labelled and not plan.fixed_rank:
            importance = _errors(decompose(factor, moments, intercept=intercept, rough=True), Y)
    say(f"rank {factor.rank}")
    costs = plan.costs
    rank = plan.within_time(rank, lambda m: costs.pivoting(m) + costs.after_pivoting(n, m))
    with plan.spending(costs.pivoting(rank)):
        rank = max(rank, factor.rank)
        pivots = more_pivots(kernel, sample, pivots, unexplained, rank, rounding, rng, importance)
    # Only now is it known whether single precision will do, which halves the cost.
    costs = replace(costs, double=Factor.precision(kernel, n, pivots) == np.float64)
    rank = plan.within_time(len(pivots.places), partial(costs.after_pivoting, n))
    factor = Factor(kernel, sample, Pivots(pivots.places[:rank], pivots.whitener[:rank, :rank]))
    weights = _thinned(sample.weights, pivots.places) if labelled else sample.weights
    if sample.population is not None and objective.loss is SQUARED_ERROR:  # These are its fit.
        moments = factor.trained_moments(sample.population.weights, objective.trained_data(sample))
    else:
        moments, explained = factor.moments(weights, Y)
        if kernel.is_given:
            factor.unexplained(explained)  # which raises if the kernel is not semidefinite
    say(f"rank {factor.rank}")
    return decompose(factor, moments, intercept=intercept, rough=labelled)
