"""What a search tells its user when fits failed, or the budget fell short."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import FitFailedWarning

from .._engine.costs import Costs
from .._engine.lifecycle import BudgetedFit
from .._engine.messages import Due, round_up
from .._engine.samples import Samples
from .._engine.trials import FINAL
from ..exceptions import BudgetTooSmallError, PartialRefitWarning
from .planning.planner import Planner
from .planning.problem import Problem
from .trials import SearchHistory, SearchTrial
from .winner import SearchResult


class _WrongTypeError(ValueError, TypeError):
    """Every fit failed, the first with a `TypeError` that callers may expect to catch."""


def why_no_winner(
    result: SearchResult,
    planner: Planner,
    fit: BudgetedFit,
    samples: Samples,
    first_exception: BaseException | None,
    *,
    raises_errors: bool,
) -> BaseException:
    """The error that says why a search has nothing to return."""
    problem, history, cause = planner.problem, result.history, first_exception
    if (least_cost := planner.out_of_reach) is not None:
        return BudgetTooSmallError(
            f"With refit_rows='all', no candidate can be fitted on all {problem.n_rows:,} rows "
            f"within the budget: the cheapest would take about {least_cost:.3g}, and "
            f"{max(fit.budget.left, 0):.3g} was left after comparing them. Try "
            f"budget={_enough(2.5 * least_cost, fit):g}, or refit_rows='affordable'."
        )
    if not result.ranking and any(trial.outcome.status == "failed" for trial in history):
        return cause if raises_errors and cause else _nothing_scored(history, samples, cause)
    return _too_small(problem, planner.costs, history)


def due_warnings(
    result: SearchResult, costs: Costs, fit: BudgetedFit, samples: Samples
) -> Iterator[Due]:
    if failures := _failures(result.history, samples):
        yield FitFailedWarning, failures
    if result.model is not None and (trial := result.model.trial).n_samples < samples.n_rows:
        yield PartialRefitWarning, _partial_refit(trial, result.history, costs, fit, samples)
    if result.model is not None and (kept := result.model.trial.outcome.n_rounds):
        yield PartialRefitWarning, _fewer_rounds(result, kept)


def _nothing_scored(
    history: SearchHistory, samples: Samples, cause: BaseException | None
) -> ValueError:
    failed = [trial for trial in history if trial.outcome.status == "failed"]
    # A failure on all the rows is the more telling: one on few may be for want of rows.
    first = next(filter(history.is_whole, failed), failed[0])
    text = (
        f"No candidate could be scored: {len(failed)} of {len(history)} fits failed. "
        f"{_describe(samples, first)}"
    )
    return _WrongTypeError(text) if isinstance(cause, TypeError) else ValueError(text)


def _too_small(problem: Problem, costs: Costs, history: SearchHistory) -> BudgetTooSmallError:
    if costs.exact:  # the costs are known without trying
        rows, count = min(max(16, problem.min_rows), problem.n_rows), problem.space.n_listed
        cheapest = costs.expected(np.arange(count), rows).min()
        return BudgetTooSmallError(
            f"A budget of {problem.budget:g} buys this strategy no fit. The cheapest candidate "
            f"costs {cheapest:g} on {rows} rows. Try budget={round_up(4 * count * cheapest):g}."
        )
    tried = (
        "It ran out while the data was split and sent to a worker, which needs 1 to 4 s to start."
    )
    if history.trials:
        longest = max(history, key=lambda trial: trial.cost)
        tried = (
            f"{len(history)} were tried and cut off, the longest after {longest.cost:.2g} s: "
            f"{plain(longest.params)} on {longest.n_samples} rows."
        )
    return BudgetTooSmallError(
        f"No fit finished within the budget of {problem.budget:g} s. {tried} "
        f"Try budget={round_up(max(4 * problem.budget, 5)):g}."
    )


def _failures(history: SearchHistory, samples: Samples) -> str | None:
    """The text of the warning about failures and timeouts."""
    bad = [t for t in history if t.outcome.status == "timeout" or _stands(history, t)]
    if not bad:
        return None
    causes = [trial.outcome.error.partition("\n")[0] for trial in bad]
    examples = dict(zip(reversed(causes), reversed(bad), strict=True))
    n_late = causes.count("")
    lines = [
        f"Of {len(history)} fits, {len(bad) - n_late} failed and {n_late} ran out of time. See "
        "cv_results_['status'] and history_; error_score='raise' stops at a failure."
    ]
    if dropped := sorted(history.dropped):
        lines[0] += f" Splits {dropped} failed for every candidate tried, and were dropped."
    for cause, count in Counter(causes).most_common(5):
        lines.append(f"{count} like this: {_describe(samples, examples[cause])}")
    return "\n\n".join(lines)


def _partial_refit(
    trial: SearchTrial, history: SearchHistory, costs: Costs, fit: BudgetedFit, samples: Samples
) -> str:
    costs.update(history)
    full = float(costs.expected(trial.candidate, samples.n_rows, final=True))
    advice = f"A budget of about {_enough(2.2 * full, fit):g} is likely to cover them all."
    finals = [t.outcome.status for t in history if t.split == FINAL]
    if finals[-1:] == ["failed"]:
        advice = "The final fit on more of them failed, as the FitFailedWarning says."
    return (
        f"best_estimator_ was trained on {trial.n_samples:,} of the {samples.n_rows:,} rows given "
        f"(best_rows_ says which). {advice}{_missing_levels(samples, trial)}"
    )


def _fewer_rounds(result: SearchResult, kept: int) -> str:
    winner = result.ranking[0]
    scored = [trial.outcome.n_rounds for trial in result.history[winner].top.values()]
    rounds = f"{min(filter(None, scored)):,}" if any(scored) else "all its"
    return (
        f"best_estimator_ ran out of time, and kept the {kept:,} rounds that it had, as its own "
        f"parameters say. best_score_ is that of the same candidate with {rounds} rounds. A "
        "larger budget would grow more."
    )


def plain(value: object) -> str:
    """As `repr`, but with 0.1 for `np.float64(0.1)`, at any depth."""
    with np.printoptions(legacy="1.25"):
        return repr(value)


def _stands(history: SearchHistory, trial: SearchTrial) -> bool:
    """Whether the trial had an error that no later trial, on more rows, put right."""
    last = trial.split in (FINAL, *history.dropped)
    return bool(trial.outcome.error) and (last or trial in history[trial.candidate].top.values())


def _describe(samples: Samples, trial: SearchTrial) -> str:
    which = "The final fit of" if trial.split == FINAL else "The fit of"
    what = f"failed.{_missing_levels(samples, trial)}\n{trial.outcome.error}"
    if trial.outcome.status == "timeout":
        what = f"timed out, and was cut off after {trial.cost:.2g} s."
    return f"{which} {plain(trial.params)} on {trial.n_samples:,} rows {what}"


def _missing_levels(samples: Samples, trial: SearchTrial) -> str:
    columns = samples.columns_missing_levels(trial.split, trial.n_samples)
    return f" That sample lacks some levels of {', '.join(map(repr, columns))}." if columns else ""


def _enough(needed: float, fit: BudgetedFit) -> float:
    """A budget to suggest. With a checkpoint, it must also cover what has been spent."""
    sunk = 0.0 if fit.journal is None else fit.budget.spent
    return round_up(sunk + max(needed, 1.5 * fit.budget.fresh))
