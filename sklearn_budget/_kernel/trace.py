"""What the stopping rules know of the iterates, and its closed form for the squared loss."""

import math
from dataclasses import dataclass

import numpy as np

from .._design import Array
from .leverage import hidden_risk
from .spectrum import Spectrum, step_filter

_STEPS_AN_OCTAVE = 8
MOST_STEPS = 2.0**60
_LEAST_FREEDOM = 0.02  # a fit nearer than this to interpolation leaves nothing to judge it by


@dataclass(frozen=True)
class Trace:
    """A row for each of some numbers of steps. All are means over the training rows.

    `slopes` is the squared derivative of the loss for each output, and `dispersion` is what one
    degree of freedom costs. With W the linearised smoother, `dof` is tr W and `dof2` is tr WᵀW.
    `hidden` is the risk from rows of high leverage.
    """

    size: float
    steps: Array
    loss: Array
    slopes: Array
    curvature: Array
    dispersion: Array
    dof: Array
    dof2: Array
    norm: Array
    held_out: Array | None = None
    hidden: Array | float = 0.0

    @property
    def gcv(self) -> Array:
        """The loss to expect on new rows: for the squared loss, generalised cross-validation."""
        freedom = 1 - self.dof / self.size
        risk = self.loss + self.dispersion / 2 * (np.maximum(freedom, _LEAST_FREEDOM) ** -2 - 1)
        return np.where(freedom > _LEAST_FREEDOM, risk, np.inf)

    @property
    def risk(self) -> Array:
        """The best estimate at hand of the loss on new rows."""
        return self.gcv + self.hidden if self.held_out is None else self.held_out

    @property
    def unfitted(self) -> Array:
        """The share of the noise's variance that is still in the residuals."""
        return np.maximum(1 - (2 * self.dof - self.dof2) / self.size, _LEAST_FREEDOM**2)


def last_step(spectrum: Spectrum, rate: float) -> float:
    """The number of steps after which only rounding error is left to fit."""
    floor = (1e-9 if spectrum.factor.dtype == np.float32 else 1e-14) * spectrum.values[0]
    return min(math.ceil(20 / (rate * max(spectrum.values[-1], floor))), MOST_STEPS)


def squared_trace(
    spectrum: Spectrum, rate: float, Y: Array | None = None, *, average: bool = False
) -> Trace:
    """Given the targets, it also has the hidden risk."""
    # The steps do not depend on where they end, which rounding error in the spectrum can move.
    places = np.arange(1 + int(_STEPS_AN_OCTAVE * math.log2(last_step(spectrum, rate))))
    steps = np.unique(np.rint(2 ** (places / _STEPS_AN_OCTAVE)))
    filters = step_filter(rate * spectrum.values, steps, average=average)
    squares = spectrum.residual_squares(filters)
    return Trace(
        spectrum.factor.sample.size,
        steps,
        loss=squares.sum(axis=1) / 2,
        slopes=squares,
        curvature=np.ones(len(steps)),
        dispersion=squares.sum(axis=1),
        dof=filters.sum(axis=1),
        dof2=np.square(filters).sum(axis=1),
        norm=np.sqrt(np.square(filters / spectrum.values) @ np.square(spectrum.pulls).mean(axis=1)),
        hidden=0.0 if Y is None else hidden_risk(spectrum, Y, filters.sum(axis=1)),
    )
