"""`fit` for the two estimators: the engine's life cycle, with a planner that builds a blend."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._common.checks import check_flag
from .._common.stored import Stored
from .._design import Array
from .._engine.lifecycle import BudgetedFit, budgeted_fit, start_budget
from .._migrate.blend import blend_state
from .._sources.blocks import frames_in_order
from .._sources.kinds import as_source, with_roles
from .._sources.predicting import by_block
from .._table.estimator import ReadsTables
from .._table.levels import Indexes
from .._table.schema import MatrixLayout
from .._table.timeline import are_later
from . import report
from .client import BlendClient, entry_types
from .data import Training, read_rows, read_training
from .families import check_models
from .fitted.correction import Correction
from .fitted.later import LaterBlend, predict_later
from .fitted.member import Finish, Member, mean_prediction
from .fitted.memory import Memory, with_memory
from .fitted.model import FoldModel
from .streaming.reading import SourceReading, source_of
from .streaming.rest import Rest

_WORKERS_IMPORT = ["sklearn.ensemble", "sklearn.compose", "lightgbm"]


class BudgetedBlend(ReadsTables, Stored, BaseEstimator):
    """The base of `BudgetClassifier` and `BudgetRegressor`."""

    budget: Any
    models: Any
    ensemble: bool
    budget_used_: float
    # `results.py` sets these.
    weights_: Array
    classes_: Array
    _stored_models: list[list[bytes]]
    _loaded: dict[str, list[list[FoldModel]]]
    _powers: list[float]
    _corrections: list[Correction | None]
    _rescaling: tuple[float, float]
    _least: float
    _class_shares: Array | None
    _constant: tuple[Any, float] | None
    _y_unit: float
    _later: LaterBlend | None
    _memory: Memory | None

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any = None) -> Self:
        budget = start_budget(self)
        check_flag("ensemble", self.ensemble)
        check_models(self.models, is_weighted=sample_weight is not None or offset is not None)
        with budgeted_fit(self, budget, _WORKERS_IMPORT, depth=2) as fit:
            given = X, y, sample_weight, groups
            if (found := source_of(self, *given, offset, budget.total)) is None:
                self._search(fit, read_training(self, *given, budget, offset=offset), None)
                return self
            reading = SourceReading(self, *found, budget)
            with reading.sample.blaming_source():
                self._search(fit, *reading.training())
            fit.due_warnings += filter(None, [reading.sample.warning])
        return self

    def _search(self, fit: BudgetedFit, data: Training, rest: Rest | None) -> None:
        fit.open_checkpoint(partial(data.identity, self), entry_types(self.models))
        fit.run(BlendClient(self, data, fit, rest))

    def report(self) -> str:
        """Give the leaderboard, the weights, where the time went, and whether more would help.

        Returns
        -------
        str
        """
        check_is_fitted(self)
        return report.report(self)

    @property
    def estimators_(self) -> list[Member]:
        """The members of the blend, in the order of `weights_`."""
        check_is_fitted(self)
        reader, classes = partial(read_rows, self), getattr(self, "classes_", None)
        shared = self._class_shares, self._constant, self._rescaling, self._least, self._y_unit
        own = zip(self._models("members"), self._powers, self._corrections, strict=True)
        return [
            Member(folds, reader, classes, Finish(power, correction, *shared))
            for folds, power, correction in own
        ]

    def _models(self, blend: str) -> list[list[FoldModel]]:
        """Of the "members", or of the blend for "later" rows.

        They are unpickled only now, since `fit` has a deadline.
        """
        if blend not in self._loaded:
            stored = (
                self._later["models"] if blend == "later" and self._later else self._stored_models
            )
            self._loaded[blend] = [[FoldModel.loads(model) for model in own] for own in stored]
        return self._loaded[blend]

    def _truth_and_predictions(self, X: Any, y: Any, sample_weight: Any) -> list[Any] | None:
        """For `score` on a source, which is read once: y, the predictions and the weights."""
        if (source := as_source(X)) is None:
            return None
        source, roles = with_roles(source, y=y, sample_weight=sample_weight)
        parts = []
        for frame in frames_in_order(source, roles):
            rows, truth, weights, _ = roles.split(frame)
            predicted = self.predict(rows)
            weights = np.ones(len(rows)) if weights is None else weights
            parts.append((self._scored_target(rows, truth)[1], predicted, weights))
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    def _blended(self, X: Any, indexes: Indexes | None = None) -> Array:
        if (source := as_source(X)) is not None:
            check_is_fitted(self)
            return by_block(partial(self._blended, indexes={}), source)
        check_is_fitted(self)
        return self._of_matrix(*read_rows(self, X, indexes))

    def _are_later(self, matrix: Any) -> Array:
        later = self._later
        return (
            np.zeros(matrix.shape[0], bool)
            if later is None
            else are_later(matrix, later["timeline"])
        )

    def _of_matrix(self, matrix: Any, layout: MatrixLayout) -> Array:
        members, objective = self.estimators_, self._models("members")[0][0].objective

        def of_members(rows: Any) -> Array:
            pairs = zip(self.weights_, members, strict=True)
            found = np.sum(
                [weight * member.of_matrix(rows, layout) for weight, member in pairs], axis=0
            )
            return found if self._memory is None else with_memory(self._memory, found, rows, layout)

        if self._later is None or not (is_later := self._are_later(matrix)).any():
            return np.maximum(of_members(matrix), self._least) * self._y_unit
        predictors = [partial(mean_prediction, models, layout) for models in self._models("later")]
        forecasts = predict_later(self._later, predictors, matrix[is_later], objective)
        found = np.empty((len(matrix), *forecasts.shape[1:]))
        found[is_later] = objective.as_returned(self._rescaling[0] * forecasts + self._rescaling[1])
        if not is_later.all():
            found[~is_later] = of_members(matrix[~is_later])
        return np.maximum(found, self._least) * self._y_unit

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_loaded": {}} if "_loaded" in state else state

    def _migrate(self, version: int) -> None:
        self.__dict__.update(blend_state(self.__dict__, version))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.non_deterministic = True  # what is tried depends on the clock
        return tags
