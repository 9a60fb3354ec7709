"""A model as a flat list of steps that can be fitted one at a time, as its pipeline would."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

Data = tuple[Any, ...]  # X, and y unless there is none


@dataclass
class Step:
    """`path` is the step's name in `set_params`. It is empty for a model that is no pipeline."""

    path: str
    estimator: Any
    siblings: list[tuple[str, Any]]  # the `steps` of the pipeline that holds it
    place: int

    @property
    def prefix(self) -> str:
        return f"{self.path}__" if self.path else ""

    @property
    def is_skipped(self) -> bool:
        return self.estimator is None or isinstance(self.estimator, str)

    def replace(self, estimator: Any) -> None:
        self.estimator = estimator
        self.siblings[self.place] = self.siblings[self.place][0], estimator

    def own(self, params: dict[str, Any]) -> dict[str, Any]:
        names = (name for name in params if name.startswith(self.prefix))
        return {name.removeprefix(self.prefix): params[name] for name in names}

    def fit_transform(self, data: Data, params: dict[str, Any]) -> Data:
        step, own, (X, y) = self.estimator, self.own(params), (*data, None)[:2]
        if self.is_skipped:
            return X, y
        if hasattr(step, "fit_resample"):
            return tuple(step.fit_resample(X, y, **own))
        if hasattr(step, "fit_transform"):
            return step.fit_transform(X, y, **own), y
        return step.fit(X, y, **own).transform(X), y

    def transform(self, X: Any) -> Any:
        is_idle = self.is_skipped or hasattr(self.estimator, "fit_resample")
        return X if is_idle else self.estimator.transform(X)


def flatten(model: Any) -> list[Step]:
    """Anything but a plain, valid pipeline is a single step."""
    steps = _steps_of(model, "") if _is_plain_pipeline(model) else []
    if steps and hasattr(steps[-1].estimator, "fit"):
        return steps
    return [Step("", model, [("", model)], 0)]


def owner(steps: Sequence[Step], name: str) -> int:
    """The first step that the parameter may affect."""
    for place, step in enumerate(steps):
        if name.startswith(step.prefix) or step.prefix.startswith(f"{name}__"):
            return place
    return 0


def _steps_of(pipeline: Any, prefix: str) -> list[Step]:
    steps = []
    for place, (name, estimator) in enumerate(pipeline.steps):
        if type(pipeline) is type(estimator) is Pipeline and _is_plain_pipeline(estimator):
            steps += _steps_of(estimator, f"{prefix}{name}__")
        else:
            steps.append(Step(prefix + name, estimator, pipeline.steps, place))
    return steps


def _is_plain_pipeline(model: Any) -> bool:
    """scikit-learn's or imbalanced-learn's, with no cache, log, request or callback of its own."""
    kind = type(model)
    resamples = (kind.__module__, kind.__name__) == ("imblearn.pipeline", "Pipeline")
    if not (kind is Pipeline or resamples) or not isinstance(model.steps, list) or not model.steps:
        return False

    def may_lead(step: Any) -> bool:
        if step is None or isinstance(step, str):
            return step in (None, "passthrough")
        if hasattr(step, "fit_resample"):
            return resamples and not hasattr(step, "transform")
        return hasattr(step, "transform") and not (resamples and isinstance(step, Pipeline))

    is_plain = vars(model) == vars(kind(model.steps))
    return is_plain and all(may_lead(step) for _, step in model.steps[:-1])
