"""What every entry of the tables of families and objectives must do, and a family from outside."""

import math
import pickle
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.ensemble import AdaBoostRegressor
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, get_scorer, r2_score
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget._blend.families import FAMILIES, Models
from sklearn_budget._blend.families.base import Family, FitRequest, FitResult
from sklearn_budget._blend.families.boosting import BoostingFamily
from sklearn_budget._blend.goal import Goal
from sklearn_budget._blend.objectives import (
    LogLossObjective,
    SquaredErrorObjective,
    objective_from,
)
from sklearn_budget._common.stand_ins import KnownNumbers, KnownProbabilities

OBJECTIVES = [SquaredErrorObjective(), LogLossObjective(2), LogLossObjective(12)]


class PolynomialFamily(Family):
    name, objectives = "polynomial", (SquaredErrorObjective,)

    def __init__(self, objective):
        super().__init__(objective)
        self.space, self.portfolio = {"degree": [1, 2]}, [{"degree": 2}]

    def view(self, settings):
        return "plain"

    def fit(self, settings, request):
        model = make_pipeline(PolynomialFeatures(settings["degree"]), LinearRegression())
        return FitResult(model.fit(request.rows, request.y))


def product_and_steps(n, seed):
    """A polynomial finds only the product, and a sum of splines only the steps."""
    X = np.random.default_rng(seed).normal(size=(n, 3))
    return X, X[:, 0] * X[:, 1] + np.sign(np.abs(X[:, 2] - 0.3) - 0.6)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_family_from_outside_the_package_is_blended_with_built_in_ones(backend, monkeypatch):
    monkeypatch.setitem(FAMILIES, "polynomial", PolynomialFamily)
    (X, y), (X_new, y_new) = product_and_steps(280, 0), product_and_steps(500, 1)
    model = BudgetRegressor(models=["linear", "polynomial"], cv=3, random_state=0)
    with parallel_config(backend=backend):
        model.fit(X, y)
    assert set(model.leaderboard_["family"][: len(model.weights_)]) == {"linear", "polynomial"}
    errors = [np.mean((each.predict(X_new) - y_new) ** 2) for each in (model, *model.estimators_)]
    assert errors[0] < min(errors[1:])
    stored = pickle.dumps(model)
    assert b"PolynomialFamily" not in stored
    monkeypatch.undo()
    assert_array_equal(pickle.loads(stored).predict(X_new), model.predict(X_new))


def test_a_family_takes_part_only_under_the_objectives_that_it_supports(monkeypatch):
    monkeypatch.setitem(FAMILIES, "polynomial", PolynomialFamily)
    names = [
        {family.name for family in Models.of("auto").families(Goal(o))} for o in OBJECTIVES[:2]
    ]
    assert names[0] - names[1] == {"polynomial"}
    X, y = product_and_steps(40, 0)
    refusal = r"\['polynomial'\], which cannot minimise log_loss"
    with parallel_config(backend="threading"), pytest.raises(ValueError, match=refusal):
        BudgetClassifier(models=["linear", "polynomial"], random_state=0).fit(X, y > 0)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
@pytest.mark.parametrize("name", FAMILIES)
def test_a_portfolio_lies_in_its_space_so_that_a_checkpoint_can_name_it(name, objective):
    family = FAMILIES[name](objective)
    assert family.name == name and family.portfolio
    for settings in family.portfolio:
        assert settings.keys() == family.space.keys()
        assert all(value in family.space[key] for key, value in settings.items())


@dataclass
class Scored:
    """Predictions of weighted rows, under an objective."""

    objective: object

    def __post_init__(self):
        rng, k = np.random.default_rng(0), self.objective.n_outputs
        self.weights, self.y = rng.random(240), rng.normal(size=240)
        self.predicted = rng.normal(size=(2, 240))
        if self.objective.is_classification:
            self.y = rng.permutation(np.arange(240) % k)
            self.predicted = rng.dirichlet(np.full(k, 5), size=(2, 240))

    def loss(self, predicted):
        terms = self.objective.row_terms(predicted, self.y)
        return self.objective.mean_loss(terms, self.y, self.weights)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_the_mean_loss_is_minus_the_score_of_scikit_learns_scorer(objective):
    rows = Scored(objective)
    model = KnownNumbers(predicted := rows.predicted[0])
    if objective.is_classification:
        model = KnownProbabilities(predicted, np.arange(objective.n_outputs))
    score = get_scorer(objective.scorer_name)(model, None, rows.y, sample_weight=rows.weights)
    assert rows.loss(predicted) == pytest.approx(-score, rel=1e-5)
    assert objective_from(objective.state()) == objective


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_the_terms_of_a_blend_are_the_blend_of_its_members_terms(objective):
    rows = Scored(objective)
    terms = [objective.row_terms(predicted, rows.y) for predicted in rows.predicted]
    blended = objective.row_terms(0.3 * rows.predicted[0] + 0.7 * rows.predicted[1], rows.y)
    assert_allclose(blended, 0.3 * terms[0] + 0.7 * terms[1])


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_no_nearby_constant_has_less_loss_than_the_best(objective):
    rows = Scored(objective)
    best = objective.best_constant(rows.y, rows.weights)
    nearby = (0.98 * best + 0.02 * other for other in rows.predicted[0, :20])
    losses = [rows.loss(np.repeat([constant], 240, axis=0)) for constant in (best, *nearby)]
    assert np.argmin(losses) == 0


