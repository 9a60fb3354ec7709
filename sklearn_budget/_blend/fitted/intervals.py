"""Conformal prediction intervals about a blend's numbers."""

from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from ..._design import Array
from .correction import Correction, corrected

LEVELS = np.linspace(0, 1, 1001)


class ScaleTerm(TypedDict):
    """A function of one of the matrix's columns, or with no `column` of the prediction.

    It is linear between its `knots` and flat beyond them. Without knots, each level has a value.
    """

    column: int | None
    missing: float  # that a missing value stands for
    knots: Array | None
    values: Array


class Noise(TypedDict):
    """Residuals are taken from the median of y, which the correction `to_median` gives from the
    prediction. The `terms` add up to the log of their local scale.

    The `quantiles`, at `LEVELS`, are of `n_rows` held-out residuals over their scales. Rows that
    are dated after the training range have `later_quantiles`, if the latest rows were judged.
    """

    to_median: Correction | None
    terms: list[ScaleTerm]
    quantiles: Array
    n_rows: int
    slack: float  # at each end, so that rounding shuts out no common value of y, such as 0
    later_quantiles: Array | None


def local_scales(terms: list[ScaleTerm], matrix: Any, predicted: Array) -> Array:
    logs = np.zeros(len(predicted))
    for term in terms:
        x: Any = predicted if term["column"] is None else matrix[:, term["column"]]
        x = x.toarray().ravel() if sparse.issparse(x) else x
        x = np.where(np.isnan(x), term["missing"], x)
        knots, values = term["knots"], term["values"]
        logs += values[x.astype(np.intp)] if knots is None else np.interp(x, knots, values)
    return np.exp(logs)


def intervals(
    noise: Noise, matrix: Any, predicted: Array, is_later: Array, coverage: float
) -> Array:
    tails, slack = ((1 - coverage) / 2, (1 + coverage) / 2), noise["slack"]
    reaches = np.tile(np.interp(tails, LEVELS, noise["quantiles"]), (len(predicted), 1))
    if noise["later_quantiles"] is not None:
        reaches[is_later] = np.interp(tails, LEVELS, noise["later_quantiles"])
    reaches *= local_scales(noise["terms"], matrix, predicted)[:, None]
    return corrected(predicted, noise["to_median"])[:, None] + reaches + [-slack, slack]
