"""A whole path without cross-validation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier

from ..._common.progress import Bar
from ..._design import Array
from ..estimators.penalised import SinglePenalty, TrainingSet
from ..path.routes import PathSolver
from .base import Grid, stacked
from .grid import USUAL_EPS, AutomaticGrid, check_eps, check_grid


def coefficient_path(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    alphas: int | ArrayLike = 100,
    *,
    eps: float | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> tuple[Array, Array, Array]:
    """The coefficients that an estimator would find for each of many alphas, far sooner.

    Parameters
    ----------
    estimator : SketchedElasticNet, NewtonSketchLogistic or NewtonSketchRegressor
        It gives the loss, `l1_ratio` and every other setting but the strength. It is not changed.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Training data.
    y : array-like of shape (n_samples,)
        Targets or labels.
    alphas : int or array-like, default=100
        The strengths, in any order, or how many, as in `SketchedElasticNetCV`.
    eps : float, default=None
        For a number of alphas, the smallest over the largest. None is 1e-3, or less if the columns'
        units call for it.
    sample_weight, offset
        As in the estimator's `fit`.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        The strengths.
    coefs : ndarray of shape (n_alphas, n_features) or (n_alphas, n_outputs, n_features)
        The `coef_` for each.
    intercepts : ndarray of shape (n_alphas,) or (n_alphas, n_outputs)
        The `intercept_` for each.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import SketchedElasticNet, coefficient_path
    >>> X, y = load_diabetes(return_X_y=True)
    >>> alphas, coefs, _ = coefficient_path(SketchedElasticNet(l1_ratio=1), X, y, [2, 1, 0.1])
    >>> (coefs != 0).sum(axis=1)
    array([2, 3, 7])
    """
    if not isinstance(estimator, SinglePenalty):
        raise ValueError(
            "estimator must be a SketchedElasticNet, a NewtonSketchLogistic or a "
            f"NewtonSketchRegressor; got {estimator!r}."
        )
    model, given, eps = clone(estimator), check_grid("alphas", alphas), check_eps(eps)
    solver, (_, l1_ratio) = model._check_parameters(), model._strength()
    training = TrainingSet(model, model._observations(X, y, sample_weight, offset))
    if isinstance(given, int):
        given = AutomaticGrid(training, solver).alphas(given, l1_ratio, eps, USUAL_EPS)
    ((_, order, penalties),) = Grid(np.array([l1_ratio]), given[None], False).paths(training)
    path = PathSolver(training.path_problem(training.every_row), solver)
    solutions = np.empty(len(given), dtype=object)
    with Bar.of(solver.stopping.name, solver.stopping.verbose) as bar:
        for done, (solution,) in enumerate(path.follow(penalties), start=1):
            solutions[order[done - 1]] = solution
            bar.show(done / len(given), f"alpha {given[order[done - 1]]:.3g}")
    coefs, intercepts = stacked(solutions, training)
    return (
        (given, coefs, intercepts)
        if is_classifier(model)
        else (given, coefs[:, 0], intercepts[:, 0])
    )
