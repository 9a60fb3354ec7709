"""The families of models, their first settings, and the one space that holds their candidates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from .._engine.space import Space, listed_space
from .._engine.support import Support
from .._search.randomized import allowing_fewer_draws, draws
from .recipes import BoostingRecipe, ForestRecipe, KernelRecipe, LinearRecipe

_MANY_CLASSES = 8
_DRAWS = 40  # of each family, which set the scale of each parameter


@dataclass(frozen=True)
class Family:
    """`portfolio` has the settings to try first, in order. Later ones are proposed from `space`.

    The other numbers are guesses, which results soon replace. `promise` is the share of the error
    that its first candidate may remove, and `cost` is its time over that of the very first fit.
    `share` of the budget is the most that one candidate is given. A family that fits each class
    apart takes `repeats` times as long as it would with two, beyond its `cost`.
    """

    name: str
    estimator: Any
    space: Mapping[str, Any]
    portfolio: list[dict[str, Any]]
    promise: float = 0.03
    cost: float = 1.0
    share: float = 0.3
    repeats: float = 1.0


# A checkpoint names a value by its place in these lists, so they may only be added to at the end.
_BOOSTING_SPACE = {
    "learning_rate": [0.015, 0.025, 0.04, 0.05, 0.07, 0.1],
    "num_leaves": [3, 4, 6, 8, 12, 20, 31, 50, 100, 200, 400],
    "min_child_samples": [1, 3, 5, 10, 20, 40, 80, 160],
    "subsample": [0.5, 0.6, 0.7, 0.75, 0.9, 1.0],
    "colsample_bytree": [0.15, 0.3, 0.5, 0.7, 1.0],
    "reg_lambda": [0.0, 0.1, 1.0, 5.0, 20.0],
    "extra_trees": [False, True],
    "levels": ["codes", "target"],
}


def _boosting(labelled: bool, repeats: float) -> Family:
    """The second setting follows Holzmüller, Grinsztajn and Steinwart's tuned defaults."""
    rows = [
        (0.1, 31, 20, 1.0, 1.0, 0.0, False, "codes"),
        (0.04, 50, 40, 0.75, 0.7, 0.0, False, "target")
        if labelled
        else (0.05, 100, 3, 0.7, 0.7, 0.0, False, "target"),
        (0.05, 6, 10, 0.75, 0.5, 1.0, False, "target"),
        (0.05, 31, 5, 1.0, 0.7, 0.1, True, "target"),
        (0.04, 20, 10, 0.9, 0.3, 1.0, False, "codes"),
    ]
    portfolio = [dict(zip(_BOOSTING_SPACE, row, strict=True)) for row in rows]
    return Family("boosting", BoostingRecipe(), _BOOSTING_SPACE, portfolio, 0.08, 2.0, 0.3, repeats)


def _kernel(many_classes: bool) -> Family:
    efforts = [1, 2, 4]
    portfolio = [{"effort": effort} for effort in efforts]
    promise, share = (0.3, 0.5) if many_classes else (0.08, 0.33)
    return Family("kernel", KernelRecipe(), {"effort": efforts}, portfolio, promise, 100.0, share)


def _linear(labelled: bool, repeats: float) -> Family:
    """A ridge fit chooses its own penalty, so it has only one candidate."""
    space = {"alpha": [0.03, 0.3, 3.0, 10.0, 30.0, 100.0, 300.0] if labelled else [10.0]}
    portfolio = [{"alpha": alpha} for alpha in ((30.0, 3.0, 300.0) if labelled else (10.0,))]
    return Family("linear", LinearRecipe(), space, portfolio, 0.01, 0.7, 0.15, repeats)


def _forest(many_classes: bool) -> Family:
    space = {"max_features": [0.15, 0.3, 0.5, 0.8, 1.0], "min_samples_split": [3, 6, 12, 24, 48]}
    portfolio = [{"max_features": 0.5, "min_samples_split": rows} for rows in (6, 24)]
    n_trees, promise, share = (128, 0.3, 0.35) if many_classes else (48, 0.008, 0.1)
    return Family("forest", ForestRecipe(n_trees=n_trees), space, portfolio, promise, 1.5, share)


