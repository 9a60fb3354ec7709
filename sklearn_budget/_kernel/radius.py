"""The localised complexity of a kernel's unit ball, and the critical radius that it sets."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from .._common.checks import check_number
from .._design import Array


def _checked(eigenvalues: ArrayLike, n_samples: float | None) -> tuple[Array, float]:
    values = np.asarray(eigenvalues, dtype=np.float64)
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise ValueError(
            f"eigenvalues must be a one-dimensional array of finite numbers; got {eigenvalues!r}."
        )
    if values.min() < -1e-6 * values.max():
        raise ValueError(f"eigenvalues must not be negative; got {values.min():g}.")
    n = len(values) if n_samples is None else check_number("n_samples", n_samples, above=0)
    return np.maximum(values, 0), n


def localized_complexity(
    eigenvalues: ArrayLike, radius: float, *, n_samples: float | None = None
) -> float:
    """The kernel complexity ``√(Σⱼ min(radius², μⱼ) / n)``.

    Among functions of kernel norm at most 1 whose root mean square on the n rows is at most
    `radius`, the greatest mean product with standard normal noise is the localised Gaussian
    complexity. Its expectation is at most √2 times this value.

    Parameters
    ----------
    eigenvalues : array-like of shape (rank,)
        The eigenvalues μⱼ of the kernel matrix divided by n.
    radius : float
        The bound on the root mean square.
    n_samples : float, default=None
        n, if it is not the number of eigenvalues. Those left out are taken as 0.

    Returns
    -------
    complexity : float

    Examples
    --------
    >>> from sklearn_budget import localized_complexity
    >>> localized_complexity([1.0, 1.0, 1.0, 1.0], 0.5, n_samples=100)
    0.1
    """
    values, n = _checked(eigenvalues, n_samples)
    return math.sqrt(np.minimum(values, check_number("radius", radius, at_least=0) ** 2).sum() / n)


def critical_radius(
    eigenvalues: ArrayLike, noise: float, norm: float = 1.0, *, n_samples: float | None = None
) -> float:
    """The δ at which ``localized_complexity(eigenvalues, δ)`` equals ``δ²·norm/noise``.

    Boosting should stop when the sum of its step sizes reaches ``1/δ²``. Its mean squared error
    is then of the order of ``(norm·δ)²``.

    Parameters
    ----------
    eigenvalues : array-like of shape (rank,)
        The eigenvalues of the kernel matrix divided by n.
    noise : float
        The standard deviation of the noise.
    norm : float, default=1.0
        The norm of the target function in the kernel's space.
    n_samples : float, default=None
        n, if it is not the number of eigenvalues. Those left out are taken as 0.

    Returns
    -------
    radius : float
        0 where there is no noise, or the kernel is 0.

    Examples
    --------
    >>> from sklearn_budget import critical_radius
    >>> round(critical_radius([1.0, 1.0, 1.0, 1.0], noise=0.5, n_samples=100), 6)
    0.1
    """
    values, n = _checked(eigenvalues, n_samples)
    ratio = check_number("noise", noise, at_least=0) / check_number("norm", norm, above=0)
    if ratio == 0 or not values.any():
        return 0.0
    logs = np.log(values[values > 0])
    level = 2 * math.log(ratio) - math.log(n)

    def excess(log_square: float) -> float:
        return level + np.logaddexp.reduce(np.minimum(logs - log_square, 0)) - log_square

    # The sum of min(1, μ/δ²) is at most the rank, and at least its largest term.
    low, high = min(level, logs.max()) - 1, level + math.log(len(logs)) + 1
    return math.exp(brentq(excess, low, high, xtol=1e-13) / 2)
