"""Ridge on torch's tensors: `python -m benchmarks.device [--device cuda] [--shape ROWS COLUMNS]`.

X is in single precision, with correlated columns. An error is that of the predictions, beside ours
at tol=1e-9. SCIPY_ARRAY_API=1 must be set.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn import config_context

from sklearn_budget import SketchedRidge

from . import method, synthetic

_BLOCK = 2**15


def direct(X: torch.Tensor, y: torch.Tensor, dtype: torch.dtype) -> np.ndarray:
    """The normal equations by Cholesky's method, in this precision, with alpha=1."""
    gram = torch.eye(X.shape[1], dtype=dtype, device=X.device)
    moment = torch.zeros_like(gram[:, :1])
    for rows, targets in zip(X.split(_BLOCK), y.split(_BLOCK), strict=True):
        rows = rows.to(dtype)
        gram += rows.T @ rows
        moment += rows.T @ targets.to(dtype)[:, None]
    return torch.cholesky_solve(moment, torch.linalg.cholesky(gram))[:, 0].cpu().numpy()


def beside_direct_solves(device: str, shape: tuple[int, int]) -> pd.DataFrame:
    X = synthetic.columns(*shape, 0.99, dtype=np.float32)
    rng = np.random.default_rng(1)
    y = X @ rng.standard_normal(shape[1], np.float32) + rng.standard_normal(shape[0])
    there = [torch.asarray(values, device=device) for values in (X, y)]
    model = SketchedRidge(fit_intercept=False)
    exact = SketchedRidge(fit_intercept=False, tol=1e-9).fit(X, y).coef_
    ways: dict[str, Callable[[], Any]] = {
        f"ours, torch on {device}": lambda: model.fit(*there).coef_,
        "ours, numpy": lambda: model.fit(X, y).coef_,
        "direct, single": lambda: direct(*there, torch.float32),
        "direct, double": lambda: direct(*there, torch.float64),
    }
    rows, some = {}, X[:5000].astype(np.float64)
    with config_context(array_api_dispatch=True):
        for name, way in ways.items():
            error = np.linalg.norm(some @ (way() - exact)) / np.linalg.norm(some @ exact)
            rows[name] = {"seconds": method.best_of_three(way), "error": error}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shape", nargs=2, type=int, default=(1_000_000, 4000))
    options = parser.parse_args()
    print(method.machine(), beside_direct_solves(options.device, options.shape), sep="\n")
