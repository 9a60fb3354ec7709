"""The hashed linear model: its compiled pass, and its stored form, which numpy reads."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from sklearn_budget._hashed.fields import as_batch
from sklearn_budget._hashed.learner import Learner, Targets
from sklearn_budget._hashed.model import margins_and_parts
from sklearn_budget._hashed.passes import one_pass, shuffled
from sklearn_budget._hashed.start import choose_recipe, compiled_batch
from sklearn_budget._hashed.words import word_bags
from sklearn_budget._table.schema import MatrixLayout

TEXTS = ["red fox", "Red, red FOX!", "", "fox red", "żółć " * 300]


def mixed_table(n_rows, n_classes=2):
    rng = np.random.default_rng(0)
    columns = [rng.integers(n, size=n_rows) for n in (50, len(TEXTS), 2000)]
    X = np.column_stack([*columns, rng.normal(size=n_rows)])
    X[::9, 2:] = np.nan
    y = (columns[0] + columns[1]) % (n_classes or 5)
    layout = MatrixLayout({0: 51}, {1: TEXTS}, whole=[2])
    return X, layout, Targets(y if n_classes else y - 2.0, np.ones(n_rows), n_classes)


def trained(X, layout, targets, n_recorded=0):
    order = np.arange(X.shape[0])
    learner = Learner(choose_recipe(X.__getitem__, layout, targets, order, 10, len(order))[0])
    batch = compiled_batch(learner.recipe["fields"], X, layout)
    return learner, one_pass(learner, batch.take, targets, order, np.inf, n_recorded)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_stored_model_predicts_what_the_compiled_one_does(n_classes, is_sparse):
    X, layout, targets = mixed_table(20_000, n_classes)
    if is_sparse:
        X, layout = sparse.csr_matrix(X), MatrixLayout()
    learner, _ = trained(X, layout, targets)
    fields, parts = learner.recipe["fields"], learner.empty_parts(500)
    idle = Targets(targets.y[:500], np.zeros(500), n_classes)
    compiled = learner.learn(compiled_batch(fields, X[:500], layout), idle, parts)[1]
    margins, stored_parts = margins_and_parts(learner.model(), as_batch(fields, X[:500], layout))
    assert np.ptp(margins) > 0.01
    assert margins == pytest.approx(compiled, abs=0.05)
    assert stored_parts == pytest.approx(parts, rel=0.005, abs=0.01)


def test_each_step_is_adagrads():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(200, 1)).astype(float), rng.integers(2, size=200)
    learner, done = trained(X, MatrixLayout({0: 4}), Targets(y, np.ones(200), 2), n_recorded=200)
    weights, squares, expected = np.zeros(4), np.zeros(4), []
    for level, label in zip(X[:, 0].astype(int), y, strict=True):
        expected.append(learner.recipe["start"][0] + weights[own := [level, 3]].sum())
        squares[own] += (slope := expit(expected[-1]) - label) ** 2
        weights[own] -= learner.recipe["rate"] * slope / np.sqrt(squares[own] + 0.1)
    assert done.margins[:, 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_the_cross_that_matters_is_found_among_many(n_threads):
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(100_000, 10)).astype(float)
    y = (
        rng.random(100_000) < expit(3 * rng.normal(size=(12, 12))[*X[:, [2, 7]].astype(int).T])
    ) * 1
    layout = MatrixLayout(dict.fromkeys(range(10), 13))
    with threadpool_limits(n_threads):
        learner, done = trained(X, layout, Targets(y, np.ones(len(y)), 2), n_recorded=10_000)
    assert [8, 3, 0] in learner.recipe["terms"].tolist() and done.n_rows == len(y)
    assert log_loss(y[done.rows], expit(done.margins)) < 0.4


def test_merged_weights_count_by_their_squared_gradients():
    X, layout, targets = mixed_table(4000)
    recipe = trained(X, layout, targets)[0].recipe
    batch, models = compiled_batch(recipe["fields"], X, layout), []
    for rows in np.arange(1000), np.arange(1000, 4000):
        (learner := Learner(recipe)).learn(batch.take(rows), targets[rows])
        models.append(learner.model())
    models.append(Learner.resumed(*models).model())
    first, second, merged = (margins_and_parts(model, batch)[1][:, :-1] for model in models)
    squares = first[..., 1] ** 2, second[..., 1] ** 2
    mean = (first[..., 0] * squares[0] + second[..., 0] * squares[1]) / sum(squares)
    assert merged[..., 0] == pytest.approx(mean, rel=0.01, abs=1e-6)
    assert merged[..., 1] ** 2 == pytest.approx(sum(squares), rel=0.02)


def test_a_bag_has_each_word_and_pair_once_whatever_is_beside_it():
    bags = word_bags(TEXTS, salt=0)
    sets = [set(bags[[row]].indices) for row in range(len(TEXTS))]
    assert [len(own) for own in sets] == [3, 4, 0, 3, 1]
    assert sets[0] < sets[1] and len(sets[0] & sets[3]) == 2
    assert sets == [set(word_bags([text], salt=0).indices) for text in TEXTS]


@pytest.mark.parametrize("n_rows", [1, 1000, 2**18 + 1])
def test_a_shuffle_has_every_row_once(n_rows):
    assert np.array_equal(np.sort(shuffled(n_rows, np.random.default_rng(0))), np.arange(n_rows))
