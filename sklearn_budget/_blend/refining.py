"""The last word of a scorer of numbers or probabilities, which the search's loss only stood for."""

from collections.abc import Callable

import numpy as np

from .._design import Array
from .blending import Blend, Blender, Shares, Trials
from .line_search import smoothed_best

_FURTHER_STEPS = 12
_PROVEN = 3.0  # standard errors, on the very rows that chose the weights
_GROUPS, _LEAST_GROUP_ROWS = 5, 40


def refined_shares(
    blender: Blender, trials: Trials, blend: Blend, has_time: Callable[[], bool], *, ranks: bool
) -> Shares:
    """Weights that score clearly better than the blend's own, or else those.

    If the scorer only `ranks` the rows, the log loss is a less noisy guide to the same end, so the
    gain must be proven.
    """
    shares, n_splits = _climbed(blender, trials, blend, has_time), blend.n_splits_compared
    if shares is blend.weights:
        return shares
    rows, before = blender.held_out(trials, blend.weights, n_splits)
    after = blender.held_out(trials, shares, n_splits)[1]
    gain = _gain_over_noise(blender, rows, before, after, has_time)
    is_clear = gain > _PROVEN if ranks else not gain <= 1
    return shares if is_clear else blend.weights


def best_rescaling(
    blender: Blender, rows: Array, predicted: Array, has_time: Callable[[], bool]
) -> tuple[float, float]:
    """A factor, or else a shift, for a blend's numbers. It is (1, 0) without a clear gain."""

    def rescaled(factor: float, shift: float) -> Array:
        return np.maximum(factor * predicted + shift, blender.least)

    def score(factor: float, shift: float) -> float:
        return blender.score_of(rows, rescaled(factor, shift)) if has_time() else np.nan

    reach = float(np.abs(blender.y[rows] - predicted).mean())
    found = [(1.0, smoothed_best(lambda shift: score(1, shift), 0, -reach, reach, has_time))]
    if blender.least >= 0 and predicted.any():
        reach = np.log1p(reach / predicted.mean())
        log = smoothed_best(lambda log: score(np.exp(log), 0), 0, -reach, reach, has_time)
        found.append((float(np.exp(log)), 0.0))
    best = max(found, key=lambda each: np.nan_to_num(score(*each), nan=-np.inf))
    if best == (1, 0) or _gain_over_noise(blender, rows, predicted, rescaled(*best), has_time) <= 1:
        return 1.0, 0.0
    return best


def _climbed(
    blender: Blender, trials: Trials, blend: Blend, has_time: Callable[[], bool]
) -> Shares:
    """Move the weights towards whichever candidate raises the score, while one does."""
    shares, n_splits = blend.weights, blend.n_splits_compared
    if not has_time():
        return shares
    best = blender.score(trials, shares, n_splits)  # NaN if the scorer refuses this blend
    for step in (1.0, *[0.25] * _FURTHER_STEPS):
        start = shares
        for candidate in sorted(blend.errors, key=blend.errors.__getitem__):
            if not has_time():
                return shares
            moved = {c: w * (1 - step) for c, w in start.items() if step < 1}
            moved[candidate] = moved.get(candidate, 0) + step
            score = blender.score(trials, moved, n_splits) if blender.can_afford(moved) else np.nan
            if np.isfinite(score) and not score <= best + 1e-12 * abs(best):
                shares, best = moved, score
        if shares is start and step < 1:
            break
    return shares


def _gain_over_noise(
    blender: Blender, rows: Array, before: Array, after: Array, has_time: Callable[[], bool]
) -> float:
    """The gain over its standard error among a few groups of rows. NaN if that cannot be told."""
    order, gains = np.argsort(blender.y[rows], kind="stable"), []
    if len(rows) < _GROUPS * _LEAST_GROUP_ROWS or not blender.has_each_class(rows, _GROUPS):
        return np.nan
    for group in (np.sort(order[first::_GROUPS]) for first in range(_GROUPS)):
        if not has_time():
            return np.nan
        scores = [blender.score_of(rows[group], each[group]) for each in (before, after)]
        gains.append(scores[1] - scores[0])
    return float(np.mean(gains) / (np.std(gains, ddof=1) / np.sqrt(_GROUPS) or 1e-300))
