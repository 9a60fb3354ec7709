"""Noticing noise that neighbouring rows share, which every rule but validation takes for signal."""

import warnings
from collections.abc import Callable

import numpy as np

from .._design import Array
from .sample import Sample
from .trace import Trace

_STRETCH = 3000
_NOISELESS = 1e-3  # of the variance of y


def warn_if_autocorrelated(
    sample: Sample, trace: Trace, stop: float, residuals: Callable[[Array, float], Array]
) -> None:
    """`residuals(places, steps)` is the loss's slope on those rows after that many steps."""
    n = len(sample.rows)
    places = np.argsort(sample.rows)[max(n - _STRETCH, 0) // 2 :][:_STRETCH]
    y = sample.y[places]
    changes = np.diff(y[:, 0])
    # Rows sorted or grouped by y have residuals in runs, however independent they are.
    grouped = np.count_nonzero(changes) < 2 * (sample.strata.max() + 1)
    if n < 30 or grouped or (changes >= 0).all() or (changes <= 0).all():
        return
    # A third difference keeps 20 times the variance of white noise, and little of a smooth curve.
    if (np.diff(y, 3, axis=0).var(axis=0) / 20 <= _NOISELESS * y.var(axis=0)).all():
        return
    # A fit that has followed the noise leaves white residuals, so an earlier one is looked at.
    dof = np.interp(stop, trace.steps, trace.dof)
    if dof > max(n / 10, 25):
        stop = min(trace.steps[np.argmax(trace.dof > max(min(dof / 3, n / 10), 20))], stop)
    errors = residuals(places, stop)
    errors = errors - errors.mean(axis=0)
    correlation = np.sum(errors[1:] * errors[:-1]) / (np.sum(errors**2) or 1)
    if correlation > max(0.3, 4 / len(places) ** 0.5):
        warnings.warn(
            f"The residuals are autocorrelated in row order ({correlation:.2f} between "
            "neighbours). If the noise is, boosting has stopped too late. Pass a blocked cv, such "
            "as KFold(5) or TimeSeriesSplit(), or groups in fit.",
            UserWarning,
            stacklevel=4,
        )
