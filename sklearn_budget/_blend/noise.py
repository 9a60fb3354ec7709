"""Learning from the held-out residuals how far a regressor's predictions may be out."""

import numpy as np
from scipy import sparse

from .._design import Array
from .._kernel.local_scale import conformal_quantiles, local_scale, log_sizes
from .._kernel.sample import N_FOLDS
from .._table.screening import most_telling
from .correction import best_correction
from .distinct import DistinctRows
from .fitted.correction import Correction, corrected
from .fitted.intervals import LEVELS, Noise, ScaleTerm, local_scales
from .objectives import AbsoluteErrorObjective

#: Distinct rows, and the blend's predictions for them.
HeldOut = tuple[Array, Array]

_MOST_ROWS, _LEAST_ROWS = 10_000, 50  # to learn the scale from
_MOST_COLUMNS, _MOST_SEARCHED, _MOST_LEVELS = 8, 200, 500
# The scale is fitted with a floor and with shrinkage, so a power of it may fit the tails better.
_POWERS, _ENDS = (1.0, 0.8, 1.2, 1.4, 1.7), np.array([0.025, 0.1, 0.9, 0.975])
_SLACK = 2e-3  # of the mean residual, which is more than a correction's rounding
_PRIOR_ROWS = 10  # toward which a level's mean is shrunk, to compare its column with others


class _Residuals:
    """Of the rows as they came, in the user's units and times any exposure."""

    def __init__(
        self, distinct: DistinctRows, held_out: HeldOut, to_median: Correction | None = None
    ) -> None:
        (rows, predicted), given = held_out, distinct.given
        turns, own = distinct.as_given(rows)
        some = np.random.default_rng(0).permutation(len(own))[:_MOST_ROWS]
        turns, own, (y, weights) = turns[some], own[some], given.observed
        self.predicted = predicted[turns] * distinct.y_unit
        if given.counts is not None:
            self.predicted *= given.counts.exposure[own]
        self.matrix, self.y, self.to_median = given.matrix[own], y[own], to_median
        self.shares = np.ones(len(own)) if weights is None else weights[own] / weights[own].max()
        self.shares /= self.shares.sum()
        alike = (rows if distinct.same_x is None else distinct.same_x[rows])[turns]
        units = alike if given.groups is None else given.groups[own]
        self.folds = np.random.default_rng(1).integers(N_FOLDS, size=units.max() + 1)[units]
        #: As many independent rows of equal weight would say as much. Copies count once.
        self.size = 1 / np.square(np.bincount(alike, self.shares)).sum()

    @property
    def values(self) -> Array:
        return self.y - corrected(self.predicted, self.to_median)

    def quantiles(self, scales: Array) -> Array:
        return conformal_quantiles(self.values / scales, self.shares, self.size, LEVELS)

    def interval_loss(self, scales: Array) -> float:
        """The pinball loss of the usual ends, as a likelihood, so that no scale dominates."""
        ends = conformal_quantiles(values := self.values / scales, self.shares, self.size, _ENDS)
        above = ends[:, None] - values
        losses = (np.maximum(above, 0) - _ENDS[:, None] * above) @ self.shares
        return float(np.log(losses.sum() + 1e-300) + np.sum(self.shares * np.log(scales)))


def learn_noise(
    distinct: DistinctRows, held_out: HeldOut, latest: HeldOut | None, *, is_local: bool
) -> Noise:
    """Unless `is_local`, every row gets the same scale, which takes no time to learn."""
    residuals, terms, scales = _Residuals(distinct, held_out), list[ScaleTerm](), np.ones(1)
    if is_local and residuals.size >= _LEAST_ROWS:
        given = residuals.predicted, residuals.y, residuals.shares
        residuals.to_median = best_correction(AbsoluteErrorObjective(), *given)
        terms, scales = _scale_terms(distinct, residuals)
    quantiles, later_quantiles = residuals.quantiles(scales), None
    if latest is not None:
        later = _Residuals(distinct, latest, residuals.to_median)
        found = later.quantiles(local_scales(terms, later.matrix, later.predicted))
        # One period's drift says how far the next may drift, but not which way.
        drift, centre = (np.interp(0.5, LEVELS, each) for each in (found, quantiles))
        mirrored = found - 2 * (drift - centre)
        both = np.quantile(np.concatenate([found, mirrored]), LEVELS)
        later_quantiles = np.where(LEVELS < 0.5, *np.sort([both, quantiles], axis=0))
    return Noise(
        to_median=residuals.to_median,
        terms=terms,
        quantiles=quantiles,
        slack=_SLACK * float(residuals.shares @ np.abs(residuals.values)),
        n_rows=round(residuals.size),
        later_quantiles=later_quantiles,
    )


def _scale_terms(distinct: DistinctRows, residuals: _Residuals) -> tuple[list[ScaleTerm], Array]:
    """Of the prediction and the few columns that say most, with the rows' cross-fitted scales."""
    X, layout = residuals.matrix, distinct.given.layout
    logs = log_sizes(residuals.values, residuals.shares)
    columns: list[int] = []
    if not sparse.issparse(X):
        usable = (j for j in range(X.shape[1]) if layout.categories.get(j, 0) <= _MOST_LEVELS)
        columns = [j for j in usable if j not in layout.texts and not np.isnan(X[:, j]).all()]
        columns = most_telling(X, columns, logs[:, None], _MOST_SEARCHED)
        columns = _most_telling(X, columns, layout.categories, logs)
    terms = np.column_stack([*(X[:, j] for j in columns), residuals.predicted]).astype(np.float64)
    terms = np.where(np.isnan(terms), missing := np.nanmedian(terms, axis=0), terms)
    sizes = dict(enumerate([*(layout.categories.get(j, 0) for j in columns), 0]))
    # The prediction is fitted first, since the columns may only stand in for it.
    sizes = dict(reversed(sizes.items()))
    counts, in_fold = residuals.size * residuals.shares, np.eye(N_FOLDS)[residuals.folds]
    lookups, scales = local_scale(terms, sizes, logs, counts, in_fold, residuals.folds)
    power = min(_POWERS, key=lambda power: residuals.interval_loss(scales**power))
    return [
        ScaleTerm(
            column=[*columns, None][lookup.column],
            missing=float(missing[lookup.column]),
            knots=lookup.knots,
            values=power * lookup.values[0, :, 0],
        )
        for lookup in lookups
    ], scales**power


def _most_telling(X: Array, columns: list[int], levels: dict[int, int], logs: Array) -> list[int]:
    """A category is judged by each row's mean over the other rows of its level."""
    some, centred = X[:, columns].astype(np.float64), logs - logs.mean()
    for place, column in enumerate(columns):
        if column in levels:
            codes = some[:, place].astype(np.intp)
            others = np.bincount(codes, centred)[codes] - centred
            some[:, place] = others / (np.bincount(codes)[codes] - 1 + _PRIOR_ROWS)
    places = most_telling(some, list(range(len(columns))), logs[:, None], _MOST_COLUMNS)
    return [columns[place] for place in places]