class LabelsOnly(RadiusNeighborsClassifier):
    """It has neither probabilities nor margins."""

    @property
    def predict_proba(self):
        raise AttributeError

    def predict(self, X):
        return (X.sum(axis=1) > 0).astype(int)


@pytest.mark.parametrize("classifier", [RidgeClassifier(), LabelsOnly()], ids=repr)
def test_a_users_classifier_needs_no_probabilities(classifier):
    X = np.random.default_rng(0).normal(size=(100, 2))
    labels = X.sum(axis=1) > 0
    model = BudgetClassifier(models={"own": (classifier, {})}, cv=2, random_state=0)
    with parallel_config(backend="threading"):
        assert model.fit(X, labels).score(X, labels) > 0.9
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def boosted(X, y, *, rounds=0, objective=OBJECTIVES[0], ranking=None, **settings):
    fold = SimpleNamespace(
        shared=lambda _, make: make(),
        early_stopping_rows=np.arange(len(y)) % 10 == 0,
        unit_weights=None,
        objective=objective,
        goal=Goal(objective, ranking=ranking),
        signs=lambda *_: None,
        seed=0,
    )
    family = BoostingFamily(objective)
    settings = family.portfolio[0] | {"levels": "target", "num_leaves": 8} | settings
    return family.fit(settings, FitRequest(fold, X, y, math.inf, rounds))


@pytest.mark.parametrize(("n_flags", "share"), [(3, 0.3), (30, 0.15)])
def test_a_round_that_finds_no_split_does_not_end_the_boosting(n_flags, share):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(3000, 3)), rng.random((3000, n_flags)) < 0.004])
    y = X[:, :3].sum(axis=1) + rng.normal(0, 0.4, 3000)
    stopped = boosted(X[:1500], y[:1500], colsample_bytree=share)
    final = boosted(X[:1500], y[:1500], colsample_bytree=share, rounds=stopped.equivalent_rounds)
    for result in (stopped, final):
        assert r2_score(y[1500:], result.estimator.predict(X[1500:])) > 0.9
        assert abs(result.estimator.num_trees() - stopped.equivalent_rounds) <= 1


def test_boosting_ends_where_no_round_can_find_a_split():
    result = boosted(np.eye(40), np.arange(40.0), rounds=100)
    assert_allclose(result.estimator.predict(np.eye(40)), 19.5)


def requesting(step, request):
    return step if request is None else step.set_fit_request(sample_weight=request)


def predictions_under_routing(estimator):
    """Of rows whose y is X where they have nearly all the weight, and -X elsewhere; and that X."""
    X, is_heavy = np.random.default_rng(0).normal(size=(80, 1)), np.arange(80) % 2 == 0
    model = BudgetRegressor(models={"own": (estimator, {})}, cv=2, random_state=0)
    with parallel_config(backend="threading"):
        model.fit(X, np.where(is_heavy, 1, -1) * X[:, 0], sample_weight=np.where(is_heavy, 1e6, 1))
    return model.predict(X), X[:, 0]


@pytest.mark.parametrize(
    ("scaler", "last"), [(None, None), (True, None), (None, True), (True, True), (False, True)]
)
@config_context(enable_metadata_routing=True)
def test_a_users_pipeline_gets_its_weights_under_metadata_routing(scaler, last):
    was_weighted = []

    class Scaler(StandardScaler):
        def fit(self, X, y=None, sample_weight=None):
            was_weighted.append(sample_weight is not None)
            return super().fit(X, y, sample_weight)

    steps = requesting(Scaler(), scaler), requesting(LinearRegression(), last)
    assert_allclose(*predictions_under_routing(make_pipeline(*steps)), atol=1e-3)
    assert was_weighted[-1] == bool(scaler)


@config_context(enable_metadata_routing=True)
def test_a_users_model_that_cannot_route_metadata_gets_its_weights_all_the_same():
    estimator = AdaBoostRegressor(LinearRegression(), n_estimators=1, random_state=0)
    assert_allclose(*predictions_under_routing(estimator), atol=1e-3)


def test_a_booster_goes_on_for_the_ranking_after_its_log_loss_has_turned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 6))
    y = (X.sum(axis=1) > 0).astype(int)
    # The rows that it stops on have almost no positives, so bolder trees cost them log loss.
    is_held = np.arange(4000) % 10 == 0
    y[is_held] = X[is_held].sum(axis=1) > 4
    plain, ranked = (
        boosted(X, y, objective=LogLossObjective(2), ranking=ranking).estimator
        for ranking in (None, "average_precision")
    )
    assert ranked.num_trees() > plain.num_trees()
    precisions = [
        average_precision_score(y[is_held], b.predict(X[is_held])) for b in (plain, ranked)
    ]
    assert precisions[1] > precisions[0] + 0.02
