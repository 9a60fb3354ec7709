"""Gradient descent on any loss, with long runs of plain steps replaced by single implicit ones.

The step from t to 2t minimises ``loss(θ) + ‖θ − centre‖²/(2h)``, where the centre carries on half
of the last move and h is the rest of the step size. On a quadratic, that is within 0.02 of the
plain filter for every eigenvalue. So a million plain steps cost twenty small convex problems,
each preconditioned by the kernel's eigenvalues.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._common import loss_functions
from .._common.lbfgs import lbfgs_solve
from .._design import Array, filled, kept, map_ranges, side_by_side
from .objectives import ScaledLoss
from .sample import Split
from .spectrum import Spectrum

_PLAIN_STEPS = 64
_CHEAP_PASS = 2**18  # products: with more in a pass, only the first step is a plain one
_TOLERANCE = 0.15  # of an implicit step's length
_MOST_PASSES, _MOST_DEAR_PASSES = 12, 6
_MEMORY = 12
_STEPS_TO_COME = 6  # among which the passes that time still allows are shared


@dataclass(frozen=True)
class BoostingState:
    """Coefficients (eigenfunction, path, output), and what a pass finds there.

    Path 0 is trained on all rows, and each other one on the training side of a split.
    """

    theta: Array
    gradient: Array
    losses: Array
    held_out: float
    curvature: Array
    slopes: Array


def _respond(
    loss: loss_functions.ArrayLoss, start: Array, z: Array, data: Array, train: Array, test: Array
) -> tuple[Array, Array]:
    # Arrays are laid out as (output, path, row), since numpy is slow along a short last axis.
    k, paths, weights = len(start), train.shape[1], train.T
    value, slope, curvature = loss(z.T.reshape(k, -1).T + start, np.tile(data.T, paths).T)
    assert curvature is not None
    if loss == loss_functions.SOFTMAX:
        curvature *= 1 - curvature
    value, slope = value.reshape(paths, -1), slope.T.reshape(k, paths, -1)
    sums = [
        np.einsum("pi,pi->p", weights, value),
        [np.einsum("pi,pi->", test.T, value)],
        np.einsum("pi,kpi->pk", weights, curvature.T.reshape(slope.shape)).ravel(),
        slope[:, 0] ** 2 @ weights[0],
    ]
    return np.concatenate(sums), (slope * weights).reshape(k * paths, -1).T


def _product(matrix: Array, columns: Array) -> Array:
    """On our own threads. Those of BLAS would go on spinning, and slow the pass that follows."""
    columns, threads = columns.astype(matrix.dtype), matrix.size // 2**18
    return np.vstack(map_ranges(lambda i, j: matrix[i:j] @ columns, len(matrix), at_most=threads))


class ImplicitSteps:
    """Boosts on all rows and on each split at once, for as long as `seconds_left` allows."""

    def __init__(
        self,
        spectrum: Spectrum,
        objective: ScaledLoss,
        splits: Sequence[Split],
        seconds_left: Callable[[], float],
    ) -> None:
        self._spectrum, self._objective, self._seconds_left = spectrum, objective, seconds_left
        sample = spectrum.factor.sample
        weights = sample.trained.weights
        train = side_by_side(weights, *(s.train / s.train.sum() for s in splits))
        test = side_by_side(filled(weights, 0.0), *(s.test for s in splits))
        self._vectors = objective.trained_data(sample), kept(train), kept(test / (test.sum() or 1))
        self._shape = (len(spectrum.values), 1 + len(splits), len(objective.start))
        self._pairs: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)
        self._basis = spectrum.basis.astype(spectrum.factor.dtype, copy=False)
        self._passes, self._pass_seconds = 0, 1e-9
        self._cheap = len(weights) * self._shape[0] * self._shape[2] <= _CHEAP_PASS

    def at(self, theta: Array) -> BoostingState:
        objective, basis, (r, paths, k) = self._objective, self._basis, self._shape
        self._passes, began = self._passes + 1, time.perf_counter()
        coef = _product(basis, theta.swapaxes(1, 2).reshape(r, -1))
        respond = partial(_respond, objective.loss, objective.start)
        sums, pulled = self._spectrum.factor.trained_tiles.sweep(coef, respond, *self._vectors)
        losses, (held_out,), curvature, slopes = np.split(sums, np.cumsum([paths, 1, paths * k]))
        gradient = _product(basis.T, pulled).reshape(r, k, paths).swapaxes(1, 2).astype(np.float64)
        self._pass_seconds = time.perf_counter() - began
        return BoostingState(theta, gradient, losses, held_out, curvature.reshape(paths, k), slopes)

    def _passes_left(self) -> float:
        return self._seconds_left() / self._pass_seconds

    def descend(self, rate: float, last: float) -> Iterator[tuple[int, BoostingState]]:
        """The iterates after 1, 2, 3, … plain steps, then after twice as many each time."""
        plain = _PLAIN_STEPS if self._cheap else 1
        state = self.at(np.zeros(self._shape))
        steps, (earlier, behind) = 0, (0, state.theta)
        while steps < last and (not steps or self._passes_left() > 2):
            if steps < plain:
                steps, state = steps + 1, self.at(state.theta - rate * state.gradient)
                if steps == plain // 2:
                    earlier, behind = steps, state.theta
            else:
                stride = int(min(steps, last - steps))
                momentum = stride / (steps - earlier) / 4
                centre = state.theta + momentum * (state.theta - behind)
                earlier, behind = steps, state.theta
                steps, state = steps + stride, self._implicit(state, centre, 0.75 * rate * stride)
            yield steps, state

    def _implicit(self, state: BoostingState, centre: Array, h: float) -> BoostingState:
        """L-BFGS, whose curvature pairs are of the loss alone and so outlive the step."""

        def value(at: BoostingState) -> float:
            return at.losses.sum() + np.sum((at.theta - centre) ** 2) / (2 * h)

        most = _MOST_PASSES if self._cheap else _MOST_DEAR_PASSES
        origin = state.theta
        last_pass = self._passes + min(most, max(self._passes_left() / _STEPS_TO_COME, 2))
        while self._passes < last_pass:
            gradient = state.gradient + (state.theta - centre) / h
            metric = self._spectrum.values[:, None, None] * state.curvature + 1 / h
            direction = -self._inverse_hessian(gradient, metric, h)
            descent = np.sum(gradient * direction)
            travelled = np.sum((state.theta - origin) ** 2) / h
            if -descent <= max(_TOLERANCE**2 * travelled, 1e-14 * value(state)):
                break
            length = 1.0
            for _ in range(_MOST_PASSES):
                trial = self.at(state.theta + length * direction)
                rise = value(trial) - value(state)
                # In single precision the slope is still informative where the value is not.
                slope = np.sum((trial.gradient + (trial.theta - centre) / h) * direction)
                if rise <= 1e-4 * length * descent or slope <= 0:
                    self._pairs.append((trial.theta - state.theta, trial.gradient - state.gradient))
                    state = trial
                    break
                length *= np.clip(-descent * length / (2 * (rise - descent * length)), 0.1, 0.5)
        return state

    def _inverse_hessian(self, gradient: Array, metric: Array, h: float) -> Array:
        pairs = [(s, y + s / h) for s, y in self._pairs]
        return lbfgs_solve(lambda vector: vector / metric, pairs, gradient)
