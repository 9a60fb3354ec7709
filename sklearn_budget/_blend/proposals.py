"""A family's next candidate, once its portfolio has been tried."""

from collections.abc import Collection

import numpy as np

from .._engine.gaussian import GaussianProcess, Prior, expected_gain
from .._engine.space import Space
from .._engine.support import NEIGHBOURS, STEP

_NOISE = 0.1  # of the variance among candidates


def _level(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """All candidates are compared on the same rows, so their number plays no part."""
    return np.ones(np.broadcast(rows, others).shape)


def propose(
    space: Space, family: str, errors: dict[int, float], tried: Collection[int]
) -> int | None:
    """The candidate with the most expected gain, of the family's draws and its best's neighbours.

    `errors` are those of the family's candidates so far. None if every one has been tried.
    """
    assert space.support is not None
    if errors:
        best, rng = min(errors, key=errors.__getitem__), np.random.default_rng(len(tried))
        steps = STEP * np.geomspace(1, 3, NEIGHBOURS // 3)
        space.add([space.support.neighbour(space.params[best], step, rng) for step in steps])
    pool = [
        c for c, params in enumerate(space.params) if params["family"] == family and c not in tried
    ]
    if len(errors) < 2 or not pool:
        return pool[-1] if pool else None
    merits = -np.log(np.array(list(errors.values())) + 1e-300)
    merits = np.maximum(
        merits, 2 * np.median(merits) - merits.max() - 0.05
    )  # a failure is no guide
    merits = (merits - merits.mean()) / (merits.std() or 1)
    process = GaussianProcess(space, Prior(_level, _level, length=0.8, nugget=0.05, weight=3))
    seen, points = ((np.array(c), np.ones(len(c))) for c in (list(errors), pool))
    process.fit(seen, merits, np.full(len(merits), _NOISE), count=0)
    return pool[
        expected_gain(process.mean(points) - merits.max(), process.deviation(points)).argmax()
    ]
