"""Each loss as boosting needs it, in units that make its constants the same for any y."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._common import loss_functions
from .._design import Array
from .sample import Sample
from .spectrum import Spectrum
from .trace import squared_trace

_HUBER_BEND = 1.345  # deviations: 95% as efficient as least squares under normal noise
_DEVIATIONS_A_MAD = 1.4826


@dataclass(frozen=True)
class ScaledLoss:
    """The model is ``offset + unit·z``, where z starts at `start` and the loss is of z and `data`.

    `stand_in` holds targets for the squared loss, with which the kernel and rank are chosen.
    `steepest` bounds the curvature. `least_dispersion` is 0 where the noise level is free.
    """

    loss: loss_functions.ArrayLoss
    data: Array
    stand_in: Array
    start: Array
    offset: Array
    unit: Array
    steepest: float = 1.0
    least_dispersion: float = 0.0

    def trained_data(self, sample: Sample) -> Array:
        """`data` for the rows over which boosting passes."""
        if (whole := sample.population) is None:
            return self.data
        if sample.labelled:
            return 2 * whole.y - 1 if len(self.start) == 1 else whole.y
        return (whole.y - self.offset) / self.unit

    def inlier_weights(self) -> Array:
        """For a numeric target: 1, or less the further a row's stand-in has been pulled in."""
        pulled = np.abs(self.data - self.stand_in).max(axis=1)
        return np.maximum(1 / (1 + pulled), 1e-3) ** 2


def _root_mean_squares(Y: Array, weights: Array) -> Array:
    largest = np.abs(Y).max(axis=0)
    largest = np.where(largest > 0, largest, 1)
    return np.where(Y.any(axis=0), largest * np.sqrt(weights @ (Y / largest) ** 2), 1)


def _median(Y: Array, weights: Array) -> Array:
    """Symmetric in the sign of Y, which a single quantile of an even count is not."""
    return np.quantile(
        Y, [0.5 - 1e-9, 0.5 + 1e-9], axis=0, weights=weights, method="inverted_cdf"
    ).mean(axis=0)


def _squared_error(sample: Sample, intercept: bool) -> ScaledLoss:
    y, every = sample.y, sample.trained
    offset = y[0] + every.weights @ (every.y - y[0]) if intercept else np.zeros(y.shape[1])
    unit = _root_mean_squares(every.y - offset, every.weights)
    Y = (y - offset) / unit
    return ScaledLoss(loss_functions.SQUARED_ERROR, Y, Y, np.zeros(y.shape[1]), offset, unit)


def _huber(sample: Sample, intercept: bool) -> ScaledLoss:
    """Its unit is provisional: `with_huber_bend` sets it once there is a fit to judge noise by."""
    y, weights = sample.y, sample.weights
    offset = _median(y, weights) if intercept else np.zeros(y.shape[1])
    reach = 2 * np.quantile(abs(y - offset), 0.75, axis=0, weights=weights, method="inverted_cdf")
    unit = np.where(reach > 0, reach, _root_mean_squares(y - offset, weights))
    Y = (y - offset) / unit
    return ScaledLoss(
        loss_functions.HUBER, Y, np.clip(Y, -1.5, 1.5), np.zeros(y.shape[1]), offset, unit
    )


def with_huber_bend(objective: ScaledLoss, spectrum: Spectrum) -> ScaledLoss:
    """Rescale so that the loss bends at 1.345 deviations of the noise.

    The deviation comes from the residuals of squared-loss fits to targets that are each time
    pulled in to within the bend of the last fit.
    """
    weights, rate = spectrum.factor.sample.weights, 1 / spectrum.values.sum()
    for _ in range(4):
        trace = squared_trace(spectrum, rate)
        # Pulled-in targets lie near the last fit, which must not be taken for a lack of noise.
        best = np.where(trace.dof < trace.size / 3, trace.gcv, np.inf).argmin()
        fitted = spectrum.fitted(rate, trace.steps[best])
        residuals = objective.data - fitted
        noise = _DEVIATIONS_A_MAD * _median(abs(residuals), weights) / trace.unfitted[best] ** 0.5
        bend = _HUBER_BEND * np.maximum(noise, 1e-3)
        spectrum = spectrum.with_targets(fitted + np.clip(residuals, -2 * bend, 2 * bend))
    return replace(objective, data=objective.data / bend, unit=objective.unit * bend)


def _classification(
    two: loss_functions.ArrayLoss, many: loss_functions.ArrayLoss, odds_a_unit: float
) -> Callable[[Sample, bool], ScaledLoss]:
    def objective(sample: Sample, intercept: bool) -> ScaledLoss:
        shares = np.bincount(sample.strata, sample.weights)
        k, logs = len(shares), np.log(shares) * intercept
        Y = (sample.y == np.arange(k)) - (shares if intercept else 1 / k)
        Y /= np.sqrt(np.mean(sample.weights @ Y**2))
        logistic = two is loss_functions.LOGISTIC
        if k == 2:
            start, unit = np.diff(logs) / odds_a_unit, np.array([odds_a_unit])
            steepest = 0.25 if logistic else 1.0
            return ScaledLoss(
                two, 2 * sample.y - 1, Y[:, 1:], start, np.zeros(1), unit, steepest, 1
            )
        start, steepest = logs - logs.mean(), 0.5 if logistic else 1.0
        return ScaledLoss(many, sample.y, Y, start, np.zeros(k), np.ones(k), steepest, k - 1)

    return objective


REGRESSION = {"squared_error": _squared_error, "huber": _huber}
CLASSIFICATION = {
    "log_loss": _classification(loss_functions.LOGISTIC, loss_functions.SOFTMAX, 1.0),
    "exponential": _classification(
        loss_functions.EXPONENTIAL, loss_functions.MULTICLASS_EXPONENTIAL, 2.0
    ),
}
