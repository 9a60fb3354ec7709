"""How far to go along a direction, on a convex objective."""

from typing import NamedTuple

import numpy as np

from ..._design import Array
from ..preconditioners.factors import dots
from .objective import Objective, Point

_ARMIJO = 1e-4
# A shortened step must also reach ground that is this much less steep, or it was cut too far.
_FLATTER = 0.7
_TRIALS = 30
_WALL = 100  # a rise, over the fall that the slope promised
# The relative rounding error of an objective, where the condition number of X is up to about 1e9.
_VALUE_NOISE = 1e-8


class _Probe(NamedTuple):
    length: float
    rise: float
    slope: float


def _between(short: _Probe, long: _Probe) -> float:
    """A guess at the minimum, which lies between a step that is too short and one too long."""
    width, bend = long.length - short.length, long.slope - short.slope
    if not (0 < bend < np.inf and long.rise < np.inf):
        return short.length + width / 10
    # A logistic loss overshot by far is two straight lines, which meet at its minimum. Tangents
    # that meet half way suggest a parabola instead, which gets one try.
    share = (long.slope - (long.rise - short.rise) / width) / bend
    if abs(share - 0.5) < 0.1 and short.length == 0:
        share = -short.slope / bend
    # An exponential overshot by far is so steep that the tangents meet almost at its far end.
    is_wall = long.rise - short.rise > _WALL * -short.slope * width
    return short.length + width * min(max(share, 1e-3), 0.25 if is_wall else 0.9)


def line_search(
    objective: Objective, point: Point, direction: Array, tilt: Array | None = None
) -> Point | None:
    """The full step, or a shorter one that lowers the objective enough. None if there is none.

    `tilt` is the gradient of a linear term that is added to the objective.
    """
    lean = 0.0 if tilt is None else dots(tilt, direction)[0]
    slope = dots(point.gradient, direction)[0] + lean
    if not slope < 0:
        return None
    short, long, best, length = _Probe(0, 0, slope), None, None, 1.0
    for _ in range(_TRIALS):
        with np.errstate(over="ignore", invalid="ignore"):
            trial = objective.at(point.coef + length * direction)
            rise = trial.value - point.value + length * lean
            probe = _Probe(length, rise, dots(trial.gradient, direction)[0] + lean)
        if abs(probe.rise) < _VALUE_NOISE * objective.magnitude(point):
            # The slopes still measure a change too small for the values to show.
            probe = probe._replace(rise=length * (slope + probe.slope) / 2)
        if not probe.rise <= _ARMIJO * length * slope:
            long = probe
        elif long is None or probe.slope > _FLATTER * slope:
            return trial
        else:
            short, best = probe, trial
        length = _between(short, long)
    return best
