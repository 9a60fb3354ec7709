"""The defaults on many shapes, and as rows grow: `python -m benchmarks.shapes [table ...]`."""

import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegressionCV

from sklearn_budget import NewtonSketchLogisticCV

from . import method, synthetic
from .contest import Family
from .families import LOGISTIC, RIDGE

Shape = tuple[int, int, str]

_DENSE = (100, 10), (1000, 10), (100, 1000), (1000, 100), (1000, 5000), (10_000, 100), (5000, 1000)
_SPARSE = (1000, 100), (1000, 20_000), (20_000, 1000), (50_000, 50_000)
SHAPES: list[Shape] = [
    *((n, d, kind) for n, d in (*_DENSE, (100_000, 20)) for kind in ("independent", "correlated")),
    *((n, d, "sparse") for n, d in _SPARSE),
]


def problem(n: int, d: int, kind: str, family: Family) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(0)
    if kind == "sparse":
        X = sparse.random_array((n, d), density=min(0.1, 30 / d), format="csr", rng=rng)
    else:
        X = synthetic.columns(n, d, 0.99 * (kind == "correlated"))
    signal = X @ rng.standard_normal(d)
    signal = (signal - signal.mean()) / signal.std()
    if family is RIDGE:
        return X, signal + 0.5 * rng.standard_normal(n)
    return X, (rng.random(n) < expit(3 * signal)).astype(int)


def _seconds(model: Any, X: Any, y: np.ndarray) -> float:
    """The best of as many fits as a second holds, up to ten."""
    times: list[float] = []
    while sum(times) < 1 and len(times) < 10:
        times.append(method.seconds(partial(model.fit, X, y)))
    return min(times)


def sweep(shapes: Iterable[Shape] = SHAPES) -> pd.DataFrame:
    """The peer is scikit-learn's default solver, with `tol` cut by tens until it is accurate.

    That ends early once it takes twice our time, since a smaller `tol` only adds to it.
    """
    rows = {}
    for name, family in {"ridge": RIDGE, "logistic": LOGISTIC}.items():
        for shape in shapes:
            X, y = problem(*shape, family)
            exact = clone(family.ours).set_params(tol=1e-9).fit(X, y)
            ours = _seconds(clone(family.ours), X, y)
            peer = clone(family.default).set_params(max_iter=20_000)
            with warnings.catch_warnings(action="ignore"):
                for digits in range(4, 12):
                    theirs = _seconds(peer.set_params(tol=10.0**-digits), X, y)
                    accurate = family.error(peer, exact, X, y) <= family.accuracy
                    if accurate or theirs > 2 * ours:
                        break
            rows[name, *shape] = {
                "ours, ms": 1000 * ours,
                "peer, ms": 1000 * theirs,
                "accurate": float(accurate),
                "over allowed": ours / (1.2 * theirs + 0.01),
            }
    return pd.DataFrame(rows).T


def ten_times_the_rows(n: int = 200_000, d: int = 200) -> pd.DataFrame:
    rows = {}
    for name, family in {"ridge": RIDGE, "logistic": LOGISTIC}.items():
        X, y = problem(10 * n, d, "correlated", family)
        fits = [partial(clone(family.ours).fit, X[:size], y[:size]) for size in (n, 10 * n)]
        (few, many), peaks = map(method.best_of_three, fits), [*map(method.peak_bytes, fits)]
        vectors = (peaks[1] - peaks[0]) / (8 * 9 * n)
        rows[name] = {"seconds": few, "then": many, "ratio": many / few, "vectors added": vectors}
    return pd.DataFrame(rows).T


def many_classes(n: int = 4000, d: int = 20, n_classes: int = 200) -> pd.DataFrame:
    """Cross-validated logistic regression. Each side's error is the worst in its 50 scores.

    The classes are Gaussian, and their centres have this spread. The peer has its defaults, and
    then `tol` cut by tens until its scores are right to 1e-4, or it has run for a minute.
    """
    rows, y = {}, np.arange(n) % n_classes
    for spread in (0.0, 0.5):
        rng = np.random.default_rng(0)
        X = spread * rng.standard_normal((n_classes, d))[y] + rng.standard_normal((n, d))
        ours = NewtonSketchLogisticCV(Cs=np.logspace(-4, 4, 10))
        peer = LogisticRegressionCV(scoring="neg_log_loss", use_legacy_attributes=False)
        with warnings.catch_warnings(action="ignore"):
            exact = clone(ours).set_params(tol=1e-9).fit(X, y).scores_
            sides = {"ours": ours, "default": peer} | {
                f"tol 1e-{k}": clone(peer).set_params(tol=10.0**-k, max_iter=10_000)
                for k in range(5, 10)
            }
            for side, model in sides.items():
                elapsed = method.seconds(partial(model.fit, X, y))
                error = np.abs(model.scores_ / exact - 1).max()
                rows[spread, side] = {"seconds": elapsed, "error": error}
                if side != "ours" and (error < 1e-4 or elapsed > 60):
                    break
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    method.print_tables(
        __doc__, {"sweep": sweep, "rows": ten_times_the_rows, "classes": many_classes}
    )
