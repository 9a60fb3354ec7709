"""Carrying a model's trend on past the training range of a column.

Every built-in family is flat out there. A row beyond the range is predicted at the edge and at a
point further in, and the line through those two predictions is continued.
"""

from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from ..._design import Array
from ..objectives import BlendObjective

STRETCHES = 3  # into which a range is cut. A trend is that of the outermost


class Trends(TypedDict):
    """For each of the matrix's `columns`: its `ends`, and how far a trend `reaches` past each.

    No trend takes a prediction below `least`.
    """

    columns: Array
    ends: Array
    reaches: Array
    least: float


def excesses(X: Array, trends: Trends) -> Array:
    """How far each row is carried past the range of each of the trends' columns."""
    values, (below, above) = X[:, trends["columns"]], trends["reaches"]
    return np.nan_to_num(np.clip(values - np.clip(values, *trends["ends"]), -below, above))


def with_trends(
    predict: Callable[[Any], Array], X: Any, trends: Trends, objective: BlendObjective
) -> Array:
    X = X.toarray() if sparse.issparse(X) else X
    columns, (low, high), excess = trends["columns"], trends["ends"], excesses(X, trends)
    values = X[:, columns]
    if not len(rows := np.flatnonzero(excess.any(axis=1))):
        return predict(X)
    edge, excess = X.astype(np.float64), excess[rows]
    edge[np.ix_(rows, columns)] = np.clip(values[rows], low, high)
    steps = np.abs(excess * STRETCHES / (high - low)).max(axis=1)
    inner = edge[rows]
    inner[:, columns] -= excess / steps[:, None]
    found = predict(np.vstack([edge, inner]))
    continued = objective.continued(found[rows], found[len(X) :], steps, found[rows])
    found[rows] = np.maximum(continued, np.minimum(found[rows], trends["least"]))
    return found[: len(X)]
