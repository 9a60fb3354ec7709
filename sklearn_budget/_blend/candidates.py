"""The one space that holds the candidates of all families."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from .._engine.draws import allowing_fewer_draws, draws
from .._engine.space import listed_space
from .._engine.support import Support
from .families.base import Family, Settings, Shape
from .proposals import propose
from .trials import BlendHistory

MOST_FAILURES = 3  # of a family that has never worked
_DRAWS = 40  # of each family, which set the scale of each parameter
_FEW_ROWS = 300  # with fewer, tuning would fit the noise, so only the portfolios are tried


class Candidates:
    """A candidate's parameters are "family", and its settings prefixed with its family's name."""

    def __init__(self, families: Sequence[Family], n_rows: int) -> None:
        self.families = {family.name: family for family in families}
        self.has_few_rows = n_rows < _FEW_ROWS
        #: The names of the families that have no further candidate worth trying.
        self.exhausted: set[str] = set()
        #: Those of them that were never worth trying on this table.
        self.unsuited: set[str] = set()
        grids = [_prefixed(family, family.space, [family.name]) for family in families]
        with allowing_fewer_draws():
            drawn = [list(draws(grid, _DRAWS, 0)) for grid in grids]
        catalogue = _Catalogue(families)
        self.space = space = listed_space(catalogue, [params for each in drawn for params in each])
        space.support = support = Support(grids, space.axes)
        space.n_listed = 0  # all count as proposals, whose values a checkpoint stores
        #: Each family's first candidates, in the order to try them.
        self.portfolios: dict[str, list[int]] = {}
        for family, (first, *_) in zip(families, drawn, strict=True):
            listed = [_prefixed(family, settings, family.name) for settings in family.portfolio]
            own = space.own_values | {"family": family.name}
            self.portfolios[family.name] = space.add(listed or [support.nearest(own, first)])

        space.start = self.portfolios[families[0].name][0]

    def keep_suited(
        self, shape: Shape, optional: Collection[str], *, only_racers: bool
    ) -> list[Family]:
        """An `optional` family gets no candidate unless it is worth trying on such a table."""
        kept = [
            f
            for f in self.families.values()
            if f.name not in optional or (f.suits(shape) and (f.races(shape) or not only_racers))
        ]
        self.unsuited = self.families.keys() - {family.name for family in kept}
        self.exhausted |= self.unsuited
        return kept

    def family_of(self, candidate: int) -> Family:
        return self.families[self.space.params[candidate]["family"]]

    def next_of(
        self,
        family: Family,
        history: BlendHistory,
        tried: Collection[int],
        errors: dict[int, float],
    ) -> int | None:
        """The family's next candidate, if it has one. `errors` are those of its earlier ones."""
        own = [c for c in history.summaries if self.family_of(c) is family]
        if len(own) >= MOST_FAILURES and not any(history[c].scored_rows for c in own):
            return None
        candidate = next((c for c in self.portfolios[family.name] if c not in tried), None)
        if candidate is None and not (self.has_few_rows and family.portfolio):
            candidate = propose(self.space, family.name, errors, tried)
        if candidate is None:
            self.exhausted.add(family.name)
        return candidate


def own_settings(params: Mapping[str, Any]) -> Settings:
    """A candidate's parameters, as its family names them."""
    return {key.partition("__")[2]: value for key, value in params.items() if key != "family"}


def _prefixed(family: Family, settings: Mapping[str, Any], marker: Any) -> dict[str, Any]:
    return {"family": marker} | {f"{family.name}__{key}": v for key, v in settings.items()}


class _Catalogue:
    """The parameters of all the families, in the form in which `Space` reads an estimator's."""

    def __init__(self, families: Sequence[Family]) -> None:
        self._families, self._chosen = families, dict[str, Any]()

    def __sklearn_clone__(self) -> "_Catalogue":
        return _Catalogue(self._families)

    def set_params(self, **params: Any) -> Self:
        self._chosen = params
        return self

    def get_params(self) -> dict[str, Any]:
        params, chosen = dict[str, Any](), self._chosen.get("family")
        for family in self._families:
            settings = own_settings(self._chosen) if family.name == chosen else {}
            params |= _prefixed(family, family.parameters(settings), chosen)
        return params
