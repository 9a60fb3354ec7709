"""Synthetic linear problems, the same for every run."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit


def columns(n_rows: int, n_columns: int, correlation: float, seed: int = 0) -> np.ndarray:
    """Standard normal columns, with this correlation between neighbours (an AR(1) process)."""
    rng = np.random.default_rng(seed)
    innovation = (1 - correlation**2) ** 0.5
    X = np.empty((n_rows, n_columns))
    for start in range(0, n_rows, 4096):
        noise = rng.standard_normal((min(4096, n_rows - start), n_columns))
        noise[:, 0] /= innovation
        X[start : start + 4096] = lfilter([innovation], [1, -correlation], noise, axis=1)
    return X


def _signal(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    signal = X @ rng.standard_normal(X.shape[1])
    return signal / signal.std()


def regression(n_rows: int, n_columns: int, correlation: float) -> tuple[np.ndarray, np.ndarray]:
    """A random linear signal, and noise of half its size."""
    X, rng = columns(n_rows, n_columns, correlation), np.random.default_rng(1)
    return X, _signal(X, rng) + 0.5 * rng.standard_normal(n_rows)


def classification(
    n_rows: int, n_columns: int, correlation: float
) -> tuple[np.ndarray, np.ndarray]:
    """Labels drawn from a logistic model whose log-odds have a standard deviation of three."""
    X, rng = columns(n_rows, n_columns, correlation), np.random.default_rng(1)
    return X, (rng.random(n_rows) < expit(3 * _signal(X, rng))).astype(int)
