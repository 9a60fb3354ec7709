"""An estimator's own values, including the defaults that XGBoost spells as None."""

from typing import Any

_XGBOOST_TREES = {
    "n_estimators": 100,
    "learning_rate": 0.3,
    "max_depth": 6,
    "max_leaves": 0,
    "max_bin": 256,
    "grow_policy": "depthwise",
    **dict.fromkeys(["min_child_weight", "reg_lambda", "scale_pos_weight"], 1),
    **dict.fromkeys(["gamma", "reg_alpha", "max_delta_step"], 0),
    **dict.fromkeys(
        ["subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode"], 1.0
    ),
}


def own_values(estimator: Any) -> dict[str, Any]:
    """`get_params()`, with the value that XGBoost's trees use in place of each None."""
    values: dict[str, Any] = estimator.get_params()
    for path, step in [("", estimator), *values.items()]:
        is_xgboost = any(kind.__module__.startswith("xgboost.") for kind in type(step).__mro__)
        if is_xgboost and getattr(step, "booster", "gblinear") != "gblinear":
            for name, default in _XGBOOST_TREES.items():
                key = f"{path}__{name}" if path else name
                if values.get(key, default) is None:
                    values[key] = default
    return values
