"""Losses of a linear predictor, for `NewtonSketchRegressor`. Subclass `Loss` to add your own."""

from abc import ABC, abstractmethod

import numpy as np
from sklearn.base import BaseEstimator

from ._checks import check_number
from ._design import Array
from ._stored import Stored

__all__ = ["Gamma", "Huber", "Loss", "Poisson"]


class Loss(Stored, BaseEstimator, ABC):
    """A convex loss of each row's linear predictor z and target y, with a continuous slope.

    Only `derivatives` must be written. It is called on blocks of rows, from several threads at
    once. Settings that ``__init__`` stores under their own names can go in a parameter grid.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> from sklearn_budget.losses import Loss
    >>> class LogCosh(Loss):
    ...     def derivatives(self, z, y):
    ...         slope = np.tanh(z - y)
    ...         return np.logaddexp(z - y, y - z), slope, 1 - slope**2
    >>> model = NewtonSketchRegressor(LogCosh(), alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.coef_.round(4)
    array([2.])
    """

    @abstractmethod
    def derivatives(self, z: Array, y: Array) -> tuple[Array, Array, Array]:
        """The loss of each row, and its first and second derivatives by z.

        Parameters
        ----------
        z, y : ndarray of shape (n_rows,)

        Returns
        -------
        value, slope, curvature : ndarray of shape (n_rows,)
        """

    def inverse_link(self, z: Array) -> Array:
        """The prediction that z stands for. By default, z itself."""
        return z

    def check_target(self, y: Array) -> None:
        """Raise ValueError if the loss is not defined for these targets. By default, it is."""


class Poisson(Loss):
    """Half the Poisson deviance with a log link, for counts and rates. Its name is ``"poisson"``.

    Examples
    --------
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> from sklearn_budget.losses import Poisson
    >>> model = NewtonSketchRegressor(Poisson(), alpha=0).fit([[0], [1], [2]], [1, 2, 4])
    >>> model.predict([[3]]).round(3)
    array([8.])
    """

    def derivatives(self, z: Array, y: Array) -> tuple[Array, Array, Array]:
        mean = np.exp(z)
        return mean - y - y * (z - np.log(np.where(y > 0, y, 1))), mean - y, mean

    def inverse_link(self, z: Array) -> Array:
        return np.exp(z)

    def check_target(self, y: Array) -> None:
        if y.min() < 0:
            raise ValueError(
                f"y is out of the valid range of the Poisson loss: it must not be negative; "
                f"got {y.min():g}."
            )


class Gamma(Loss):
    """Half the gamma deviance with a log link, for positive amounts. Its name is ``"gamma"``.

    Examples
    --------
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> model = NewtonSketchRegressor("gamma", alpha=0).fit([[0], [1], [2]], [1, 2, 4])
    >>> model.predict([[3]]).round(3)
    array([8.])
    """

    def derivatives(self, z: Array, y: Array) -> tuple[Array, Array, Array]:
        gap = np.log(y) - z
        excess = np.expm1(gap)
        return excess - gap, -excess, np.exp(gap)

    def inverse_link(self, z: Array) -> Array:
        return np.exp(z)

    def check_target(self, y: Array) -> None:
        if y.min() <= 0:
            raise ValueError(
                f"y is out of the valid range of the gamma loss: it must be positive; "
                f"got {y.min():g}."
            )


class Huber(Loss):
    """Half the squared residual up to `delta`, and linear beyond, so that outliers pull less.

    Parameters
    ----------
    delta : float, default=1.0
        In the units of y. Unlike `HuberRegressor`'s `epsilon`, it is not scaled by the noise.

    Examples
    --------
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> from sklearn_budget.losses import Huber
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 1, 200, 3, 4]
    >>> NewtonSketchRegressor(Huber(0.1), alpha=0).fit(X, y).predict([[2]]).round(3)
    array([2.025])
    """

    def __init__(self, delta: float = 1.0) -> None:
        self.delta = delta

    def derivatives(self, z: Array, y: Array) -> tuple[Array, Array, Array]:
        residual, delta = z - y, check_number("The delta of Huber", self.delta, above=0)
        slope = np.clip(residual, -delta, delta)
        return slope * (residual - slope / 2), slope, 1.0 * (slope == residual)


_BY_NAME: dict[str, type[Loss]] = {"poisson": Poisson, "gamma": Gamma, "huber": Huber}
