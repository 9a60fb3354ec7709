"""Stochastic gradient steps on the validation loss, with a normal prior on each parameter."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from ..._design import Array
from .parameters import Parameters

_MOMENTUM, _MEMORY = 0.7, 0.9


@dataclass(frozen=True)
class _Rule:
    """A parameter's largest step, and its prior's precision in nats, about `mean`.

    A mean of None is the parameter's usual value for this data.
    """

    rate: float
    precision: float
    mean: float | None = 0.0
    bounds: tuple[float, float] = (-np.inf, np.inf)


# Chosen on the development tables of benchmarks/kernel_tables.py, and on others like them.
_RULES = {
    "gamma": _Rule(0.5, 4.0, None),
    "ridge": _Rule(0.5, 0.2, np.log(0.1)),
    "nu": _Rule(0.5, 1.0, None, (np.log(0.05), 12)),
    "scales": _Rule(0.25, 4.0),
    "to_ranks": _Rule(0.08, 2.0, 0.5),
    "log_slopes": _Rule(0.25, 1.5),
    "mixing": _Rule(0.15, 100.0),  # for each column of the matrix as a whole
}


def _step_scales(name: str, squares: Array) -> Array:
    """The squared gradients by which steps are divided.

    Each borrows from its like, so that a parameter with next to no gradient hardly moves.
    """
    if name == "mixing":
        return np.full_like(squares, squares.mean() * len(squares))
    typical = squares.sum() / max(np.count_nonzero(squares), 1)
    if name == "log_slopes":
        used = np.maximum(np.count_nonzero(squares, axis=1), 1)
        return (squares + (squares.sum(axis=1) / used)[:, None]) / 2 + 0.2 * typical
    return squares + 0.1 * typical


def descend(
    start: Parameters,
    names: Collection[str],
    gradient: Callable[[Parameters], Parameters],
    steps: int,
    size: float,
    usual: Parameters,
    least_ridge: float,
) -> Iterator[Parameters]:
    """Adam's iterates, on the named parameters, with steps that shrink to nothing.

    `gradient` is that of a mean over `size` observations.
    """
    parameters = dict(start)
    means = {name: np.zeros_like(start[name]) for name in names}
    squares = {name: np.zeros_like(start[name]) for name in names}
    for step in range(1, steps + 1):
        slopes, pace = gradient(parameters), min(1, 2 * (steps + 1 - step) / steps)
        for name in names:
            rule, value = _RULES[name], parameters[name]
            precision = rule.precision * (len(value) if name == "mixing" else 1)
            centre = usual[name] if rule.mean is None else rule.mean
            slope = size * slopes[name] + precision * (value - centre)
            means[name] += (1 - _MOMENTUM) * (slope - means[name])
            squares[name] += (1 - _MEMORY) * (_step_scales(name, slope**2) - squares[name])
            # The floor keeps rounding error from being magnified into whole steps.
            spread = np.sqrt(squares[name] / (1 - _MEMORY**step)) + 0.01
            moved = value - rule.rate * pace * means[name] / (1 - _MOMENTUM**step) / spread
            parameters[name] = np.clip(moved, *rule.bounds)
        parameters["ridge"] = np.maximum(parameters["ridge"], np.log(least_ridge))
        yield dict(parameters)
