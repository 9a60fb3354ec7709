"""A regressor minimises the loss that its scorer or its `loss` names."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.metrics import get_scorer, make_scorer

from sklearn_budget import BudgetRegressor, NewtonSketchRegressor
from sklearn_budget._blend.correction import best_correction
from sklearn_budget._blend.fitted.correction import corrected
from sklearn_budget._blend.objectives import (
    AbsoluteErrorObjective,
    HuberObjective,
    PercentageErrorObjective,
    QuantileObjective,
    SquaredAsinhObjective,
    SquaredLogObjective,
    TweedieObjective,
    objective_from,
)
from sklearn_budget._blend.objectives.names import objective_of_scorer
from sklearn_budget._blend.resemblance import closest_objective
from sklearn_budget.losses import Binomial, Huber, Quantile, Tweedie

pytestmark = pytest.mark.usefixtures("on_threads")

LINE = {"models": {"line": (LinearRegression(), {})}, "cv": 4, "random_state": 0}
SIGMA = 0.8


def costs(n, seed=0):
    """A log-normal y, and its median."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(n, 2))
    medians = 50 * np.exp(X[:, 0])
    return X, medians * rng.lognormal(0, SIGMA, n), medians


def huber(y, predicted, sample_weight):
    sizes = np.abs(y - predicted)
    return np.average(np.where(sizes < 20, sizes**2 / 2, 20 * sizes - 200), weights=sample_weight)


def with_settings(metric, **settings):
    return lambda *given, **weights: metric(*given, **weights, **settings)


METRICS = {
    AbsoluteErrorObjective(): metrics.mean_absolute_error,
    PercentageErrorObjective(): metrics.mean_absolute_percentage_error,
    SquaredLogObjective(): metrics.mean_squared_log_error,
    QuantileObjective(0.9): with_settings(metrics.mean_pinball_loss, alpha=0.9),
    HuberObjective(20): huber,
    **{
        TweedieObjective(power): with_settings(metrics.mean_tweedie_deviance, power=power)
        for power in (1.0, 1.5, 2.0, 3.0)
    },
}


def mean_loss(objective, predicted, y, weights=None):
    return objective.mean_loss(objective.row_terms(predicted, y), y, weights)


@pytest.mark.parametrize("objective", METRICS, ids=repr)
def test_an_objective_is_its_metric_and_knows_its_best_constant(objective):
    (_, y, medians), weights = costs(200), np.random.default_rng(1).random(200)
    expected = METRICS[objective](y, medians, sample_weight=weights)
    assert mean_loss(objective, medians, y, weights) == pytest.approx(expected)
    best = objective.best_constant(y, weights)
    losses = [mean_loss(objective, np.full(200, best * f), y, weights) for f in (1, 0.99, 1.01)]
    assert np.argmin(losses) == 0
    assert objective_from(objective.state()) == objective


@pytest.mark.parametrize("objective", [*METRICS, SquaredAsinhObjective()], ids=repr)
def test_an_encoded_y_decodes_to_itself(objective):
    y = costs(200)[1]
    coding = objective.learn_coding(y, rescale=True)
    assert_allclose(objective.decode(objective.encode(y, coding), coding), y)


def test_the_asinh_logs_a_skewed_y_and_leaves_a_symmetric_one():
    normal, objective = np.random.default_rng(0).normal(size=2000), SquaredAsinhObjective()
    for y in (np.exp(normal), normal, 1e3 + normal):
        assert np.corrcoef(objective.as_columns(y)[:, 0], normal)[0, 1] > 0.995


@pytest.mark.parametrize(
    ("objective", "factor"),
    [
        (AbsoluteErrorObjective(), 1),
        (PercentageErrorObjective(), np.exp(-(SIGMA**2))),
        (QuantileObjective(0.9), np.exp(SIGMA * stats.norm.ppf(0.9))),
        (QuantileObjective(0.1), np.exp(SIGMA * stats.norm.ppf(0.1))),
        (TweedieObjective(1.5), np.exp(SIGMA**2 / 2)),
    ],
    ids=repr,
)
def test_a_correction_finds_the_best_prediction_from_any_linear_image_of_it(objective, factor):
    _, y, medians = costs(20_000)
    found = corrected(7 * medians - 200, best_correction(objective, 7 * medians - 200, y, None))
    assert np.abs(np.log(found / medians / factor)).mean() < 0.04


def test_every_regression_scorer_of_scikit_learn_names_a_loss():
    names = [
        name
        for name in metrics.get_scorer_names()
        if get_scorer(name)._score_func.__module__.endswith("_regression")
    ]
    assert len(names) >= 13
    for name in names:
        assert objective_of_scorer(get_scorer(name)) is not None, name
    scorer = make_scorer(metrics.d2_pinball_score, alpha=0.2)
    assert objective_of_scorer(scorer) == QuantileObjective(0.2)


