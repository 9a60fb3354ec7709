"""The kernel boosting regressor."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from .._common.checks import check_coverage
from .._common.inputs import as_numbers
from .._common.outputs import Regressor, follows_input
from .._design import Array, RowVector, filled, per_row, row_range
from .._table.outliers import find_outliers
from .._table.timeline import are_later
from .base import KernelBoost
from .drawn import outliers_among
from .intervals import Calibration, calibrations
from .objectives import REGRESSION, ScaledLoss
from .sample import Observed
from .spectrum import Spectrum

_USUAL_COVERAGE = 0.9  # at which the intervals of later rows are tried


def _without(left_out: Array, weights: Array, rows: range) -> Array:
    return np.where(np.isin(np.arange(rows.start, rows.stop), left_out), 0, weights)


class EarlyStoppedKernelBoost(MultiOutputMixin, Regressor, KernelBoost):
    """Kernel regression with nothing to tune, in place of `SVR` or `KernelRidge` and a search.

    Gradient descent on the training loss in the kernel's function space. The number of steps is
    the only regulariser, and the data chooses it. Several targets share the kernel and the stop.

    Parameters
    ----------
    kernel : str or callable, default="auto"
        "auto" learns the kernel's smoothness, a transform of each column, and the metric. With a
        `gamma` other than "adaptive", it is "rbf". The named kernels are "rbf", "laplacian",
        "matern", "hyperbolic", "polynomial", "linear", "sobolev1" and "sobolev2". Your own is
        "precomputed", or a function ``k(A, B)`` that returns the matrix.
    budget : float, default=None
        Seconds for `fit`, which plans its tuning, its rank and if need be a sample of the rows so
        as to end by then. It holds to 1.25 times that. A budget too small for any fit raises
        `BudgetTooSmallError` at once. Without one, the model does not depend on the clock.
    column_types : dict, default=None
        How to read some of X's columns: for a name, or an array's position, "number", "category",
        "date", "ignored", or a date format such as "%d/%m/%Y". The others are read as they look.
    gamma : "adaptive", "scale", "auto" or float, default="adaptive"
        "adaptive" learns the bandwidth and a scale for each column, so that shifting or rescaling
        a column changes nothing and noise columns fade. The others mean what they do in `SVC`.
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=1.0
        The constant in the polynomial kernel.
    nu : float, default=1.5
        The smoothness of the Matérn or the hyperbolic kernel.
    loss : {"squared_error", "huber"}, default="squared_error"
        "huber" resists outliers in y. It turns linear at 1.345 deviations of the noise.
    stopping : str or None, default="auto"
        "critical_radius", "gcv", "discrepancy", "validation", or None for exactly `max_iter`
        steps. "auto" validates if there is a `cv` or `groups`, and otherwise estimates the risk.
    noise_std : float or array-like of shape (n_targets,), default=None
        The noise's standard deviation, if known, for "critical_radius" and "discrepancy".
    cv : int, splitter or iterable of splits, default=None
        For rows that are not independent. The kernel and the stop are chosen on these splits,
        and the model is fitted on all rows.
    n_components : int, "auto" or None, default="auto"
        The rank of the kernel's factor. None is the exact kernel. "auto" is exact up to 1,500
        rows, and beyond that doubles the rank while it pays: up to 4,096, or as `budget` allows.
    learning_rate : float or "auto", default="auto"
        The size of a plain step. "auto" is one over the kernel's mean diagonal and the loss's
        greatest curvature.
    average : bool, default=False
        Whether the model is the mean of the iterates so far, and not the last one.
    max_iter : int, default=None
        The most plain steps.
    fit_intercept : bool, default=True
        Whether to start from a constant fit, and not from zero.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the final choice of landmarks. The exact kernel has none to choose.
    verbose : int, default=0
        If positive, show a progress bar.

    Attributes
    ----------
    n_iter_ : int
        The plain gradient steps that the model stands for, however few were computed.
    critical_radius_ : float
        The critical radius, for the estimated noise and norm.
    noise_std_ : float or ndarray of shape (n_targets,)
        The noise's standard deviation, as given or estimated.
    eigenvalues_ : ndarray
        Of the kernel matrix divided by the number of rows, largest first.
    kernel_ : str or callable
        The kernel that was used. For "auto", it is "hyperbolic" or "rbf".
    gamma_ : float
        The kernel's gamma, which applies to the transformed columns.
    nu_ : float
        The kernel's smoothness, if it has one.
    feature_scales_ : ndarray of shape (n_features,)
        What each column is multiplied by, before any warping or mixing.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the squared change in the model's output when it is shuffled, on
        about 256 training rows. It is computed on access, and not for a precomputed kernel.
    loss_history_ : dict of ndarray
        After each of the steps "n_iter": the mean "training" loss, and the "risk", which is the
        loss to expect on new rows.
    n_samples_fit_ : int
        The distinct rows that the model was fitted on. A short `budget` may leave some out.
    tuning_time_ : float
        The seconds that had gone when the final fit began.
    learning_rate_ : float
        The size of a plain step.
    n_components_ : int
        The number of landmarks.
    landmarks_ : {ndarray, sparse matrix} of shape (n_components, n_parts)
        The training rows on which the model is expanded; for a precomputed kernel, their numbers.
        A frame's rows are as they were read: without ignored columns, and with codes for levels.
    dual_coef_ : ndarray of shape (n_components, n_outputs)
        The weight of each landmark's kernel function.
    intercept_ : ndarray of shape (n_outputs,)
        The constant term.
    column_types_ : dict
        How each column is read: as a "number", "category" or "date", or "ignored".
    n_features_in_ : int
        Columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_budget import EarlyStoppedKernelBoost
    >>> X, y = make_friedman1(600, noise=0.5, random_state=0)
    >>> EarlyStoppedKernelBoost().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.98
    True
    """

    __module__ = "sklearn_budget"
    _objectives = REGRESSION

    def __init__(
        self,
        kernel: Any = "auto",
        *,
        budget: float | None = None,
        column_types: Mapping[Any, str] | None = None,
        gamma: float | str = "adaptive",
        degree: int = 3,
        coef0: float = 1.0,
        nu: float = 1.5,
        loss: str = "squared_error",
        stopping: str | None = "auto",
        noise_std: ArrayLike | None = None,
        cv: Any = None,
        n_components: int | str | None = "auto",
        learning_rate: float | str = "auto",
        average: bool = False,
        max_iter: int | None = None,
        fit_intercept: bool = True,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.kernel = kernel
        self.budget = budget
        self.column_types = column_types
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.loss = loss
        self.stopping = stopping
        self.noise_std = noise_std
        self.cv = cv
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.average = average
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Boost, and stop when the data says so.

        Parameters
        ----------
        X : {array-like, frame, sparse matrix} of shape (n_samples, n_features)
            Training data, with NaN where missing. A pandas, polars or Arrow table may also have
            categories, strings and dates. If ``kernel="precomputed"``, the square kernel matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), or str
            Targets, or the name of the column of X that holds them.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.
        groups : array-like of shape (n_samples,), default=None
            Rows of a group are not independent, and are held out together.

        Returns
        -------
        self : EarlyStoppedKernelBoost
            The fitted estimator.
        """
        with self._fitting() as began:
            options = {"multi_output": True, "y_numeric": True}
            checked = self._check_data(X, y, sample_weight, groups, **options)
            X, y, weights, n_levels, dates = checked
            Y = as_numbers(y)
            splits, targets = self._splits(X, Y, groups), Y.reshape(len(Y), -1)
            if self.loss == "squared_error":
                if isinstance(Y, RowVector):
                    outliers = outliers_among(X, targets, weights)
                else:
                    outliers = find_outliers(X, targets, weights, n_levels, dates)
                outliers.warn(stacklevel=2)
                weights = per_row(partial(_without, outliers.left_out), weights, row_range(Y))
            data = Observed(X, targets, weights, filled(Y, 1.0), splits, n_levels, False, dates)
            self._boost(data, began)
            self._one_target = Y.ndim == 1
        return self

    def _calibrate(
        self, spectrum: Spectrum, objective: ScaledLoss, coef: Array, dof: float, leverage: float
    ) -> None:
        self._calibrations = calibrations(spectrum, objective, coef, dof, leverage)

    def _shaped(self, outputs: Array) -> Array:
        return outputs[:, 0] if self._one_target else outputs

    @follows_input
    def predict(self, X: Any) -> Array:
        """The model's value at each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict, or their kernel with the training rows if it is precomputed.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            In double precision.
        """
        return self._shaped(self._outputs(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """For each row, a range that a new target falls in with this probability.

        The range comes from the residuals of rows that the model had not seen, and is wider where
        they were larger. The probability holds on average over rows like the training rows.

        Parameters
        ----------
        X : {array-like, frame, sparse matrix} of shape (n_samples, n_features)
            Rows to predict for.
        coverage : float, default=0.9
            Above 0 and below 1. As many targets are expected below the range as above it.

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper end.
        """
        check_is_fitted(self)
        return self._interval(X, check_coverage(coverage))

    @follows_input
    def _interval(self, X: Any, coverage: float = 0.9) -> Array:
        if self._calibrations is None:
            raise ValueError(
                "This model holds no residuals to make intervals from: it was stored by an earlier "
                "release, or cut from a longer fit by a search. Fit it again."
            )
        X = self._check_rows(X)
        outputs, forecasts = self._evaluate(X), self._forecasts
        bounds = self._bounds(X, outputs, coverage)
        if forecasts is not None:
            rows = are_later(X, forecasts["timeline"])
            reaches = bounds[rows] - outputs[rows, :, None]
            bounds[rows] += (forecasts["widening"][:, None] - 1) * reaches
        return bounds[:, 0] if self._one_target else bounds

    def _bounds(self, X: Any, outputs: Array, coverage: float) -> Array:
        pairs = zip(map(Calibration.restore, self._calibrations or []), outputs.T, strict=True)
        return np.stack([own.interval(X, predicted, coverage) for own, predicted in pairs], axis=1)

    def _widening(self, X: Array, Y: Array, outputs: Array) -> Array:
        low, high = (self._bounds(X, outputs, _USUAL_COVERAGE) - outputs[:, :, None]).T
        errors = (Y - outputs).T
        reaches = np.where(errors > 0, high, -low)
        ratios = np.divide(np.abs(errors), reaches, out=np.ones_like(errors), where=reaches > 0)
        return np.maximum(np.quantile(ratios, _USUAL_COVERAGE, axis=1), 1)

    def staged_predict(self, X: Any, iterations: Iterable[int] | None = None) -> Iterator[Array]:
        """Predictions after other numbers of steps.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict.
        iterations : iterable of int, default=None
            Numbers of plain steps. With the squared loss, they may go any way past `n_iter_`.
            By default all up to `n_iter_` or, if that is over 1,000, up to 200 evenly spread on a
            log scale.

        Returns
        -------
        stages : iterator of ndarray
            What `predict` would have returned after each.
        """
        return (self._shaped(outputs) for outputs in self._staged_outputs(X, iterations))
