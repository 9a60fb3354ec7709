"""The objective that a `loss` or one of scikit-learn's scorers names."""

from typing import Any

from sklearn import metrics

from ..._common.checks import check_number, check_option
from ..._common.sklearn_private import metric_of
from ...losses import Gamma, Huber, Poisson, Quantile, Tweedie
from .base import NumericObjective
from .deviance import TweedieObjective
from .robust import (
    AbsoluteErrorObjective,
    HuberObjective,
    PercentageErrorObjective,
    QuantileObjective,
)
from .squared import SquaredErrorObjective, SquaredLogObjective

_LOSSES: dict[str, NumericObjective] = {
    "squared_error": SquaredErrorObjective(),
    "absolute_error": AbsoluteErrorObjective(),
    "poisson": TweedieObjective(1.0),
    "gamma": TweedieObjective(2.0),
    "tweedie": TweedieObjective(1.5),
    "huber": HuberObjective(1.0),
}
_METRICS: dict[Any, NumericObjective] = {
    metrics.mean_squared_error: SquaredErrorObjective(),
    metrics.root_mean_squared_error: SquaredErrorObjective(),
    metrics.r2_score: SquaredErrorObjective(),
    metrics.explained_variance_score: SquaredErrorObjective(),
    metrics.max_error: SquaredErrorObjective(),
    metrics.mean_absolute_error: AbsoluteErrorObjective(),
    metrics.median_absolute_error: AbsoluteErrorObjective(),
    metrics.d2_absolute_error_score: AbsoluteErrorObjective(),
    metrics.mean_absolute_percentage_error: PercentageErrorObjective(),
    metrics.mean_squared_log_error: SquaredLogObjective(),
    metrics.root_mean_squared_log_error: SquaredLogObjective(),
    metrics.mean_poisson_deviance: TweedieObjective(1.0),
    metrics.mean_gamma_deviance: TweedieObjective(2.0),
}
_RANKINGS = {metrics.roc_auc_score: "auc", metrics.average_precision_score: "average_precision"}


def objective_of_loss(loss: Any) -> NumericObjective | None:
    """None for "auto". A subclass of a loss may have changed anything, so it is refused."""
    if type(loss) in (Poisson, Gamma):
        return _LOSSES[type(loss).__name__.lower()]
    if type(loss) is Tweedie:
        return _tweedie(loss._power())
    if type(loss) is Quantile:
        return QuantileObjective(loss._quantile())
    if type(loss) is Huber:
        return HuberObjective(check_number("The delta of Huber", loss.delta, above=0))
    name = "loss, unless Tweedie, Quantile or Huber from sklearn_budget.losses,"
    return _LOSSES.get(check_option(name, loss, ["auto", *_LOSSES]))


def objective_of_scorer(scorer: Any) -> NumericObjective | None:
    """None for a scorer of the user's own."""
    metric, settings = metric_of(scorer)
    if metric in (metrics.mean_pinball_loss, metrics.d2_pinball_score):
        quantile = float(settings.get("alpha", 0.5))
        return QuantileObjective(quantile) if 0 < quantile < 1 else None
    if metric in (metrics.mean_tweedie_deviance, metrics.d2_tweedie_score):
        power = float(settings.get("power", 0))
        return _tweedie(power) if power == 0 or power >= 1 else None
    return next((found for known, found in _METRICS.items() if known is metric), None)


def ranking_of_scorer(scorer: Any) -> str | None:
    """LightGBM's name for the scorer's metric, if that judges only the order of the rows."""
    return next((name for known, name in _RANKINGS.items() if known is metric_of(scorer)[0]), None)


def _tweedie(power: float) -> NumericObjective:
    return TweedieObjective(float(power)) if power else SquaredErrorObjective()
