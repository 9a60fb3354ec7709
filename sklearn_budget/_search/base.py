"""`fit`, for any search that can list its candidates."""

import contextlib
import warnings
from contextlib import closing
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from ..exceptions import PartialRefitWarning
from ..strategies import _resolve
from . import messages, results
from .budget import Budget
from .delegation import Delegating
from .fingerprint import fingerprint
from .journal import Ending, Journal
from .loop import SearchResult, result_so_far, search
from .models import Models
from .planning.planner import Planner
from .preparation import check_settings, gather, make_task, pose
from .progress import Progress
from .report import report
from .running.executors import choose_executor, count_slots
from .running.job import Job
from .running.runner import Runner
from .samples import Samples
from .scoring import several_scorers
from .space import Space
from .trials import History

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
    checkpoint: Any
    random_state: Any
    verbose: int
    budget_used_: float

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
        slots = count_slots(self.n_jobs, self.pre_dispatch)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with contextlib.ExitStack() as stack:
            executor = stack.enter_context(closing(choose_executor(slots, budget.seconds_left)))
            space = self._space(seed, budget)
            job, samples = gather(self, space, X, y, params, seed)
            journal, finished, fresh = None, None, budget.total
            if self.checkpoint is not None:
                folder = Path(self.checkpoint, self._fingerprint(job, samples))
                journal = stack.enter_context(closing(Journal(folder, seed)))
                journal.space = space = (
                    space if journal.seed == seed else self._space(journal.seed, budget)
                )
                samples.seed = journal.seed
                if journal.format == 1:
                    samples.use_format_1()
                if not (finished := journal.rewind_for(budget.total)) and journal.ending:
                    fresh -= journal.ending.spent
            problem = pose(self, space, samples, budget, fresh, slots)
            costs, models, history = budget.costs(problem), Models(space), problem.history()
            choose = (
                partial(self._let_user_choose, space, job, samples)
                if callable(self.refit)
                else None
            )
            planner = Planner(problem, strategy._allocator(problem, costs), costs, models, choose)
            runner = Runner(
                *(history, models, budget, executor),
                partial(make_task, problem, samples, self.return_train_score),
                raise_errors=self.error_score == "raise",
                journal=journal,
                on_tick=stack.enter_context(Progress(budget, shown=self.verbose > 0)).tick,
            )
            history += runner.resume(recharge=not finished)
            mended = bool(finished and self.refit and finished.preference[0] not in models.held)
            if finished:
                planner.adopt(finished.preference, history)
            try:
                if mended or not finished:
                    executor.open(job, executor.now() + budget.seconds_left)
                    result = search(planner, runner, budget)
                else:
                    result = result_so_far(planner, runner, budget)
            except KeyboardInterrupt:
                executor.close()
                result = result_so_far(planner, runner, budget)
                if result.ranking and (result.model or not self.refit):
                    self._set_attributes(result, space, job, samples, budget.spent)
                raise
            sunk = (
                0.0 if journal is None else budget.spent
            )  # what a larger budget would count as spent
            if planner.out_of_reach is not None:
                raise messages.all_rows_too_dear(problem, planner.out_of_reach, budget.left, sunk)
            if not result.ranking and any(trial.outcome.status == "failed" for trial in history):
                if self.error_score == "raise" and runner.first_exception is not None:
                    raise runner.first_exception
                raise messages.nothing_scored(history, samples, runner.first_exception)
            if not result.ranking or (self.refit and result.model is None):
                raise messages.too_small(problem, costs, history)
            self._set_attributes(result, space, job, samples, budget.spent)
            self.budget_used_ = budget.spent + (finished.spent if finished else 0)
            if finished and not mended:
                self.budget_used_ = finished.spent
            elif journal is not None:
                rows = results.result_rows(space, history)
                given, ranking = (
                    finished.budget if finished else budget.total,
                    [rows[c] for c in result.ranking],
                )
                journal.end(Ending(given, self.budget_used_, ranking), models.held.values())

        for category, text in runner.warnings:
            _warn(text, category)
        if failures := messages.failures(history, samples):
            _warn(failures, FitFailedWarning)
        if result.model is not None and (trial := result.model.trial).n_samples < problem.n_rows:
            _warn(
                messages.partial_refit(problem, costs, history, samples, trial, sunk),
                PartialRefitWarning,
            )
        if mended:
            _warn("The checkpoint had lost its winning model, so it was fitted again.", UserWarning)
        if journal is not None and journal.error:
            _warn(f"The checkpoint holds only part of this search: {journal.error}.", UserWarning)
        return self

    def report(self) -> str:
        """Say where the budget went, what was skipped, and what is likely to help.

        Returns
        -------
        str
        """
        check_is_fitted(self)
        return report(self, getattr(self, "_n_rows_given", 0), getattr(self, "_largest_side", 0))

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where `fit` and `score` send their metadata."""
        to_score = MethodMapping().add(caller="fit", callee="score")
        return (
            MetadataRouter(owner=self)
            .add(
                estimator=self.estimator,
                method_mapping=MethodMapping().add(caller="fit", callee="fit"),
            )
            .add(
                scorer=check_scoring(self.estimator, self.scoring),
                method_mapping=to_score.add(caller="score", callee="score"),
            )
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )

    def _fingerprint(self, job: Job, samples: Samples) -> str:
        """Of all that decides the results, except the budget. Stored journals depend on it."""
        settings = {name: getattr(self, name) for name in _FINGERPRINTED}
        settings["seed"] = (
            int(self.random_state) if isinstance(self.random_state, Integral) else None
        )
        return fingerprint(
            (job.estimator, self._given_space(), settings),
            (
                job.X,
                job.y,
                *(sorted(p.items()) for p in (job.fit_params, job.score_params)),
                samples.splits,
            ),
        )

    def _tabulate(
        self, space: Space, job: Job, samples: Samples, history: History, ranking: list[int]
    ) -> dict[str, Any]:
        return results.cv_results(
            *(space, history, ranking),
            n_splits=len(samples.splits),
            steering=job.metric,
            error_score=job.error_score,
            train_scores=self.return_train_score,
        )

    def _let_user_choose(
        self, space: Space, job: Job, samples: Samples, finalists: History, ranking: list[int]
    ) -> int:
        """Show a callable `refit` the finalists' rows, and return the candidate that it picks."""
        rows = results.result_rows(space, finalists)
        shown = sorted(rows, key=rows.__getitem__)
        table = self._tabulate(space, job, samples, finalists, ranking)
        index = self.refit(results.select_rows(table, [rows[candidate] for candidate in shown]))
        if not isinstance(index, Integral):
            raise TypeError(f"refit must return an integer; got {index!r}.")
        if not 0 <= int(index) < len(shown):
            raise IndexError(f"refit returned {index}, out of range for {len(shown)} finalists.")
        return shown[int(index)]

    def _set_attributes(
        self, result: SearchResult, space: Space, job: Job, samples: Samples, spent: float
    ) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        history = result.history
        if result.model is not None:
            trial, self.best_estimator_ = result.model.trial, result.model.load()
            self.best_rows_ = samples.train(trial.split, trial.n_samples).astype(int)
            self.best_n_samples_, self._n_rows_given = trial.n_samples, samples.n_rows
            self.refit_time_ = trial.outcome.fit_time
        self.cv_results_ = self._tabulate(space, job, samples, history, result.ranking)
        self.history_, self.budget_used_ = results.history_columns(space, history), spent
        self.n_splits_, self._largest_side = (
            len(samples.splits),
            max(len(t) for t, _ in samples.splits),
        )
        metrics = results.metric_names(history)
        self.multimetric_ = metrics != ["score"]
        self.scorer_ = several_scorers(self.estimator, self.scoring) or job.scorer
        if self.refit or not self.multimetric_:
            self.best_index_ = results.result_rows(space, history)[result.ranking[0]]
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if not callable(self.refit):
                metric = self.refit if self.refit in metrics else metrics[0]
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]


def _warn(text: str, category: type[Warning]) -> None:
    """Warn at the line that called `fit`, even in a category that cannot be made from a text."""
    warning = category.__new__(category)
    warning.args = (text,)
    warnings.warn(warning, stacklevel=3)
