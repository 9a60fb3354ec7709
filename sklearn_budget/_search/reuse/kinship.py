"""Which candidates have work in common: for ordering them, pricing them and placing them."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np

from ..._engine.axis import ABSENT, Axis
from ..._engine.space import Space
from ..._engine.trials import FINAL
from ..trials import SearchHistory, SearchTrial
from .sharing import Sharing, path_parameters
from .stages import stages_of
from .steps import flatten, owner

LARGEST_FAMILY = 200  # of whose members a fit is told


class Kinship:
    """A parameter's level is the place of its step. Rounds and penalties come after the last.

    Candidates that agree below the last step share a *prefix*. A *family* also agrees in the last
    step, but for the rounds or the penalty. These are hopes: the worker decides what is shared,
    and its timings say how much that saves.
    """

    def __init__(self, estimator: Any, space: Space) -> None:
        steps, self._space = flatten(estimator), space
        last, self._last = steps[-1], len(steps) - 1
        swaps = (step for axis in space.axes if axis.name == last.path for step in axis.values)
        self._directions = {
            last.prefix + name: direction
            for step in (last.estimator, *swaps)
            for name, direction in _family_parameters(step).items()
        }
        self._levels = {
            axis.name: len(steps) if axis.name in self._directions else owner(steps, axis.name)
            for axis in space.varying
        }
        deepest = max(self._levels.values(), default=0)
        self._prefix = min(deepest, self._last)
        self._family = deepest if deepest > self._last else 0
        self._labels: dict[int, np.ndarray] = {}

    @classmethod
    def of(cls, estimator: Any, space: Space) -> Self | None:
        """None if no two listed candidates have anything in common."""
        kin = cls(estimator, space)
        levels = {min(level, kin._last) for level in kin._levels.values()} | {kin._family}
        shallowest = min(levels - {0}, default=0)
        return kin if shallowest and not _firsts(kin._label(shallowest)).all() else None

    def sharing(self, trial: SearchTrial, *, exact: bool) -> Sharing | None:
        if trial.split == FINAL:
            return None
        candidate, axes = trial.candidate, self._space.varying
        family = self._like(candidate, self._family)
        depths = {name: min(level, self._last) for name, level in self._levels.items()}
        shared = {depth for depth in set(depths.values()) if self._like(candidate, depth).size}
        if not family.size and not shared:
            return None
        members = (self._space.params[member] for member in family[:LARGEST_FAMILY].tolist())
        return Sharing(
            rows=(trial.split, trial.n_samples),
            codes={axis.name: int(axis.codes[candidate]) for axis in axes},
            branches=frozenset(name for name, depth in depths.items() if depth in shared),
            family=[{n: p[n] for n in self._directions if n in p} for p in members],
            exact=exact,
        )

    def home(self, trial: SearchTrial) -> Hashable | None:
        """Trials with the same home are best given to the same worker."""
        if trial.split == FINAL:
            return None
        label = self._label(self._family or self._prefix)[trial.candidate]
        return trial.split, trial.n_samples, int(label)

    def together(self, order: np.ndarray) -> np.ndarray:
        """The same candidates with kin side by side, and a family in the order that shares most."""
        axes = {axis.name: axis for axis in self._space.varying}
        along = (name for name in self._directions if name in axes)
        keys = [self._directions[name] * _sizes(axes[name])[order] for name in along]
        for level in sorted({self._prefix, *self._levels.values()} - {0}, reverse=True):
            _, first, group = np.unique(self._label(level)[order], True, True)
            keys.append(first[group])
        return order[np.lexsort(keys)]

    def shares_in_turn(self, order: np.ndarray, history: SearchHistory) -> np.ndarray:
        """The share of its plain cost that each would take, if they ran in this order."""
        follows = [~_firsts(self._label(level)[order]) for level in (self._prefix, self._family)]
        return self._shares(history, *follows)

    def shares_now(
        self, pool: np.ndarray, split: int, rows: np.ndarray, history: SearchHistory
    ) -> np.ndarray:
        """The same if each were the next to run, on so many rows."""
        lost = max((k for k, trial in enumerate(history) if trial.is_lost), default=-1)
        held = [t for t in history.trials[lost + 1 :] if t.split == split and not t.outcome.raised]
        earlier = np.array([trial.candidate for trial in held], dtype=int)
        same = rows[:, None] == [trial.n_samples for trial in held]
        prefix, family = (
            same & (self._label(level)[pool, None] == self._label(level)[earlier])
            for level in (self._prefix, self._family)
        )
        for axis in self._space.varying:
            if axis.counts and self._directions.get(axis.name, 0) < 0:  # rounds can only be cut
                family &= _sizes(axis)[pool, None] <= _sizes(axis)[earlier]
        return self._shares(history, prefix.any(axis=1), family.any(axis=1))

    def _shares(self, history: SearchHistory, prefix: np.ndarray, family: np.ndarray) -> np.ndarray:
        """From the savings on the largest samples so far."""
        scored = [trial for trial in history if trial.outcome.status == "scored"]
        most = max((trial.n_samples for trial in scored), default=0)
        timed = [trial for trial in scored if trial.n_samples > most / 1.5]
        plain = sum(trial.cost + trial.outcome.saved for trial in timed) or 1.0
        saved = prefix * bool(self._prefix) * sum(t.outcome.prefix_time for t in timed)
        saved += family * bool(self._family) * sum(t.outcome.family_time for t in timed)
        return np.clip(1 - saved / plain, 0, 1)

    def _like(self, candidate: int, level: int) -> np.ndarray:
        """The other candidates that agree with it below this level; none below level 0."""
        labels = self._label(level)
        same = np.flatnonzero(labels == labels[candidate]) if level else np.empty(0, dtype=int)
        return same[same != candidate]

    def _label(self, level: int) -> np.ndarray:
        """A hash of each candidate's values below this level. No score rests on it."""
        if len(self._labels.get(level, ())) != len(self._space):
            labels = np.zeros(len(self._space), dtype=np.uint64)
            for axis in self._space.varying:
                if self._levels[axis.name] < level:
                    labels = labels * np.uint64(2**40 + 435) + (axis.codes - ABSENT).astype(
                        np.uint64
                    )
            self._labels[level] = labels
        return self._labels[level]


def _family_parameters(estimator: Any) -> dict[str, int]:
    stages = stages_of(estimator)
    return {stages.parameter: -1} if stages else path_parameters(estimator)


def _sizes(axis: Axis) -> np.ndarray:
    values: Sequence[Any] = [*axis.values, None]  # the None is what ABSENT indexes
    return np.array([float(v) if isinstance(v, Real) else np.nan for v in values])[axis.codes]


def _firsts(labels: np.ndarray) -> np.ndarray:
    """Whether each label has not occurred before."""
    firsts = np.zeros(len(labels), dtype=bool)
    firsts[np.unique(labels, return_index=True)[1]] = True
    return firsts