def _built_in(n_classes: int) -> dict[str, Family]:
    """Boosting grows a tree for each class, where a forest or a kernel model serves all at once.

    So with many classes, those two are expected to do more for their time, and are given more.
    """
    labelled, many, repeats = n_classes > 0, n_classes > _MANY_CLASSES, max(n_classes / 2, 1)
    families = (
        _boosting(labelled, repeats),
        _kernel(many),
        _linear(labelled, repeats),
        _forest(many),
    )
    return {family.name: family for family in families}


def rename_old_settings(entries: list[dict[str, Any]]) -> None:
    """In a journal of format 3, a forest's size is set by its leaves. The same step is meant."""
    for entry in entries:
        places = entry["recipe"][1]
        if "forest__min_samples_leaf" in places:
            places["forest__min_samples_split"] = places.pop("forest__min_samples_leaf")


def _users_family(name: Any, given: Any) -> Family:
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not (is_pair and hasattr(given[0], "fit") and isinstance(given[1] or {}, Mapping)):
        raise ValueError(
            f"models[{name!r}] must be (estimator, space), where space is a dict from parameter "
            f"names to lists or distributions; got {given!r}."
        )
    if not isinstance(name, str) or "__" in name:
        raise ValueError(f"A name in models must be a string without '__'; got {name!r}.")
    space = dict(given[1] or {})
    ParameterGrid({key: [0] if hasattr(v, "rvs") else v for key, v in space.items()})  # checks it
    return Family(name, clone(given[0]), space, [])


def choose_families(models: Any, n_classes: int) -> list[Family]:
    """`n_classes` is 0 for a numeric target."""
    if isinstance(models, Mapping) and models:
        return [_users_family(name, given) for name, given in models.items()]
    known = _built_in(n_classes)
    names = list(known) if isinstance(models, str) and models == "auto" else models
    if not (
        isinstance(names, list | tuple) and names and all(name in list(known) for name in names)
    ):
        raise ValueError(
            f"models must be 'auto', a list of names from {list(known)}, or a dict from a name to "
            f"(estimator, space); got {models!r}."
        )
    return [family for family in known.values() if family.name in names]


class Catalogue(BaseEstimator):
    """All the families' estimators as one, whose parameter `family` says which is meant."""

    def __init__(self, estimators: dict[str, Any], family: str | None = None) -> None:
        self.estimators, self.family = estimators, family

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep=False)
        for name, estimator in self.estimators.items() if deep else ():
            params |= {f"{name}__{key}": value for key, value in estimator.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.family = params.pop("family", self.family)
        for key, value in params.items():
            name, _, own = key.partition("__")
            self.estimators[name].set_params(**{own: value})
        return self


def _prefixed(family: Family, settings: Mapping[str, Any], marker: Any) -> dict[str, Any]:
    return {"family": marker} | {f"{family.name}__{key}": v for key, v in settings.items()}


def own_settings(params: Mapping[str, Any]) -> dict[str, Any]:
    """A candidate's parameters, as its family's estimator names them."""
    return {key.partition("__")[2]: value for key, value in params.items() if key != "family"}


def joint_space(families: list[Family]) -> tuple[Catalogue, Space, dict[str, list[int]]]:
    """The space of all candidates, and each family's first ones in the order to try them."""
    catalogue = Catalogue({family.name: family.estimator for family in families})
    grids = [_prefixed(family, family.space, [family.name]) for family in families]
    with allowing_fewer_draws():
        drawn = [list(draws(grid, _DRAWS, 0)) for grid in grids]
    space = listed_space(catalogue, [params for each in drawn for params in each])
    space.support = support = Support(grids, space.axes)
    space.n_listed = 0  # so that a checkpoint stores each candidate's values, and not its number
    portfolios = {}
    for family, (first, *_) in zip(families, drawn, strict=True):
        listed = [_prefixed(family, settings, family.name) for settings in family.portfolio]
        own = space.own_values | {"family": family.name}
        portfolios[family.name] = space.add(listed or [support.nearest(own, first)])
    return catalogue, space, portfolios
