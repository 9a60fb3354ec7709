import pickle
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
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
    NewtonSketchLogisticCV,
    NewtonSketchRegressorCV,
    SketchedElasticNetCV,
    SketchedRidge,
    SketchedRidgeCV,
)
from sklearn_budget.plot import (
    BudgetDisplay,
    ConvergenceDisplay,
    ParameterDisplay,
    PathDisplay,
    RidgePathDisplay,
    StoppingDisplay,
)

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
    search = CoarseGridSearchCV(SketchedRidge(), grid, budget=10_000, cost=cost, random_state=0)
    search.fit(X, y)
    ax, history = BudgetDisplay.from_estimator(search).ax_, search.history_
    start, cost, score = (
        history[k][history["status"] == "scored"] for k in ("start", "cost", "score")
    )
    bars = np.reshape(ax.collections[0].get_segments(), (-1, 4))
    assert_allclose(bars, np.column_stack([start, score, start + cost, score]))
    assert {"final fit", "failed or cut off"} < {t.get_text() for t in ax.get_legend().get_texts()}


def incumbent_path(fits, **winner):
    """From fits of (candidate, split, rows, validation rows, score), which take a second each."""
    names = "candidate", "split", "n_samples", "n_test_samples", "score"
    history = dict(zip(names, map(np.array, zip(*fits, strict=True)), strict=True))
    history |= {"start": np.arange(len(fits)), "cost": np.ones(len(fits))}
    history["status"] = np.where(history["split"] < 0, "fitted", "scored")
    (line,) = BudgetDisplay(history, **winner).plot().ax_.lines
    return dict(line.get_xydata().tolist())


def test_an_easier_split_does_not_lift_the_incumbents_path():
    fits = [(c, s, 80, 20, [0.5, 0.7, 0.6][c] + 0.1 * s) for s in range(3) for c in range(3)]
    path = incumbent_path([*fits, (1, -1, 100, 0, np.nan)])
    assert path == pytest.approx({1: 0.6} | dict.fromkeys(range(2, 11), 0.8))


def test_sums_over_other_validation_rows_are_left_off_the_path():
    fits = [
        (0, 0, 10, 5, -5.0),
        (0, 0, 40, 20, -20.0),
        (1, 0, 40, 20, -16.0),
        (1, 0, 80, 20, -12.0),
    ]
    assert incumbent_path(fits, best_index=1) == {2: -20, 3: -16, 4: -12}


def test_a_lead_on_one_split_does_not_displace_an_incumbent_with_two():
    fits = [(0, 0, 80, 20, 0.5), (0, 1, 80, 20, 0.7), (1, 0, 80, 20, 0.9), (1, 1, 80, 20, 0.1)]
    assert incumbent_path(fits, best_index=0) == pytest.approx(dict.fromkeys([1, 2, 3, 4], 0.6))


def test_the_path_steps_down_to_a_winner_that_scored_less_than_a_rival():
    fits = [(0, 0, 80, 20, 0.5), (1, 0, 80, 20, 0.9), (1, 1, 80, 20, 0.9), (0, -1, 100, 0, np.nan)]
    assert incumbent_path(fits) == pytest.approx({1: 0.5, 2: 0.9, 3: 0.5, 4: 0.5})


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.PartialRefitWarning")
@pytest.mark.parametrize("strategy", ["auto", "uniform", "bandit"])
@pytest.mark.parametrize("budget", [1500, 10_000])
def test_the_path_ends_at_the_winners_score(strategy, budget):
    settings = {"strategy": strategy, "budget": budget, "cost": lambda params, n: n}
    search = CoarseGridSearchCV(Ridge(), {"alpha": [0.01, 1, 100]}, random_state=0, **settings)
    (line,) = BudgetDisplay.from_estimator(search.fit(X, y)).ax_.lines
    assert line.get_xydata()[-1] == pytest.approx([search.budget_used_, search.best_score_])


@pytest.mark.parametrize("name", ["coarse_grid_search", "coarse_random_search"])
def test_a_search_from_the_first_release_is_drawn(name):
    search = pickle.loads((Path(__file__).parent / "fixtures" / f"{name}_v1.pkl").read_bytes())
    assert BudgetDisplay.from_estimator(search).ax_.lines[0].get_ydata()[-1] == search.best_score_


