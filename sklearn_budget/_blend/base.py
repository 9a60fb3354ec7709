"""`fit` for the two estimators: the search's parts, with a planner that builds a blend."""

import contextlib
import os
import pickle
from contextlib import closing
from datetime import timedelta
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._common.checks import check_directory, check_flag, check_integer, check_number
from .._common.extras import require_installed
from .._common.stored import Stored
from .._design import Array
from .._engine.budget import Budget, Clock
from .._engine.fingerprint import folder_for
from .._engine.journal import Journal
from .._engine.loop import run_trials
from .._engine.progress import Progress
from .._engine.running.executors import Executor, choose_executor
from .._engine.running.runner import Runner
from .._engine.trials import FINAL
from .._search import messages
from ..exceptions import BudgetTooSmallError, PartialRefitWarning
from . import report
from .assembly import assemble
from .data import Training, read_rows, read_training
from .families import choose_families
from .fitted.member import Member
from .fold import FoldModel
from .job import weight_parameter
from .leaks import warn_of_leaks
from .planner import BlendPlanner
from .recipes import Recipe

_WORKERS_IMPORT = ["sklearn.ensemble", "sklearn.compose", "pandas", "lightgbm"]


class BudgetedBlend(Stored, BaseEstimator):
    """The base of `BudgetClassifier` and `BudgetRegressor`."""

    def __init__(
        self,
        budget: float | timedelta = 60.0,
        *,
        scoring: Any = None,
        models: Any = "auto",
        cv: Any = None,
        ensemble: bool = True,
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
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the best blend of models that the budget allows.

        Parameters
        ----------
        X : {frame, array-like, sparse matrix} of shape (n_samples, n_features)
            A pandas or polars frame may hold numbers, gaps, categories, dates and free text.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in fitting and in scoring.
        groups : array-like of shape (n_samples,), default=None
            Rows of a group are held out together.

        Returns
        -------
        self
        """
        budget = self._check_settings(sample_weight is not None)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with contextlib.ExitStack() as stack:
            stack.enter_context(messages.explaining_lateness(budget))
            executor = choose_executor(self.n_jobs, "all", budget.seconds_left, _WORKERS_IMPORT)
            stack.enter_context(closing(executor))
            data = read_training(self, X, y, sample_weight, groups, budget)
            warn_of_leaks(data.matrix, data.layout, data.y, labelled=is_classifier(self))
            journal = None
            if self.checkpoint is not None:
                folder = budget.spend_on("fingerprinting the data", partial(self._folder, data))
                journal = stack.enter_context(closing(Journal(folder, seed)))
            tick = stack.enter_context(Progress(budget, shown=self.verbose > 0)).tick
            planner, runner, job = assemble(self, data, seed, budget, executor, journal, tick)
            self._search(data, planner, runner, job, executor)
        self._warn(planner, runner, len(data.y))
        return self

    def _check_settings(self, weighted: bool) -> Budget:
        """Check what can be checked without the data, and start the clock."""
        seconds = self.budget.total_seconds() if isinstance(self.budget, timedelta) else self.budget
        budget = Clock(check_number("budget", seconds, above=0))
        check_flag("ensemble", self.ensemble)
        check_integer("verbose", self.verbose, at_least=0)
        check_directory("checkpoint", self.checkpoint)
        for family in choose_families(self.models, 0):
            if isinstance(family.estimator, Recipe):
                for module in family.estimator.needs:
                    require_installed(module, "auto")
            elif weighted and not weight_parameter(family.estimator):
                raise ValueError(
                    f"sample_weight was given, but models[{family.name!r}] takes none."
                )
        return budget

    def _folder(self, data: Training) -> Path:
        """Named for all that decides the results, except the budget."""
        assert self.checkpoint is not None
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else None
        settings = is_classifier(self), self.scoring, self.models, self.ensemble, seed
        splits = self.cv if data.splits is None else data.splits.listed()
        given = data.matrix, data.schema, data.layout.texts, data.y, data.weights, data.groups
        return folder_for(Path(self.checkpoint), settings, (*given, splits))

    def _search(
        self, data: Training, planner: BlendPlanner, runner: Runner, job: Any, executor: Executor
    ) -> None:
        """Run what the checkpoint does not already hold, and set the fitted attributes."""
        history, journal, budget = runner.history, runner.journal, runner.budget
        history += runner.resume()
        if journal is not None and journal.finished is not None and planner.blend(history):
            self._set_attributes(data, planner, runner)
            self.budget_used_ = journal.finished.spent
            return
        try:
            executor.open(job)
            run_trials(planner, runner, budget)
        except KeyboardInterrupt:
            executor.close()
            if planner.blend(history) is not None:
                self._set_attributes(data, planner, runner)
            raise
        if planner.blend(history) is None:
            raise _nothing_to_return(runner)
        self._set_attributes(data, planner, runner)
        if journal is not None:
            # Where a search stores its ranking, a blend stores the splits that it compares on.
            journal.end(self.budget_used_, [planner.sizing.depth], planner.models.held.values())

    def _set_attributes(self, data: Training, planner: BlendPlanner, runner: Runner) -> None:
        history, budget, blender = runner.history, runner.budget, planner.blender
        blend, trials = planner.blend(history), planner.models.trials()
        assert blend is not None

        def has_time() -> bool:
            return budget.left + 0.6 * budget.overtime > 2 * blender.scoring_seconds

        # Members that have been fitted again on all rows are not exchanged for others.
        refits = planner.models.refits
        shares = blend.weights if refits else blender.refined(trials, blend, has_time)
        shares, kept = planner.trimmed(shares, blend.depth)
        best_score = blender.score(trials, shares, blend.depth)
        self.leaderboard_ = report.leaderboard(planner, history, shares, blend.depth, has_time)
        members = self.leaderboard_["candidate"][: len(shares)].tolist()
        self._stored_models = [[model.read() for model in kept[c]] for c in members]
        self._powers = [blender.power(trials[c], blend.depth) for c in members]
        self._class_shares = blender.class_shares
        self._loaded: list[list[FoldModel]] = []
        self.weights_, self.best_score_ = self.leaderboard_["weight"][: len(shares)], best_score
        self.history_, self._schema = report.history_columns(history), data.schema
        self._outlook = report.outlook(planner, history, blend, len(data.y))
        self._n_judged, self._budget_given = blender.n_rows(blend.depth), planner.sizing.budget
        self.n_features_in_ = data.n_features
        self.__dict__.pop("feature_names_in_", None)
        if data.schema and all(isinstance(column["name"], str) for column in data.schema):
            self.feature_names_in_ = np.array([column["name"] for column in data.schema], object)
        if data.classes is not None:
            self.classes_ = data.classes
        self.budget_used_ = budget.spent

    def _warn(self, planner: BlendPlanner, runner: Runner, n_rows: int) -> None:
        due = list(runner.warnings)
        if failed := [trial for trial in runner.history if trial.outcome.status == "failed"]:
            family, error = failed[0].params["family"], failed[0].outcome.error
            text = f"{len(failed)} fits failed, and were left out. The first, of {family}: {error}"
            due.append((FitFailedWarning, text))
        rows = self.leaderboard_["n_samples"][: len(self.weights_)].min()
        if planner.models.refits and rows < n_rows:
            has_failed = any(trial.split == FINAL for trial in failed)
            cause = "A fit failed" if has_failed else "There was no time to fit again"
            text = f"{cause} on all {n_rows:,} rows, so a model has {rows:,}."
            due.append((PartialRefitWarning, text))
        for category, text in [*due, *messages.checkpoint_warnings(runner)]:
            messages.warn(text, category, stacklevel=4)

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
        if not self._loaded:  # which waits until now, since `fit` has a deadline
            self._loaded[:] = [
                [FoldModel(**pickle.loads(stored)) for stored in member]
                for member in self._stored_models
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
        if version < 3 and self.__sklearn_is_fitted__():  # which sharpened nothing
            self._powers, self._class_shares = [1.0] * len(self.weights_), None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.non_deterministic = True  # what is tried depends on the clock
        return tags


def _nothing_to_return(runner: Runner) -> Exception:
    if failed := [trial for trial in runner.history if trial.outcome.status == "failed"]:
        family, error = failed[0].params["family"], failed[0].outcome.error
        return ValueError(f"No model could be fitted. The first to fail, of {family}: {error}")
    budget = runner.budget.fresh
    return BudgetTooSmallError(
        f"No fit could finish within the budget of {budget:g} s. The first search in a process "
        f"spends a few seconds starting its workers. Try budget={max(4 * budget, 10):g}."
    )
