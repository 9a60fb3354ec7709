"""An estimator of the user's own, with its space."""

import copy
from collections.abc import Mapping
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..objective import BlendObjective
from .base import Family, FitRequest, FitResult, Settings


class UsersFamily(Family):
    """The estimator gets y and the rows as they are, and its probabilities are left alone.

    It has no portfolio: its first candidate is the one nearest to its own parameters.
    """

    objectives = (BlendObjective,)
    rescales_y = is_flat_outside = is_temperature_scaled = False

    def __init__(
        self, objective: BlendObjective, name: str, estimator: Any, space: Mapping[str, Any] | None
    ) -> None:
        super().__init__(objective)
        self.name, self._estimator = name, clone(estimator)
        self.space, self.portfolio = dict(space or {}), []

    def parameters(self, settings: Settings) -> dict[str, Any]:
        return self._unfitted(settings).get_params()

    def view(self, settings: Settings) -> str:
        return "plain"

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        estimator, weights = self._unfitted(settings), request.fold.weights
        name = None if weights is None else _weight_parameter(estimator)
        # The estimator may write to its input, which later candidates share.
        estimator.fit(copy.deepcopy(request.rows), request.y, **({name: weights} if name else {}))
        if not self.objective.is_classification or hasattr(estimator, "predict_proba"):
            return FitResult(estimator)
        has_margins = hasattr(estimator, "decision_function")
        return FitResult(estimator, "margins" if has_margins else "labels")

    def _unfitted(self, settings: Settings) -> Any:
        estimator = clone(self._estimator)
        estimator.set_params(**clone(settings, safe=False))
        return estimator


def check_users_model(name: Any, given: Any, *, is_weighted: bool) -> None:
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not (is_pair and hasattr(given[0], "fit") and isinstance(given[1] or {}, Mapping)):
        raise ValueError(
            f"models[{name!r}] must be (estimator, space), where space is a dict from parameter "
            f"names to lists or distributions; got {given!r}."
        )
    if not isinstance(name, str) or "__" in name:
        raise ValueError(f"A name in models must be a string without '__'; got {name!r}.")
    space = dict(given[1] or {})
    ParameterGrid({key: [0] if hasattr(v, "rvs") else v for key, v in space.items()})  # checks it
    if is_weighted and not _weight_parameter(given[0]):
        raise ValueError(f"sample_weight was given, but models[{name!r}] takes none.")


def _weight_parameter(estimator: Any) -> str | None:
    """The name under which the estimator's `fit` takes weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := _weight_parameter(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
