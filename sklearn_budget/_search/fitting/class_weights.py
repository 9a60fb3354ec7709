"""The weight that a booster's training gives each class.

A booster that favours a class makes the unweighted loss worse as it learns. So the rows on which
it stops early must be weighted as its training rows are.
"""

from typing import Any

import numpy as np

from ..reuse.aliases import EffectiveParams

_BINARY_OBJECTIVES = (None, "binary", "binary:logistic", "binary:logitraw", "reg:logistic")


def class_weights(
    settings: EffectiveParams, given_y: Any, y: Any, held_y: Any
) -> np.ndarray | None:
    """For each held row, or None if all are alike. `y` is `given_y` after any resampling."""
    given_y, y, held_y = (np.squeeze(labels) for labels in map(np.asarray, (given_y, y, held_y)))
    if y.ndim != 1:  # several labels for each row
        return None
    classes, counts = np.unique(y, return_counts=True)
    given_classes, given_counts = np.unique(given_y, return_counts=True)
    weights = counts / given_counts[np.searchsorted(given_classes, classes)]
    if settings.library == "lightgbm" and (named := settings["class_weight"]):
        is_balanced = isinstance(named, str)
        weights *= counts.mean() / counts if is_balanced else [named.get(c, 1) for c in classes]
    if len(classes) == 2 and settings["objective"] in _BINARY_OBJECTIVES:
        weights[1] *= _positive_weight(settings, counts)
    if not np.ptp(weights):
        return None
    return weights[np.searchsorted(classes, np.atleast_1d(held_y))]


def _positive_weight(settings: EffectiveParams, counts: np.ndarray) -> float:
    """That of the second of two classes, where the first has a weight of 1."""
    weight = float(settings["scale_pos_weight"] or 1)
    if settings.library != "lightgbm":
        return weight
    if str(settings["is_unbalance"]).lower() in ("true", "+"):
        weight *= counts[0] / counts[1]
    if int(settings["bagging_freq"] or 0) > 0:
        positive, negative = (settings[f"{side}_bagging_fraction"] or 1 for side in ("pos", "neg"))
        weight *= float(positive) / float(negative)
    return weight
