"""How a search's scores depend on its parameters, from its public results alone."""

import math
from collections import defaultdict
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata

LEAST_EXPLAINED = 0.2  # of the variance out of bag, below which the shares would be noise


def scores_by_parameter(search: Any) -> tuple[dict[str, list[Any]], np.ndarray]:
    """The values that vary, and the scores, of the most candidates that had the same rows.

    Splits that all of those ran in the same way are averaged. A value that is not set is None.
    """
    history, rungs = search.history_, defaultdict[Any, dict[int, float]](dict)
    keys = "n_samples", "n_test_samples", "split", "candidate", "score"
    scored = history["status"] == "scored"
    for *rung, candidate, score in zip(*(history[k][scored].tolist() for k in keys), strict=True):
        rungs[*rung][candidate] = score
    widest = max(rungs, key=lambda rung: (len(rungs[rung]), rung[0]))
    candidates = list(rungs[widest])
    alike = (r for r in rungs if rungs[r].keys() == rungs[widest].keys() and r[0] > widest[0] / 1.5)
    scores = np.mean([[rungs[rung][c] for c in candidates] for rung in alike], axis=0)
    params = [search.cv_results_["params"][candidate] for candidate in candidates]
    columns = {name: [p.get(name) for p in params] for name in sorted(set().union(*params))}
    return {name: v for name, v in columns.items() if len(set(map(repr, v))) > 1}, scores


def are_numbers(values: list[Any]) -> bool:
    numbers = (value for value in values if isinstance(value, Real) and not isinstance(value, bool))
    return sum(map(math.isfinite, numbers)) == len(values)


def importances(columns: dict[str, list[Any]], scores: np.ndarray) -> dict[str, float]:
    """Each parameter's share in the order of the scores, largest first. Empty if none can be told.

    They are a forest's, on ranks, so that one hopeless candidate does not decide them.
    """
    from sklearn.ensemble import ExtraTreesRegressor  # which workers should not have to import

    if len(scores) < len(columns) + 4 or not columns or not np.ptp(scores):
        return {}
    blocks = [_features(values) for values in columns.values()]
    forest = ExtraTreesRegressor(100, bootstrap=True, oob_score=True, random_state=0)
    if forest.fit(np.hstack(blocks), rankdata(scores)).oob_score_ < LEAST_EXPLAINED:
        return {}
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    shares = zip(columns, np.add.reduceat(forest.feature_importances_, starts), strict=True)
    return dict(sorted(shares, key=lambda pair: -pair[1]))


def _features(values: list[Any]) -> np.ndarray:
    """A column for the rank of the numbers, and one for each other value."""
    is_number = np.array([are_numbers([value]) for value in values])
    ranks = rankdata([value if are_numbers([value]) else -math.inf for value in values])
    labels = np.array(list(map(repr, values)))
    return np.column_stack([ranks, *(labels == label for label in np.unique(labels[~is_number]))])
