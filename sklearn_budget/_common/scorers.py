"""Whether a scorer can be given weights."""

import inspect
import warnings
from typing import Any

from sklearn.dummy import DummyRegressor
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .sklearn_private import metric_parameters


def _takes_weights(scorer: Any, estimator: Any) -> bool:
    """scikit-learn's scorers take any keyword, so their metadata must say what the metric takes."""
    if type(scorer) is type(check_scoring(DummyRegressor())):
        scorer = estimator.score  # the scorer only passes the call on
    elif isinstance(routing := get_routing_for_object(scorer), MetadataRequest):
        if "sample_weight" in routing.score.requests:
            return True
        if hasattr(scorer, "set_score_request"):  # scikit-learn 1.8 lists only what was requested
            return "sample_weight" in metric_parameters(scorer)
    return "sample_weight" in inspect.signature(scorer).parameters


def weights_for(scorer: Any, estimator: Any, weights: Any) -> Any:
    """The weights if the scorer takes them. If not, None and a warning."""
    if weights is None or _takes_weights(scorer, estimator):
        return weights
    warnings.warn(
        f"The scorer {scorer} does not take sample_weight, so candidates are fitted with the "
        "weights but compared without them.",
        stacklevel=5,
    )
    return None
