"""An estimator of the user's own, with its space."""

import contextlib
import copy
from collections.abc import Mapping
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..goal import Goal
from ..objectives import BlendObjective, SquaredErrorObjective
from .base import Family, FitRequest, FitResult, Settings


class UsersFamily(Family):
    """The estimator gets y and the rows as they are, and its probabilities are left alone.

    It has no portfolio: its first candidate is the one nearest to its own parameters.
    """

    rescales_y = is_flat_outside = is_temperature_scaled = False

    def __init__(
        self, objective: BlendObjective, name: str, estimator: Any, space: Mapping[str, Any] | None
    ) -> None:
        super().__init__(objective)
        self.name, self._estimator = name, clone(estimator)
        self.space, self.portfolio = dict(space or {}), []

    def losses_for(self, goal: Goal) -> list[BlendObjective]:
        """Whatever the estimator minimises, this one leaves y as it is."""
        return [self.objective if self.objective.is_classification else SquaredErrorObjective()]

    def parameters(self, settings: Settings) -> dict[str, Any]:
        return self._unfitted(settings).get_params()

    def view(self, settings: Settings) -> str:
        return "plain"

    def fit(self, settings: Settings, request: FitRequest) -> FitResult:
        estimator = self._fitted(settings, request)
        if not self.objective.is_classification or hasattr(estimator, "predict_proba"):
            return FitResult(estimator)
        has_margins = hasattr(estimator, "decision_function")
        return FitResult(estimator, "margins" if has_margins else "labels")

    def _fitted(self, settings: Settings, request: FitRequest) -> Any:
        """Under metadata routing, the weights follow the user's requests if those are complete."""

        def fitted(names: list[str]) -> Any:
            estimator = self._unfitted(settings)
            # The estimator may write to its input, which later candidates share.
            estimator.fit(copy.deepcopy(request.rows), request.y, **dict.fromkeys(names, weights))
            return estimator

        if (weights := request.fold.weights) is None:
            return fitted([])
        if _requests_weights(estimator := self._unfitted(settings)):
            with contextlib.suppress(UnsetMetadataPassedError):
                return fitted(["sample_weight"])
        names = _weight_parameters(estimator)
        with config_context(enable_metadata_routing=False):
            return fitted(names)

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
    if is_weighted and not (_weight_parameters(given[0]) or _requests_weights(given[0])):
        raise ValueError(f"sample_weight was given, but models[{name!r}] takes none.")


def _weight_parameters(estimator: Any) -> list[str]:
    """The names under which `fit` takes weights without metadata routing.

    They go to a pipeline's last step, and to any earlier step that requests them.
    """
    if not isinstance(estimator, Pipeline):
        takes_them = has_fit_parameter(estimator, "sample_weight") and not _declines(estimator)
        return ["sample_weight"] if takes_them else []
    *leading, last = estimator.steps
    steps = [*((name, step) for name, step in leading if _requests_weights(step)), last]
    return [f"{name}__{inner}" for name, step in steps for inner in _weight_parameters(step)]


def _requests_weights(estimator: Any) -> bool:
    routing = _routing(estimator)
    return routing is not None and bool(routing.consumes("fit", ["sample_weight"]))


def _declines(estimator: Any) -> bool:
    routing = _routing(estimator)
    is_own = isinstance(routing, MetadataRequest)
    return is_own and routing.fit.requests.get("sample_weight") is False


def _routing(estimator: Any) -> Any:
    """None if metadata routing is off, or if the estimator does not support it."""
    if get_config()["enable_metadata_routing"]:
        with contextlib.suppress(NotImplementedError):
            return get_routing_for_object(estimator)
    return None
