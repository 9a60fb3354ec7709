"""What a search tells its user when fits failed, or the budget fell short."""

import math
from collections import Counter

import numpy as np

from ..exceptions import BudgetTooSmallError
from .ledger import FINAL, Ledger, Record
from .planning.costs import Costs
from .planning.problem import Problem
from .samples import Samples


class _WrongTypeError(ValueError, TypeError):
    """Every fit failed, the first with a `TypeError` that callers may expect to catch."""


def nothing_scored(
    problem: Problem, ledger: Ledger, samples: Samples, cause: BaseException | None
) -> ValueError:
    """The error for a search that has no winner."""
    failed = [record for record in ledger if record.outcome.status == "failed"]
    if not failed:
        return too_small(problem, ledger)
    # A failure on all the rows is the more telling: one on few may be for want of rows.
    first = next((record for record in failed if ledger.is_whole(record.fit)), failed[0])
    text = (
        f"No candidate could be scored: {len(failed)} of {len(ledger)} fits failed. "
        f"{_describe(problem, samples, first)}"
    )
    return _WrongTypeError(text) if isinstance(cause, TypeError) else ValueError(text)


def too_small(problem: Problem, ledger: Ledger) -> BudgetTooSmallError:
    if problem.cost is not None:
        rows = min(max(16, problem.min_rows), problem.n_rows)
        count = len(problem.candidates)
        cheapest = min(problem.cost(candidate, rows) for candidate in range(count))
        return BudgetTooSmallError(
            f"A budget of {problem.budget:g} buys this strategy no fit. The cheapest candidate "
            f"costs {cheapest:g} on {rows} rows. Try budget={_round_up(4 * count * cheapest):g}."
        )
    tried = (
        "It ran out while the data was split and sent to a worker, which needs 1 to 2 s to start."
    )
    if ledger.records:
        longest = max(ledger, key=lambda record: record.cost)
        tried = (
            f"{len(ledger)} were tried and cut off, the longest after {longest.cost:.2g} s: "
            f"{problem.candidates.params[longest.fit.candidate]} on {longest.fit.n_samples} rows."
        )
    return BudgetTooSmallError(
        f"No fit finished within the budget of {problem.budget:g} s. {tried} "
        f"Try budget={_round_up(max(4 * problem.budget, 5)):g}."
    )


def all_rows_too_dear(
    problem: Problem, least_cost: float, left: float, sunk: float
) -> BudgetTooSmallError:
    suggestion = _round_up(sunk + max(2.5 * least_cost, 1.5 * problem.budget))
    return BudgetTooSmallError(
        f"With refit_rows='all', no candidate can be fitted on all {problem.n_rows:,} rows within "
        f"the budget: the cheapest would take about {least_cost:.3g}, and {max(left, 0):.3g} was "
        f"left after comparing them. Try budget={suggestion:g}, or refit_rows='affordable'."
    )


def failures(problem: Problem, ledger: Ledger, samples: Samples) -> str | None:
    """The text of the warning about failures and timeouts. Those that more rows cured are none."""
    bad = [
        record
        for record in ledger
        if record.outcome.status == "timeout"
        or (
            record.outcome.error
            and (
                record.fit.split == FINAL
                or record in ledger.standings[record.fit.candidate].top.values()
            )
        )
    ]
    if not bad:
        return None
    causes = [record.outcome.error.partition("\n")[0] for record in bad]
    examples = dict(zip(reversed(causes), reversed(bad), strict=True))
    n_late = causes.count("")
    lines = [
        f"Of {len(ledger)} fits, {len(bad) - n_late} failed and {n_late} ran out of time. See "
        "cv_results_['status'] and history_; error_score='raise' stops at a failure."
    ]
    for cause, count in Counter(causes).most_common(5):
        lines.append(f"{count} like this: {_describe(problem, samples, examples[cause])}")
    return "\n\n".join(lines)


def partial_refit(
    problem: Problem, costs: Costs, ledger: Ledger, samples: Samples, record: Record, sunk: float
) -> str:
    fit, winner = record.fit, np.array([record.fit.candidate])
    full = costs.expected(winner, problem.sizes, final=True)[0, -1]
    if problem.timed:
        # Growth steeper than has been seen yet is likelier than a slower one.
        full *= (problem.n_rows / fit.n_samples) ** 0.1
    suggestion = _round_up(sunk + max(2.2 * full, 1.5 * problem.budget))
    advice = f"A budget of about {suggestion:g} is likely to cover them all."
    finals = [r.outcome.status for r in ledger if r.fit.split == FINAL]
    if finals[-1:] == ["failed"]:
        advice = "The final fit on more of them failed, as the FitFailedWarning says."
    return (
        f"best_estimator_ was trained on {fit.n_samples:,} of the {problem.n_rows:,} rows given "
        f"(best_rows_ says which). {advice}{_missing_levels(samples, record)}"
    )


def _describe(problem: Problem, samples: Samples, record: Record) -> str:
    fit = record.fit
    which = "The final fit of" if fit.split == FINAL else "The fit of"
    what = f"failed.{_missing_levels(samples, record)}\n{record.outcome.error}"
    if record.outcome.status == "timeout":
        what = f"timed out, and was cut off after {record.cost:.2g} s."
    return f"{which} {problem.candidates.params[fit.candidate]} on {fit.n_samples:,} rows {what}"


def _missing_levels(samples: Samples, record: Record) -> str:
    columns = samples.columns_missing_levels(record.fit.split, record.fit.n_samples)
    return f" That sample lacks some levels of {', '.join(map(repr, columns))}." if columns else ""


def _round_up(value: float) -> float:
    """To two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(max(value, 1e-300))) - 1)
    return math.ceil(value / unit) * unit
