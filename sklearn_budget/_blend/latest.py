"""Judging the candidates on the latest rows, for the rows that will be dated later still.

Shuffled folds reward a model for knowing each day's luck from other rows of that day. So in a
dated table, candidates are also fitted without the latest fifth of the rows, and predict it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._design import Array
from .._engine.samples import Samples
from .._engine.splits import Splits
from .blending import greedy_counts
from .data import Training
from .fitted.later import N_ANCHORS, N_FORECASTS, Timeline, forecast
from .objective import BlendObjective
from .trials import BlendTrial

_LATEST_SHARE, _RECENT_SHARE, _LEAST_ROWS, _LEAST_DATES = 0.2, 0.08, 20, 4
_MOST_ROWS, _MOST_PREDICTED = 5000, 100_000  # rows, and numbers, at each anchor
_SAMPLED = 20_000


@dataclass(frozen=True)
class LaterWeights:
    """For each member, a weight on each forecast. `predicted` is their blend on the latest rows."""

    weights: dict[int, Array]
    predicted: Array


class LatestRows:
    """`earlier` is the timeline of the rows to fit on, and `whole` that of all rows."""

    def __init__(
        self, data: Training, column: int, last_earlier: float, objective: BlendObjective, seed: int
    ) -> None:
        dates, self._objective = data.matrix[:, column], objective
        is_latest = dates > last_earlier
        splits = Splits(len(dates), [(~is_latest, is_latest)])
        self._samples = Samples(
            data.matrix, splits, data.y if objective.is_classification else None, seed
        )
        self.n_earlier = splits.train_sizes[0]
        latest = splits.side(0, training=False)
        size = min(len(latest), _MOST_ROWS, _MOST_PREDICTED // objective.n_outputs + 1)
        self.test = np.sort(np.random.default_rng(seed).choice(latest, size, replace=False))
        span, end = last_earlier - float(np.nanmin(dates)), float(np.nanmax(dates))
        # One date's luck would decide whether the last date is a good guide, so several are tried.
        earlier = np.sort(dates[dates <= last_earlier])
        places = np.random.default_rng(seed).uniform(1 - _RECENT_SHARE, 1, size) * len(earlier)
        self.earlier = Timeline(
            column=column, end=last_earlier, span=span, last_dates=earlier[places.astype(np.intp)]
        )
        self.whole = Timeline(column=column, end=end, span=span, last_dates=np.array([end]))
        self._dates, self._y = dates[self.test], data.y[self.test]
        self._weights = None if data.weights is None else data.weights[self.test]
        weights = None if data.weights is None else data.weights[~is_latest]
        self._constant = objective.best_constant(data.y[~is_latest], weights)

    @classmethod
    def of(cls, data: Training, objective: BlendObjective, seed: int) -> Self | None:
        """Of several columns of dates, the rows go by the latest: a sale's, and not a birth's."""
        cuts = {}
        for column in data.layout.dates:
            some = data.matrix[:: len(data.y) // _SAMPLED + 1, column]
            known = np.sort(some[~np.isnan(some)])
            if 2 * len(known) <= len(some) or len(distinct := np.unique(known)) < _LEAST_DATES:
                continue
            cut = min(known[int((1 - _LATEST_SHARE) * len(known))], distinct[-2])
            if cut > known[0] and np.count_nonzero(known > cut) >= _LEAST_ROWS:
                cuts[column] = float(cut)
        if not cuts:
            return None
        column = max(cuts, key=cuts.__getitem__)
        return cls(data, column, cuts[column], objective, seed)

    def train(self, n_rows: int) -> Array:
        return self._samples.train(0, n_rows)

    def choose(self, trials: list[BlendTrial]) -> LaterWeights | None:
        """By greedy selection among a constant and every forecast of these trials' candidates."""
        objective, y = self._objective, self._y
        if not trials:
            return None

        def predicted(option: int) -> Array:
            if option == len(trials) * N_FORECASTS:
                return np.repeat([self._constant], len(y), axis=0)
            place, number = divmod(option, N_FORECASTS)
            at_anchors = np.split(np.asarray(trials[place].outcome.predictions), N_ANCHORS)
            return forecast(number, at_anchors.__getitem__, self._dates, self.earlier, objective)

        options = range(len(trials) * N_FORECASTS + 1)
        terms = np.array([objective.row_terms(predicted(option), y) for option in options])

        def error(terms: Array) -> Array:
            return objective.error(terms, y, self._weights)

        counts, _ = greedy_counts(terms, error, int(error(terms).argmin()))
        shares = counts / counts.sum()
        by_trial = zip(trials, shares[:-1].reshape(len(trials), N_FORECASTS), strict=True)
        return LaterWeights(
            {trial.candidate: own for trial, own in by_trial if own.any()},
            np.sum(
                [shares[option] * predicted(option) for option in np.flatnonzero(shares).tolist()],
                axis=0,
            ),
        )
