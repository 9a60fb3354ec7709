"""Prediction intervals: quantiles of held-out residuals, each divided by a fitted local scale."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg import solve

from .._common import loss_functions
from .._design import Array, by_row
from .encoding import additive_terms, robust_encoding
from .leverage import equivalent_ridge, leave_one_out
from .local_scale import conformal_quantiles, local_scale, log_sizes
from .objectives import ScaledLoss
from .sample import Sample
from .spectrum import Spectrum
from .transform import Encoding, Lookup

_ROWS, _FETCHED_ENTRIES = (2500, 12_000), 2**19  # the residuals used: more, if rows are narrow
# With so many rows for each degree of freedom, the mean leverage serves for every row.
_ROWS_A_DOF = 50
_LEVELS = np.linspace(0, 1, 1001)
_MOST_TARGETS = 8  # with more, each one's scale depends on its prediction alone


@dataclass(frozen=True)
class Calibration:
    """For one target: the log of its noise's scale, and the quantiles of noise over scale.

    That log is the sum of the coordinates of `by_column`, and of `by_prediction`.
    """

    by_column: Encoding | None
    by_prediction: Lookup | None
    quantiles: Array

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        by_column, by_prediction = state["by_column"], state["by_prediction"]
        return cls(
            by_column and Encoding.restore(by_column),
            by_prediction and Lookup(**by_prediction),
            state["quantiles"],
        )

    def interval(self, X: Any, predicted: Array, coverage: float) -> Array:
        logs = np.zeros(len(predicted))
        if self.by_column is not None:
            logs += by_row(partial(_row_sums, self.by_column), X)
        if self.by_prediction is not None:
            logs += self.by_prediction(predicted[:, None])[:, 0]
        low, high = np.interp([(1 - coverage) / 2, (1 + coverage) / 2], _LEVELS, self.quantiles)
        return predicted[:, None] + np.outer(np.exp(logs), [min(low, 0), max(high, 0)])


def _row_sums(encoding: Encoding, tile: Any) -> Any:
    return encoding(tile).sum(axis=1)


def _most_rows(sample: Sample) -> int:
    return int(np.clip(_FETCHED_ENTRIES // sample.X.shape[1], *_ROWS))


def _on_splits(spectrum: Spectrum, Y: Array, ridge: float) -> tuple[Sample, Array]:
    """Rows on the test sides of the user's splits, and what the training sides predict there."""
    factor, sample, m = spectrum.factor, spectrum.factor.sample, spectrum.factor.rank
    tested = [np.flatnonzero(split.test) for split in sample.splits]
    stride = sum(map(len, tested)) // _most_rows(sample) + 1
    places, predicted = [], []
    for split, rows in zip(sample.splits, tested, strict=True):
        moments = factor.moments(split.train, Y)[0][: m + 1]
        vectors = spectrum.vectors
        gram = vectors.T @ moments[:, : m + 1] @ vectors + ridge * np.eye(vectors.shape[1])
        coef = spectrum.basis @ solve(gram, vectors.T @ moments[:, m + 1 :], assume_a="sym")
        places.append(rows[::stride])
        predicted.append(factor.values_on(sample.fetched(places[-1]), coef))
    return sample.fetched(np.concatenate(places)), np.concatenate(predicted)


def _held_out(
    spectrum: Spectrum, objective: ScaledLoss, coef: Array, dof: float
) -> tuple[Sample, Array]:
    """Some rows of the sample, and what a fit that had not seen them would predict there."""
    sample, Y = spectrum.factor.sample, objective.data
    if not sample.splits and dof * _ROWS_A_DOF < sample.size:
        places = np.arange(0, len(Y), len(Y) // _most_rows(sample) + 1)
        residuals = Y[places] - spectrum.factor.values_on(some := sample.fetched(places), coef)
        return some, Y[places] - residuals / (1 - dof / sample.size)
    if (
        objective.loss is loss_functions.HUBER
    ):  # which is least squares on targets pulled in to its bend
        fitted = spectrum.factor.tiles.values(coef)
        spectrum = spectrum.with_targets(Y := fitted + np.clip(Y - fitted, -1, 1))
    ridge = equivalent_ridge(spectrum, dof)
    if sample.splits:
        return _on_splits(spectrum, Y, ridge)
    places = np.arange(0, len(Y), len(Y) // _ROWS[0] + 1)
    return sample.fetched(places), leave_one_out(spectrum, Y, ridge, places)


def _calibrate(
    sample: Sample, encoding: Encoding | None, terms: Array, predicted: Array, y: Array
) -> Calibration:
    residuals, last = y - predicted, terms.shape[1]
    used = {} if encoding is None else additive_terms(encoding, sample)
    terms = np.column_stack([terms, predicted])
    logs, counts = log_sizes(residuals, sample.weights), sample.size * sample.weights
    given = used | {last: 0}, logs, counts, sample.fold_shares(), sample.folds
    lookups, scales = local_scale(terms, *given)
    by_prediction = (
        replace(lookups.pop(), column=0) if lookups and lookups[-1].column == last else None
    )
    by_column = None
    if encoding is not None and lookups:
        by_column = replace(encoding, kept=np.empty(0, np.intp), lookups=tuple(lookups))
    quantiles = conformal_quantiles(residuals / scales, sample.weights, sample.size, _LEVELS)
    return Calibration(by_column, by_prediction, quantiles)


def calibrations(
    spectrum: Spectrum, objective: ScaledLoss, coef: Array, dof: float, leverage: float
) -> list[dict[str, Any]]:
    """The state of a `Calibration` for each target of `coef`, which has `dof` of freedom.

    The held-out residuals still lack the share `leverage`, which the transform has fitted.
    """
    some, predicted = _held_out(spectrum, objective, coef, dof)
    predicted = objective.offset + objective.unit * predicted
    predicted = some.y - (some.y - predicted) / (1 - leverage)
    encoding, terms = None, np.empty((len(some.rows), 0))
    if not spectrum.factor.kernel.is_given and predicted.shape[1] <= _MOST_TARGETS:
        robust = robust_encoding(some, short_tails=True)
        if additive_terms(robust, some):
            encoding, terms = robust, robust.terms(some.X)
    pairs = zip(predicted.T, some.y.T, strict=True)
    return [asdict(_calibrate(some, encoding, terms, *pair)) for pair in pairs]
