"""Each peer's own way to fit a path, and the measure of a path's error."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import xlogy
from sklearn.linear_model import LogisticRegressionCV, TweedieRegressor, enet_path

_MANY = 100_000  # iterations: only tol or the clock stops a peer
POWERS = {"squared": 0, "poisson": 1, "tweedie": 1.5}

Coefficients = tuple[np.ndarray, np.ndarray]  # and intercepts, for each alpha


@dataclass(frozen=True)
class PathTask:
    """A logistic alpha weighs against the sum of the loss, and any other against its mean."""

    loss: str
    l1_ratio: float
    alphas: np.ndarray

    def per_row(self, n_rows: int) -> np.ndarray:
        return self.alphas / n_rows if self.loss == "logistic" else self.alphas

    def objectives(self, path: Coefficients, X: Any, y: np.ndarray) -> np.ndarray:
        coefs, z = path[0], (X @ path[0].T + path[1]).T
        loss = {
            "squared": lambda: (z - y) ** 2 / 2,
            "logistic": lambda: np.logaddexp(0, z) - y * z,
            "poisson": lambda: np.exp(z) - y - y * z + xlogy(y, y),
            "tweedie": lambda: 2 * np.exp(z / 2) + 2 * y * np.exp(-z / 2) - 4 * y**0.5,
        }[self.loss]()
        penalty = self.l1_ratio * np.abs(coefs) + (1 - self.l1_ratio) * coefs**2 / 2
        return loss.mean(axis=1) + self.per_row(len(y)) * penalty.sum(axis=1)


def _by_columns(X: Any) -> Any:
    return sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X)


def _scikit_learn(task: PathTask, solver: str, tol: float, X: Any, y: np.ndarray) -> Coefficients:
    if task.loss == "squared":
        mean = X.mean(axis=0)
        settings = {"alphas": task.alphas, "l1_ratio": task.l1_ratio, "copy_X": False}
        centred = np.subtract(X, mean, order="F")
        coefs = enet_path(centred, y - y.mean(), tol=tol, max_iter=_MANY, **settings)[1].T
        return coefs, y.mean() - coefs @ mean
    settings = {"solver": solver, "tol": tol, "max_iter": _MANY}
    if task.loss == "logistic":
        rows = np.arange(len(y))
        settings |= {"Cs": 1 / task.alphas, "l1_ratios": [task.l1_ratio], "cv": [(rows, rows[:9])]}
        # liblinear penalises the intercept, unless its column is large.
        model = LogisticRegressionCV(
            refit=False, use_legacy_attributes=False, intercept_scaling=1e4, **settings
        )
        found = model.fit(X, y).coefs_paths_[0, 0, :, 0]
        return found[:, :-1], found[:, -1]
    model = TweedieRegressor(power=POWERS[task.loss], link="log", warm_start=True, **settings)
    fits = (model.set_params(alpha=alpha).fit(X, y) for alpha in task.alphas)
    found = np.array([[*fit.coef_, fit.intercept_] for fit in fits])
    return found[:, :-1], found[:, -1]


def _glum(task: PathTask, tol: float, X: Any, y: np.ndarray) -> Coefficients:
    from glum import GeneralizedLinearRegressor, TweedieDistribution

    family = "binomial" if task.loss == "logistic" else TweedieDistribution(POWERS[task.loss])
    model = GeneralizedLinearRegressor(
        family=family,
        alpha=list(task.per_row(len(y))),
        alpha_search=True,
        l1_ratio=task.l1_ratio,
        gradient_tol=tol,
        max_iter=_MANY,
    ).fit(X, y)
    return model.coef_path_, model.intercept_path_


def _skglm(task: PathTask, tol: float, X: Any, y: np.ndarray) -> Coefficients:
    from skglm import datafits, penalties, solvers

    X, y = _by_columns(X), 2.0 * y - 1 if task.loss == "logistic" else y
    kinds = {"squared": datafits.Quadratic, "logistic": datafits.Logistic}
    datafit = kinds.get(task.loss, datafits.Poisson)()
    method = solvers.AndersonCD if task.loss == "squared" else solvers.ProxNewton
    solver, found = method(tol=tol, max_iter=_MANY, fit_intercept=True), [np.zeros(X.shape[1] + 1)]
    for alpha in task.per_row(len(y)):
        start, penalty = found[-1].copy(), penalties.L1_plus_L2(alpha, task.l1_ratio)
        found.append(solver.solve(X, y, datafit, penalty, start, X @ start[:-1] + start[-1])[0])
    return np.array(found)[1:, :-1], np.array(found)[1:, -1]


def _celer(task: PathTask, tol: float, X: Any, y: np.ndarray) -> Coefficients:
    from celer import celer_path

    mean = X.mean(axis=0)
    centred = np.subtract(X, mean, order="F")
    settings = {"alphas": task.alphas, "tol": tol, "max_iter": 100, "prune": True}
    coefs = celer_path(centred, y - y.mean(), "lasso", **settings)[1].T
    return coefs, y.mean() - coefs @ mean


def _adelie(task: PathTask, tol: float, X: Any, y: np.ndarray) -> Coefficients:
    from adelie import glm, grpnet, matrix

    family = {"squared": glm.gaussian, "logistic": glm.binomial, "poisson": glm.poisson}[task.loss]
    wrap = matrix.sparse if sparse.issparse(X) else matrix.dense
    # Its tolerances are of squares.
    settings = {"tol": tol**2, "irls_tol": tol**2, "max_iters": 100 * _MANY, "n_threads": 2}
    state = grpnet(
        wrap(_by_columns(X), n_threads=2),
        family(y.astype(float)),
        alpha=task.l1_ratio,
        lmda_path=task.per_row(len(y)),
        early_exit=False,
        progress_bar=False,
        **settings,
    )
    return state.betas.toarray(), state.intercepts


_OTHERS = {"glum": _glum, "skglm": _skglm, "celer": _celer, "adelie": _adelie}


@dataclass
class PeerPath:
    """`solver` is one of `_OTHERS`, or else of scikit-learn's."""

    task: PathTask
    solver: str
    tol: float

    def fit(self, X: Any, y: np.ndarray) -> Self:
        if self.solver in _OTHERS:
            self.path = _OTHERS[self.solver](self.task, self.tol, X, y)
        else:
            self.path = _scikit_learn(self.task, self.solver, self.tol, X, y)
        return self
