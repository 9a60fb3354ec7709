"""Warnings about data on which the fit would otherwise be silently poor."""

from collections.abc import Callable

import numpy as np

from .._common.advice import advise
from .._common.classes import class_totals
from .._design import Array
from .sample import Sample
from .trace import Trace

_STRETCH = 3000
_NOISELESS = 1e-3  # of the variance of y
_FEW_ROWS = 10


def warn_of_tiny_heavy_classes(
    classes: Array, labels: Array, weights: Array, factors: Array
) -> None:
    """A class of a few rows whose weight `class_weight` has raised, so that they steer the fit."""
    plain, raised, counts = (
        class_totals(labels, own, len(classes)) for own in (weights, weights * factors, weights > 0)
    )
    sizes = np.maximum(counts, plain)
    tiny = np.flatnonzero((sizes < _FEW_ROWS) & (raised / raised.sum() > 3 * plain / plain.sum()))
    if len(tiny):
        advise(
            f"class_weight gives class {classes.tolist()[tiny[0]]!r}, which has only "
            f"{sizes[tiny[0]]:g} rows, {raised[tiny[0]] / raised.sum():.0%} of the weight. So few "
            "rows cannot show when to stop, and the model may rank worse than chance. Fit without "
            "class_weight, and move the threshold instead.",
            UserWarning,
            stacklevel=3,
        )


def warn_if_autocorrelated(
    sample: Sample, trace: Trace, stop: float, residuals: Callable[[Array, float], Array]
) -> None:
    """Every rule but validation takes noise that neighbouring rows share for signal.

    `residuals(places, steps)` is the loss's slope on those rows after that many steps.
    """
    n = len(sample.rows)
    places = np.argsort(sample.rows)[max(n - _STRETCH, 0) // 2 :][:_STRETCH]
    y = sample.y[places] / (np.abs(sample.y[places]).max() or 1)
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
        advise(
            f"The residuals are autocorrelated in row order ({correlation:.2f} between "
            "neighbours). If the noise is, boosting has stopped too late. Pass a blocked cv, such "
            "as KFold(5) or TimeSeriesSplit(), or groups in fit.",
            UserWarning,
            stacklevel=5,
        )
