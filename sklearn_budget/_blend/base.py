"""`fit` for the two estimators: the engine's life cycle, with a planner that builds a blend."""

import os
from collections.abc import Mapping
from datetime import timedelta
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
from .._table.timeline import are_later
from . import report
from .client import BlendClient, entry_types
from .data import Training, read_rows, read_training
from .families import check_models
from .fitted.later import LaterBlend, predict_later
from .fitted.member import Member, mean_prediction
from .fitted.memory import Memory, with_memory
from .fitted.model import FoldModel
from .streaming.reading import SourceReading, source_of
from .streaming.rest import Rest

_WORKERS_IMPORT = ["sklearn.ensemble", "sklearn.compose", "lightgbm"]


class BudgetedBlend(ReadsTables, Stored, BaseEstimator):
    """The base of `BudgetClassifier` and `BudgetRegressor`."""

    budget_used_: float
    # `results.py` sets these.
    weights_: Array
    classes_: Array
    _stored_models: list[list[bytes]]
    _loaded: dict[str, list[list[FoldModel]]]
    _powers: list[float]
    _class_shares: Array | None
    _constant: tuple[Any, float] | None
    _y_unit: float
    _later: LaterBlend | None
    _memory: Memory | None

    def __init__(
        self,
        budget: float | timedelta = 60.0,
        *,
        scoring: Any = None,
        models: Any = "auto",
        cv: Any = None,
        ensemble: bool = True,
        column_types: Mapping[Any, str] | None = None,
        n_jobs: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.budget = budget
        self.scoring = scoring
        self.models = models
        self.cv = cv
        self.ensemble = ensemble
        self.column_types = column_types
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the best blend of models that the budget allows.

        Parameters
        ----------
        X : {frame, source, array-like, sparse matrix} of shape (n_samples, n_features)
            A pandas, polars or Arrow table may hold numbers, categories, dates and text. So may a
            source, which need not fit in memory: a polars `LazyFrame`, a pyarrow dataset, a dask
            frame, a DuckDB relation, or an iterator of frames that may never end.
        y : array-like of shape (n_samples,) or str
            The target, or the name of the column of X that holds it. A source needs the name.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            How much each row counts, in fitting and in scoring. For a source, a column's name.
        groups : array-like of shape (n_samples,) or str, default=None
            Rows of a group are held out together. For a source, a column's name.

        Returns
        -------
        self
        """
        budget = start_budget(self)
        check_flag("ensemble", self.ensemble)
        check_models(self.models, is_weighted=sample_weight is not None)
        with budgeted_fit(self, budget, _WORKERS_IMPORT) as fit:
            if (found := source_of(self, X, y, sample_weight, groups, budget.total)) is None:
                self._search(fit, read_training(self, X, y, sample_weight, groups, budget), None)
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
        shared = self._class_shares, self._constant, self._y_unit
        return [
            Member(folds, reader, classes, power, *shared)
            for folds, power in zip(self._models("members"), self._powers, strict=True)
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
        members, (matrix, layout) = self.estimators_, read_rows(self, X, indexes)
        objective = self._models("members")[0][0].objective

        def of_members(rows: Any) -> Array:
            pairs = zip(self.weights_, members, strict=True)
            found = np.sum(
                [weight * member.of_matrix(rows, layout) for weight, member in pairs], axis=0
            )
            return found if self._memory is None else with_memory(self._memory, found, rows, layout)

        later = self._later
        if later is None or not (is_later := are_later(matrix, later["timeline"])).any():
            return of_members(matrix) * self._y_unit
        predictors = [partial(mean_prediction, models, layout) for models in self._models("later")]
        forecasts = objective.as_returned(
            predict_later(later, predictors, matrix[is_later], objective)
        )
        found = np.empty((len(matrix), *forecasts.shape[1:]))
        found[is_later] = forecasts
        if not is_later.all():
            found[~is_later] = of_members(matrix[~is_later])
        return found * self._y_unit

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
