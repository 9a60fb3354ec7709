"""What a search leaves behind: its fitted attributes, and its warnings."""

from collections.abc import Iterator
from typing import Any

from sklearn.exceptions import FitFailedWarning

from ..exceptions import PartialRefitWarning
from . import messages, results
from .conduct import Search
from .driver import Driver
from .framing import Framing
from .ledger import Ledger
from .models import Held
from .planning.costs import Costs
from .scoring import several_scorers


def tabulate(framing: Framing, ledger: Ledger, ranking: list[int]) -> dict[str, Any]:
    return results.cv_results(
        framing.problem.candidates,
        ledger,
        ranking,
        n_splits=len(framing.samples.splits),
        steering=framing.job.metric,
        error_score=framing.job.error_score,
        train_scores=framing.train_scores,
    )


def conclude(meta: Any, framing: Framing, driver: Driver, search: Search) -> Held | None:
    """Replace the meta-estimator's fitted attributes, and return the winning model, if any."""
    ledger, samples = driver.ledger, framing.samples
    if not search.preference:
        cause = driver.first_exception
        if meta.error_score == "raise" and cause is not None:
            raise cause
        raise messages.nothing_scored(framing.problem, ledger, samples, cause)
    for name in [name for name in vars(meta) if name.endswith("_") and name[0] != "_"]:
        delattr(meta, name)
    held = search.settle() if meta.refit else None
    if meta.refit and held is None:
        raise messages.too_small(framing.problem, ledger)
    if held is not None:
        fit = held.record.fit
        meta.best_estimator_ = held.load()
        meta.best_rows_ = samples.train(fit.split, fit.n_samples).astype(int)
        meta.best_n_samples_, meta._n_rows_given = fit.n_samples, samples.n_rows
        meta.refit_time_ = held.record.outcome.fit_time
    meta.cv_results_ = tabulate(framing, ledger, search.preference)
    meta.history_ = results.history(ledger)
    meta.n_splits_, meta._largest_side = len(samples.splits), max(framing.problem.train_sizes)
    metrics = results.metric_names(ledger)
    meta.multimetric_ = metrics != ["score"]
    meta.scorer_ = several_scorers(meta.estimator, meta.scoring) or framing.job.scorer
    if meta.refit or not meta.multimetric_:
        meta.best_index_ = search.preference[0]
        meta.best_params_ = meta.cv_results_["params"][meta.best_index_]
        if not callable(meta.refit):
            metric = meta.refit if meta.refit in metrics else metrics[0]
            meta.best_score_ = meta.cv_results_[f"mean_test_{metric}"][meta.best_index_]
    meta.budget_used_ = driver.spent_in_all
    return held


def due_warnings(
    framing: Framing, costs: Costs, driver: Driver, held: Held | None
) -> Iterator[tuple[type[Warning], str]]:
    problem, samples, ledger = framing.problem, framing.samples, driver.ledger
    yield from driver.warnings
    if failures := messages.failures(problem, ledger, samples):
        yield FitFailedWarning, failures
    if held is not None and held.record.fit.n_samples < problem.n_rows:
        costs.update(ledger)
        text = messages.partial_refit(problem, costs, ledger, samples, held.record, driver.sunk)
        yield PartialRefitWarning, text
