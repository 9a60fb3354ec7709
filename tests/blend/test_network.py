"""The network: its gradients, its optimiser, its deadline, and what it can learn."""

import math
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

from sklearn_budget import BudgetRegressor
from sklearn_budget._blend.objectives import (
    HuberObjective,
    LogLossObjective,
    QuantileObjective,
    SquaredErrorObjective,
    TweedieObjective,
)
from sklearn_budget._network.inputs import encoded, learn_inputs
from sklearn_budget._network.layers import backward, forward, initial_weights
from sklearn_budget._network.training import AdamW, Plan, train

OBJECTIVES = [SquaredErrorObjective(), QuantileObjective(0.8), HuberObjective(2.0)]
OBJECTIVES += [*map(TweedieObjective, (1.0, 1.5, 2.0)), LogLossObjective(2), LogLossObjective(4)]


def small_network(n_outputs=1, n_rows=300):
    """With curved numbers, a missing value, indicators and two embeddings."""
    rng = np.random.default_rng(0)
    codes = [rng.integers(size, size=n_rows) for size in (3, 14, 20)]
    rows = np.column_stack([rng.normal(size=(n_rows, 2)), *codes])
    rows[::7, 0] = np.nan
    inputs = learn_inputs(rows, [2, 3, 4], 0)
    dense, levels = encoded(inputs, rows)
    return initial_weights(inputs, dense.shape[1], 8, n_outputs, 1.0, 0), dense, levels


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_the_gradients_are_the_numerical_ones(objective):
    rng, k = np.random.default_rng(1), objective.n_outputs
    weights, dense, levels = small_network(k if k > 2 else 1)
    dense, kept = dense.astype(np.float64), (rng.random((3, 8, 300)) > 0.2) / 0.8
    y = rng.integers(k, size=300) if objective.is_classification else rng.gamma(2, size=300)

    def loss(weights):
        return objective.raw_losses(forward(weights, dense, levels, kept).outputs.T, y).sum()

    batch = forward(weights, dense, levels, kept)
    found = {name: np.zeros_like(own) for name, own in weights.items()}
    backward(weights, batch, levels, objective.raw_slopes(batch.outputs.T, y).T, 1 / 0.8, found)
    for name, own in weights.items():
        step = 1e-7 * rng.normal(size=own.shape)
        change = loss(weights | {name: own + step}) - loss(weights | {name: own - step})
        assert change != 0
        assert 2 * np.vdot(found[name], step) == pytest.approx(change, rel=1e-4), name


def test_the_optimiser_takes_adamws_steps():
    weights = small_network()[0]
    optimiser, rng = AdamW(weights, decay=0.5), np.random.default_rng(0)
    expected, mean, square = weights["layer 1"], 0, 0
    for step in range(1, 6):
        optimiser.gradients["layer 1"][:] = gradient = rng.normal(size=expected.shape)
        optimiser.step(0.01)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.95 * square + 0.05 * gradient**2
        direction = mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.95**step))
        expected = expected * (1 - 0.01 * 0.5) - 0.01 * direction
    assert_allclose(optimiser.weights["layer 1"], expected, atol=1e-5)


def trained(plan, judge):
    weights, dense, levels = small_network()
    return train(
        weights, dense, levels, lambda outputs, rows: outputs - dense[rows, 1], judge, plan
    )


def test_it_keeps_the_weights_that_were_judged_best_and_stops_soon_after():
    judged = []

    def judge(weights):
        judged.append(weights["layer 0"].copy())
        return abs(len(judged) - 3)

    found = trained(Plan(200, math.inf, 32, 0.01, 0.0, 0.1, 0), judge)
    assert 3 < len(judged) < 12
    assert_allclose(found.weights["layer 0"], judged[2])


def test_a_deadline_shortens_the_schedule(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))  # a step reads it once
    found = trained(Plan(10**5, 100, 32, 0.01, 0.0, 0.1, 0), None)
    assert found.n_steps == 100 and found.was_hurried


@pytest.mark.usefixtures("on_threads")
def test_it_learns_a_product_and_takes_any_row():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=600), "b": rng.normal(size=600)})
    X["kind"] = "k" + (kind := rng.integers(15, size=600)).astype(str)
    y = X["a"] * X["b"] + kind % 3
    model = BudgetRegressor(models=["network"], cv=2, random_state=0).fit(X[:290], y[:290])
    assert r2_score(y[290:], model.predict(X[290:])) > 0.7
    odd = pd.DataFrame({"a": [np.nan, 1e300, 0], "b": [0, -1e300, 0], "kind": ["k1", None, "new"]})
    assert np.abs(model.predict(odd)).max() < 30
