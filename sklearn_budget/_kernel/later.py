"""A kernel model's outputs for rows that are dated after the training range.

Its forecasts are weighed on the latest training rows, as if the dates ended before them. The model
is local in time, so what it says of earlier dates owes little to those rows, and one fit will do.
"""

from collections.abc import Callable
from functools import partial
from typing import TypedDict

import numpy as np
from scipy.special import logsumexp

from .._common.greedy import greedy_counts
from .._design import Array
from .._table.timeline import (
    N_ANCHORS,
    N_FORECASTS,
    DatedSplit,
    Timeline,
    are_later,
    forecast,
    mixed_forecast,
    redated,
)
from .sample import Observed

Model = Callable[[Array], Array]  # from rows to a column for each output


class Forecasts(TypedDict):
    """A weight for each forecast, and for each target a factor on the width of its intervals."""

    timeline: Timeline
    weights: Array
    widening: Array


def _continued(near: Array, far: Array, steps: Array, start: Array) -> Array:
    return start + steps[:, None] * (near - far)


def weigh_forecasts(model: Model, data: Observed, split: DatedSplit) -> tuple[Array, Array]:
    """The weights, and the outputs that they give for the test rows."""
    X, y, timeline = data.X[split.test], data.y[split.test], split.earlier
    at_anchors = [model(redated(X, timeline, anchor)) for anchor in range(N_ANCHORS)]
    given = at_anchors.__getitem__, X[:, timeline["column"]], timeline, _continued
    outputs = np.array([forecast(number, *given) for number in range(N_FORECASTS)])
    losses = partial(_log_losses if data.labelled else _squares, y)
    weights = (data.weights * data.factors)[split.test]

    def error(outputs: Array) -> Array:
        return losses(outputs) @ weights

    counts, _ = greedy_counts(outputs, error, int(error(outputs).argmin()))
    return counts / counts.sum(), np.tensordot(counts / counts.sum(), outputs, 1)


def _squares(Y: Array, outputs: Array) -> Array:
    return np.square((outputs - Y) / (np.abs(Y - Y.mean(axis=0)).mean(axis=0) + 1e-300)).sum(-1)


def _log_losses(labels: Array, scores: Array) -> Array:
    if scores.shape[-1] == 1:
        return np.logaddexp(0, (1 - 2 * labels) * scores)[..., 0]
    own = scores[..., np.arange(len(labels)), labels[:, 0].astype(np.intp)]
    return logsumexp(scores, axis=-1) - own


def with_forecasts(model: Model, X: Array, forecasts: Forecasts | None) -> Array:
    if forecasts is None or not (is_later := are_later(X, forecasts["timeline"])).any():
        return model(X)
    timeline, weights = forecasts["timeline"], forecasts["weights"]
    later = mixed_forecast(model, X[is_later], timeline, weights, _continued)
    outputs = np.empty((len(X), later.shape[1]))
    outputs[is_later] = later
    if not is_later.all():
        outputs[~is_later] = model(X[~is_later])
    return outputs
