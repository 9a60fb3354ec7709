"""`BudgetClassifier` and `BudgetRegressor`."""

import os
import warnings
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._common.checks import check_coverage
from .._common.outputs import Classifier, Regressor
from .._design import Array
from .._sources.kinds import as_source
from .._table.schema import MatrixLayout
from ..losses import Loss
from .base import BudgetedBlend
from .fitted.intervals import Noise, intervals
from .fixed import FixedBlendClassifier, FixedBlendRegressor
from .predicting import PredictsClasses, PredictsNumbers
from .streaming.reading import refuse_offset


class BudgetClassifier(PredictsClasses, Classifier, BudgetedBlend):
    """The best classifier of a table that can be had in a given time.

    It cross-fits boosted trees, a network, kernel boosting, linear models and forests, on the
    columns and on features constructed from them. It spends the time where they gain most, and
    blends them. It needs the extra ``sklearn-budget[auto]``.

    Parameters
    ----------
    budget : float or timedelta, default=60.0
        Seconds. `fit` returns within ``1.05 * budget + 0.5``, or sooner if nothing is left to try.
    scoring : str or callable, default=None
        A scorer of predictions, as in `GridSearchCV`. By default, minus the log loss. A scorer
        of labels, such as "f1", sets `threshold_` and leaves the probabilities alone.
    class_weight : dict, "balanced" or None, default=None
        What a mistake on each class costs. It sets `threshold_`, whatever the scorer, and leaves
        the probabilities alone.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        For a column of numbers, 1 if the second class's probability must never fall as it grows,
        and -1 if it must never rise. There must be two classes. Only boosting and forests then take
        part.
    models : "auto", dict or list, default="auto"
        The families to choose among. "auto" is those of the built-in ones that suit the table:
        "boosting", "constructed", "network", "kernel", "linear", "n-grams", "forest", "one pass",
        and for classes "discriminant". A dict from a name to ``(estimator, space)`` gives your own,
        where the space is as in `RandomizedSearchCV`. They are given numbers without missing
        values. A list may mix "auto", built-in names and such dicts.
    cv : int, splitter or iterable of splits, default=None
        By default, eight shuffled folds that keep any `groups` or copies of a row together, or one
        split of a table of over 200,000 rows. A short budget uses only the first few. If X has
        dates, later rows get weights of their own, which are chosen on the latest rows.
    ensemble : bool, default=True
        Whether to blend many models. If not, the best candidate alone is fitted again on all rows.
    predict_budget : float, default=None
        The most seconds that a row may take to predict, in a large batch on this machine. The blend
        is chosen under it. By default, only what adds little for its time is left out.
    column_types : dict, default=None
        How to read some of X's columns: for a name, or an array's position, "number", "category",
        "date", "text", "ignored", or a date format such as "%d/%m/%Y". The others are read as they
        look.
    n_jobs : int, default=None
        How many fits run at once, which share the cores. None means 1, and -1 one for each core.
    checkpoint : str or path, default=None
        A directory in which finished fits are kept, so that the search can be resumed or continued.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the models. What is tried also depends on the clock.
    verbose : int, default=0
        If positive, show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    threshold_ : float or ndarray of shape (n_classes,)
        `predict` gives the second of two classes where its probability is above this. Of more, it
        gives the one whose probability is the most times its threshold. You may set it.
    leaderboard_ : dict of columns
        A row for each candidate, with the blend's members first: its "family", "params", "score",
        "weight", "n_splits", "seconds", "status", its number as a "candidate", and as "n_samples"
        the most rows that one of its models has seen.
    estimators_ : list
        The members. Each predicts from X as it comes, by the mean of its models.
    weights_ : ndarray of shape (n_members,)
        Their weights, which sum to 1.
    best_estimator_ : FixedBlendClassifier
        The same blend as a plain estimator. A clone of it can be fitted again with no search.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the squared change in the prediction when it is shuffled, on up to
        256 training rows. It is computed on access.
    best_score_ : float
        The blend's score on the held-out rows. It is optimistic, since those rows chose the blend.
    history_ : dict of ndarray
        A row for each fit: its "candidate", "family", "split" (−1 for all rows, −2 if judged on
        the latest), "n_samples", "start" and "cost" in seconds, "status", held-out "loss", and any
        "error".
    budget_used_ : float
        In seconds.
    column_types_ : dict
        How each column is read: as a "number", "category", "date" or "text", or "ignored".
    n_features_in_ : int
        Columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_budget import BudgetClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> BudgetClassifier(budget=30, models=["forest"], cv=2).fit(X, y).predict(X[:1])
    array([0])
    """

    __module__ = "sklearn_budget"

    _fixed_kind = FixedBlendClassifier

    def __init__(
        self,
        budget: float | timedelta = 60.0,
        *,
        scoring: Any = None,
        class_weight: Mapping[Any, float] | str | None = None,
        monotonic_cst: Mapping[Any, int] | ArrayLike | None = None,
        models: Any = "auto",
        cv: Any = None,
        ensemble: bool = True,
        predict_budget: float | None = None,
        column_types: Mapping[Any, str] | None = None,
        n_jobs: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.budget = budget
        self.scoring = scoring
        self.class_weight = class_weight
        self.monotonic_cst = monotonic_cst
        self.models = models
        self.cv = cv
        self.ensemble = ensemble
        self.predict_budget = predict_budget
        self.column_types = column_types
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the best blend of models that the budget allows.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A pandas, polars or Arrow table may hold numbers, categories, dates and text. So may a
            source, which need not fit in memory: a polars `LazyFrame`, a pyarrow dataset, a dask
            frame, a DuckDB relation, or an iterator of frames that may never end.
        y : array-like of shape (n_samples,) or str
            The target, or the name of the column of X that holds it. A source needs the name.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            How much each row counts, in fitting and in scoring. For a source, a column's name.
        groups : array-like of shape (n_samples,) or str, default=None
            Rows of a group are held out together. For a source, a column's name.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups)


class BudgetRegressor(PredictsNumbers, Regressor, BudgetedBlend):
    """The best regressor of a table that can be had in a given time.

    It cross-fits boosted trees, a network, kernel boosting, linear models and forests, on the
    columns and on features constructed from them. It spends the time where they gain most, and
    blends them. It needs the extra ``sklearn-budget[auto]``.

    Parameters
    ----------
    budget : float or timedelta, default=60.0
        Seconds. `fit` returns within ``1.05 * budget + 0.5``, or sooner if nothing is left to try.
    scoring : str or callable, default=None
        A scorer of predictions, as in `GridSearchCV`. By default, minus the mean loss.
    loss : str or Loss, default="auto"
        What is minimised. "auto" follows `scoring`, and is otherwise "squared_error". The others
        are "absolute_error", "poisson", "gamma", and ``Quantile(q)``, ``Tweedie(power)`` and
        ``Huber(delta)`` from `sklearn_budget.losses`.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        For a column of numbers, 1 if the prediction must never fall as it grows, and -1 if
        it must never rise. Only boosting and forests then take part.
    models : "auto", dict or list, default="auto"
        The families to choose among. "auto" is those of the built-in ones that suit the table:
        "boosting", "constructed", "network", "kernel", "linear", "n-grams", "forest", "one pass",
        and for classes "discriminant". A dict from a name to ``(estimator, space)`` gives your own,
        where the space is as in `RandomizedSearchCV`. They are given numbers without missing
        values. A list may mix "auto", built-in names and such dicts.
    cv : int, splitter or iterable of splits, default=None
        By default, eight shuffled folds that keep any `groups` or copies of a row together, or one
        split of a table of over 200,000 rows. A short budget uses only the first few. If X has
        dates, later rows get weights of their own, which are chosen on the latest rows.
    ensemble : bool, default=True
        Whether to blend many models. If not, the best candidate alone is fitted again on all rows.
    predict_budget : float, default=None
        The most seconds that a row may take to predict, in a large batch on this machine. The blend
        is chosen under it. By default, only what adds little for its time is left out.
    column_types : dict, default=None
        How to read some of X's columns: for a name, or an array's position, "number", "category",
        "date", "text", "ignored", or a date format such as "%d/%m/%Y". The others are read as they
        look.
    n_jobs : int, default=None
        How many fits run at once, which share the cores. None means 1, and -1 one for each core.
    checkpoint : str or path, default=None
        A directory in which finished fits are kept, so that the search can be resumed or continued.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the models. What is tried also depends on the clock.
    verbose : int, default=0
        If positive, show a progress bar.

    Attributes
    ----------
    leaderboard_ : dict of columns
        A row for each candidate, with the blend's members first: its "family", "params", "score",
        "weight", "n_splits", "seconds", "status", its number as a "candidate", and as "n_samples"
        the most rows that one of its models has seen.
    estimators_ : list
        The members. Each predicts from X as it comes, by the mean of its models.
    weights_ : ndarray of shape (n_members,)
        Their weights, which sum to 1.
    best_estimator_ : FixedBlendRegressor
        The same blend as a plain estimator. A clone of it can be fitted again with no search.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the squared change in the prediction when it is shuffled, on up to
        256 training rows. It is computed on access.
    best_score_ : float
        The blend's score on the held-out rows. It is optimistic, since those rows chose the blend.
    history_ : dict of ndarray
        A row for each fit: its "candidate", "family", "split" (−1 for all rows, −2 if judged on
        the latest), "n_samples", "start" and "cost" in seconds, "status", held-out "loss", and any
        "error".
    budget_used_ : float
        In seconds.
    column_types_ : dict
        How each column is read: as a "number", "category", "date" or "text", or "ignored".
    n_features_in_ : int
        Columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import BudgetRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> BudgetRegressor(budget=30, models=["linear"], cv=2).fit(X, y).score(X, y) > 0.5
    True
    """

    __module__ = "sklearn_budget"

    _noise: Noise | None
    _fixed_kind = FixedBlendRegressor

    def __init__(
        self,
        budget: float | timedelta = 60.0,
        *,
        scoring: Any = None,
        loss: str | Loss = "auto",
        monotonic_cst: Mapping[Any, int] | ArrayLike | None = None,
        models: Any = "auto",
        cv: Any = None,
        ensemble: bool = True,
        predict_budget: float | None = None,
        column_types: Mapping[Any, str] | None = None,
        n_jobs: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.budget = budget
        self.scoring = scoring
        self.loss = loss
        self.monotonic_cst = monotonic_cst
        self.models = models
        self.cv = cv
        self.ensemble = ensemble
        self.predict_budget = predict_budget
        self.column_types = column_types
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Self:
        """Find the best blend of models that the budget allows.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A pandas, polars or Arrow table may hold numbers, categories, dates and text. So may a
            source, which need not fit in memory: a polars `LazyFrame`, a pyarrow dataset, a dask
            frame, a DuckDB relation, or an iterator of frames that may never end.
        y : array-like of shape (n_samples,) or str
            The target, or the name of the column of X that holds it. A source needs the name.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            How much each row counts, in fitting and in scoring. For a source, a column's name.
        groups : array-like of shape (n_samples,) or str, default=None
            Rows of a group are held out together. For a source, a column's name.
        offset : float or array-like of shape (n_samples,), default=None
            The log of each row's exposure, by which its prediction is multiplied. It needs a
            deviance or a quantile, and turns the default loss into Poisson's.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, offset)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, offset: ArrayLike | None = None
    ) -> Array:
        """For each row, a range that a new target falls in with this probability.

        The range comes from the residuals of the held-out rows, and is wider where they were
        larger. The probability holds on average over rows like the training rows.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A frame's columns are found by name, in any order.
        coverage : float, default=0.9
            Above 0 and below 1. As many targets are expected below the range as above it.
        offset : float or array-like of shape (n_samples,), default=None
            As in `predict`.

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2)
            The lower and the upper end.
        """
        check_is_fitted(self)
        coverage = check_coverage(coverage)
        if (noise := self._noise) is None:
            raise ValueError(
                "This model holds no residuals to make intervals from: it was stored by an earlier "
                "release. Fit it again."
            )
        if coverage > (most := 1 - 2 / (noise["n_rows"] + 1)):
            warnings.warn(
                f"Only {noise['n_rows']:,} rows were held out, so no range is known to cover more "
                f"than {most:.1%} of the targets.",
                stacklevel=2,
            )

        if as_source(X) is not None:
            refuse_offset(offset)
        exposure = None if offset is None else self._exposures(offset, np.shape(X)[0])

        def bounds(matrix: Any, layout: MatrixLayout, rows: slice) -> Array:
            predicted = self._of_matrix(matrix, layout) * (
                1 if exposure is None else exposure[rows]
            )
            found = intervals(noise, matrix, predicted, self._are_later(matrix), coverage)
            return np.maximum(found, 0) if self._least >= 0 else found

        return self._by_part(X, bounds)
