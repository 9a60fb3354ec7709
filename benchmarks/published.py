"""Pilanci and Wainwright's experiments: `python -m benchmarks.published [table ...]`."""

import itertools
import time
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.sparse.linalg import svds
from scipy.special import expit
from sklearn.metrics import log_loss

from sklearn_budget import NewtonSketchLogistic, SketchedRidge
from sklearn_budget.constraints import L1Ball

from . import method, synthetic
from .contest import Contest, Timing
from .families import LOGISTIC

Curve = list[tuple[float, float]]  # seconds, and the objective


def sketched_errors(n: int, seed: int, *, sparse: bool, d: int = 32) -> dict[str, float]:
    """Prediction errors against the truth. Both sketching solvers see 24·d sketched rows in all."""
    rng = np.random.default_rng([seed, n])
    truth = rng.standard_normal(d) * (np.arange(d) < (6 if sparse else d))
    truth /= np.linalg.norm(truth)
    X = rng.standard_normal((n, d))
    y = X @ truth + rng.standard_normal(n)
    ball = L1Ball(abs(truth).sum()) if sparse else None
    ridge = partial(SketchedRidge, 0, fit_intercept=False, constraint=ball, random_state=seed)
    models = {
        "least squares": ridge(),
        "IHS, four rounds": ridge(solver="ihs", sketch_size=6 * d, max_iter=4),
        "sketch and solve": ridge(solver="sketch_and_solve", sketch_size=24 * d),
    }
    with warnings.catch_warnings(action="ignore"):  # four rounds are short of tol, on purpose
        misses = {name: X @ (model.fit(X, y).coef_ - truth) for name, model in models.items()}
    return {name: np.mean(miss**2) ** 0.5 for name, miss in misses.items()}


def ihs(sizes: Sequence[int] = (1600, 3200, 6400, 12_800, 25_600), seeds: int = 10) -> pd.DataFrame:
    return pd.DataFrame(
        {
            (name, n): pd.DataFrame(
                sketched_errors(n, s, sparse=sparse) for s in range(seeds)
            ).mean()
            for (name, sparse), n in itertools.product({"free": False, "L1": True}.items(), sizes)
        }
    ).T


def plotted_ihs() -> pd.DataFrame:
    from matplotlib import pyplot

    table = ihs()
    figure, panels = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    for panel, name in zip(panels, ("free", "L1"), strict=True):
        table.loc[name].plot(ax=panel, loglog=True, style="o-", title=name, xlabel="rows")
        panel.set_ylabel("error")
        panel.set_xticks([], minor=True)
        panel.set_xticks(sizes := table.loc[name].index, [f"{n:,}" for n in sizes])
    method.save_picture(figure, "linear-ihs")
    return table


class Race:
    """Solvers of one logistic problem with C=1 and no intercept, each given `limit` seconds."""

    def __init__(self, X: np.ndarray, y: np.ndarray, limit: float) -> None:
        self._X, self._y, self._limit = X, y, limit
        self.least = self.at(self._ours("newton", 100).coef_[0])[0]

    def at(self, w: np.ndarray) -> tuple[float, np.ndarray]:
        z = self._X @ w
        value = np.logaddexp(0, z).sum() - z @ self._y + w @ w / 2
        return value, (expit(z) - self._y) @ self._X + w

    def _ours(self, solver: str, steps: int) -> NewtonSketchLogistic:
        model = NewtonSketchLogistic(solver=solver, max_iter=steps, fit_intercept=False)
        with warnings.catch_warnings(action="ignore"):
            return model.set_params(random_state=0).fit(self._X, self._y)

    def ours(self, solver: str) -> Curve:
        """A fit from the start for each number of steps."""
        curve = []
        for steps in (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30):
            elapsed, model = method.timed(partial(self._ours, solver, steps))
            curve.append((elapsed, self.at(model.coef_[0])[0]))
            if model.n_iter_[0] < steps or elapsed > self._limit:
                break
        return curve

    def gradient(self, *, accelerated: bool) -> Curve:
        """With the step 1/L, which is found off the clock. Momentum restarts when it hurts."""
        step = 1 / (svds(self._X, 1, tol=1e-2, return_singular_vectors=False)[0] ** 2 / 4 + 1)

        def values() -> Iterator[tuple[float, float]]:
            began, run = time.perf_counter(), 0
            w = ahead = np.zeros(self._X.shape[1])
            while (elapsed := time.perf_counter() - began) < self._limit:
                value, slope = self.at(ahead)
                yield elapsed, value
                w, before = ahead - step * slope, w
                run = run + 1 if accelerated and slope @ (w - before) < 0 else 0
                ahead = w + run / (run + 3) * (w - before)

        return list(values())

    def lbfgs(self) -> Curve:
        curve, began = [], time.perf_counter()

        def note(intermediate_result: Any) -> None:
            curve.append((time.perf_counter() - began, intermediate_result.fun))
            if curve[-1][0] > self._limit:
                raise StopIteration

        start, options = np.zeros(self._X.shape[1]), {"ftol": 1e-14, "gtol": 0}
        minimize(self.at, start, jac=True, method="L-BFGS-B", callback=note, options=options)
        return curve

    def gaps(self) -> dict[str, pd.Series]:
        curves = {
            "gradient descent": self.gradient(accelerated=False),
            "accelerated gradient": self.gradient(accelerated=True),
            "L-BFGS": self.lbfgs(),
            "Newton": self.ours("newton"),
            "Newton Sketch": self.ours("newton_sketch"),
            "sketched L-BFGS": self.ours("sketch_lbfgs"),
        }
        return {
            name: (pd.Series(dict(curve)) / self.least - 1).clip(lower=1e-13)
            for name, curve in curves.items()
        }


