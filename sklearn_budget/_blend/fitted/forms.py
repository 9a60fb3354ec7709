"""The forms in which a fitted estimator is kept, and how each predicts.

A stored model names its form, so a name must keep its meaning. Each function here prepares an
estimator to give the outputs for the encoded y: numbers, or a probability for each class that the
fold had. Only the user's own estimators are kept as objects. All other forms are plain arrays.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, TypedDict

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ..._common.classes import class_scores
from ..._design import Array
from ..._kernel.expansion import Expansion
from ..._network import layers
from ..._table.basis import Basis, LinearFunction, in_basis
from ..._table.encodings import WORD_SCALE
from ..._table.ngrams import Terms, TermWeigher
from ..._trees import forest
from ..._trees.features import Feature, Features
from ..objectives import BlendObjective
from . import stack
from .boosters import tree_sums

Outputs = Callable[[Any], Array]


class Affine(TypedDict):
    """The classes' margins are ``(x - centre) @ slopes + offsets``."""

    centre: Array
    slopes: Array
    offsets: Array


class Linear(TypedDict):
    """`slopes` has a row for each function of the basis, and `of_words` for each word."""

    basis: Basis | Array
    of_words: Array
    slopes: Array
    offsets: Array


class OfNgrams(TypedDict):
    """As `Linear`. Each of the `terms` goes with the place of its text, and has `of_terms`."""

    basis: Basis | Array
    slopes: Array
    offsets: Array
    terms: list[tuple[int, Terms]]
    of_terms: list[Array]


class Kernel(TypedDict):
    """The state of an `Expansion`, and of any `Feature` of the table for each of its columns."""

    expansion: dict[str, Any]
    features: list[tuple[Any, ...]] | None


def linked(raw: Array, objective: BlendObjective) -> Array:
    """From a column for each output."""
    return objective.inverse_link(raw[:, 0] if raw.shape[1] == 1 else raw)


def _affine(model: Affine, objective: BlendObjective, rows: Any) -> Array:
    rows = rows.toarray() if sparse.issparse(rows) else rows
    return softmax((rows - model["centre"]) @ model["slopes"] + model["offsets"], axis=1)


def _estimator(estimator: Any, objective: BlendObjective, rows: Any) -> Array:
    """Anything with scikit-learn's `predict`, or for classes `predict_proba`."""
    rows = copy.deepcopy(rows)  # which other models share, and this one may write to
    return estimator.predict_proba(rows) if objective.is_classification else estimator.predict(rows)


def _margins(classifier: Any, objective: BlendObjective, rows: Any) -> Array:
    scores = classifier.decision_function(copy.deepcopy(rows))
    return softmax(np.outer(scores, [-1, 1]) if scores.ndim == 1 else scores, axis=1)


def _labels(classifier: Any, objective: BlendObjective, rows: Any) -> Array:
    return classifier.predict(copy.deepcopy(rows))[:, None] == classifier.classes_


def _one_class(nothing: None, objective: BlendObjective, rows: Any) -> Array:
    """In a view of two parts, the first has the rows."""
    return np.ones(((rows[0] if isinstance(rows, tuple) else rows).shape[0], 1))


def _forest(arrays: forest.Forest, objective: BlendObjective, rows: Any) -> Array:
    found = forest.predict(arrays, rows)
    return found / found.sum(axis=1, keepdims=True) if objective.is_classification else found


def _booster(trees: Any, objective: BlendObjective) -> Outputs:
    sums = tree_sums(trees)
    return lambda rows: linked(sums(rows), objective)


def _stack(parts: stack.Stack, objective: BlendObjective) -> Outputs:
    sums = None if parts["trees"] is None else tree_sums(parts["trees"])
    return lambda rows: linked(stack.raw_outputs(parts, rows[0], rows[1], sums), objective)


def _linear_function(basis: Basis | Array, slopes: Array) -> Callable[[Any], Array]:
    if isinstance(basis, dict):
        return LinearFunction(basis, slopes)
    return lambda values: in_basis(basis, values) @ slopes


def _linear(model: Linear, objective: BlendObjective) -> Outputs:
    function = _linear_function(model["basis"], model["slopes"])

    def outputs(rows: Any) -> Array:
        values, words = rows
        raw = function(values)
        if words is not None:
            raw += WORD_SCALE * (words @ model["of_words"])
        return linked(raw + model["offsets"], objective)

    return outputs


def _ngrams(model: OfNgrams, objective: BlendObjective) -> Outputs:
    function = _linear_function(model["basis"], model["slopes"])
    weighers = [(place, TermWeigher(terms)) for place, terms in model["terms"]]

    def outputs(rows: Any) -> Array:
        values, documents = rows
        raw = function(values) + model["offsets"]
        for (place, weigher), slopes in zip(weighers, model["of_terms"], strict=True):
            distinct, places = documents[place]
            raw += weigher.products(distinct, slopes)[places]
        return linked(raw, objective)

    return outputs


def _network(network: layers.Network, objective: BlendObjective, rows: Any) -> Array:
    return linked(layers.predict(network, rows), objective)


def _kernel(model: Kernel, objective: BlendObjective) -> Outputs:
    expansion, listed = Expansion.restore(model["expansion"]), model["features"]
    features = None if listed is None else Features.of([Feature(*each) for each in listed])

    def outputs(rows: Any) -> Array:
        if features is not None:
            rows = features(rows)
        scores = expansion(rows)
        return softmax(class_scores(scores), axis=1) if objective.is_classification else scores

    return outputs


def _as_it_is(function: Callable[..., Array]) -> Callable[[Any, BlendObjective], Outputs]:
    return partial(partial, function)


FORMS: dict[str, Callable[[Any, BlendObjective], Outputs]] = {
    "estimator": _as_it_is(_estimator),
    "margins": _as_it_is(_margins),
    "labels": _as_it_is(_labels),
    "one class": _as_it_is(_one_class),
    "forest": _as_it_is(_forest),
    "affine": _as_it_is(_affine),
    "network": _as_it_is(_network),
    "linear": _linear,
    "n-grams": _ngrams,
    "booster": _booster,
    "stack": _stack,
    "kernel": _kernel,
}
