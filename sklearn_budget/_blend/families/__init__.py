"""The kinds of model that a blend chooses among.

To add one, subclass `Family` in a file of its own, and enter the class in `_KINDS`.
"""

from collections.abc import Mapping
from typing import Any

from ..._common.extras import require_installed
from ..goal import Goal
from .base import Family
from .boosting import BoostingFamily
from .discriminant import DiscriminantFamily
from .forest import ForestFamily
from .kernel import KernelFamily
from .linear import LinearFamily
from .one_pass import OnePassFamily
from .users import UsersFamily, check_users_model

# The first opens the search, unless another `opens` it. A checkpoint names a family by its place,
# so add only at the end.
_KINDS: list[type[Family]] = [BoostingFamily, KernelFamily, LinearFamily, ForestFamily]
_KINDS += [OnePassFamily, DiscriminantFamily]
FAMILIES = {kind.name: kind for kind in _KINDS}


def are_users_own(models: Any) -> bool:
    return isinstance(models, Mapping) and bool(models)


def streams(models: Any) -> bool:
    """Whether one of the families can learn from rows that are not in memory."""
    return not are_users_own(models) and any(kind.streams for kind in _named(models))


def check_models(models: Any, *, is_weighted: bool) -> None:
    """Check the estimators' setting `models`, as far as that can be done without the data."""
    if are_users_own(models):
        for name, given in models.items():
            check_users_model(name, given, is_weighted=is_weighted)
        return
    for kind in _named(models):
        for module in kind.needs:
            require_installed(module, "auto")


def choose_families(models: Any, goal: Goal) -> list[Family]:
    """With "auto", those that can serve the goal. A family that is named must be able to."""
    objective = goal.objective
    if are_users_own(models):
        families: list[Family] = [
            UsersFamily(objective, name, *own) for name, own in models.items()
        ]
    else:
        families = [kind(objective) for kind in _named(models)]
    unfit = [f.name for f in families if not f.aim_at(goal)]
    if unfit and not isinstance(models, str):
        raise ValueError(f"models names {unfit}, which cannot minimise {objective.label}.")
    unbound = [f.name for f in families if goal.signs and not f.can_be_monotone]
    if unbound and not isinstance(models, str):
        able = [kind.name for kind in _KINDS if kind.can_be_monotone]
        raise ValueError(f"models names {unbound}, but only {able} can guarantee monotonic_cst.")
    return [family for family in families if family.name not in unfit + unbound]


def _named(models: Any) -> list[type[Family]]:
    known = list(FAMILIES)
    names = known if isinstance(models, str) and models == "auto" else models
    if not (isinstance(names, list | tuple) and names and all(name in known for name in names)):
        raise ValueError(
            f"models must be 'auto', a list of names from {known}, or a dict from a name to "
            f"(estimator, space); got {models!r}."
        )
    return [kind for name, kind in FAMILIES.items() if name in names]
