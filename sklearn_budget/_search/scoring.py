"""Scorers, and the routing of `fit`'s parameters to the estimator, the scorer and the splitter."""

from collections.abc import Iterable
from typing import Any

from sklearn import get_config
from sklearn.dummy import DummyRegressor
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils.metadata_routing import process_routing

from .._common.scorers import weights_for


def several_scorers(estimator: Any, scoring: Any) -> dict[str, Any] | None:
    """The scorers by name, if `scoring` lists several metrics."""
    if not isinstance(scoring, list | tuple | set | dict):
        return None
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {name: check_scoring(estimator, scorer) for name, scorer in named.items()}


def reads_only_predictions(scorers: Iterable[Any], params: dict[str, Any]) -> bool:
    """Whether a pipeline's last step, on what the others make of X, would get the same scores."""
    kinds = type(check_scoring(DummyRegressor())), type(get_scorer("r2"))
    return all(type(scorer) in kinds for scorer in scorers) and not (params and routing_enabled())


def routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def route(search: Any, scorers: dict[str, Any], params: dict[str, Any]) -> list[dict[str, Any]]:
    """The parameters of the estimator, the scorer and the splitter, as `GridSearchCV` has them."""
    if routing_enabled():
        routed = process_routing(search, "fit", **params)
        return list(map(dict, (routed.estimator.fit, routed.scorer.score, routed.splitter.split)))
    fit = {name: value for name, value in params.items() if name != "groups"}
    given = params.get("sample_weight")
    usable = [weights_for(scorer, search.estimator, given) for scorer in scorers.values()]
    score = {"sample_weight": given} if any(one is not None for one in usable) else {}
    return [fit, score, {"groups": params.get("groups")}]
