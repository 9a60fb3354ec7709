"""Which candidates to try next: those that teach the most about the choice, for their cost."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..._engine.gaussian import Points, expected_gain
from ..._engine.space import Space
from ..._engine.support import NEIGHBOURS, STEP
from ..trials import SearchHistory, SearchTrial
from .forecast import Forecast

POOL = 300  # about so many candidates are forecast in one round of planning
CONTENDERS = 32  # of the pool, so many are weighed against each other


class Proposer:
    def __init__(self, space: Space) -> None:
        self._space, self._rng = space, np.random.default_rng(0)
        self._visited: set[tuple[int, int]] = set()
        self._wide: list[int] = []

    def pool(self, leader: int, history: SearchHistory) -> np.ndarray:
        """The leader, those that may have more rows, its neighbours, and a sample of the rest."""
        space, rng, visit = self._space, self._rng, (leader, len(history) // NEIGHBOURS)
        if space.support is not None and visit not in self._visited:
            self._visited.add(visit)
            params = space.params[leader]
            space.add([space.support.neighbour(params, STEP, rng) for _ in range(NEIGHBOURS)])
        others = rng.choice(len(space), min(len(space), 20 * POOL), replace=False)
        others = others[~np.isin(others, list(history.summaries))]
        near = others[np.argsort(space.distances(leader, others))[: POOL // 2]]
        tried = [c for c, s in history.summaries.items() if not s.whole and s.status != "failed"]
        pool = np.union1d(np.union1d(near, others[: POOL // 2]), tried).astype(int)
        return np.append(leader, pool[pool != leader])

    def wide_pool(self, leader: int, history: SearchHistory, fixed: dict[str, float]) -> np.ndarray:
        """The leader, and proposals from near to far, each with these sizes or the nearest."""
        space, rng, visit = self._space, self._rng, (leader, len(history) // NEIGHBOURS)
        if (support := space.support) is None:
            return self.pool(leader, history)
        if visit not in self._visited:
            self._visited.add(visit)
            steps = STEP * np.geomspace(1, 3, NEIGHBOURS)
            proposals = [support.neighbour(space.params[leader], step, rng) for step in steps]
            proposals += [
                space.params[k] for k in rng.integers(space.n_listed, size=NEIGHBOURS // 2)
            ]
            for name, size in fixed.items():
                proposals = [support.moved(params, name, size) for params in proposals]
            self._wide += space.add(proposals)
        return np.array(list(dict.fromkeys([leader, *self._wide[-POOL:]])))


def is_novel(forecast: Forecast, candidates: np.ndarray, history: SearchHistory) -> np.ndarray:
    """Whether each has an untried value that has no order, such as the name of a kernel."""
    kinds, novel = forecast.process.kinds, np.zeros(len(candidates), dtype=bool)
    for own, tried in zip(kinds[candidates].T, kinds[list(history.summaries)].T, strict=True):
        novel |= ~np.isin(own, tried)
    return novel


def contenders(forecast: Forecast, finals: Points, prices: np.ndarray) -> np.ndarray:
    """Positions of the leader, which is first, and of those expected to gain most for a price."""
    merits, doubt = forecast.merits(finals), forecast.process.deviation(finals)
    hopes = np.where(prices < np.inf, expected_gain(merits - merits[0], doubt) / prices, -1)
    hopes[0] = np.inf
    return np.argsort(-hopes, kind="stable")[: min(CONTENDERS, (hopes >= 0).sum())]


def most_informative(
    forecast: Forecast,
    finals: Points,
    rows: np.ndarray,
    prices: np.ndarray,
    running: Sequence[SearchTrial],
    least_yield: float,
) -> Iterator[int]:
    """Which contenders to try on `rows`, best first, each supposing that the earlier are made.

    This is the knowledge gradient: a trial is worth the rise that it is expected to bring in the
    final model's merit, by changing which candidate is chosen. `finals` are the final models on
    offer, the leader's first. No trial is made that gains under `least_yield` for its price.
    """
    count, first_final = len(rows), len(rows) + len(running)
    candidates = np.array([*finals[0], *(trial.candidate for trial in running), *finals[0]])
    sizes = np.array([*rows, *(trial.n_samples for trial in running), *finals[1]])
    covariance = forecast.process.covariance((candidates, sizes))
    noise = forecast.process.noise_scale * forecast.variance(sizes)
    merits, is_open = forecast.merits(finals), np.isfinite(prices)
    # Only a candidate's own trial can make it the winner, however good its forecast is.
    leads = (merits - merits[0])[:, None]
    leads = np.where(np.eye(count, dtype=bool), leads, -np.abs(leads))

    def suppose_known(index: int) -> None:
        column = covariance[index] / math.sqrt(max(covariance[index, index], 0) + noise[index])
        covariance[:] -= np.outer(column, column)

    for index in range(count, first_final):
        suppose_known(index)
    while is_open.any():
        spread = np.sqrt(np.maximum(np.diag(covariance)[:count], 0) + noise[:count])
        shifts = covariance[first_final:, :count] / spread  # for each deviation of a result
        gains = expected_gain(leads, np.abs(shifts - shifts[0])).max(axis=0)
        best = int(np.where(is_open, gains / prices, -1).argmax())
        if gains[best] < least_yield * prices[best]:
            return
        yield best
        is_open[best] = False
        suppose_known(best)
