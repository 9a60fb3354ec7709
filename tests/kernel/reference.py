"""Boosting written out step by step on the whole kernel matrix, and data with a known truth."""

import numpy as np
from scipy.special import expit, softmax


def _codes(y, k):
    return (y[:, None] == np.arange(k)) - 1 / k


SLOPES = {
    "squared_error": lambda f, y: f - y,
    "log_loss": lambda f, y: expit(f) - y[:, None],
    "softmax": lambda f, y: softmax(f, axis=1) - (y[:, None] == np.arange(f.shape[1])),
    "exponential": lambda f, y: -(2 * y[:, None] - 1) * np.exp(-(2 * y[:, None] - 1) * f),
    "multiclass_exponential": lambda f, y: (
        -(c := _codes(y, f.shape[1])) * np.exp(-(c * f).sum(axis=1, keepdims=True))
    ),
}


def plain_iterates(K, y, slope, rate, steps, outputs=1, weights=None):
    """The values on the training rows after 1, 2, … steps from zero."""
    weights = np.ones(len(K)) if weights is None else weights
    f, step, iterates = np.zeros((len(K), outputs)), rate * K * weights / weights.sum(), []
    for _ in range(steps):
        f = f - step @ slope(f, y)
        iterates.append(f)
    return np.array(iterates)


def curve(x):
    return np.sin(5 * x[:, 0])


def noisy_curve(n, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 1))
    return X, curve(X) + noise * rng.standard_normal(n)


def table(n, d=3, noise=0.2, seed=0):
    """Only the first two columns matter."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1] / 2 + noise * rng.standard_normal(n)


def labels(y, k):
    return np.searchsorted(np.quantile(y, np.arange(1, k) / k), y)
