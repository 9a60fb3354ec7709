"""How a fitted classifier decides: by `class_weight`, by a scorer of labels, or plainly."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._common.classes import class_factors
from .._design import Array
from .._engine.messages import Due
from .blending import Blender
from .distinct import DistinctRows
from .fitted.decision import Threshold, as_threshold, decided
from .objectives import LEAST_CHANCE
from .thresholds import best_threshold

_ALMOST_ALL, _LEAST_CALLS = 0.98, 10


@dataclass(frozen=True)
class Decision:
    """`reason` says in words where the threshold comes from."""

    threshold: Threshold
    reason: str
    warnings: list[Due] = field(default_factory=list)


def choose_decision(
    blender: Blender,
    distinct: DistinctRows,
    class_weight: Any,
    rows: Array,
    chances: Array,
    has_time: Callable[[], bool],
) -> Decision:
    """`chances` are the blend's, for the held-out `rows`."""
    given, scorer = distinct.given, blender.scorer
    assert given.classes is not None
    if class_weight is not None:
        weights = np.ones(len(given.y)) if given.weights is None else given.weights
        # Each class's first row shows its factor.
        factors = class_factors(class_weight, given.classes, given.y, weights)
        factors = factors[np.unique(given.y, return_index=True)[1]]
        threshold = as_threshold(1 / np.maximum(factors / factors.max(), LEAST_CHANCE**2))
        return Decision(threshold, "follows from class_weight")
    plain = as_threshold(np.ones(len(given.classes)))
    if scorer is None or not scorer.judges_labels:
        return Decision(plain, "gives the most probable class")
    twice, n_calls = (np.tile(chances, (2, 1)), np.tile(rows, 2)), 0

    def score(truth: Array, labels: Array) -> float:
        nonlocal n_calls
        n_calls += 1
        return scorer.of_labels(*twice, truth, labels)

    every = distinct.data.weights
    own = every[rows] if scorer.is_weighted and every is not None else None
    threshold = best_threshold(chances, blender.y[rows], score, has_time, own)
    decision = Decision(threshold, "was chosen for the scorer on the held-out rows")
    if n_calls < _LEAST_CALLS:
        text = f"There was time to score only {n_calls} thresholds, so threshold_ may be poor. "
        decision.warnings.append((UserWarning, text + "Give a longer budget, or a quicker scorer."))
    counts = np.bincount(decided(chances, threshold), minlength=len(given.classes))
    if counts.max() > _ALMOST_ALL * len(rows) and chances[:, counts.argmax()].mean() < 0.5:
        text = (
            f"The scorer is best served by predicting {given.classes.tolist()[counts.argmax()]!r} "
            "for almost every row, so threshold_ does. Use a scorer that counts both kinds of "
            "error, such as 'f1' or 'balanced_accuracy'."
        )
        decision.warnings.append((UserWarning, text))
    return decision
