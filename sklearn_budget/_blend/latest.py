"""Judging the candidates on the latest rows, for the rows that will be dated later still.

Shuffled folds reward a model for knowing each day's luck from other rows of that day. So in a
dated table, candidates are also fitted without the latest fifth of the rows, and predict it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._common.greedy import STEPS, greedy_counts
from .._design import Array
from .._engine.samples import Samples
from .._engine.splits import Splits
from .._table.timeline import (
    N_ANCHORS,
    N_FORECASTS,
    DatedSplit,
    forecast,
    least_forecast,
    split_by_date,
)
from .blending import Shares
from .data import Training
from .fitted.correction import Correction, corrected
from .objectives import BlendObjective
from .trials import BlendTrial

_MOST_ROWS, _MOST_PREDICTED = 5000, 100_000  # rows, and numbers, at each anchor
_CLEAR_GAIN = 0.03  # of the error


@dataclass(frozen=True)
class LaterWeights:
    """For each member, a weight on each forecast. `predicted` is their blend on the latest rows."""

    weights: dict[int, Array]
    predicted: Array


class LatestRows:
    """`earlier` is the timeline of the rows to fit on, and `whole` that of all rows."""

    def __init__(
        self, data: Training, split: DatedSplit, objective: BlendObjective, seed: int
    ) -> None:
        self.test, self.earlier, self.whole = split.test, split.earlier, split.whole
        is_earlier, self._objective = ~split.is_latest, objective
        splits = Splits(len(data.y), [(is_earlier, split.is_latest)])
        self._samples = Samples(
            data.matrix, splits, data.y if objective.is_classification else None, seed
        )
        self.n_earlier = splits.train_sizes[0]
        self._dates, self._y = data.matrix[self.test, self.whole["column"]], data.y[self.test]
        self._weights = None if data.weights is None else data.weights[self.test]
        weights = None if data.weights is None else data.weights[is_earlier]
        self._constant = objective.best_constant(data.y[is_earlier], weights)

    @classmethod
    def of(cls, data: Training, objective: BlendObjective, seed: int) -> Self | None:
        """None unless the rows are dated."""
        most = min(_MOST_ROWS, _MOST_PREDICTED // objective.n_outputs + 1)
        least = np.array(-np.inf) if objective.is_classification else least_forecast(data.y)
        split = split_by_date(data.matrix, data.layout.dates, least, most, seed)
        return None if split is None else cls(data, split, objective, seed)

    def train(self, n_rows: int) -> Array:
        return self._samples.train(0, n_rows)

    def choose(
        self,
        trials: list[BlendTrial],
        members: Shares,
        corrections: Mapping[int, Correction | None],
        *,
        is_monotone: bool,
    ) -> LaterWeights | None:
        """By greedy selection among a constant and every forecast of these trials' candidates.

        These fits have not seen the latest rows, so they may miss an effect that the members know.
        The members at the last date therefore keep what the selection does not clearly win. If the
        blend `is_monotone`, no trend is carried on, since a difference of predictions is not.
        """
        objective, y = self._objective, self._y
        if not trials:
            return None

        def predicted(option: int) -> Array:
            if option == len(trials) * N_FORECASTS:
                return np.repeat([self._constant], len(y), axis=0)
            place, number = divmod(option, N_FORECASTS)
            own = np.asarray(trials[place].outcome.predictions)
            at_anchors = np.split(corrected(own, corrections[trials[place].candidate]), N_ANCHORS)
            given = at_anchors.__getitem__, self._dates, self.earlier, objective.continued
            return forecast(number, *given)

        options = range(len(trials) * N_FORECASTS + 1)
        terms = np.array([objective.row_terms(predicted(option), y) for option in options])

        def error(terms: Array) -> Array:
            return objective.error(terms, y, self._weights)

        allowed = [k for k in options if not is_monotone or k % N_FORECASTS < N_ANCHORS]
        counts, first = np.zeros(len(terms)), int(error(terms[allowed]).argmin())
        counts[allowed], least = greedy_counts(terms[allowed], error, first)
        shares, usual = counts / counts.sum(), np.zeros(len(terms))
        usual[:-1:N_FORECASTS] = [members.get(trial.candidate, 0) for trial in trials]
        if usual.any():
            usual /= usual.sum()
            won = np.clip((1 - least / (error(usual @ terms) or 1)) / _CLEAR_GAIN, 0, 1)
            won = np.round(won * STEPS) / STEPS
            shares = won * shares + (1 - won) * usual
        by_trial = zip(trials, shares[:-1].reshape(len(trials), N_FORECASTS), strict=True)
        return LaterWeights(
            {trial.candidate: own for trial, own in by_trial if own.any()},
            np.sum(
                [shares[option] * predicted(option) for option in np.flatnonzero(shares).tolist()],
                axis=0,
            ),
        )
