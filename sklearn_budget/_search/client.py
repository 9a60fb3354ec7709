"""A search as the engine sees it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from .._engine.journal import Entry, EntryTypes
from .._engine.lifecycle import BudgetedFit, Client
from .._engine.messages import Due
from .._migrate.checkpoints import search_entry
from . import messages
from .fitting.job import SearchTask
from .models import Models
from .planning.costs import costs_for
from .planning.planner import Planner
from .preparation import Setup, pose
from .results import result_rows
from .reuse.kinship import Kinship
from .trials import SearchHistory, SearchOutcome, SearchTrial
from .winner import SearchResult, result_so_far

ENTRY_TYPES = EntryTypes(SearchTrial, SearchOutcome, search_entry)


class SearchClient(Client[SearchTrial, SearchResult]):
    planner: Planner
    history: SearchHistory
    models: Models

    def __init__(self, search: Any, strategy: Any, setup: Setup, fit: BudgetedFit) -> None:
        self._search, self._setup, self._fit, budget = search, setup, fit, fit.budget
        self.job, self.models = setup.job, Models(setup.space)
        self.raises_errors = search.error_score == "raise"
        setup.samples.follow(fit.sample_rules)
        if (journal := fit.journal) is not None:
            journal.resume(setup.space, budget)
            if journal.ending is not None:
                self.models.ask_for(journal.ending.conclusion["ranking"][0])
        if search.reuse:
            relate = partial(Kinship.of, setup.job.estimator, setup.space)
            setup.kinship = budget.spend_on("listing the grid", relate)
        self.home = setup.kinship.home if setup.kinship else None
        problem = pose(search, setup, budget, fit.slots)
        costs, self.history = costs_for(problem, budget), problem.history()
        choose = partial(search._let_user_choose, setup) if callable(search.refit) else None
        allocator = strategy._allocator(problem, costs)
        self.planner = Planner(problem, allocator, costs, self.models, choose)

    def task(self, trial: SearchTrial) -> SearchTask:
        keep_from, slots = self.models.keep_from(trial), self.planner.problem.slots
        return self._setup.task(self._fit.budget, self.history, trial, keep_from, slots)

    def settle(self, trial: SearchTrial) -> SearchTrial:
        rounds = self._setup.rounds
        return trial if rounds is None else rounds.as_it_ended(trial)

    def result(self) -> SearchResult | None:
        result = self._so_far()
        lacks_model = self.planner.problem.refit and result.model is None
        is_out_of_reach = self.planner.out_of_reach is not None
        return None if is_out_of_reach or lacks_model or not result.ranking else result

    def stored_result(self, conclusion: Entry) -> SearchResult | None:
        self.planner.adopt(ranking := conclusion["ranking"], self.history)
        if not self._search.refit or self.models.rows(ranking[0]):
            return self._so_far()
        text = "The checkpoint had lost its winning model, so it was fitted again."
        self._fit.due_warnings.append((UserWarning, text))
        return None

    def why_no_result(self, first_exception: BaseException | None) -> BaseException:
        return messages.why_no_winner(
            *(self._so_far(), self.planner, self._fit, self._setup.samples, first_exception),
            raises_errors=self.raises_errors,
        )

    def publish(self, result: SearchResult) -> None:
        self._search._set_attributes(result, self._setup)

    def conclusion(self, result: SearchResult) -> Entry:
        """The ranking is of rows of `cv_results_`, which are a resumed search's candidates."""
        rows = result_rows(self._setup.space, self.history)
        return {"ranking": [rows[candidate] for candidate in result.ranking]}

    def warnings(self, result: SearchResult) -> Iterator[Due]:
        return messages.due_warnings(result, self.planner.costs, self._fit, self._setup.samples)

    def _so_far(self) -> SearchResult:
        return result_so_far(self.planner, self.history, self.models, self._fit.budget)
