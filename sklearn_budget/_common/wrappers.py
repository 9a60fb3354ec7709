"""The model at the end of pipelines and searches, and the columns that reach it."""

from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import Pipeline


def layers(estimator: Any) -> Iterator[Any]:
    """The estimator, then the one inside it, and so on."""
    yield estimator
    if isinstance(estimator, Pipeline):
        yield from layers(estimator[-1])
    elif hasattr(estimator, "best_estimator_"):
        yield from layers(estimator.best_estimator_)


def final_model(estimator: Any) -> Any:
    return [*layers(estimator)][-1]


def _leading_steps(estimator: Any) -> list[Pipeline]:
    return [one[:-1] for one in layers(estimator) if isinstance(one, Pipeline) and len(one) > 1]


def final_input(estimator: Any, X: Any) -> Any:
    """X as the final model gets it."""
    for steps in _leading_steps(estimator):
        X = steps.transform(X)
    return X


def column_names(estimator: Any, count: int) -> list[str]:
    """Of the final model's columns: their own, or what the steps before it call them, or x0, x1…"""
    names = getattr(final_model(estimator), "feature_names_in_", None)
    for steps in _leading_steps(estimator) if names is None else ():
        try:
            names = steps.get_feature_names_out(names)
        except AttributeError:  # A step does not name its output.
            names = None
            break
    return [f"x{place}" for place in range(count)] if names is None else [*map(str, names)]
