"""`fit`, for any search that can list its candidates."""

from functools import partial
from numbers import Integral
from typing import Any, Self

from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from .._engine.budget import Budget
from .._engine.lifecycle import BudgetedFit, budgeted_fit, stated_seed
from .._engine.space import Space
from .._migrate.search import search_state
from .._sources.kinds import as_source
from ..strategies import _resolve
from . import results
from .client import ENTRY_TYPES, SearchClient
from .delegation import Delegating
from .preparation import Setup, check_settings, gather
from .report import report
from .scoring import several_scorers
from .sources import SampledSource
from .trials import SearchHistory
from .winner import SearchResult

_FINGERPRINTED = (
    *("strategy", "complexity", "penalty", "cost", "scoring"),
    *("refit", "refit_rows", "error_score", "return_train_score"),
)


class BudgetedSearch(Delegating):
    budget: Any
    strategy: Any
    penalty: Any
    cost: Any
    scoring: Any
    cv: Any
    n_jobs: Any
    pre_dispatch: Any
    error_score: Any
    return_train_score: bool
    refit_rows: str
    reuse: bool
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
        X : array-like, sparse matrix, frame, list or source of shape (n_samples, ...)
            Whatever the estimator takes. Of a polars `LazyFrame`, a pyarrow dataset, a dask frame,
            a DuckDB relation or an iterator of frames, the estimator is handed a sample as a frame.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), or str, default=None
            For a source, a column's name, as `sample_weight` and `groups` then are too.
        **params
            For the estimator's `fit`, the scorer and the splitter, as in `GridSearchCV`. One
            with an entry for each row is thinned with the rows.

        Returns
        -------
        self
        """
        budget, strategy = check_settings(self), _resolve(self.strategy)
        with budgeted_fit(self, budget, _modules_of(self.estimator, X), self.pre_dispatch) as fit:
            if (source := as_source(X)) is None:
                self._withheld = []
                self._search(fit, strategy, X, y, params)
                return self
            sampled = SampledSource(self, source, y, params, budget)
            self._withheld = sampled.withheld
            with sampled.sample.blaming_source():
                if self.refit and self.refit_rows == "all":
                    sampled.check_is_whole()
                self._search(fit, strategy, sampled.X, sampled.y, sampled.params)
            fit.due_warnings += sampled.warnings()
        return self

    def _search(self, fit: BudgetedFit, strategy: Any, X: Any, y: Any, params: Any) -> None:
        budget = fit.budget
        setup = gather(self, self._space(fit.seed, budget), X, y, params, fit.seed, budget)
        fit.open_checkpoint(partial(self._identity, setup), ENTRY_TYPES)
        if fit.seed != setup.samples.seed:  # the checkpoint's candidates and samples hold
            setup.space, setup.samples.seed = self._space(fit.seed, budget), fit.seed
        fit.run(SearchClient(self, strategy, setup, fit))

    def report(self) -> str:
        """Say where the budget went, what was skipped, and what is likely to help.

        Returns
        -------
        str
        """
        check_is_fitted(self)
        return report(self, self._n_rows_given, self._largest_side, self._rounds_kept)

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where `fit` and `score` send their metadata."""
        to_fit, to_score, to_split = (
            MethodMapping().add(caller="fit", callee=name) for name in ("fit", "score", "split")
        )
        to_score.add(caller="score", callee="score")
        router = MetadataRouter(owner=self).add(estimator=self.estimator, method_mapping=to_fit)
        router.add(scorer=check_scoring(self.estimator, self.scoring), method_mapping=to_score)
        return router.add(splitter=self.cv, method_mapping=to_split)

    def _identity(self, setup: Setup) -> tuple[Any, Any]:
        """The settings and the data that name a checkpoint. Stored journals rely on their form."""
        settings = {name: getattr(self, name) for name in _FINGERPRINTED}
        settings["seed"], job = stated_seed(self), setup.job
        params = (sorted(given.items()) for given in (job.fit_params, job.score_params))
        data = job.X, job.y, *params, setup.samples.splits.listed()
        return (job.estimator, self._given_space(), settings), data

    def _let_user_choose(self, setup: Setup, finalists: SearchHistory, ranking: list[int]) -> int:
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
        history, space, samples = result.history, setup.space, setup.samples
        self._n_rows_given, self._rounds_kept = samples.n_rows, 0
        if result.model is not None:
            trial, self.best_estimator_ = result.model.trial, result.model.load()
            self.best_rows_ = samples.train(trial.split, trial.n_samples).astype(int)
            self.best_n_samples_ = trial.n_samples
            self.refit_time_, self._rounds_kept = trial.outcome.fit_time, trial.outcome.n_rounds
        self.cv_results_ = results.cv_results(setup, history, result.ranking)
        self.history_ = results.history_columns(setup, history)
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

    def _migrate(self, version: int) -> None:
        self.__dict__.update(search_state(self.__dict__, version))


def _modules_of(estimator: Any, X: Any) -> list[str]:
    parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return [kind.__module__ for part in (estimator, X, *parts) for kind in type(part).__mro__]
