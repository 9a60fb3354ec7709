"""The forms in which a family may hand over its fitted estimator, and how each predicts.

A stored model names its form, so a name must keep its meaning. Each function gives the outputs for
the encoded y: numbers, or a probability for each class that the fold had.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypedDict

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ..._design import Array
from ..._design.threads import thread_cap
from ..objectives import BlendObjective
from . import forest, stack

_TREES_AT_ONCE = 32  # or more, where each call would cost much beside them


class Affine(TypedDict):
    """The classes' margins are ``(x - centre) @ slopes + offsets``."""

    centre: Array
    slopes: Array
    offsets: Array


def _affine(model: Affine, rows: Any, objective: BlendObjective) -> Array:
    rows = rows.toarray() if sparse.issparse(rows) else rows
    return softmax((rows - model["centre"]) @ model["slopes"] + model["offsets"], axis=1)


def _estimator(estimator: Any, rows: Any, objective: BlendObjective) -> Array:
    """Anything with scikit-learn's `predict`, or for classes `predict_proba`."""
    return estimator.predict_proba(rows) if objective.is_classification else estimator.predict(rows)


def _margins(classifier: Any, rows: Any, objective: BlendObjective) -> Array:
    scores = classifier.decision_function(rows)
    return softmax(np.outer(scores, [-1, 1]) if scores.ndim == 1 else scores, axis=1)


def _labels(classifier: Any, rows: Any, objective: BlendObjective) -> Array:
    return classifier.predict(rows)[:, None] == classifier.classes_


def _one_class(nothing: None, rows: Any, objective: BlendObjective) -> Array:
    return np.ones((rows.shape[0], 1))


def _forest(arrays: forest.Forest, rows: Any, objective: BlendObjective) -> Array:
    found = forest.predict(arrays, rows)
    return found / found.sum(axis=1, keepdims=True) if objective.is_classification else found


def _booster(booster: Any, rows: Any, objective: BlendObjective) -> Array:
    return objective.inverse_link(_tree_sums(booster, rows))


def _stack(parts: stack.Stack, rows: Any, objective: BlendObjective) -> Array:
    matrix, layout = rows
    return objective.inverse_link(stack.raw_outputs(parts, matrix, layout, _tree_sums))


def _tree_sums(booster: Any, rows: Any) -> Array:
    """Of LightGBM's own booster.

    It takes each row through every tree, which is two or three times as fast if the trees fit in
    the processor's cache. So it is given a few of them at a time.
    """
    rows = rows if sparse.issparse(rows) else np.ascontiguousarray(rows)
    trees = max(_TREES_AT_ONCE, rows.size // rows.shape[0] // 2, 20_000 // rows.shape[0])
    step = -(-trees // booster.num_model_per_iteration())
    threads = thread_cap()
    parts = (
        booster.predict(rows, first, step, raw_score=True, num_threads=threads)
        for first in range(0, max(booster.current_iteration(), 1), step)
    )
    return reduce(np.add, parts)


FORMS: dict[str, Callable[[Any, Any, BlendObjective], Array]] = {
    "estimator": _estimator,
    "margins": _margins,
    "labels": _labels,
    "one class": _one_class,
    "forest": _forest,
    "booster": _booster,
    "stack": _stack,
    "affine": _affine,
}
