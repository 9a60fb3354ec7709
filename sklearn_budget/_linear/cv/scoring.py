"""Scoring the models of a path on held-out rows."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer

from ..._common.offsets import with_offset
from ..._common.scorers import weights_for
from ..._design import Array, Design, fetched, spans, summed
from ..datafit import Datafit, LogLoss
from ..estimators.penalised import PenalisedModel, TrainingSet
from ..solution import Solution, to_shifted

_WORST_LOG_LOSS = -np.log(np.finfo(float).eps)  # where `sklearn.metrics.log_loss` clips it
_LEAST_HELD = 2**18  # predictors that may be held at once, however small X is


def check_one_metric(model: Any, scoring: Any) -> Any:
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError(f"scoring must be one metric; got {scoring!r}.")
    return check_scoring(model, scoring)


def reads_models(scoring: Any) -> bool:
    """Whether it is the user's own callable, which may look at more than a model's predictions."""
    return callable(scoring) and not isinstance(scoring, type(get_scorer("r2")))


def repeated_rows(counts: Array) -> Array:
    """Each row's number, as many times as its count."""
    return np.repeat(np.arange(len(counts)), fetched(counts))


def _predictors(design: Design, coefs: list[Array], is_held: Array) -> Iterator[Array]:
    """Each model's, on the held rows. A few models at a time share a pass."""
    entries = max(int(is_held.sum()), 1) * len(coefs[0])
    for part in spans(0, len(coefs), max(design.entries // 32, _LEAST_HELD) // entries or 1):
        predictors = np.asfortranarray(design.forward_on(is_held, np.vstack(coefs[part])))
        yield from np.split(predictors, len(coefs[part]), axis=1)


def _loss_sums(datafit: Datafit, weights: Array, z: Array, rows: Array) -> Array:
    """The weighted sum of these rows' losses, and the sum of their weights."""
    with np.errstate(over="ignore", invalid="ignore"):
        losses = datafit.derivatives(z, rows)[0]
    losses = np.minimum(losses, _WORST_LOG_LOSS) if isinstance(datafit, LogLoss) else losses
    return np.array([np.sum(losses * weights[rows]), weights[rows].sum()], np.float64)


def _loss_of_predictors(datafit: Datafit, weights: Array, z: Array) -> Array:
    rows = np.flatnonzero(weights)
    return _loss_sums(datafit, weights, z[rows], rows)


def _losses_of_models(
    coefs: list[Array], design: Design, datafit: Datafit, weights: Array
) -> Array:
    if not len(rows := np.flatnonzero(weights)):
        return np.zeros((len(coefs), 2))
    found = _predictors(design, coefs, weights > 0)
    return np.array(
        [_loss_sums(datafit, weights, datafit.plus_offset(z, rows), rows) for z in found]
    )


class HeldOutScorer:
    """Without `scoring`, a score is minus the mean of the datafit's loss.

    That loss has the fit's class weights. Without them, it would favour a penalty so strong that
    the weights could not move the predictions. `row_weights` is 0 for a row that counts as absent.
    """

    def __init__(self, model: PenalisedModel, training: TrainingSet, scoring: Any) -> None:
        self._model, self._training, self._data = model, training, training.data
        is_own = scoring is None or (scoring == "neg_log_loss" and self._is_log_loss)
        self._scorer = None if is_own else check_one_metric(model, scoring)
        has_class_weights = is_own and self._is_log_loss
        self.row_weights = self._data.weights if has_class_weights else self._data.sample_weight
        self._weights = self.row_weights
        if self._scorer is not None:
            self._weights = weights_for(self._scorer, model, self._weights)
        self._reads_models = reads_models(scoring)
        if self._scorer is not None:  # It needs the held-out rows together, in this process.
            self._data, self._weights = self._data.fetched(), fetched(self._weights)

    @property
    def _is_log_loss(self) -> bool:
        return isinstance(self._training.datafit, LogLoss)

    def of_solutions(self, solutions: Sequence[Solution], counts: Array) -> Sequence[float]:
        """On the rows that have a count."""
        design, datafit = self._training.rows.design, self._data.datafit
        if self._reads_models:
            rows, offset = repeated_rows(counts), self._data.offset
            X, shifts = self._data.X[rows], offset[rows] if offset.size else None
            models = (self._fitted(self._training.restored(one)) for one in solutions)
            return [self._score(with_offset(model, shifts), X, rows) for model in models]
        coefs = [to_shifted(design, one.slopes, one.intercept) for one in solutions]
        if self._scorer is None:
            on_block = datafit.on_blocks(partial(_losses_of_models, coefs))
            sums = design.total(*on_block, self._times_weights(counts))
            return list(-sums[:, 0] / sums[:, 1])
        counts, scores = fetched(counts), []
        rows = repeated_rows(counts)
        for z in _predictors(design, coefs, counts > 0):
            z = z if len(z) == len(rows) else np.repeat(z, counts[counts > 0], axis=0)
            scores.append(self._of_stand_in(datafit.plus_offset(z, rows), rows))
        return scores

    def of_predictors(self, z: Array, mask: Array) -> float:
        """The score of the rows in the mask, from every row's predictors with their offset."""
        if self._scorer is not None:
            rows = repeated_rows(mask)
            return self._of_stand_in(fetched(z)[rows], rows)
        on_block = self._data.datafit.on_blocks(_loss_of_predictors)
        total, weight = summed(*on_block, self._times_weights(mask), z)
        return float(-total / weight)

    def _times_weights(self, counts: Array) -> Array:
        return counts if self._weights is None else counts * self._weights

    def _of_stand_in(self, z: Array, rows: Array) -> float:
        return self._score(self._model._stand_in(z, self._data), z, rows)

    def _fitted(self, solution: Solution) -> PenalisedModel:
        model = copy.copy(self._model)
        model._keep(replace(solution, slopes=solution.slopes.copy()), self._data)
        model.__dict__.pop("feature_names_in_", None)  # The scorer gets an array.
        return model

    def _score(self, model: Any, X: Any, rows: Array) -> float:
        assert self._scorer is not None
        extra = {} if self._weights is None else {"sample_weight": self._weights[rows]}
        return float(self._scorer(model, X, self._data.y[rows], **extra))
