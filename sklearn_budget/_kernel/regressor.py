"""The kernel boosting regressor."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin
from sklearn.utils import check_array

from .._design import Array
from .._inputs import check_weights
from .._outputs import Regressor, follows_input
from .base import KernelBoost
from .objectives import REGRESSION


class EarlyStoppedKernelBoost(MultiOutputMixin, Regressor, KernelBoost):
    """Kernel regression with nothing to tune, in place of `SVR` or `KernelRidge` and a search.

    Gradient descent on the training loss in the kernel's function space. The number of steps is
    the only regulariser, and the data chooses it. Several targets share the kernel and the stop.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        "rbf", "laplacian", "matern", "polynomial", "linear", "sobolev1", "sobolev2",
        "precomputed", or a function ``k(A, B)`` that returns the matrix.
    gamma : "adaptive", "scale", "auto" or float, default="adaptive"
        "adaptive" learns the bandwidth and a scale for each column, so that shifting or rescaling
        a column changes nothing and noise columns fade. The others mean what they do in `SVC`.
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=1.0
        The constant in the polynomial kernel.
    nu : float, default=1.5
        The smoothness of the Matérn kernel.
    loss : {"squared_error", "huber"}, default="squared_error"
        "huber" resists outliers in y. It turns linear at 1.345 deviations of the noise.
    stopping : str or None, default="auto"
        "critical_radius", "gcv", "discrepancy", "validation", or None for exactly `max_iter`
        steps. "auto" validates if there is a `cv` or `groups`, and otherwise estimates the risk.
    noise_std : float or array-like of shape (n_targets,), default=None
        The noise's standard deviation, if known, for "critical_radius" and "discrepancy".
    cv : int, splitter or iterable of splits, default=None
        For rows that are not independent. The bandwidth and the stop are chosen on these splits,
        and the model is fitted on all rows.
    n_components : int, "auto" or None, default="auto"
        The rank of the kernel's factor. None is the exact kernel. "auto" is exact up to 1,500
        rows, and beyond that doubles the rank while it pays, up to 4,096.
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
        Seeds the choice of landmarks. The exact kernel has none to choose.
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
    gamma_ : float
        The kernel's gamma, which applies to the columns times `feature_scales_`.
    feature_scales_ : ndarray of shape (n_features,)
        What each column is multiplied by.
    learning_rate_ : float
        The size of a plain step.
    n_components_ : int
        The number of landmarks.
    landmarks_ : {ndarray, sparse matrix} of shape (n_components, n_features)
        The training rows on which the model is expanded; for a precomputed kernel, their numbers.
    dual_coef_ : ndarray of shape (n_components, n_outputs)
        The weight of each landmark's kernel function.
    intercept_ : ndarray of shape (n_outputs,)
        The constant term.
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
        kernel: Any = "rbf",
        *,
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
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data, or its square kernel matrix if ``kernel="precomputed"``.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.
        groups : array-like of shape (n_samples,), default=None
            Rows of a group are not independent, and are held out together.

        Returns
        -------
        self : EarlyStoppedKernelBoost
            The fitted estimator.
        """
        self._check_parameters()
        X, y = self._check_data(X, y, multi_output=True, y_numeric=True)
        Y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        weights, splits = check_weights(sample_weight, len(Y)), self._splits(X, Y, groups)
        self._boost(X, Y.reshape(len(Y), -1), weights, np.ones(len(Y)), splits)
        self._one_target = Y.ndim == 1
        return self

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
