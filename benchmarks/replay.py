"""Regret of the search strategies on recorded learning curves: `python -m benchmarks.replay`.

The curves are LCDB's (Mohr, Viering, Loog and van Rijn; MIT licence), installed with
`pip install --no-deps lcdb==0.1.0`. Ideas are tried on the data sets with even ids only.
"""

import argparse
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from sklearn.dummy import DummyClassifier

from sklearn_budget._engine.costs import most_rows
from sklearn_budget._engine.space import grid_space
from sklearn_budget._search.planning.problem import Problem

from .datasets import DATA
from .simulation import simulate

SHARES = (0.002, 0.01, 0.05)  # of the time to fit every learner at its largest size
SMALLEST = 16


@dataclass(frozen=True)
class Curve:
    """One learner on one data set, as means over seeds; interpolated in log n."""

    log_sizes: np.ndarray
    log_times: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    def time(self, n: int) -> float:
        # Past the end of the record, time grows with the square of the rows and scores stay.
        beyond = max(np.log(max(n, 1)) - self.log_sizes[-1], 0)
        return float(np.exp(self.at(self.log_times, n) + 2 * beyond))

    def at(self, values: np.ndarray, n: int) -> float:
        return float(np.interp(np.log(max(n, 1)), self.log_sizes, values))


def recorded() -> pd.DataFrame:
    """The data sets of 20,000 rows or more on which ten learners reach 2,000 rows."""
    return Memory(DATA / "cache", verbose=0).cache(_read_curves)()


def _read_curves() -> pd.DataFrame:
    folder = Path(importlib.util.find_spec("lcdb").origin).parent
    table = pd.read_csv(folder / "database-accuracy.csv")
    table = table[~table["learner"].str.contains("KNeighbors")]  # whose cost is in prediction
    columns = ["traintime", "score_valid", "score_test"]
    means = table.groupby(["openmlid", "learner", "size_train"])[columns].mean().reset_index()
    largest = means.groupby(["openmlid", "learner"])["size_train"].max()
    large = largest.groupby("openmlid").max() >= 20_000
    varied = (largest >= 2000).groupby("openmlid").sum() >= 10
    return means[means["openmlid"].isin(large.index[large & varied])]


def curves_of(table: pd.DataFrame) -> list[Curve]:
    return [
        Curve(
            np.log(rows["size_train"].to_numpy(float)),
            np.log(rows["traintime"].clip(lower=1e-4).to_numpy()),
            rows["score_valid"].to_numpy(),
            rows["score_test"].to_numpy(),
        )
        for _, rows in table.groupby("learner")
    ]


def regrets(curves: list[Curve], share: float, policies: list[str]) -> dict[str, float]:
    """Accuracy points lost against the best learner given the whole budget."""
    largest = [round(np.exp(curve.log_sizes[-1])) for curve in curves]
    budget = share * sum(map(Curve.time, curves, largest))
    n_rows = max(largest)

    def cost(params: dict[str, str], n: int) -> float:
        return curves[int(params["constant"])].time(n)

    def given(allowance: float) -> list[tuple[Curve, int]]:
        rows = (most_rows(curve.time, SMALLEST, n_rows, allowance) for curve in curves)
        return [(curve, n) for curve, n in zip(curves, rows, strict=True) if n]

    def hindsight(allowance: float) -> float:
        return max(curve.at(curve.test, n) for curve, n in given(allowance))

    def played(strategy: str, declared: bool, name: Callable[[int], object] = str) -> float:
        names = list(map(name, range(len(curves))))
        problem = Problem(
            # However they are named, the search starts from the first.
            grid_space(DummyClassifier(constant=-1), {"constant": names}),
            budget,
            n_rows,
            train_sizes=[n_rows],
            test_sizes=[5000],
            split_order=[0],
            min_rows=SMALLEST,
            min_test_rows=5000,
        )

        def world(fit):
            curve = curves[fit.candidate]
            return curve.at(curve.valid, fit.n_samples), curve.time(fit.n_samples), 0.0

        model = simulate(problem, strategy, world, cost if declared else None).model
        if model is None:
            return min(curve.test[0] for curve in curves)
        return curves[model.candidate].at(curves[model.candidate].test, model.n_samples)

    def equal_slices() -> float:
        curve, n = max(given(budget / len(curves)), key=lambda x: x[0].at(x[0].valid, x[1]))
        return curve.at(curve.test, n)

    ways = {
        "T/K each, winner as fitted": equal_slices,
        "uniform, declared costs": lambda: played("uniform", True),
        "uniform, learned costs": lambda: played("uniform", False),
        "auto, declared costs": lambda: played("auto", True),
        "auto, learned costs": lambda: played("auto", False),
        "auto, named 0, 1, 2": lambda: played("auto", False, int),
        "auto, named 0, 10, 20": lambda: played("auto", False, lambda k: 10 * k),
        "hindsight with T/4": lambda: hindsight(budget / 4),
        "hindsight with T/2": lambda: hindsight(budget / 2),
    }
    best = hindsight(budget)
    return {
        name: 100 * (best - way()) for name, way in ways.items() if name.startswith(tuple(policies))
    }


def replay(table: pd.DataFrame, policies: list[str], n_jobs: int = -1) -> pd.DataFrame:
    """A row for each data set and budget, and a column for each policy."""
    cases = {
        (key, share): curves_of(rows) for key, rows in table.groupby("openmlid") for share in SHARES
    }
    rows = Parallel(n_jobs)(delayed(regrets)(c, share, policies) for (_, share), c in cases.items())
    return pd.DataFrame(rows, pd.MultiIndex.from_tuples(cases, names=["id", "share"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--even", action="store_true", help="only the data sets for development")
    parser.add_argument("--policies", nargs="+", default=[""], help="beginnings of their names")
    options = parser.parse_args()
    table = recorded()
    result = replay(table[table["openmlid"] % 2 == 0] if options.even else table, options.policies)
    odd = result.index.get_level_values("id") % 2 == 1
    means = {"even ids": result[~odd].mean(), "odd ids": result[odd].mean(), "all": result.mean()}
    print(pd.DataFrame(means).round(2).to_string())


if __name__ == "__main__":
    main()