def test_the_critical_radius_rule_stops_at_the_level_of_the_radius():
    model = EarlyStoppedKernelBoost(gamma="scale", stopping="critical_radius").fit(X, y)
    values, radius, stop = StoppingDisplay.from_estimator(model).ax_.lines
    assert_allclose(values.get_ydata(), model.eigenvalues_)
    assert_allclose(stop.get_ydata(), radius.get_ydata(), rtol=0.05)


@pytest.mark.parametrize("own_axes", [False, True])
def test_the_loss_curve_passes_through_the_training_loss_at_the_stop(own_axes):
    model = EarlyStoppedKernelBoost(gamma="scale", stopping="gcv").fit(X, y)
    ax = pyplot.subplots()[1] if own_axes else None
    training, risk, stop = StoppingDisplay.from_estimator(model, ax=ax).loss_ax_.lines
    loss = np.interp(stop.get_xdata()[0], *training.get_data())
    assert loss == pytest.approx(np.mean((model.predict(X) - y) ** 2) / 2, rel=1e-6)
    assert (risk.get_ydata() > training.get_ydata()).all()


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


def _legend(display):
    return [text.get_text() for text in display.figure_.axes[-1].get_legend().get_texts()]


def test_the_ridge_path_names_its_columns_as_plain_text():
    frame = pd.DataFrame(X[:, [0, 2, 3]], columns=["_age", r"$\bmi$", "bp"])
    model = make_pipeline(StandardScaler(), SketchedRidgeCV([1e4, 0.01, 10])).fit(frame, y)
    display = RidgePathDisplay.from_estimator(model, frame, y)
    display.figure_.canvas.draw()
    assert _legend(display) == [r"$\bmi$", "bp", "_age", "score", "chosen alpha"]


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SketchedElasticNetCV(l1_ratio=[0.1, 1], alphas=6), y),
        (NewtonSketchLogisticCV(alphas=4, l1_ratios=[0, 1], cv=2), np.digitize(y, [100, 200])),
        (NewtonSketchRegressorCV(alphas=6, cv="alo"), y),
    ],
)
def test_a_path_is_drawn_through_the_chosen_model_and_its_best_score(model, target):
    display = PathDisplay.from_estimator(model.fit(X, target))
    (score,) = display.figure_.axes[1].lines
    place = score.get_ydata().argmax()
    assert score.get_xdata()[place] == model.alpha_
    drawn = sorted(line.get_ydata()[place] for line in display.ax_.lines)
    assert_allclose(drawn, sorted(model.coef_.ravel()))
    assert len(_legend(display)) == 12


def test_errors_name_their_cause(monkeypatch):
    with pytest.raises(NotFittedError):
        ConvergenceDisplay.from_estimator(SketchedRidge())
    with pytest.raises(ValueError, match="needs a fitted kernel boosting estimator; got Ridge"):
        StoppingDisplay.from_estimator(Ridge().fit(X, y))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib.pyplot", None)
        with pytest.raises(ImportError, match=r'pip install "sklearn-budget\[plot\]"'):
            ConvergenceDisplay.from_estimator(SketchedRidge().fit(X, y))


def test_each_parameter_gets_a_panel_of_mean_scores():
    grid = {"alpha": [0.01, 1, 100], "solver": ["svd", "lsqr"], "tol": [1e-9]}
    search = CoarseGridSearchCV(Ridge(), grid, budget=1e9, cost=lambda params, n: n).fit(X, y)
    alphas, solvers = ParameterDisplay.from_estimator(search).axes_
    results = search.cv_results_
    expected = sorted(zip(results["param_alpha"], results["mean_test_score"], strict=True))
    np.testing.assert_allclose(sorted(map(tuple, alphas.lines[0].get_xydata())), expected)
    assert alphas.lines[1].get_xdata()[0] == search.best_params_["alpha"]
    assert (alphas.get_xscale(), set(solvers.lines[0].get_xdata())) == ("log", {"svd", "lsqr"})