@pytest.mark.parametrize("family", ["boosting", "kernel", "linear", "forest", "one pass"])
@pytest.mark.parametrize(
    ("loss", "factor"),
    [(Quantile(0.85), np.exp(SIGMA * stats.norm.ppf(0.85))), ("gamma", np.exp(SIGMA**2 / 2))],
    ids=repr,
)
def test_every_family_serves_a_quantile_and_a_mean(family, loss, factor):
    (X, y, _), (X_new, _, medians) = costs(290), costs(500, 1)
    model = BudgetRegressor(loss=loss, models=[family], cv=2, random_state=0).fit(X, y)
    errors = np.log(model.predict(X_new) / medians / factor)
    assert abs(errors.mean()) < 0.2
    assert errors.std() < 0.45  # a constant has 0.58
    assert set(model.history_["status"]) <= {"scored", "fitted"}


@pytest.mark.parametrize("loss", ["absolute_error", "poisson", Tweedie(3), Huber(20)], ids=repr)
def test_candidates_of_the_loss_itself_compete_and_the_report_names_it(loss):
    X, y, _ = costs(200)
    model = BudgetRegressor(loss=loss, models=["linear", "boosting"], cv=2, random_state=0).fit(
        X, y
    )
    name = {"Tweedie": "tweedie(3)", "Huber": "huber(20)"}.get(type(loss).__name__, loss)
    assert f"The loss that was fitted is {name}." in model.report()
    board = pd.DataFrame(model.leaderboard_).dropna()
    tried = {(row.family, row.params["loss"]) for row in board.itertuples()}
    assert len(tried) == 4
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "scoring", ["neg_mean_absolute_percentage_error", "neg_root_mean_squared_log_error"]
)
def test_a_relative_error_is_almost_the_least_possible(scoring):
    (X, y, _), (X_new, y_new, medians) = costs(290), costs(4000, 1)
    model = BudgetRegressor(scoring=scoring, models=["linear"], cv=4, random_state=0).fit(X, y)
    metric = get_scorer(scoring)._score_func
    least = min(metric(y_new, factor * medians) for factor in np.linspace(0.4, 1.2, 17))
    assert metric(y_new, model.predict(X_new)) < 1.04 * least


@pytest.mark.parametrize(
    ("cost", "expected"),
    [
        (lambda r, y: np.maximum(3 * r, -r).mean(), "quantile(0.75)"),
        (lambda r, y: np.sqrt(np.mean(r**2)), "squared_error"),
        (lambda r, y: np.abs(r).sum() / y.sum(), "absolute_error"),
        (lambda r, y: 100 * np.abs(r / y).mean(), "absolute_percentage_error"),
        (lambda r, y: np.mean(y - r - y * np.log(y - r)), "poisson"),
    ],
)
def test_a_scorer_of_the_users_own_is_recognised_by_its_values(cost, expected):
    y = costs(400)[1]
    assert closest_objective(lambda p: -cost(y - p, y), y, None, y).label == expected


def test_a_scorer_like_no_loss_gets_almost_its_best_predictions():
    def cost(y, predicted):
        return np.mean(np.where(y > predicted, 9, 1) * (y - predicted) ** 2)

    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    y = 3 * X[:, 0] + rng.normal(size=6000)
    scorer = make_scorer(cost, greater_is_better=False)
    model = BudgetRegressor(scoring=scorer, **LINE).fit(X[:2000], y[:2000])
    least = min(cost(y[2000:], 3 * X[2000:, 0] + shift) for shift in np.linspace(0, 2, 41))
    assert cost(y[2000:], model.predict(X[2000:])) < 1.02 * least
    assert "most like the scorer" in model.report()


@pytest.mark.parametrize(
    ("settings", "value", "cause"),
    [
        ({"loss": "poisson"}, -3, r"poisson, y must not be negative. It is -3 in row 7 "),
        ({"scoring": "neg_mean_gamma_deviance"}, 0, "be positive. It is 0 in row 7"),
        ({"scoring": "neg_mean_absolute_percentage_error"}, 0, "not be 0.*row 7"),
        ({"scoring": "neg_mean_squared_log_error"}, -1.5, r"above -1. It is -1.5 in row 7"),
    ],
)
def test_a_y_that_the_loss_cannot_take_is_named_unless_it_has_no_weight(settings, value, cause):
    X, y, _ = costs(60)
    y[7] = value
    with pytest.raises(ValueError, match=cause):
        BudgetRegressor(**settings, **LINE).fit(X, y)
    assert np.isfinite(
        BudgetRegressor(**settings, **LINE).fit(X, y, np.arange(60) != 7).best_score_
    )


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        ("l1", "'absolute_error'.*got 'l1'"),
        (Binomial(), "got Binomial"),
        (Quantile(90), "below 1, such as 0.9; got 90"),
        (Tweedie(0.5), "0, or at least 1"),
        (Huber(0), "delta"),
    ],
)
def test_a_bad_loss_is_named(loss, cause):
    with pytest.raises(ValueError, match=cause):
        BudgetRegressor(loss=loss).fit(*costs(20)[:2])


