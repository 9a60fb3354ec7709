"""The private names of scikit-learn that we read, for want of a public way.

Each is read so that its absence raises nothing. tests/search/test_sklearn_private.py fails instead.
"""

import inspect
import time
from typing import Any, Self

# Where `set_output` and `set_fit_request` keep their settings. The first has no public reader. The
# second's cannot tell whether a request was set, on which the names of stored checkpoints depend.
CONFIGURED = ("_sklearn_output_config", "_metadata_request")

# The trees of histogram boosting. `staged_predict` is public, but a scorer wants an estimator.
BOOSTED_TREES = "_predictors"


class BinnedOnce:
    """Within this context, every fit of a histogram booster takes the bins of its first fit.

    A warm start would find the same bins again, and with weights that can take longer than all the
    rounds. Every fit must be given the same data. Any other model is left alone.
    """

    def __init__(self, model: Any) -> None:
        self._model, self._bin = model, getattr(model, "_bin_data", None)
        self._found: dict[bool, tuple[Any, Any]] = {}  # for the training and the validation rows
        self.seconds = 0.0  # spent on binning

    def __enter__(self) -> Self:
        if self._bin is not None:
            self._model._bin_data = self._bin_once
        return self

    def __exit__(self, *exception: object) -> None:
        vars(self._model).pop("_bin_data", None)

    def _bin_once(self, *args: Any, **kwargs: Any) -> Any:
        assert self._bin is not None
        side = kwargs.get("is_training_data")
        if side is None or not hasattr(self._model, "_bin_mapper"):
            return self._bin(*args, **kwargs)
        if side not in self._found:
            began = time.perf_counter()
            self._found[side] = self._bin(*args, **kwargs), self._model._bin_mapper
            self.seconds += time.perf_counter() - began
        binned, self._model._bin_mapper = self._found[side]
        return binned


def metric_of(scorer: Any) -> tuple[Any, dict[str, Any]]:
    """The function inside a scorer from `make_scorer`, or None, and the settings that it gets."""
    return getattr(scorer, "_score_func", None), getattr(scorer, "_kwargs", {})


def metric_parameters(scorer: Any) -> set[str]:
    """Those of the function inside a scorer from `make_scorer`."""
    metric, _ = metric_of(scorer)
    return set(inspect.signature(metric).parameters) if callable(metric) else set()


def legal_ranges(estimator: Any, name: str, value: Any) -> list[tuple[Any, Any]]:
    """The ends of the parameter's declared ranges that hold the value; None for no limit."""
    rules = getattr(estimator, "_parameter_constraints", {}).get(name, [])
    return [(r.left, r.right) for r in rules if hasattr(r, "left") and r.is_satisfied_by(value)]
