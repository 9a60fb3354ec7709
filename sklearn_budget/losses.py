"""Losses of a linear predictor, for `NewtonSketchRegressor`. Subclass `Loss` to add your own.

`BudgetRegressor` takes `Poisson`, `Gamma`, `Tweedie`, `Huber` and `Quantile` too.
"""

from abc import ABC, abstractmethod
from typing import TypeGuard

import numpy as np
from scipy.special import expit, logit, xlogy
from sklearn.base import BaseEstimator

from ._common.checks import check_number
from ._common.stored import Stored
from ._design import Array

__all__ = [
    "Binomial",
    "Gamma",
    "Huber",
    "Loss",
    "NegativeBinomial",
    "Poisson",
    "Quantile",
    "Tweedie",
]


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


class _Deviance(Loss):
    """Half a deviance, so 0 where the prediction equals y. Its link is the log by default.

    `derivatives` also takes several rows of z for one y.
    """

    def inverse_link(self, z: Array) -> Array:
        return np.exp(z)

    def _link(self, mean: Array) -> Array:
        return np.log(mean)

    def _information(self, z: Array) -> Array:
        """Fisher's: the mean of the curvature, over y drawn from the model."""
        return self.derivatives(z, self.inverse_link(z))[2]


def _check_sign(loss: str, y: Array, *, zero: bool) -> None:
    if y.min() < 0 or not (zero or y.all()):
        raise ValueError(
            f"y is out of the valid range of the {loss} loss: it must "
            f"{'not be negative' if zero else 'be positive'}; got {y.min():g}."
        )


class Poisson(_Deviance):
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

    def check_target(self, y: Array) -> None:
        _check_sign("Poisson", y, zero=True)


class Gamma(_Deviance):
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

    def check_target(self, y: Array) -> None:
        _check_sign("gamma", y, zero=False)


class Tweedie(_Deviance):
    """Half the Tweedie deviance, for y whose variance is proportional to ``mean ** power``.

    The link is the log, except for a power of 0. The name ``"tweedie"`` stands for a power of 1.5.

    Parameters
    ----------
    power : float, default=1.5
        0 is the squared error, 1 is Poisson, 2 is gamma and 3 is the inverse Gaussian. Between 1
        and 2, y is a sum of claims: often 0, and otherwise positive. Above 2 the loss is not
        convex, and the fit is a local minimum, as in `TweedieRegressor`.

    Examples
    --------
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> from sklearn_budget.losses import Tweedie
    >>> X, y = [[0], [0], [1], [1]], [0, 30, 0, 90]
    >>> NewtonSketchRegressor(Tweedie(1.5), alpha=0).fit(X, y).predict([[0], [1]]).round(3)
    array([15., 45.])
    """

    def __init__(self, power: float = 1.5) -> None:
        self.power = power

    def _power(self) -> float:
        if 0 < (power := check_number("The power of Tweedie", self.power, at_least=0)) < 1:
            raise ValueError(f"The power of Tweedie must be 0, or at least 1; got {self.power!r}.")
        return power

    def derivatives(self, z: Array, y: Array) -> tuple[Array, Array, Array]:
        if (power := self._power()) == 0:
            return (z - y) ** 2 / 2, z - y, np.ones(np.shape(z))
        if power in (1, 2):
            return (Poisson() if power == 1 else Gamma()).derivatives(z, y)
        low, high = 1 - power, 2 - power
        falling, rising = y * np.exp(low * z), np.exp(high * z)
        value = rising / high - falling / low + y**high / (low * high)
        # Above 2 the curvature may be negative, so its mean over y steers the solver instead.
        return value, rising - falling, high * rising - low * falling if power < 2 else rising

    def inverse_link(self, z: Array) -> Array:
        return np.exp(z) if self.power else z

    def _link(self, mean: Array) -> Array:
        return np.log(mean) if self.power else mean

    def check_target(self, y: Array) -> None:
        if power := self._power():
            _check_sign(f"Tweedie({power:g})", y, zero=power < 2)


