import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from sklearn_budget import (
    CoarseGridSearchCV,
    EarlyStoppedKernelBoost,
    NewtonSketchLogistic,
    SketchedRidge,
    SketchedRidgeCV,
)
from sklearn_budget.plot import BudgetDisplay, ConvergenceDisplay, RidgePathDisplay, StoppingDisplay

matplotlib.use("agg")
X, y = load_diabetes(return_X_y=True)


@pytest.fixture(autouse=True)
def drawn_and_closed():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_each_scored_fit_is_a_bar_from_its_start_to_its_end():
    grid, cost = {"alpha": [-1, 0.1, 1]}, lambda params, n: n
    search = CoarseGridSearchCV(SketchedRidge(), grid, budget=10_000, cost=cost).fit(X, y)
    ax, history = BudgetDisplay.from_estimator(search).ax_, search.history_
    start, cost, score = (
        history[k][history["status"] == "scored"] for k in ("start", "cost", "score")
    )
    bars = np.reshape(ax.collections[0].get_segments(), (-1, 4))
    assert_allclose(bars, np.column_stack([start, score, start + cost, score]))
    assert {"final fit", "failed or cut off"} < {t.get_text() for t in ax.get_legend().get_texts()}


def test_the_critical_radius_rule_stops_at_the_level_of_the_radius():
    model = EarlyStoppedKernelBoost(gamma="scale", stopping="critical_radius").fit(X, y)
    values, radius, stop = StoppingDisplay.from_estimator(model).ax_.lines
    assert_allclose(values.get_ydata(), model.eigenvalues_)
    assert_allclose(stop.get_ydata(), radius.get_ydata(), rtol=0.05)


def test_convergence_ends_under_tol_and_curves_share_axes():
    _, ax = pyplot.subplots()
    for solver in ("newton", "sketch_lbfgs"):
        model = make_pipeline(StandardScaler(), NewtonSketchLogistic(solver=solver)).fit(X, y > 140)
        assert ConvergenceDisplay.from_estimator(model, ax=ax).ax_ is ax
        errors = ax.lines[-2].get_ydata()
        assert len(errors) == model[-1].n_iter_[0] + 1
        assert errors[-1] < 1e-6 < errors[-2]


def test_the_ridge_path_is_that_of_the_columns_that_a_pipeline_gives_the_model():
    model = make_pipeline(make_pipeline(StandardScaler(), SketchedRidgeCV([100, 0.01, 1]))).fit(
        X, y
    )
    lines = RidgePathDisplay.from_estimator(model, X, y).ax_.lines
    drawn = sorted(line.get_ydata()[-1] for line in lines)
    assert_allclose(drawn, sorted(Ridge(100).fit(scale(X), y).coef_), rtol=1e-5)
    (scores,) = RidgePathDisplay.from_estimator(model).ax_.lines
    assert scores.get_xdata()[scores.get_ydata().argmax()] == model[-1][-1].alpha_


def test_errors_name_their_cause(monkeypatch):
    with pytest.raises(NotFittedError):
        ConvergenceDisplay.from_estimator(SketchedRidge())
    with pytest.raises(ValueError, match="needs a fitted kernel boosting estimator; got Ridge"):
        StoppingDisplay.from_estimator(Ridge().fit(X, y))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib.pyplot", None)
        with pytest.raises(ImportError, match=r'pip install "sklearn-budget\[plot\]"'):
            ConvergenceDisplay.from_estimator(SketchedRidge().fit(X, y))
