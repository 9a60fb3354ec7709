"""The best value of one number, by a score that is noisy and has no slope."""

from collections.abc import Callable

import numpy as np

_COARSE, _FINE = 11, 9  # points. The fine ones span two coarse steps
_ORDER = [
    5,
    7,
    3,
    9,
    1,
    6,
    4,
    8,
    2,
    10,
    0,
]  # so that a search which is cut short has seen the middle
N_CALLS = _COARSE + _FINE


def smoothed_best(
    score: Callable[[float], float],
    start: float,
    low: float,
    high: float,
    has_time: Callable[[], bool],
) -> float:
    """The peak of the smoothed score, or `start` unless that peak stands above the noise.

    When time runs out, it is the best of the values tried so far.
    """

    def scores(values: np.ndarray) -> np.ndarray:
        return np.array([score(value) if has_time() else np.nan for value in values.tolist()])

    coarse = np.linspace(low, high, _COARSE)
    step = coarse[1] - coarse[0]
    coarse = np.concatenate([[start], coarse[_ORDER]])
    if np.isnan(found := scores(coarse)).all():
        return start
    peak = coarse[np.lexsort((np.abs(coarse - start), -found))[0]]
    fine = np.linspace(max(peak - step, low), min(peak + step, high), _FINE)
    if not low <= peak <= high or not np.isfinite(near := scores(fine)).all():
        return float(peak)
    places = np.arange(_FINE)
    kernel = np.exp(-np.square(places[:, None] - places) / 2)
    smoothed = kernel @ near / kernel.sum(axis=1)
    noise = np.median(np.abs(np.diff(near, 2))) / 2
    best = int(smoothed.argmax())
    return start if found[0] >= max(smoothed[best], near[best] - noise) else float(fine[best])
