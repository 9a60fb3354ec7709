"""`BudgetClassifier` and `BudgetRegressor`."""

from typing import Any

from .._common.outputs import Classifier, Regressor
from .._design import Array
from .base import BudgetedBlend


class BudgetClassifier(Classifier, BudgetedBlend):
    """The best classifier of a table that can be had in a given time.

    It cross-fits boosted trees, kernel boosting, linear models and forests, spends the time where
    they gain most, and blends them. It needs the extra ``sklearn-budget[auto]``.

    Parameters
    ----------
    budget : float or timedelta, default=60.0
        Seconds. `fit` returns within ``1.05 * budget + 0.5``, or sooner if nothing is left to try.
    scoring : str or callable, default=None
        A scorer of predictions, as in `GridSearchCV`. By default, minus the log loss.
    models : "auto", list of str or dict, default="auto"
        The families to choose among: some of "linear", "kernel", "boosting", "forest" and
        "one pass", and for classes "discriminant". Or a dict from a name to ``(estimator, space)``,
        where the space is as in `RandomizedSearchCV`. Your own estimators are given numbers without
        missing values.
    cv : int, splitter or iterable of splits, default=None
        By default, eight shuffled folds that keep any `groups` or copies of a row together, or one
        split of a table of over 200,000 rows. A short budget uses only the first few. If X has
        dates, later rows get weights of their own, which are chosen on the latest rows.
    ensemble : bool, default=True
        Whether to blend many models. If not, the best candidate alone is fitted again on all rows.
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
    leaderboard_ : dict of columns
        A row for each candidate, with the blend's members first: its "family", "params", "score",
        "weight", "n_splits", "seconds", "status", its number as a "candidate", and as "n_samples"
        the most rows that one of its models has seen.
    estimators_ : list
        The members. Each predicts from X as it comes, by the mean of its models.
    weights_ : ndarray of shape (n_members,)
        Their weights, which sum to 1.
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

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A frame's columns are found by name, in any order.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._blended(X)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A frame's columns are found by name, in any order.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        best = self._blended(X).argmax(axis=1)
        return self.classes_[best]


class BudgetRegressor(Regressor, BudgetedBlend):
    """The best regressor of a table that can be had in a given time.

    It cross-fits boosted trees, kernel boosting, linear models and forests, spends the time where
    they gain most, and blends them. It needs the extra ``sklearn-budget[auto]``.

    Parameters
    ----------
    budget : float or timedelta, default=60.0
        Seconds. `fit` returns within ``1.05 * budget + 0.5``, or sooner if nothing is left to try.
    scoring : str or callable, default=None
        A scorer of predictions, as in `GridSearchCV`. By default, minus the mean squared error.
    models : "auto", list of str or dict, default="auto"
        The families to choose among: some of "linear", "kernel", "boosting", "forest" and
        "one pass", and for classes "discriminant". Or a dict from a name to ``(estimator, space)``,
        where the space is as in `RandomizedSearchCV`. Your own estimators are given numbers without
        missing values.
    cv : int, splitter or iterable of splits, default=None
        By default, eight shuffled folds that keep any `groups` or copies of a row together, or one
        split of a table of over 200,000 rows. A short budget uses only the first few. If X has
        dates, later rows get weights of their own, which are chosen on the latest rows.
    ensemble : bool, default=True
        Whether to blend many models. If not, the best candidate alone is fitted again on all rows.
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

    def predict(self, X: Any) -> Array:
        """The blend's value for each row.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A frame's columns are found by name, in any order.

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        return self._blended(X)
