"""Narrowing a bandwidth that suits the pilot, where more rows show more detail."""

from dataclasses import replace

import numpy as np

from .._design import Array
from .factor import Factor
from .kernels import OF_DISTANCE, Kernel
from .pivots import NO_PIVOTS, more_pivots
from .sample import Sample
from .spectrum import decompose
from .trace import squared_trace

_LEAST_ROWS, _MOST_ROWS, _RANK = 3000, 10_000, 400
_NARROWER, _TRIES = 3.0, 4
# The sign of a kernel that is too wide: boosting has to take this many steps for each row.
_STRAINED = 10.0
_TIE = 0.01  # of the risk; a narrower kernel wins it, having more to gain from rows and rank


def narrowed(kernel: Kernel, sample: Sample, Y: Array) -> Kernel:
    """The kernel with a larger gamma, for as long as that does as well at a fixed low rank.

    Not for classes: their steps always look strained to the squared loss, which is the judge here.
    """
    if (
        kernel.form not in OF_DISTANCE
        or sample.splits
        or sample.strata.any()
        or len(Y) < _LEAST_ROWS
    ):
        return kernel
    kept = slice(None, None, len(Y) // _MOST_ROWS + 1)
    parts = {name: getattr(sample, name)[kept] for name in ("rows", "y", "strata", "counts")}
    some = replace(sample, weights=sample.weights[kept] / sample.weights[kept].sum(), **parts)
    rng, least, trial = np.random.default_rng(0), np.inf, kernel
    for _ in range(_TRIES):
        factor = Factor(
            trial, some, more_pivots(trial, some, NO_PIVOTS, np.empty(0), _RANK, 0, rng)
        )
        spectrum = decompose(factor, factor.moments(some.weights, Y[kept])[0], intercept=True)
        trace = squared_trace(spectrum, 1 / spectrum.values.sum(), Y[kept])
        best = trace.risk.argmin()
        if not trace.risk[best] < least * (1 + _TIE):
            break
        kernel, least = trial, min(least, trace.risk[best])
        if trace.steps[best] < _STRAINED * some.size:
            break
        trial = replace(trial, gamma=_NARROWER * trial.gamma)
    return kernel
