"""The covariance of a fitted model's coefficients, from its loss's derivatives at each row."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError

from .. import losses
from .._design import Array, Design, spans
from .datafit import Datafit
from .hessian import AnyHessian, Hessian, SoftmaxHessian, contrasts
from .penalty import QuadraticPenalty
from .preconditioners.factors import Cholesky, Spectral

_HELD_ENTRIES = 2**22  # of the groups' gradients at once
_OFF_THE_FIT = 0.1  # standard errors, between a model and the fit to the rows that were given
_ENDLESS = 0.5  # a change of some row's predictor
_KNOWN_DISPERSION = losses.Poisson, losses.Binomial, losses.NegativeBinomial


def _group_sums(members: sparse.csr_array, block: Any, start: int, scale: Array) -> Array:
    mixing = sparse.csr_array(members[:, start : start + block.n_rows].multiply(scale))
    return block.combine(mixing, np.float64)


@dataclass(frozen=True)
class FittedLoss:
    """`repeats` says how many independent observations each row's weight is shared among.

    Matrices are over the design's columns, and for three classes or more their `contrasts`.
    """

    rows: Hessian
    datafit: Datafit
    repeats: Array
    coef: Array
    penalty: QuadraticPenalty

    @property
    def _design(self) -> Design:
        return self.rows.design

    @property
    def basis(self) -> Array:
        return contrasts(len(self.coef)) if len(self.coef) > 1 else np.ones((1, 1))

    @cached_property
    def _predictors(self) -> Array:
        z = self.datafit.plus_offset(self._design.forward(self.coef))
        return np.where(self.rows.weights[:, None] > 0, z, 0)

    @cached_property
    def _derivatives(self) -> tuple[Array, Array]:
        _, slope, curvature = self.datafit.derivatives(self._predictors)
        return slope @ self.basis.T, curvature

    def is_minimum(self, inverse: Array, dispersion: float) -> bool:
        """Whether Newton's step is nothing beside the standard errors, or beside the fit."""
        data = self._design.backward(self._derivatives[0] * self.rows.weights[:, None])
        gradient = (data + self.penalty.diagonal * (self.basis @ self.coef)).ravel()
        size = self.rows.weights @ np.vecdot(self._derivatives[1], self._predictors**2)
        step = inverse @ gradient
        if self.datafit.is_likelihood:  # Where a coefficient has no finite best, steps stay long.
            moves = self._design.forward(step[None])[self.rows.weights > 0]
            if np.abs(moves).max() > _ENDLESS:
                return False
        return gradient @ step <= max(_OFF_THE_FIT**2 * dispersion, 1e-11 * size)

    def _curvature(self, *, expected: bool) -> Array:
        loss, z, y = self.datafit.loss, self._predictors[:, 0], self.datafit.y
        if expected and losses._is_deviance(loss):
            return loss._information(z)
        if isinstance(loss, losses.Tweedie) and loss.power > 2:  # its `derivatives` give the mean
            low, high = 1 - loss.power, 2 - loss.power
            return high * np.exp(high * z) - low * y * np.exp(low * z)
        return self._derivatives[1][:, 0]

    def inverse_hessian(self, *, expected: bool) -> tuple[Array, Array | None]:
        """With the penalty. If it is singular: its pseudo-inverse, and its flat directions."""
        weights, penalty = self.rows.weights, self.penalty.repeated(len(self.basis))
        hessian: AnyHessian
        if len(self.coef) > 1:
            hessian = SoftmaxHessian(self._design, weights, self._derivatives[1])
            gram = hessian.gram(np.float64)
        else:
            signed = weights * self._curvature(expected=expected)
            hessian = Hessian(self._design, np.maximum(signed, 0))
            gram = hessian.gram(np.float64)
            if signed.min() < 0:
                gram = gram - self._design.gram(np.maximum(-signed, 0), np.float64)
        factor: Cholesky | Spectral
        try:
            factor = Cholesky(gram, penalty.diagonal, np.float64)
        except LinAlgError:
            factor = Spectral(hessian.root(), penalty)
        half = factor.half  # which Cholesky's factor inverts itself to give
        return half.T @ half, factor.flat

    def dispersion(self, residual_rows: float) -> float:
        """Pearson's estimate, or Huber's for a loss that is no deviance; 1 where it is known."""
        loss, weights = self.datafit.loss, self.rows.weights
        if type(loss) in _KNOWN_DISPERSION:
            return 1.0
        squares, curvature = self._derivatives[0][:, 0] ** 2, self._curvature(expected=True)
        if not losses._is_deviance(loss):
            curvature = np.average(curvature, weights=weights)
        return float(weights @ (squares / curvature)) / residual_rows

    def spread_of_gradients(self, groups: Array | None) -> Array:
        """The sum of squares of the rows' gradients, or of their groups', numbered from zero."""
        slopes, weights, design = self._derivatives[0], self.rows.weights, self._design
        if groups is None:
            weights = weights / np.sqrt(np.where(self.repeats > 0, self.repeats, 1))
            if slopes.shape[1] == 1:
                return design.gram((weights * slopes[:, 0]) ** 2, np.float64)
        rows = np.arange(design.n_rows)
        members = sparse.csr_array((weights, (rows if groups is None else groups, rows)))
        total = np.zeros((slopes.shape[1] * design.n_columns,) * 2)
        for part in spans(0, members.shape[0], _HELD_ENTRIES // len(total) + 1):
            add_up = partial(_group_sums, members[part])
            sums = np.hstack([design.sketch(add_up, slope.copy()) for slope in slopes.T])
            total += sums.T @ sums
        return total


def standard_errors(
    fitted: FittedLoss, *, is_classic: bool, groups: Array | None
) -> tuple[Array, bool]:
    """Of each output's intercept and slopes in turn, and whether the model is these rows' fit.

    They are NaN for coefficients that the data does not determine.
    """
    weights, basis, penalty = fitted.rows.weights, fitted.basis, fitted.penalty
    inverse, flat = fitted.inverse_hessian(expected=is_classic)
    # The degrees of freedom of the fit. An empty column has a stand-in penalty, and so gets none.
    freedom = len(inverse) - penalty.repeated(len(basis)).diagonal @ inverse.diagonal()
    freedom -= 0 if flat is None else len(flat)
    if not (residual_rows := (n := fitted.repeats.sum()) - freedom) > 1e-9:
        raise ValueError(
            "Standard errors need more rows than coefficients; "
            f"got {n:g} rows for {freedom:g} coefficients."
        )
    dispersion = fitted.dispersion(residual_rows)
    if is_classic:
        matrix = dispersion * inverse
    else:
        matrix = inverse @ fitted.spread_of_gradients(groups) @ inverse
    if groups is not None:  # The usual correction for few groups, as in Stata and statsmodels.
        count = np.count_nonzero(np.bincount(groups, weights))
        matrix *= count / (count - 1) * (n - 1) / residual_rows
    # From the design's shifted columns to the user's, with the intercept first.
    shift = fitted.rows.design.shift
    own = sparse.vstack([np.append(-shift, 1)[None], sparse.eye_array(len(shift), len(shift) + 1)])
    change = sparse.csr_array(sparse.kron(basis.T, own))
    errors = np.sqrt(np.maximum(change.multiply(change @ matrix).sum(axis=1), 0))
    errors[_undetermined(fitted, change, flat)] = np.nan
    return errors, fitted.is_minimum(inverse, dispersion)


def _undetermined(fitted: FittedLoss, change: sparse.csr_array, flat: Array | None) -> Array:
    """Which of the user's coefficients can move without changing the objective."""
    moments, penalty, copies = fitted.rows.moments, fitted.penalty, len(fitted.basis)
    is_free = ~moments.any(axis=0) & (penalty.strength * penalty.factors == 0)
    found = abs(change) @ np.tile(1.0 * is_free, copies) > 0
    if flat is not None:
        parts = np.abs(flat) * np.tile(np.sqrt(moments[1]), copies)
        flat = np.where(parts > 1e-8 * parts.max(axis=1, keepdims=True), flat, 0).T
        found |= np.any(np.abs(change @ flat) > 1e-8 * (abs(change) @ np.abs(flat)), axis=1)
    return found
