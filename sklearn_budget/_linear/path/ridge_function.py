"""The ridge path as a function."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._design import Array
from ..estimators.non_empty import NonEmptyColumns
from ..estimators.ridge import SketchedRidge
from ..estimators.ridge_base import check_alphas
from ..solvers.compress import check_sketch_size
from .ridge import solve_path


def sketched_ridge_path(
    X: Any,
    y: ArrayLike,
    alphas: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = True,
    solver: str = "auto",
    sketch: Any = "auto",
    sketch_size: int | str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> tuple[Array, Array]:
    """Ridge regression for many penalties, from one sketch or one Gram matrix.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Training data.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        Targets.
    alphas : array-like of shape (n_alphas,)
        Strengths of the penalty, in any order.
    sample_weight : float or array-like of shape (n_samples,), default=None
        How many times each row counts.
    fit_intercept, solver, sketch, sketch_size, tol, max_iter, random_state, verbose
        As in `SketchedRidge`.

    Returns
    -------
    coefs : ndarray of shape (n_alphas, n_features) or (n_alphas, n_targets, n_features)
        The weights for each of `alphas`, in the order given.
    intercepts : ndarray of shape (n_alphas,) or (n_alphas, n_targets)
        The intercepts.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_budget import sketched_ridge_path
    >>> coefs, intercepts = sketched_ridge_path(*load_diabetes(return_X_y=True), [0.1, 1, 10])
    >>> coefs[:, 2].round()
    array([490., 306.,  75.])
    """
    model = SketchedRidge(
        fit_intercept=fit_intercept,
        solver=solver,
        sketch=sketch,
        sketch_size=sketch_size,
        tol=tol,
        max_iter=max_iter,
        random_state=random_state,
        verbose=verbose,
    )
    settings, strengths = model._ridge_solver(), check_alphas("alphas", alphas)
    X, y, weights = model._check_problem(X, y, sample_weight)
    check_sketch_size(settings, X.shape[1], penalised=bool(strengths.all()))
    part = NonEmptyColumns(X, every_column=False)
    narrow = solve_path(model._design(part.X, weights), y.reshape(len(y), -1), strengths, settings)
    path = [part.widened(solution) for solution in narrow]
    coefs, intercepts = np.array([s.slopes for s in path]), np.array([s.intercept for s in path])
    return (coefs[:, 0], intercepts[:, 0]) if y.ndim == 1 else (coefs, intercepts)
