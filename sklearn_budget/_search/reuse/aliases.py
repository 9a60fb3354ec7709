"""The settings of LightGBM and XGBoost that the search reads, under all of their names."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

# Where several names of one setting are given, the library uses the first.
LIGHTGBM = {
    "num_iterations": (  # any of these overrides `n_estimators`
        *("num_iterations", "n_iter", "nrounds", "max_iter", "num_tree", "num_round"),
        *("num_trees", "num_rounds", "num_iteration", "num_boost_round"),
    ),
    "early_stopping_round": (
        *("early_stopping_round", "early_stopping"),
        *("n_iter_no_change", "early_stopping_rounds"),
    ),
    "boosting": ("boosting", "boost", "boosting_type"),
    "learning_rate": ("learning_rate", "eta", "shrinkage_rate"),
    # The estimators let any other name override `objective`.
    "objective": ("app", "loss", "application", "objective_type", "objective"),
    "is_unbalance": ("is_unbalance", "unbalance", "unbalanced_sets"),
    "bagging_freq": ("bagging_freq", "subsample_freq"),
    "pos_bagging_fraction": ("pos_bagging_fraction", "pos_bagging", "pos_sub_row", "pos_subsample"),
    "neg_bagging_fraction": ("neg_bagging_fraction", "neg_bagging", "neg_sub_row", "neg_subsample"),
}
XGBOOST = {
    "learning_rate": ("learning_rate", "eta"),
    "early_stopping_round": ("early_stopping_rounds",),
}
_BY_LIBRARY: dict[str, Mapping[str, tuple[str, ...]]] = {"lightgbm": LIGHTGBM, "xgboost": XGBOOST}


class EffectiveParams:
    """An estimator's parameters. `library` is "lightgbm" or "xgboost" for their subclasses too."""

    def __init__(self, model: Any) -> None:
        libraries = (kind.__module__.partition(".")[0] for kind in type(model).__mro__)
        self.library = next((name for name in libraries if name in _BY_LIBRARY), None)
        self._model = model

    @cached_property
    def _params(self) -> dict[str, Any]:
        return self._model.get_params(deep=False)

    def __getitem__(self, setting: str) -> Any:
        """The value in effect, or None if there is none."""
        return self._params.get(self.name_of(setting))

    def name_of(self, setting: str) -> str:
        """The name by which the setting was given, or else its first name."""
        names = _BY_LIBRARY.get(self.library or "", {}).get(setting, (setting,))
        return next((name for name in names if self._params.get(name) is not None), names[0])
