"""Leaving out the models that add least for the time that they take to predict."""

from collections.abc import Mapping


def trimmed(
    shares: Mapping[int, float],
    costs: Mapping[int, float],
    n_models: Mapping[int, int],
    limit: float,
) -> tuple[dict[int, float], dict[int, int]]:
    """The members that remain with their weights, and how many models each keeps.

    `costs` are those of one model of each member, and their total is to stay under `limit`. The
    heaviest member always keeps one.
    """
    members = sorted(shares, key=lambda member: -shares[member])
    while len(members) > 1 and sum(costs[member] for member in members) > limit:
        members.remove(
            min(members[1:], key=lambda member: shares[member] / (costs[member] + 1e-12))
        )
    counts, left = dict.fromkeys(members, 1), limit - sum(costs[member] for member in members)

    def worth(member: int) -> float:
        """A member adds to the blend's variance its squared weight over its number of models."""
        return (
            shares[member] ** 2 / (counts[member] * (counts[member] + 1)) / (costs[member] + 1e-12)
        )

    while open_ := [m for m in members if counts[m] < n_models[m] and costs[m] <= left]:
        counts[best := max(open_, key=worth)] += 1
        left -= costs[best]
    total = sum(shares[member] for member in members)
    return {member: shares[member] / total for member in members}, counts
