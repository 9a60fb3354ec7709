"""The user's scorer, applied to predictions that have already been made."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing

from .._common.scorers import weights_for
from .._common.stand_ins import KnownNumbers, KnownProbabilities
from .._design import Array
from .._engine.budget import Budget
from .._engine.timeouts import OutOfTimeError, within
from .blending import Scorer
from .distinct import DistinctRows
from .objective import LEAST_CHANCE, BlendObjective

_LATEST = 0.8  # of the overtime: a call that has not returned by then is given up


def make_scorer(
    estimator: Any, distinct: DistinctRows, objective: BlendObjective, budget: Budget
) -> Scorer | None:
    """None if the score is the loss that steers the search. A scorer sees rows as they came."""
    data = distinct.given
    scoring, X, y, classes = estimator.scoring, data.given, data.y, data.classes
    if scoring in (None, objective.scorer_name):
        return None
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be None, a scorer's name or a callable; got {scoring!r}.")
    scorer = check_scoring(estimator, scoring)
    weights = weights_for(scorer, estimator, data.weights)
    taken: dict[int, Any] = {}  # rows of X by a hash of their numbers

    def score(predicted: Array, rows: Array) -> float:
        try:
            return score_on(predicted, rows, classes)
        except ValueError:
            if classes is None or len(present := np.unique(y[rows])) == len(classes):
                raise
        # Some scorers refuse a class that is in none of the rows, as a class of one row never is.
        chances = predicted[:, present] + LEAST_CHANCE
        return score_on(chances / chances.sum(axis=1, keepdims=True), rows, classes[present])

    def score_on(predicted: Array, rows: Array, shown: Array | None) -> float:
        known = KnownNumbers(predicted) if shown is None else KnownProbabilities(predicted, shown)
        if (key := hash(rows.tobytes())) not in taken:
            taken[key] = _safe_indexing(X, rows)
        options = {} if weights is None else {"sample_weight": weights[rows]}
        truth = y[rows] if classes is None else classes[y[rows]]
        return float(scorer(known, taken[key], truth, **options))

    def in_time(predicted: Array, rows: Array) -> float:
        config = get_config()  # which another thread does not inherit

        def work() -> float:
            with config_context(**config):
                return score(predicted, rows)

        return within(budget.left + _LATEST * budget.overtime, "calling the scorer", work)

    # A scorer that does not suit the problem should fail now, and not when the budget has gone.
    counted = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    some = counted[:100]
    if classes is not None:
        some = np.union1d(some, counted[np.unique(y[counted[: 10**5]], return_index=True)[1]])
    if classes is None or len(np.unique(y[some])) == len(classes):
        constant = objective.best_constant(y[counted], None)
        in_time(np.repeat([constant], len(some), axis=0), some)
    taken.clear()

    places, as_given_rows = distinct.places, dict[int, tuple[Array, Array]]()

    def as_given(predicted: Array, rows: Array) -> tuple[Array, Array]:
        if places is None:
            return predicted * distinct.y_unit, rows
        if (key := hash(rows.tobytes())) not in as_given_rows:
            kept = np.flatnonzero(places >= 0)
            as_given_rows[key] = sparse.csr_array((kept + 1, (places[kept], kept)))[rows].nonzero()
        turns, copies = as_given_rows[key]
        return predicted[turns] * distinct.y_unit, copies

    def guarded(predicted: Array, rows: Array) -> float:
        """A scorer may refuse some predictions, such as negative ones. The blend survives it."""
        try:
            return in_time(*as_given(predicted, rows))
        except OutOfTimeError:
            warnings.warn("A score is NaN, since the budget ended before the scorer.", stacklevel=1)
            return np.nan
        except ValueError as error:
            warnings.warn(f"A score is NaN, since the scorer failed: {error}", stacklevel=1)
            return np.nan

    return guarded