def test_a_y_that_is_never_negative_gets_no_negative_prediction():
    X, y, _ = costs(200)
    far = np.array([[-30.0, 0]])
    assert BudgetRegressor(**LINE).fit(X, y).predict(far) == 0
    assert BudgetRegressor(**LINE).fit(X, y - y.min() - 1).predict(far) < -100
    assert BudgetRegressor(loss="poisson", **LINE).fit(X, y).predict(far) > 0


def claims(n, seed=0):
    """Risky rows have short exposures, so that their counts are the lower."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(2, size=n), rng.normal(size=n)])
    rates = np.where(X[:, 0] > 0.5, 2.0, 0.5)
    exposure = rng.uniform(0.2, 2, n) * np.where(X[:, 0] > 0.5, 1, 10)
    return X, rng.poisson(rates * exposure), np.log(exposure), rates


@pytest.mark.parametrize("settings", [{}, {"loss": Tweedie(1.5)}, {"scoring": "r2"}], ids=repr)
def test_counts_take_an_offset(settings):
    X, y, offset, rates = claims(1500)
    model = BudgetRegressor(**settings, **LINE).fit(X, y, offset=offset)
    assert np.abs(np.log(model.predict(X) / rates)).mean() < 0.08
    assert_allclose(predicted := model.predict(X, offset), model.predict(X) * np.exp(offset))
    assert model.score(X, y, offset=offset) == pytest.approx(metrics.r2_score(y, predicted))
    power = settings["loss"].power if "loss" in settings else 1
    own = -metrics.mean_tweedie_deviance(y, predicted, power=power)
    expected = metrics.r2_score(y, predicted) if "scoring" in settings else own
    assert model.best_score_ == pytest.approx(expected, rel=0.02)


def test_an_offset_that_cannot_be_used_is_refused():
    X, y, offset, _ = claims(100)
    with pytest.raises(ValueError, match="needs a deviance such as 'poisson', or a quantile"):
        BudgetRegressor(loss="squared_error").fit(X, y, offset=offset)
    with pytest.raises(ValueError, match="log of an exposure, and not the exposure"):
        BudgetRegressor().fit(X, y, offset=365 * np.exp(offset))
    with pytest.raises(ValueError, match="no log link"):
        BudgetRegressor(**LINE).fit(X, y).predict(X, offset)
    with pytest.raises(ValueError, match="exposure as sample_weight"):
        BudgetRegressor().fit(pl.LazyFrame({"x": X[:, 0], "y": y}), "y", offset=offset)


@pytest.mark.parametrize(
    "scoring",
    [
        make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=0.9),
        lambda model, X, y: -np.maximum(9 * (r := y - model.predict(X)), -r).mean(),
    ],
    ids=["pinball", "own"],
)
def test_a_quantile_takes_an_offset_too(scoring):
    X, y, _ = costs(4000)
    y, offset = y * (exposure := np.random.default_rng(1).uniform(0.1, 3, 4000)), np.log(exposure)
    model = BudgetRegressor(scoring=scoring, **LINE).fit(X, y, offset=offset)
    assert np.mean(y < model.predict(X, offset)) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(("family", "seed"), [("forest", 0), ("linear", 1), ("linear", 2)])
def test_a_few_held_out_claims_do_not_set_the_total(family, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, 2))
    y = rng.poisson(0.05 * np.exp(0.6 * X[:, 0])) * rng.lognormal(7, 1.2, 4000)
    split = np.arange(500, 4000), np.arange(500)
    model = BudgetRegressor(2, loss=Tweedie(1.5), models=[family], cv=[split], random_state=0)
    model.fit(X, y)
    assert model.predict(rng.normal(size=(4000, 2))).mean() == pytest.approx(y.mean(), rel=0.2)


def test_a_large_count_is_no_mistake_if_its_exposure_is_large():
    X, y, offset, _ = claims(400)
    y[3], offset[3] = 100_000, np.log(100_000)
    BudgetRegressor(**LINE).fit(X, y, offset=offset)
    y[5] = 50_000
    with pytest.warns(UserWarning, match="y is 50000 in row 5 .* rest. It was left out"):
        BudgetRegressor(**LINE).fit(X, y, offset=offset)


def test_a_checkpoint_belongs_to_its_loss(tmp_path):
    X, y, _ = costs(100)
    model = BudgetRegressor(models=["linear"], cv=2, checkpoint=tmp_path, random_state=0)
    first = model.set_params(loss=Quantile(0.9)).fit(X, y).predict(X), model.history_["start"]
    assert np.mean(y < model.set_params(loss=Quantile(0.1)).fit(X, y).predict(X)) < 0.2
    assert_allclose(model.set_params(loss=Quantile(0.9)).fit(X, y).predict(X), first[0])
    assert_allclose(model.history_["start"], first[1])


def test_a_linear_model_of_a_quantile_needs_its_smoothing():
    X, y, _ = costs(1000)
    with pytest.raises(ValueError, match="In a linear model, the smoothing of Quantile"):
        NewtonSketchRegressor(Quantile(0.8)).fit(X, y)
    model = NewtonSketchRegressor(Quantile(0.8, smoothing=0.5), alpha=0).fit(X, y)
    assert np.mean(y < model.predict(X)) == pytest.approx(0.8, abs=0.01)
