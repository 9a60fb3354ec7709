"""Each linear model with its peers, and the measure of a fit's error."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax, xlogy
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from sklearn_budget import NewtonSketchLogistic, NewtonSketchRegressor, SketchedRidge

from .contest import Family

_MANY = 100_000  # iterations: only tol or the clock stops a peer


def _scores(model: Any, X: Any) -> np.ndarray:
    return X @ np.atleast_2d(model.coef_).T + model.intercept_


def ridge_error(model: Any, exact: Any, X: Any, y: np.ndarray) -> float:
    right = _scores(exact, X)
    return float(np.linalg.norm(_scores(model, X) - right) / np.linalg.norm(right - right.mean()))


def logistic_objective(model: Any, X: Any, y: np.ndarray, l1_ratio: float = 0.0) -> float:
    scores, w = _scores(model, X), model.coef_
    scores = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    penalty = l1_ratio * abs(w).sum() + (1 - l1_ratio) * (w**2).sum() / 2
    return penalty - log_softmax(scores, axis=1)[np.arange(len(y)), y].sum()


def _poisson_objective(model: Any, X: Any, y: np.ndarray, alpha: float) -> float:
    z = _scores(model, X)[:, 0]
    return np.mean(np.exp(z) - y - y * z + xlogy(y, y)) + alpha * (model.coef_**2).sum() / 2


def _gap(objective: Callable[..., float], model: Any, exact: Any, X: Any, y: np.ndarray) -> float:
    return abs(objective(model, X, y) / objective(exact, X, y) - 1)


def _glum(family: str, alpha: float, l1_ratio: float, tol: float) -> Any:
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(
        family=family, alpha=alpha, l1_ratio=l1_ratio, gradient_tol=tol, max_iter=_MANY
    )


def _ridge_peer(solver: str, tol: float, n_rows: int) -> Any:
    return Ridge(solver=solver, tol=tol, max_iter=_MANY)


def logistic(l1_ratio: float) -> Family:
    def peer(solver: str, tol: float, n_rows: int) -> Any:
        if solver == "glum":
            return _glum("binomial", 1 / n_rows, l1_ratio, tol)
        if solver == "skglm":
            from skglm import SparseLogisticRegression

            return SparseLogisticRegression(1 / n_rows, l1_ratio=l1_ratio, tol=tol, max_iter=1000)
        # liblinear penalises the intercept unless its column is scaled up.
        return LogisticRegression(
            l1_ratio=l1_ratio, solver=solver, tol=tol, max_iter=_MANY, intercept_scaling=100.0
        )

    default = LogisticRegression(l1_ratio=l1_ratio, solver="saga" if l1_ratio else "lbfgs")
    error = partial(_gap, partial(logistic_objective, l1_ratio=l1_ratio))
    return Family(NewtonSketchLogistic(l1_ratio=l1_ratio), default, peer, error, 1e-7)


def poisson(alpha: float) -> Family:
    def peer(solver: str, tol: float, n_rows: int) -> Any:
        if solver == "glum":
            return _glum("poisson", alpha, 0.0, tol)
        if solver == "skglm":
            from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

            parts = datafits.Poisson(), penalties.L1_plus_L2(alpha, 0.0)
            return GeneralizedLinearEstimator(*parts, solvers.ProxNewton(tol=tol, max_iter=1000))
        return PoissonRegressor(alpha=alpha, solver=solver, tol=tol, max_iter=_MANY)

    error = partial(_gap, partial(_poisson_objective, alpha=alpha))
    return Family(
        NewtonSketchRegressor(alpha=alpha), PoissonRegressor(alpha=alpha), peer, error, 1e-7
    )


RIDGE = Family(SketchedRidge(), Ridge(), _ridge_peer, ridge_error, 1e-5)
LOGISTIC = logistic(0.0)
