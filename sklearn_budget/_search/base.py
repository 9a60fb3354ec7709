"""`fit`, for any search that can list its candidates."""

import math
import warnings
from typing import Any, Self

from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from ..exceptions import PartialRefitWarning
from ..strategies import _resolve
from . import messages, results
from .candidates import Candidates
from .conduct import Search
from .delegation import Delegating
from .driver import Driver
from .framing import Framing, check_settings, frame
from .ledger import Ledger
from .models import Held
from .planning.timing import costs_of
from .progress import Progress
from .running.executors import Stopwatch, choose_executor, count_slots
from .scoring import several_scorers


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
    verbose: int

    def _candidates(self) -> Candidates:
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
        clock = Stopwatch()
        budget, timed = check_settings(self), self.cost is None
        strategy = _resolve(self.strategy, has_penalty=self.penalty is not None)
        slots = count_slots(self.n_jobs, self.pre_dispatch)
        executor = choose_executor(clock, slots, timed=timed)
        progress = Progress(budget, timed=timed, shown=self.verbose > 0)
        try:
            framing = frame(self, self._candidates(), budget, slots, X, y, params)
            problem = framing.problem
            costs = costs_of(problem)
            driver = Driver(
                problem,
                executor,
                framing.task,
                raise_errors=self.error_score == "raise",
                on_tick=progress.show,
            )
            search = Search(problem, strategy._policy(problem, costs), costs, driver)
            try:
                executor.open(framing.job, budget if timed else math.inf)
                search.compare()
                if search.preference and self.refit:
                    if callable(self.refit):
                        search.let_user_choose(self.refit, lambda *a: self._tabulate(framing, *a))
                    search.fit_winner()
            except KeyboardInterrupt:
                executor.close()
                search.rank()
                if search.preference:
                    self._store(framing, driver, search)
                raise
        finally:
            executor.close()
            progress.close()

        for category, text in driver.warnings:
            _warn(text, category)
        if not search.preference:
            cause = driver.first_exception
            if self.error_score == "raise" and cause is not None:
                raise cause
            raise messages.nothing_scored(problem, driver.ledger, framing.samples, cause)
        held = self._store(framing, driver, search)
        if report := messages.failures(problem, driver.ledger, framing.samples):
            _warn(report, FitFailedWarning)
        if held is not None and self.best_n_samples_ < problem.n_rows:
            costs.update(driver.ledger)
            shortfall = messages.partial_refit(problem, costs, framing.samples, held.record)
            _warn(shortfall, PartialRefitWarning)
        self.budget_used_ = driver.spent
        return self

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

    def _tabulate(self, framing: Framing, ledger: Ledger, ranking: list[int]) -> dict[str, Any]:
        return results.cv_results(
            framing.problem.candidates,
            ledger,
            ranking,
            n_splits=len(framing.samples.splits),
            steering=framing.job.metric,
            error_score=math.nan if self.error_score == "raise" else self.error_score,
            train_scores=self.return_train_score,
        )

    def _store(self, framing: Framing, driver: Driver, search: Search) -> Held | None:
        """Replace the fitted attributes. Return the model's record, if there is a model."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        ledger, samples = driver.ledger, framing.samples
        held = search.settle() if self.refit else None
        if held is not None:
            fit = held.record.fit
            self.best_estimator_ = held.load()
            self.best_rows_ = samples.train(fit.split, fit.n_samples).astype(int)
            self.best_n_samples_, self._n_rows_given = fit.n_samples, samples.n_rows
            self.refit_time_ = held.record.outcome.fit_time
        self.cv_results_ = self._tabulate(framing, ledger, search.preference)
        self.history_ = results.history(ledger)
        self.n_splits_ = len(samples.splits)
        metrics = results.metric_names(ledger)
        self.multimetric_ = metrics != ["score"]
        self.scorer_ = several_scorers(self.estimator, self.scoring) or framing.job.scorer
        if self.refit or not self.multimetric_:
            self.best_index_ = search.preference[0]
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if not callable(self.refit):
                metric = self.refit if self.refit in metrics else metrics[0]
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]
        self.budget_used_ = driver.spent
        return held


def _warn(text: str, category: type[Warning]) -> None:
    """Warn at the line that called `fit`, even in a category that cannot be made from a text."""
    warning = category.__new__(category)
    warning.args = (text,)
    warnings.warn(warning, stacklevel=3)
