"""One fit that takes from a cache whatever an earlier fit has done already."""

import contextlib
import copy
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._engine.cache import Cache
from ..scoring import routing_enabled
from ..trials import SearchOutcome
from .stages import Stages, stages_of
from .steps import Data, flatten, owner

FitLast = Callable[[Any, Data, dict[str, Any]], Any]  # fits the last step, and returns it

PATH_SAVING = 0.8  # the share of a fit that a path is taken to save, until it has been timed


@dataclass(frozen=True)
class Sharing:
    """What a fit has in common with those of other candidates."""

    rows: tuple[int, int]  # its split and its size
    codes: dict[str, int]  # a number for its value of each parameter that varies
    branches: frozenset[str]  # others have the same steps as far as those that these belong to
    family: list[dict[str, Any]]  # the rounds or penalties of those that differ in nothing else
    exact: bool  # whether no digit of a score may depend on the order of the fits
    # If the family is to be fitted on all splits at once: each one's training rows, as packed bits.
    splits: np.ndarray | None = None


ALONE = Sharing((0, 0), {}, frozenset(), [], exact=True)


def path_parameters(model: Any) -> dict[str, int]:
    """Those along which one of our linear models has a path, and the direction in which it runs.

    A subclass may fit in its own way, so it does not inherit them.
    """
    return vars(type(model)).get("_path_parameters", {})


def follows_splits(model: Any) -> bool:
    """Whether its path can serve several splits with each pass over X."""
    return bool(path_parameters(model)) and getattr(model, "_follows_splits", False)


