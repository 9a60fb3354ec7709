"""`fit`, for any search that can list its candidates."""

import contextlib
import math
import warnings
from collections.abc import Callable
from contextlib import closing
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from sklearn.metrics import check_scoring
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from ..strategies import _resolve
from . import messages
from .candidates import Candidates
from .conclusion import conclude, due_warnings, tabulate
from .conduct import Search
from .delegation import Delegating
from .driver import Driver
from .fingerprint import fingerprint
from .framing import Framing, check_settings, gather, pose
from .journal import Ending, Journal
from .planning.timing import costs_of
from .progress import Progress
from .report import report
from .running.executors import Executor, Stopwatch, choose_executor, count_slots
from .running.job import Job
from .samples import Samples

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

    def _candidates(self, seed: int, is_late: Callable[[], bool]) -> Candidates:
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

        def is_late() -> bool:
            return timed and clock() > budget

        with contextlib.ExitStack() as stack:
            executor = stack.enter_context(closing(choose_executor(clock, slots, timed=timed)))
            candidates = self._candidates(seed, is_late)
            job, samples = gather(self, X, y, params, seed)
            journal, finished, fresh = None, None, budget
            if self.checkpoint is not None:
                folder = Path(self.checkpoint, self._fingerprint(job, samples))
                journal = stack.enter_context(closing(Journal(folder, seed)))
                if journal.seed != seed:
                    candidates, samples.seed = self._candidates(journal.seed, is_late), journal.seed
                finished = journal.past.rewind_for(budget)
                if not finished and journal.past.ending:
                    fresh -= journal.past.ending.spent
            problem = pose(self, candidates, samples, fresh, slots)
            framing = Framing(problem, samples, job, self.return_train_score)
            costs = costs_of(problem)
            progress = Progress(budget, timed=timed, shown=self.verbose > 0)
            driver = Driver(
                problem,
                executor,
                framing.task,
                raise_errors=self.error_score == "raise",
                journal=journal,
                on_tick=stack.enter_context(progress).tick,
            )
            search = Search(problem, strategy._policy(problem, costs), costs, driver)
            if finished:
                search.adopt(finished.preference)
            mended = search.lacks_model
            if mended or not finished:
                self._conduct(framing, executor, driver, search)
            held = conclude(self, framing, driver, search)
            if finished and not mended:
                self.budget_used_ = finished.spent
            elif journal is not None:
                given = finished.budget if finished else budget
                ending = Ending(given, self.budget_used_, search.preference)
                journal.end(ending, driver.models.held.values())

        for category, text in due_warnings(framing, costs, driver, held):
            _warn(text, category)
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
            if search.lacks_model:
                search.fit_winner()
                return
            search.compare()
            if search.out_of_reach is not None:
                raise messages.all_rows_too_dear(
                    problem, search.out_of_reach, driver.left, driver.sunk
                )
            if search.preference and self.refit:
                if callable(self.refit):
                    search.let_user_choose(self.refit, partial(tabulate, framing))
                search.fit_winner()
                if not callable(self.refit):
                    search.use_the_rest()
        except KeyboardInterrupt:
            executor.close()
            search.rank(0.0)
            if search.preference and (driver.models.held or not self.refit):
                conclude(self, framing, driver, search)
            raise


def _warn(text: str, category: type[Warning]) -> None:
    """Warn at the line that called `fit`, even in a category that cannot be made from a text."""
    warning = category.__new__(category)
    warning.args = (text,)
    warnings.warn(warning, stacklevel=3)
