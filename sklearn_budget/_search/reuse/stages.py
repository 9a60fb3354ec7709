"""Ensembles whose largest fit, cut short, is every smaller one."""

import copy
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ..._common.sklearn_private import BOOSTED_TREES
from .aliases import EffectiveParams

# Any other, such as `eval_set` or `callbacks`, may stop a fit or see how long it is to be.
_HARMLESS_FIT_PARAMS = {
    *("sample_weight", "init_score", "base_margin"),
    *("categorical_feature", "feature_name", "feature_weights"),
}


@dataclass(frozen=True)
class Stages:
    parameter: str
    holds: Callable[[EffectiveParams], bool]
    shortened: Callable[[Any, int], Any]  # a copy with so many rounds, or None

    def rounds(self, model: Any) -> int:
        return getattr(model, self.parameter)

    def apply_to(self, model: Any, fit_params: Iterable[str]) -> bool:
        return is_count(self.rounds(model)) and self.hold_for(model, fit_params)

    def hold_for(self, model: Any, fit_params: Iterable[str]) -> bool:
        is_plain = _HARMLESS_FIT_PARAMS.issuperset(fit_params)
        return is_plain and self.holds(EffectiveParams(model))

    def cut(self, model: Any, rounds: int) -> Any:
        short = self.shortened(model, int(rounds))
        return None if short is None else self.with_rounds(short, rounds)

    def with_rounds(self, model: Any, rounds: int | None) -> Any:
        """The same model, with its parameter set."""
        if library_of(model) != "xgboost":
            return model.set_params(**{self.parameter: rounds})
        # XGBoost's `set_params` would configure a fitted booster anew, and not as `fit` does.
        setattr(model, self.parameter, rounds)
        return model


def stages_of(model: Any) -> Stages | None:
    """A subclass may fit or predict in its own way, so only the library's own class counts."""
    return TABLE.get((library_of(model), type(model).__name__))


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def is_count(rounds: Any) -> bool:
    return isinstance(rounds, Integral) and not isinstance(rounds, bool) and int(rounds) >= 1


def _sliced(model: Any, count: int, *names: str) -> Any:
    short = copy.copy(model)
    for name in names:
        if hasattr(model, name):
            setattr(short, name, copy.copy(getattr(model, name)[:count]))
    return short


def _forest(model: Any, rounds: int) -> Any:
    return _sliced(model, rounds, "estimators_")


def _adaboost(model: Any, rounds: int) -> Any:
    return _sliced(model, rounds, "estimators_", "estimator_weights_", "estimator_errors_")


def _gradient_boosting(model: Any, rounds: int) -> Any:
    short = _sliced(model, rounds, "estimators_", "train_score_", "oob_improvement_", "oob_scores_")
    short.n_estimators_ = len(short.estimators_)
    if hasattr(short, "oob_scores_"):
        short.oob_score_ = short.oob_scores_[-1]
    return short


def _histogram_boosting(model: Any, rounds: int) -> Any:
    short = _sliced(model, rounds + 1, "train_score_", "validation_score_")  # from before round 1
    short = _sliced(short, rounds, BOOSTED_TREES)
    return short if short.n_iter_ <= rounds else None  # scikit-learn has moved the trees


def _lightgbm(model: Any, rounds: int) -> Any:
    whole = model.booster_
    if whole.current_iteration() < model.n_estimators:
        return None  # some rounds found no split and added no tree, and nothing says which
    short = type(whole)(model_str=whole.model_to_string(num_iteration=rounds))
    short.params = whole.params | {"num_iterations": rounds}
    short.best_iteration, short.best_score = whole.best_iteration, whole.best_score
    return _with_booster(model, whole, short)


def _xgboost(model: Any, rounds: int) -> Any:
    whole = model.get_booster()
    short = whole[:rounds]
    if "c" in (whole.feature_types or ()):
        # A slice forgets the categories' names, and would misread a frame that orders them anew.
        document, full = (json.loads(booster.save_raw("json")) for booster in (short, whole))
        trees, all_trees = (d["learner"]["gradient_booster"]["model"] for d in (document, full))
        trees |= {name: all_trees[name] for name in all_trees.keys() & {"cats"}}
        short.load_model(bytearray(json.dumps(document), "utf-8"))
    return _with_booster(model, whole, short)


def _with_booster(model: Any, whole: Any, short: Any) -> Any:
    return copy.deepcopy(model, {id(whole): short})


def _unset(*names: str) -> Callable[[EffectiveParams], bool]:
    return lambda settings: not any(settings[name] for name in names)


def _is_plain_lightgbm(settings: EffectiveParams) -> bool:
    unset = _unset("num_iterations", "early_stopping_round")
    return settings["boosting"] in ("gbdt", "goss") and unset(settings)


def _is_plain_xgboost(settings: EffectiveParams) -> bool:
    unset = _unset("early_stopping_round", "callbacks", "rate_drop", "one_drop", "process_type")
    return settings["booster"] in (None, "gbtree") and unset(settings)


def _has_closed_form(settings: EffectiveParams) -> bool:
    """Under any other loss, kernel boosting's steps depend on how many there are to be."""
    return settings["stopping"] is None and settings["loss"] == "squared_error"


_KINDS = {
    ("sklearn", "RandomForest"): Stages("n_estimators", _unset("oob_score"), _forest),
    ("sklearn", "ExtraTrees"): Stages("n_estimators", _unset("oob_score"), _forest),
    ("sklearn", "AdaBoost"): Stages("n_estimators", _unset(), _adaboost),
    ("sklearn", "GradientBoosting"): Stages("n_estimators", _unset(), _gradient_boosting),
    ("sklearn", "HistGradientBoosting"): Stages("max_iter", _unset(), _histogram_boosting),
    ("lightgbm", "LGBM"): Stages("n_estimators", _is_plain_lightgbm, _lightgbm),
    ("xgboost", "XGB"): Stages("n_estimators", _is_plain_xgboost, _xgboost),
}
TABLE = {
    (library, name + task): stages
    for (library, name), stages in _KINDS.items()
    for task in ("Classifier", "Regressor")
}
TABLE["sklearn_budget", "EarlyStoppedKernelBoost"] = Stages(
    "max_iter", _has_closed_form, lambda model, rounds: model._cut_short(rounds)
)
