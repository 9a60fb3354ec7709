"""An `eval_set` for a booster that is told to stop early, and is given none."""

import inspect
from typing import Any

from ..reuse.sharing import FitLast
from ..reuse.steps import Data, flatten
from ..scoring import routing_enabled
from .eval_set import eval_set, passing_eval_set

_PATIENCE = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change")
_BOOSTERS = {"XGBClassifier", "XGBRegressor", "LGBMClassifier", "LGBMRegressor"}
_WEIGHTS = ("sample_weight_eval_set", "eval_sample_weight")  # XGBoost's name, and LightGBM's
_OFFSETS = {"base_margin": "base_margin_eval_set", "init_score": "eval_init_score"}


def lacks_eval_set(model: Any, params: dict[str, Any]) -> bool:
    last = (steps := flatten(model))[-1]
    booster, own = last.estimator, last.own(params)
    if not _BOOSTERS & {kind.__name__ for kind in type(booster).__mro__}:
        return False
    if own.keys() & {"eval_set", "eval_X"} or (len(steps) > 1 and params and routing_enabled()):
        return False
    settings = booster.get_params(deep=False)
    callbacks = [*(settings.get("callbacks") or ()), *(own.get("callbacks") or ())]
    stops = any("EarlyStopping" in type(callback).__name__ for callback in callbacks)
    return stops or any((settings.get(name) or 0) > 0 for name in _PATIENCE)


def fit_with_eval_set(
    model: Any,
    fit_last: FitLast,
    data: Data,
    params: dict[str, Any],
    held: Data,
    held_params: dict[str, Any],
) -> None:
    """The held rows pass through the pipeline's leading steps, which are fitted without them."""
    (*leading, last), (X, y) = flatten(model), held
    for step in leading:
        data, X = step.fit_transform(data, params), step.transform(X)
    own, theirs = last.own(params), last.own(held_params)
    takes = inspect.signature(last.estimator.fit).parameters
    watched: dict[str, Any] = {"eval_set": eval_set(X, y)}
    for name, renamed in [*_OFFSETS.items(), *(("sample_weight", name) for name in _WEIGHTS)]:
        if theirs.get(name) is not None and renamed in takes:
            watched[renamed] = [theirs[name]]
    if "verbose" in takes:  # XGBoost would print every round's score
        watched["verbose"] = False
    with passing_eval_set():
        fit_last(last.estimator, data, watched | own)
