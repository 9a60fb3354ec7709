"""The scored model that a final fit is checked against, and the rows for that check."""

import math

import numpy as np

from .._engine.budget import Budget
from .._engine.samples import Samples
from .fitting.final_check import N_BLOCKS, FinalCheck
from .trials import SearchHistory, SearchTrial

# By which a final model's error may always exceed the scored model's. A sound fit can score worse
# where its own loss is not the scorer's, as with class weights under accuracy.
ERROR_SHARE = 0.5
GRACE_SHARE = 0.25  # of a final fit's time past the budget, for its check
MOST_ROWS = 10_000
SUBSET_GROWTH = 4


def scored_fit(history: SearchHistory, candidate: int, most_rows: int) -> SearchTrial | None:
    """The candidate's first scored trial on the most training rows, up to `most_rows`."""
    own = (t for t in history if t.candidate == candidate and t.outcome.status == "scored")
    eligible = (trial for trial in own if trial.n_samples <= most_rows)
    return max(eligible, key=lambda trial: trial.n_samples, default=None)


def final_check(
    final: SearchTrial, history: SearchHistory, samples: Samples, budget: Budget
) -> tuple[np.ndarray | None, FinalCheck | None]:
    """The rows on which to check a final fit, and what is expected of it there."""
    if (scored := scored_fit(history, final.candidate, final.n_samples)) is None:
        return None, None
    score, split, n_rows = scored.outcome.score, scored.split, scored.n_test_samples
    seconds = math.inf if budget.in_order else GRACE_SHARE * budget.grace
    # At worst, as for nearest neighbours, predicting slows in proportion to the training rows.
    row_time = scored.outcome.score_time / n_rows * final.n_samples / scored.n_samples
    sizes = [min(n_rows, MOST_ROWS)]
    while sizes[0] * row_time > seconds and sizes[0] >= SUBSET_GROWTH * N_BLOCKS:
        sizes.insert(0, sizes[0] // SUBSET_GROWTH)
    subsets = [samples.test(split, samples.whole_groups(split, n, False)) for n in sizes]
    positions = [np.flatnonzero(np.isin(subsets[-1], subset)) for subset in subsets]
    # The error is a loss itself, or the distance from 1 of a score such as accuracy or R².
    error = min(abs(score), abs(1 - score))
    over_splits = np.ptp([score, *history[final.candidate].scores.values()])
    tolerance = max(ERROR_SHARE * error, float(over_splits))
    return subsets[-1], FinalCheck(score, n_rows, tolerance, positions, seconds)
