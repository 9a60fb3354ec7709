"""The private names of scikit-learn that the search reads, for want of a public way.

Each is read so that its absence raises nothing. tests/search/test_sklearn_private.py fails instead.
"""

from typing import Any

# Where `set_output` and `set_fit_request` keep their settings. The first has no public reader. The
# second's cannot tell whether a request was set, on which the names of stored checkpoints depend.
CONFIGURED = ("_sklearn_output_config", "_metadata_request")

# The trees of histogram boosting. `staged_predict` is public, but a scorer wants an estimator.
BOOSTED_TREES = "_predictors"


def legal_ranges(estimator: Any, name: str, value: Any) -> list[tuple[Any, Any]]:
    """The ends of the parameter's declared ranges that hold the value; None for no limit."""
    rules = getattr(estimator, "_parameter_constraints", {}).get(name, [])
    return [(r.left, r.right) for r in rules if hasattr(r, "left") and r.is_satisfied_by(value)]
