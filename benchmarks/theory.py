"""Excess risk of each strategy on nested regressions: `python -m benchmarks.theory [plot.png]`.

Class d is least squares on the first d of many independent normal columns, and costs d·n. Its
fits are drawn from their exact distribution, so a point takes no time whatever its budget.
"""

import math
import sys

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from sklearn_budget._engine.space import grid_space
from sklearn_budget._search.planning.problem import Problem
from sklearn_budget._search.trials import SearchTrial

from .simulation import simulate

N_ROWS = 10**10
STRATEGIES = ("uniform", "coarse", "fast_rate", "coarse, estimated")


class Regression:
    """One draw of the data. The noise has variance 1, and the true coefficient j is j^-decay."""

    def __init__(self, n_classes: int, decay: float, seed: int) -> None:
        squares = np.arange(1.0, 10**5) ** (-2 * decay)
        self.missed = np.cumsum(squares[::-1])[::-1][1 : n_classes + 1]  # by each class
        self._truth, self._seed = np.sqrt(squares[:n_classes]), seed

    def fit(self, d: int, n: int) -> tuple[float, float]:
        """The training error and the excess risk. Fits on the same rows share their luck."""
        rng = np.random.default_rng([self._seed, n])
        level, errors = rng.normal(), rng.normal(size=d)
        variance = 1 + self.missed[d - 1]
        if n <= d + 1:  # it interpolates, and predicts no better than nothing would
            return 0.0, 2 * (variance + float(self._truth[:d] @ self._truth[:d]))
        chi = float(errors @ errors)
        training = variance * max(1 + level * math.sqrt(2 / n) - chi / n, 0)
        return training, self.missed[d - 1] + variance * chi / (n - d - 1)

    def oracle(self, budget: float) -> float:
        """The least expected excess risk of any class given the whole budget."""
        d = np.arange(1, len(self.missed) + 1)
        room = np.maximum(budget // d - d - 1, 1e-9)
        return float((self.missed + (1 + self.missed) * d / room).min())


def excess_risk(name: str, n_classes: int, budget: float, decay: float, seed: int) -> float:
    data = Regression(n_classes, decay, seed)
    if name == "oracle":
        return data.oracle(budget)
    strategy, _, estimated = name.partition(",")

    def penalty(params: dict[str, int], n: int) -> float:
        size = params["n_components"] / n
        return size * math.log(n) if strategy == "fast_rate" else 2 * math.sqrt(size)

    def world(fit: SearchTrial) -> tuple[float, float, float]:
        training, risk = data.fit(fit.candidate + 1, fit.n_samples)
        if estimated:  # held-out error, on many rows
            return -1 - risk, 0.0, 0.0
        return -training - penalty(fit.params, fit.n_samples), 0.0, 0.0

    def gap(fit: SearchTrial) -> float:
        return -data.fit(fit.candidate + 1, fit.n_samples)[0] - world(fit)[0]

    problem = Problem(
        grid_space(PCA(), {"n_components": range(1, n_classes + 1)}),
        budget,
        N_ROWS,
        train_sizes=[N_ROWS],
        test_sizes=[N_ROWS if estimated else 0],
        split_order=[0],
        penalty=None if estimated else penalty,
    )
    model = simulate(
        problem, strategy, world, lambda params, n: params["n_components"] * n, gap=gap
    ).model
    return data.fit(model.candidate + 1, model.n_samples)[1]


def table(cases: dict[float, tuple[int, float, float]], seeds: int) -> pd.DataFrame:
    rows = {
        key: {
            name: np.mean([excess_risk(name, *case, seed) for seed in range(seeds)])
            for name in (*STRATEGIES, "oracle")
        }
        for key, case in cases.items()
    }
    return pd.DataFrame(rows).T


def main() -> None:
    tables = {
        "budget": table({T: (256, T, 3.0) for T in 10.0 ** np.arange(4, 10)}, seeds=20),
        "classes": table({K: (K, 1e6, 1.0) for K in (16, 64, 256, 1024, 4096)}, seeds=5),
    }
    for name, figures in tables.items():
        slopes = np.polyfit(np.log(figures.index), np.log(figures), 1)[0]
        print(f"Excess risk by {name}\n{figures.to_string(float_format='%.2g')}")
        print("slopes:", dict(zip(figures.columns, slopes.round(2).tolist(), strict=True)), "\n")
    if len(sys.argv) > 1:
        from matplotlib import pyplot

        figure, panels = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
        for panel, (name, figures) in zip(panels, tables.items(), strict=True):
            figures.plot(ax=panel, loglog=True, marker="o", xlabel=name, ylabel="excess risk")
        figure.savefig(sys.argv[1], dpi=90)


if __name__ == "__main__":
    main()
