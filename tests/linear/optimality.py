"""The optimality conditions of a penalised linear model, from its definition alone."""

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

# Each loss's derivative by the linear predictor, written out from its density.
SLOPES = {
    "squared": lambda z, y: z - y,
    "logistic": lambda z, y: expit(z) - y,
    "binomial": lambda z, y: expit(z) - y,
    "poisson": lambda z, y: np.exp(z) - y,
    "gamma": lambda z, y: 1 - y * np.exp(-z),
    "tweedie": lambda z, y: (np.exp(z) - y) * np.exp(-z / 2),
    "negative_binomial": lambda z, y: (np.exp(z) - y) / (1 + np.exp(z)),
    "huber": lambda z, y: np.clip(z - y, -1, 1),
}


def violation(loss, X, y, coef, intercept, alpha, l1_ratio, **given):
    """The largest violation by any coefficient, as a correlation of its column with the slopes."""
    X = X.toarray() if sparse.issparse(X) else X
    weights, coef = given.get("sample_weight", np.ones(len(y))), np.atleast_2d(coef)
    offset = np.reshape(given.get("offset", np.zeros(len(y))), (len(y), -1))
    z = X @ coef.T + intercept + offset
    if loss == "multinomial":
        slopes = softmax(z, axis=1) - np.eye(z.shape[1])[y]
    else:
        slopes = SLOPES[loss](z, y[:, None])
    strength = alpha * (1 if loss in ("logistic", "multinomial") else weights.sum())
    strengths = strength * given.get("penalty_factor", np.ones(X.shape[1]))
    has_intercept = given.get("fit_intercept", True)
    X = X - has_intercept * np.average(X, axis=0, weights=weights)
    gradient = (weights * slopes.T) @ X + (1 - l1_ratio) * strengths * coef
    pull = -gradient if given.get("positive") else np.abs(gradient)
    excess = np.where(
        coef == 0,
        np.maximum(pull - l1_ratio * strengths, 0),
        np.abs(gradient + l1_ratio * strengths * np.sign(coef)),
    )
    size = np.sqrt(weights.sum()) * (np.std(y) if loss == "squared" else 1)
    lengths = np.sqrt(weights @ X**2 + (1 - l1_ratio) * strengths)
    level = has_intercept * np.abs(weights @ slopes).max() / np.sqrt(weights.sum())
    return max(np.max(excess / np.maximum(lengths, 1e-100)), level) / size


def targets(loss, signal, rng):
    """Drawn from the loss's own model, where it has one."""
    n, mean = len(signal), np.exp(signal)
    return {
        "squared": lambda: 3 + signal + rng.standard_normal(n),
        "huber": lambda: signal + rng.standard_t(2, n),
        "logistic": lambda: 1 * (rng.random(n) < expit(2 * signal)),
        "multinomial": lambda: np.digitize(2 * signal + rng.logistic(size=n), [-1, 1]),
        "binomial": lambda: rng.binomial(5, expit(signal)) / 5,
        "poisson": lambda: 1.0 * rng.poisson(mean),
        "gamma": lambda: rng.gamma(2, mean / 2),
        "tweedie": lambda: rng.gamma(rng.poisson(mean), 1.0),
        "negative_binomial": lambda: 1.0 * rng.poisson(rng.gamma(1, mean)),
    }[loss]()


def columns(kind, rng):
    if kind == "sparse":
        return sparse.random_array((400, 1200), density=0.02, format="csr", rng=rng)
    n, d = {"tall": (300, 12), "wide": (60, 700)}[kind]
    return np.cumsum(rng.standard_normal((n, d)), axis=1) / np.sqrt(np.arange(1, d + 1)) + 2


def problem(loss, kind, rng):
    X = columns(kind, rng)
    signal = X @ (rng.standard_normal(X.shape[1]) * (rng.random(X.shape[1]) < 0.5))
    return X, targets(loss, (signal - signal.mean()) / signal.std(), rng)