def optimality_gaps(shape: tuple[int, int] = (100_000, 500), limit: float = 4) -> pd.DataFrame:
    """Seconds to a relative gap of 1e-7."""
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
    table = {}
    for panel, correlation in zip(panels, (0.0, 0.99), strict=True):
        gaps = Race(*synthetic.classification(*shape, correlation), limit).gaps()
        for name, gap in gaps.items():
            panel.semilogy(gap, label=name)
        panel.set(title=f"correlation {correlation}", xlabel="seconds", xlim=(0, limit))
        table[correlation] = {name: gap.index[gap < 1e-7].min() for name, gap in gaps.items()}
    panels[0].set_ylabel("relative optimality gap")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    method.save_picture(figure, "linear-gaps")
    return pd.DataFrame(table)


def one_fit(X: Any, y: np.ndarray, held: int = 10_000) -> pd.Series:
    """The second of two fits. The last rows are held out by weight, so that X is not copied."""
    weights, model = 1.0 * (np.arange(len(y)) < len(y) - held), NewtonSketchLogistic()
    fit = partial(model.fit, X, y, weights)
    figures = {"GB beyond X": method.peak_bytes(fit) / 1e9, "seconds": method.seconds(fit)}
    one_pass = method.best_of_three(partial(X.__matmul__, np.ones(X.shape[1], X.dtype)))
    figures |= {"as X @ v": figures["seconds"] / one_pass, "steps": model.n_iter_[0]}
    figures["test log loss"] = log_loss(y[-held:], model.predict_proba(X[-held:]))
    return pd.Series(figures | {"of a constant": log_loss(y[-held:], np.full(held, y.mean()))})


def beside_peers(X: Any, y: np.ndarray, lead: float = 5) -> pd.DataFrame:
    """Each peer at its loosest accurate `tol`. It is stopped at `lead` times our time."""
    contest = Contest(LOGISTIC, X, y, NewtonSketchLogistic(tol=1e-9).fit(X, y))
    rows: dict[str, Timing | None] = {"ours": (ours := contest.ours())}
    for solver in ("newton-cg", "liblinear", "lbfgs", "saga"):
        rows[solver] = contest.loosest(solver, lead * ours.seconds)
    table = pd.DataFrame([vars(row) if row else {} for row in rows.values()], list(rows))
    return table.drop(columns="solver")


TABLES = {
    "ihs": plotted_ihs,
    "gaps": optimality_gaps,
    "large": lambda: one_fit(*synthetic.classification(510_000, 5000, 0.99, np.float32)),
    "clicks": lambda: one_fit(*synthetic.clicks(2_010_000, 2**24)),
    "peers": lambda: beside_peers(*synthetic.clicks(2_000_000, 2**24)),
}

if __name__ == "__main__":
    method.print_tables(__doc__, TABLES)
