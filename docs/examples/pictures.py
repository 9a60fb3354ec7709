"""The four displays. Give a file's name to save the picture."""

import sys
import warnings

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_diabetes, load_digits
from sklearn.svm import SVC

from sklearn_budget import (
    CoarseGridSearchCV,
    EarlyStoppedKernelBoost,
    NewtonSketchLogistic,
    SketchedRidgeCV,
)
from sklearn_budget.exceptions import PartialRefitWarning
from sklearn_budget.plot import BudgetDisplay, ConvergenceDisplay, RidgePathDisplay, StoppingDisplay

warnings.simplefilter("ignore", PartialRefitWarning)
figure, axes = pyplot.subplots(2, 2, figsize=(11, 7.5), layout="constrained")

X, y = load_digits(return_X_y=True)
grid = {"C": [0.1, 1, 10], "gamma": [1e-5, 1e-4, 1e-3, 1e-2]}
search = CoarseGridSearchCV(SVC(), grid, budget=7000, cost=lambda _, n: n, random_state=0)
BudgetDisplay.from_estimator(search.fit(X, y), ax=axes[0, 0])

for solver in ("newton", "newton_sketch", "sketch_lbfgs"):
    model = NewtonSketchLogistic(0.01, solver=solver, random_state=0).fit(X, y % 2)
    ConvergenceDisplay.from_estimator(model, ax=axes[0, 1])

X, y = load_diabetes(return_X_y=True)
StoppingDisplay.from_estimator(EarlyStoppedKernelBoost().fit(X, y), ax=axes[1, 0])

ridge = SketchedRidgeCV(np.logspace(-4, 2, 40)).fit(X, y)
RidgePathDisplay.from_estimator(ridge, X, y, ax=axes[1, 1])

if __name__ == "__main__" and len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=90)
