"""Leaving out the models that add least for the time that they take to predict."""

from collections.abc import Callable, Mapping

from .blending import Shares

#: The share of one fold model's error that averaging many would remove.
VARIANCE = 0.05
_NEGLIGIBLE = 0.001  # of the error, that a member must add if it takes most of the time
_WORTH = (
    0.003  # of the error, that doubling the time with further models must be expected to remove
)


def affordable_members(
    shares: Shares, costs: Mapping[int, float], limit: float, error: Callable[[Shares], float]
) -> Shares:
    """The members that remain, with their weights. `error` is the held-out one of any blend.

    `costs` are those of one model of each member, and their total is to stay under `limit`. But a
    member that alone is better than those who remain is preferred to them, whatever it costs.
    """

    def filled(dearest: float) -> Shares:
        """The heaviest members that fit, of those that cost no more than this."""
        members, left = [], limit
        for member in sorted(shares, key=lambda member: -shares[member]):
            if costs[member] <= min(dearest, left):
                members.append(member)
                left -= costs[member]
        total = sum(shares[member] for member in members)
        return {member: shares[member] / total for member in members}

    if len(whole := filled(limit)) == len(shares):
        return whole
    # A slow member may be worth less than the quick ones that it would crowd out.
    blends = [blend for member in shares if (blend := filled(costs[member]))]
    return min([*blends, *({member: 1.0} for member in shares)], key=error)


def worthwhile_members(
    shares: Shares, costs: Mapping[int, float], error: Callable[[Shares], float]
) -> Shares:
    """Without the slowest members, while they take most of the time and add almost nothing."""
    least, quickest = error(shares), sorted(shares, key=costs.__getitem__)
    for count in range(1, len(quickest)):
        members = quickest[:count]
        total = sum(shares[member] for member in members)
        quick = {member: shares[member] / total for member in members}
        is_quick = 2 * sum(costs[member] for member in members) < sum(costs.values())
        if is_quick and error(quick) < (1 + _NEGLIGIBLE) * least:
            return quick
    return shares


def model_counts(
    shares: Shares,
    costs: Mapping[int, float],
    n_models: Mapping[int, int],
    limit: float,
    *,
    is_thrifty: bool = False,
) -> dict[int, int]:
    """How many of its models each member keeps: one, and more while `limit` allows.

    If it `is_thrifty`, a further model must also be worth its share of the time.
    """
    counts, left = dict.fromkeys(shares, 1), limit - sum(costs[member] for member in shares)

    def worth(member: int) -> float:
        """A member adds to the blend's variance its squared weight over its number of models."""
        return (
            shares[member] ** 2 / (counts[member] * (counts[member] + 1)) / (costs[member] + 1e-12)
        )

    while open_ := [m for m in shares if counts[m] < n_models[m] and costs[m] <= left]:
        best, spent = max(open_, key=worth), sum(costs[m] * counts[m] for m in shares)
        if is_thrifty and VARIANCE * worth(best) * spent < _WORTH:
            break
        counts[best] += 1
        left -= costs[best]
    return counts
