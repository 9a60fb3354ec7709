"""The coarse grid: a few classes that stand in for all the others."""

from collections.abc import Callable

import numpy as np

from ..._engine.space import Space


def smallest_cover(
    space: Space,
    penalties: Callable[[np.ndarray, int], np.ndarray],
    ratio: float,
    loss_bound: float,
) -> tuple[np.ndarray, int]:
    """The least s whose grid has at most s members, and that grid.

    `penalties(classes, s)` is γᵢ(nᵢ(T/s)) for each class.
    """
    everyone = np.arange(len(space))
    at_best = penalties(everyone, 1)
    classes = everyone[np.isfinite(at_best) & (at_best <= loss_bound)]
    if not classes.size and np.isfinite(at_best).any():
        raise ValueError(
            f"loss_bound={loss_bound:g} leaves out every class: the least penalty is "
            f"{at_best.min():g}, even with the whole budget."
        )
    levels, chains = space.levels[classes], space.chains[classes]
    # No grid has fewer members than there are chains, unless some cannot afford their slice.
    size = max(len(np.unique(chains)), 1)
    while len(grid := cover(levels, chains, penalties(classes, size), ratio, size)) > size:
        size += 1
    return classes[grid], size


def cover(
    levels: np.ndarray, chains: np.ndarray, penalties: np.ndarray, ratio: float, most: int
) -> np.ndarray:
    """For each class i with a finite γᵢ, a member j that holds it, with γᵢ ≤ γⱼ ≤ ratio·γᵢ.

    Gives up once it has more than `most` members.
    """
    order = np.lexsort((levels.sum(axis=1), penalties))
    order = order[np.isfinite(penalties[order])]
    levels, chains, penalties = levels[order], chains[order], penalties[order]
    uncovered, members = np.ones(len(order), dtype=bool), list[int]()
    while uncovered.any() and len(members) <= most:
        first = uncovered.argmax()
        chain = chains == chains[first]
        holders = chain & (levels >= levels[first]).all(axis=1)
        near = (penalties >= penalties[first]) & (penalties <= ratio * penalties[first])
        member = np.flatnonzero(holders & near)[-1]
        held = chain & (levels <= levels[member]).all(axis=1)
        uncovered &= ~(
            held & (penalties <= penalties[member]) & (penalties[member] <= ratio * penalties)
        )
        members.append(member)
    return order[members]
