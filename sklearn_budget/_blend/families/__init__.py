"""The kinds of model that a blend chooses among.

To add one, subclass `Family` in a file of its own, and enter the class in `_KINDS`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ..._common.extras import require_installed
from ..goal import Goal
from .base import Family
from .boosting import BoostingFamily
from .constructed import ConstructedFamily
from .discriminant import DiscriminantFamily
from .forest import ForestFamily
from .kernel import KernelFamily
from .linear import LinearFamily
from .network import NetworkFamily
from .ngrams import NgramFamily
from .one_pass import OnePassFamily
from .users import UsersFamily, check_users_model

# The first opens the search, unless another `opens` it. A checkpoint names a family by its place,
# so add only at the end.
_KINDS: list[type[Family]] = [BoostingFamily, KernelFamily, LinearFamily, ForestFamily]
_KINDS += [OnePassFamily, DiscriminantFamily, ConstructedFamily, NetworkFamily, NgramFamily]
FAMILIES = {kind.name: kind for kind in _KINDS}


@dataclass(frozen=True)
class Models:
    """The estimators' setting `models`: built-in `kinds`, and the user's `own` by name.

    A kind that is `optional` came from "auto". It takes part only where it suits.
    """

    kinds: list[type[Family]]
    optional: set[str]
    own: dict[str, Any]

    @classmethod
    def of(cls, given: Any) -> Self:
        listed = [given] if isinstance(given, Mapping) or _is_auto(given) else given
        if not (isinstance(listed, list | tuple) and listed and all(map(_is_entry, listed))):
            raise ValueError(
                "models must be 'auto', a dict from a name to (estimator, space), or a list of "
                f"those and of names from {list(FAMILIES)}; got {given!r}."
            )
        named = {entry for entry in listed if isinstance(entry, str)}
        optional = FAMILIES.keys() - named if "auto" in named else set()
        kinds = [kind for name, kind in FAMILIES.items() if name in named | optional]
        own = [pair for entry in listed if isinstance(entry, Mapping) for pair in entry.items()]
        names = [*(kind.name for kind in kinds), *(name for name, _ in own)]
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"models has two families named {twice.pop()!r}. Rename your own.")
        return cls(kinds, optional, dict(own))

    @property
    def streams(self) -> bool:
        """Whether one of the families can learn from rows that are not in memory."""
        return any(kind.streams for kind in self.kinds)

    def check(self, *, is_weighted: bool) -> None:
        """As far as that can be done without the data."""
        for name, given in self.own.items():
            check_users_model(name, given, is_weighted=is_weighted)
        for kind in self.kinds:
            for module in kind.needs:
                require_installed(module, "auto")

    def families(self, goal: Goal) -> list[Family]:
        """Those that can serve the goal. Unless a family is optional, it must be able to."""
        objective = goal.objective
        families = [kind(objective) for kind in self.kinds]
        families += [UsersFamily(objective, name, *own) for name, own in self.own.items()]
        unfit = [f.name for f in families if not f.aim_at(goal)]
        if named := [name for name in unfit if name not in self.optional]:
            raise ValueError(f"models names {named}, which cannot minimise {objective.label}.")
        unbound = [f.name for f in families if goal.signs and not f.can_be_monotone]
        if named := [name for name in unbound if name not in self.optional]:
            able = [kind.name for kind in _KINDS if kind.can_be_monotone]
            raise ValueError(f"models names {named}, but only {able} can guarantee monotonic_cst.")
        return [family for family in families if family.name not in unfit + unbound]


def _is_auto(entry: Any) -> bool:
    return isinstance(entry, str) and entry == "auto"


def _is_entry(entry: Any) -> bool:
    if isinstance(entry, Mapping):
        return bool(entry)
    return isinstance(entry, str) and entry in ("auto", *FAMILIES)
