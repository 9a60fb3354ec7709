"""The iterates of a fit, kept as plain arrays from which any one of them can be had."""

from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline

from .._design import Array
from .spectrum import Spectrum, step_filter
from .trace import MOST_STEPS

Path = dict[str, Any]

_RECORDED = np.unique(np.rint([*range(1, 17), *np.geomspace(1, MOST_STEPS, 6 * 60 + 1)]))


def spectral_path(spectrum: Spectrum, rate: float, *, average: bool) -> Path:
    """Every iterate of the squared loss, exactly."""
    return {
        "basis": spectrum.basis,
        "rates": rate * spectrum.values,
        "limit": spectrum.pulls / spectrum.values[:, None],
        "average": average,
    }


def recorded_path(steps: Array, coefs: Array, degree: int = 3) -> Path:
    """Some iterates, as (step, landmark or constant, output). A spline gives those between."""
    return {"steps": steps, "coefs": coefs, "degree": min(degree, len(steps) - 1)}


def compacted(path: Path) -> Path:
    """A large spectral path, which holds a square array, as a record that matches it to 1e-8."""
    if "steps" in path or path["rates"][0] > 1:  # steps that overshoot do not trace a smooth curve
        return path
    n_functions, n_outputs = path["limit"].shape
    if n_functions < 2 * len(_RECORDED) * n_outputs:
        return path
    return recorded_path(_RECORDED, coefficients(path, _RECORDED).transpose(1, 0, 2).copy(), 7)


def reach(path: Path) -> float:
    """The last iterate that can be had."""
    return path["steps"][-1] if "steps" in path else np.inf


def coefficients(path: Path, steps: Array) -> Array:
    """The functions after these numbers of steps, as (landmark or constant, step, output)."""
    if "steps" in path:
        known = np.log(path["steps"])
        spline = make_interp_spline(known, np.eye(len(known)), k=path["degree"])
        return np.einsum("st,tmk->msk", spline(np.log(steps)), path["coefs"], optimize=True)
    filters = step_filter(path["rates"], steps, average=path["average"])
    return np.tensordot(path["basis"], filters.T[:, :, None] * path["limit"][:, None], axes=1)
