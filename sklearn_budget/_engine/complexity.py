"""Which parameters give nested model classes, and in what order their values go."""

import math
from collections.abc import Container, Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._common.checks import check_option

DIRECTIONS = {"increasing": 1, "decreasing": -1}

# A larger value gives a richer class (1) or a simpler one (-1). Keys are the last part of a name.
KNOWN = {
    **dict.fromkeys(["C", "radius", "degree", "gamma", "n_knots", "ngram_range"], 1),
    **dict.fromkeys(["n_components", "n_clusters", "n_features", "max_features"], 1),
    **dict.fromkeys(["k", "percentile", "n_features_to_select", "n_nonzero_coefs"], 1),
    **dict.fromkeys(["max_depth", "depth", "max_leaf_nodes", "max_leaves", "num_leaves"], 1),
    **dict.fromkeys(["n_estimators", "max_iter", "iterations", "hidden_layer_sizes"], 1),
    **dict.fromkeys(["n_bins", "max_bins", "max_bin", "max_categories", "learning_rate"], 1),
    **dict.fromkeys(["alpha", "ccp_alpha", "reg_alpha", "reg_lambda", "reg_param"], -1),
    **dict.fromkeys(["l2_regularization", "l2_leaf_reg", "var_smoothing", "shrinkage"], -1),
    **dict.fromkeys(["min_samples_leaf", "min_samples_split", "min_impurity_decrease"], -1),
    **dict.fromkeys(["min_child_samples", "min_child_weight", "min_split_gain"], -1),
    **dict.fromkeys(["min_df", "min_frequency", "n_neighbors", "bandwidth"], -1),
}
# A fit's time is about proportional to these.
LINEAR_IN_TIME = ("n_estimators", "max_iter", "iterations")


def check_complexity(complexity: object, names: Container[str]) -> dict[str, int]:
    """Return the user's directions as signs."""
    if complexity is None:
        return {}
    if not isinstance(complexity, Mapping):
        raise ValueError(
            "complexity must be None or a dict from parameter names to 'increasing' or "
            f"'decreasing'; got {complexity!r}."
        )
    for name in complexity:
        if name not in names:
            raise ValueError(f"complexity names {name!r}, which is not a parameter being searched.")
    return {
        name: DIRECTIONS[check_option(f"complexity[{name!r}]", direction, DIRECTIONS)]
        for name, direction in complexity.items()
    }


def known_direction(name: str, estimator_params: Container[str]) -> int:
    """Return the sign for a well-known parameter, and 0 for any other."""
    last = name.rpartition("__")[2]
    # In XGBoost, gamma is the least gain of a split rather than a kernel's sharpness.
    if last == "gamma" and name.removesuffix(last) + "reg_lambda" in estimator_params:
        return -1
    return KNOWN.get(last, 0)


def size_of(name: str, value: Any, declared: bool) -> float:
    """A number by which to order the value, or NaN for one that has none, such as "scale"."""
    if value is None:
        is_limit = name.startswith("max_") or name == "n_components"
        return math.inf if is_limit or (declared and KNOWN.get(name) != -1) else math.nan
    if isinstance(value, bool | np.bool_):
        return float(value) if declared else math.nan
    if isinstance(value, Real):
        # LightGBM and XGBoost spell "no limit" as -1 and 0.
        unlimited = name in ("max_depth", "max_leaves") and float(value) <= 0
        return math.inf if unlimited else float(value)
    if isinstance(value, tuple | list) and value and all(isinstance(v, Real) for v in value):
        if name == "ngram_range":
            return value[-1] - value[0] / (value[-1] + 1)
        return float(sum(value)) if declared or name in KNOWN else math.nan
    return math.nan
