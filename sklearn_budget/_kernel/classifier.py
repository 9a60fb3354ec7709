"""The kernel boosting classifier."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from .._classes import (
    NEVER,
    ScoringClassifier,
    check_class_weight,
    class_factors,
    class_scores,
    encoded,
)
from .._design import Array
from .._inputs import check_weights
from .base import KernelBoost
from .objectives import CLASSIFICATION


class EarlyStoppedKernelBoostClassifier(ScoringClassifier, KernelBoost):
    """Kernel classification with nothing to tune, in place of `SVC` and a search.

    Gradient descent on the training loss in the kernel's function space. The number of steps is
    the only regulariser, and the data chooses it.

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
        kernel: Any = "rbf",
        *,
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
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data, or its square kernel matrix if ``kernel="precomputed"``.
        y : array-like of shape (n_samples,)
            Labels.
        sample_weight : float or array-like of shape (n_samples,), default=None
            How many times each row counts.
        groups : array-like of shape (n_samples,), default=None
            Rows of a group are not independent, and are held out together.

        Returns
        -------
        self : EarlyStoppedKernelBoostClassifier
            The fitted estimator.
        """
        self._check_parameters()
        check_class_weight(self.class_weight)
        X, y = self._check_data(X, y)
        classes, labels = encoded(y)
        weights = check_weights(sample_weight, len(y))
        factors = class_factors(self.class_weight, classes, labels, weights)
        present = np.bincount(labels, weights * factors) > 0
        renumbered = (np.cumsum(present) - 1.0)[labels, None]
        self._boost(X, renumbered, weights, factors, self._splits(X, y, groups))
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
