"""How many landmarks the kernel gets: all that count, a given number, or as many as still pay."""

from collections.abc import Callable

import numpy as np

from .._design import Array
from .factor import Factor
from .kernels import Kernel
from .pivots import NO_PIVOTS, all_pivots, more_pivots, rounding_level
from .sample import Sample
from .spectrum import Spectrum, decompose
from .tiles import memory_limit
from .trace import squared_trace

EXACT_ROWS = 1500
_RANKS = (256, 512, 1024, 2048, 4096)
# A rank is tried only if the last doubling cut the estimated risk by this share, times the root of
# its work over that of 40,000 rows at rank 1,024 in single precision.
_GAIN = 0.017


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


def _thinned(weights: Array, landmarks: Array) -> Array:
    """Weights on fewer rows. A classifier needs its spectrum only to precondition its steps."""
    stride = max(len(weights) // max(3 * len(landmarks), 10_000), 1)
    thinned = np.zeros_like(weights)
    thinned[::stride], thinned[landmarks] = stride * weights[::stride], weights[landmarks]
    return thinned


def _errors(spectrum: Spectrum, Y: Array, rate: float, steps: float) -> Array:
    """Each row's weighted squared error. Landmarks do most for a classifier where it errs."""
    errors = (spectrum.fitted(rate, steps) - Y) ** 2 @ np.ones(Y.shape[1])
    return errors * spectrum.factor.sample.weights + 1e-300


def factorise(
    kernel: Kernel,
    sample: Sample,
    Y: Array,
    n_components: int | str | None,
    *,
    intercept: bool,
    labelled: bool,
    rng: np.random.Generator,
    say: Callable[[str], None],
) -> Spectrum:
    """The spectrum of the chosen factor."""
    n = len(sample.rows)
    exact = n_components is None or n <= (
        EXACT_ROWS if isinstance(n_components, str) else n_components
    )
    rounding = rounding_level(kernel, sample, exact=exact)
    if exact:
        factor = Factor(kernel, sample, all_pivots(kernel, sample, rounding))
        return decompose(factor, factor.moments(sample.weights, Y)[0], intercept=intercept)

    pivots, unexplained, importance = NO_PIVOTS, np.ones(n), None

    def grow(rank: int, *, last: bool = False) -> tuple[Factor, Array]:
        nonlocal pivots, unexplained
        pivots = more_pivots(
            kernel, sample, pivots, unexplained, min(rank, n), rounding, rng, importance
        )
        factor = Factor(kernel, sample, pivots)
        weights = _thinned(sample.weights, pivots.places) if last and labelled else sample.weights
        moments, explained = factor.moments(weights, Y)
        unexplained = factor.unexplained(explained)
        say(f"rank {factor.rank}")
        return factor, moments

    if not isinstance(n_components, str):
        assert n_components is not None
        # A first pass at a quarter of the rank costs little, and finds the outlying rows.
        grow(n_components // 4 + 1)
        return decompose(*grow(n_components, last=True), intercept=intercept, rough=labelled)

    risk, gain, work = np.inf, np.inf, 1.0
    for rank in _RANKS:
        if gain < _GAIN * rank / 1024 * work**0.5 or len(pivots.places) == n:
            break
        before, spectrum = (
            risk,
            decompose(*grow(rank, last=rank == _RANKS[-1]), intercept=intercept, rough=labelled),
        )
        if rank == _RANKS[-1]:
            break
        work = max(n * spectrum.factor.dtype.itemsize / 4, 10_000) / 40_000
        rate = 1 / spectrum.values.sum()
        trace = squared_trace(spectrum, rate, None if labelled else Y)
        best = int(trace.risk.argmin())
        risk = trace.risk[best]
        # At most this many degrees of freedom are lost with the rest of the kernel.
        missed = rate * trace.steps[best] * (sample.weights @ np.maximum(unexplained, 0))
        if missed < 0.05 * trace.dof[best] or not np.isfinite(risk):
            break
        importance = _errors(spectrum, Y, rate, trace.steps[best]) if labelled else None
        # Once classes are nearly apart, a classifier's own loss sharpens them with no more rank.
        negligible = (0.15 if labelled else 1e-5) * spectrum.energy.sum() / 2
        gain = (before - risk) * risk / (risk**2 + negligible**2 + 1e-300)
    return spectrum
