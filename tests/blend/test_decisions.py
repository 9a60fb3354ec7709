"""A scorer of labels, or `class_weight`, moves the threshold and nothing else."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, get_scorer, make_scorer

from sklearn_budget import BudgetClassifier
from sklearn_budget._blend.line_search import smoothed_best
from sklearn_budget._blend.thresholds import best_threshold

pytestmark = pytest.mark.usefixtures("on_threads")

MODELS = {name: (LogisticRegression(C=C), {}) for name, C in (("loose", 10), ("tight", 0.01))}
QUICK = {"models": MODELS, "cv": 3, "random_state": 0}


def rare(n, seed=0, offsets=(0, -3.7)):
    """With the true probabilities. By default, about 4% of the rows are positive."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(offsets)))
    chances = softmax(0.75 * X + offsets, axis=1)
    return X, (chances.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1), chances


@pytest.fixture(scope="module")
def plain():
    return BudgetClassifier(**QUICK).fit(*rare(3000)[:2])


@pytest.mark.parametrize("scoring", ["f1", "balanced_accuracy", "matthews_corrcoef"])
def test_a_scorer_of_labels_gets_almost_the_best_threshold_and_the_same_blend(plain, scoring):
    (X, y, _), (X_new, y_new, _) = rare(3000), rare(20_000, 1)
    chances = plain.predict_proba(X_new)
    model, scorer = BudgetClassifier(scoring=scoring, **QUICK).fit(X, y), get_scorer(scoring)
    best = max(scorer._score_func(y_new, chances[:, 1] > t) for t in np.geomspace(0.02, 0.3, 12))
    assert scorer(model, X_new, y_new) > best - 0.02
    assert model.best_score_ == pytest.approx(best, abs=0.06)
    assert_allclose(model.predict_proba(X), plain.predict_proba(X))
    assert f"The threshold is {model.threshold_:.3f}"[:21] in model.report()


def test_by_default_the_most_probable_class_is_given_and_the_threshold_can_be_set(plain):
    X, _, _ = rare(500, 2)
    assert plain.threshold_ == 0.5
    assert_array_equal(plain.predict(X), plain.predict_proba(X).argmax(axis=1))
    plain.threshold_, found = 0.05, plain.predict_proba(X)[:, 1] > 0.05
    assert_array_equal(plain.predict(X), found)
    plain.threshold_ = 0.5


def test_a_threshold_varies_less_than_the_peak_of_the_scores_does():
    chosen, peaks, grid = [], [], np.geomspace(0.02, 0.5, 20)
    for seed in range(8):
        _, y, chances = rare(1000, seed)

        def f1(truth, labels):
            return 2 * (truth @ labels) / (truth.sum() + labels.sum())

        chosen.append(best_threshold(chances, y, f1, lambda: True))
        peaks.append(grid[np.argmax([f1(y, chances[:, 1] > t) for t in grid])])
    assert np.std(np.log(chosen)) < 0.7 * np.std(np.log(peaks))


def test_costs_of_the_users_own_give_the_threshold_that_theory_does():
    def cost(model, X, y):
        labels = model.predict(X)
        return -np.mean(9 * ((y == "bad") & (labels == "ok")) + ((y == "ok") & (labels == "bad")))

    X, y, _ = rare(4000, offsets=(0, -2))
    model = BudgetClassifier(scoring=cost, **QUICK).fit(X, np.array(["ok", "bad"])[y])
    assert model.threshold_ == pytest.approx(0.9, abs=0.025)  # of "ok", the second class


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro"])
def test_each_of_many_classes_gets_a_threshold(scoring):
    offsets = 0, -2, -3.5
    (X, y, _), (X_new, y_new, chances) = rare(3000, 0, offsets), rare(20_000, 1, offsets)
    model, scorer = BudgetClassifier(scoring=scoring, **QUICK).fit(X, y), get_scorer(scoring)
    rules = [(chances / chances.mean(axis=0) ** k).argmax(axis=1) for k in np.linspace(0, 1, 6)]
    scores = [scorer._score_func(y_new, labels, **scorer._kwargs) for labels in rules]
    assert scorer(model, X_new, y_new) > max(scores) - 0.015 > scores[0] + 0.03
    assert model.threshold_.shape == (3,)


def test_class_weight_sets_the_threshold_whatever_the_scorer(plain):
    X, y, _ = rare(3000)
    model = BudgetClassifier(class_weight={1: 9}, scoring="accuracy", **QUICK).fit(X, y)
    assert model.threshold_ == pytest.approx(0.1)
    assert_allclose(model.predict_proba(X), plain.predict_proba(X))
    assert model.best_score_ == pytest.approx(model.score(X, y), abs=0.01)
    model.set_params(class_weight="balanced", scoring=None).fit(X, y, weights := 1.0 + y)
    assert model.threshold_ == pytest.approx(np.average(y, weights=weights))


@pytest.mark.parametrize(
    ("class_weight", "cause"),
    [
        ("even", "class_weight must be"),
        ({1: -1}, r"class_weight\[1\]"),
        ({"1": 5}, "not in class_w"),
    ],
)
def test_a_bad_class_weight_is_named(class_weight, cause):
    with pytest.raises(ValueError, match=cause):
        BudgetClassifier(class_weight=class_weight).fit(*rare(200)[:2])


def test_a_scorer_that_only_wants_positives_gets_a_warning():
    with pytest.warns(UserWarning, match="predicting 1 for almost every row"):
        BudgetClassifier(scoring="recall", **QUICK).fit(*rare(1500, offsets=(0, -1))[:2])


def test_negatives_that_were_sampled_and_weighted_back_give_the_same_threshold():
    X, y, _ = rare(20_000)
    kept = (y == 1) | (np.arange(20_000) % 20 == 0)
    model = BudgetClassifier(scoring="f1", **QUICK).fit(X[kept], y[kept], 20.0 - 19 * y[kept])
    assert 0.07 < model.threshold_ < 0.16  # half the best F1, which is 0.22


def test_a_threshold_for_the_wrong_number_of_classes_is_refused():
    X, y, _ = rare(200, offsets=(0, 0, 0))
    model = BudgetClassifier(**QUICK).fit(X, y)
    model.threshold_ = 0.3
    with pytest.raises(ValueError, match="a number for each of the 3 classes"):
        model.predict(X)


def test_the_positive_class_may_be_the_first():
    X, y, _ = rare(3000)
    labels, scorer = np.array(["good", "bad"])[y], make_scorer(f1_score, pos_label="bad")
    model = BudgetClassifier(scoring=scorer, **QUICK).fit(X, labels)
    assert 0.8 < model.threshold_ < 0.95


def test_a_line_search_keeps_its_start_on_noise_and_uses_what_time_there_is():
    rng, calls = np.random.default_rng(0), iter(range(5))
    assert smoothed_best(lambda x: 0.0, 0.3, -2, 2, lambda: True) == 0.3
    found = smoothed_best(lambda x: rng.normal(0, 0.01) - (x - 1) ** 2, 0, -2, 2, lambda: True)
    assert found == pytest.approx(1, abs=0.15)
    hurried = smoothed_best(lambda x: -abs(x - 1.5), 0, -2, 2, lambda: next(calls, -1) >= 0)
    assert hurried == pytest.approx(1.6)
