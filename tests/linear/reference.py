"""Slow, plain solvers that share nothing with the package, and the errors measured against them."""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax


def _standardised(X, weights, intercept):
    X = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
    mean = np.zeros(X.shape[1])
    if intercept:
        first = X[np.argmax(weights)]
        mean = first + np.average(X - first, axis=0, weights=weights)
    scale = np.sqrt(weights @ (X - mean) ** 2)
    scale[scale == 0] = 1
    return (X - mean) / scale, scale


def ridge_predictions(X, y, alpha, weights=None, intercept=True):
    """The exact model's predictions for X, by LAPACK's SVD."""
    weights = np.ones(len(y)) if weights is None else weights
    Z, scale = _standardised(X, weights, intercept)
    level = np.average(y, axis=0, weights=weights) if intercept else 0
    root = np.sqrt(weights)
    stacked = np.vstack([Z * root[:, None], np.diag(alpha**0.5 / scale)])
    norms = np.linalg.norm(stacked, axis=0)
    norms[norms == 0] = 1
    targets = np.concatenate([((y - level).T * root).T, np.zeros((len(scale), *y.shape[1:]))])
    return Z / norms @ np.linalg.lstsq(stacked / norms, targets, rcond=1e-13)[0] + level


def logistic_probabilities(X, y, C, weights=None, intercept=True):
    """The exact model's probabilities for X, by Newton's method with a dense Hessian."""
    weights = np.ones(len(y)) if weights is None else weights
    Z, scale = _standardised(X, weights, intercept)
    Z = np.column_stack([Z, np.full(len(y), float(intercept))])
    chosen = y[:, None] == np.unique(y)
    k, p = chosen.shape[1], Z.shape[1]
    # Two classes are a softmax with half of the coefficients each, so with twice the penalty.
    penalty = np.append(scale**-2.0, 0) / C * (2 if k == 2 else 1)

    def value(W):
        return -weights @ log_softmax(Z @ W.T, axis=1)[chosen] + (penalty * W**2).sum() / 2

    W = np.zeros((k, p))
    for _ in range(80):
        P = softmax(Z @ W.T, axis=1)
        gradient = ((P - chosen).T * weights @ Z + penalty * W).ravel()
        blocks = [
            [Z.T * (weights * P[:, a] * ((a == b) - P[:, b])) @ Z for b in range(k)]
            for a in range(k)
        ]
        hessian = np.block(blocks) + np.diag(np.tile(penalty, k))
        unit = np.sqrt(np.maximum(hessian.diagonal(), 1e-300))
        step = np.linalg.lstsq(hessian / unit / unit[:, None], gradient / unit, 1e-14)[0] / unit
        decrement, before = step @ gradient, value(W)
        while value(W - step.reshape(k, p)) > before * (1 + 1e-13):
            step /= 2
        W -= step.reshape(k, p)
        if decrement < 1e-18 * before:
            break
    return softmax(Z @ W.T, axis=1)


def relative_error(predicted, exact, weights=None):
    """The error of each target's predictions beside their spread: the worst of them."""
    centred = exact - np.average(exact, axis=0, weights=weights)
    error = np.average((predicted - exact) ** 2, axis=0, weights=weights)
    return np.sqrt(np.max(error / np.average(centred**2, axis=0, weights=weights)))


def conditioned(n_rows, n_columns, condition, seed=0):
    """A matrix with this condition number, which no scaling of its columns improves."""
    rng = np.random.default_rng(seed)
    left = np.linalg.qr(rng.standard_normal((n_rows, n_columns)))[0]
    right = np.linalg.qr(rng.standard_normal((n_columns, n_columns)))[0]
    return left * np.geomspace(1, 1 / condition, n_columns) @ right * n_rows**0.5, left


def one_hot(n_rows, levels, seed=0):
    """CSR columns for categories with these numbers of levels, a few common and many rare."""
    rng = np.random.default_rng(seed)
    codes = [(size * rng.random(n_rows) ** 3).astype(int) for size in levels]
    columns = [
        sparse.eye_array(size, format="csr")[c] for size, c in zip(levels, codes, strict=True)
    ]
    return sparse.hstack(columns, format="csr")


def labels_from(X, n_classes, seed=0, strength=2.0):
    """Labels drawn from a random multinomial model of X."""
    rng = np.random.default_rng(seed)
    scores = X @ rng.standard_normal((X.shape[1], n_classes))
    scores = strength * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    return np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