class NegativeBinomial(_Deviance):
    """Half the negative binomial deviance with a log link, for overdispersed counts.

    Its name is ``"negative_binomial"``.

    Parameters
    ----------
    theta : float, default=1.0
        The variance of y is ``mean + theta · mean²``, as in glum. It is statsmodels' `alpha`, and
        one over the `theta` of R's MASS. It is not estimated.

    Examples
    --------
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> from sklearn_budget.losses import NegativeBinomial
    >>> X, y = [[0], [0], [1], [1]], [0, 4, 1, 19]
    >>> model = NewtonSketchRegressor(NegativeBinomial(0.5), alpha=0).fit(X, y)
    >>> model.predict([[0], [1]]).round(3)
    array([ 2., 10.])
    """

    def __init__(self, theta: float = 1.0) -> None:
        self.theta = theta

    def derivatives(self, z: Array, y: Array) -> tuple[Array, Array, Array]:
        theta = check_number("The theta of NegativeBinomial", self.theta, above=0)
        mean = np.exp(z)
        share = 1 / (1 + theta * mean)
        value = (y + 1 / theta) * (np.log1p(theta * mean) - np.log1p(theta * y))
        value -= y * (z - np.log(np.where(y > 0, y, 1)))
        return value, (mean - y) * share, mean * share * share * (1 + theta * y)

    def check_target(self, y: Array) -> None:
        _check_sign("negative binomial", y, zero=True)


class Binomial(_Deviance):
    """Half the binomial deviance with a logit link, for proportions. Its name is ``"binomial"``.

    y is the share of successes in a row, from 0 to 1, and `sample_weight` is its number of trials.

    Examples
    --------
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> X, y, trials = [[0], [0], [1]], [0.1, 0.5, 0.9], [30, 10, 20]
    >>> model = NewtonSketchRegressor("binomial", alpha=0).fit(X, y, sample_weight=trials)
    >>> model.predict([[0], [1]]).round(3)
    array([0.2, 0.9])
    """

    def derivatives(self, z: Array, y: Array) -> tuple[Array, Array, Array]:
        odds = np.exp(-np.abs(z))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        # The distance of y from the likelier outcome keeps the digits of a confident row.
        miss: Array = (z > 0) - y
        value = np.log1p(odds) + miss * z
        if y.dtype.kind == "f":  # Labels, which are integers, have no entropy.
            value += xlogy(y, y) + xlogy(1 - y, 1 - y)
        return value, miss - np.where(z > 0, rarer, -rarer), rarer * likelier

    def inverse_link(self, z: Array) -> Array:
        return expit(z)

    def _link(self, mean: Array) -> Array:
        return logit(mean)

    def check_target(self, y: Array) -> None:
        if y.min() < 0 or y.max() > 1:
            raise ValueError(
                "y is out of the valid range of the binomial loss: it must be a share from 0 to 1, "
                f"with the trials as sample_weight; got {y.min() if y.min() < 0 else y.max():g}."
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


class Quantile(Loss):
    """The pinball loss, whose best prediction has a share `quantile` of the targets below it.

    Parameters
    ----------
    quantile : float, default=0.5
        Above 0 and below 1.
    smoothing : float, default=None
        The width over which the loss's corner is rounded, in the units of y. A linear model needs
        one, such as a twentieth of the usual residual. `BudgetRegressor` does not use it.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> from sklearn_budget.losses import Quantile
    >>> X, y = np.repeat([[0], [1]], 100, axis=0), np.arange(200) + 0.5
    >>> NewtonSketchRegressor(Quantile(0.9, 1), alpha=0).fit(X, y).predict([[0], [1]]).round()
    array([ 90., 190.])
    """

    def __init__(self, quantile: float = 0.5, smoothing: float | None = None) -> None:
        self.quantile = quantile
        self.smoothing = smoothing

    def _quantile(self) -> float:
        if (quantile := check_number("The quantile of Quantile", self.quantile, above=0)) >= 1:
            raise ValueError(f"A quantile must be below 1, such as 0.9; got {self.quantile!r}.")
        return quantile

    def derivatives(self, z: Array, y: Array) -> tuple[Array, Array, Array]:
        name = "In a linear model, the smoothing of Quantile"
        quantile, width = self._quantile(), check_number(name, self.smoothing, above=0)
        residual = z - y
        above = expit(residual / width)
        value = width * np.logaddexp(0, residual / width) - quantile * residual
        return value, above - quantile, above * (1 - above) / width


_BY_NAME: dict[str, type[Loss]] = {
    "poisson": Poisson,
    "gamma": Gamma,
    "tweedie": Tweedie,
    "negative_binomial": NegativeBinomial,
    "binomial": Binomial,
    "huber": Huber,
}


def _is_deviance(loss: Loss) -> TypeGuard[_Deviance]:
    """Whether it is one of the deviances here. A subclass may have changed anything."""
    return isinstance(loss, _Deviance) and type(loss) in _BY_NAME.values()
