import pytest
from sklearn.datasets import load_diabetes

from sklearn_budget import (
    EarlyStoppedKernelBoost,
    EarlyStoppedKernelBoostClassifier,
    NewtonSketchLogistic,
    NewtonSketchRegressor,
    SketchedRidge,
    SketchedRidgeCV,
)

X, y = load_diabetes(return_X_y=True)


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")
@pytest.mark.parametrize(
    "model",
    [
        SketchedRidge(),
        SketchedRidgeCV([1e-9, 1, 1e9]),
        NewtonSketchLogistic(),
        NewtonSketchRegressor(),
        EarlyStoppedKernelBoost(gamma="scale"),
        EarlyStoppedKernelBoostClassifier(gamma="scale"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_verbose_shows_a_bar_that_ends_full_and_the_default_is_silent(model, capsys):
    model.fit(X[:100], y[:100] > 140)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=1).fit(X[:100], y[:100] > 140)
    assert f"{type(model).__name__} 100%" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::sklearn_budget.exceptions.GridEdgeWarning")
def test_all_splits_share_one_bar(capsys):
    SketchedRidgeCV(cv=3, verbose=1).fit(X, y)
    shown = capsys.readouterr().err
    assert "SketchedRidgeCV 100%" in shown
    assert shown.count("\n") == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_bar_of_a_fit_that_misses_tol_does_not_fill(capsys):
    NewtonSketchLogistic(max_iter=1, verbose=1).fit(X, y > 140)
    shown = capsys.readouterr().err
    assert "step 1" in shown
    assert "100%" not in shown
