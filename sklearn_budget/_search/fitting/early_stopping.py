"""An `eval_set` for a booster that is told to stop early, and is given none."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from ..._engine.splits import HELD_OUT, held_out
from ..._engine.strata import numbered
from ..reuse.aliases import EffectiveParams
from ..reuse.sharing import FitLast
from ..reuse.steps import Data, flatten
from ..scoring import routing_enabled
from .class_weights import class_weights
from .eval_set import eval_set, passing_eval_set

# The names in `fit` of the validation rows' weights, and of the training and validation offsets.
_WEIGHTS = {"xgboost": "sample_weight_eval_set", "lightgbm": "eval_sample_weight"}
_OFFSETS = {"base_margin": "base_margin_eval_set", "init_score": "eval_init_score"}


def is_booster(model: Any) -> bool:
    """Whether it ends in a classifier or a regressor of LightGBM's or XGBoost's."""
    last = flatten(model)[-1].estimator
    return EffectiveParams(last).library is not None and (is_classifier(last) or is_regressor(last))


def lacks_eval_set(model: Any, params: dict[str, Any]) -> bool:
    if not is_booster(model):
        return False
    last = (steps := flatten(model))[-1]
    settings, own = EffectiveParams(last.estimator), last.own(params)
    has_own = any(own.get(name) is not None for name in ("eval_set", "eval_X"))
    if has_own or (len(steps) > 1 and params and routing_enabled()):
        return False
    callbacks = [*(settings["callbacks"] or ()), *(own.get("callbacks") or ())]
    kinds = (kind for callback in callbacks for kind in type(callback).__mro__)
    stops = any("EarlyStopping" in kind.__name__ for kind in kinds)
    return stops or (settings["early_stopping_round"] or 0) > 0


def early_stopping_rows(
    n_rows: int, labels: Any, weights: Any, groups: Any, *, latest: bool
) -> np.ndarray:
    """A mask of a tenth of the rows that have weight: the latest, whole groups, or random ones."""
    rows = np.flatnonzero(np.broadcast_to(1 if weights is None else weights, n_rows))
    labels = None if labels is None else np.asarray(labels)[rows]
    mask = np.zeros(n_rows, dtype=bool)
    if groups is not None and not latest:
        groups = numbered(np.ravel(groups))
        mask[rows] = np.isin(groups[rows], _held_out_groups(groups[rows], labels))
    if not mask.any():
        mask[rows] = held_out(len(rows), labels, latest=latest)
    return mask


def _held_out_groups(groups: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """Each class keeps a group to fit, so there may be none."""
    has_classes = labels is not None and labels.ndim == 1
    firsts = np.unique(np.asarray(labels), return_index=True)[1] if has_classes else [0]
    free = np.random.default_rng(0).permutation(np.setdiff1d(groups, groups[firsts]))
    totals = np.cumsum(np.bincount(groups)[free])
    return free[: np.searchsorted(totals, HELD_OUT * len(groups)) + 1]


def fit_with_eval_set(
    model: Any,
    fit_last: FitLast,
    data: Data,
    params: dict[str, Any],
    held: Data,
    held_params: dict[str, Any],
) -> None:
    """The held rows pass through the pipeline's leading steps, which are fitted without them."""
    (*leading, last), (X, y), given_y = flatten(model), held, data[1]
    for step in leading:
        data, X = step.fit_transform(data, params), step.transform(X)
    booster, own, theirs = last.estimator, last.own(params), last.own(held_params)
    own = {name: value for name, value in own.items() if value is not None}
    weights, settings = theirs.get("sample_weight"), EffectiveParams(booster)
    if is_classifier(booster) and "eval_class_weight" not in own:
        by_class = class_weights(settings, given_y, data[1], y)
        if by_class is not None:
            weights = by_class * np.asarray(1 if weights is None else weights)
    watched: dict[str, Any] = {"eval_set": eval_set(X, y)}
    if weights is not None and _metrics_take_weights(settings):
        watched[_WEIGHTS[settings.library or ""]] = [weights]
    watched |= {renamed: [theirs[name]] for name, renamed in _OFFSETS.items() if name in own}
    if settings.library == "xgboost":  # which would print every round's score
        watched["verbose"] = False
    # A subclass may have a `fit` that takes fewer of them.
    if not any(p.kind is p.VAR_KEYWORD for p in _parameters(booster.fit).values()):
        watched = {name: watched[name] for name in watched.keys() & _parameters(booster.fit)}
    with passing_eval_set():
        fit_last(booster, data, watched | own)


def _metrics_take_weights(settings: EffectiveParams) -> bool:
    """XGBoost gives any weights to a function of the user's, whether or not it takes them."""
    metrics = settings["eval_metric"] if settings.library == "xgboost" else None
    functions = filter(callable, metrics if isinstance(metrics, list | tuple) else [metrics])
    return all("sample_weight" in _parameters(function) for function in functions)


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(function).parameters)
