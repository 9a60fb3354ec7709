"""AdamW with a rate that falls to zero, a moving average of the weights, and early stopping."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .._design import Array
from .layers import Weights, backward, forward

_MOMENTUM, _MEMORY = 0.9, 0.95  # Adam's β₁ and β₂
_RATE_FACTORS = {"scales": 10.0, "embeddings": 4.0, "waves": 3.0, "mixtures": 2.0}
_WARM_UP, _FLAT = (
    0.03,
    0.3,
)  # shares of the training, by which the rate has risen and starts to fall
_CHECKS, _PATIENCE = 20, 5  # times that the average is judged, and that it may fail to improve
_AVERAGED_STEPS = 4  # between updates of the average, which reaches back by one check or so
_TINY = 1e-12  # added to each gradient, so that no moment fades into the slow subnormal numbers


@dataclass(frozen=True)
class Plan:
    """The rate reaches zero after `n_steps`, or at the `deadline` on `time.perf_counter`."""

    n_steps: int
    deadline: float
    batch_rows: int
    rate: float
    decay: float
    dropout: float
    seed: int


@dataclass(frozen=True)
class Trained:
    """`n_steps` is the length that the schedule turned out to have."""

    weights: Weights
    n_steps: int
    was_hurried: bool


class AdamW:
    """It keeps all the weights in one array, of which `weights` and `gradients` are views."""

    def __init__(self, weights: Weights, decay: float) -> None:
        self._shapes = {name: own.shape for name, own in weights.items()}
        self.flat = np.concatenate([own.ravel() for own in weights.values()], dtype=np.float32)
        self._gradient, self._mean, self._square, self._work = np.zeros((4, len(self.flat)), "f4")
        self.weights, self.gradients = self.views(self.flat), self.views(self._gradient)
        self._steps, self._decay, self._n_steps = self.views(self._work), decay, 0

    def views(self, flat: Array) -> Weights:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        parts = zip(self._shapes.items(), np.split(flat, ends[:-1]), strict=True)
        return {name: part.reshape(shape) for (name, shape), part in parts}

    def step(self, rate: float) -> None:
        """The moments are kept without their factors of 1 − β, which the step's size takes."""
        gradient, mean, square, work = self._gradient, self._mean, self._square, self._work
        self._n_steps += 1
        gradient += _TINY
        mean *= _MOMENTUM
        mean += gradient
        square *= _MEMORY
        square += np.square(gradient, out=work)
        np.sqrt(square, out=work)
        work += 1e-6
        np.divide(mean, work, out=work)
        of_mean, of_square = (
            (1 - beta) / (1 - beta**self._n_steps) for beta in (_MOMENTUM, _MEMORY)
        )
        work *= rate * of_mean / math.sqrt(of_square)
        for name, factor in _RATE_FACTORS.items():
            self._steps[name] *= factor
        self.flat *= 1 - rate * self._decay
        self.flat -= work


def _batches(n_rows: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    while True:
        yield from rng.permutation(n_rows)[: n_rows - n_rows % size].reshape(-1, size)


def _dropouts(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> Iterator[Array]:
    """Random stretches of one mask, since drawing a new one would cost a fifth of a step."""
    size = math.prod(shape)
    mask = (rng.random(2 * size, np.float32) >= share) / np.float32(1 - share)
    while True:
        yield mask[(first := rng.integers(size)) : first + size].reshape(shape)


def train(
    weights: Weights,
    dense: Array,
    levels: Array,
    slopes_of: Callable[[Array, Array], Array],
    judge: Callable[[Weights], float] | None,
    plan: Plan,
) -> Trained:
    """`slopes_of` takes a batch's outputs and its rows. `judge` gives the held-out loss."""
    rng, optimiser = np.random.default_rng(plan.seed), AdamW(weights, plan.decay)
    size, began = min(plan.batch_rows, len(dense)), time.perf_counter()
    shape = sum(name.startswith("layer") for name in weights) - 1, len(weights["layer 0"]), size
    dropouts, boost = _dropouts(shape, plan.dropout, rng), 1 / (1 - plan.dropout)
    average, best = optimiser.flat.copy(), optimiser.flat.copy()
    least, best_progress, n_checks, progress = math.inf, 0.0, 0, 0.0
    for step, rows in enumerate(_batches(len(dense), size, rng), 1):
        own = levels.take(rows, axis=0)
        kept = next(dropouts) if plan.dropout else None
        batch = forward(optimiser.weights, dense.take(rows, axis=0), own, kept)
        slopes = slopes_of(batch.outputs, rows) / size
        backward(optimiser.weights, batch, own, slopes, boost, optimiser.gradients)
        spent = (time.perf_counter() - began) / max(plan.deadline - began, 1e-9)
        progress = min(max(step / plan.n_steps, spent), 1)
        optimiser.step(plan.rate * min(progress / _WARM_UP, 1, (1 - progress) / (1 - _FLAT)))
        if step % _AVERAGED_STEPS == 0 or progress == 1:
            share = _AVERAGED_STEPS * _CHECKS * progress / step
            average += min(share, 1) * (optimiser.flat - average)
        if progress * _CHECKS < n_checks + 1:
            continue
        n_checks = int(progress * _CHECKS)
        loss = -progress if judge is None else judge(optimiser.views(average))
        if loss < least:
            least, best_progress, best = loss, progress, average.copy()
        if progress == 1 or progress > best_progress + _PATIENCE / _CHECKS:
            break
    n_steps = round(step / progress)
    was_hurried = n_steps < plan.n_steps / 2 and best_progress > 1 - _PATIENCE / _CHECKS
    return Trained(optimiser.views(best), n_steps, was_hurried)
