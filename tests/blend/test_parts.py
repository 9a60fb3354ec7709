"""The flat forest, temperature scaling and the cost of predicting, each against a known answer."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from sklearn_budget._blend.calibration import best_power, class_shares
from sklearn_budget._blend.families.forest import flatten, joined
from sklearn_budget._blend.fitted.temperature import temperature_scaled
from sklearn_budget._blend.held import FoldModels
from sklearn_budget._blend.trials import BlendOutcome
from sklearn_budget._blend.trimming import affordable_members, model_counts
from sklearn_budget._engine.models import Held
from sklearn_budget._engine.trials import FINAL
from sklearn_budget._trees import forest


@pytest.mark.parametrize("kind", [ExtraTreesClassifier, ExtraTreesRegressor])
@pytest.mark.parametrize("storage", ["dense", "missing", "sparse"])
@pytest.mark.parametrize("n_rows", [1, 9000])
def test_a_flat_forest_predicts_as_the_trees_that_it_was_made_of(kind, storage, n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 4)) * (rng.random((9000, 4)) < 0.7)
    y = np.digitize(X.sum(axis=1) + (X[:, 0] == 0), [-1, 0, 1])
    X[:, 1] += 1e7  # where single precision has only whole numbers
    X = {"dense": X, "missing": np.where(X == 0, np.nan, X), "sparse": sparse.csr_matrix(X)}[
        storage
    ]
    trees = kind(9, min_samples_leaf=2, random_state=0).fit(X[:500], y[:500])
    expected = getattr(trees, "predict_proba", trees.predict)(X[:n_rows])
    flat = joined([flatten(tree) for tree in trees], (0, np.ones(4)), 0)
    assert_allclose(forest.predict(flat, X[:n_rows]), expected.reshape(n_rows, -1), atol=1e-6)


def timid(power, n_rows):
    """True probabilities of uneven classes, labels drawn from them, and a softened copy."""
    rng = np.random.default_rng(0)
    truth = softmax(2 * rng.normal(size=(n_rows, 3)) + [2, 0, -2], axis=1)
    y = (rng.random((n_rows, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    shares = class_shares(y, None, 3)
    softened = shares * (truth / shares) ** (1 / power)
    return truth, y, softened / softened.sum(axis=1, keepdims=True), shares


def test_temperature_scaling_recovers_the_true_probabilities():
    truth, y, softened, shares = timid(2.5, 50_000)
    power = best_power(softened, y, None, shares)
    assert power == pytest.approx(2.5, abs=0.05)
    assert_allclose(temperature_scaled(softened, power, shares), truth, atol=0.01)


def test_bold_probabilities_are_left_alone_and_few_rows_move_them_little():
    _, y, bold, shares = timid(0.5, 2000)
    assert best_power(bold, y, None, shares) == 1
    _, y, softened, shares = timid(4, 2000)
    assert best_power(softened[:10], y[:10], None, shares) < 1.5


def test_the_unit_of_small_weights_does_not_change_the_power():
    _, y, softened, shares = timid(2, 300)
    assert best_power(softened, y, np.full(300, 1e-6), shares) == best_power(
        softened, y, None, shares
    )


def holding(*fits):
    """The models of one candidate, each given by its split, its rows and its outcome's fields."""
    models = FoldModels(refits=False)
    for split, n_samples, fields in fits:
        outcome = BlendOutcome("scored", **fields)
        trial = SimpleNamespace(candidate=7, split=split, n_samples=n_samples, outcome=outcome)
        models.add(Held(trial, bytes, 0.0))
    return models


@pytest.mark.parametrize(("rounds", "expected"), [((100, 200, 300), 2.0), ((0, 0, 0), 1.0)])
def test_the_time_to_predict_follows_the_rounds_of_folds_that_were_not_timed(rounds, expected):
    fits = [
        (s, 50, {"row_time": float(s == 0), "equivalent_rounds": n}) for s, n in enumerate(rounds)
    ]
    assert holding(*fits).row_time(7) == expected


@pytest.mark.parametrize(
    ("usual", "rounds", "hurried", "expected"),
    [(0, 0, False, [FINAL, 0]), (0, 0, True, [0]), (90, 3, True, [0]), (90, 95, True, [FINAL, 0])],
)
def test_a_model_of_all_rows_comes_first_unless_it_was_cut_short(usual, rounds, hurried, expected):
    final = FINAL, 80, {"equivalent_rounds": rounds, "was_hurried": hurried}
    models = holding((0, 70, {"equivalent_rounds": usual}), final)
    assert [model.trial.split for model in models.of(7)] == expected


def test_the_rounds_for_all_rows_do_not_follow_those_of_samples():
    models = holding(
        (0, 70, {"equivalent_rounds": 600}), *[(s, 10, {"equivalent_rounds": 100}) for s in (1, 2)]
    )
    assert models.usual_rounds(7) == 600


def test_the_time_of_a_model_of_all_rows_is_not_scaled_by_the_rounds_of_others():
    fold, final = (
        {"equivalent_rounds": 500, "row_time": 1.0},
        {"equivalent_rounds": 2, "row_time": 1.1},
    )
    assert holding((0, 70, fold), (FINAL, 80, final)).row_time(7) == 1.1


def independent(variances):
    """The error of a blend whose members err independently."""
    return lambda shares: sum(share**2 * variances[member] for member, share in shares.items())


@pytest.mark.parametrize(
    ("variances", "limit", "expected"),
    [
        ([1, 1, 1], 20, {0: 0.4, 1: 0.3, 2: 0.3}),
        ([1, 1, 1], 10, {1: 0.5, 2: 0.5}),  # the heaviest would leave no time for any other
        ([0.1, 1, 1], 5, {0: 1.0}),  # it is too slow, but the others are no match for it
    ],
)
def test_members_are_left_out_by_the_error_that_they_save(variances, limit, expected):
    shares, costs = {0: 0.4, 1: 0.3, 2: 0.3}, {0: 9.5, 1: 2, 2: 1}
    kept = affordable_members(shares, costs, limit, independent(variances))
    assert kept == pytest.approx(expected)


def test_a_member_keeps_as_many_models_as_are_worth_their_time():
    shares, costs, n_models = {1: 2 / 3, 2: 1 / 3}, {1: 2, 2: 0.1}, {1: 8, 2: 3}
    assert model_counts(shares, costs, n_models, 100) == n_models
    assert model_counts(shares, costs, n_models, 7) == {1: 3, 2: 3}
    assert model_counts(shares, costs, n_models, 1) == {1: 1, 2: 1}
