"""`fit`, for any search that can list its candidates."""

import contextlib
import math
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
from .candidates import Candidates
from .conduct import Search
from .delegation import Delegating
from .driver import Driver
from .fingerprint import fingerprint
from .framing import Framing, check_settings, gather, pose
from .journal import Ending, Journal
from .ledger import Ledger
from .models import Held
from .planning.timing import costs_of
from .progress import Progress
from .report import report
from .running.executors import Executor, Stopwatch, choose_executor, count_slots
from .running.job import Job
from .samples import Samples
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
    checkpoint: Any
    random_state: Any
    verbose: int

    def _candidates(self, seed: int) -> Candidates:
        raise NotImplementedError

    def _space(self) -> Any:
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
        clock = Stopwatch()
        budget, timed = check_settings(self), self.cost is None
        strategy, slots = _resolve(self.strategy), count_slots(self.n_jobs, self.pre_dispatch)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with contextlib.ExitStack() as stack:
            executor = stack.enter_context(closing(choose_executor(clock, slots, timed=timed)))
            candidates = self._candidates(seed)
            job, samples = gather(self, X, y, params, seed)
            journal, ending = None, None
            if self.checkpoint is not None:
                folder = Path(self.checkpoint, self._fingerprint(job, samples))
                journal = stack.enter_context(closing(Journal(folder, seed)))
                ending = journal.past.ending
                if journal.seed != seed:
                    candidates, samples.seed = self._candidates(journal.seed), journal.seed
            finished = ending is not None and budget <= max(ending.budget, ending.spent)
            fresh = budget if ending is None or finished else budget - ending.spent
            problem = pose(self, candidates, samples, fresh, slots)
            framing, costs = (
                Framing(problem, samples, job, self.return_train_score),
                costs_of(problem),
            )
            progress = Progress(budget, timed=timed, shown=self.verbose > 0)
            driver = Driver(
                problem,
                executor,
                framing.task,
                raise_errors=self.error_score == "raise",
                journal=journal,
                on_tick=stack.enter_context(closing(progress)).show,
            )
            search = Search(problem, strategy._policy(problem, costs), costs, driver)
            if ending is not None and finished:
                search.adopt(ending.preference)
            else:
                self._conduct(framing, executor, driver, search)
            held = self._conclude(framing, driver, search)
            if ending is not None and finished:
                self.budget_used_ = ending.spent
            elif journal is not None:
                journal.end(Ending(budget, self.budget_used_, search.preference))

        for category, text in driver.warnings:
            _warn(text, category)
        if failures := messages.failures(problem, driver.ledger, samples):
            _warn(failures, FitFailedWarning)
        if held is not None and self.best_n_samples_ < problem.n_rows:
            costs.update(driver.ledger)
            _warn(
                messages.partial_refit(problem, costs, driver.ledger, samples, held.record),
                PartialRefitWarning,
            )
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
        return report(self, getattr(self, "_n_rows_given", 0))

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
            (job.estimator, self._space(), settings),
            (
                job.X,
                job.y,
                *(sorted(p.items()) for p in (job.fit_params, job.score_params)),
                samples.splits,
            ),
        )

    def _conduct(
        self, framing: Framing, executor: Executor, driver: Driver, search: Search
    ) -> None:
        problem = framing.problem
        try:
            executor.open(framing.job, executor.now() + driver.left if problem.timed else math.inf)
            search.compare()
            if search.out_of_reach is not None:
                raise messages.all_rows_too_dear(problem, search.out_of_reach)
            if search.preference and self.refit:
                if callable(self.refit):
                    search.let_user_choose(self.refit, partial(self._tabulate, framing))
                search.fit_winner()
                if not callable(self.refit):
                    search.use_the_rest()
        except KeyboardInterrupt:
            executor.close()
            search.rank()
            if search.preference:
                self._conclude(framing, driver, search)
            raise

    def _tabulate(self, framing: Framing, ledger: Ledger, ranking: list[int]) -> dict[str, Any]:
        return results.cv_results(
            framing.problem.candidates,
            ledger,
            ranking,
            n_splits=len(framing.samples.splits),
            steering=framing.job.metric,
            error_score=framing.job.error_score,
            train_scores=self.return_train_score,
        )

    def _conclude(self, framing: Framing, driver: Driver, search: Search) -> Held | None:
        """Replace the fitted attributes, and return the winning model if there is to be one."""
        if not search.preference:
            cause = driver.first_exception
            if self.error_score == "raise" and cause is not None:
                raise cause
            raise messages.nothing_scored(framing.problem, driver.ledger, framing.samples, cause)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        ledger, samples = driver.ledger, framing.samples
        held = search.settle() if self.refit else None
        if self.refit and held is None:
            raise messages.too_small(framing.problem, ledger)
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
        self.budget_used_ = driver.spent_in_all
        return held


def _warn(text: str, category: type[Warning]) -> None:
    """Warn at the line that called `fit`, even in a category that cannot be made from a text."""
    warning = category.__new__(category)
    warning.args = (text,)
    warnings.warn(warning, stacklevel=3)
