"""Convex sets for the coefficients of a linear model. Pass one as an estimator's `constraint`.

Any object with a method ``project(coef)`` will do, if that returns the nearest point of a closed
convex set. `coef` has the shape and units of `coef_`. The intercept is never constrained.
"""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ._common.checks import check_number
from ._common.stored import Stored
from ._design import Array

__all__ = ["Box", "L1Ball", "L2Ball", "NuclearBall", "Simplex"]


def _onto_simplex(rows: Array, total: float) -> Array:
    """For each row, the nearest one that has this sum and no negative entry."""
    rows = rows - rows.max(axis=-1, keepdims=True)  # or a small total would be lost in rounding
    ordered = -np.sort(-rows, axis=-1)
    levels = (np.cumsum(ordered, axis=-1) - total) / np.arange(1, rows.shape[-1] + 1)
    return np.maximum(rows - levels.max(axis=-1, keepdims=True), 0)


class _Ball(Stored, BaseEstimator):
    def __init__(self, radius: float) -> None:
        self.radius = radius

    def _radius(self) -> float:
        name = f"The radius of {type(self).__name__}"
        return check_number(name, self.radius, at_least=0, infinite=True)


class L2Ball(_Ball):
    """Coefficients whose squares, over all of `coef_`, sum to at most ``radius²``.

    Parameters
    ----------
    radius : float

    Examples
    --------
    >>> from sklearn_budget.constraints import L2Ball
    >>> L2Ball(2.5).project([3, 4])
    array([1.5, 2. ])
    """

    def project(self, coef: ArrayLike) -> Array:
        """The nearest point of the set."""
        coef, radius = np.array(coef, dtype=np.float64), self._radius()
        norm = np.linalg.norm(coef)
        return coef if norm <= radius else coef * (radius / norm)


class L1Ball(_Ball):
    """Coefficients whose magnitudes, over all of `coef_`, sum to at most `radius`: the lasso.

    Parameters
    ----------
    radius : float

    Examples
    --------
    >>> from sklearn_budget.constraints import L1Ball
    >>> L1Ball(2).project([3, -2, 0.5])
    array([ 1.5, -0.5,  0. ])
    """

    def project(self, coef: ArrayLike) -> Array:
        """The nearest point of the set."""
        coef, radius = np.array(coef, dtype=np.float64), self._radius()
        if np.abs(coef).sum() <= radius:
            return coef
        return np.sign(coef) * _onto_simplex(np.abs(coef).ravel(), radius).reshape(coef.shape)


class NuclearBall(_Ball):
    """Matrices whose singular values sum to at most `radius`, which favours a low rank.

    For several targets or classes. For one, it is `L2Ball`.

    Parameters
    ----------
    radius : float

    Examples
    --------
    >>> from sklearn_budget.constraints import NuclearBall
    >>> NuclearBall(1).project([[3, 0], [0, 1]])
    array([[1., 0.],
           [0., 0.]])
    """

    def project(self, coef: ArrayLike) -> Array:
        """The nearest point of the set."""
        coef, radius = np.array(coef, dtype=np.float64), self._radius()
        left, values, right = np.linalg.svd(np.atleast_2d(coef), full_matrices=False)
        if values.sum() <= radius:
            return coef
        return (left * _onto_simplex(values, radius) @ right).reshape(coef.shape)


class Box(Stored, BaseEstimator):
    """Coefficients that lie between bounds.

    Parameters
    ----------
    lower : float or array-like, default=-np.inf
        A number, or an array that broadcasts to the shape of `coef_`.
    upper : float or array-like, default=np.inf
        The same. Where it equals `lower`, the coefficient is fixed.

    Examples
    --------
    >>> from sklearn_budget.constraints import Box
    >>> Box(0, [1, 5]).project([3, -2])
    array([1., 0.])
    """

    def __init__(self, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> None:
        self.lower = lower
        self.upper = upper

    def _bounds(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        try:
            lower, upper = (
                np.broadcast_to(np.asarray(bound, dtype=np.float64), shape)
                for bound in (self.lower, self.upper)
            )
        except (TypeError, ValueError) as error:
            raise ValueError(
                "The lower and upper bounds of Box must be numbers, or arrays that broadcast to "
                f"the coefficients' shape, {shape}; got {self!r}."
            ) from error
        if np.isnan(lower).any() or np.isnan(upper).any():
            raise ValueError(f"A bound of Box is None or NaN; use np.inf for none. Got {self!r}.")
        if np.any((lower > upper) | (lower == np.inf) | (upper == -np.inf)):
            raise ValueError(
                f"{self!r} is empty: no number lies between its lower and upper bounds."
            )
        return lower, upper

    def project(self, coef: ArrayLike) -> Array:
        """The nearest point of the set."""
        coef = np.asarray(coef, dtype=np.float64)
        return np.clip(coef, *self._bounds(coef.shape))


class Simplex(Stored, BaseEstimator):
    """Coefficients that are not negative and sum to 1, for each target or class.

    Examples
    --------
    >>> from sklearn_budget.constraints import Simplex
    >>> Simplex().project([1, 0.5, -1])
    array([0.75, 0.25, 0.  ])
    """

    def project(self, coef: ArrayLike) -> Array:
        """The nearest point of the set."""
        return _onto_simplex(np.asarray(coef, dtype=np.float64), 1.0)
