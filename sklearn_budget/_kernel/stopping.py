"""The stopping rules. Each reads a trace of the iterates, and names a number of steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._design import Array
from .radius import critical_radius
from .trace import Trace

# Chosen on curves like those of benchmarks/stopping.py, with other seeds, sizes and bandwidths.
_DOUBTED_DOF = 30  # about so many of the first degrees of freedom cost extra deviance:
_DOUBT, _DEPENDENT_DOUBT = 1.7, 3.0  # this much each, and this much on the user's own splits
_CHANCE = 2.0  # a smaller fall in deviance is taken for luck
_TEMPERATURE = 6.0


@dataclass(frozen=True)
class Evidence:
    """A trace, and the noise and norm that its pilot iterate shows, in the trace's own units."""

    trace: Trace
    eigenvalues: Array
    rate: float
    known_noise: Array | None
    dependent: bool
    out_of_time: bool = False

    @cached_property
    def deviance(self) -> Array:
        """Minus twice the log of the likelihood that each iterate's risk implies."""
        trace = self.trace
        # Across a gap between blocks, a rougher fit costs less than it does among the rows.
        price = _DEPENDENT_DOUBT if self.dependent else _DOUBT * (trace.held_out is None)
        doubt = price * _DOUBTED_DOF * np.log1p(trace.dof / _DOUBTED_DOF)
        return trace.size * np.log(np.clip(trace.risk, 1e-300, 1e300)) + doubt

    @cached_property
    def pilot(self) -> int:
        """The place in the trace that the estimates of risk point to.

        Their least value is now and then far too late, by luck. So each iterate is weighed by the
        likelihood that its risk implies, and the middle of that weight is taken.
        """
        trace, deviance = self.trace, self.deviance
        if trace.held_out is not None:
            return int(deviance.argmin())
        widths = np.maximum(np.diff(trace.dof, prepend=0), 1e-12)
        weights = np.cumsum(widths * np.exp((deviance.min() - deviance) / _TEMPERATURE))
        return int(weights.searchsorted(weights[-1] / 2))

    @cached_property
    def noise(self) -> Array:
        """The deviation, for each output, of the loss's slope at the true function."""
        if self.known_noise is not None:
            return self.known_noise
        return np.sqrt(self.trace.slopes[self.pilot] / self.trace.unfitted[self.pilot])

    @cached_property
    def radius(self) -> float:
        trace = self.trace
        # Near the truth, a loss of curvature c is the squared loss with c times less slope.
        noise = np.sqrt(np.mean(self.noise**2)) / trace.curvature[self.pilot]
        norm = max(trace.norm[self.pilot], 1e-100)
        return critical_radius(self.eigenvalues, noise, norm, n_samples=trace.size)


def _critical_radius(evidence: Evidence) -> float:
    if not evidence.trace.norm[evidence.pilot]:
        return 1
    pace = evidence.rate * evidence.trace.curvature[evidence.pilot]
    return 1 / max(pace * evidence.radius**2, 1e-300)


def _auto(evidence: Evidence) -> float:
    # Held-out losses are noisier, and their least is taken as it is, so luck has to be ruled out.
    trace, gain = evidence.trace, evidence.deviance[0] - evidence.deviance.min()
    if not trace.norm[evidence.pilot] or (trace.held_out is not None and gain < _CHANCE):
        return 1
    return trace.steps[evidence.pilot]


def _gcv(evidence: Evidence) -> float:
    return evidence.trace.steps[evidence.trace.gcv.argmin()]


def _discrepancy(evidence: Evidence) -> float:
    trace, pilot = evidence.trace, evidence.pilot
    if evidence.known_noise is None:
        reached = trace.loss <= trace.loss[pilot] / trace.unfitted[pilot]
    else:
        reached = trace.slopes.sum(axis=1) <= np.sum(evidence.known_noise**2)
    return trace.steps[reached.argmax()] if reached.any() else np.inf


def _validation(evidence: Evidence) -> float:
    return evidence.trace.steps[evidence.trace.risk.argmin()]


RULES: dict[str, Callable[[Evidence], float]] = {
    "auto": _auto,
    "critical_radius": _critical_radius,
    "gcv": _gcv,
    "discrepancy": _discrepancy,
    "validation": _validation,
}
