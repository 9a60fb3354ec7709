"""What the user asks of a blend: the loss to minimise, and the columns to be monotone in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from .objectives import (
    AsinhCoded,
    BlendObjective,
    NumericObjective,
    SquaredAsinhObjective,
    SquaredErrorObjective,
    TweedieObjective,
)
from .objectives.names import objective_of_loss, objective_of_scorer


@dataclass(frozen=True)
class Goal:
    """`signs` has 1 or −1 for each of the matrix's columns that predictions are monotone in.

    If the scorer judges only the order of the rows, `ranking` is LightGBM's name for it. The
    objective `is_guessed` if it only resembles a scorer of the user's own. `bend` is that of
    `AsinhCoded`, and `mean` is y's over all rows, unless those run forward in time.
    """

    objective: BlendObjective
    signs: dict[int, int] = field(default_factory=dict)
    ranking: str | None = None
    is_guessed: bool = False
    bend: tuple[float, float] | None = None
    mean: float | None = None

    @property
    def losses(self) -> list[BlendObjective]:
        """Those that the families may minimise, the most promising first."""
        rivals = [SquaredAsinhObjective()] if self.is_guessed else []
        losses = dict.fromkeys([*self.objective.alternatives, *rivals])
        return [
            replace(own, bend=self.bend) if isinstance(own, AsinhCoded) else own for own in losses
        ]


def scorer_of(estimator: Any) -> Any:
    scoring = estimator.scoring
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be None, a scorer's name or a callable; got {scoring!r}.")
    return get_scorer(scoring)


def stated_objective(estimator: Any, *, has_offset: bool) -> NumericObjective | None:
    """A regressor's, from its `loss` or else its `scoring`. None if only a scorer can say."""
    named, scorer = objective_of_loss(estimator.loss), scorer_of(estimator)
    found = named or (SquaredErrorObjective() if scorer is None else objective_of_scorer(scorer))
    if not has_offset or found is None or found.exposure_power is not None:
        return found
    if named is not None:
        raise ValueError(
            "offset is the log of an exposure, so it needs a deviance such as 'poisson', or a "
            f"quantile. Got loss={estimator.loss!r}. To shift y, subtract from it."
        )
    return TweedieObjective(1.0) if found == SquaredErrorObjective() else None


def monotone_columns(estimator: Any, names: Sequence[Any], n_classes: int) -> dict[Any, int]:
    """The sign of each column that `monotonic_cst` constrains, by its name in X."""
    if (given := estimator.monotonic_cst) is None:
        return {}
    if not isinstance(given, Mapping):
        if np.shape(given) != (len(names),):
            raise ValueError(
                "monotonic_cst must be a dict from a column's name to 1 or -1, or have a value "
                f"for each of X's {len(names)} columns; got {given!r}."
            )
        given = dict(zip(names, given, strict=True))
    known, declared = set(names), estimator.column_types
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"monotonic_cst names {unknown}, but X has {list(names[:50])}.")
    for name, sign in given.items():
        if not (np.isscalar(sign) and sign in (-1, 0, 1)):
            raise ValueError(f"monotonic_cst must be 1, -1 or 0 for {name!r}; got {sign!r}.")
        if sign and isinstance(declared, Mapping) and declared.get(name, "number") != "number":
            raise ValueError(
                f"monotonic_cst needs {name!r} to be a number, but column_types says "
                f"{declared[name]!r}."
            )
    signs = {name: int(sign) for name, sign in given.items() if sign}
    if signs and n_classes > 2:
        raise ValueError(
            f"monotonic_cst needs two classes, which have an order; y has {n_classes}."
        )
    return signs
