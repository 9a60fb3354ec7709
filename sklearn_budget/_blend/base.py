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
from .._engine.budget import Budget
from .._engine.lifecycle import budgeted_fit, start_budget
from .._migrate.blend import blend_state
from .._table.estimator import ReadsTables
from . import report
from .blending import Blend
from .client import BlendClient, entry_types
from .data import Training, read_rows, read_training
from .families import check_models
from .fitted.member import Member
from .fitted.model import FoldModel
from .leaks import warn_of_leaks
from .planner import BlendPlanner
from .trials import BlendHistory

_WORKERS_IMPORT = ["sklearn.ensemble", "sklearn.compose", "lightgbm"]


class BudgetedBlend(ReadsTables, Stored, BaseEstimator):
    """The base of `BudgetClassifier` and `BudgetRegressor`."""

    budget_used_: float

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
        X : {frame, array-like, sparse matrix} of shape (n_samples, n_features)
            A pandas, polars or Arrow table may hold numbers, categories, dates and text.
        y : array-like of shape (n_samples,) or str
            The target, or the name of the column of X that holds it.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in fitting and in scoring.
        groups : array-like of shape (n_samples,), default=None
            Rows of a group are held out together.

        Returns
        -------
        self
        """
        budget = start_budget(self)
        check_flag("ensemble", self.ensemble)
        check_models(self.models, is_weighted=sample_weight is not None)
        with budgeted_fit(self, budget, _WORKERS_IMPORT) as fit:
            data = read_training(self, X, y, sample_weight, groups, budget)
            warn_of_leaks(data)
            fit.open_checkpoint(partial(data.identity, self), entry_types(self.models))
            fit.run(BlendClient(self, data, fit))
        return self

    def _set_attributes(
        self,
        blend: Blend,
        data: Training,
        planner: BlendPlanner,
        history: BlendHistory,
        budget: Budget,
        most_numbers: int,
    ) -> None:
        blender, trials, n_splits = (
            planner.blender,
            planner.models.trials(),
            blend.n_splits_compared,
        )

        def has_time() -> bool:
            return budget.left + 0.6 * budget.overtime > 2 * blender.scoring_seconds

        # Members that have been fitted again on all rows are not exchanged for others.
        refits = planner.models.refits
        shares = blend.weights if refits else blender.refined(trials, blend, has_time)
        shares, kept = planner.trimmed(shares, n_splits)
        best_score = blender.score(trials, shares, n_splits)
        self.leaderboard_ = report.leaderboard(planner, history, shares, n_splits, has_time)
        members = self.leaderboard_["candidate"][: len(shares)].tolist()
        self._stored_models = [[model.read() for model in kept[c]] for c in members]
        self._powers = [blender.power(trials[c], n_splits) for c in members]
        self._class_shares = blender.class_shares
        self._loaded: list[list[FoldModel]] = []
        self.weights_, self.best_score_ = self.leaderboard_["weight"][: len(shares)], best_score
        self.history_ = report.history_columns(history)
        self._outlook = report.outlook(planner, history, blend, data.matrix.shape, most_numbers)
        self._n_judged, self._budget_given = blender.n_rows(n_splits), planner.sizing.budget
        self._target = data.target
        self._keep_schema(data.schema, data.given.shape[1])
        if data.classes is not None:
            self.classes_ = data.classes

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
        if not self._loaded:  # the models are unpickled only now, since `fit` has a deadline
            self._loaded[:] = [
                [FoldModel.loads(stored) for stored in member] for member in self._stored_models
            ]
        reader, classes = partial(read_rows, self), getattr(self, "classes_", None)
        return [
            Member(folds, reader, classes, power, self._class_shares)
            for folds, power in zip(self._loaded, self._powers, strict=True)
        ]

    def _blended(self, X: Any) -> Array:
        members, rows = self.estimators_, read_rows(self, X)
        pairs = zip(self.weights_, members, strict=True)
        return np.sum([weight * member.of_matrix(*rows) for weight, member in pairs], axis=0)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_loaded": []} if "_loaded" in state else state

    def _migrate(self, version: int) -> None:
        self.__dict__.update(blend_state(self.__dict__, version))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.non_deterministic = True  # what is tried depends on the clock
        return tags
