"""`auto` on the recorded tables, in seconds: `python -m benchmarks.replay_tables`.

A search is played on a simulated clock against the scores and times that `benchmarks.record`
stored. It is judged by its winner's test error, over that of the untuned estimator on all rows.
"""

import argparse
import json
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator

from sklearn_budget._engine.space import listed_space
from sklearn_budget._engine.trials import FINAL
from sklearn_budget._search.planning.problem import Problem
from sklearn_budget._search.trials import SearchTrial

from .record import RECORDINGS
from .simulation import simulate
from .tables import summary

PLAIN_FITS = (4, 10, 20, 60)  # budgets, in fits of the untuned estimator
JITTER = 0.08  # between the logs of two timings of the same fit


class Recorded(BaseEstimator):
    """Stands for the estimator, of which the search needs only the parameters."""

    def __init__(self, **params: object) -> None:
        self.__dict__.update(params)

    def get_params(self, deep: bool = True) -> dict[str, object]:
        return dict(self.__dict__)

    def set_params(self, **params: object) -> "Recorded":
        return Recorded(**self.__dict__ | params)


class Recording:
    def __init__(self, name: str) -> None:
        self.name, rows = name, pd.read_csv(RECORDINGS / f"{name}.csv.gz")
        rows = rows.drop_duplicates(["params", "split", "n_samples"])
        self.side, self.n_test = rows[["n_samples", "n_test_samples"]].max().tolist()
        self.n_rows, self.n_splits = self.side * 5 // 4, rows["split"].nunique()
        groups = rows.groupby("params", sort=False)
        self.params = [json.loads(params) for params, _ in groups]
        columns = ["n_samples", "fit_time", "score_time", "error", "test_error"]
        self._curves = [np.log(own[own["split"] == 0][columns].to_numpy()).T for _, own in groups]
        whole = rows[rows["n_samples"] == self.side].pivot(index="params", columns="split")
        whole = whole.reindex(groups.size().index)
        self._errors, self._tests = whole["error"].to_numpy(), whole["test_error"].mean(axis=1)
        self._ease = np.nanmedian(self._errors / self._errors[:, :1], axis=0)

    def at(self, candidate: int, n_samples: float) -> np.ndarray:
        """Seconds to fit and to score, and the errors. Past the record, only the time grows."""
        sizes, *curves = self._curves[candidate]
        values = [np.interp(np.log(n_samples), sizes, curve) for curve in curves]
        values[0] += max(np.log(n_samples) - sizes[-1], 0)
        return np.exp(values)

    def test_error(self, candidate: int, n_samples: int) -> float:
        """No fit on all rows is recorded, so a whole split stands for one, and so in proportion."""
        error = self.at(candidate, n_samples * self.side / self.n_rows)[3]
        scale = self._tests.iloc[candidate] / self.at(candidate, self.side)[3]
        return error * np.nan_to_num(scale, nan=1.0)

    def outcome(self, trial: SearchTrial, candidate: int) -> tuple[float, float, float]:
        fit_time, score_time, error, _ = self.at(candidate, trial.n_samples)
        if trial.split not in (0, FINAL):
            own = self._errors[candidate, trial.split]
            error = error * self._ease[trial.split] if np.isnan(own) else own
        return -error, fit_time, score_time * (trial.n_test_samples / self.n_test) ** 0.7


def play(data: Recording, plain_fits: float, seed: int, slots: int = 1) -> dict[str, float]:
    """The untuned candidate is always on offer, with a random four fifths of the others."""
    rng = np.random.default_rng([seed, zlib.crc32(data.name.encode())])
    own = data.params[0] | ({"n_estimators": 100} if "n_estimators" in data.params[0] else {})
    untuned = data.params.index(own)
    offered = [k for k in rng.permutation(len(data.params)) if k == untuned or rng.random() < 0.8]
    problem = Problem(
        listed_space(Recorded(**own), [data.params[k] for k in offered]),
        plain_fits * data.at(untuned, data.n_rows)[0],
        data.n_rows,
        train_sizes=[data.side] * data.n_splits,
        test_sizes=[data.n_test] * data.n_splits,
        split_order=range(data.n_splits),
        slots=slots,
    )
    scale = 10 / problem.budget  # so that the overtime and a worker's start are as in 10 s

    def world(trial: SearchTrial) -> tuple[float, float, float]:
        score, fit_time, score_time = data.outcome(trial, offered[trial.candidate])
        return score, scale * fit_time * np.exp(rng.normal(0, JITTER)), scale * score_time

    run = simulate(replace(problem, budget=10.0), "auto", world, cold=2.0)
    error = data.test_error(offered[run.model.candidate], run.model.n_samples)
    return {
        "ratio": error / data.test_error(untuned, data.n_rows),
        "all rows": run.model.n_samples == data.n_rows,
        "spent": run.spent / 10,
    }


def replay(names: list[str], seeds: int, n_jobs: int = -1) -> pd.DataFrame:
    cases = [(name, fits, seed) for name in names for fits in PLAIN_FITS for seed in range(seeds)]
    data = {name: Recording(name) for name in names}
    rows = Parallel(n_jobs)(delayed(play)(data[name], *rest) for name, *rest in cases)
    return pd.DataFrame(rows, pd.MultiIndex.from_tuples(cases, names=["case", "fits", "seed"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    names = sorted(path.name.removesuffix(".csv.gz") for path in RECORDINGS.iterdir())
    runs = replay(names, parser.parse_args().seeds)
    print(runs["ratio"].groupby(["case", "fits"]).mean().unstack().round(3).to_string())
    rows = {
        fits: summary(own["ratio"]) | own[["all rows", "spent"]].mean().to_dict()
        for fits, own in runs.groupby("fits")
    }
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
