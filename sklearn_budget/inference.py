"""Standard errors, tests and confidence intervals for the coefficients of a linear model."""

import copy
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri
from sklearn.utils.validation import check_is_fitted, validate_data

from ._common.checks import check_option
from ._common.inputs import check_weights, dispatched, gathered, one_row
from ._common.wrappers import column_names, final_input, final_model
from ._design import Array, fetched, is_dask
from ._linear.covariance import FittedLoss, standard_errors
from ._linear.datafit import Datafit, SquaredError
from ._linear.estimators.base import LinearModel
from ._linear.estimators.penalised import PenalisedModel
from ._linear.penalty import ElasticNet, QuadraticPenalty
from ._linear.preconditioners.schedule import LARGEST_FACTOR
from ._linear.solution import to_shifted
from .losses import Binomial, Tweedie

__all__ = ["summary"]

_LEVEL = 0.95


class _Table(dict[str, Any]):
    """Columns by name. It prints as a table, and is stored as a plain dict."""

    def __repr__(self) -> str:
        names = ["name", *self["name"]]
        width = max(map(len, names))
        lines = [name.ljust(width) for name in names]
        for title in list(self)[1:]:
            cells = [title, *(f"{value:.4g}" for value in self[title])]
            width = max(map(len, cells)) + 2
            lines = [line + cell.rjust(width) for line, cell in zip(lines, cells, strict=True)]
        return "\n".join(lines)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def summary(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    covariance: str = "classic",
    groups: ArrayLike | None = None,
    weight_type: str = "auto",
) -> dict[str, Any]:
    """A table of a fitted model's coefficients, with their standard errors.

    The tests and the 95% intervals are Wald's, from the normal distribution. They are meant for a
    fit with no penalty, or a weak one: a ridge penalty is added to the Hessian, and its bias is
    not removed. A fit with an L1 penalty or a constraint is refused.

    Parameters
    ----------
    model : estimator
        One of the linear estimators, fitted, or a pipeline or a search that ends in one.
    X, y, sample_weight, offset
        What the model was fitted to.
    covariance : {"classic", "robust", "cluster"}, default="classic"
        "classic" trusts the loss to describe the noise. "robust" is the sandwich estimate, HC0,
        which does not. "cluster" also lets the rows of a group be correlated.
    groups : array-like of shape (n_samples,), default=None
        The group of each row, for "cluster".
    weight_type : {"auto", "frequency", "precision"}, default="auto"
        A frequency counts identical rows that were observed apart. A precision, such as an exposure
        or a number of trials, belongs to one observation. "auto" takes whole numbers as
        frequencies, except for the binomial loss, and any others as precisions.

    Returns
    -------
    table : dict
        The columns `name`, `estimate`, `std_error`, `z`, `p_value`, `lower` and `upper`, with the
        intercept first. It prints as a table, and `pandas.DataFrame` accepts it. Of three classes
        or more, each has its own rows, which compare it with the mean of all.

    Examples
    --------
    >>> from sklearn_budget import NewtonSketchRegressor
    >>> from sklearn_budget.inference import summary
    >>> X, y = [[0], [0], [1], [1]], [1, 3, 5, 7]
    >>> summary(NewtonSketchRegressor("poisson", alpha=0).fit(X, y), X, y)
    name       estimate  std_error      z  p_value     lower  upper
    intercept    0.6931        0.5  1.386   0.1657   -0.2868  1.673
    x0            1.099     0.5774  1.903  0.05706  -0.03297   2.23
    """
    check_option("covariance", covariance, ("classic", "robust", "cluster"))
    check_option("weight_type", weight_type, ("auto", "frequency", "precision"))
    if (covariance == "cluster") != (groups is not None):
        raise ValueError(
            f"groups go with covariance='cluster', and only with it; got {covariance!r}."
        )
    check_is_fitted(model)
    if not isinstance(linear := final_model(model), LinearModel):
        raise ValueError(
            f"summary needs one of sklearn_budget's linear models; got {type(linear).__name__}."
        )
    fitted = _fitted_loss(linear, final_input(model, X), y, sample_weight, offset, weight_type)
    names = ["intercept", *column_names(model, linear.n_features_in_)]
    if len(fitted.coef) > 1:
        names = [f"{label}: {name}" for label in vars(linear)["classes_"] for name in names]
    intercepts = np.broadcast_to(linear.intercept_, len(fitted.coef))
    estimates = np.column_stack([intercepts, np.atleast_2d(linear._slopes())])
    kept = np.tile(np.arange(estimates.shape[1]) >= (not linear.fit_intercept), len(estimates))
    codes = None if groups is None else _numbered(groups, fitted.rows.weights)
    errors, is_the_fit = standard_errors(fitted, is_classic=covariance == "classic", groups=codes)
    errors = errors[kept]
    if not is_the_fit:
        warnings.warn(
            "The model is not the fit to this data, so the table may mislead. Give summary the X, "
            "y, sample_weight and offset that fit was given, and a model that has converged. "
            "None can, without a penalty, if a category has only one outcome.",
            stacklevel=2,
        )
    estimate, reach = estimates.ravel()[kept], ndtri((1 + _LEVEL) / 2) * errors
    listed = np.array(names, dtype=object)[kept]
    if np.isnan(errors).any():
        warnings.warn(
            "The data does not determine these coefficients, whose columns are constant or depend "
            f"on each other, so they have no standard errors: {', '.join(listed[np.isnan(errors)])}"
            ". For a category, drop one level, as with OneHotEncoder(drop='first').",
            stacklevel=2,
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / errors
    columns = {"name": listed, "estimate": estimate, "std_error": errors, "z": z}
    return _Table(
        columns, p_value=2 * ndtr(-abs(z)), lower=estimate - reach, upper=estimate + reach
    )


def _ridge_strength(model: Any) -> float:
    if hasattr(model, "alpha_"):
        alpha, l1_ratio = model.alpha_, getattr(model, "l1_ratio_", 0.0)
    else:
        alpha, l1_ratio = model._strength() if hasattr(model, "_strength") else (model.alpha, 0.0)
    is_constrained = getattr(model, "constraint", None) is not None
    if is_constrained or getattr(model, "positive", False):
        raise ValueError(
            "summary refuses a constrained fit: a coefficient on the boundary is not normally "
            "distributed, so its standard error would mislead. Fit without the constraint."
        )
    if l1_ratio and alpha:
        raise ValueError(
            "summary refuses a fit with an L1 penalty: that has selected the columns by looking at "
            "y, so standard errors would be too small. Refit the chosen columns without it, on "
            "other rows."
        )
    return float(np.ravel(alpha)[0])


def _fitted_loss(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, weight_type: str
) -> FittedLoss:
    alpha, slopes = _ridge_strength(model), np.atleast_2d(model._slopes())
    if len(slopes) > 1 and not hasattr(model, "classes_"):
        raise ValueError(f"summary takes a model of one target; this one has {len(slopes)}.")
    if (order := slopes.size + len(slopes)) > LARGEST_FACTOR:
        raise ValueError(
            f"summary would invert a {order:,} × {order:,} matrix, and its limit is "
            f"{LARGEST_FACTOR:,} a side."
        )
    is_remote = is_dask(X) or dispatched(X)
    validate_data(model, one_row(X) if is_remote else X, reset=False, skip_check_array=True)
    model = copy.copy(model)  # Reading the data sets attributes.
    factors = model._penalty_factors(slopes.shape[1])
    if isinstance(model, PenalisedModel):
        data = model._observations(X, y, sample_weight, offset).fetched()
        X, weights, datafit = data.X, data.weights, data.datafit
        if data.classes is not None and not np.array_equal(data.classes, model.classes_):
            raise ValueError(f"y has the classes {data.classes}, but the model {model.classes_}.")
        if isinstance(datafit, SquaredError):
            datafit = Datafit(datafit.loss, data.y, data.offset)
        alpha = datafit.penalty(ElasticNet(alpha, factors, 0.0), weights.sum()).l2
    else:
        X, targets, weights = map(fetched, model._check_problem(X, y, sample_weight, offset))
        datafit = Datafit(Tweedie(0), targets.reshape(len(weights)), np.empty((len(weights), 0)))
    rows = model._design(X, weights)
    penalty = QuadraticPenalty.build(alpha, rows.moments, factors, least_norm=False)
    coef = to_shifted(rows.design, slopes, np.broadcast_to(model.intercept_, len(slopes)))
    given = check_weights(sample_weight, len(weights)) * (weights > 0)  # without the classes'
    if weight_type == "auto":
        are_trials = type(datafit) is Datafit and isinstance(datafit.loss, Binomial)
        weight_type = "precision" if are_trials or np.any(given % 1) else "frequency"
    repeats = given if weight_type == "frequency" else 1.0 * (given > 0)
    return FittedLoss(rows, datafit, repeats, coef, penalty)


def _numbered(groups: Any, weights: Array) -> Array:
    """Each row's group as a number."""
    labels = np.asarray(gathered(groups), dtype=object)
    if labels.shape != weights.shape:
        raise ValueError(
            f"groups must have a label for each row of X, so shape {weights.shape}; got "
            f"{labels.shape}."
        )
    numbers: dict[Any, int] = {}
    codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
    if any(label is None or (label == label) is False or str(label) == "<NA>" for label in numbers):
        raise ValueError("groups has missing labels.")
    if np.count_nonzero(np.bincount(codes, weights)) < 2:
        raise ValueError("covariance='cluster' needs 2 groups or more.")
    return codes
