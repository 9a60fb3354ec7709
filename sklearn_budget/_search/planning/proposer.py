"""Which candidates to try next: those that teach the most about the final choice, for their cost."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from ..space import Space
from ..trials import History
from .forecast import Forecast
from .gaussian import Points

POOL = 300  # about so many candidates are forecast in one round of planning
NEIGHBOURS, STEP = 30, 0.2  # proposed around each new leader, and how far along each coordinate


class Pool:
    """The candidates worth a forecast: the leader's neighbours, and a fair sample of the rest."""

    def __init__(self, space: Space) -> None:
        self._space, self._rng = space, np.random.default_rng(0)
        self._visited: set[tuple[int, int]] = set()

    def around(self, leader: int, history: History) -> np.ndarray:
        space, rng = self._space, self._rng
        if (
            space.support is not None
            and (visit := (leader, len(history) // NEIGHBOURS)) not in self._visited
        ):
            self._visited.add(visit)
            params = space.params[leader]
            space.add([space.support.neighbour(params, STEP, rng) for _ in range(NEIGHBOURS)])
        others = rng.choice(len(space), min(len(space), 20 * POOL), replace=False)
        others = others[~np.isin(others, list(history.summaries))]
        near = others[np.argsort(space.distances(leader, others))[: POOL // 2]]
        return np.union1d(near, others[: POOL // 2])


def most_informative(
    forecast: Forecast, finals: Points, options: Points, costs: np.ndarray, running: Points
) -> Iterator[int]:
    """Positions in `options`, best first, each supposing that the earlier ones will be made.

    This is the knowledge gradient: a trial is worth the rise that it is expected to bring in the
    final model's merit, by changing which candidate is chosen. `finals` are the final models on
    offer, the leader's first.
    """
    points = tuple(map(np.concatenate, zip(options, running, finals, strict=True)))
    count, first_final = len(costs), len(points[0]) - len(finals[0])
    covariance, noise = forecast.process.covariance(points), forecast.noise(points[1])
    merits, is_open = forecast.merits(finals), np.isfinite(costs)

    def suppose_known(index: int) -> None:
        column = covariance[index] / math.sqrt(max(covariance[index, index], 0) + noise[index])
        covariance[:] -= np.outer(column, column)

    for index in range(count, first_final):
        suppose_known(index)
    while is_open.any():
        spread = np.sqrt(np.maximum(np.diag(covariance)[:count], 0) + noise[:count])
        shifts = covariance[first_final:, :count] / spread  # for each deviation of a result
        swing = np.maximum(np.abs(shifts - shifts[0]), 1e-12)
        lead = (merits - merits[0])[:, None] / swing
        # Only a candidate's own trial can make it the winner, however good its forecast is.
        z = np.clip(np.where(finals[0][:, None] == options[0], lead, -np.abs(lead)), -30, None)
        gains = (swing * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))).max(axis=0)
        best = int(np.where(is_open, gains / costs, -1).argmax())
        yield best
        is_open &= options[0] != options[0][best]
        suppose_known(best)
