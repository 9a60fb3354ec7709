"""Scoring the models of a path on held-out rows."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer

from ..._common.offsets import with_offset
from ..._common.scorers import weights_for
from ..._design import Array, spans
from ..datafit import LogLoss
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

    @property
    def _is_log_loss(self) -> bool:
        return isinstance(self._training.datafit, LogLoss)

    def of_solutions(self, solutions: Sequence[Solution], counts: Array) -> list[float]:
        """On the rows that have a count."""
        design, datafit = self._training.rows.design, self._training.datafit
        rows = np.repeat(np.arange(len(counts)), counts)
        if self._reads_models:
            X, offset = self._data.X[rows], self._data.offset
            shifts = offset[rows] if offset.size else None
            models = (self._fitted(self._training.restored(one)) for one in solutions)
            return [self._score(with_offset(model, shifts), X, rows) for model in models]
        outputs, scores = len(solutions[0].slopes), []
        step = max(design.entries // 32, _LEAST_HELD) // (len(rows) * outputs) or 1
        for part in spans(0, len(solutions), step):
            coef = [to_shifted(design, one.slopes, one.intercept) for one in solutions[part]]
            predictors = np.asfortranarray(design.forward_on(counts > 0, np.vstack(coef)))
            for z in np.split(predictors, len(coef), axis=1):
                z = z if len(z) == len(rows) else np.repeat(z, counts[counts > 0], axis=0)
                scores.append(self.of_predictors(datafit.plus_offset(z, rows), rows))
        return scores

    def of_predictors(self, z: Array, rows: Array) -> float:
        """The score of these rows' linear predictors, which include the offset."""
        if self._scorer is not None:
            return self._score(self._model._stand_in(z, self._data), z, rows)
        weights = None if self._weights is None else self._weights[rows]
        with np.errstate(over="ignore", invalid="ignore"):
            losses = self._training.datafit.derivatives(z, rows)[0]
        losses = np.minimum(losses, _WORST_LOG_LOSS) if self._is_log_loss else losses
        if weights is not None:
            losses = np.where(weights > 0, losses, 0)
        return -float(np.average(losses, weights=weights))

    def _fitted(self, solution: Solution) -> PenalisedModel:
        model = copy.copy(self._model)
        model._keep(replace(solution, slopes=solution.slopes.copy()), self._data)
        model.__dict__.pop("feature_names_in_", None)  # The scorer gets an array.
        return model

    def _score(self, model: Any, X: Any, rows: Array) -> float:
        assert self._scorer is not None
        extra = {} if self._weights is None else {"sample_weight": self._weights[rows]}
        return float(self._scorer(model, X, self._data.y[rows], **extra))
