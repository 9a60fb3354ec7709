"""Boosting from start to stop: in closed form for the squared loss, and step by step otherwise."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._common import loss_functions
from .._design import Array, spans
from .implicit import BoostingState, ImplicitSteps
from .objectives import ScaledLoss
from .paths import Path, coefficients, recorded_path, spectral_path
from .sample import Split
from .spectrum import Spectrum, decompose
from .stopping import Evidence
from .trace import Trace, last_step, squared_trace

# A doubling of the steps is idle if it gains less than this share of the risk, or of the first.
_RELATIVE_GAIN, _ABSOLUTE_GAIN = 2e-3, 5e-4


@dataclass(frozen=True)
class BoostingOptions:
    """How to boost. `rule` is None for exactly `limit` steps; `splits` are there to validate on."""

    rate: float
    limit: float
    average: bool
    intercept: bool
    rule: Callable[[Evidence], float] | None
    splits: Sequence[Split]
    known_noise: Array | None
    say: Callable[[str], None]
    seconds_left: Callable[[], float]

    def evidence(self, trace: Trace, spectrum: Spectrum) -> Evidence:
        dependent = bool(spectrum.factor.sample.splits)
        return Evidence(trace, spectrum.values, self.rate, self.known_noise, dependent)


def boost_squared(
    spectrum: Spectrum, objective: ScaledLoss, options: BoostingOptions
) -> tuple[Path, Evidence]:
    trace = squared_trace(
        spectrum, options.rate, None if options.splits else objective.data, average=options.average
    )
    if options.splits:
        Y = objective.trained_data(spectrum.factor.sample)
        losses = [_held_out(spectrum, Y, split, trace.steps, options) for split in options.splits]
        trace = replace(
            trace, held_out=np.sum(losses, axis=0) / sum(s.test.sum() for s in options.splits)
        )
    path = spectral_path(spectrum, options.rate, average=options.average)
    return path, options.evidence(trace, spectrum)


def _held_out(
    whole: Spectrum, Y: Array, split: Split, steps: Array, options: BoostingOptions
) -> Array:
    """The loss on a split's test side after each number of steps on its training side."""
    factor = whole.factor
    part = decompose(factor, factor.trained_moments(split.train, Y), intercept=options.intercept)
    path = spectral_path(part, min(options.rate, 1 / part.values[0]), average=options.average)

    batches = spans(0, len(steps), max(1, 512 // Y.shape[1]))
    coefs = (coefficients(path, steps[batch]).reshape(factor.rank + 1, -1) for batch in batches)
    sweep = partial(factor.trained_tiles.sweep, only=split.test)
    return np.concatenate([sweep(coef, _squared_errors, Y, split.test)[0] for coef in coefs])


def _squared_errors(z: Array, Y: Array, weights: Array) -> tuple[Array, None]:
    errors = z.reshape(len(z), -1, Y.shape[1]) - Y[:, None]
    return weights @ np.einsum("isk,isk->is", errors, errors) / 2, None


def boost_stepwise(
    spectrum: Spectrum, objective: ScaledLoss, options: BoostingOptions
) -> tuple[Path, Evidence]:
    """Descend until the risk has stopped falling, and the rule has named a step already made."""
    stepper = ImplicitSteps(spectrum, objective, options.splits, options.seconds_left)
    pace = options.rate * objective.steepest
    # The risk can be flat for a long while at first. The squared loss shows for how long.
    stand_in = squared_trace(spectrum, pace)
    risks = stand_in.gcv
    earliest = stand_in.steps[np.argmax(risks <= 0.8 * risks.min() + 0.2 * risks[0])]
    last = options.limit
    if options.rule is not None:
        last = min(last, 1024 * last_step(spectrum, pace))
    iterates = stepper.descend(options.rate, last)
    steps: list[int] = []
    states: list[BoostingState] = []

    def traced() -> Trace:
        trace = _trace(spectrum, objective, options, np.array(steps, dtype=float), states)
        return _without_outliers(trace) if objective.loss is loss_functions.HUBER else trace

    for step, state in _averaged(stepper, iterates) if options.average else iterates:
        steps.append(step)
        states.append(replace(state, theta=state.theta[:, 0].copy(), gradient=np.empty(0)))
        if step & (step - 1):
            continue
        evidence = options.evidence(trace := traced(), spectrum)
        risks = trace.risk
        options.say(f"step {step:,}: loss {trace.loss[-1]:.4g}, risk {risks[-1]:.4g}")
        if options.rule is not None and step >= earliest:
            gain = risks[trace.steps <= max(step / 4, 1)].min() - risks.min()
            idle = _RELATIVE_GAIN * risks.min()
            idle += _ABSOLUTE_GAIN * risks[0] * bool(objective.least_dispersion)
            rising = risks[-1] > risks.min() + 2 * idle
            if step >= 4 and (rising or not gain > 2 * idle) and options.rule(evidence) <= step:
                break
    else:
        evidence = replace(options.evidence(traced(), spectrum), out_of_time=steps[-1] < last)
    coefs = np.tensordot(np.array([state.theta for state in states]), spectrum.basis, (1, 1))
    return recorded_path(evidence.trace.steps, coefs.transpose(0, 2, 1).copy()), evidence


def _without_outliers(trace: Trace) -> Trace:
    """Huber's losses, less the constant that far outliers add to them.

    The rules judge a gain by its share of the risk, so that constant would hide every gain. What
    is left at the best iterate is at most twice what normal noise of the same dispersion gives.
    """
    best = trace.gcv.argmin()
    trace = replace(trace, loss=trace.loss - max(trace.loss[best] - trace.dispersion[best], 0))
    if trace.held_out is None:
        return trace
    best = trace.held_out.argmin()
    usual = replace(trace, loss=trace.dispersion / 2).gcv[best]
    return replace(trace, held_out=trace.held_out - max(trace.held_out[best] - 2 * usual, 0))


def _averaged(
    stepper: ImplicitSteps, iterates: Iterator[tuple[int, BoostingState]]
) -> Iterator[tuple[int, BoostingState]]:
    """The running mean, taking the plain steps inside a long one to lie on its chord."""
    done, total, before = 0, np.zeros(1), np.zeros(1)
    for step, state in iterates:
        total = total + (step - done) * (state.theta + before) / 2 + (state.theta - before) / 2
        done, before = step, state.theta
        yield step, stepper.at(total / step)


def _trace(
    spectrum: Spectrum,
    objective: ScaledLoss,
    options: BoostingOptions,
    steps: Array,
    states: list[BoostingState],
) -> Trace:
    curvature = np.maximum([state.curvature[0].mean() for state in states], 1e-12)
    slopes = np.array([state.slopes for state in states])
    # The smoother of the linearised iteration, in which each step is shortened by the curvature.
    travel = options.rate * np.cumsum(curvature * np.diff(steps, prepend=0))
    filters = -np.expm1(-np.outer(travel / (1 + options.average), spectrum.values))
    return Trace(
        spectrum.factor.sample.size,
        steps,
        loss=np.array([state.losses[0] for state in states]),
        slopes=slopes,
        curvature=curvature,
        dispersion=np.maximum(slopes.sum(axis=1) / curvature, objective.least_dispersion),
        dof=filters.sum(axis=1),
        dof2=np.square(filters).sum(axis=1),
        norm=np.array([math.sqrt(np.sum(p.theta**2) / p.theta.shape[1]) for p in states]),
        held_out=np.array([state.held_out for state in states]) if options.splits else None,
    )
