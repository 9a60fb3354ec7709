"""The kernel boosting classifier."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from .._common.classes import (
    NEVER,
    ScoringClassifier,
    check_class_weight,
    class_factors,
    class_scores,
    class_totals,
    encoded,
)
from .._design import Array, per_row
from .base import KernelBoost
from .diagnostics import warn_of_tiny_heavy_classes
from .objectives import CLASSIFICATION
from .sample import Observed


class EarlyStoppedKernelBoostClassifier(ScoringClassifier, KernelBoost):
    """Kernel classification with nothing to tune, in place of `SVC` and a search.

    Gradient descent on the training loss in the kernel's function space. The number of steps is
    the only regulariser, and the data chooses it.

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
    loss : {"log_loss", "exponential"}, default="log_loss"
        LogitBoost's loss or AdaBoost's. Both take any number of classes and give probabilities.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" gives every class
        the same total.
    stopping : str or None, default="auto"
        "critical_radius", "gcv", "discrepancy", "validation", or None for exactly `max_iter`
        steps. "auto" is "validation".
    noise_std : float, default=None
        The standard deviation of the loss's slope, if known: for "log_loss", of a label about its
        probability. For "critical_radius" and "discrepancy".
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
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_iter_ : int
        The plain gradient steps that the model stands for, however few were computed.
    critical_radius_ : float
        The critical radius, for the estimated noise and norm.
    noise_std_ : float
        The standard deviation of the loss's slope, as given or estimated.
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
    >>> from sklearn.datasets import make_circles
    >>> from sklearn_budget import EarlyStoppedKernelBoostClassifier
    >>> X, y = make_circles(400, noise=0.1, factor=0.3, random_state=0)
    >>> EarlyStoppedKernelBoostClassifier().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.98
    True
    """

    __module__ = "sklearn_budget"
    _objectives = CLASSIFICATION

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
        loss: str = "log_loss",
        class_weight: Mapping[Any, float] | str | None = None,
        stopping: str | None = "auto",
        noise_std: float | None = None,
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
        self.class_weight = class_weight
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
        y : array-like of shape (n_samples,) or str
            Labels, or the name of the column of X that holds them.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.
        groups : array-like of shape (n_samples,), default=None
            Rows of a group are not independent, and are held out together.

        Returns
        -------
        self : EarlyStoppedKernelBoostClassifier
            The fitted estimator.
        """
        with self._fitting() as began:
            check_class_weight(self.class_weight)
            X, y, weights, n_levels, dates = self._check_data(X, y, sample_weight, groups)
            classes, labels = encoded(y)
            factors = class_factors(self.class_weight, classes, labels, weights)
            warn_of_tiny_heavy_classes(classes, labels, weights, factors)
            present = class_totals(labels, weights * factors, len(classes)) > 0
            renumbered = per_row((np.cumsum(present) - 1.0).take, labels[:, None])
            splits = self._splits(X, y, groups)
            data = Observed(X, renumbered, weights, factors, splits, n_levels, True, dates)
            self._boost(data, began)
            self.classes_, self._present = classes, present
        return self

    def _for_all_classes(self, outputs: Array) -> Array:
        if self._present.all():
            return outputs
        known = class_scores(outputs)
        scores = np.repeat(known.min(axis=1, keepdims=True) + NEVER, len(self._present), axis=1)
        scores[:, self._present] = known
        return scores

    def _scores(self, X: Any) -> Array:
        return self._for_all_classes(self._outputs(X))

    def staged_predict_proba(
        self, X: Any, iterations: Iterable[int] | None = None
    ) -> Iterator[Array]:
        """Probabilities after other numbers of steps.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to predict.
        iterations : iterable of int, default=None
            Numbers of plain steps. They may go past `n_iter_` as far as the fit did.
            By default all up to `n_iter_` or, if that is over 1,000, up to 200 evenly spread on a
            log scale.

        Returns
        -------
        stages : iterator of ndarray
            What `predict_proba` would have returned after each.
        """
        stages = map(self._for_all_classes, self._staged_outputs(X, iterations))
        return (softmax(class_scores(scores), axis=1) for scores in stages)

    def staged_predict(self, X: Any, iterations: Iterable[int] | None = None) -> Iterator[Array]:
        """Labels after other numbers of steps, given as in `staged_predict_proba`."""
        stages = self.staged_predict_proba(X, iterations)
        return (self.classes_[probabilities.argmax(axis=1)] for probabilities in stages)
