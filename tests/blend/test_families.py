"""What every entry of the tables of families and objectives must do, and a family from outside."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sklearn_budget import BudgetClassifier, BudgetRegressor
from sklearn_budget._blend.families import FAMILIES, choose_families
from sklearn_budget._blend.families.base import Family, FitResult
from sklearn_budget._blend.objective import (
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
    names = [{family.name for family in choose_families("auto", o)} for o in OBJECTIVES[:2]]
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
