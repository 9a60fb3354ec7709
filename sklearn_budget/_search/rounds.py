"""The rounds of an ensemble as a resource: what each candidate has, and what it may have."""

import bisect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._engine.space import Space
from .fitting.growers import can_be_scored, learning_rate, own_rounds
from .reuse.aliases import EffectiveParams
from .reuse.stages import library_of, stages_of
from .reuse.steps import flatten
from .trials import SearchTrial

# A final fit gives up rounds before it gives up rows, but only down to so many.
ENOUGH_TREES = 25  # of a forest
ENOUGH_STEPS = 10.0  # of a booster: its rounds times its learning rate
BINNING = 25  # a booster's preparation takes about as long as so many rounds


class Rounds:
    """For a search whose estimator, or whose pipeline's last step, can be stopped at any round."""

    def __init__(self, estimator: Any, space: Space, fit_params: Iterable[str] | None) -> None:
        """`fit_params` is None if the scorer cannot follow a model as it grows."""
        self._space, last = space, flatten(estimator)[-1]
        stages = stages_of(last.estimator)
        assert stages is not None
        self.prefix, self.name = last.prefix, last.prefix + stages.parameter
        self.rate_name = last.prefix + EffectiveParams(last.estimator).name_of("learning_rate")
        self._count, self._rate = own_rounds(last.estimator) or 1, learning_rate(last.estimator)
        self.is_booster = self._rate is not None
        self.reports_each_round = library_of(last.estimator) != "sklearn"  # which warm-starts
        names = last.own(dict.fromkeys(fit_params or ()))
        self.are_scored = fit_params is not None and can_be_scored(last.estimator, names)
        self.axis = next((k for k, a in enumerate(space.varying) if a.name == self.name), None)
        self._stops_of_grid = cache(self._stops_in_support)

    @classmethod
    def of(cls, estimator: Any, space: Space, fit_params: Iterable[str] | None) -> Self | None:
        """None also if the space swaps the ensemble for another estimator."""
        path = flatten(estimator)[-1].path
        if any(f"{path}__".startswith(f"{a.name}__") or a.name == "steps" for a in space.varying):
            return None
        model = clone(estimator).set_params(**clone(space.params[space.start], safe=False))
        return cls(model, space, fit_params) if own_rounds(flatten(model)[-1].estimator) else None

    @property
    def are_free(self) -> bool:
        """Whether a fit may choose its rounds from its curve."""
        return self.are_scored and self.axis is not None and self._space.varying[self.axis].counts

    def counts(self, candidates: Iterable[int]) -> np.ndarray:
        return self._column(candidates, self.name, self._count)

    def kept(self, trial: SearchTrial) -> int:
        return trial.outcome.n_rounds or int(self.counts([trial.candidate])[0])

    def speaks_for_candidate(self, trial: SearchTrial) -> bool:
        """Whether it grew enough of its rounds. The first few may score well where all overfit."""
        return bool(3 * self.kept(trial) >= self.counts([trial.candidate])[0])

    def rates(self, candidates: Iterable[int]) -> np.ndarray:
        return self._column(candidates, self.rate_name, self._rate or 1.0)

    def spare_share(self, candidates: Sequence[int]) -> np.ndarray:
        """Of each ensemble's time, how much it would save by keeping only enough rounds."""
        counts = self.counts(candidates)
        if self._rate is None:
            return np.maximum(counts - ENOUGH_TREES, 0) / counts
        return np.maximum(counts - ENOUGH_STEPS / self.rates(candidates), 0) / (counts + BINNING)

    def families(self, candidates: Any) -> list[bytes]:
        """Equal for candidates that differ only in their rounds."""
        others = (axis for axis in self._space.varying if axis.name != self.name)
        codes = np.column_stack(
            [np.zeros(len(candidates), int), *(a.codes[candidates] for a in others)]
        )
        return [row.tobytes() for row in codes]

    def stops(self, candidate: int) -> Sequence[int]:
        """The numbers of rounds that the space holds, with the candidate's other values."""
        params, support = self._space.params[candidate], self._space.support
        if self.name not in params:
            return ()
        if support is not None and (recipe := support.recipe(params)) is not None:
            return self._stops_of_grid(recipe[0])
        return sorted(self._listed(candidate))

    def with_rounds(self, candidate: int, rounds: int) -> dict[str, Any] | None:
        """The candidate's parameters with so many rounds, if the space holds those."""
        params, support = self._space.params[candidate], self._space.support
        if self.name not in params:
            return None
        if support is not None and (recipe := support.recipe(params | {self.name: rounds})):
            return params | {self.name: support.params(recipe)[self.name]}
        return self._listed(candidate).get(rounds)

    def as_it_ended(self, trial: SearchTrial) -> SearchTrial:
        """A free trial becomes one of the candidate with the fewest rounds that hold its own."""
        kept = trial.outcome.n_rounds if trial.rounds == "free" else 0
        stops = self.stops(trial.candidate) if kept else ()
        if (place := bisect.bisect_left(stops, kept)) == len(stops):
            return trial
        if (params := self.with_rounds(trial.candidate, stops[place])) is None:
            return trial
        (candidate,) = self._space.add([params])
        outcome = replace(trial.outcome, n_rounds=kept * (kept != stops[place]))
        return replace(trial, candidate=candidate, params=params, outcome=outcome, parent=None)

    def _stops_in_support(self, grid: int) -> Sequence[int]:
        assert self._space.support is not None
        return self._space.support.counts(grid, self.name)

    def _listed(self, candidate: int) -> dict[int, dict[str, Any]]:
        kin = self._space.kin(candidate, self.name)
        counted = (params for params in kin if isinstance(params.get(self.name), Integral))
        return {int(params[self.name]): params for params in counted if params[self.name] > 0}

    def _column(self, candidates: Iterable[int], name: str, default: float) -> np.ndarray:
        values = (self._space.params[candidate].get(name) for candidate in candidates)
        numbers = np.array([float(v) if isinstance(v, Real) else 0.0 for v in values])
        return np.where(numbers > 0, numbers, default)
