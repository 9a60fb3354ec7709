"""`fit`, for any search that can list its candidates."""

import contextlib
from contextlib import closing
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from sklearn.metrics import check_scoring
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from .._engine.budget import Budget
from .._engine.fingerprint import folder_for
from .._engine.journal import Journal
from .._engine.loop import SearchResult, result_so_far, search
from .._engine.progress import Progress
from .._engine.running.executors import choose_executor
from .._engine.running.runner import Runner
from .._engine.space import Space
from .._engine.trials import History
from ..strategies import _resolve
from . import messages, results
from .delegation import Delegating
from .models import Models
from .planning.planner import Planner
from .preparation import Setup, check_settings, gather, pose
from .report import report
from .reuse.kinship import Kinship
from .scoring import several_scorers

_FINGERPRINTED = (
    *("strategy", "complexity", "penalty", "cost", "scoring"),
    *("refit", "refit_rows", "error_score", "return_train_score"),
)


class BudgetedSearch(Delegating):
    strategy: Any
    penalty: Any
    cost: Any
    scoring: Any
    cv: Any
    n_jobs: Any
    pre_dispatch: Any
    error_score: Any
    return_train_score: bool
    reuse: bool
    checkpoint: Any
    random_state: Any
    verbose: int

    def _space(self, seed: int, budget: Budget) -> Space:
        raise NotImplementedError

    def _given_space(self) -> Any:
        """What the candidates come from, as the user gave it."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search within the budget, and fit the best candidate.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list of shape (n_samples, ...)
            Whatever the estimator takes.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        **params
            For the estimator's `fit`, the scorer and the splitter, as in `GridSearchCV`. One
            with an entry for each row is thinned with the rows.

        Returns
        -------
        self
        """
        budget, strategy = check_settings(self), _resolve(self.strategy)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        modules = _modules_of(self.estimator, X)
        with contextlib.ExitStack() as stack:
            stack.enter_context(messages.explaining_lateness(budget))
            executor = choose_executor(self.n_jobs, self.pre_dispatch, budget.seconds_left, modules)
            stack.enter_context(closing(executor))
            space, journal = self._space(seed, budget), None
            setup = gather(self, space, X, y, params, seed, budget)
            if self.checkpoint is not None:
                folder = budget.spend_on("fingerprinting the data", lambda: self._folder(setup))
                journal = stack.enter_context(closing(Journal(folder, seed)))
                self._take_up(journal, setup, budget)
            if self.reuse:
                relate = partial(Kinship.of, setup.job.estimator, setup.space)
                setup.kinship = budget.spend_on("listing the grid", relate)
            problem = pose(self, setup, budget, executor.slots)
            costs, models = budget.costs(problem), Models(setup.space)
            choose = partial(self._let_user_choose, setup) if callable(self.refit) else None
            planner = Planner(problem, strategy._allocator(problem, costs), costs, models, choose)
            runner = Runner(
                *(problem.history(), models, budget, executor, partial(setup.task, budget)),
                raise_errors=self.error_score == "raise",
                journal=journal,
                on_tick=stack.enter_context(Progress(budget, shown=self.verbose > 0)).tick,
                home=setup.kinship.home if setup.kinship else None,
                rounds=setup.rounds,
            )
            result = self._search(setup, planner, runner, models)

        for category, text in messages.due_warnings(result, planner, runner, setup.samples):
            messages.warn(text, category, stacklevel=3)
        return self

    def report(self) -> str:
        """Say where the budget went, what was skipped, and what is likely to help.

        Returns
        -------
        str
        """
        check_is_fitted(self)
        names = "_n_rows_given", "_largest_side", "_rounds_kept"  # which a stored search may lack
        return report(self, *(getattr(self, name, 0) for name in names))

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where `fit` and `score` send their metadata."""
        to_fit, to_score, to_split = (
            MethodMapping().add(caller="fit", callee=name) for name in ("fit", "score", "split")
        )
        to_score.add(caller="score", callee="score")
        router = MetadataRouter(owner=self).add(estimator=self.estimator, method_mapping=to_fit)
        router.add(scorer=check_scoring(self.estimator, self.scoring), method_mapping=to_score)
        return router.add(splitter=self.cv, method_mapping=to_split)

    def _folder(self, setup: Setup) -> Path:
        """Named for all that decides the results, except the budget. Stored journals rely on it."""
        settings = {name: getattr(self, name) for name in _FINGERPRINTED}
        job, state = setup.job, self.random_state
        settings["seed"] = int(state) if isinstance(state, Integral) else None
        params = (sorted(given.items()) for given in (job.fit_params, job.score_params))
        data = job.X, job.y, *params, setup.samples.splits.listed()
        return folder_for(
            Path(self.checkpoint), (job.estimator, self._given_space(), settings), data
        )

    def _take_up(self, journal: Journal, setup: Setup, budget: Budget) -> None:
        """Go back to the checkpoint's candidates and samples, and to what it had spent."""
        if journal.seed != setup.samples.seed:
            setup.space, setup.samples.seed = self._space(journal.seed, budget), journal.seed
        setup.samples.use_format(journal.format)
        journal.resume(setup.space, budget)

    def _search(
        self, setup: Setup, planner: Planner, runner: Runner, models: Models
    ) -> SearchResult:
        """Run what the checkpoint does not already hold, and set the fitted attributes."""
        history, journal = runner.history, runner.journal
        budget, executor = runner.budget, runner.executor
        history += runner.resume()
        if journal is not None and (ending := journal.finished) is not None:
            planner.adopt(ending.preference, history)
            if not self.refit or models.rows(ending.preference[0]):
                result = replace(result_so_far(planner, runner, budget), spent=ending.spent)
                self._set_attributes(result, setup)
                return result
            text = "The checkpoint had lost its winning model, so it was fitted again."
            runner.warnings[UserWarning, text] = None
        try:
            executor.open(setup.job)
            result = search(planner, runner, budget)
        except KeyboardInterrupt:
            executor.close()
            result = result_so_far(planner, runner, budget)
            if result.ranking and (result.model or not self.refit):
                self._set_attributes(result, setup)
            raise
        messages.require_winner(result, planner, runner, setup.samples)
        self._set_attributes(result, setup)
        self.budget_used_ = budget.spent  # which now includes loading the model
        if journal is not None:
            rows = results.result_rows(setup.space, history)
            journal.end(self.budget_used_, [rows[c] for c in result.ranking], models.held.values())
        return result

    def _let_user_choose(self, setup: Setup, finalists: History, ranking: list[int]) -> int:
        """Show a callable `refit` the finalists' rows, and return the candidate that it picks."""
        rows = results.result_rows(setup.space, finalists)
        shown = sorted(rows, key=rows.__getitem__)
        table = results.cv_results(setup, finalists, ranking)
        index = self.refit(results.select_rows(table, [rows[candidate] for candidate in shown]))
        if not isinstance(index, Integral):
            raise TypeError(f"refit must return an integer; got {index!r}.")
        if not 0 <= int(index) < len(shown):
            raise IndexError(f"refit returned {index}, out of range for {len(shown)} finalists.")
        return shown[int(index)]

    def _set_attributes(self, result: SearchResult, setup: Setup) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self._rounds_kept = 0
        history, space, samples = result.history, setup.space, setup.samples
        if result.model is not None:
            trial, self.best_estimator_ = result.model.trial, result.model.load()
            self.best_rows_ = samples.train(trial.split, trial.n_samples).astype(int)
            self.best_n_samples_, self._n_rows_given = trial.n_samples, samples.n_rows
            self.refit_time_, self._rounds_kept = trial.outcome.fit_time, trial.outcome.n_rounds
        self.cv_results_ = results.cv_results(setup, history, result.ranking)
        self.history_, self.budget_used_ = results.history_columns(setup, history), result.spent
        self.n_splits_ = len(samples.splits)
        self._largest_side = max(samples.splits.train_sizes)
        metrics = results.metric_names(history)
        self.multimetric_ = metrics != ["score"]
        self.scorer_ = several_scorers(self.estimator, self.scoring) or setup.job.scorer
        if self.refit or not self.multimetric_:
            self.best_index_ = results.result_rows(space, history)[result.ranking[0]]
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if setup.rounds and self._rounds_kept:
                cut = setup.rounds.with_rounds(result.ranking[0], self._rounds_kept)
                self.best_params_ = cut or self.best_params_
            if not callable(self.refit):
                metric = self.refit if self.refit in metrics else metrics[0]
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]


def _modules_of(estimator: Any, X: Any) -> list[str]:
    parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return [kind.__module__ for part in (estimator, X, *parts) for kind in type(part).__mro__]