class SharedFit:
    """Times are in seconds. A `saved` one is how much longer a plain fit would have taken."""

    def __init__(self, cache: Cache, sharing: Sharing, model: Any, params: dict[str, Any]) -> None:
        self._cache, self._sharing, self._model, self._params = cache, sharing, model, params
        self._steps = steps = flatten(model)
        routed = sum(len(step.own(params)) for step in steps if not step.is_skipped)
        self._is_whole = len(steps) > 1 and (
            routed < len(params) or (bool(params) and routing_enabled())
        )
        self._cuts = sorted({0, *(owner(steps, name) for name in sharing.branches)})
        # A token for the fit of the steps before each cut. An unseeded step that is fitted again
        # gives another output, so what was made from one fit serves no other.
        self._lineage: tuple[object, ...] = ()
        self._saved_fitting = self._saved_scoring = 0.0
        self._prefix_time = self._family_time = 0.0  # what a later fit can save by each

    def fit(self, take: Callable[[], Data], fit_last: FitLast, *, afresh: bool = False) -> Any:
        """The fitted model. `take` gives a fresh copy of the training rows.

        With `afresh`, the last step takes nothing from the fits of its family.
        """
        if self._is_whole:  # only the pipeline knows where its metadata should go
            self._model.fit(*take(), **self._params)
            return self._model
        began, (*leading, last) = time.perf_counter(), self._steps
        prefixed = self._fit_prefix(len(self._cuts) - 1, take)
        self._prefix_time = time.perf_counter() - began + self._saved_fitting

        def features() -> Data:
            data = prefixed()
            for step in leading[self._cuts[-1] :]:
                data = step.fit_transform(data, self._params)
            return data

        params, stages = last.own(self._params), stages_of(last.estimator)
        has_family = bool(self._sharing.family) and self._cuts[-1] == len(leading) and not afresh
        if has_family and stages and stages.apply_to(last.estimator, params):
            self._fit_stage(stages, lambda: fit_last(last.estimator, features(), params))
        elif has_family and path_parameters(last.estimator) and not self._sharing.exact:
            self._fit_on_path(features, params)
        else:
            last.replace(fit_last(last.estimator, features(), params))
        return self._model if last.path else last.estimator

    def fit_with_other_splits(self, whole: Data, params: dict[str, Any]) -> bool:
        """Fit on a path that all splits share, if one can be had. `params` are for all rows."""
        model, sharing, began = self._model, self._sharing, time.perf_counter()
        if sharing.splits is None or not sharing.family or not follows_splits(model):
            return False
        key = "every split", self._key_without(path_parameters(model))[1]
        if (kept := self._cache.get(key)) is not None and kept.value is None:
            return False
        try:
            if kept is not None:
                path = kept.value
            elif (path := model._path(sharing.family, *whole, **params)) is not None:
                counts = np.unpackbits(sharing.splits, axis=1, count=len(whole[1]))
                path = path.on_splits(model, counts.T)
            is_fitted = path is not None and path.fit(model, sharing.rows[0])
        except ValueError:  # It may be another split's fault, so each goes on alone.
            kept, path, is_fitted = None, None, False
        if kept is not None:
            self._note_saving(kept.seconds * is_fitted, began)
        elif is_fitted and self._cache.put(key, path, seconds := time.perf_counter() - began):
            self._family_time = PATH_SAVING * seconds
        else:
            self._cache.put(key, None, 0.0)
        return is_fitted

    def last_step(self, rows: Hashable, take: Callable[[], Any]) -> tuple[Any, Any]:
        """The last step, and what the others make of the X that `take` gives for these rows."""
        if self._is_whole:
            return self._model, take()
        began, saved = time.perf_counter(), self._saved_scoring
        # The ensembles and linear models that share work never write to X, so they need no copy.
        X = self._transform_prefix(len(self._cuts) - 1, rows, take, copied=not self._family_time)
        if self._cuts[-1]:
            self._prefix_time += time.perf_counter() - began + self._saved_scoring - saved
        for step in self._steps[self._cuts[-1] : -1]:
            X = step.transform(X)
        return self._steps[-1].estimator, X

    def with_savings(self, outcome: SearchOutcome) -> SearchOutcome:
        return replace(
            outcome,
            fit_time=outcome.fit_time + self._saved_fitting,
            score_time=outcome.score_time + self._saved_scoring,
            saved=self._saved_fitting + self._saved_scoring,
            prefix_time=self._prefix_time,
            family_time=self._family_time,
        )

    def _fit_prefix(self, level: int, take: Callable[[], Data]) -> Callable[[], Data]:
        """Fit the steps before this cut. The result gives their output, to be called once."""
        if not level:
            return take
        steps = self._steps[: self._cuts[level]]
        later = [name for name in self._sharing.codes if owner(self._steps, name) >= len(steps)]
        key = len(steps), *self._key_without(later)
        if (kept := self._cache.get(key)) is not None:
            self._saved_fitting += kept.seconds
            self._lineage, estimators, output = kept.value
            for step, estimator in zip(steps, estimators, strict=True):
                step.replace(copy.copy(estimator))
            return lambda: copy.deepcopy(output)  # a later step may write in place
        began = time.perf_counter()
        data = self._fit_prefix(level - 1, take)()
        for step in steps[self._cuts[level - 1] :]:
            data = step.fit_transform(data, self._params)
        seconds = time.perf_counter() - began + self._saved_fitting
        self._lineage += (object(),)
        with contextlib.suppress(Exception):  # what cannot be copied is not shared
            estimators = [copy.copy(step.estimator) for step in steps]
            self._cache.put(key, (self._lineage, estimators, copy.deepcopy(data)), seconds)
        return lambda: data

    def _transform_prefix(
        self, level: int, rows: Hashable, take: Callable[[], Any], copied: bool = True
    ) -> Any:
        if not level and copied:
            return take()
        key, own = (
            (self._lineage[:level], self._sharing.rows, rows),
            copy.deepcopy if copied else _same,
        )
        if (kept := self._cache.get(key)) is not None:
            self._saved_scoring += kept.seconds
            return own(kept.value)
        began, saved = time.perf_counter(), self._saved_scoring
        X = self._transform_prefix(level - 1, rows, take) if level else take()
        for step in self._steps[self._cuts[max(level - 1, 0)] : self._cuts[level]]:
            X = step.transform(X)
        seconds = time.perf_counter() - began + self._saved_scoring - saved
        with contextlib.suppress(Exception):
            self._cache.put(key, own(X), seconds)
        return X

    def _fit_stage(self, stages: Stages, fit: Callable[[], Any]) -> None:
        last, began = self._steps[-1], time.perf_counter()
        key = self._lineage, *self._key_without([last.prefix + stages.parameter])
        rounds, kept = stages.rounds(last.estimator), self._cache.get(key)
        is_long_enough = kept is not None and rounds <= stages.rounds(kept.value)
        if kept and is_long_enough and (short := stages.cut(kept.value, rounds)) is not None:
            last.replace(short)
            self._note_saving(kept.seconds * rounds / stages.rounds(kept.value), began)
        else:
            last.replace(fit())
            seconds = time.perf_counter() - began
            self._family_time = seconds * self._cache.put(key, copy.copy(last.estimator), seconds)

    def _fit_on_path(self, features: Callable[[], Data], params: Any) -> None:
        last, began = self._steps[-1], time.perf_counter()
        names = [last.prefix + name for name in path_parameters(last.estimator)]
        key = self._lineage, *self._key_without(names)
        if (kept := self._cache.get(key)) is not None and kept.value.fit(last.estimator):
            self._note_saving(kept.seconds, began)
            return
        data, family = features(), [last.own(member) for member in self._sharing.family]
        path = last.estimator._path(family, *data, **params)
        if path is None or not path.fit(last.estimator):
            last.estimator.fit(*data, **params)
            return
        seconds = time.perf_counter() - began
        self._family_time = PATH_SAVING * seconds * self._cache.put(key, path, seconds)

    def _note_saving(self, plain: float, began: float) -> None:
        self._family_time = max(plain - (time.perf_counter() - began), 0.0)
        self._saved_fitting += self._family_time

    def _key_without(self, names: Iterable[str]) -> tuple[Hashable, ...]:
        codes = self._sharing.codes
        return self._sharing.rows, frozenset((n, codes[n]) for n in codes.keys() - names)


def _same(value: Any) -> Any:
    return value
